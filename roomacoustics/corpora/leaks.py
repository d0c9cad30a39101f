"""Finding a room in two splits, or among those that a model was trained on, by its sound or its name."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from roomacoustics.corpora.identity import Identity, identify, same_sounds
from roomacoustics.corpora.manifest import SPLITS, Entry, group_key
from roomacoustics.support.files import digest

_NAME, _SOUND = "room ", "sound "


class IdentifiedResponse(NamedTuple):
    """A row of rirs.csv, with the fingerprints of its file."""

    entry: Entry
    identity: Identity

    @property
    def all_fingerprints(self) -> list[str]:
        return [*self.identity.own, *self.identity.other_channels]


def identified(entries: Sequence[Entry]) -> list[IdentifiedResponse]:
    return list(map(IdentifiedResponse, entries, identify(entries)))


@functools.cache
def room_key(name: str) -> str:
    """Return the name without case, spaces, hyphens or underscores. '1-12' and '11-2' stay two rooms, though."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(re.split(r"[\s_-]+", group_key(name))))


def families(pairs: Iterable[tuple[Entry, Entry]]) -> Callable[[Entry], str]:
    """Return a function that gives one name to all the rows which these pairs, or their groups' names, tie together."""
    joined_to: dict[str, str] = {}

    def family(entry: Entry) -> str:
        name = room_key(entry.group)
        while name in joined_to:
            name = joined_to[name]
        return name

    for one, other in pairs:
        if family(one) != family(other):
            joined_to[family(one)] = family(other)
    return family


def training_marks(responses: Iterable[IdentifiedResponse]) -> set[str]:
    """Return the marks for a model's `trained_on`: a hash of each room's name, and each sound's fingerprints."""
    marks = set()
    for entry, identity in responses:
        marks.update([name_mark(entry.group), *(_SOUND + each for each in identity.own)])
    return marks


def known_by_sound(responses: Sequence[IdentifiedResponse], marks: Iterable[str]) -> list[Entry]:
    """Return the rows whose file holds, in any channel, a sound that the marks record."""
    sounds = sorted(mark.removeprefix(_SOUND) for mark in marks if mark.startswith(_SOUND))
    return [responses[i].entry for i, _ in same_sounds([each.all_fingerprints for each in responses], [sounds])]


def known_by_name(responses: Sequence[IdentifiedResponse], marks: Iterable[str]) -> list[Entry]:
    """Return the rows whose room has a name that the marks record."""
    recorded = set(marks)
    return [entry for entry, _ in responses if name_mark(entry.group) in recorded]


def copies(first: Sequence[IdentifiedResponse], second: Sequence[IdentifiedResponse]) -> list[tuple[Entry, Entry]]:
    """Return the pairs of a row from each list in which the channel that one uses is among the other's channels.

    Two unused channels are never compared, since files of different rooms may share a loopback channel.
    """
    pairs = {
        *same_sounds([each.all_fingerprints for each in first], [each.identity.own for each in second]),
        *same_sounds([each.identity.own for each in first], [each.identity.other_channels for each in second]),
    }
    return [(first[i].entry, second[j].entry) for i, j in sorted(pairs)]


def rooms_in_two_splits(responses: Sequence[IdentifiedResponse]) -> Iterator[str]:
    """Yield a message for each row whose sound, or whose room's name in another spelling, is in another split."""
    by_split = [[each for each in responses if each.entry.split == split] for split in SPLITS]
    for earlier, later in itertools.combinations(by_split, 2):
        for copy, original in dict(copies(later, earlier)).items():
            yield (
                f"{copy.place}: {copy.path} in {copy.split} is the same audio as {original.path} in {original.split}; "
                f"put the rooms '{copy.group}' and '{original.group}' in one split, or remove the copy"
            )
    first: dict[str, Entry] = {}
    for entry in {entry.group: entry for entry, _ in responses}.values():
        other = first.setdefault(room_key(entry.group), entry)
        if other.split != entry.split:
            yield (
                f"{entry.place}: room '{entry.group}' is in {entry.split}, and '{other.group}' is in {other.split}; "
                "put them in one split, or rename one if it really is another room"
            )


def name_mark(name: str) -> str:
    """Return the mark by which a model's `trained_on` knows a room of this name."""
    return _NAME + digest(room_key(name))[:16]
