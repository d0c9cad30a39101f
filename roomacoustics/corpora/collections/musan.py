"""MUSAN's noise and music. Its speech is left out: it is not dry, and its speakers have no ids."""

import functools
from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import GB, Collection, Download, Found, matching
from roomacoustics.corpora.manifest import MUSIC, NOISE


def _find(folder: Path) -> Iterator[Found]:
    artists_in = functools.cache(_read_artists)
    for path, match in matching(folder, r"(music|noise)/([^/]+)/[^/]+\.wav"):
        if match[1].lower() == "noise":
            yield Found(NOISE, path, cells={"kind": match[2]})
        else:
            # Pieces with no named artist stay together, since they might share one.
            yield Found(MUSIC, path, artists_in(path.parent).get(path.stem, f"musan_{match[2]}"))


def _read_artists(folder: Path) -> dict[str, str]:
    """Read each piece's artist from ANNOTATIONS, whose lines give a piece, its genres, its vocals and its artist."""
    path = folder / "ANNOTATIONS"
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    return {cells[0]: cells[3].replace("_", " ") for cells in map(str.split, lines) if len(cells) > 3}


MUSAN = Collection(
    "musan",
    "Creative Commons or public domain, per file: see its folder's LICENSE",
    "MUSAN; Snyder, Chen, Povey",
    _find,
    example="musan/noise/free-sound/noise-free-sound-0000.wav",
    size="11 GB",
    downloads=(
        Download("https://www.openslr.org/resources/17/musan.tar.gz", 25 * GB, "md5:0c472d4fc0c5141eca47ad1ffeb2a7df"),
    ),
)
