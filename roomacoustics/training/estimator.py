"""How the bundled model is set and trained."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.networks.estimator import EstimatorNetwork
from roomacoustics.targets import BAND_RT60, RT60, VOLUME
from roomacoustics.training.batches import as_clips
from roomacoustics.training.losses import masked_errors
from roomacoustics.training.muon import Muon
from roomacoustics.training.room import RoomModule

_WEIGHTS = {VOLUME.name: 0.5, RT60.name: 2.0} | {target.name: 0.25 for target in BAND_RT60.values()}
_SOUND_WEIGHT = 0.2
_SHORT_CLIP_SHARE = 0.25


class Estimator(RoomModule):
    """The bundled model. By default it learns volume, RT60, octave-band RT60, C50, C80 and DRR, with their errors.

    Args:
        channels: The width of the first convolution. Those within bands grow to twice as wide.
        hidden: The width of the convolutions over time.
        blocks: How many of those there are.
        learning_rate: The peak rate. It warms up, then falls in a line to zero by the last step.
        weight_decay: The decoupled decay of the hidden matrices.
        targets: What it learns: any quantity that `measure` gives, `snr_db`, or a numeric column of rirs.csv.
        compile: Train the network through `torch.compile`.
    """

    network_class = EstimatorNetwork
    network: EstimatorNetwork
    weights: Tensor

    def __init__(
        self,
        channels: int = 48,
        hidden: int = 160,
        blocks: int = 4,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
        targets: Sequence[str] | None = None,
        compile: bool = False,
    ) -> None:
        super().__init__(
            targets, learning_rate=learning_rate, weight_decay=weight_decay, schedule="linear", compile=compile
        )
        weights = torch.tensor([_WEIGHTS.get(name, 1.0) for name in self.output_names])
        self.register_buffer("weights", weights / weights.sum(), persistent=False)

    def training_step(self, batch: Any) -> Tensor:
        clips = as_clips(batch, self.targets)
        outputs, spreads, sound_logits = self.network.standardised_prediction(_sometimes_shortened(clips.audio))
        with torch.autocast(outputs.device.type, enabled=False):
            sound_loss = functional.cross_entropy(sound_logits, clips.sounds)
            return self.loss(outputs, self.standardised_labels(clips), spreads) + _SOUND_WEIGHT * sound_loss

    def loss(self, outputs: Tensor, labels: Tensor, spreads: Tensor | None = None) -> Tensor:
        """Give Laplace's negative log likelihood or, for validation, which has no spreads, the mean absolute error."""
        errors, known = masked_errors(outputs, labels)
        if spreads is None:
            return errors.abs().sum(0) / known.sum(0).clamp_min(1) @ self.weights
        # Weighting by the root of the spread keeps hard clips from being given up (Seitzer et al. 2022).
        return ((errors.abs() / spreads + spreads.log()) * spreads.detach().sqrt() * known).mean(0) @ self.weights

    def default_optimizer(self) -> Optimizer:
        """Muon trains the hidden matrices, and AdamW the rest. Their updates have one size, so one rate serves."""
        named = self.network.body.named_parameters()
        matrices = [weight for name, weight in named if weight.ndim > 1 and name.endswith("weight")]
        others = [weight for weight in self.parameters() if not any(weight is matrix for matrix in matrices)]
        groups = [
            {"params": matrices, "use_muon": True, "nesterov": True, "weight_decay": self.hparams["weight_decay"]},
            {"params": others, "use_muon": False},
        ]
        return Muon(groups, self.hparams["learning_rate"], ns_coefficients="original", eps=1e-8, betas=(0.9, 0.98))


def _sometimes_shortened(audio: Tensor) -> Tensor:
    """Cut some batches to 1 s or more. The lengths go in half seconds, since a CPU plans its kernels anew for each."""
    if torch.rand(()) >= _SHORT_CLIP_SHARE:
        return audio
    step = SAMPLE_RATE_HZ // 2
    return audio[:, : step * int(torch.randint(2, max(audio.shape[1] // step, 3), ()))]
