"""What every data module shares: an endless stream of numbered training clips, and fixed scored ones."""

from typing import Any, ClassVar

import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler, Sampler

from roomacoustics.data.chain import Chain
from roomacoustics.data.sampler import StreamSampler
from roomacoustics.data.workers import worker_options
from roomacoustics.errors import require

SPLITS_OF_STAGE = {"fit": ("train", "val", "test"), "validate": ("val",), "test": ("test",)}


class StreamDataModule(LightningDataModule):
    """A subclass fills `datasets` in `setup`. Each has a length, and gives whole batches through `__getitems__`."""

    validation_settings: ClassVar[tuple[str, ...]]
    """Those that decide the validation clips."""

    def __init__(self, batch_size: int, clip_s: float, chain: Chain, workers: int | None, seed: int | None) -> None:
        super().__init__()
        require((workers or 0) >= 0 and (seed or 0) >= 0, "data.workers and data.seed must not be negative")
        self.batch_size = batch_size
        self.clip_s = clip_s
        self.chain = chain
        self.workers = workers
        self.seed = torch.initial_seed() if seed is None else seed
        self.clips_seen = 0
        self.trained_on: set[str] = set()
        """Fingerprints of what must never be scored."""
        self.datasets: dict[str, Any] = {}

    @property
    def tags(self) -> dict[str, str]:
        """What W&B is told beside the config."""
        return {}

    def check_sources(self) -> list[str]:
        """Refuse what `setup` would, as far as that needs no decoding. Gives a hash of each manifest and file."""
        raise NotImplementedError

    def finish_batch(self, batch: Any) -> Any:
        """The device's half of making a batch. What it gives has `audio`, `labels` and `numbers`."""
        raise NotImplementedError

    def describe_training_clip(self, number: int) -> str:
        raise NotImplementedError

    def refuse_leaks(self) -> None:
        """Refuse a scored split that holds any of `trained_on`."""
        raise NotImplementedError

    def training_audio(self, count: int) -> Tensor:
        return self.finish_batch(self.datasets["train"].__getitems__(range(count))).audio

    def train_dataloader(self) -> DataLoader:
        clips = self.datasets["train"]
        return self._loader(clips, StreamSampler(clips, self.batch_size, *self._place(), lambda: self.clips_seen))

    def val_dataloader(self) -> DataLoader:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> DataLoader:
        return self._evaluation_loader("test")

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if self.trainer and self.trainer.training:
            self.clips_seen += self.batch_size * self.trainer.world_size
        return self.finish_batch(batch)

    def state_dict(self) -> dict[str, Any]:
        return {"clips_seen": self.clips_seen, "trained_on": sorted(self.trained_on)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.clips_seen = state_dict["clips_seen"]
        self.trained_on.update(state_dict["trained_on"])
        self.refuse_leaks()

    def _place(self) -> tuple[int, int]:
        """How many processes there are, and which one this is."""
        return (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)

    def _evaluation_loader(self, split: str) -> DataLoader:
        # This pads the processes to equal shares. The metrics drop the repeats by clip number.
        clips = self.datasets[split]
        return self._loader(clips, DistributedSampler(clips, *self._place(), shuffle=False))

    def _loader(self, clips: Any, sampler: Sampler) -> DataLoader:
        options = worker_options(self.workers, self.trainer)
        return DataLoader(clips, self.batch_size, sampler=sampler, collate_fn=_as_batch, **options)


def _as_batch(batch: Any) -> Any:
    """Batches come ready made."""
    return batch
