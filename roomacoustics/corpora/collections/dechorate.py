"""dEchorate: one room with eleven settings of its walls, which is one room for splitting."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import MB, Collection, Download, Found, matching
from roomacoustics.corpora.manifest import RESPONSES

_WALL_CODES = (
    "000000",
    "000001",
    "000010",
    "000100",
    "001000",
    "010000",
    "011000",
    "011100",
    "011110",
    "011111",
    "020002",
)


def _find(folder: Path) -> Iterator[Found]:
    for path, _ in matching(folder, r"dEchorate_room\d{6}_[^/]+\.sofa"):
        yield Found(RESPONSES, path, "dechorate_lab", 80.1)


DECHORATE = Collection(
    "dechorate",
    "CC-BY-4.0",
    "dEchorate, Di Carlo et al., Bar-Ilan University",
    _find,
    example="dEchorate_room000000_src1_arr1_mics1-5.sofa",
    size="1 GB",
    downloads=tuple(
        Download(
            "https://www.sofaconventions.org/data/database/dechorate/"
            f"dEchorate_room{code}_src{source}_arr{array}_mics{5 * array - 4}-{5 * array}.sofa",
            50 * MB,
        )
        for code, source, array in itertools.product(_WALL_CODES, range(1, 10), range(1, 7))
    ),
)
