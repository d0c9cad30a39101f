"""How a `SoundNetwork` is set and trained, whatever it is asked."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from roomacoustics.features.representation import RepresentationSettings
from roomacoustics.settings import build
from roomacoustics.studies.networks import ImageNetwork, SoundNetwork
from roomacoustics.training.schedules import Schedule
from roomacoustics.training.task import TaskModule


class SoundModule(TaskModule):
    """The settings of a network that is a `SoundNetwork` with a head.

    Args:
        features: The front end.
        channels: The filters of each of the small CNN's convolutions.
        kernel: The height and width of their kernels.
        dense: The widths of the dense layers after them.
        backbone: Any timm network, in place of the small CNN.
        pretrained: Start from the backbone's ImageNet weights.
        dropout: The share of the embedding that training drops.
        mask_share: Training blanks two spans of rows and two of frames, each of up to this share.
        learning_rate: Adam's first rate under the plateau schedule, and its peak under the others.
        schedule: `plateau`, `cosine`, `linear` or `timed`, as for the other models.
    """

    def __init__(
        self,
        features: RepresentationSettings = RepresentationSettings(),
        channels: Sequence[int] = (16, 32, 32),
        kernel: int = 3,
        dense: Sequence[int] = (64,),
        backbone: str | None = None,
        pretrained: bool = True,
        dropout: float = 0.2,
        mask_share: float = 0.0,
        learning_rate: float = 3e-3,
        schedule: Schedule = "cosine",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, schedule=schedule, **kwargs)

    def build_network(self, **parts: Any) -> nn.Module:
        return super().build_network(**{"body": build(SoundNetwork, self.hparams), **parts})

    def on_fit_start(self) -> None:
        if isinstance(image_network := self.network.body.body, ImageNetwork) and self.wants_pretrained_weights:
            image_network.load_imagenet_weights()
