"""The files and tables that `validate` and `test` make for a model of any kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from roomacoustics.files import write_csv, write_json, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS, PREDICTIONS, PAGE = "metrics.json", "predictions.csv", "report.html"
METRICS_FORMAT_VERSION = 1


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Report:
    metrics: dict[str, Any]
    predictions: list[dict[str, Any]]
    tables: list[Table]
    """The tables to print in the terminal."""
    figures: Mapping[str, "Figure"]
    """The figures to log to W&B, by name."""
    page: str

    def write(self, folder: Path) -> None:
        write_csv(folder / PREDICTIONS, self.predictions)
        write_text(folder / PAGE, self.page)
        # This file is written last, because it marks the scoring as finished.
        write_json(folder / METRICS, self.metrics, indent=2)
