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
    """These are printed in the terminal."""
    figures: Mapping[str, "Figure"]
    """These are logged to W&B."""
    page: str

    def write(self, folder: Path) -> None:
        write_csv(folder / PREDICTIONS, self.predictions)
        write_text(folder / PAGE, self.page)
        write_json(folder / METRICS, self.metrics, indent=2)  # It goes last, as it marks a scoring as finished.
