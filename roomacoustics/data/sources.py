"""What a split's clips are made of: its rooms, speakers and noise recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roomacoustics.corpora.manifest import RESPONSES, SPEECH, Entry, Manifest, read_corpus
from roomacoustics.data import generated, measured
from roomacoustics.data.bank import Stored
from roomacoustics.errors import UserError
from roomacoustics.files import digest


@dataclass(frozen=True, slots=True)
class Response:
    name: str
    stored: Stored
    labels: dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Room:
    name: str
    responses: list[Response]

    @property
    def fingerprints(self) -> set[str]:
        """One for each response: the same wherever this room's name and that response's sound come together."""
        return {
            digest([self.name, response.stored.samples()[:512:8].round(3).tolist()])[:16] for response in self.responses
        }

    def labelled(self, targets: Sequence[str]) -> "Room":
        """The room with only those responses that have a label for one of the targets."""
        known = [r for r in self.responses if any(r.labels[target] is not None for target in targets)]
        return Room(self.name, known)


@dataclass(frozen=True)
class Sources:
    rooms: list[Room]
    speakers: dict[str, list[Stored]]
    noises: list[Stored]


def built_in_sources(simulation: generated.Simulation, split: str) -> Sources:
    talkers = generated.synthetic_speech_bank(split)
    return Sources(
        rooms=simulated_rooms(simulation, split),
        speakers={f"synthetic_{split}_{number}": [talker] for number, talker in enumerate(talkers)},
        noises=generated.generated_noise_bank(split),
    )


def simulated_rooms(simulation: generated.Simulation, split: str) -> list[Room]:
    named = {f"simulated_{split}_{n}": s for n, s in enumerate(generated.simulated_room_bank(simulation, split))}
    return [Room(name, [Response(name, stored, stored.labels)]) for name, stored in named.items()]


def corpus_sources(root: Path, splits: Sequence[str]) -> dict[str, Sources]:
    """The sources of each split. Every manifest is checked before any audio is decoded."""
    corpus = read_corpus(root)
    for split in splits:
        _require_rows(root, RESPONSES, corpus.responses, split)
        _require_rows(root, SPEECH, corpus.speech, split)
    sources = {}
    for split in splits:
        responses, speech = _in_split(corpus.responses, split), _in_split(corpus.speech, split)
        rooms, speakers = defaultdict(list), defaultdict(list)
        for entry, stored in zip(responses, measured.response_bank(responses), strict=True):
            rooms[entry.group].append(_response(root, entry, stored))
        for entry, stored in zip(speech, measured.speech_bank(speech), strict=True):
            speakers[entry.group].append(stored)
        sources[split] = Sources(
            rooms=[Room(name, members) for name, members in rooms.items()],
            speakers=dict(speakers),
            noises=measured.noise_bank(_in_split(corpus.noise, split)),
        )
    return sources


def _response(root: Path, entry: Entry, stored: Stored) -> Response:
    labels = {**stored.labels, "volume_m3": entry.volume_m3}
    if not entry.has_direct_sound:
        labels["drr_db"] = None
    return Response(entry.path.as_posix().removeprefix(f"{root.as_posix()}/"), stored, labels)


def _in_split(entries: Sequence[Entry], split: str) -> list[Entry]:
    return [entry for entry in entries if entry.split == split]


def _require_rows(root: Path, manifest: Manifest, entries: Sequence[Entry], split: str) -> None:
    if not _in_split(entries, split):
        raise UserError(
            f"{root / manifest.file_name}: the {split} split is empty; "
            f"write '{split}' in the split column for at least one {manifest.group_noun}"
        )
