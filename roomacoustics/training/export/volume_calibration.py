"""Calibrating volume, which few rooms have a label for."""

from dataclasses import replace

import numpy as np

from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.sources import Room, measured_rooms
from roomacoustics.data.volume_line import MIN_ROOMS, fit_line
from roomacoustics.estimator.calibration import COVERAGE, ENOUGH_ROOMS, HalfWidth, VolumeBlend, cautious_half_width
from roomacoustics.estimator.model import CalibratedModel
from roomacoustics.support.console import say
from roomacoustics.targets import RT60, VOLUME
from roomacoustics.training.export.samples import joined, sample_clips

# In cross-validation, no fitted mix of the network and its readers did better than their plain mean.
_READERS_SHARE = 0.5
_NETWORK_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)
_LONG_CLIP_WINDOWS = 8
_CLIPS_PER_ROOM = 16
_LEAST_REACH = 0.1


def calibrate_volume(model: CalibratedModel, data: RoomDataModule) -> None:
    """Bring in the mode readers or the line from RT60, where there is cause, and fit the interval anew."""
    recipe, has_rt60 = data.recipe, RT60.name in model.calibration.half_widths
    has_readers = has_rt60 and bool(getattr(model.network, "mode_readers", None))
    has_corpus = bool(recipe.root)
    may_blend = has_rt60 and has_corpus and (recipe.hold_out_volumes or recipe.typical_volumes)
    is_lopsided = has_readers or (has_corpus and recipe.typical_volumes)
    if not (may_blend or is_lopsided):
        return
    validation = recipe.sources(["val"])["val"].rooms
    if has_readers:
        model.calibration = replace(model.calibration, mode_readers_share=_READERS_SHARE)
    elif may_blend:
        _fit_blend(model, data, validation)
    if is_lopsided:
        _fit_lopsided_interval(model, data, validation)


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


def line_with_each_room_left_out(
    log_rt60s: np.ndarray, labels: np.ndarray, rooms: np.ndarray, is_stated: np.ndarray
) -> np.ndarray:
    """Read each clip's log10 volume off its RT60, by a line through the other rooms of stated volume."""
    log_volumes = np.empty(len(rooms))
    for room in set(rooms):
        out = rooms == room
        offset, slope = fit_line(log_rt60s[is_stated & ~out], labels[is_stated & ~out])
        log_volumes[out] = offset + slope * log_rt60s[out]
    return log_volumes


def blend_errors(network_misses: np.ndarray, line_misses: np.ndarray, is_stated: np.ndarray) -> dict[float, float]:
    """Give the blend's mean error in log10 m³ for each weight of the network.

    The rooms of stated volume count for half, so that the many model-labelled ones cannot outvote them.
    """
    kinds = [is_stated == kind for kind in set(is_stated)]
    errors = {weight: np.abs(weight * network_misses + (1 - weight) * line_misses) for weight in _NETWORK_WEIGHTS}
    return {weight: float(np.mean([each[kind].mean() for kind in kinds])) for weight, each in errors.items()}


def _fit_lopsided_interval(model: CalibratedModel, data: RoomDataModule, validation: list[Room]) -> None:
    """Fit it on short and long clips of the validation rooms, with their stated or else their typical volumes."""
    like, rooms = data.datasets["val"], [room.with_typical_volume() for room in validation]
    lengths = [data.recipe.volume_clips(like, rooms, times, _CLIPS_PER_ROOM) for times in (1, _LONG_CLIP_WINDOWS)]
    _set_half_width(model, HalfWidth())  # The misses are measured in the usual half widths.
    if samples := [sample_clips(model, clips, "Calibrating volume") for clips in lengths if clips]:
        sample = joined(samples)
        _set_half_width(model, lopsided_half_width(sample.misses(model)[VOLUME.name], sample.rooms))


def _fit_blend(model: CalibratedModel, data: RoomDataModule, validation: list[Room]) -> None:
    """Fit the line on all rooms of stated volume, and its share on the rooms that have not taught the network one."""
    assert data.root
    recipe = data.recipe
    training = measured_rooms(data.root, "train", recipe.fold)
    stated = [room.name for room in training + validation if room.responses[0].labels[VOLUME.name] is not None]
    if recipe.typical_volumes:
        validation = [room.with_typical_volume() for room in validation]
    if not (clips := recipe.volume_clips(data.datasets["val"], training + validation, 1, _CLIPS_PER_ROOM)):
        return
    sample = sample_clips(model, clips, "Blending volume")
    known = ~np.isnan(sample.centres(model, RT60.name))
    volumes, rt60s = (sample.centres(model, target.name)[known] for target in (VOLUME, RT60))
    labels, names = sample.labels[VOLUME.name][known], sample.rooms[known]
    is_stated = np.isin(names, stated)
    is_unseen = np.isin(names, [room.name for room in validation]) | recipe.hold_out_volumes
    count = len(set(names[is_unseen]))
    if min(count, len(set(names[is_stated]))) <= MIN_ROOMS:
        return
    line = line_with_each_room_left_out(rt60s, labels, names, is_stated)
    misses = (volumes - labels)[is_unseen], (line - labels)[is_unseen]
    errors = blend_errors(*misses, is_stated[is_unseen])
    listed = ", ".join(f"{10**error:.2f} at {weight:g}" for weight, error in errors.items())
    say(f"Volume MeanMult with each of {count} rooms left out, by the network's weight: {listed}")
    weight = min(errors, key=errors.__getitem__)
    offset, slope = fit_line(rt60s[is_stated], labels[is_stated])
    blend = VolumeBlend((1 - weight) * offset, (1 - weight) * slope, weight, max(errors[weight], 0.01))
    # The level is not raised for the count of rooms. Among so few, the very worst would then set the width alone.
    width = float(np.quantile(np.abs(weight * misses[0] + (1 - weight) * misses[1]) / blend.spread, COVERAGE))
    _set_half_width(model, cautious_half_width(width, None, count))
    model.calibration = replace(model.calibration, volume_blend=blend)


def _set_half_width(model: CalibratedModel, half_width: HalfWidth) -> None:
    """Set volume's half width. These fits hear only speech, so music's keeps the ratio to speech's that it had."""
    before = model.calibration.half_widths[VOLUME.name]
    half_width = replace(half_width, music=half_width.speech * before.music / before.speech)
    half_widths = model.calibration.half_widths | {VOLUME.name: half_width}
    model.calibration = replace(model.calibration, half_widths=half_widths)
