"""Callbacks that break a training run at a chosen moment."""

import json
import os
import signal
import time
from pathlib import Path

import torch
from lightning import Callback


class Crash(Exception):
    pass


class CrashAt(Callback):
    """Raise at the `count`th of the moments at which a run's state changes."""

    def __init__(self, count: int):
        self.count = count

    def moment(self, *_):
        self.count -= 1
        if not self.count:
            self.strike()

    def strike(self):
        raise Crash

    on_train_batch_start = on_validation_start = on_train_epoch_end = moment


class KillAt(CrashAt):
    def strike(self):
        os.kill(os.getpid(), signal.SIGKILL)


class TerminateAt(CrashAt):
    def strike(self):
        os.kill(os.getpid(), signal.SIGTERM)


class TerminateGroupAt(CrashAt):
    def strike(self):
        os.killpg(0, signal.SIGTERM)
        time.sleep(0.5)  # A worker that the signal kills has died by then.


class KillWhileSaving(CrashAt):
    def strike(self):
        def save_half(checkpoint, file):
            file.write(b"half a checkpoint")
            file.flush()
            os.kill(os.getpid(), signal.SIGKILL)

        torch.save = save_half


class SpoilClip(Callback):
    def __init__(self, number: int):
        self.number = number

    def on_train_batch_start(self, trainer, module, batch, index):
        batch.audio[batch.numbers == self.number] = float("nan")


class Witness(Callback):
    """Write down each batch. Rank 1 loses its volume labels."""

    def __init__(self, folder: str):
        self.folder = Path(folder)

    def on_train_batch_start(self, trainer, module, batch, index):
        if trainer.global_rank == 1:
            batch.labels["volume_m3"][:] = float("nan")
        with (self.folder / f"{trainer.world_size}-{trainer.global_rank}.jsonl").open("a") as file:
            for number, audio in zip(batch.numbers.tolist(), batch.audio, strict=True):
                print(json.dumps([number, audio[:4].tolist()]), file=file)
