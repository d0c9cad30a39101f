"""OpenSLR 28's measured responses: RWCP's, the REVERB challenge's, and AIR's once more."""

import re
from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import GB, Collection, Download, Found, matching
from roomacoustics.corpora.collections.air import AIR_NAME, air_response
from roomacoustics.corpora.manifest import RESPONSES

_PATTERN = (
    rf"air_type\d_{AIR_NAME}"
    r"|RVB2014_type\d_rir_(?P<reverb>[a-z]+room\d)_[^/]+"
    r"|RWCP_type[1-3]_rir_[a-z]+_(?P<rwcp>[a-z0-9]+)_[^/]+"
)


def _find(folder: Path) -> Iterator[Found]:
    """Yield the responses, except for the anechoic chamber's and those of type 4, whose file names give no room."""
    for path, match in matching(folder, _PATTERN):
        if match["room"]:
            yield air_response(path, match["room"])
        elif match["reverb"]:
            yield Found(RESPONSES, path, f"reverb_{match['reverb'].lower()}")
        elif (room := match["rwcp"].lower()) != "ane":
            # e1a, e2b and the like may be settings of one echo room, so they stay in one split.
            yield Found(RESPONSES, path, "rwcp_echo_room" if re.fullmatch(r"e\d[a-z]", room) else f"rwcp_{room}")


RWCP = Collection(
    "rwcp",
    "as OpenSLR 28 and its sources state",
    "RWCP Sound Scene Database and REVERB challenge, via Ko et al. (OpenSLR 28)",
    _find,
    example="real_rirs_isotropic_noises/RWCP_type2_rir_cirline_ofc_imp090.wav",
    size="1.3 GB",
    downloads=(
        Download(
            "https://www.openslr.org/resources/28/rirs_noises.zip", 10 * GB, "md5:e6f48e257286e05de56413b4779d8ffb"
        ),
    ),
)
