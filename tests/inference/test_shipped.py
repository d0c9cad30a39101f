"""The models that come with the package, by name. test_model_card.py holds them to their stated errors."""

import json
import shutil
from pathlib import Path

import pytest
import soundfile
import torch
import yaml
from helpers import PROJECT, RATE, SMALL, load, only, read_csv, talk_in_room

import roomacoustics
from roomacoustics.inference.folder import read_folder
from roomacoustics.inference.shipped import SHIPPED
from roomacoustics.networks.ast import SpectrogramTransformer

BASELINES = [name for name in SHIPPED if name != "bundled"]
TAKING_A_NAME = ["estimate talk.wav --model {}", "fit --init_from {}", "test --ckpt_path {}", "export {} exported"]
TALK = talk_in_room(0.6)


@pytest.fixture
def estimated(cli):
    soundfile.write("talk.wav", TALK, RATE, "FLOAT")
    return lambda *flags: json.loads(cli("estimate", "talk.wav", "--json", *flags).out)


def test_every_baselines_folder_has_a_name_and_together_they_are_under_20_mb():
    folder = PROJECT / "roomacoustics/baselines"
    assert {path.name for path in folder.iterdir()} == set(BASELINES)
    assert sum(path.stat().st_size for path in folder.glob("*/*")) < 20e6


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_has_the_settings_of_its_config(name):
    config, (stored, _) = yaml.safe_load(only(PROJECT.glob(f"configs/{name}_tuned*")).read_text()), read_folder(name)
    given, budget = config["model"]["init_args"], config["data"]["clips_per_epoch"] * config["trainer"]["max_epochs"]
    shared = given.keys() & stored.settings.keys()
    assert shared
    assert {key: given[key] for key in shared} == {key: stored.settings[key] for key in shared}
    assert (stored.architecture, stored.calibrated_on) == (config["model"]["class_path"], "measured")
    assert budget / 2 < stored.clips_seen <= budget


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_estimates_scores_and_trains_further_without_a_download(cli, corpus, estimated, monkeypatch, name):
    monkeypatch.delattr(SpectrogramTransformer, "load_imagenet_weights")
    rt60_s = estimated("--model", name)["rt60_s"]
    assert rt60_s["low"] < 0.6 < rt60_s["high"]
    assert roomacoustics.estimate(TALK, RATE, model=name).rt60_s.value == pytest.approx(rt60_s["value"], rel=1e-3)
    metrics = json.loads(cli("test", "--ckpt_path", name, "--data.root", corpus, *SMALL, "--json").out)
    assert (metrics["name"], metrics["rt60_s"]["answered"]) == (name, 1)
    cli("fit", "--init_from", name, "--data.root", corpus, *SMALL, "--model.learning_rate", 0)
    trained = load(only(Path("runs").glob("*/checkpoints/last.ckpt")))["state_dict"]
    for key, weight in roomacoustics.load_model(name).network.named_parameters():
        assert torch.equal(trained[f"network.{key}"], weight)


@pytest.mark.parametrize(("name", "other"), [("bundled", "cnn"), ("cnn", "bundled")])
def test_a_folder_of_the_same_name_comes_first_but_never_replaces_the_default(estimated, name, other):
    default, expected = estimated(), estimated("--model", other)
    assert estimated("--model", name) != expected
    shutil.copytree(SHIPPED[other], name)
    assert estimated("--model", name) == expected
    assert estimated() == default


def test_a_folder_of_the_same_name_is_not_scored_as_if_it_were_the_shipped_model(cli, estimated):
    Path("truth.csv").write_text("path,room,rt60_s\ntalk.wav,den,0.6\n")
    command = ["test", "--ckpt_path", "cnn", "--recordings", "truth.csv", "--json"]
    assert json.loads(cli(*command).out)["checkpoint"] == "cnn"
    shutil.copytree(SHIPPED["crnn"], "cnn")
    outcome = cli(*command)
    assert json.loads(outcome.out)["checkpoint"] == "./cnn"
    assert "Scoring ./cnn" in outcome.err


@pytest.mark.parametrize("command", TAKING_A_NAME)
@pytest.mark.parametrize("typed", ["./cnn", "cnm"])
def test_a_path_never_means_a_shipped_model_and_a_mistyped_name_gets_the_list(cli, estimated, command, typed):
    assert "the shipped models are bundled, cnn" in cli(*command.format(typed).split(), check=False).refusal()


@pytest.mark.parametrize("command", TAKING_A_NAME)
@pytest.mark.parametrize("make", [Path.mkdir, Path.touch])
def test_a_file_or_folder_without_a_model_is_said_to_hide_the_shipped_one(cli, estimated, command, make):
    make(Path("cnn"))
    assert "hides the shipped model" in cli(*command.format("cnn").split(), check=False).refusal()


@pytest.mark.parametrize("flag", ["--init_from", "--model"])
def test_a_model_that_is_named_by_another_commands_flag_is_not_passed_over(cli, flag):
    assert "as --ckpt_path cnn" in cli("test", flag, "cnn", check=False).refusal(2)


def test_a_report_blames_a_model_without_octaves_and_not_the_recording(cli, estimated):
    command = ["report", "talk.wav", "--use", "classroom", "--dimensions", "8x7x3", "--json"]
    told = cli(*command, "--model", "cnn", check=False).out
    assert "has not learnt the octaves" in told
    assert "Measure with a sweep" not in told
    assert "octave" not in json.dumps(json.loads(cli(*command, check=False).out)["sources"])


def test_a_table_names_a_shipped_model_and_leads_to_a_folder_of_that_name(cli, estimated):
    Path("tables").mkdir()
    command = ["estimate", "talk.wav", "--model", "cnn", "--csv", "tables/rooms.csv", "--resume"]
    cli(*command)
    cli(*command)
    shutil.copytree(SHIPPED["bundled"], "cnn")
    cli(*command)
    assert [row["model"] for row in read_csv(Path("tables/rooms.csv"))] == ["cnn", "../cnn"]
