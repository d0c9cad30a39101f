"""How the networks of Callens and Cernak are trained."""

from torch import Tensor

from roomacoustics.data.mixing import Clips
from roomacoustics.errors import require
from roomacoustics.networks.clarity import ClarityModel, Variant
from roomacoustics.targets import BAND_MEANS
from roomacoustics.training.adam import AdamModule, Schedule
from roomacoustics.training.base import RoomModule
from roomacoustics.training.losses import masked_mse


class Clarity(AdamModule, RoomModule):
    """RT60, C50, C80 and DRR from MFCCs, each averaged over the octaves from 125 Hz to 4 kHz.

    Args:
        variant: The paper's convolutional `baseline`, or its recurrent `crnn1` or `crnn2`.
        dropout: The share of each convolution's outputs that training drops.
        learning_rate: Adam's initial rate, or its peak under the cosine and timed schedules.
        weight_decay: Adam's L2 penalty.
        schedule: `plateau` halves the rate when validation stalls. `cosine` warms up, then falls to zero by
            the last step, and `timed` does so by `trainer.max_time`.
        plateau_patience: Validations without a gain before the rate is halved. The paper's rate is constant, so
            by default its configs stop first.
    """

    def __init__(
        self,
        variant: Variant = "crnn2",
        dropout: float = 0.1,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "plateau",
        plateau_patience: int = 15,
    ) -> None:
        super().__init__()
        require(0 <= dropout < 1, "model.dropout must be from 0 to under 1")
        self.save_hyperparameters(logger=False)
        self.require_rates()
        self.targets = list(BAND_MEANS)
        self.model = ClarityModel(variant, dropout)

    @property
    def core(self) -> ClarityModel:
        return self.model

    def forward(self, audio: Tensor) -> Tensor:
        return self.model.values(audio)

    def training_step(self, batch: Clips) -> Tensor:
        return masked_mse(self.model.outputs(batch.audio), self._standardised(batch.labels))

    def scored_loss(self, estimates: Tensor, labels: Tensor) -> Tensor:
        return masked_mse(self._standardised(estimates), self._standardised(labels))

    def _standardised(self, values: Tensor) -> Tensor:
        return (values - self.model.centres) / self.model.scales
