"""What a released version stored must open in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import PROJECT, load, only

from roomacoustics.training.architectures import CNN

FORMAT_1 = PROJECT / "tests/stored/format_1.ckpt"


def test_a_format_1_checkpoint_gives_the_estimates_that_it_gave_when_stored():
    model = CNN.load_from_checkpoint(FORMAT_1, weights_only=True).eval()
    chirp = torch.tensor(np.sin(np.arange(64_000) ** 1.5 / 1000))
    assert model(chirp[None])[0].tolist() == pytest.approx([1003.9671, 0.9543], rel=1e-3)


def test_a_format_1_checkpoint_resumes_and_tests(cli):
    cli("fit", "--ckpt_path", FORMAT_1, "--trainer.max_epochs", 2)
    assert load(only(Path("runs").glob("*/checkpoints/last.ckpt")))["global_step"] == 20
    assert json.loads(cli("test", "--ckpt_path", FORMAT_1, "--json").out)["clips_seen"] == 20
