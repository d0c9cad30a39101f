"""Setting several runs' results side by side, with paired intervals for their differences."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roomacoustics.errors import UserError
from roomacoustics.files import write_text
from roomacoustics.reports.figures import draw_comparison
from roomacoustics.reports.page import render_page
from roomacoustics.reports.report import Table
from roomacoustics.reports.results import MIN_ROOMS_FOR_INTERVAL, Results, format_number, metric_titles
from roomacoustics.targets import Target

MARKDOWN, PAGE = "comparison.md", "comparison.html"
_RESAMPLES = 10_000
_SETTINGS = {
    "split": "splits",
    "rooms": "kinds of room",
    "clip_s": "clip lengths",
    "sound": "sources",
    "chain": "capture chains",
    "data_recipe": "data recipes",
    "data_class": "data modules",
}
_CLIP_COLUMNS = ("room", "response", "speaker", "noise", "snr_db")
_COSTS = {"parameters": 1, "multiply_accumulates": 1e6, "peak_bytes": 1e6}


@dataclass(frozen=True)
class Comparison:
    """Runs that were scored on the same clips. For each target, the first run that estimates it is the reference."""

    runs: Mapping[str, Results]

    def __post_init__(self) -> None:
        for target in self.targets:
            (first, reference), *others = self.runs_with(target).items()
            for name, results in others:
                if cause := _difference(reference, results, target):
                    raise UserError(
                        f"{first} and {name} were scored on different {cause}, so their {target.title} does not "
                        "compare; run `roomacoustics test` on both with the same corpus and data settings, or name "
                        "the folders of like scorings (a run means its newest)"
                    )

    @property
    def targets(self) -> list[Target]:
        return list({target.name: target for results in self.runs.values() for target in results.targets}.values())

    def runs_with(self, target: Target) -> dict[str, Results]:
        return {
            name: results
            for name, results in self.runs.items()
            if target.name in {each.name for each in results.targets}
        }

    def costs(self) -> Table:
        rows = []
        for name, results in self.runs.items():
            cost = results.metrics.get("cost", {})
            cells = [format_number(cost[key] / unit if key in cost else None) for key, unit in _COSTS.items()]
            rows.append([name, results.metrics["architecture"], *cells, f"{results.metrics['clips_seen']:,}"])
        columns = ["Run", "Model", "Parameters", "Million MACs", "Peak MB", "Clips seen"]
        return Table("Cost of one clip, and training", columns, rows)

    def scores(self, target: Target) -> Table:
        runs, titles = self.runs_with(target), metric_titles(target)
        reference = next(iter(runs.values()))
        rows = [[name, *(_cell(results.metrics[target.name], m) for m in titles)] for name, results in runs.items()]
        constant = reference.metrics[target.name]["constant"]
        rows.append(["Constant guess", *(format_number(constant.get(metric)) for metric in titles)])
        return Table(f"{reference.heading(target)} (95% intervals)", ["Run", *titles.values()], rows)

    def differences(self, target: Target) -> Table | None:
        (first, reference), *others = self.runs_with(target).items()
        rows = []
        for name, results in others:
            change, interval = paired_difference(reference, results, target)
            same = 1 if target.is_logarithmic else 0
            is_clear = interval and not interval[0] <= same <= interval[1]
            verdict = ("better" if change < same else "worse") if is_clear else "undecided"
            bounds = " to ".join(f"{bound:z.3f}" for bound in interval) if interval else "n/a"
            rows.append([name, f"{change:z.3f}", bounds, verdict])
        measure = "Ratio of MeanMult" if target.is_logarithmic else target.with_unit("Change in mean error")
        columns = ["Run", measure, "Paired 95% interval", "Verdict"]
        return Table(f"{target.title}, against {first}", columns, rows) if rows else None

    @functools.cached_property
    def tables(self) -> dict[str, list[Table]]:
        """The tables of scores and differences, under each target's name. They are cached, as resampling is slow."""
        return {t.name: [table for table in (self.scores(t), self.differences(t)) if table] for t in self.targets}

    def all_tables(self) -> list[Table]:
        return [self.costs(), *(table for tables in self.tables.values() for table in tables)]

    def write(self, folder: Path) -> None:
        """Write the tables as Markdown, and the tables with their figures as a web page."""
        figures = {target.name: draw_comparison(self.runs_with(target), target) for target in self.targets}
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / MARKDOWN, self.markdown())
        write_text(folder / PAGE, render_page("comparison", comparison=self, figures=figures))

    def markdown(self) -> str:
        lines = []
        for title, columns, rows in self.all_tables():
            header, *body = ("| " + " | ".join(map(_escaped, cells)) + " |" for cells in (columns, *rows))
            lines += [f"## {_escaped(title)}", "", header, "|---" * len(columns) + "|", *body, ""]
        return "\n".join(lines)


def paired_difference(reference: Results, other: Results, target: Target) -> tuple[float, list[float] | None]:
    """Return how the other run's error differs from the reference's, and the 95% interval of that difference.

    The difference is a ratio of MeanMult for a logarithmic target, and a change in mean error for any other. Both runs
    get the same resampled rooms, so the difficulty of each room cancels.
    """
    before, after = (results.pairs_by("room", target).values() for results in (reference, other))
    changes = [new.errors(target) - old.errors(target) for old, new in zip(before, after, strict=True)]
    sums, counts = np.array([(change.sum(), len(change)) for change in changes]).T
    rooms = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    values = np.array(
        [sums.sum() / counts.sum(), *np.percentile(sums[rooms].sum(1) / counts[rooms].sum(1), [2.5, 97.5])]
    )
    change, *interval = (10**values if target.is_logarithmic else values).tolist()
    return change, interval if len(sums) >= MIN_ROOMS_FOR_INTERVAL else None


def _difference(first: Results, second: Results, target: Target) -> str | None:
    """Name what differs between the conditions of two scorings, as a plural noun. Return None if nothing does."""
    for key, plural in _SETTINGS.items():
        if (one := first.metrics.get(key)) != (other := second.metrics.get(key)):
            return f"{plural} ({one or 'not recorded'} and {other or 'not recorded'})"
    if len({each.is_logarithmic for run in (first, second) for each in run.targets if each.name == target.name}) > 1:
        return "scales"
    ones, others = ([row for row in each.predictions if row[target.name] is not None] for each in (first, second))
    if [[*map(row.get, _CLIP_COLUMNS)] for row in ones] != [[*map(row.get, _CLIP_COLUMNS)] for row in others]:
        return "clips"
    # Not every scoring has a hash of its recordings.
    if len({each.metrics.get("recordings") for each in (first, second)} - {None}) > 1:
        return "recordings of speech, noise or music"
    if not np.allclose([row[target.name] for row in ones], [row[target.name] for row in others], 1e-3, 1e-3):
        return "labels"
    return None


def _cell(scores: Mapping[str, Any], metric: str) -> str:
    interval = scores["ci95"].get(metric)
    return format_number(scores.get(metric)) + (" ({} to {})".format(*map(format_number, interval)) if interval else "")


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&~$])", r"\\\1", " ".join(text.split()))
