"""Training an estimator's mode readers. They need only the bass and an RT60, so they learn apart from the rest."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from roomacoustics.data.banks.generated import HUMS
from roomacoustics.data.bass import BassClip, BassClips
from roomacoustics.data.leaks import marks_of_rooms
from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.sources import simulated_rooms
from roomacoustics.errors import require
from roomacoustics.estimator.mode_readers import ModeReaders
from roomacoustics.estimator.ripple import ripple_sums
from roomacoustics.support.console import with_progress
from roomacoustics.targets import RT60, VOLUME
from roomacoustics.training.estimator import SpreadModule
from roomacoustics.training.losses import laplace_losses, with_label_errors
from roomacoustics.training.schedules import linear_schedule

_READERS = 4
_MEASURED_SHARE = 0.25
_BATCH_SIZE = 96
_NEW_CLIPS_PER_STEP = 18
_KEPT_STEPS = 1600
_WITHOUT_SPEECH_SHARE = 0.04


class _Examples(NamedTuple):
    ripple_sums: Tensor
    log_volumes: Tensor
    log_rt60s: Tensor
    volume_spreads: Tensor


def add_mode_readers(module: Any, data: Any, steps: int) -> None:
    """Give an estimator new readers, which are trained on the training split and on simulated rooms."""
    can_read = isinstance(module, SpreadModule) and {VOLUME.name, RT60.name} <= set(module.output_names)
    require(can_read, "--reader_steps is for an estimator that has learnt volume_m3 and rt60_s")
    require(isinstance(data, RoomDataModule), "--reader_steps needs a corpus as --data.root")
    sources = data.recipe.sources(["train"])["train"]
    sources = replace(sources, noises=sources.noises + HUMS.bank("train"))
    clips = BassClips(sources, simulated_rooms(data.recipe.simulation, "train"), _MEASURED_SHARE if data.root else 0)
    # The corpus may be another than the network's own, and its rooms must not be scored either.
    state = {"clips_seen": module.clips_seen, "trained_on": []} | module.training_data.state
    trained_on = sorted({*state["trained_on"], *marks_of_rooms(sources.rooms)})
    module.training_data = replace(module.training_data, state=state | {"trained_on": trained_on})
    data.load_state_dict(module.training_data.state)
    module.network.mode_readers = train_readers(clips, steps)
    module.hparams["mode_readers"] = _READERS


def train_readers(clips: BassClips, steps: int, count: int = _READERS) -> ModeReaders:
    torch.manual_seed(0)
    readers = ModeReaders(count).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(readers.parameters(), lr=4e-3, weight_decay=0.05, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: linear_schedule(step, steps))
    for batch in with_progress(_batches(clips, steps), "Training the mode readers", steps):
        optimizer.zero_grad()
        _loss(readers, batch).backward()
        optimizer.step()
        scheduler.step()
    return readers.requires_grad_(False).eval()


def _loss(readers: ModeReaders, batch: _Examples) -> Tensor:
    # The estimator's RT60 is off by 7 to 40% from speech, and by more from music, which has no ripple to read.
    has_speech = torch.rand_like(batch.log_rt60s) > _WITHOUT_SPEECH_SHARE
    errors = torch.where(has_speech, 0.03, 0.07) * 5 ** torch.rand_like(batch.log_rt60s)
    log_rt60s = batch.log_rt60s + errors * torch.randn_like(errors)
    centres, spreads = readers(batch.ripple_sums * has_speech, log_rt60s, errors)
    return laplace_losses(centres - batch.log_volumes, with_label_errors(spreads, batch.volume_spreads)).mean()


def _batches(clips: BassClips, steps: int) -> Iterator[_Examples]:
    """Draw batches from the latest clips. Each serves several times, since making it costs the most."""
    kept = deque[_Examples](maxlen=_KEPT_STEPS * _NEW_CLIPS_PER_STEP)
    for step in range(steps):
        first = step * _NEW_CLIPS_PER_STEP
        kept.extend(_example(clips[number]) for number in range(first, first + _NEW_CLIPS_PER_STEP))
        chosen = [kept[place] for place in torch.randint(len(kept), [_BATCH_SIZE]).tolist()]
        yield _Examples(*map(torch.stack, zip(*chosen, strict=True)))


def _example(clip: BassClip) -> _Examples:
    labels = torch.tensor([[clip.log_volume], [clip.log_rt60], [clip.volume_spread]])
    return _Examples(ripple_sums(torch.from_numpy(clip.windows)).sum(0), *labels)
