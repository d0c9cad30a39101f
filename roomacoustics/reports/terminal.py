"""Results as tables for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from roomacoustics.reports.results import SUMMARY_COLUMNS, Results


def print_results(results: Results) -> None:
    console = Console()
    for target in results.targets:
        table = Table(title=results.heading(target), title_justify="left", box=box.SIMPLE_HEAD)
        for number, column in enumerate(SUMMARY_COLUMNS):
            table.add_column(column, justify="right" if number else "left")
        for row in results.summary(target):
            table.add_row(*row)
        console.print(table)
