"""The paper's three architectures, and the list of all. A config names one as its model's `class_path`."""

from typing import Any

from roomacoustics.errors import require
from roomacoustics.networks.ast import SpectrogramTransformer
from roomacoustics.networks.cnn import ConvolutionalNetwork
from roomacoustics.networks.crnn import RecurrentNetwork
from roomacoustics.training.base import RoomModule
from roomacoustics.training.clarity import Clarity
from roomacoustics.training.estimator import Estimator
from roomacoustics.training.paper import PaperModule


class CNN(PaperModule):
    """Six convolutions and a linear layer.

    Args:
        dropout: The share of the embedding that training drops.
    """

    def __init__(self, dropout: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(0 <= dropout < 1, "model.dropout must be from 0 to under 1")
        self.attach(ConvolutionalNetwork(*self.feature_shape, dropout))


class CRNN(PaperModule):
    """Six convolutions, an LSTM and a linear layer.

    Args:
        hidden: The size of the LSTM.
        dropout: The share of the embedding that training drops.
    """

    def __init__(self, hidden: int = 64, dropout: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(hidden > 0 and 0 <= dropout < 1, "model.hidden must be positive, and dropout from 0 to under 1")
        self.attach(RecurrentNetwork(*self.feature_shape, hidden, dropout))


class AST(PaperModule):
    """The audio spectrogram transformer.

    Args:
        backbone: A plain ViT from timm.
        pretrained: Start from the backbone's ImageNet weights; false starts from scratch.
        frequency_stride: Rows between patches. The paper's 10 leaves the last 4 of 30 rows unread.
        time_stride: Frames between patches.
        depth: Keep only this many of the backbone's first layers.
    """

    def __init__(
        self,
        backbone: str = "vit_base_patch16_224.augreg2_in21k_ft_in1k",
        pretrained: bool = True,
        frequency_stride: int = 14,
        time_stride: int = 10,
        depth: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        network = SpectrogramTransformer(*self.feature_shape, backbone, frequency_stride, time_stride, depth)
        self.attach(network, bounded=True)

    def on_fit_start(self) -> None:
        if self.wants_pretrained_weights:
            self.network.load_imagenet_weights()


ARCHITECTURES: dict[str, type[RoomModule]] = {
    "CNN": CNN,
    "CRNN": CRNN,
    "AST": AST,
    "Clarity": Clarity,
    "Estimator": Estimator,
}
