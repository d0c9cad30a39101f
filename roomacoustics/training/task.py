"""The LightningModule under every model, whatever its task. It wraps a network, optimises it and keeps its scores."""

from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from roomacoustics.data.stream import StreamDataModule, StreamSampler
from roomacoustics.errors import require
from roomacoustics.evaluation.results import Estimates
from roomacoustics.networks.registry import is_named, is_ours, stored_name
from roomacoustics.reports.runs.report import Report
from roomacoustics.support.settings import build, from_plain, setting_defaults, setting_types, to_plain
from roomacoustics.training.batches import ForeignData, audio_of
from roomacoustics.training.callbacks import VALIDATION_LOSS
from roomacoustics.training.metrics import EstimateCollector, monitored
from roomacoustics.training.runs import checkpoints
from roomacoustics.training.schedules import Schedule, make_scheduler

Compiling = bool | Literal["graphs"]
OPTIMIZER_EPS = 1e-12  # The usual 1e-8 is as large as many of the joint loss's gradients.
FREE_SETTINGS = {"compile", "dropout", "pretrained"}
"""The settings that may always differ from a checkpoint's."""


class TaskModule(LightningModule):
    """Builds its `network_class` from those of its settings that the network takes.

    Args:
        learning_rate: The optimiser's first rate under the plateau schedule, and its peak under the others.
        weight_decay: The optimiser's penalty on large weights.
        schedule: `plateau` halves the rate when validation stalls. `cosine` and `linear` warm up, then fall to zero
            by the last step. `timed` is a cosine that ends at `trainer.max_time`.
        plateau_patience: Validations without a gain before the rate is halved.
        compile: Train the network through `torch.compile`. Its checkpoints load either way. With `graphs`, a GPU
            also replays the network as CUDA graphs, so that it need not wait for Python at a small batch.
    """

    network_class: ClassVar[type[nn.Module]]
    data_class: ClassVar[type[StreamDataModule]]
    training_settings: ClassVar[Set[str]] = {"learning_rate", "weight_decay", "schedule", "plateau_patience"}
    """The settings that only training uses, which may differ from a checkpoint's unless it is resumed."""
    network: Any

    def __init__(
        self,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "plateau",
        plateau_patience: int = 4,
        compile: Compiling = False,
    ) -> None:
        super().__init__()
        require(
            min(learning_rate, weight_decay, plateau_patience) >= 0,
            "a model's learning_rate, weight_decay and plateau_patience must not be negative",
        )
        self.save_hyperparameters(logger=False)  # This also finds the arguments of every subclass.
        hints = setting_types(type(self))
        self.hparams.update({name: from_plain(value, hints.get(name)) for name, value in self.hparams.items()})
        self.network = self.build_network()
        self.make_optimizer: Callable[[Iterable], Optimizer] | None = None
        self.make_scheduler: Callable[[Optimizer], LRScheduler] | None = None
        """If set, as by `--optimizer` and `--lr_scheduler`, each of these two takes the place of the model's own."""
        self.collector = EstimateCollector()
        self.scored: Estimates | None = None
        """The estimates of the latest validation or test."""
        self.clips_seen = 0
        """The number of clips that it has trained on, which is also its place in the training stream."""
        self.training_data = checkpoints.TrainingData()

    def build_network(self, **parts: Any) -> nn.Module:
        """Build the network. A subclass can hand it `parts`, such as a front end, in place of settings."""
        require(
            hasattr(self, "network_class"), f"{type(self).__name__} needs a `network_class`, which names its network"
        )
        return build(self.network_class, {**self.hparams, **parts})

    @property
    def datamodule(self) -> Any:
        """The data module, even if the trainer was given only its loaders. It is None if there is none."""
        sampler = getattr(self.trainer.train_dataloader, "sampler", None)
        is_by_hand = isinstance(sampler, StreamSampler) and self.trainer.state.fn == "fit"
        return sampler.data if is_by_hand else self.trainer.datamodule  # type: ignore[attr-defined,union-attr]

    @property
    def data(self) -> Any:
        """The data module if it is of the model's `data_class`, or else a stand-in with the same methods."""
        given = self.datamodule
        return given if isinstance(given, self.data_class) else ForeignData(given, self.clips_seen)

    @property
    def is_trained(self) -> bool:
        """Whether its weights come from training: its own, a checkpoint's or a model folder's."""
        return bool(self.clips_seen or self.training_data.state or self.trainer.ckpt_path)

    @property
    def output_names(self) -> list[str]:
        """The name of each column of its estimates."""
        raise NotImplementedError

    @property
    def score_names(self) -> list[str]:
        """The dotted paths of the scores in its metrics.json, with the chief one first."""
        raise NotImplementedError

    def scores(self, scored: Estimates) -> dict[str, float]:
        """Give what is logged for a split, which includes its `loss`."""
        raise NotImplementedError

    def validation_summary(self, logged: Mapping[str, Any]) -> str:
        raise NotImplementedError

    def report(self, scored: Estimates, about: Mapping[str, Any]) -> Report:
        """Make the report on a split. `about` names the split and the model, and goes into metrics.json."""
        raise NotImplementedError

    def write_folder(self, folder: Path) -> str:
        """Write a model folder of the checkpoint that has been loaded, and say how to use it.

        A room model does not have this, since `export_checkpoint` has to calibrate it first.
        """
        raise NotImplementedError

    def example_inputs(self, samples: int) -> tuple[Tensor, ...]:
        """Give the network's inputs for one clip, by which its cost is measured."""
        return (torch.ones(1, samples),)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*inputs)

    def setup(self, stage: str) -> None:
        self._restore_data_state()
        if stage == "fit" and self.hparams["compile"]:
            # Compiling in place keeps the weights' names. A front end has no weights, and little to gain.
            for part in self.network.children():
                if any(True for _ in part.parameters()):
                    part.compile(mode="reduce-overhead" if self.hparams["compile"] == "graphs" else None)

    def on_train_start(self) -> None:
        if self.clips_seen and not self.trainer.datamodule:  # type: ignore[attr-defined]
            self._restore_data_state()  # Loaders that were passed by hand cannot be seen any sooner.
        given = self.datamodule
        self.training_data = checkpoints.TrainingData(
            stored_name(type(given)) if given else None,
            to_plain(given.hparams) if given else {},
            self.data.state_dict() or self.training_data.state,
        )

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        if self.hparams["compile"] == "graphs":
            if self.trainer.accumulate_grad_batches > 1:
                self._keep_gradients()
            torch.compiler.cudagraph_mark_step_begin()  # The network's parts are separate graphs of one step.
        self.clips_seen += len(audio_of(batch) if isinstance(batch, Mapping) else batch[0]) * self.trainer.world_size

    def predict_step(self, batch: Any) -> Tensor:
        return self(batch.audio)

    def validation_step(self, batch: Any) -> None:
        self.collector.update(batch.numbers, self.predict_step(batch), batch.labels)

    def test_step(self, batch: Any) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        scores = self._log_scores("val")
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            scheduler = self.lr_schedulers()
            if isinstance(scheduler, ReduceLROnPlateau):
                monitor = getattr(scheduler, "monitor", VALIDATION_LOSS)
                scheduler.step(monitored({**self.trainer.callback_metrics, **scores}, monitor))

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def default_optimizer(self) -> Optimizer:
        return torch.optim.Adam(
            self.parameters(),
            self.hparams["learning_rate"],
            eps=OPTIMIZER_EPS,
            weight_decay=self.hparams["weight_decay"],
            # Lightning cannot clip the gradients of an optimiser that unscales them itself.
            fused=self.device.type in ("cpu", "cuda") and not self.trainer.gradient_clip_val,
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.make_optimizer(self.parameters()) if self.make_optimizer else self.default_optimizer()
        if self.make_scheduler:
            scheduler = self.make_scheduler(optimizer)
            interval = "step" if isinstance(scheduler, OneCycleLR | CyclicLR) else "epoch"
        else:
            schedule, patience = self.hparams["schedule"], self.hparams["plateau_patience"]
            scheduler = make_scheduler(schedule, optimizer, self.trainer, patience)
            interval = "epoch" if schedule == "plateau" else "step"
        config = {"scheduler": scheduler, "interval": interval, "monitor": VALIDATION_LOSS, "strict": False}
        return {"optimizer": optimizer, "lr_scheduler": config}  # type: ignore[return-value]

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        # Lightning would step a plateau schedule after the epoch's checkpoint, and a resumed run would miss
        # that step. It steps with the validation instead.
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["hyper_parameters"] = to_plain(self.hparams)
        header = checkpoint.setdefault(checkpoints.KEY, {})
        header["format_version"], header["architecture"] = checkpoints.FORMAT_VERSION, stored_name(type(self))
        header["clips_seen"], header["data"] = self.clips_seen, to_plain(self.training_data)
        if state := header["data"]["state"]:
            state["clips_seen"] = self.clips_seen
        checkpoint["datamodule_hyper_parameters"] = self.training_data.settings
        # Lightning files the data's state under its class's name, where another class would miss the training rooms.
        checkpoint.pop(type(self.data).__qualname__, None)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.upgrade(checkpoint)
        header = checkpoint[checkpoints.KEY]
        architecture = header["architecture"]
        require(is_named(type(self), architecture), f"the checkpoint was trained with {architecture}")
        try:
            trainer = self.trainer
        except RuntimeError:  # `load_from_checkpoint` has no trainer.
            trainer = None
        # A resumed optimiser would ignore new settings, and the best loss so far would not compare with later ones.
        is_resuming = trainer is not None and trainer.state.fn == "fit"
        free = FREE_SETTINGS if is_resuming else FREE_SETTINGS | self.training_settings
        self.require_settings(checkpoint["hyper_parameters"], free, "the checkpoint")
        self.clips_seen, self.training_data = header["clips_seen"], checkpoints.TrainingData(**header["data"])
        if trainer:
            self._restore_data_state()

    def load_checkpoint(self, path: Path) -> None:
        """Take a checkpoint's weights and state without a trainer."""
        checkpoint = checkpoints.read_checkpoint(path)
        self.on_load_checkpoint(checkpoint)
        self.load_state_dict(checkpoint["state_dict"])

    def require_settings(self, stored: Mapping[str, Any], free: Iterable[str], source: object) -> None:
        """Refuse settings other than the stored ones, since weights can load into a model that they are wrong for."""
        # A file that is older than one of our settings means that setting's default, so such a default must not change.
        ours = next(filter(is_ours, type(self).__mro__))
        defaults = {name: default for name, default in setting_defaults(ours).items() if name in self.hparams}
        stored = {**defaults, **stored}
        for name in sorted(stored.keys() - set(free)):
            given, expected = to_plain(self.hparams.get(name)), to_plain(stored[name])
            require(given == expected, f"model.{name} is {given}, but {source} was trained with {expected}")

    def _keep_gradients(self) -> None:
        """Move the gradients out of a CUDA graph's memory, which its next replay overwrites (PyTorch issue 169545)."""
        for weight in self.parameters():
            if weight.grad is not None:
                weight.grad = weight.grad.clone()

    def _restore_data_state(self) -> None:
        """Move the stream to where training has got to, and have the data refuse to score what was trained on."""
        if self.training_data.state:
            self.data.load_state_dict(self.training_data.state)
        self.data.clips_seen = self.clips_seen

    def _log_scores(self, split: str) -> dict[str, float]:
        """Score all clips at once, so that the figures depend on neither the batches nor the processes."""
        self.scored = self.collector.compute()
        self.collector.reset()
        scores = {f"{split}/{name}": value for name, value in self.scores(self.scored).items()}
        for name, value in scores.items():
            self.log(name, value, prog_bar=name == f"{split}/loss")
        return scores
