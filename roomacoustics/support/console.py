"""Printing to the terminal. Messages and progress go to stderr, so that stdout holds results alone.

rich is imported only where something is drawn, so that a short command with `--json` does not wait for it.
"""

import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")
_QUIET_S = 1.0
_LOG_INTERVAL_S = 30.0
_COLUMN_GAP = 2


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def with_progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total=total, console=Console(stderr=True))


class FileProgress:
    """A display of how many files are done, how many a second, and the time left.

    On a terminal it is a bar, which appears after a second. In a log it is a line every half minute.
    """

    def __init__(self, activity: str, total: int) -> None:
        self._activity, self._total, self._done = activity, total, 0.0
        self._started_s = time.monotonic()
        self._is_terminal = sys.stderr.isatty()
        self._due_s = _QUIET_S if self._is_terminal else _LOG_INTERVAL_S
        self._lock = threading.Lock()
        self._bar: Any = None

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, files: float) -> None:
        """Count a file, or a share of one, as done. Any thread may call this."""
        with self._lock:
            self._done += files
            elapsed_s = time.monotonic() - self._started_s
            if elapsed_s < self._due_s or self._done <= 0:
                return
            if self._is_terminal:
                self._bar = self._bar or self._start_bar()
                self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._describe(elapsed_s))
            else:
                self._due_s = elapsed_s + _LOG_INTERVAL_S
                say(f"{self._activity}: {self._describe(elapsed_s)}")

    def _describe(self, elapsed_s: float) -> str:
        rate = self._done / elapsed_s
        time_left = f"{timedelta(seconds=round((self._total - self._done) / rate))} left"
        if self._total == 1:
            return f"{self._done:.0%}, {time_left}"
        speed = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
        return f"{int(self._done + 1e-6):,} of {self._total:,}, {speed} files/s, {time_left}"

    def _start_bar(self) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        bar = Progress(
            *(self._activity, BarColumn(), "{task.description}"),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            # The bar takes over stdout, to print above itself, only where the two share the screen.
            redirect_stdout=sys.stdout.isatty(),
        )
        bar.add_task("", total=self._total)
        bar.start()
        return bar


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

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


def print_wide_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table of figures in as many parts as the terminal needs, so that none is broken across lines.

    Each part repeats the first column.
    """
    from rich.cells import cell_len
    from rich.console import Console

    table = [list(columns), *map(list, rows)]
    widths = []
    for number, (heading, *cells) in enumerate(zip(*table, strict=True)):
        widths.append(max(map(cell_len, [*heading.split(), *"\n".join(cells).split("\n")])))
        table[0][number] = textwrap.fill(heading, max(widths[-1], 1))
    parts, free = [], 0
    for number, width in enumerate(widths[1:], 1):
        if width + _COLUMN_GAP > free:
            parts.append([0])
            free = Console().width - widths[0] - _COLUMN_GAP
        parts[-1].append(number)
        free -= width + _COLUMN_GAP
    for part in parts:
        headings, *body = ([row[number] for number in part] for row in table)
        print_table(title if part is parts[0] else f"{title}, continued", headings, body)
