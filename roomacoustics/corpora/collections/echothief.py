"""The EchoThief library: one stereo response for each place."""

from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import GB, Collection, Download, Found, matching, snake_case
from roomacoustics.corpora.manifest import RESPONSES


def _find(folder: Path) -> Iterator[Found]:
    for path, match in matching(folder, r"([^/]+)\.wav"):
        yield Found(RESPONSES, path, f"echothief_{snake_case(match[1])}")


ECHOTHIEF = Collection(
    "echothief",
    "EchoThief's own; no redistribution",
    "EchoThief Impulse Response Library, Chris Warren",
    _find,
    example="Stairwells/SomePlace.wav",
    downloads=(
        Download("https://www.echothief.com/wp-content/uploads/2024/07/EchoThiefImpulseResponseLibrary.zip", 2 * GB),
    ),
)
