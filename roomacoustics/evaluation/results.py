"""The outcome of scoring a room model, as the plain data of metrics.json and predictions.csv."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from roomacoustics.evaluation.scores import score, score_intervals, score_with_intervals
from roomacoustics.inference.results import Estimate
from roomacoustics.support.settings import build, to_plain
from roomacoustics.targets import ALL_TARGETS, BAND_RT60, RT60, SNR, VOLUME, Target

METRICS, PREDICTIONS = "metrics.json", "predictions.csv"
METRICS_FORMAT_VERSION = 1
RECORDED = "recorded"
"""The kind of rooms that real recordings are of, beside `measured`, `simulated` and `own`."""
CLIP_COLUMNS = ("room", "response", "speaker", "noise", "snr_db")
MIXED_SNR = "mixed_snr_db"
"""The SNR that a clip was mixed at. Its label `snr_db` is that of the clip as it comes out of any processing."""

Row = dict[str, Any]


def estimate_column(target: str) -> str:
    return f"estimated_{target}"


class Estimates(NamedTuple):
    """A split's estimates and labels, with a row for each clip and a column for each target, in its own unit."""

    numbers: np.ndarray
    estimates: np.ndarray
    labels: np.ndarray


class Labelled:
    """The rows of predictions.csv that have a label for one target."""

    def __init__(self, rows: Sequence[Row], target: Target) -> None:
        self.target = target
        self.rows = [row for row in rows if row[target.name] is not None]
        self.labels = np.array([row[target.name] for row in self.rows])
        self.estimates = np.array([row[estimate_column(target.name)] for row in self.rows])

    def errors(self) -> np.ndarray:
        """Return each row's absolute error on the target's scale."""
        is_logarithmic = self.target.is_logarithmic
        return np.abs(np.log10(self.estimates / self.labels) if is_logarithmic else self.estimates - self.labels)

    def error(self) -> float:
        """Return the mean error: MeanMult for a logarithmic target, and the mean absolute error for any other."""
        mean = float(self.errors().mean())
        return 10**mean if self.target.is_logarithmic else mean

    def answered(self) -> "Labelled":
        """Return the rows without those whose estimate is only the fixed guess for a missing answer."""
        return Labelled([row for row in self.rows if row.get(f"answered_{self.target.name}", 1)], self.target)

    def by(self, column: str) -> dict[Any, "Labelled"]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[row[column]].append(row)
        return {key: Labelled(groups[key], self.target) for key in sorted(groups)}


@dataclass(frozen=True)
class Results:
    metrics: dict[str, Any]
    """The content of metrics.json."""
    predictions: list[Row]
    """The rows of predictions.csv. Pooled results have all the clips of their first seed, then of the next."""

    @functools.cached_property
    def targets(self) -> list[Target]:
        """The targets that some clip has a label for, except those among `bands`."""
        # Early files of format 1 lack this key, because all of their targets were built in.
        stored = self.metrics.get("targets")
        known = [build(Target, each) for each in stored] if stored else ALL_TARGETS.values()
        bands = [band.name for band in self.bands.values()]
        return [target for target in known if self.metrics.get(target.name) and target.name not in bands]

    @property
    def bands(self) -> dict[int, Target]:
        """The RT60 of each octave, if the model estimates them all. They are then reported together."""
        return BAND_RT60 if all(band.name in self.metrics for band in BAND_RT60.values()) else {}

    @property
    def seeds(self) -> int:
        return self.metrics.get("seeds", 1)

    @property
    def is_of_another_tool(self) -> bool:
        return "predictions" in self.metrics

    def labelled(self, target: Target) -> Labelled:
        return Labelled(self.predictions, target)

    def clips(self, target: Target, column: str, default: Any = None) -> list[Any]:
        """Return one column's cell for each labelled clip, however many seeds estimated that clip."""
        rows = self.labelled(target).rows
        return [row.get(column, default) for row in rows[: len(rows) // self.seeds]]


def answer_table(estimates: Iterable[Estimate], targets: Sequence[Target]) -> np.ndarray:
    """Give the value, the lower end and the upper end of each answer, as (estimates, 3, targets). None becomes NaN."""
    intervals = ([estimate.interval(target.name) for target in targets] for estimate in estimates)
    rows = [[astuple(each) if each else (math.nan,) * 3 for each in row] for row in intervals]
    return np.array(rows, np.float32).swapaxes(1, 2)


def or_guesses(estimates: np.ndarray, targets: Sequence[Target]) -> np.ndarray:
    """Put a fixed guess for each missing answer. If those were left out, a model would gain by skipping hard clips."""
    guesses = [10**target.centre if target.is_logarithmic else target.centre for target in targets]
    return np.where(np.isnan(estimates), np.array(guesses, estimates.dtype), estimates)


def collect_results(
    targets: Sequence[Target],
    scored: Estimates,
    rows: Sequence[Row],
    about: Mapping[str, Any],
    *,
    bounds: Sequence[np.ndarray] = (),
    by_length: Mapping[float, np.ndarray] | None = None,
    volume_line: Mapping[str, float] | None = None,
) -> Results:
    """Score the estimates, of which NaN is no answer.

    Args:
        targets: What each column is.
        scored: The estimates and their labels.
        rows: The first cells of each clip's row in predictions.csv.
        about: The first entries of metrics.json.
        bounds: The lower and the upper ends of the estimates' intervals, if the model gives any.
        by_length: The estimates from the clips' first so many seconds.
        volume_line: The line from RT60 to volume, as a baseline.
    """
    rooms, values = [str(row["room"]) for row in rows], or_guesses(scored.estimates, targets)
    shorter = {length_s: or_guesses(each, targets) for length_s, each in (by_length or {}).items()}
    metrics, predictions = {**about, "targets": to_plain(targets)}, [with_mixed_snr(row) for row in rows]
    for column, target in enumerate(targets):
        name, estimates, labels = target.name, values[:, column], scored.labels[:, column]
        ends = [each[:, column] for each in bounds]
        cells = {name: labels, estimate_column(name): estimates}
        cells |= dict(zip((f"low_{name}", f"high_{name}"), ends, strict=False))
        for number, row in enumerate(predictions):
            row |= {key: _rounded(each[number]) for key, each in cells.items()}
        is_answered = ~np.isnan(scored.estimates[:, column])
        if not is_answered.all():
            for row, has_answer in zip(predictions, is_answered, strict=True):
                row[f"answered_{name}"] = int(has_answer)
        metrics[name] = scores = score_with_intervals(estimates, labels, rooms, target.is_logarithmic)
        if not scores:
            continue
        scores["answered"] = float(is_answered[~np.isnan(labels)].mean())
        scores |= score_intervals(ends[0], ends[1], labels, target.is_logarithmic) if ends else {}
        if shorter:
            scores["by_length"] = [
                {"length_s": length_s, **score(each[:, column], labels, target.is_logarithmic)}
                for length_s, each in shorter.items()
            ]
    names = [target.name for target in targets]
    if metrics.get(VOLUME.name) and RT60.name in names and volume_line:
        volumes_m3 = 10 ** volume_line["offset"] * values[:, names.index(RT60.name)] ** volume_line["slope"]
        line_scores = score(volumes_m3, scored.labels[:, names.index(VOLUME.name)])
        metrics[VOLUME.name]["rt60_line"] = {**volume_line, **line_scores}
    return Results(metrics, predictions)


def with_mixed_snr(row: Row) -> Row:
    """Copy a row, and give it `MIXED_SNR` if it has only an `snr_db`."""
    return {**row, MIXED_SNR: row.get(MIXED_SNR, row[SNR.name])} if "noise" in row else dict(row)


def _rounded(value: np.floating) -> float | None:
    return float(f"{value:.7g}") if math.isfinite(value) else None
