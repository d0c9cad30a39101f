"""The six-layer CNN of Ick et al., as Wang et al. use it."""

from typing import Any

import torch
from torch import Tensor, nn

from roomacoustics.errors import require
from roomacoustics.networks.paper import PaperNetwork

# Each layer has its filters, its kernel and its pooling. The last two are given as (frequency, time).
_LAYERS = (
    (30, (1, 10), (1, 2)),
    (20, (1, 10), (1, 2)),
    (10, (1, 10), (1, 2)),
    (10, (1, 10), (1, 2)),
    (5, (3, 9), (1, 2)),
    (5, (3, 9), (2, 2)),
)


class CNNNetwork(PaperNetwork):
    """The paper's CNN, from waveform to prediction."""

    def __init__(self, dropout: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attach(ConvolutionalNetwork(*self.feature_shape, dropout))


class ConvolutionStack(nn.Module):
    """The six convolution layers, which map (batch, rows, frames) to (batch, channels, fewer rows, fewer frames)."""

    channels = _LAYERS[-1][0]

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 1
        for filters, kernel, pooling in _LAYERS:
            convolution = nn.Conv2d(inputs, filters, kernel)
            # With torch's default weights, six narrow ReLU layers shrink the signal until little but bias is left.
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            nn.init.zeros_(convolution.bias)  # type: ignore[arg-type]
            layers += [convolution, nn.ReLU(inplace=True), nn.AvgPool2d(pooling)]
            inputs = filters
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features[:, None])

    @staticmethod
    def output_shape(rows: int, frames: int) -> tuple[int, int]:
        for _, kernel, pooling in _LAYERS:
            rows, frames = (rows - kernel[0] + 1) // pooling[0], (frames - kernel[1] + 1) // pooling[1]
        require(rows > 0, "the convolutions need 6 feature rows or more; raise features.bands")
        require(frames > 0, "the convolutions need more frames; lower features.hop_samples")
        return rows, frames

    @staticmethod
    def frames_for(output_frames: int) -> int:
        for _, kernel, pooling in reversed(_LAYERS):
            output_frames = output_frames * pooling[1] + kernel[1] - 1
        return output_frames


class ConvolutionalNetwork(nn.Module):
    """The CNN's body, which maps features, (batch, rows, frames), to an embedding, (batch, width).

    Input of another length than `frames` is pooled to fit.
    """

    def __init__(self, rows: int = 30, frames: int = 1997, dropout: float = 0.5) -> None:
        super().__init__()
        require(0 <= dropout < 1, "model.dropout must be from 0 to under 1")
        self.convolutions = ConvolutionStack()
        shape = ConvolutionStack.output_shape(rows, frames)
        self.pool = nn.AdaptiveAvgPool2d(shape)
        self.dropout = nn.Dropout(dropout)
        self.width = ConvolutionStack.channels * shape[0] * shape[1]
        self.min_frames = ConvolutionStack.frames_for(1)

    def forward(self, features: Tensor) -> Tensor:
        maps = self.convolutions(features)
        if maps.shape[2:] != self.pool.output_size:
            # Apple's GPUs pool only by whole factors.
            maps = self.pool(maps.cpu() if maps.is_mps else maps).to(maps.device)
        return self.dropout(maps.flatten(1))
