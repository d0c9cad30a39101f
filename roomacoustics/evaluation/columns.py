"""Reading a column of a user's table as an array, in which an empty cell is NaN."""

import numpy as np

from roomacoustics.corpora.table import Row, decimal_mark
from roomacoustics.targets import Target


def numbers_in(rows: list[Row], column: str) -> np.ndarray:
    mark = decimal_mark(rows, [column])
    return np.array([row.number(column, mark) for row in rows], float)


def values_in(rows: list[Row], column: str, target: Target) -> np.ndarray:
    """Read a target's values, and refuse any that its scale cannot take."""
    values = numbers_in(rows, column)
    if target.is_logarithmic and (values <= 0).any():
        row = rows[np.argmax(values <= 0)]
        raise row.error(f"{column} is {row[column]}, but must be positive; leave it empty if there is no value")
    return values
