"""Looking a corpus over: what it holds, and what would spoil a result."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roomacoustics.acoustics.onset import find_onset
from roomacoustics.acoustics.parameters import ResponseAnalysis
from roomacoustics.acoustics.screening import why_not_a_response
from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.corpora.leaks import identified, rooms_in_two_splits
from roomacoustics.corpora.manifest import MANIFESTS, RESPONSES, SPEECH, SPLITS, Entry, Manifest, read_entries
from roomacoustics.corpora.signals import read_recording, read_response
from roomacoustics.errors import UserError
from roomacoustics.parallel import in_parallel

# Speech, noise and music are compared by these samples, counted from the onset.
_EXCERPT = slice(160, 160 + 4096, 8)
_SAME_AUDIO_CORRELATION = 0.98
_PLAUSIBLE_ABSORPTION = (0.008, 1.2)


@dataclass(frozen=True)
class Inspected:
    """The result of decoding one row's file."""

    entry: Entry
    problem: str | None = None
    seconds: float = 0.0
    excerpt: np.ndarray | None = None
    rt60_s: float | None = None
    doubt: str | None = None


@dataclass(frozen=True)
class CorpusCheck:
    """The findings of `data check` on a corpus folder."""

    contents: dict[str, dict[str, dict[str, float]]]
    """The counts of files, groups and hours, by manifest and split."""
    unreadable: list[str]
    duplicates: list[str]
    empty_splits: list[str]
    doubtful: list[str]
    rooms_by_collection: dict[str, list[tuple[float, float]]]
    """The volume and median RT60 of each room that has both."""

    @property
    def is_sound(self) -> bool:
        return not (self.unreadable or self.duplicates or self.empty_splits)


def check_corpus(root: Path) -> CorpusCheck:
    listed = {m: read_entries(root, m) for m in MANIFESTS.values() if (root / m.file_name).exists()}
    if not listed:
        raise UserError(
            f"{root}: holds no rirs.csv or speech.csv; give a corpus folder, or make one with `data import`"
        )
    inspected = {
        manifest: in_parallel(_inspect, [(manifest, entry) for entry in entries], f"Checking {manifest.file_name}")
        for manifest, entries in listed.items()
    }
    files = list(itertools.chain(*inspected.values()))
    responses = [file.entry for file in inspected.get(RESPONSES, []) if not file.problem]
    return CorpusCheck(
        contents={m.name: {split: _count(m, items, split) for split in SPLITS} for m, items in inspected.items()},
        unreadable=[f"{file.entry.place}: {file.problem}" for file in files if file.problem],
        duplicates=[*rooms_in_two_splits(identified(responses)), *_recordings_in_two_splits(files)],
        empty_splits=[
            f"{root / manifest.file_name}: the {split} split is empty"
            for manifest, split in itertools.product((RESPONSES, SPEECH), SPLITS)
            if not any(entry.split == split for entry in listed.get(manifest, []))
        ],
        doubtful=[f"{file.entry.place}: {file.entry.path.name} {file.doubt}" for file in files if file.doubt],
        rooms_by_collection=_rooms_by_collection(inspected.get(RESPONSES, [])),
    )


def _inspect(manifest: Manifest, entry: Entry) -> Inspected:
    try:
        signal = read_response(entry) if manifest == RESPONSES else read_recording(entry)
    except UserError as error:
        return Inspected(entry, problem=str(error))
    seconds = len(signal) / SAMPLE_RATE_HZ
    if manifest == RESPONSES:
        rt60_s, doubt = _judge_response(signal, entry.volume_m3)
        return Inspected(entry, seconds=seconds, rt60_s=rt60_s, doubt=doubt)
    excerpt = np.pad(signal[find_onset(signal) :][: _EXCERPT.stop], (0, _EXCERPT.stop))[_EXCERPT]
    return Inspected(entry, seconds=seconds, excerpt=(excerpt / (np.linalg.norm(excerpt) + 1e-20)).astype(np.float16))


def _judge_response(signal: np.ndarray, volume_m3: float | None) -> tuple[float | None, str | None]:
    if reason := why_not_a_response(signal, SAMPLE_RATE_HZ):
        return None, f"seems not to be an impulse response: {reason}"
    labels = ResponseAnalysis(signal, SAMPLE_RATE_HZ).labels()
    if labels.rt60_s is None:
        return None, f"has no RT60: {labels.reasons['rt60_s']}"
    if volume_m3 is not None:
        # Sabine's formula gives the mean absorption, for a box of ordinary proportions.
        absorption = 0.161 * volume_m3 / (6.5 * volume_m3 ** (2 / 3) * labels.rt60_s)
        if not _PLAUSIBLE_ABSORPTION[0] < absorption < _PLAUSIBLE_ABSORPTION[1]:
            return labels.rt60_s, f"has an RT60 of {labels.rt60_s:.2f} s, which is implausible in {volume_m3:g} m³"
    return labels.rt60_s, None


def _count(manifest: Manifest, files: Sequence[Inspected], split: str) -> dict[str, float]:
    files = [file for file in files if file.entry.split == split]
    counts: dict[str, float] = {"files": len(files)}
    if manifest.group_column != "path":
        counts[f"{manifest.group_column}s"] = len({file.entry.group for file in files})
    if manifest == RESPONSES:
        counts["rooms_with_volume"] = len({file.entry.group for file in files if file.entry.volume_m3})
        counts["rooms_with_rt60"] = len({file.entry.group for file in files if file.rt60_s})
    else:
        counts["hours"] = round(sum(file.seconds for file in files) / 3600, 4)
    return counts


def _recordings_in_two_splits(files: Sequence[Inspected]) -> Iterator[str]:
    """Yield a message for each recording that another split holds at the same length, at any level and without loss."""
    by_length: dict[float, dict[str, list[Inspected]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if file.excerpt is not None:
            by_length[round(file.seconds, 2)][file.entry.split].append(file)
    for by_split in by_length.values():
        for originals, copies in itertools.combinations(by_split.values(), 2):
            excerpts = np.array([file.excerpt for file in originals], np.float32)
            for copy in copies:
                correlations = np.abs(excerpts @ np.asarray(copy.excerpt, np.float32))
                if correlations.max() > _SAME_AUDIO_CORRELATION:
                    original = originals[correlations.argmax()].entry
                    yield (
                        f"{copy.entry.place}: {copy.entry.path} in {copy.entry.split} is the same audio as "
                        f"{original.path} in {original.split}"
                    )


def _rooms_by_collection(responses: Sequence[Inspected]) -> dict[str, list[tuple[float, float]]]:
    rt60s_s = defaultdict(list)
    for file in responses:
        if file.entry.volume_m3 and file.rt60_s:
            rt60s_s[file.entry.collection or "unnamed", file.entry.group, file.entry.volume_m3].append(file.rt60_s)
    rooms = defaultdict(list)
    for (collection, _, volume_m3), values in sorted(rt60s_s.items()):
        rooms[collection].append((volume_m3, float(np.median(values))))
    return dict(rooms)
