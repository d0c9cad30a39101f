"""The LightningModule under every room model."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.labels import fitted_to_labels
from roomacoustics.data.mixing import Clips
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UserError
from roomacoustics.evaluation.describing import describe_clips, describe_conditions
from roomacoustics.evaluation.results import Estimates, answer_table, collect_results, or_guesses
from roomacoustics.evaluation.scores import ERRORS, score
from roomacoustics.inference.config import FolderConfig
from roomacoustics.inference.runtime import Runtime
from roomacoustics.many import estimate_many
from roomacoustics.networks.room import RoomNetwork
from roomacoustics.reports.runs.report import Report
from roomacoustics.reports.runs.rooms import room_report
from roomacoustics.support.settings import build, to_plain
from roomacoustics.targets import Target
from roomacoustics.training.batches import as_clips, audio_of, label_table
from roomacoustics.training.losses import masked_mse
from roomacoustics.training.runs import checkpoints
from roomacoustics.training.task import FREE_SETTINGS, TaskModule

_SUMMARISED_TARGETS = 2
_TARGET_LAYERS = ("centres", "scales", "head")


class RoomModule(TaskModule):
    """A LightningModule from waveforms at 16 kHz, (batch, samples), to (batch, targets), each in its own unit.

    Args:
        targets: What it learns: any quantity that `measure` gives, `snr_db`, or a numeric column of rirs.csv. By
            default, its network's own.
    """

    data_class = RoomDataModule
    network: RoomNetwork

    def __init__(self, targets: Sequence[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scored_rooms: list[str] = []
        self.exported: Runtime | None = None
        """If it is set, scoring takes the answers that `estimate` gives with this model, and not the network's."""

    @property
    def targets(self) -> list[Target]:
        return self.network.targets

    @property
    def settings_outside_folder(self) -> Set[str]:
        """The settings that a model folder does not store."""
        return self.training_settings | FREE_SETTINGS | {"targets"}

    @property
    def output_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @property
    def score_names(self) -> list[str]:
        return [
            f"{target.name}.{metric}"
            for target in self.targets
            for metric in (*ERRORS, "pearson")
            if target.is_logarithmic or metric != "mean_mult"
        ]

    def forward(self, audio: Tensor) -> Tensor:  # type: ignore[override]
        return self.network.to_units(self._outputs(audio))

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Give the loss of standardised outputs against standardised labels, (batch, targets). A missing one is NaN."""
        return masked_mse(outputs, labels)

    def validation_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Give the loss over all of a split's clips at once."""
        return self.loss(outputs, labels)

    def training_step(self, batch: Any) -> Tensor:
        clips = as_clips(batch, self.targets)
        outputs = self._outputs(clips.audio)
        with torch.autocast(outputs.device.type, enabled=False):
            return self.loss(outputs.float(), self.standardised_labels(clips))

    def standardised_labels(self, clips: Clips) -> Tensor:
        return self.network.standardise(label_table(clips, self.targets))

    def predict_step(self, batch: Any) -> Tensor:
        return self(audio_of(batch))

    def validation_step(self, batch: Any) -> None:
        """Collect the `_answers` for the whole clips and, in a test, for each scored length."""
        # A user's clips have no numbers, so each process counts them in a range of its own.
        clips = as_clips(batch, self.targets, first_number=self.global_rank * 2**32 + len(self.scored_rooms))
        audio, cuts = clips.audio, [self._answers(clips.audio)]
        for length_s in self.data.scored_lengths_s if self.trainer.testing else ():
            silence = audio.shape[1] - round(length_s * SAMPLE_RATE_HZ)
            cuts.append(self._answers(pad(audio[:, :-silence], (0, silence))) if silence > 0 else cuts[0])
        self.collector.update(clips.numbers, torch.stack(cuts, 1), label_table(clips, self.targets))
        self.scored_rooms += clips.rooms

    def on_validation_epoch_start(self) -> None:
        self.scored_rooms = []

    def on_test_epoch_start(self) -> None:
        self.scored_rooms = []

    def scores(self, scored: Estimates) -> dict[str, float]:
        values = scored.estimates[:, 0, 0]  # These are the whole clips' values, without their intervals.
        scored = scored._replace(estimates=or_guesses(values, self.targets) if self.exported else values)
        scores: dict[str, float] = {}
        for target, estimates, labels in zip(self.targets, scored.estimates.T, scored.labels.T, strict=True):
            if target.is_logarithmic and (labels <= 0).any():
                raise UserError(f"a label for {target.name} is {labels[labels <= 0][0]:g}, but must be positive")
            own = score(estimates, labels, target.is_logarithmic)
            scores |= {f"{target.name}/{name}": value for name, value in own.items() if value is not None}
        standardised = (self.network.standardise(torch.from_numpy(each).to(self.device)) for each in scored[1:])
        return {"loss": float(self.validation_loss(*standardised)), **scores}

    def validation_summary(self, logged: Mapping[str, Any]) -> str:
        errors = []
        for target in self.targets[:_SUMMARISED_TARGETS]:
            metric, title = ("mean_mult", "MeanMult") if target.is_logarithmic else ("mae", "mean error")
            if (value := logged.get(f"val/{target.name}/{metric}")) is not None:
                errors.append(f"{target.title} {title} {value:.2f}")
        return f"{', '.join(errors)} on {self.data.room_kind} validation rooms"

    def report(self, scored: Estimates, about: Mapping[str, Any]) -> Report:
        rows = describe_clips(self.datamodule, about["split"], scored.numbers, self.scored_rooms)
        metrics = {**about, **describe_conditions(self.datamodule, about["split"])}
        line = self.data.volume_lines.get(about["split"])
        whole, *cuts = scored.estimates.transpose(1, 2, 0, 3)  # Each is (value and bounds, clips, targets).
        values, *bounds = whole
        by_length = {length_s: cut[0] for length_s, cut in zip(self.data.scored_lengths_s, cuts, strict=False)}
        scored = scored._replace(estimates=values)
        return room_report(
            collect_results(self.targets, scored, rows, metrics, bounds=bounds, by_length=by_length, volume_line=line)
        )

    def start_from(self, config: FolderConfig, weights: Mapping[str, Tensor]) -> None:
        """Take a model folder's weights. If the targets are others, whatever does not fit them starts afresh."""
        if self.output_names == [target.name for target in config.targets]:
            self.network.set_targets(config.targets)
        else:
            own = self.network.state_dict()
            fitting = {name: each for name, each in weights.items() if name in own and own[name].shape == each.shape}
            weights = own | {name: each for name, each in fitting.items() if name.split(".")[0] not in _TARGET_LAYERS}
        self.network.load_state_dict(weights)
        self.training_data = checkpoints.TrainingData(state={"clips_seen": 0, "trained_on": config.trained_on})

    def on_train_start(self) -> None:
        super().on_train_start()
        # A target from a column of rirs.csv gets its scale and its limits from the labels.
        if any(target.limits is None for target in self.targets) and (every := self.data.rooms()):
            training = self.data.datasets["train"].planner.rooms
            self.network.set_targets([t if t.limits else fitted_to_labels(t, training, every) for t in self.targets])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint[checkpoints.KEY]["targets"] = to_plain(self.targets)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if stored := checkpoint[checkpoints.KEY].get("targets"):
            targets = [build(Target, each) for each in stored]
            if (names := [target.name for target in targets]) != self.output_names:
                raise UserError(f"the checkpoint estimates {names}, but the model now has {self.output_names}")
            self.network.set_targets(targets)

    def _answers(self, audio: Tensor) -> Tensor:
        """Give (batch, 1, targets) of estimates. An exported model adds the two ends of its intervals on that axis."""
        if not self.exported:
            return self(audio)[:, None]
        estimates = estimate_many(list(audio.cpu().numpy()), SAMPLE_RATE_HZ, model=self.exported)
        return torch.from_numpy(answer_table(estimates, self.targets)).to(audio.device)

    def _outputs(self, audio: Tensor) -> Tensor:
        outputs, shape = self.network.outputs(audio), (len(audio), len(self.targets))
        if outputs.shape != shape:  # A loss would broadcast it, and silently learn nonsense.
            raise UserError(
                f"{type(self.network).__name__}.outputs gives the shape {tuple(outputs.shape)}, but must give "
                f"(batch, targets), which is {shape} here"
            )
        return outputs
