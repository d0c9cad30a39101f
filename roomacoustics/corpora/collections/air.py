"""The Aachen Impulse Response database."""

from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import GB, Collection, Download, Found, matching
from roomacoustics.corpora.manifest import RESPONSES

AIR_NAME = r"air_(?:binaural|phone)_(?:bt_)?(?P<room>aula_carolina|lecture1|[a-z]+)\d?_[^/]+"
"""The pattern of AIR's file names. A digit after a room marks a position in it, but lecture1 is a room of its own."""
AIR_CREDIT = "Jeub, Schaefer, Vary; RWTH Aachen IND"
_VOLUMES_M3 = {"booth": 11.9, "office": 92.8, "meeting": 124.0, "lecture": 370.8}


def air_response(path: Path, room: str) -> Found:
    room = room.lower()
    return Found(RESPONSES, path, f"air_{room}", _VOLUMES_M3.get(room), {"license": "MIT", "credit": AIR_CREDIT})


def _find(folder: Path) -> Iterator[Found]:
    return (air_response(path, match["room"]) for path, match in matching(folder, AIR_NAME))


AIR = Collection(
    "air",
    "MIT",
    AIR_CREDIT,
    _find,
    example="AIR_1_4/air_binaural_office_1_1_2.mat",
    size="200 MB",
    downloads=(
        Download(
            "https://www.openslr.org/resources/20/air_database_release_1_4.zip",
            2 * GB,
            "sha256:4baa3a0ea31dc72647ff61f53b0bf0b962876de31b6b0569ebc504987898aa02",
        ),
    ),
)
