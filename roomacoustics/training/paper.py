"""What the paper's architectures share: front end, head and loss."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from torch import Tensor

from roomacoustics.data.mixing import Clips
from roomacoustics.errors import UserError, require
from roomacoustics.features.gammatone import Gammatone, GammatoneSettings
from roomacoustics.networks.head import Head
from roomacoustics.targets import RT60, VOLUME
from roomacoustics.training.adam import AdamModule, Schedule
from roomacoustics.training.base import RoomModule
from roomacoustics.training.losses import joint_loss, masked_mse


class PaperModule(AdamModule, RoomModule):
    """Waveforms at 16 kHz, (batch, samples), to (batch, targets): the volume in m³, then the RT60 in s.

    A subclass builds its network and hands it to `attach`.

    Args:
        joint: Estimate RT60 beside the volume, with the joint loss.
        features: The front end.
        volume_range_m3: Must hold every volume label.
        rt60_range_s: Must hold every RT60 label. Its logarithm is mapped onto the volume's.
        volume_weight: The volume's weight in the joint loss.
        rt60_weight: The RT60's weight in the joint loss.
        learning_rate: Adam's initial rate, or its peak under the cosine schedule.
        weight_decay: Adam's L2 penalty. The joint loss is tiny, so it needs a tiny one.
        schedule: `plateau` halves the rate when validation stalls. `cosine` warms up, then falls to zero by
            the last step, and `timed` does so by `trainer.max_time`.
        plateau_patience: Validations without a gain before the rate is halved.
        compile: Train the network through `torch.compile`. Its checkpoints load either way.
    """

    def __init__(
        self,
        joint: bool = True,
        features: GammatoneSettings = GammatoneSettings(),
        volume_range_m3: tuple[float, float] = VOLUME.default_range,
        rt60_range_s: tuple[float, float] = RT60.default_range,
        volume_weight: float = 2.0,
        rt60_weight: float = 1.0,
        learning_rate: float = 2e-4,
        weight_decay: float = 0.0,
        schedule: Schedule = "plateau",
        plateau_patience: int = 4,
        compile: bool = False,
    ) -> None:
        super().__init__()
        for low, high in (volume_range_m3, rt60_range_s):
            require(0 < low < high < math.inf, "a model's range must be two positive numbers, the lower first")
        require(min(volume_weight, rt60_weight) >= 0, "model.volume_weight and rt60_weight must not be negative")
        # Checkpoints hold primitives alone, so `load_from_checkpoint` passes the settings as a mapping.
        features = GammatoneSettings(**features) if isinstance(features, Mapping) else features
        self.save_hyperparameters(logger=False)
        self.hparams["features"] = asdict(features)
        self.require_rates()

        self.ranges = {VOLUME.name: volume_range_m3} | ({RT60.name: rt60_range_s} if joint else {})
        self.targets = list(self.ranges)
        self.front_end = Gammatone(features)
        self.feature_shape = features.nominal_shape

    def attach(self, network: Any, bounded: bool = False) -> None:
        """Use a network that maps feature blocks of `min_frames` or more to embeddings of `width`."""
        self.network = network
        self.head = Head(self.network.width, list(self.ranges.values()), bounded)

    def forward(self, audio: Tensor) -> Tensor:
        return self.head.to_units(self.outputs(audio))

    def outputs(self, audio: Tensor) -> Tensor:
        """Estimates on the head's scale."""
        return self.head(self.network(self.front_end.at_least(self.network.min_frames, audio)))

    def loss(self, outputs: Tensor, labels: Tensor, batch_size: int) -> Tensor:
        """Of outputs on the head's scale against labels in their own units."""
        if not self.hparams["joint"]:
            return masked_mse(outputs, self.head.to_scale(labels))
        weights = (self.hparams["volume_weight"], self.hparams["rt60_weight"])
        return joint_loss(outputs, self.head.to_scale(labels), weights, batch_size)

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self._check_label_ranges()
            if self.hparams["compile"]:
                self.network.compile()  # In place, so the names of the weights stay as they are.

    def training_step(self, batch: Clips) -> Tensor:
        return self.loss(self.outputs(batch.audio), batch.labels, len(batch.audio))

    def scored_loss(self, estimates: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.head.to_scale(estimates), labels, batch_size=1)

    def _check_label_ranges(self) -> None:
        for room in self.data.rooms():
            for response, (target, (low, high)) in itertools.product(room.responses, self.ranges.items()):
                if (label := response.labels[target]) is not None and not low <= label <= high:
                    raise UserError(
                        f"{response.name}: room '{room.name}' has {target} {label:g}, outside the model's "
                        f"{low:g} to {high:g}; fix the label or widen model.{target.replace('_', '_range_')}"
                    )
