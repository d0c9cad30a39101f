"""Reading a corpus folder's manifests into entries, each checked and given its split."""

import contextlib
import hashlib
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from roomacoustics.corpora.lookalikes import NO_WORDS, refuse_lookalikes
from roomacoustics.corpora.room_kinds import RoomKind, find_kind
from roomacoustics.corpora.table import Row, decimal_mark, read_table
from roomacoustics.errors import UserError

SPLITS = ("train", "val", "test")
_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_NOT_QUANTITIES = {"path", "room", "channel", "collection", "directsound"}
_VAL_SHARE = _TEST_SHARE = 0.15


@dataclass(frozen=True)
class Manifest:
    """One of the CSV files of a corpus folder."""

    name: str
    group_column: str
    """The column whose values must each stay within one split."""
    group_noun: str
    optional_columns: tuple[str, ...] = ("split", "channel")
    """The columns that change a result if they are there."""

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @property
    def required_columns(self) -> list[str]:
        return list(dict.fromkeys(["path", self.group_column]))


RESPONSES = Manifest("rirs", "room", "room", ("split", "channel", "volume_m3", "direct_sound"))
SPEECH = Manifest("speech", "speaker", "speaker")
NOISE = Manifest("noise", "path", "noise recording")
MUSIC = Manifest("music", "artist", "artist")
MANIFESTS = {manifest.name: manifest for manifest in (RESPONSES, SPEECH, NOISE, MUSIC)}


@dataclass(frozen=True, slots=True)
class Entry:
    """An audio file, as one manifest row describes it."""

    path: Path
    group: str
    """The file's room, speaker or artist or, for noise, its own name."""
    split: str
    place: str
    """The manifest and the row that the entry comes from, for use in messages."""
    channel: int | None = None
    volume_m3: float | None = None
    has_direct_sound: bool = True
    collection: str = ""
    source_id: str = ""
    """The ID by which `data import` recognises the file, wherever it has moved to."""
    room_kind: RoomKind | None = None
    """The first known kind that a row of its room gives."""
    row: Row | None = field(default=None, compare=False, repr=False)
    """All the cells of its row, including those of the user's own columns."""


def read_corpus(root: Path) -> dict[Manifest, list[Entry]]:
    """Read the manifests that all clips are made from."""
    if not root.is_dir():
        raise UserError(f"{root}: no such folder; give the folder that holds rirs.csv and speech.csv")
    return {each: read_entries(root, each) for each in (RESPONSES, SPEECH)} | {NOISE: entries_if_any(root, NOISE)}


def entries_if_any(root: Path, manifest: Manifest) -> list[Entry]:
    return read_entries(root, manifest) if (root / manifest.file_name).exists() else []


def read_entries(root: Path, manifest: Manifest) -> list[Entry]:
    rows = read_table(root / manifest.file_name, manifest.required_columns)
    refuse_lookalikes(rows, manifest.required_columns, manifest.optional_columns)
    paths = [root / portable_path(row["path"]) for row in rows]
    names = [portable_path(row["path"]) if manifest == NOISE else row[manifest.group_column] for row in rows]
    keys = [name if manifest == NOISE else group_key(name) for name in names]
    first_spellings = dict(zip(reversed(keys), reversed(names), strict=True))
    splits = _declared_splits(rows, keys, names, manifest.group_noun)
    volumes_m3 = room_volumes_m3(rows, keys) if manifest == RESPONSES else {}
    kinds = {key: kind for row, key in zip(rows[::-1], keys[::-1], strict=True) if (kind := _room_kind(row))}
    entries = [
        Entry(
            path=path,
            group=first_spellings[key],
            split=splits.get(key) or seeded_split(key),
            place=row.place,
            channel=_channel(row),
            volume_m3=volumes_m3.get(key),
            has_direct_sound=row["direct_sound"].casefold() not in NO_WORDS,
            collection=row["collection"],
            source_id=row["source_id"],
            room_kind=kinds.get(key),
            row=row,
        )
        for row, path, key in zip(rows, paths, keys, strict=True)
    ]
    _refuse_files_in_two_splits(entries)
    return entries


def read_numbers(entries: Sequence[Entry], column: str) -> list[float | None]:
    """Return each entry's number in a column of its manifest, or None where the cell is empty.

    Give it all of a manifest's entries, since the other cells can settle whether 1,250 has a decimal comma.
    """
    mark = decimal_mark([entry.row for entry in entries if entry.row], [column])
    return [entry.row.number(column, mark) if entry.row else None for entry in entries]


def numeric_columns(entries: Sequence[Entry]) -> list[str]:
    """Return the columns of rirs.csv that hold quantities and nothing else, named as the file spells them."""
    headings = entries[0].row.headings if entries and entries[0].row else {}
    names = []
    for key, name in headings.items():
        with contextlib.suppress(UserError):
            if key not in _NOT_QUANTITIES and any(number is not None for number in read_numbers(entries, name)):
                names.append(name)
    return names


def group_key(name: str) -> str:
    """Return the name in small letters with single spaces, so that 'Hall A' and 'hall  a' are one group and split."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def seeded_split(key: str) -> str:
    """Choose a split from the name alone, so that it stays the same when other rows come and go."""
    position = int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) / 2**32
    if position < _TEST_SHARE:
        return "test"
    return "val" if position < _TEST_SHARE + _VAL_SHARE else "train"


def portable_path(path: str) -> str:
    return os.path.normpath(path.replace("\\", "/")).replace(os.sep, "/")


def room_volumes_m3(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, float]:
    """Return each room's volume. One row that states it is enough."""
    first: dict[str, tuple[float, int]] = {}
    for row, key in zip(rows, keys, strict=True):
        if (volume_m3 := row.number("volume_m3")) is None:
            continue
        if volume_m3 <= 0:
            raise row.error(f"volume_m3 is {row['volume_m3']} but must be positive; leave it empty if unknown")
        other_m3, line = first.setdefault(key, (volume_m3, row.line))
        if other_m3 != volume_m3:
            raise row.error(
                f"room '{row['room']}' has volume_m3 {volume_m3:.10g} here and {other_m3:.10g} in row {line}; "
                "give it one volume"
            )
    return {key: volume_m3 for key, (volume_m3, _) in first.items()}


def _declared_splits(rows: Sequence[Row], keys: Sequence[str], names: Sequence[str], noun: str) -> dict[str, str]:
    first: dict[str, tuple[str, int]] = {}
    for row, key, name in zip(rows, keys, names, strict=True):
        if not (text := row["split"].casefold()):
            continue
        split = _SPLIT_SPELLINGS.get(text, text)
        if split not in SPLITS:
            raise row.error(f"split '{row['split']}' is not train, val or test")
        other, line = first.setdefault(key, (split, row.line))
        if other != split:
            raise row.error(f"{noun} '{name}' is in {split} here and in {other} in row {line}; keep it in one split")
    return {key: split for key, (split, _) in first.items()}


def _room_kind(row: Row) -> RoomKind | None:
    return find_kind(row["room_kind"]) if row["room_kind"] else None


def _channel(row: Row) -> int | None:
    channel = row.number("channel")
    if channel is not None and (channel < 0 or not channel.is_integer()):
        raise row.error(f"channel is {row['channel']} but must be 0, 1, 2 and so on")
    return None if channel is None else int(channel)


def _refuse_files_in_two_splits(entries: Sequence[Entry]) -> None:
    first: dict[str, Entry] = {}
    for entry in entries:
        other = first.setdefault(os.path.normpath(entry.path.absolute()), entry)
        if other.split != entry.split:
            raise UserError(
                f"{entry.place}: {entry.path} is in {entry.split} as '{entry.group}' and in {other.split} as "
                f"'{other.group}'; keep it in one split"
            )
