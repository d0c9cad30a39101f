"""The straight line from log RT60 to log volume: the baseline that a model's volume has to beat."""

from collections.abc import Iterable

import numpy as np

from roomacoustics.data.sources import Room
from roomacoustics.targets import RT60, VOLUME

MIN_ROOMS = 3


def fit_line(log_rt60s: np.ndarray, log_volumes: np.ndarray) -> tuple[float, float]:
    """Its offset and slope, by least squares. The slope is 0 if all rooms ring alike."""
    deviations = log_rt60s - log_rt60s.mean()
    slope = float(deviations @ log_volumes / (deviations @ deviations)) if np.ptp(deviations) > 1e-6 else 0.0
    return float(log_volumes.mean() - slope * log_rt60s.mean()), slope


def line_through(rooms: Iterable[Room]) -> dict[str, float] | None:
    """The line through the labels of those rooms that have both. None if too few do."""
    points = []
    for room in rooms:
        pairs = [(response.labels[RT60.name], response.labels[VOLUME.name]) for response in room.responses]
        if known := [pair for pair in pairs if None not in pair]:
            points.append(np.log10(np.array(known)).mean(axis=0))
    if len(points) < MIN_ROOMS:
        return None
    offset, slope = fit_line(*np.array(points).T)
    return {"offset": offset, "slope": slope, "fitted_on_rooms": len(points)}
