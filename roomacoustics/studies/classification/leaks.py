"""Keeping a classifier from being scored on audio or groups that it has heard."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from roomacoustics.corpora.manifest import group_key
from roomacoustics.errors import UserError
from roomacoustics.studies.classification.clips import Excerpt

_GROUP, _AUDIO = "group", "audio"


def fingerprints(excerpts: Iterable[Excerpt]) -> Iterator[str]:
    """Yield the strings by which a checkpoint records each excerpt's group, file and span."""
    for excerpt in excerpts:
        yield f"{_GROUP} {group_key(excerpt.example.group)}"
        yield f"{_AUDIO} {excerpt.content} {excerpt.start} {excerpt.end}"


def refuse_heard(excerpts: Iterable[Excerpt], split: str, heard: Set[str], how: str) -> None:
    """Refuse an excerpt whose audio or group is among the fingerprints, as happens when a manifest is edited."""
    spans = defaultdict(list)
    for _, content, start, end in (each.split() for each in heard if each.startswith(_AUDIO)):
        spans[content].append((int(start), int(end)))
    for excerpt in excerpts:
        group = excerpt.example.group
        if any(start < excerpt.end and excerpt.start < end for start, end in spans[excerpt.content]):
            cause = "it; keep the folds and the data.fold that it was trained with"
        elif f"{_GROUP} {group_key(group)}" in heard:
            cause = f"its group '{group}'; remove the group, or rename it if it is another"
        else:
            continue
        raise UserError(f"{excerpt.example.place}: is in the {split} split, but the model was {how} on {cause}")
