"""The sums that make up the estimator's state, and what one window adds to them."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.audio.windows import Windowing
from roomacoustics.estimator.calibration import Calibration
from roomacoustics.estimator.columns import Columns
from roomacoustics.estimator.ripple import ripple_sums, to_bass
from roomacoustics.estimator.stationarity import level_change
from roomacoustics.features.turns import turn_frames
from roomacoustics.networks.room import Prediction
from roomacoustics.networks.streaming import Read
from roomacoustics.targets import ACTIVITY_FRAME_S, RT60, SNR, SOUNDS, VOLUME

_SPEECH, _MUSIC, _NOISE = map(SOUNDS.index, ("speech", "music", "noise"))
_STEP_S = 2 * ACTIVITY_FRAME_S
_BLOCK_SAMPLES = 160
_FOR_EACH_TARGET = ("weights", "squared_weights", "centres", "squared_centres", "half_widths")


class Sums(NamedTuple):
    """Those in `_FOR_EACH_TARGET` are (batch, targets), on each target's scale. Counts and powers are (batch, 1)."""

    weights: Tensor
    squared_weights: Tensor
    centres: Tensor
    squared_centres: Tensor
    half_widths: Tensor
    windows: Tensor
    source_windows: Tensor
    """The windows that probably hold speech or music."""
    sure_windows: Tensor
    """The windows that almost certainly hold speech or music."""
    dry_windows: Tensor
    """The windows with speech or music, each counted by the probability that no room can be heard in it."""
    speech_s: Tensor
    source_power: Tensor
    noise_power: Tensor
    ripple: Tensor
    """The `ripple_sums` of the speech, if the network has mode readers."""

    @classmethod
    def unpack(cls, state: Tensor, targets: int) -> "Sums":
        sizes = [targets if name in _FOR_EACH_TARGET else 1 for name in cls._fields if name != "ripple"]
        return cls(*state.split([*sizes, state.shape[1] - sum(sizes)], 1))


def read_windows(network: Any, calibration: Calibration, windowing: Windowing, windows: Tensor, shares: Tensor) -> Read:
    """Run the network on (windows, samples), and give what each window adds to the sums, and when someone talks."""
    columns = Columns(network.targets)
    length_s = torch.full_like(shares, windows.shape[1]) / SAMPLE_RATE_HZ
    exponents = shares.new_tensor([calibration.half_widths[name].short_exponent for name in columns.names])
    if not network.takes_any_length:
        # A network that needs a whole window hears a shorter recording on a loop, and is trusted less.
        places = torch.arange(windowing.window_samples, device=windows.device)
        windows = windows.index_select(1, places % places.new_full((1,), windows.shape[1]))
        exponents = exponents + 0.5
    prediction = network(windows)
    centres, half_widths = _intervals(prediction, calibration, columns)
    half_widths = half_widths * (windowing.window_s / length_s).clamp_min(1) ** exponents

    noise = prediction.sound_logits.softmax(1)[:, _NOISE, None]
    varies = (level_change(windows) > calibration.min_level_change)[:, None]
    varying = shares * varies
    source = varying * (noise <= calibration.max_noise_probability)
    dry = shares * 0 if prediction.dry_logits is None else prediction.dry_logits.sigmoid()
    weights = source * (1 - dry * columns.needs_room(centres)).clamp_min(1e-6) / half_widths.square()
    # A window that is in doubt still counts as speech here, since its power would swamp the noise of the others.
    is_audible = varies & (noise < 0.5)
    audible = shares * is_audible
    speech = shares * 0 if prediction.speech_shares is None else audible * prediction.speech_shares
    new_s = length_s.clamp_max(windowing.hop_samples / SAMPLE_RATE_HZ) if windowing.overlaps else length_s
    talking = shares * torch.nan if prediction.talking is None else is_audible * prediction.talking
    powers = (shares * 0,) * 2
    if SNR in columns:
        centred = windows - windows.mean(1, keepdim=True)
        squares = centred * centred
        power = _in_turns(squares, prediction) if calibration.snr_while_talking else squares.mean(1, keepdim=True)
        # A window without a talker is all noise, which counts only in the SNR of a whole recording.
        counted = audible if calibration.snr_while_talking else shares
        powers = _split_power(power, columns.get(SNR, centres), counted, audible)
    sums = Sums(
        weights=weights,
        squared_weights=weights.square(),
        centres=weights * centres,
        squared_centres=weights * centres.square(),
        half_widths=weights * half_widths,
        windows=shares,
        source_windows=source,
        sure_windows=varying * (noise <= calibration.sure_noise_probability),
        dry_windows=source * dry,
        speech_s=speech * new_s,
        source_power=powers[0],
        noise_power=powers[1],
        ripple=source * _ripple(windows, prediction) if getattr(network, "mode_readers", None) else source * 0,
    )
    return Read(torch.cat(sums, 1), talking)


def _intervals(prediction: Prediction, calibration: Calibration, columns: Columns) -> tuple[Tensor, Tensor]:
    """Give each window's centres, and half the widths of their intervals."""
    centres, spreads = prediction.centres, prediction.spreads
    if (blend := calibration.volume_blend) and not calibration.mode_readers_share:
        volumes = blend.apply(columns.get(RT60, centres), columns.get(VOLUME, centres))
        centres, spreads = columns.replace(VOLUME, volumes, centres), columns.replace(VOLUME, blend.spread, spreads)
    widths = [calibration.half_widths[name] for name in columns.names]
    multiples = centres.new_tensor([[each.speech for each in widths], [each.music for each in widths]])
    return centres, spreads * (prediction.sound_logits[:, [_SPEECH, _MUSIC]].softmax(1) @ multiples)


def _in_turns(squares: Tensor, prediction: Prediction) -> Tensor:
    """Give the part of each window's mean power that falls in turns of talk. Music counts throughout."""
    assert prediction.talking is not None
    is_music = prediction.sound_logits[:, _MUSIC, None] > prediction.sound_logits[:, _SPEECH, None]
    turns = turn_frames(prediction.talking, _STEP_S).maximum(is_music.float())
    # A graph is slow to stretch the turns over every sample, so the samples are averaged in short blocks first.
    count = squares.shape[1] // _BLOCK_SAMPLES
    blocks = functional.pad(squares, (0, count * _BLOCK_SAMPLES - squares.shape[1])).reshape(-1, count, _BLOCK_SAMPLES)
    return (blocks.mean(2) * functional.interpolate(turns[:, None], size=count)[:, 0]).mean(1, keepdim=True)


def _split_power(power: Tensor, snrs_db: Tensor, shares: Tensor, audible: Tensor) -> tuple[Tensor, Tensor]:
    """Share each window's power between its source and its noise."""
    log_odds = snrs_db * (math.log(10) / 10)
    return power * audible * log_odds.sigmoid(), power * (shares - audible + audible * (-log_odds).sigmoid())


def _ripple(windows: Tensor, prediction: Prediction) -> Tensor:
    # The notes of music would pass for modes.
    is_speech = prediction.sound_logits[:, _SPEECH, None] > prediction.sound_logits[:, _MUSIC, None]
    return is_speech * ripple_sums(to_bass(windows))
