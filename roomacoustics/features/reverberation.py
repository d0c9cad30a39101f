"""The bundled model's front end: band levels at two time scales, and the echoes in the fine spectrum."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.features.spectra import normalise, power_spectra, squared_spectrum

BANDS = 64
_HOP = 160
_LONG_WINDOW, _SHORT_WINDOW, _FINE_WINDOW = 512, 128, 2048
_BAND_EDGES_HZ = (50, 7200)  # Resamplers and codecs differ from one another above the upper edge.
_POWER_FLOOR = 1e-6
_ECHO_BANDS = ((8, 136), (64, 320), (256, 768))
"""These ranges of bins in the fine spectrum cover about 60 to 1,000 Hz, 500 to 2,500 Hz and 2 to 6 kHz."""
_DELAY_RANGES = 14
ECHO_FEATURES = 2 * len(_ECHO_BANDS) * _DELAY_RANGES


class Features(NamedTuple):
    levels: Tensor
    """Each band's level about its mean, in windows of 32 ms and 8 ms every 10 ms, as (batch, 2, frames, bands)."""
    profile: Tensor
    """Each band's mean level, and its noise floor relative to that mean, as (batch, 2, 1, bands)."""
    echoes: Tensor
    """The strength of the spectrum's lasting ripple, by band and by echo delay, as (batch, ECHO_FEATURES)."""


class ReverberationFeatures(nn.Module):
    """A front end that maps 16 kHz waveforms of 0.3 s or more, (batch, samples), to `Features` in float32.

    The input's gain makes no difference.
    """

    long_window: Tensor
    short_window: Tensor
    fine_window: Tensor
    long_bands: Tensor
    short_bands: Tensor
    delay_ranges: Tensor
    echo_tapers: Tensor

    def __init__(self) -> None:
        super().__init__()
        tapers = torch.zeros(len(_ECHO_BANDS), _FINE_WINDOW // 2 + 1)
        for taper, (low, high) in zip(tapers, _ECHO_BANDS, strict=True):
            taper[low:high] = torch.hann_window(high - low).sqrt()
        constants = {
            "long_window": torch.hann_window(_LONG_WINDOW),
            "short_window": torch.hann_window(_SHORT_WINDOW),
            "fine_window": torch.hann_window(_FINE_WINDOW),
            "long_bands": _band_weights(_LONG_WINDOW),
            "short_bands": _band_weights(_SHORT_WINDOW),
            "echo_tapers": tapers,
            "delay_ranges": _delay_ranges(),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, audio: Tensor) -> Features:
        with torch.autocast(audio.device.type, enabled=False):
            audio = normalise(audio.float())
            margin = (_LONG_WINDOW - _SHORT_WINDOW) // 2
            long = power_spectra(audio, self.long_window, _HOP) @ self.long_bands + _POWER_FLOOR
            short = power_spectra(audio[:, margin:-margin], self.short_window, _HOP) @ self.short_bands + _POWER_FLOOR
            levels = torch.stack([long, short], 1).log10()
            means = levels.mean(2, keepdim=True)
            # A harmonic mean is ruled by the quietest stretches, so it estimates the noise floor.
            floor = -functional.avg_pool2d(long[:, None], (8, 1)).reciprocal().mean(2, keepdim=True).log10()
            profile = torch.cat([(means[:, :1] + 1.5) / 1.5, floor - means[:, :1]], 1)
            return Features(levels - means, profile, self._echoes(audio))

    def _echoes(self, audio: Tensor) -> Tensor:
        """Measure the ripple that echoes leave in the mean log spectrum.

        A room puts the same ripple on every frame, while the talker's ripple changes and averages out.
        """
        power = power_spectra(audio, self.fine_window, _FINE_WINDOW // 2) + _POWER_FLOOR
        levels = power.log()
        # Loud frames stand clear of the noise, but span few of the voice's pitches. So the network gets both a plain
        # mean of the frames and one weighted by loudness.
        loudness = power.sum(2, keepdim=True)
        loud = (levels * loudness).sum(1) / loudness.sum(1)
        spectra = torch.stack([levels.mean(1), loud], 1)
        ripple = spectra - functional.avg_pool1d(spectra, 65, 1, 32, count_include_pad=False)
        tapered = functional.pad(ripple[:, :, None] * self.echo_tapers, (0, _FINE_WINDOW // 2 - 1))
        cepstra = squared_spectrum(tapered) / self.echo_tapers.square().sum(1)[:, None]
        return (cepstra @ self.delay_ranges + 1e-4).log().flatten(1) / 2


def _band_weights(fft_samples: int) -> Tensor:
    """Return triangular filters on the mel scale, as (bins, bands). None of them is narrower than a bin."""
    low, high = (torch.tensor(1 + edge_hz / 700).log().item() for edge_hz in _BAND_EDGES_HZ)
    edges_hz = 700 * torch.linspace(low, high, BANDS + 2).expm1()
    reach_hz = ((edges_hz[2:] - edges_hz[:-2]) / 2).clamp_min(SAMPLE_RATE_HZ / fft_samples)
    bins_hz = torch.fft.rfftfreq(fft_samples, 1 / SAMPLE_RATE_HZ)
    weights = (1 - (bins_hz[:, None] - edges_hz[1:-1]).abs() / reach_hz).clamp_min(0)
    return weights / weights.sum(0)


def _delay_ranges() -> Tensor:
    """Return weights, (delays, ranges), that average over ranges of echo delay, log-spaced from 2 to 64 ms."""
    edges = torch.logspace(5, 10, _DELAY_RANGES + 1, base=2).round()
    delays = torch.arange(_FINE_WINDOW // 2 + 1)[:, None]
    within = ((delays >= edges[:-1]) & (delays < edges[1:])).float()
    return within / within.sum(0)
