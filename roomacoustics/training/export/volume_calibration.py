"""Calibrating volume, which few rooms have a label for."""

from dataclasses import replace

import numpy as np

from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.sources import measured_rooms
from roomacoustics.data.volume_line import MIN_ROOMS, fit_line
from roomacoustics.estimator.calibration import COVERAGE, ENOUGH_ROOMS, HalfWidth, VolumeBlend, cautious_half_width
from roomacoustics.estimator.model import CalibratedModel
from roomacoustics.support.console import say
from roomacoustics.targets import RT60, VOLUME
from roomacoustics.training.export.samples import joined, sample_clips

# In cross-validation, no fitted mix of the network and its readers did better than their plain mean.
_READERS_SHARE = 0.5
_NETWORK_WEIGHTS = np.linspace(0, 1, 5)
_LONG_CLIP_WINDOWS = 8
_CLIPS_PER_ROOM = 16
_LEAST_REACH = 0.1


def calibrate_volume(model: CalibratedModel, data: RoomDataModule) -> None:
    """Bring in the mode readers or the line from RT60, where there is cause, and fit the interval anew."""
    recipe = data.recipe
    if getattr(model.network, "mode_readers", None) and RT60.name in model.calibration.half_widths:
        model.calibration = replace(model.calibration, mode_readers_share=_READERS_SHARE)
        _fit_lopsided_interval(model, data)
    elif recipe.root and recipe.hold_out_volumes and RT60.name in model.calibration.half_widths:
        _fit_blend(model, data)
    elif recipe.root and recipe.typical_volumes:
        _fit_lopsided_interval(model, data)


def lopsided_half_width(misses: np.ndarray, rooms: np.ndarray) -> HalfWidth:
    """Give the reaches that leave equally many labels under the interval and over it.

    Args:
        misses: By how many of the usual half widths each clip's label lies over its estimate, or NaN.
        rooms: Each clip's room.
    """
    known = ~np.isnan(misses)
    if not (count := len(set(rooms[known]))):
        return HalfWidth()
    tail = max(1 - COVERAGE * (1 + 1 / count), 0) / 2
    least = _LEAST_REACH if count >= ENOUGH_ROOMS else 1
    under, over = np.quantile(misses[known], [tail, 1 - tail]).tolist()
    return HalfWidth(rooms=count, below=max(-under, least), above=max(over, least))


def choose_weight(
    log_volumes: np.ndarray, log_rt60s: np.ndarray, labels: np.ndarray, rooms: np.ndarray
) -> tuple[float, dict[float, np.ndarray]]:
    """Give the network's weight against the RT60 line that does best on rooms left out, and each weight's errors.

    Args:
        log_volumes: The network's log10 volume for each clip.
        log_rt60s: Its log10 RT60.
        labels: The true log10 volumes.
        rooms: Each clip's room.
    """
    errors = {float(weight): np.empty(len(rooms)) for weight in _NETWORK_WEIGHTS}
    for room in set(rooms):
        out = rooms == room
        offset, slope = fit_line(log_rt60s[~out], labels[~out])
        line = offset + slope * log_rt60s[out]
        for weight, values in errors.items():
            values[out] = np.abs(weight * log_volumes[out] + (1 - weight) * line - labels[out])
    return min(errors, key=lambda weight: errors[weight].mean()), errors


def _fit_lopsided_interval(model: CalibratedModel, data: RoomDataModule) -> None:
    """Fit it on short and long clips of the validation rooms, with their stated or else their typical volumes."""
    validation = data.datasets["val"]
    rooms = [room.with_typical_volume() for room in data.recipe.sources(["val"])["val"].rooms]
    lengths = [data.recipe.volume_clips(validation, rooms, times, _CLIPS_PER_ROOM) for times in (1, _LONG_CLIP_WINDOWS)]
    # This fit hears only speech, so music's width keeps the ratio to speech's that it has.
    plain, usual = model.calibration.half_widths[VOLUME.name], HalfWidth()
    music = usual.speech * plain.music / plain.speech
    _set_half_width(model, replace(usual, music=music))
    if samples := [sample_clips(model, clips, "Calibrating volume") for clips in lengths if clips]:
        sample = joined(samples)
        lopsided = lopsided_half_width(sample.misses(model)[VOLUME.name], sample.rooms)
        _set_half_width(model, replace(lopsided, music=music))


def _fit_blend(model: CalibratedModel, data: RoomDataModule) -> None:
    """Fit it on the training and the validation rooms of stated volume, none of which has taught the network one."""
    assert data.root
    validation = data.datasets["val"]
    rooms = measured_rooms(data.root, "train", data.recipe.fold) + validation.planner.rooms
    if not (clips := data.recipe.volume_clips(validation, rooms, 1, _CLIPS_PER_ROOM)):
        return
    sample = sample_clips(model, clips, "Calibrating volume")
    known = ~np.isnan(sample.centres(model, RT60.name))
    volumes, rt60s = (sample.centres(model, target.name)[known] for target in (VOLUME, RT60))
    labels, names = sample.labels[VOLUME.name][known], sample.rooms[known]
    if (count := len(set(names))) <= MIN_ROOMS:
        return
    weight, errors = choose_weight(volumes, rt60s, labels, names)
    listed = ", ".join(f"{10 ** each.mean():.2f} at {share:g}" for share, each in errors.items())
    say(f"Volume MeanMult with each of {count} rooms left out, by the network's weight: {listed}")
    offset, slope = fit_line(rt60s, labels)
    blend = VolumeBlend((1 - weight) * offset, (1 - weight) * slope, weight, max(float(errors[weight].mean()), 0.01))
    # The level is not raised for the count of rooms. Among so few, the very worst would then set the width alone.
    width = float(np.quantile(errors[weight] / blend.spread, COVERAGE))
    _set_half_width(model, cautious_half_width(width, 1.2 * width, count))
    model.calibration = replace(model.calibration, volume_blend=blend)


def _set_half_width(model: CalibratedModel, half_width: HalfWidth) -> None:
    half_widths = model.calibration.half_widths | {VOLUME.name: half_width}
    model.calibration = replace(model.calibration, half_widths=half_widths)
