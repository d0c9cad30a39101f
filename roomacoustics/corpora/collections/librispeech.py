"""LibriSpeech's clean subsets. The readers recorded at home, so each carries a little of a room."""

from collections.abc import Iterator
from pathlib import Path

from roomacoustics.corpora.collection import GB, Collection, Download, Found, matching
from roomacoustics.corpora.manifest import SPEECH

_SUBSETS = {
    "dev-clean": (2 * GB, "42e2234ba48799c1f50f24a7926300a1"),
    "test-clean": (2 * GB, "32fa31d27d2e1cad72775fee3f4849a9"),
    "train-clean-100": (15 * GB, "2a93770f6d5c6c964bc36631d331a522"),
}


def _find(folder: Path) -> Iterator[Found]:
    for path, match in matching(folder, r"(\d+)-\d+-\d+\.\w+"):
        yield Found(SPEECH, path, f"libri_{match[1]}", cells={"recorded_in": "home"})


LIBRISPEECH = Collection(
    "librispeech",
    "CC-BY-4.0",
    "LibriSpeech; Panayotov, Chen, Povey, Khudanpur; read by LibriVox volunteers",
    _find,
    example="LibriSpeech/dev-clean/84/121123/84-121123-0000.flac",
    size="7 GB",
    downloads=tuple(
        Download(f"https://www.openslr.org/resources/12/{subset}.tar.gz", max_bytes, f"md5:{md5}")
        for subset, (max_bytes, md5) in _SUBSETS.items()
    ),
)
