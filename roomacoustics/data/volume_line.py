"""The straight line from log RT60 to log volume: the baseline that a model's volume has to beat."""

from collections.abc import Iterable

import numpy as np

from roomacoustics.data.sources import Room
from roomacoustics.targets import RT60, VOLUME

MIN_ROOMS = 3
_REWEIGHTINGS = 50


def fit_line(log_rt60s: np.ndarray, log_volumes: np.ndarray) -> tuple[float, float]:
    """Return the offset and slope of the line with the least absolute error, which is the error that MeanMult scores.

    Least squares would follow the few odd rooms, such as a small stone tower that rings like a church.
    """
    if np.ptp(log_rt60s) < 1e-6:
        return float(np.median(log_volumes)), 0.0
    weights = np.ones(len(log_rt60s))
    for _ in range(_REWEIGHTINGS):
        slope, offset = np.polyfit(log_rt60s, log_volumes, 1, w=weights)
        weights = np.maximum(np.abs(offset + slope * log_rt60s - log_volumes), 1e-4) ** -0.5
    return float(offset), float(slope)


def line_through(rooms: Iterable[Room]) -> dict[str, float] | None:
    """Fit the line to the rooms that have both an RT60 and a volume. Return None if too few rooms have both."""
    points = []
    for room in rooms:
        pairs = [(response.labels[RT60.name], response.labels[VOLUME.name]) for response in room.responses]
        if known := [pair for pair in pairs if None not in pair]:
            points.append(np.log10(np.array(known)).mean(axis=0))
    if len(points) < MIN_ROOMS:
        return None
    offset, slope = fit_line(*np.array(points).T)
    return {"offset": offset, "slope": slope, "fitted_on_rooms": len(points)}
