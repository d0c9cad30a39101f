"""One of the paper's networks between its front end and its head, for use outside training."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from roomacoustics.features.gammatone import Gammatone, GammatoneSettings
from roomacoustics.networks.beliefs import Beliefs, plain_beliefs
from roomacoustics.networks.cnn import ConvolutionalNetwork
from roomacoustics.networks.crnn import RecurrentNetwork
from roomacoustics.networks.head import Head
from roomacoustics.targets import RT60, VOLUME


class PaperModel(nn.Module):
    """Waveforms at 16 kHz, (batch, samples), to `Beliefs`. Its weights are named as in a checkpoint."""

    takes_any_length = tells_sounds = False

    def __init__(self, architecture: str, settings: Mapping[str, Any]) -> None:
        super().__init__()
        features = GammatoneSettings(**settings["features"])
        self.targets = [VOLUME.name, RT60.name] if settings["joint"] else [VOLUME.name]
        self.front_end = Gammatone(features)
        self.network = _network(architecture, features.nominal_shape, settings)
        ranges = [settings["volume_range_m3"], settings["rt60_range_s"]][: len(self.targets)]
        self.head = Head(self.network.width, ranges, bounded=architecture == "AST")

    def forward(self, audio: Tensor) -> Beliefs:
        features = self.front_end.at_least(self.network.min_frames, audio)
        return plain_beliefs(self.head.to_units(self.head(self.network(features))).log10(), self.targets)


def _network(architecture: str, shape: tuple[int, int], settings: Mapping[str, Any]) -> Any:
    if architecture == "CNN":
        return ConvolutionalNetwork(*shape)
    if architecture == "CRNN":
        return RecurrentNetwork(*shape, settings["hidden"])
    from roomacoustics.networks.ast import SpectrogramTransformer  # Here, because timm takes seconds.

    return SpectrogramTransformer(
        *shape, settings["backbone"], settings["frequency_stride"], settings["time_stride"], settings["depth"]
    )
