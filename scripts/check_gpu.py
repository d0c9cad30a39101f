"""Check that the CPU and the GPU give the same features and loss, then time the AST's training on the GPU.

Each timing goes to stderr as it is made, and all the figures to stdout at the end.
`--device cpu` runs the same code under bfloat16 autocast, to exercise it where there is no GPU.
"""

import argparse
import copy
import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.utilities import move_data_to_device
from lightning.pytorch.callbacks import LambdaCallback
from torch.utils.flop_counter import FlopCounterMode

from roomacoustics.data.banks.generated import Simulation
from roomacoustics.data.mixing import Ingredients, mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.training.architectures import AST
from roomacoustics.training.callbacks import LossWatch, SeedEachStep
from roomacoustics.training.hardware import best_precision
from roomacoustics.training.task import Compiling

WARM_UP_STEPS = 5  # CUDA graphs are recorded in the steps after the first.
MODES: dict[str, Compiling] = {"eager": False, "graphs": "graphs", "compiled": True}
TOLERANCES = {"level_difference": 1e-2, "share_of_phases_differing": 1e-3, "loss_difference": 1e-3}
TOLERANCES["mixed_precision_loss_difference"] = 5e-2


def now_s(device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    return time.perf_counter()


def half_dtype(device: torch.device) -> torch.dtype:
    return torch.float16 if best_precision(device.type, training=True) == "16-mixed" else torch.bfloat16


@torch.no_grad()
def differences(model: AST, batch: Ingredients, device: torch.device) -> dict[str, float]:
    here, there = mix(batch), mix(move_data_to_device(batch, device))
    twin, bands = copy.deepcopy(model).to(device), model.network.front_end.settings.bands
    loss = model.training_step(here).item()
    with torch.autocast(device.type, half_dtype(device)):
        apart = (twin.network.front_end(there.audio).cpu() - model.network.front_end(here.audio)).abs()
        mixed_loss = twin.training_step(there).item()
    return {
        "level_difference": apart[:, :bands].max().item(),
        "share_of_phases_differing": (apart[:, bands:] > 1e-2).float().mean().item(),
        "loss_difference": abs(twin.training_step(there).item() / loss - 1),
        "mixed_precision_loss_difference": abs(mixed_loss / loss - 1),
    }


def matmul_flop_per_s(device: torch.device) -> float:
    size = 8192 if device.type == "cuda" else 256
    matrix = torch.randn(size, size, device=device, dtype=half_dtype(device))
    for calls in (WARM_UP_STEPS, 20):
        start_s = now_s(device)
        for _ in range(calls):
            torch.mm(matrix, matrix)
    return 2 * size**3 * calls / (now_s(device) - start_s)


def training_flop_per_clip(backbone: str) -> float:
    network = AST(backbone, pretrained=False).network.body.to("meta")
    with FlopCounterMode(display=False) as counter:
        network(torch.empty(1, 30, 1997, device="meta")).sum().backward()
    return counter.get_total_flops()


def clips_per_s(model: AST, data: RoomDataModule, device: torch.device, steps: int) -> float:
    """Time real training, in which every clip is cut, mixed and featurised on the way."""
    ends_s = []

    def note_time(trainer: Trainer, *_: object) -> None:
        if trainer.global_step in (WARM_UP_STEPS, trainer.max_steps):
            ends_s.append(now_s(device))

    Trainer(
        accelerator=device.type,
        devices=1,
        precision="16-mixed" if half_dtype(device) == torch.float16 else "bf16-mixed",
        max_steps=WARM_UP_STEPS + steps,
        limit_val_batches=0,
        callbacks=[SeedEachStep(), LossWatch(), LambdaCallback(on_train_batch_end=note_time)],
        barebones=True,
    ).fit(model, data)
    return data.batch_size * steps / (ends_s[1] - ends_s[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, help="a corpus folder; by default the built-in corpus")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--backbone", default="vit_base_patch16_224")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 64, 128])
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--rooms", type=int, default=200, help="simulated ones")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    arguments = parser.parse_args()
    device, backbone, steps = arguments.device, arguments.backbone, arguments.steps
    if device.type == "cuda" and not torch.cuda.is_available():
        raise SystemExit("error: no CUDA device; --device cpu exercises the same code")

    torch.manual_seed(0)
    simulation = Simulation(arguments.rooms)
    data = RoomDataModule(arguments.root, simulation=simulation)
    data.setup("fit")
    figures: dict[str, Any] = {"device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"}
    figures |= differences(AST(backbone, pretrained=False), data.datasets["train"].batch(range(4)), device)
    if failed := {name: figures[name] for name, limit in TOLERANCES.items() if not figures[name] <= limit}:
        raise SystemExit(f"error: the CPU and {device} disagree: {failed}")

    peak, per_clip = matmul_flop_per_s(device), training_flop_per_clip(backbone)
    figures |= {"matmul_tflop_per_s": peak / 1e12, "gflop_per_clip": per_clip / 1e9}
    for batch_size, mode in itertools.product(arguments.batch_sizes, arguments.modes):
        torch.compiler.reset()
        name, start_s = f"batch_{batch_size}_{mode}", time.perf_counter()
        data = RoomDataModule(arguments.root, batch_size, clips_per_epoch=10**7, simulation=simulation)
        try:
            rate = clips_per_s(AST(backbone, pretrained=False, compile=MODES[mode]), data, device, steps)
            start_up_s = time.perf_counter() - start_s - batch_size * steps / rate
            figures[name] = {"clips_per_s": rate, "share_of_matmul": rate * per_clip / peak, "start_up_s": start_up_s}
            print(name, figures[name], file=sys.stderr)
        except torch.OutOfMemoryError:
            figures[name] = "out of memory"
            break
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
