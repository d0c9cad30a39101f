"""The base of the estimators' networks, which give estimates and how far off each may be."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from roomacoustics.errors import require
from roomacoustics.estimator.front_end import FrontEnd
from roomacoustics.estimator.layers import TimeEncoder
from roomacoustics.estimator.mode_readers import ModeReaders
from roomacoustics.networks.room import FloatLinear, Prediction, RoomNetwork
from roomacoustics.targets import SOUNDS, Target

_LEAST_SPREAD = 0.02


class SpreadNetwork(RoomNetwork):
    """Tells each target with its likely error, and whether it hears speech, music or noise."""

    takes_any_length = tells_sounds = True

    def __init__(
        self,
        front_end: FrontEnd,
        body: TimeEncoder,
        tells_presence: bool,
        mode_readers: int,
        targets: Sequence[str | Target] | None,
    ) -> None:
        super().__init__(targets)
        self.front_end, self.body = front_end, body
        self.head = FloatLinear(self.body.width, 2 * len(self.targets) + len(SOUNDS))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.tells_presence = tells_presence
        if tells_presence:
            self.dryness = FloatLinear(self.body.width, 1)
            self.talking = nn.Sequential(nn.LayerNorm(body.hidden), FloatLinear(body.hidden, 1))
        require(0 <= mode_readers <= 32, "model.mode_readers must be from 0 to 32")
        self.mode_readers = ModeReaders(mode_readers).requires_grad_(False)

    def standardised_prediction(self, audio: Tensor) -> tuple[Prediction, Tensor | None]:
        """Give the prediction on the scale of `outputs`, and for each step the log odds that someone is talking."""
        count = len(self.targets)
        embedding, steps = self.body(self.front_end(audio))
        centres, spreads, sound_logits = self.head(embedding).split([count, count, len(SOUNDS)], 1)
        about_room = (centres, _LEAST_SPREAD + nn.functional.softplus(spreads), sound_logits)
        if not self.tells_presence:
            return Prediction(*about_room), None
        talking_logits = self.talking(steps)[..., 0]
        talking = talking_logits.sigmoid()
        # No step is centred on the first 80 ms of a clip or on its last 160 ms, so their neighbours stand in.
        to_the_edges = torch.cat([talking[:, :1], talking, talking[:, -1:], talking[:, -1:]], 1)
        presence = (self.dryness(embedding), talking.mean(1, keepdim=True), to_the_edges)
        return Prediction(*about_room, *presence), talking_logits

    def outputs(self, audio: Tensor) -> Tensor:
        return self.standardised_prediction(audio)[0].centres

    def forward(self, audio: Tensor) -> Prediction:
        prediction, _ = self.standardised_prediction(audio)
        return prediction._replace(
            centres=self.centres + self.scales * prediction.centres, spreads=self.scales * prediction.spreads
        )
