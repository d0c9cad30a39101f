"""Files: where they go, and writing them so that a crash or a full disk never leaves half of one."""

import csv
import hashlib
import io
import itertools
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from roomacoustics.errors import UserError

PARTIAL_SUFFIX = ".partial"
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]*$))")


def partial_path(path: Path) -> Path:
    """A hidden name beside `path`, to write under until all is there."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    partial = partial_path(path)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(
            f"{path}: cannot be written ({error.strerror}); any earlier version is intact. "
            "Free some space or choose another folder."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left behind. The caller must be the folder's only writer."""
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_writer(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows that share their keys."""
    write_text(path, csv_text([rows[0], *(row.values() for row in rows)]))


def csv_text(records: Iterable[Iterable[Any]], delimiter: str = ",", newline: str = "\r\n") -> str:
    """Text that a spreadsheet would run gets a leading apostrophe, which `unescape_cell` takes off."""
    lines = []
    for record in records:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter).writerow(map(_escape_cell, record))
        lines.append(line.getvalue().removesuffix("\r\n") + newline)
    return "".join(lines)


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _escape_cell(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def cache_folder() -> Path:
    return Path(os.environ.get("ROOMACOUSTICS_CACHE") or platformdirs.user_cache_dir("roomacoustics")).absolute()


def digest(content: Any) -> str:
    """A name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def require_empty_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder}: is not an empty folder; give a new one, so that nothing is overwritten")


def new_folder(parent: Path, name: str) -> Path:
    """Create `name`, else `name-2` and so on. Two processes never get the same folder."""
    if parent.is_file():
        raise UserError(f"{parent}: is a file; give a folder")
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder
