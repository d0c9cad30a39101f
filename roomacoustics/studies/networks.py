"""The network that every task of the sweeps shares: a front end, then a small CNN or an image network."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchaudio.functional import mask_along_axis_iid

from roomacoustics.errors import require
from roomacoustics.features.representation import Representation, RepresentationSettings

_MASKED_AXES = (2, 2, 3, 3)


class SoundNetwork(nn.Module):
    """A network that maps 16 kHz waveforms, (batch, samples), to an embedding, (batch, width).

    `SoundModule` documents its settings.
    """

    def __init__(
        self,
        features: RepresentationSettings = RepresentationSettings(),
        channels: Sequence[int] = (16, 32, 32),
        kernel: int = 3,
        dense: Sequence[int] = (64,),
        backbone: str | None = None,
        dropout: float = 0.2,
        mask_share: float = 0.0,
    ) -> None:
        super().__init__()
        require(channels and min(*channels, *dense, kernel) > 0, "model.channels, kernel and dense must be 1 or more")
        require(0 <= dropout < 1 and 0 <= mask_share < 1, "model.dropout and mask_share must be from 0 to under 1")
        self.front_end = Representation(features)
        # The epsilon is large so that the nearly constant rows beyond a band limit are not amplified.
        self.standardise = nn.BatchNorm1d(self.front_end.rows, eps=0.1, affine=False)
        self.body = ImageNetwork(backbone) if backbone else SmallCNN(self.front_end.rows, channels, kernel, dense)
        self.dropout = nn.Dropout(dropout)
        self.mask_share = mask_share
        self.width: int = self.body.width

    def forward(self, audio: Tensor) -> Tensor:
        block = self.standardise(self.front_end(audio))[:, None]
        if self.training and self.mask_share:
            for axis in _MASKED_AXES:
                block = mask_along_axis_iid(block, round(self.mask_share * block.shape[axis]), 0.0, axis)
        return self.dropout(self.body(block).float())


class SmallCNN(nn.Module):
    """A CNN whose layers each halve both axes. Dense layers then read the mean and the maximum over time."""

    def __init__(self, rows: int, channels: Sequence[int], kernel: int, dense: Sequence[int]) -> None:
        super().__init__()
        self.convolutions, self.dense, width = nn.Sequential(), nn.Sequential(), 1
        for filters in channels:
            convolution = nn.Conv2d(width, filters, kernel, padding=kernel // 2, bias=False)
            # Pooling comes first, which spares the normalisation and the activation most of their work.
            self.convolutions.extend([convolution, nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(filters), nn.ReLU()])
            width, rows = filters, (rows + 1 - kernel % 2 + 1) // 2
        self.convolutions.to(memory_format=torch.channels_last)
        width *= 2 * rows
        for outputs in dense:
            self.dense.extend([nn.Linear(width, outputs), nn.LayerNorm(outputs), nn.ReLU()])
            width = outputs
        self.width = width

    def forward(self, block: Tensor) -> Tensor:
        steps = self.convolutions(block).flatten(1, 2)
        return self.dense(torch.cat([steps.mean(2), steps.amax(2)], 1))


class ImageNetwork(nn.Module):
    """A timm network as a body. If it needs images of a fixed size, the features are stretched to that size."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.network = _create(name, pretrained=False)
        self.network.to(memory_format=torch.channels_last)
        self.width: int = self.network.head_hidden_size
        described = self.network.pretrained_cfg
        self.size = described["input_size"][1:] if described.get("fixed_input_size") else None
        self.least_size = (described.get("min_input_size") or (1, 32, 32))[1:]

    def forward(self, block: Tensor) -> Tensor:
        size = self.size or [max(each) for each in zip(block.shape[2:], self.least_size, strict=True)]
        return self.network(nn.functional.interpolate(block, size, mode="bilinear"))

    def load_imagenet_weights(self) -> None:
        self.network.load_state_dict(_create(self.name, pretrained=True).state_dict())


def _create(name: str, pretrained: bool) -> Any:
    # The import is late because timm takes seconds to load.
    from roomacoustics.networks.backbones import create_backbone

    return create_backbone(name, pretrained, in_chans=1)
