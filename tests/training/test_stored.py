"""What a released version stored must open in every later one."""

import copy
import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import PROJECT, SMALL, load, only

from roomacoustics import estimate
from roomacoustics.studies.classification.model import load_classifier
from roomacoustics.studies.quality.network import load_quality_model
from roomacoustics.training.architectures import CNN, Estimator
from roomacoustics.training.runs.checkpoints import read_checkpoint

FORMAT_1 = PROJECT / "tests/stored/format_1.ckpt"


def test_a_format_1_checkpoint_gives_the_estimates_that_it_gave_when_stored():
    model = CNN.load_from_checkpoint(FORMAT_1, weights_only=True).eval()
    chirp = torch.tensor(np.sin(np.arange(64_000) ** 1.5 / 1000))
    assert model(chirp[None])[0].tolist() == pytest.approx([1003.9671, 0.9543], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "targets", "expected"),
    [
        ("format_1_estimator", ["volume_m3", "rt60_s"], [554.3, 13.712, 22407.0, 0.96638, 0.1917, 4.8716]),
        ("format_1_cnn", ["volume_m3", "rt60_s"], [1004.0, 16.681, 60426.0, 0.95429, 0.16398, 5.5537]),
        ("format_2_cnn", ["edt_s", "snr_db"], [0.59121, 0.2952, 1.184, 21.678, -12.059, 55.415]),
        ("format_2_graph", ["volume_m3", "rt60_s"], [750.85, 16.288, 34613.0, 0.88719, 0.14805, 5.3164]),
    ],
)
def test_a_model_folder_gives_the_estimates_that_it_gave_when_stored(name, targets, expected):
    if name.endswith("graph"):
        pytest.importorskip("onnxruntime")
    samples = np.arange(100_000)
    warble = np.sin(samples**1.5 / 1000) * np.sin(samples / 1000) ** 4 + 0.01 * np.sin(samples**2.0)
    result = estimate(warble, 16_000, model=PROJECT / "tests/stored" / name)
    assert [value for each in targets for value in astuple(result.interval(each))] == pytest.approx(expected, rel=2e-3)


def test_a_format_2_checkpoint_gives_its_estimates_and_resumes_with_its_scheduler(cli):
    path = PROJECT / "tests/stored/format_2.ckpt"
    model = Estimator.load_from_checkpoint(path, weights_only=True).eval()
    chirp = torch.tensor(np.sin(np.arange(64_000) ** 1.5 / 1000))
    assert model(chirp[None])[0].tolist() == pytest.approx([0.6568, 15.155], rel=1e-3)
    cli("fit", "--ckpt_path", path, "--trainer.max_epochs", 2)
    resumed = load(only(Path("runs").glob("*/checkpoints/last.ckpt")))
    assert resumed["roomacoustics"]["clips_seen"] == 16
    assert resumed["optimizer_states"][0]["param_groups"][0]["lr"] == pytest.approx(1e-5)


def test_a_format_1_checkpoint_resumes_and_tests(cli):
    cli("fit", "--ckpt_path", FORMAT_1, "--trainer.max_epochs", 2)
    assert load(only(Path("runs").glob("*/checkpoints/last.ckpt")))["global_step"] == 20
    assert json.loads(cli("test", "--ckpt_path", FORMAT_1, "--json").out)["clips_seen"] == 20


@pytest.mark.parametrize(
    ("name", "setting", "value"), [("cnn", "filters", "[8, 8, 8, 8, 8, 8]"), ("estimator", "textures", "true")]
)
def test_a_format_1_folder_refuses_a_newer_setting_that_contradicts_it(cli, name, setting, value):
    outcome = cli("test", "--ckpt_path", FORMAT_1.parent / f"format_1_{name}", f"--model.{setting}", value, check=False)
    assert f"model.{setting} is" in outcome.refusal(2)


@pytest.mark.parametrize(("name", "value"), [("muon", "true"), ("filters", "[8, 8, 8, 8, 8, 8]")])
def test_a_format_1_checkpoint_refuses_a_newer_setting_that_contradicts_it(cli, name, value):
    outcome = cli("fit", "--ckpt_path", FORMAT_1, "--trainer.max_epochs", 2, f"--model.{name}", value, check=False)
    assert f"model.{name} is" in outcome.err


def test_a_format_1_estimator_resumes_with_the_very_step_that_its_own_optimiser_took(cli):
    path = PROJECT / "tests/stored/format_1_estimator.ckpt"
    model = Estimator.load_from_checkpoint(path, weights_only=True).eval()
    chirp = torch.tensor(np.sin(np.arange(64_000) ** 1.5 / 1000))
    assert model(chirp[None])[0, :5].tolist() == pytest.approx([488.39, 0.69872, 8.2663, 11.664, 0.89265], rel=1e-3)

    optimizer, before = model.default_optimizer(), copy.deepcopy(model.state_dict())
    optimizer.load_state_dict(read_checkpoint(path)["optimizer_states"][0])
    for weight in model.parameters():
        weight.grad = 1e-4 * torch.sin(torch.arange(weight.numel()) ** 2.0).reshape(weight.shape)
    optimizer.step()
    steps = {name: (weight - before[name]).flatten()[:4].tolist() for name, weight in model.state_dict().items()}
    assert steps["network.head.bias"] == pytest.approx([0.0072657, 0.0059243, 0.0026379, -0.005903], rel=1e-3)
    # Some CPUs orthogonalise in bfloat16.
    assert steps["network.body.summary.1.weight"] == pytest.approx([0.00155, -0.00185, 0.00216, 0.00119], abs=3e-4)

    cli("fit", "--ckpt_path", path)
    assert load(only(Path("runs").glob("*/checkpoints/last.ckpt")))["roomacoustics"]["clips_seen"] == 24


def test_a_format_1_classifier_gives_the_probabilities_that_it_gave_when_stored():
    samples = np.arange(20_000)
    beeps = np.sin(0.6 * samples) * np.sin(samples / 800) ** 2 + 0.03 * np.sin(samples**2.0)
    classifier = load_classifier(PROJECT / "tests/stored/format_1_classifier")
    assert classifier.classify("beeps", [beeps.astype(np.float32)]) == pytest.approx(
        {"beep": 0.448, "whistle": 0.32, "hum": 0.233}, abs=5e-3
    )


def test_a_model_folder_scores_as_its_checkpoint_does(cli, corpus):
    flags = ["--data.root", corpus, *SMALL, "--json"]
    sources = (FORMAT_1, PROJECT / "tests/stored/format_1_cnn")
    checkpoint, folder = (json.loads(cli("test", "--ckpt_path", each, *flags).out) for each in sources)
    assert (folder["clips_seen"], folder["rt60_s"]["mse"]) == (20, pytest.approx(checkpoint["rt60_s"]["mse"], 1e-3))
    assert "--init_from" in cli("fit", "--ckpt_path", "bundled", check=False).refusal(2)


def test_a_format_1_quality_model_gives_the_score_that_it_gave_when_stored():
    samples = np.arange(48_000)
    chirp, hiss = (torch.tensor(np.sin(phases))[None] for phases in (samples**1.5 / 1000, samples**2.0))
    network = load_quality_model(PROJECT / "tests/stored/format_1_quality")
    assert float(network(chirp, chirp + 0.01 * hiss)) == pytest.approx(2.9325, abs=2e-3)


@pytest.mark.parametrize(
    "class_path",
    [
        "roomacoustics.training.architectures.CRNN",
        "roomacoustics.training.clarity.Clarity",
        "roomacoustics.training.estimator.Estimator",
        "roomacoustics.studies.room_probe.RoomProbe",
        "roomacoustics.studies.classification.module.Classifier",
        "roomacoustics.studies.quality.module.Quality",
    ],
)
def test_a_stored_config_names_its_class_as_a_new_one_does(cli, class_path):
    # A sweep finds its finished trials by this path, and `compare` pools runs by it.
    timer = {"class_path": "roomacoustics.training.budget.CoreTimer", "init_args": {"minutes": 1}}
    Path("config.yaml").write_text(yaml.safe_dump({"model": class_path, "trainer": {"callbacks": [timer]}}))
    config = yaml.safe_load(cli("fit", "--config", "config.yaml", "--print_config").out)
    assert (config["model"]["class_path"], config["trainer"]["callbacks"]) == (class_path, [timer])
