"""Fitting a model's `Calibration` on rooms that it did not train on."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from lightning.pytorch.utilities.model_helpers import is_overridden

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.audio.windows import MIN_RECORDING_S, Windowing
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import require
from roomacoustics.estimator.calibration import COVERAGE, ENOUGH_ROOMS, Calibration, HalfWidth, cautious_half_width
from roomacoustics.estimator.model import CalibratedModel
from roomacoustics.networks.room import RoomNetwork
from roomacoustics.support.console import say
from roomacoustics.targets import ALL_TARGETS, BAND_MEANS, VOLUME
from roomacoustics.training.batches import as_clips, audio_of
from roomacoustics.training.export.samples import Sample, sample_batches, sample_clips
from roomacoustics.training.export.volume_calibration import calibrate_volume

_LONG_CLIP_WINDOWS = 5
# Each of these limits refuses under 1% of the plain speech in the validation rooms.
_TRUSTING_THE_NETWORK: dict[str, Any] = {
    "max_noise_probability": 0.1,
    "sure_noise_probability": 0.02,
    "max_dry_probability": 0.1,
}
_IRREDUCIBLE_SHARES = np.linspace(0.3, 1, 15)


def calibrate(network: RoomNetwork, data: Any) -> CalibratedModel:
    """Fit the intervals on a data module's validation split. That of our own data module must be ready.

    Only our own data module can make music, longer clips and held-out volumes. With another, those parts keep their
    cautious defaults.
    """
    model = uncalibrated(network, data)
    if isinstance(data, RoomDataModule):
        _calibrate_on_corpus(model, data)
    else:
        batches = (as_clips(batch, model.targets) for batch in data.val_dataloader())
        _fit_half_widths(model, sample_batches(model, batches), None)
    if few := [each.title for each in model.targets if model.calibration.half_widths[each.name].rooms < ENOUGH_ROOMS]:
        say(f"Fewer than {ENOUGH_ROOMS} rooms have a label for {', '.join(few)}, so those intervals are kept wide.")
    return model


def covering_quantile(errors: np.ndarray, rooms: np.ndarray) -> tuple[float, int]:
    """Give the error that a new room's clips stay within at the rate `COVERAGE`, and how many rooms tell so.

    The level is raised for the count of rooms, as in conformal prediction, since a room's clips share its error.
    """
    known = ~np.isnan(errors)
    count = len(set(rooms[known]))
    return (float(np.quantile(errors[known], min(COVERAGE * (1 + 1 / count), 1))) if count else 0.0), count


def uncalibrated(network: RoomNetwork, data: Any) -> CalibratedModel:
    """Make a model that hears recordings of any length as it was trained on this data. Its intervals mean nothing."""
    if isinstance(data, RoomDataModule):
        rooms, window_s, while_talking = data.recipe.room_kind, data.clip_s, data.recipe.snr_while_talking
        knows_noise = network.tells_sounds and data.recipe.augmentation.noise_only_share > 0
    else:
        require(is_overridden("val_dataloader", data), "the data module needs a `val_dataloader` for this")
        data.prepare_data()
        data.setup("validate")
        window_s = audio_of(next(iter(data.val_dataloader()))).shape[1] / SAMPLE_RATE_HZ
        rooms, while_talking, knows_noise = "own", False, False
    calibration = Calibration(
        # A network that has learnt to know noise leaves the stationarity test only the plainest cases.
        min_level_change=1.8 if knows_noise else 2.8,
        half_widths={target.name: HalfWidth(speech=1, music=1) for target in network.targets},
        snr_while_talking=while_talking and network.tells_presence,
        **(_TRUSTING_THE_NETWORK if knows_noise and network.tells_presence else {}),
    )
    # The estimator gains little from hearing each moment twice.
    return CalibratedModel(network, calibration, Windowing(window_s, overlaps=not network.takes_any_length), rooms)


def with_usual_names(network: RoomNetwork) -> RoomNetwork:
    """Give a network's band means the project's own names, so that they are held to the project's own definitions."""
    names = [target.name for target in network.targets]
    usual = {name: plain for name in BAND_MEANS if (plain := name.removeprefix("band_mean_")) not in names}
    network.targets = [ALL_TARGETS[usual[each.name]] if each.name in usual else each for each in network.targets]
    return network


def _calibrate_on_corpus(model: CalibratedModel, data: RoomDataModule) -> None:
    network, recipe, validation = model.network, data.recipe, data.datasets["val"]
    knows_music = network.tells_sounds and recipe.augmentation.music_share > 0
    music_clips = recipe.music_clips(validation, "val") if knows_music else None
    speech = sample_clips(model, validation, "Calibrating on speech")
    _fit_half_widths(model, speech, sample_clips(model, music_clips, "Calibrating on music") if music_clips else None)
    if network.takes_any_length and data.clip_s > MIN_RECORDING_S:
        short_clips = recipe.short_clips(validation, MIN_RECORDING_S)
        _fit_short_exponents(model, sample_clips(model, short_clips, "Calibrating on short clips"))
    long_clips = recipe.long_clips(validation, _LONG_CLIP_WINDOWS)
    _fit_irreducible_shares(model, sample_clips(model, long_clips, "Calibrating on long clips"))
    if VOLUME.name in speech.labels:
        calibrate_volume(model.cpu(), data)


def _fit_half_widths(model: CalibratedModel, speech: Sample, music: Sample | None) -> None:
    widths, music_errors = {}, music.errors(model) if music else {}
    for name, errors in speech.errors(model).items():
        for_speech, rooms = covering_quantile(errors, speech.rooms)
        for_music = covering_quantile(music_errors[name], music.rooms)[0] if music else None
        widths[name] = cautious_half_width(for_speech, for_music, rooms)
    model.calibration = replace(model.calibration, half_widths=widths)


def _fit_short_exponents(model: CalibratedModel, short: Sample) -> None:
    """Widen each target's intervals for the shortest recordings until they cover too."""
    widths = dict(model.calibration.half_widths)
    for name, errors in short.errors(model).items():
        shortfall = max(covering_quantile(errors, short.rooms)[0], 1)
        exponent = math.log(shortfall, model.windowing.window_s / MIN_RECORDING_S)
        widths[name] = replace(widths[name], short_exponent=min(exponent, 1))
    model.calibration = replace(model.calibration, half_widths=widths)


def _fit_irreducible_shares(model: CalibratedModel, long: Sample) -> None:
    """Give each target the narrowest intervals that still cover on long clips."""
    calibration, chosen = model.calibration, dict(model.calibration.half_widths)
    for share in reversed(_IRREDUCIBLE_SHARES.round(2).tolist()):
        trial = {name: replace(width, irreducible_share=share) for name, width in calibration.half_widths.items()}
        model.calibration = replace(calibration, half_widths=trial)
        for name, errors in long.errors(model).items():
            error, rooms = covering_quantile(errors, long.rooms)
            if error <= 1 and rooms >= ENOUGH_ROOMS:
                chosen[name] = trial[name]
    model.calibration = replace(calibration, half_widths=chosen)
