"""Setting several runs' results side by side, with paired intervals for their differences."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roomacoustics.evaluation.comparing import paired_difference, runs_by_target
from roomacoustics.evaluation.results import Results
from roomacoustics.evaluation.scores import is_higher_better
from roomacoustics.reports.markup import Best, Table, as_latex, as_markdown, format_number
from roomacoustics.reports.runs import wording
from roomacoustics.reports.runs.figures import draw_comparison
from roomacoustics.reports.runs.report import Section, as_html
from roomacoustics.support.files import write_text
from roomacoustics.targets import Target

MARKDOWN, LATEX, PAGE = "comparison.md", "comparison.tex", "comparison.html"
_COSTS = {"parameters": 1, "multiply_accumulates": 1e6, "peak_bytes": 1e6}
_NOTE = (
    f"{wording.ABOUT_MEAN_MULT} The intervals come from resampling rooms and, in a row that pools several seeds, those "
    "too. A paired interval resamples the same rooms for both rows."
)


def compare(runs: Mapping[str, Results]) -> dict[str, Section]:
    """Tabulate and draw the runs, each table under a short key. The first run that has a target is its reference."""
    sections = {"cost": Section(_costs(runs))}
    for target, own in runs_by_target(runs).items():
        figures = draw_comparison(own, target)
        sections[target.name] = Section(_scores(own, target), figures if len(own) == 1 else {})
        if len(own) > 1:
            sections[f"{target.name}-paired"] = Section(differences(own, target), figures)
    return sections


def write_comparison(folder: Path, title: str, sections: Mapping[str, Section], label: str) -> None:
    """Write the tables as Markdown and as LaTeX, and the tables with their figures as a web page."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / MARKDOWN, as_markdown(section.table for section in sections.values()))
    write_text(folder / LATEX, as_latex({f"{label}:{key}": section.table for key, section in sections.items()}))
    write_text(folder / PAGE, as_html(title, [_NOTE, wording.ABOUT_ANSWERS], list(sections.values())))


def differences(runs: Mapping[str, Results], target: Target) -> Table:
    (first, reference), *others = runs.items()
    rows, same = [], 1 if target.is_logarithmic else 0
    for name, results in others:
        change, interval = paired_difference(reference, results, target)
        is_clear = interval and not interval[0] <= same <= interval[1]
        verdict = ("better" if change < same else "worse") if is_clear else "undecided"
        bounds = " to ".join(f"{bound:z.3f}" for bound in interval) if interval else "n/a"
        rows.append([name, f"{change:z.3f}", bounds, verdict])
    measure = "Ratio of MeanMult" if target.is_logarithmic else target.with_unit("Change in mean error")
    return Table(f"{target.title}, against {first}", ["Run", measure, "Paired 95% interval", "Verdict"], rows)


def _costs(runs: Mapping[str, Results]) -> Table:
    rows = []
    for name, results in runs.items():
        cost, clips_seen = results.metrics.get("cost", {}), results.metrics["clips_seen"]
        cells = [format_number(cost[key] / unit if key in cost else None) for key, unit in _COSTS.items()]
        rows.append([name, results.metrics["architecture"], *cells, "n/a" if clips_seen is None else f"{clips_seen:,}"])
    columns = ["Run", "Model", "Parameters", "Million MACs", "Peak MB", "Clips seen"]
    return Table("Cost of one clip, and training", columns, rows)


def _scores(runs: Mapping[str, Results], target: Target) -> Table:
    reference = next(iter(runs.values()))
    titles = wording.metric_titles(reference, target)
    scores = [*(results.metrics[target.name] for results in runs.values()), reference.metrics[target.name]["constant"]]
    columns = {"Run": [*runs, "Constant guess"]} | {title: _column(scores, metric) for metric, title in titles.items()}
    answers = [wording.answer_cells(own, target) for own in scores]
    for title in dict.fromkeys(title for cells in answers for title in cells):
        columns[title] = [cells.get(title, "100.0%" if title == "Answered" else "n/a") for cells in answers]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(f"{wording.heading(reference, target)} (95% intervals)", list(columns), rows)


def _column(scores: Sequence[Mapping[str, Any]], metric: str) -> list[str]:
    """Give each run's cell and then the constant guess's. Of several runs, those with the best value are marked."""
    values = [own[metric] for own in scores[:-1] if own.get(metric) is not None]
    best = (max(values) if is_higher_better(metric) else min(values, key=abs)) if len(values) > 1 else None
    cells = []
    for own in scores:
        number = format_number(own.get(metric))
        interval = f" ({wording.format_interval(own, metric)})" if own.get("ci95", {}).get(metric) else ""
        is_best = best is not None and number == format_number(best) and own is not scores[-1]
        cells.append(Best(number + interval) if is_best else number + interval)
    return cells
