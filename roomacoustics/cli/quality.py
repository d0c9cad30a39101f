"""Predict the MOS, from 1 to 4.73, that ViSQOL's audio mode would give a coded version of a reference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from roomacoustics.audio import Recording
from roomacoustics.audio.finding import expand_folders, find_audio
from roomacoustics.cli.common.batch import Answer, OnProgress, run_batch
from roomacoustics.cli.common.options import OptionParser
from roomacoustics.corpora.manifest import group_key
from roomacoustics.errors import AudioError, UserError, require
from roomacoustics.reports.naming import name_source
from roomacoustics.support.memory import keep_freed_memory
from roomacoustics.support.threads import count_cores


class _Pair(NamedTuple):
    """A degraded file and the references of its name. It can be scored if it is there and has exactly one."""

    references: list[Path]
    degraded: Path | None

    def __str__(self) -> str:
        return str(self.degraded or self.references[0])

    def names(self) -> dict[str, Any]:
        reference = str(self.references[0]) if len(self.references) == 1 else None
        return {"reference": reference, "degraded": self.degraded and str(self.degraded)}

    def files(self) -> tuple[Path, Path]:
        if self.degraded is None:
            raise AudioError(f"{self.references[0]} has no degraded file of its name", "unpaired")
        if len(self.references) != 1:
            found = " and ".join(map(str, self.references)) or "none"
            raise AudioError(f"{self.degraded} needs one reference of its name, and has {found}", "unpaired")
        return self.references[0], self.degraded


def run(arguments: Sequence[str]) -> int:
    parser = OptionParser("roomacoustics quality", description=__doc__)
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="a file, or a folder to pair by name")
    parser.add_argument("degraded", nargs="+", type=Path, metavar="DEGRADED", help="files, or a folder")
    parser.add_argument("--model", default="bundled", metavar="FOLDER", help="a folder that `export` wrote")
    parser.add_number("--channel", "the channel to score in both files", "the mean of the channels")
    parser.add_number("--track", "the degraded file's audio track", "its default track")
    parser.add_number("--reference-track", "the reference's audio track", "its default track")
    parser.add_jobs_option()
    parser.add_argument("--json", action="store_true", help="print one JSON object per pair")
    options = parser.parse_with_paths(arguments)
    pairs = [pair for path in options.degraded for pair in _pairs(options.reference, path)]
    # These come late, so that bad usage does not wait for torch.
    import torch

    from roomacoustics.studies.quality.assessment import assess_recordings
    from roomacoustics.studies.quality.network import load_quality_model

    network = load_quality_model(options.model)
    keep_freed_memory()
    # Whole pairs share the cores better than each pair's small layers do, and decoding has only one thread.
    cores = options.jobs or count_cores()
    at_once = min(cores, len(pairs))
    torch.set_num_threads(min(cores // at_once, torch.get_num_threads()))

    def answer(pair: _Pair, on_progress: OnProgress) -> Iterator[Answer]:
        reference_file, degraded_file = pair.files()
        reference = Recording(reference_file, track=options.reference_track)
        degraded = Recording(degraded_file, track=options.track, on_progress=on_progress)
        result = assess_recordings(network, reference, degraded, options.channel)
        fields = pair.names() | {"status": "ok", "mos": round(result.mos, 3), "seconds": round(result.seconds, 2)}
        fields |= {"delay_s": round(result.delay_s, 5), "message": "; ".join(result.notes) or None}
        channel = "mean" if options.channel is None else options.channel
        fields |= {"reference_track": reference.track, "track": degraded.track, "channel": channel}
        details = [] if options.channel is None else [f"channel {channel}"]
        if reference.tracks.total > 1:
            details.append(f"against the reference's track {reference.track}")
        title = name_source(degraded_file, degraded.origin, *details)
        yield Answer(fields, partial(print, f"{title}: MOS {result.mos:.2f}", flush=True))

    return run_batch("Scoring", pairs, len(pairs), answer, _refuse, options.json, at_once)


def _refuse(pair: _Pair, error: AudioError) -> Answer:
    nothing = dict.fromkeys(("mos", "seconds", "delay_s", "reference_track", "track", "channel"))
    return Answer(pair.names() | {"status": error.code, **nothing, "message": str(error)})


def _pairs(reference: Path, degraded: Path) -> Iterator[_Pair]:
    """Pair each degraded file with the references of its name, and then give the references that are left over."""
    if not reference.exists() and degraded.is_dir():
        raise UserError(f"{reference}: no such file or folder")
    if not reference.is_dir():
        yield from (_Pair([reference], file) for file in expand_folders([degraded]))
        return
    require(degraded.is_dir(), f"{reference} is a folder, but {degraded} is none")
    require(reference.resolve() != degraded.resolve(), "give two different folders")
    references, versions = _by_name(reference, degraded), _by_name(degraded, reference)
    if not references and not versions:
        raise UserError(f"{reference} and {degraded} hold no audio or video files")
    yield from (_Pair(references.get(name, []), file) for name, files in versions.items() for file in files)
    yield from (_Pair([file], None) for name, files in references.items() if name not in versions for file in files)


def _by_name(folder: Path, other: Path) -> dict[str, list[Path]]:
    """Group a folder's audio by path, ignoring suffix and letter case. The other folder is left out if it is within."""
    files, is_within = defaultdict(list), other.resolve().is_relative_to(folder.resolve())
    for path in find_audio(folder):
        if not (is_within and path.parent.resolve().is_relative_to(other.resolve())):
            files[group_key(path.relative_to(folder).with_suffix("").as_posix())].append(path)
    return files
