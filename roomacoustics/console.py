"""Messages and progress, which go to stderr so that stdout holds results alone."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def with_progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    return track(items, description, total=total, console=Console(stderr=True))
