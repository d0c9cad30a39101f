"""The six-layer CNN of Ick et al., as Wang et al. use it."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.errors import require
from roomacoustics.features.gammatone import Cut, Gammatone, GammatoneSettings
from roomacoustics.networks.paper import PaperNetwork

PAPER_FILTERS = (30, 20, 10, 10, 5, 5)
# Each layer has its kernel and its pooling, both given as (frequency, time).
_LAYERS = (
    ((1, 10), (1, 2)),
    ((1, 10), (1, 2)),
    ((1, 10), (1, 2)),
    ((1, 10), (1, 2)),
    ((3, 9), (1, 2)),
    ((3, 9), (2, 2)),
)
_ROW_LAYERS = 4
"""This many layers treat each row of features by itself."""
_FRAMES_PER_STEP = 2**_ROW_LAYERS
_CLIPS_IN_CACHE = 4


class CNNNetwork(PaperNetwork):
    """The paper's CNN, from waveform to prediction."""

    def __init__(self, dropout: float = 0.5, filters: Sequence[int] = PAPER_FILTERS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attach(ConvolutionalNetwork(*self.feature_shape, dropout, filters))

    def can_share_work(self, audio: Tensor) -> bool:
        """Tell whether `outputs_when_cut` gives what `outputs` would, and sooner."""
        if type(self) is not CNNNetwork or type(self.front_end) is not Gammatone or not audio.is_cpu:
            return False
        return audio.shape[1] >= self.front_end.settings.samples_for(self.body.min_frames)

    def outputs_when_cut(self, audio: Tensor, lengths: Sequence[int]) -> Tensor:
        """Give the outputs for the clips when silenced after each length, and last when whole: (batch, cuts, targets).

        This takes under half of the time of running each by itself. The first layers are not run on the silence,
        where they give a constant. Nor are they run again on the phases before a cut, which no gain changes.
        """
        assert isinstance(self.front_end, Gammatone)
        settings, stack, samples = self.front_end.settings, self.body.convolutions, audio.shape[1]
        frames, bands = settings.frames_in(samples), settings.bands
        cuts = [_cut(settings, length, frames) for length in (samples, *lengths)]
        outputs = []
        for clips in audio.split(_CLIPS_IN_CACHE):
            blocks = self.front_end.when_cut(clips, cuts)
            whole = stack.along_rows(next(blocks))
            maps = []
            for cut, block in zip(cuts[1:], blocks, strict=True):
                levels = stack.along_rows(block[:, :bands])
                phases = whole[:, :, bands:, : levels.shape[3]].clone()
                if settings.phase_bands:
                    late = block[:, bands:, cut.shared_frames :]
                    phases[..., cut.shared_frames // _FRAMES_PER_STEP :] = stack.along_rows(late)
                silence = (0, whole.shape[3] - levels.shape[3], 0, 0)
                maps.append(functional.pad(torch.cat([levels, phases], 2), silence, "replicate"))
            outputs.append(self.head(self.body.embed(stack.across_rows(torch.stack([*maps, whole], 1).flatten(0, 1)))))
        return torch.cat(outputs).unflatten(0, (len(audio), -1))


def _cut(settings: GammatoneSettings, samples: int, all_frames: int) -> Cut:
    """Say which frames the row layers need: from the first step that hears the cut, to one that hears only silence."""
    reach = ConvolutionStack.frames_for(1, _ROW_LAYERS)
    shared_steps = max((settings.frames_in(samples) - reach) // _FRAMES_PER_STEP, 0)
    sounding_steps = math.ceil(samples / settings.hop_samples / _FRAMES_PER_STEP)
    return Cut(samples, shared_steps * _FRAMES_PER_STEP, min(sounding_steps * _FRAMES_PER_STEP + reach, all_frames))


class ConvolutionStack(nn.Module):
    """The six convolution layers, which map (batch, rows, frames) to (batch, channels, fewer rows, fewer frames)."""

    def __init__(self, filters: Sequence[int] = PAPER_FILTERS) -> None:
        super().__init__()
        require(len(filters) == len(_LAYERS) and min(filters) > 0, "model.filters must be six positive numbers")
        self.channels = filters[-1]
        layers: list[nn.Module] = []
        for (inputs, outputs), (kernel, pooling) in zip(itertools.pairwise([1, *filters]), _LAYERS, strict=True):
            convolution = nn.Conv2d(inputs, outputs, kernel)
            # With torch's default weights, six narrow ReLU layers shrink the signal until little but bias is left.
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            nn.init.zeros_(convolution.bias)  # type: ignore[arg-type]
            layers += [convolution, nn.ReLU(inplace=True), nn.AvgPool2d(pooling)]
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features[:, None])

    def along_rows(self, features: Tensor) -> Tensor:
        """Run the row layers. On a CPU, adding neighbours is several times as fast as `AvgPool2d`."""
        maps = features[:, None]
        for convolution in self.layers[: 3 * _ROW_LAYERS : 3]:
            maps = convolution(maps).relu_()
            maps = maps[..., :-1:2].lerp(maps[..., 1::2], 0.5)
        return maps

    def across_rows(self, maps: Tensor) -> Tensor:
        """Run the remaining layers."""
        return self.layers[3 * _ROW_LAYERS :](maps)

    @staticmethod
    def output_shape(rows: int, frames: int) -> tuple[int, int]:
        for kernel, pooling in _LAYERS:
            rows, frames = (rows - kernel[0] + 1) // pooling[0], (frames - kernel[1] + 1) // pooling[1]
        require(rows > 0, "the convolutions need 6 feature rows or more; raise features.bands")
        require(frames > 0, "the convolutions need more frames; lower features.hop_samples")
        return rows, frames

    @staticmethod
    def frames_for(output_frames: int, layers: int = len(_LAYERS)) -> int:
        for kernel, pooling in reversed(_LAYERS[:layers]):
            output_frames = output_frames * pooling[1] + kernel[1] - 1
        return output_frames


class ConvolutionalNetwork(nn.Module):
    """The CNN's body, which maps features, (batch, rows, frames), to an embedding, (batch, width).

    Input of another length than `frames` is pooled to fit.
    """

    def __init__(
        self, rows: int = 30, frames: int = 1997, dropout: float = 0.5, filters: Sequence[int] = PAPER_FILTERS
    ) -> None:
        super().__init__()
        require(0 <= dropout < 1, "model.dropout must be from 0 to under 1")
        self.convolutions = ConvolutionStack(filters)
        shape = ConvolutionStack.output_shape(rows, frames)
        self.pool = nn.AdaptiveAvgPool2d(shape)
        self.dropout = nn.Dropout(dropout)
        self.width = self.convolutions.channels * shape[0] * shape[1]
        self.min_frames = ConvolutionStack.frames_for(1)

    def forward(self, features: Tensor) -> Tensor:
        return self.embed(self.convolutions(features))

    def embed(self, maps: Tensor) -> Tensor:
        if maps.shape[2:] != self.pool.output_size:
            # Apple's GPUs pool only by whole factors.
            maps = self.pool(maps.cpu() if maps.is_mps else maps).to(maps.device)
        return self.dropout(maps.flatten(1))
