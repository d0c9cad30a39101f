"""Keeping a room model from being scored on a room that it was trained on."""

import re
from collections.abc import Iterable, Sequence, Set

import numpy as np

from roomacoustics.corpora.leaks import (
    IdentifiedResponse,
    known_by_name,
    known_by_sound,
    rooms_in_two_splits,
    training_marks,
)
from roomacoustics.corpora.manifest import Entry
from roomacoustics.corpora.signals import read_response
from roomacoustics.data.bank import Signal
from roomacoustics.data.measured import file_bank
from roomacoustics.data.sources import Room
from roomacoustics.errors import UserError
from roomacoustics.files import digest


def marks_of_rooms(rooms: Iterable[Room]) -> set[str]:
    """Return the strings that `trained_on` keeps of these rooms. Simulated rooms have none."""
    return training_marks(_measured(rooms))


def refuse_rooms_in_two_splits(rooms: Iterable[Room]) -> None:
    if message := next(rooms_in_two_splits(_measured(rooms)), None):
        raise UserError(f"{message} (`roomacoustics data check` lists all such rooms)")


def refuse_trained_rooms(rooms: Iterable[Room], trained_on: Set[str]) -> None:
    """Refuse to score any of these rooms if the model knows its sound or its name from training."""
    responses = _measured(rooms)
    for find, remedy in (
        (known_by_sound, "; move it to train"),
        (_known_to_format_1, "; move it to train"),
        (known_by_name, ", going by its name; move it to train, or rename it if it really is another room"),
    ):
        if found := find(responses, trained_on):
            raise UserError(
                f"{found[0].place}: room '{found[0].group}' is in the {found[0].split} split, but the model was "
                f"trained on it{remedy}"
            )


def _measured(rooms: Iterable[Room]) -> list[IdentifiedResponse]:
    return [response.origin for room in rooms for response in room.responses if response.origin]


def _known_to_format_1(responses: Sequence[IdentifiedResponse], marks: Iterable[str]) -> list[Entry]:
    """Find the rows that a format 1 model trained on. It keeps one hash of each room's name and first samples.

    A hash cannot be searched for a like name, so the spellings that the name is likely to have had are tried.
    """
    hashes = {mark for mark in marks if " " not in mark}
    if not hashes:
        return []
    entries, found = [entry for entry, _ in responses], []
    for entry, stored in zip(entries, file_bank("first samples", entries, _format_1_samples), strict=True):
        samples = stored.samples().round(3).tolist()
        names = {entry.group, entry.path.parent.name, entry.path.stem}
        names |= {re.sub(r"[\s_-]+", separator, entry.group) for separator in " _-"}
        names |= {recase(name) for name in names for recase in (str.lower, str.upper, str.title, str.capitalize)}
        if any(digest([name, samples])[:16] in hashes for name in names):
            found.append(entry)
    return found


def _format_1_samples(entry: Entry) -> Signal:
    """Return every eighth of 512 samples, from 10 ms before the first that is within 20 dB of the peak."""
    response = read_response(entry)
    onset = int(np.argmax(np.abs(response) >= 0.1 * np.abs(response).max()))
    return Signal(np.trim_zeros(response[max(onset - 160, 0) :], "b")[:512:8])
