"""Printing to the terminal. Messages and progress go to stderr, so that stdout holds results alone."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import Progress, track
from rich.table import Table

T = TypeVar("T")
_QUIET_S = 1.0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def with_progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    return track(items, description, total=total, console=Console(stderr=True))


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int, float], None]]:
    """Give a function to call with the number of jobs done and the share that is done of the next.

    The bar appears only on a terminal, and only once the jobs have taken a second.
    """
    console = Console(stderr=True, soft_wrap=True)
    # The bar takes over stdout, to print above itself, only where the two share the screen.
    progress = Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty())
    task, started_s = progress.add_task(description, total=total), time.monotonic()

    def show(done: int, share: float) -> None:
        progress.update(task, completed=done + share)
        if console.is_terminal and time.monotonic() - started_s > _QUIET_S:
            progress.start()

    try:
        yield show
    finally:
        if progress.live.is_started:
            progress.stop()


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, column in enumerate(columns):
        table.add_column(column, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    # A progress bar makes way for `print`, but not for another console.
    print(title, drawn.get(), sep="\n", end="", flush=True)
