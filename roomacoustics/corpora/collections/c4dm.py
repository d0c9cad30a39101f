"""The C4DM room impulse response data set."""

from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import GB, Collection, Download, Found, matching, snake_case
from roomacoustics.corpora.manifest import RESPONSES
from roomacoustics.errors import UserError

_VOLUMES_M3 = {"greathall": None, "octagon": 9500.0, "classroom": 236.0}


def _find(folder: Path) -> Iterator[Found]:
    for path, _ in matching(folder, r"(\d+x\d+y|x\d+y\d+)\.wav"):
        # Every archive unpacks to Omni/, so only a folder above that can name the room.
        names = (snake_case(parent.name).replace("_", "") for parent in path.parents)
        room = next((room for name in names for room in _VOLUMES_M3 if room in name), None)
        if room is None:
            raise UserError(
                f"{path}: its room is unknown; unpack each archive in a folder named {' or '.join(_VOLUMES_M3)}"
            )
        yield Found(RESPONSES, path, f"c4dm_{room}", _VOLUMES_M3[room])


C4DM = Collection(
    "c4dm",
    "CC-BY-NC-SA",
    "Stewart, Sandler; Centre for Digital Music, Queen Mary University of London",
    _find,
    example="classroom/Omni/30x20y.wav",
    downloads=tuple(Download(f"http://isophonics.net/files/irs/{room}Omni.zip", 2 * GB) for room in _VOLUMES_M3),
)
