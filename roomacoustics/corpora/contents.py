"""Hashes of the files that a manifest lists, under which the cache keeps what is derived from them."""

import json
import stat
from collections.abc import Sequence

from roomacoustics.corpora.manifest import Entry
from roomacoustics.errors import UserError
from roomacoustics.files import cache_folder, digest, hash_file, write_json


def content_digests(entries: Sequence[Entry]) -> list[str]:
    """Return a hash of each file's bytes. A file is read again only once its size or times have changed."""
    if not entries:
        return []
    memo = cache_folder() / "digests" / f"{digest(str(entries[0].path.absolute()))}.json"
    try:
        known = json.loads(memo.read_bytes())
    except (FileNotFoundError, ValueError):
        known = {}
    current, digests = {}, []
    for entry in entries:
        try:
            status = entry.path.stat()
            if not stat.S_ISREG(status.st_mode) or not status.st_size:
                raise bad_file(entry, f"{entry.path} is {'not a file' if status.st_size else 'empty'}")
            stamp = f"{entry.path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            current[stamp] = known.get(stamp) or hash_file(entry.path)[:32]
        except FileNotFoundError:
            raise bad_file(entry, f"{entry.path} is missing") from None
        except OSError as error:
            raise bad_file(entry, f"{entry.path} cannot be read ({error.strerror})") from None
        digests.append(current[stamp])
    if current != known:
        memo.parent.mkdir(parents=True, exist_ok=True)
        write_json(memo, current)
    return digests


def bad_file(entry: Entry, cause: str) -> UserError:
    return UserError(f"{entry.place}: {cause}; fix the file or remove the row")
