"""How the estimators are set and trained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.mixing import Clips
from roomacoustics.errors import UserError, require
from roomacoustics.estimator.network import SpreadNetwork
from roomacoustics.estimator.second.network import EstimatorNetwork
from roomacoustics.estimator.third.network import ThirdEstimatorNetwork
from roomacoustics.targets import BAND_RT60, C80, RT60, SNR, SOUNDS, STI, VOLUME
from roomacoustics.training.batches import as_clips
from roomacoustics.training.losses import laplace_losses, masked_errors, with_label_errors
from roomacoustics.training.muon import muon_for
from roomacoustics.training.room import RoomModule
from roomacoustics.training.task import Compiling

_WEIGHTS = {VOLUME.name: 0.3, RT60.name: 2.0, C80.name: 0.5, STI.name: 0.6, SNR.name: 0.6}
_WEIGHTS |= {target.name: 0.25 for target in BAND_RT60.values()}
_SOUND_WEIGHT, _DRY_WEIGHT = 0.25, 0.2
_FRAMES_PER_STEP, _FIRST_STEP_FRAME = 2, 2  # A step of the network is centred on its third and fourth frames.
_UNTRAINED_READERS = "model.mode_readers cannot be set, as `fit` does not train them; see `export --reader_steps`"
_SHORT_CLIP_SHARE = 0.2


class SpreadModule(RoomModule):
    """Trains a `SpreadNetwork` by Muon, on Laplace's likelihood of each target."""

    talking_weight: ClassVar[float] = 0.15
    network: SpreadNetwork
    weights: Tensor

    def __init__(
        self, targets: Sequence[str] | None, learning_rate: float, weight_decay: float, compile: Compiling
    ) -> None:
        super().__init__(
            targets, learning_rate=learning_rate, weight_decay=weight_decay, schedule="linear", compile=compile
        )
        weights = torch.tensor([_WEIGHTS.get(name, 1.0) for name in self.output_names])
        self.register_buffer("weights", weights / weights.sum(), persistent=False)

    def on_fit_start(self) -> None:
        require(self.is_trained or not self.hparams["mode_readers"], _UNTRAINED_READERS)

    def training_step(self, batch: Any) -> Tensor:
        is_short = torch.rand(()) < _SHORT_CLIP_SHARE
        clips = as_clips(batch, self.targets)
        clips = _shortened(clips) if is_short else clips
        # A short batch's own statistics would cancel what its length does to the features, which must be learnt.
        with _running_statistics(self.network) if is_short else nullcontext():
            prediction, talking_logits = self.network.standardised_prediction(clips.audio)
        with torch.autocast(clips.audio.device.type, enabled=False):
            spreads = self._with_label_spreads(prediction.spreads, clips)
            loss = self.loss(prediction.centres, self.standardised_labels(clips), spreads)
            loss = loss + _SOUND_WEIGHT * functional.cross_entropy(prediction.sound_logits, clips.sounds)
            if talking_logits is None or prediction.dry_logits is None:
                return loss
            dry_loss, talking_loss = _presence_losses(prediction.dry_logits[:, 0], talking_logits, clips)
            return loss + (_DRY_WEIGHT * dry_loss + self.talking_weight * talking_loss)

    def loss(self, outputs: Tensor, labels: Tensor, spreads: Tensor | None = None) -> Tensor:
        """Give Laplace's negative log likelihood or, for validation, which has no spreads, the mean absolute error."""
        errors, known = masked_errors(outputs, labels)
        if spreads is None:
            return errors.abs().sum(0) / known.sum(0).clamp_min(1) @ self.weights
        return (laplace_losses(errors, spreads) * known).mean(0) @ self.weights

    def default_optimizer(self) -> Optimizer:
        return muon_for(self.network, self.hparams["learning_rate"], self.hparams["weight_decay"])

    def _with_label_spreads(self, spreads: Tensor, clips: Clips) -> Tensor:
        if clips.volume_spreads is None:
            return spreads
        is_volume = spreads.new_tensor([name == VOLUME.name for name in self.output_names])
        return with_label_errors(spreads, clips.volume_spreads[:, None] * is_volume / self.network.scales)


class Estimator(SpreadModule):
    """The model that release 0.4.0 bundled. By default it learns volume, RT60 and its octaves, C50, C80 and DRR.

    Args:
        channels: The width of the first convolution. Those within bands grow to twice as wide.
        hidden: The width of the convolutions over time.
        blocks: How many of those there are.
        textures: Also hear how clear each band's harmonics and pulses are, and the rumble under 50 Hz.
        tells_presence: Also learn when someone is talking, and whether a room can be heard at all.
        mode_readers: How many readers of room modes came with the model folder that it starts from. `export`
            trains them, and they stay as they are here.
        learning_rate: The peak rate. It warms up, then falls in a line to zero by the last step.
        weight_decay: The decoupled decay of the hidden matrices.
        targets: What it learns: any quantity that `measure` gives, `snr_db`, or a numeric column of rirs.csv.
        compile: Train the network through `torch.compile`, and with `graphs` as CUDA graphs too.
    """

    network_class = EstimatorNetwork

    def __init__(
        self,
        channels: int = 48,
        hidden: int = 160,
        blocks: int = 4,
        textures: bool = False,
        tells_presence: bool = False,
        mode_readers: int = 0,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
        targets: Sequence[str] | None = None,
        compile: Compiling = False,
    ) -> None:
        super().__init__(targets, learning_rate, weight_decay, compile)


class ThirdEstimator(SpreadModule):
    """The bundled model. By default it learns all that `estimate` gives, with their errors.

    Args:
        channels: The width of the first convolution. Those within bands grow to three times as wide.
        hidden: The width of the convolutions over time.
        blocks: How many of those there are.
        mode_readers: How many readers of room modes came with the model folder that it starts from. `export`
            trains them, and they stay as they are here.
        learning_rate: The peak rate. It warms up, then falls in a line to zero by the last step.
        weight_decay: The decoupled decay of the hidden matrices.
        targets: What it learns: any quantity that `measure` gives, `snr_db`, or a numeric column of rirs.csv.
        compile: Train the network through `torch.compile`, and with `graphs` as CUDA graphs too.
    """

    network_class = ThirdEstimatorNetwork
    talking_weight = 0.4

    def __init__(
        self,
        channels: int = 32,
        hidden: int = 160,
        blocks: int = 4,
        mode_readers: int = 0,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
        targets: Sequence[str] | None = None,
        compile: Compiling = False,
    ) -> None:
        super().__init__(targets, learning_rate, weight_decay, compile)


def _presence_losses(dry_logits: Tensor, talking_logits: Tensor, clips: Clips) -> tuple[Tensor, Tensor]:
    if clips.is_dry is None or clips.talking is None:
        raise UserError("model.tells_presence needs the clips of RoomDataModule, which say when someone talks")
    frames = clips.talking[:, _FIRST_STEP_FRAME:].float()
    talking = frames.unfold(1, _FRAMES_PER_STEP, _FRAMES_PER_STEP).mean(2)[:, : talking_logits.shape[1]]
    has_source = (clips.sounds != SOUNDS.index("noise")).float()
    dry_loss = functional.binary_cross_entropy_with_logits(dry_logits, clips.is_dry.float(), has_source)
    return dry_loss, functional.binary_cross_entropy_with_logits(talking_logits, talking)


@contextmanager
def _running_statistics(network: nn.Module) -> Iterator[None]:
    """Make the batch norms work as they do when the network estimates."""
    norms = nn.ModuleList(each for each in network.modules() if isinstance(each, nn.BatchNorm2d) and each.training)
    norms.eval()
    try:
        yield
    finally:
        norms.train()


def _shortened(clips: Clips) -> Clips:
    """Cut a batch to 1 s or more. The lengths go in half seconds, since a CPU plans its kernels anew for each."""
    step = SAMPLE_RATE_HZ // 2
    return clips.shortened(step * int(torch.randint(2, max(clips.audio.shape[1] // step, 3), ())))
