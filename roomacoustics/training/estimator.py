"""How the bundled model is trained."""

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.mixing import Clips
from roomacoustics.errors import require
from roomacoustics.networks.beliefs import to_scale, to_units
from roomacoustics.networks.estimator import EstimatorModel
from roomacoustics.targets import BAND_RT60, RT60, TARGETS, VOLUME
from roomacoustics.training.base import RoomModule
from roomacoustics.training.muon import MuonAndAdamW

_WEIGHTS = {VOLUME.name: 0.5, RT60.name: 2.0} | {target.name: 0.25 for target in BAND_RT60.values()}
_SHORT_CLIP_SHARE = 0.25
_WARM_UP_SHARE = 0.02


class Estimator(RoomModule):
    """The bundled model: volume, RT60, octave-band RT60, C50, C80 and DRR, each with its likely error.

    Args:
        channels: The width of the first convolution. Those within bands grow to twice as wide.
        hidden: The width of the convolutions over time.
        blocks: How many of those there are.
        learning_rate: The peak rate. It warms up, then falls in a line to zero by the last step.
        weight_decay: The decoupled decay of the hidden matrices.
    """

    weights: Tensor

    def __init__(
        self,
        channels: int = 48,
        hidden: int = 160,
        blocks: int = 4,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
    ) -> None:
        super().__init__()
        require(min(learning_rate, weight_decay) >= 0, "model.learning_rate and weight_decay must not be negative")
        self.save_hyperparameters(logger=False)
        self.targets = list(TARGETS)
        self.model = EstimatorModel(channels, hidden, blocks)
        weights = torch.tensor([_WEIGHTS.get(name, 1.0) for name in TARGETS])
        self.register_buffer("weights", weights / weights.sum(), persistent=False)

    @property
    def core(self) -> EstimatorModel:
        return self.model

    def forward(self, audio: Tensor) -> Tensor:
        return to_units(self.model(audio).centres, self.targets)

    def training_step(self, batch: Clips) -> Tensor:
        beliefs = self.model(_sometimes_shortened(batch.audio))
        with torch.autocast(batch.audio.device.type, enabled=False):
            errors, known = self._errors(beliefs.centres, batch.labels)
            spreads = beliefs.spreads / self.model.typical_spreads
            # Weighting by the root of the spread keeps hard clips from being given up (Seitzer et al. 2022).
            losses = (errors / spreads + spreads.log()) * spreads.detach().sqrt() * known
            return losses.mean(0) @ self.weights + 0.2 * functional.cross_entropy(beliefs.sound_logits, batch.sounds)

    def scored_loss(self, estimates: Tensor, labels: Tensor) -> Tensor:
        errors, known = self._errors(to_scale(estimates, self.targets), labels)
        return errors.sum(0) / known.sum(0).clamp_min(1) @ self.weights

    def configure_optimizers(self) -> OptimizerLRScheduler:
        network = self.model.network
        matrices = [p for name, p in network.named_parameters() if p.ndim > 1 and name.endswith("weight")]
        others = [p for p in self.parameters() if not any(p is matrix for matrix in matrices)]
        optimizer = MuonAndAdamW(matrices, others, self.hparams["learning_rate"], self.hparams["weight_decay"])
        steps = max(self.planned_steps(), 1)
        schedule = LambdaLR(optimizer, lambda n: min((n + 1) / (_WARM_UP_SHARE * steps + 1), max(1 - n / steps, 0)))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _errors(self, centres: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Absolute errors in units of each target's typical spread, zero where there is no label."""
        known = ~labels.isnan()
        errors = (centres - to_scale(labels, self.targets).nan_to_num(0)).abs()
        return errors / self.model.typical_spreads * known, known


def _sometimes_shortened(audio: Tensor) -> Tensor:
    """To 1 s or more, in steps of half a second, since each new length costs the CPU a new set of kernels."""
    if torch.rand(()) >= _SHORT_CLIP_SHARE:
        return audio
    step = SAMPLE_RATE_HZ // 2
    return audio[:, : step * int(torch.randint(2, max(audio.shape[1] // step, 3), ()))]
