"""Gather openly licensed music from Debian's packages with apt, as references for `roomacoustics data pairs`."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import av

from roomacoustics.files import require_empty_folder, write_csv

# Each package has a pattern for its music, a licence and a split. GPL audio is for testing only, and stays out of the
# bundled weights.
PACKAGES = {
    "flare-game": ("fantasycore/music/*_theme.ogg", "CC-BY-SA-3.0", "train"),
    "freeorion-data": ("sound/artificial_intelligence*.ogg", "CC-BY-SA-3.0", "train"),
    # The Roman faction's music is left out, because its composer also wrote for Wesnoth, which is the test split.
    "megaglest-data": ("factions/[!r]*/music/*.ogg", "CC-BY-SA-3.0", "train"),
    "openclonk-data": ("Music.ocg/*.ogg", "CC-BY-3.0 or CC0-1.0", "train"),
    "wesnoth-1.16-music": ("core/music/*.ogg", "GPL-2.0-or-later", "test"),
}
MIN_BYTES = 250_000


def pieces(package: str, scratch: Path) -> dict[Path, str]:
    """Download a package, and return its pieces of music with the group of each.

    A test package gives one piece for each artist, who is its group. Any other package is a single group.
    """
    pattern, _, split = PACKAGES[package]
    subprocess.run(["apt-get", "download", package], cwd=scratch, check=True)
    subprocess.run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch], check=True)
    paths = [path for path in sorted(scratch.rglob(pattern)) if path.stat().st_size >= MIN_BYTES]
    if split != "test":
        return dict.fromkeys(paths, package)
    return {path: name for name, path in {artist(path): path for path in paths}.items() if name}


def artist(path: Path) -> str | None:
    with av.open(path) as container:
        return {key.lower(): value for key, value in container.streams.audio[0].metadata.items()}.get("artist")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder, which gets one for training and one for testing")
    out = parser.parse_args().out
    require_empty_folder(out)
    rows: dict[str, list[dict[str, str]]] = {"train": [], "test": []}
    for package, (_, licence, split) in PACKAGES.items():
        (out / split / package).mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            for path, group in pieces(package, Path(scratch)).items():
                shutil.copy(path, out / split / package)
                rows[split].append(
                    {"path": f"{package}/{path.name}", "group": group, "split": split, "license": licence}
                )
            shutil.copy(Path(scratch, "usr/share/doc", package, "copyright"), out / split / package)
    for split, own in rows.items():
        write_csv(out / split / "clips.csv", own)
        print(f"{out / split}: {len(own)} pieces")


if __name__ == "__main__":
    main()
