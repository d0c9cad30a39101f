"""How a `SoundNetwork` is set and trained, whatever it is asked."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from roomacoustics.features.representation import RepresentationSettings
from roomacoustics.studies.networks import ImageNetwork, SoundNetwork
from roomacoustics.training.adam import AdamModule, Schedule

NETWORK_SETTINGS = ("features", "channels", "kernel", "dense", "backbone", "dropout", "mask_share")


class SoundModule(AdamModule):
    """A subclass puts a head on `network`.

    Args:
        features: The front end.
        channels: The filters of each of the small CNN's convolutions.
        kernel: The height and width of their kernels.
        dense: The widths of the dense layers after them.
        backbone: Any timm network, in place of the small CNN.
        pretrained: Start from the backbone's ImageNet weights.
        dropout: The share of the embedding that training drops.
        mask_share: Training blanks two spans of rows and two of frames, each of up to this share.
        learning_rate: Adam's initial rate, or its peak under the cosine and timed schedules.
        weight_decay: Adam's L2 penalty.
        schedule: `plateau` halves the rate when validation stalls. `cosine` warms up, then falls to zero by
            the last step, and `timed` does so by `trainer.max_time`.
        plateau_patience: Validations without a gain before the rate is halved.
    """

    def __init__(
        self,
        features: RepresentationSettings = RepresentationSettings(),
        channels: Sequence[int] = (16, 32, 32),
        kernel: int = 3,
        dense: Sequence[int] = (64,),
        backbone: str | None = None,
        pretrained: bool = True,
        dropout: float = 0.2,
        mask_share: float = 0.0,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "cosine",
        plateau_patience: int = 4,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        # Checkpoints hold primitives alone.
        self.hparams["features"] = dict(features) if isinstance(features, Mapping) else asdict(features)
        self.require_rates()
        self.network = SoundNetwork(**{name: self.hparams[name] for name in NETWORK_SETTINGS})

    def on_fit_start(self) -> None:
        if isinstance(self.network.body, ImageNetwork) and self.wants_pretrained_weights:
            self.network.body.load_imagenet_weights()
