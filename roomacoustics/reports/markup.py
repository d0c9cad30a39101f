"""Tables of text, and their Markdown and LaTeX. Whatever a cell holds stays text in both."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_LATEX_NOTE = "% These tables need \\usepackage{booktabs, graphicx}."
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_UNFIT_FOR_A_LABEL = re.compile("[^A-Za-z0-9:]+")
_LATEX_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}"}
    # At the start of a row, LaTeX would take these two for options of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


class Best(str):
    """A cell that holds its column's best value, which is set in bold."""

    is_best = True


def format_number(value: float | None) -> str:
    """Format a number with three significant digits and no exponent."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if abs(value) >= 0.001 else f"{value:.4f}"


def as_markdown(tables: Iterable[Table]) -> str:
    lines = []
    for title, columns, rows in tables:
        header, *body = ("| " + " | ".join(map(_in_markdown, cells)) + " |" for cells in (columns, *rows))
        lines += [f"## {_in_markdown(title)}", "", header, "|---" * len(columns) + "|", *body, ""]
    return "\n".join(lines)


def as_latex(tables: Mapping[str, Table]) -> str:
    """Set the tables, each under its label."""
    lines = [_LATEX_NOTE, ""]
    for label, (title, columns, rows) in tables.items():
        header, *body = ("    " + " & ".join(map(_in_latex, cells)) + r" \\" for cells in (columns, *rows))
        lines += [r"\begin{table*}", r"  \centering", rf"  \caption{{{_in_latex(title)}}}"]
        lines += [rf"  \label{{{_UNFIT_FOR_A_LABEL.sub('-', label)}}}"]
        lines += [f"  {_SHRINK_TO_FIT}{{%", rf"  \begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}"]
        lines += [r"    \toprule", header, r"    \midrule", *body, r"    \bottomrule"]
        lines += [r"  \end{tabular}}", r"\end{table*}", ""]
    return "\n".join(lines)


def _in_markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_|<>\[\]&~$])", r"\\\1", " ".join(text.split()))
    return f"**{escaped}**" if isinstance(text, Best) else escaped


def _in_latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX_ESCAPES)
    escaped = re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Best) else escaped
