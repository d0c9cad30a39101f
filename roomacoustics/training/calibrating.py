"""Fitting a model's `Calibration` on rooms that it did not train on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from roomacoustics.console import say, with_progress
from roomacoustics.data.clips import ClipDataset
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.volume_line import MIN_ROOMS, fit_line
from roomacoustics.inference.calibration import COVERAGE, Calibration, Reach, VolumeBlend
from roomacoustics.inference.model import Readings, RoomModel
from roomacoustics.networks.beliefs import to_scale
from roomacoustics.targets import RT60, TARGETS, VOLUME

_ENOUGH_ROOMS = 10
_LONG_CLIP_WINDOWS = 5
_NETWORK_WEIGHTS = np.linspace(0, 1, 5)
_LASTING_SHARES = np.linspace(0.3, 1, 15)


class Sample(NamedTuple):
    """Clips' labels, (clips, targets) on the scale of `Beliefs`, their rooms, and what a model read."""

    labels: np.ndarray
    rooms: np.ndarray
    readings: Readings

    def errors(self, model: RoomModel) -> np.ndarray:
        """In reaches: a clip's interval holds its label if this is 1 or less. NaN without a label or an answer."""
        centre, reach = model.pool_on_scale(self.readings)
        return np.abs(centre.numpy() - self.labels) / reach.numpy()


def calibrate(network: Any, data: RoomDataModule) -> RoomModel:
    """`data` must have its validation split ready."""
    unit = Reach(speech=1, music=1)
    # A network that has learnt to know noise leaves the steadiness test only the plainest cases.
    min_swing = 1.8 if network.tells_sounds and data.augmentation.noise_only_share else 2.8
    model = RoomModel(
        network, Calibration(data.room_kind, min_swing, dict.fromkeys(network.targets, unit)), data.clip_s
    )
    validation = data.datasets["val"]
    speech = _sample(model, validation, "Calibrating on speech")
    # Only a network that has learnt to know music can be told apart on it.
    music_clips = data.music_clips("val") if network.tells_sounds and data.augmentation.music_share else None
    music = _sample(model, music_clips, "Calibrating on music") if music_clips else None
    reaches = {target: _reach(column, model, speech, music) for column, target in enumerate(model.targets)}

    blend = None
    if data.root and data.hold_out_volumes and {VOLUME.name, RT60.name} <= set(model.targets):
        more = data.held_out_volume_clips()
        samples = [speech, *([_sample(model, more, "Fitting volume")] if more else [])]
        if fitted := _fit_volume(samples):
            blend, reaches[VOLUME.name] = fitted
    model.calibration = replace(model.calibration, reaches=reaches, volume_blend=blend)

    long_clips = data.long_clips("val", _LONG_CLIP_WINDOWS)
    _fit_lasting_shares(model, _sample(model, long_clips, "Calibrating on long clips"))
    if few := [TARGETS[target].title for target, reach in reaches.items() if reach.rooms < _ENOUGH_ROOMS]:
        say(f"Fewer than {_ENOUGH_ROOMS} rooms have a label for {', '.join(few)}, so those intervals are kept wide.")
    return model


def covering_quantile(errors: np.ndarray, rooms: np.ndarray) -> tuple[float, int]:
    """The error that a new room's clips stay within at the rate `COVERAGE`, and how many rooms tell so.

    The level is raised for the count of rooms, as in conformal prediction, since a room's clips share its error.
    """
    known = ~np.isnan(errors)
    count = len(set(rooms[known]))
    return (float(np.quantile(errors[known], min(COVERAGE * (1 + 1 / count), 1))) if count else 0.0), count


def choose_blend(centres: np.ndarray, volumes: np.ndarray, rooms: np.ndarray) -> tuple[VolumeBlend, np.ndarray]:
    """The mix of the RT60 line and the network that does best on rooms left out, and its errors on those.

    Args:
        centres: (clips, 2), the network's log10 volume and RT60.
        volumes: The true log10 volumes.
        rooms: Each clip's room.
    """
    errors = {float(weight): np.empty(len(rooms)) for weight in _NETWORK_WEIGHTS}
    for room in set(rooms):
        out = rooms == room
        offset, slope = fit_line(centres[~out, 1], volumes[~out])
        line = offset + slope * centres[out, 1]
        for weight, values in errors.items():
            values[out] = np.abs(weight * centres[out, 0] + (1 - weight) * line - volumes[out])
    best = min(errors, key=lambda weight: errors[weight].mean())
    listed = ", ".join(f"{10 ** values.mean():.2f} at {weight:g}" for weight, values in errors.items())
    say(f"Volume MeanMult on {len(set(rooms))} rooms, each left out in turn, by the network's weight: {listed}")
    offset, slope = fit_line(centres[:, 1], volumes)
    spread = max(float(errors[best].mean()), 0.01)
    return VolumeBlend((1 - best) * offset, (1 - best) * slope, best, spread), errors[best]


def _reach(column: int, model: RoomModel, speech: Sample, music: Sample | None) -> Reach:
    for_speech, rooms = covering_quantile(speech.errors(model)[:, column], speech.rooms)
    for_music = covering_quantile(music.errors(model)[:, column], music.rooms)[0] if music else None
    return _cautious(for_speech, for_music, rooms)


def _cautious(speech: float, music: float | None, rooms: int) -> Reach:
    """A few rooms can show that the usual reach is too short, but not that it is too long."""
    usual = Reach()
    speech = max(speech, usual.speech if rooms < _ENOUGH_ROOMS else 0.01)
    return Reach(speech, max(music or speech * usual.music / usual.speech, speech), rooms=rooms)


def _fit_volume(samples: Sequence[Sample]) -> tuple[VolumeBlend, Reach] | None:
    centres = np.concatenate([sample.readings.centres[:, 0, :2].double().numpy() for sample in samples])
    volumes = np.concatenate([sample.labels[:, 0] for sample in samples])
    rooms = np.concatenate([sample.rooms for sample in samples])
    known = ~np.isnan(volumes)
    if len(set(rooms[known])) <= MIN_ROOMS:
        return None
    blend, errors = choose_blend(centres[known], volumes[known], rooms[known])
    # Not raised for the count of rooms: among so few, the very worst room would then set the reach alone.
    reach = float(np.quantile(errors, COVERAGE)) / blend.spread
    return blend, _cautious(reach, 1.2 * reach, len(set(rooms[known])))


def _fit_lasting_shares(model: RoomModel, long: Sample) -> None:
    """For each target, the narrowest intervals that still cover on long clips. A blended volume's never narrow."""
    calibration, chosen = model.calibration, dict(model.calibration.reaches)
    for share in reversed(_LASTING_SHARES.round(2).tolist()):
        trial = {target: replace(reach, lasting_share=share) for target, reach in calibration.reaches.items()}
        model.calibration = replace(calibration, reaches=trial)
        for target, errors in zip(model.targets, long.errors(model).T, strict=True):
            error, rooms = covering_quantile(errors, long.rooms)
            if error <= 1 and rooms >= _ENOUGH_ROOMS and not (target == VOLUME.name and calibration.volume_blend):
                chosen[target] = trial[target]
    model.calibration = replace(calibration, reaches=chosen)


@torch.inference_mode()
def _sample(model: RoomModel, clips: ClipDataset, description: str) -> Sample:
    device = next(model.parameters()).device
    starts = range(0, len(clips), size := max(16 * model.window_samples // clips.clip_samples, 1))
    labels, readings = [], []
    for start in with_progress(starts, description, len(starts)):
        batch = mix(clips.__getitems__(range(start, min(start + size, len(clips)))))
        labels.append(to_scale(batch.labels, model.targets))
        readings.append(model.read(batch.audio.to(device)))
    rooms = np.array([clips.planner[number].room for number in range(len(clips))])
    return Sample(
        torch.cat(labels).numpy(), rooms, Readings(*(torch.cat(v).cpu() for v in zip(*readings, strict=True)))
    )
