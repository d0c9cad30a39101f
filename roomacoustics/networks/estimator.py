"""The bundled model's network, which gives estimates and how far off each may be."""

from collections.abc import Sequence

from torch import Tensor, nn

from roomacoustics.features.reverberation import ReverberationFeatures
from roomacoustics.networks.listener import Listener
from roomacoustics.networks.room import FloatLinear, Prediction, RoomNetwork
from roomacoustics.targets import SOUNDS, TARGETS, Target

_LEAST_SPREAD = 0.02


class EstimatorNetwork(RoomNetwork):
    """Tells each target with its likely error, and whether it hears speech, music or noise, from 0.3 s or more."""

    default_targets = tuple(TARGETS)
    takes_any_length = tells_sounds = True

    def __init__(
        self, channels: int = 48, hidden: int = 160, blocks: int = 4, targets: Sequence[str | Target] | None = None
    ) -> None:
        super().__init__(targets)
        self.front_end = ReverberationFeatures()
        self.body = Listener(channels, hidden, blocks)
        self.head = FloatLinear(self.body.width, 2 * len(self.targets) + len(SOUNDS))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def standardised_prediction(self, audio: Tensor) -> Prediction:
        """Give the prediction on the scale of `outputs`."""
        count = len(self.targets)
        centres, spreads, logits = self.head(self.body(self.front_end(audio))).split([count, count, len(SOUNDS)], 1)
        return Prediction(centres, _LEAST_SPREAD + nn.functional.softplus(spreads), logits)

    def outputs(self, audio: Tensor) -> Tensor:
        return self.standardised_prediction(audio).centres

    def forward(self, audio: Tensor) -> Prediction:
        centres, spreads, logits = self.standardised_prediction(audio)
        return Prediction(self.centres + self.scales * centres, self.scales * spreads, logits)
