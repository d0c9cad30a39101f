"""Tables in the terminal."""

import numpy as np
import pytest

from roomacoustics.support.console import print_wide_table


@pytest.mark.parametrize("width", [*range(44, 62), 80, 400])
def test_a_wide_table_fits_the_terminal_and_breaks_no_figure(capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    rng = np.random.default_rng(width)

    def figure():
        return f"{rng.normal():.{rng.integers(3, 7)}f}"

    names = ("残響時間の推定", "A constant")  # Each character of the first takes two columns.
    rows = [[name, *(f"{figure()}\n({figure()} to {figure()})" for _ in range(9))] for name in names]
    print_wide_table("RT60", ["Run", *["Median error (s)"] * 9], rows)
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= width
    assert all(line in printed for row in rows for cell in row for line in cell.splitlines())
    assert printed.count("A constant") == printed.count("RT60")
    assert ("continued" in printed) == (width < 400)
