"""The real W&B client, offline or against a loopback port."""

import json
import socket
import struct
from pathlib import Path

import pytest
import wandb
from helpers import only, small_fit
from wandb.proto.wandb_internal_pb2 import Record

from roomacoustics.training.tracking import Tracking, choose_mode


@pytest.fixture(autouse=True)
def default_mode(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    yield
    wandb.teardown()


def records(path):
    """A .wandb file is a LevelDB log: blocks of 32 KiB, in which each fragment has a header of 7 bytes."""
    data, position, payload = path.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (room := -position % 32768) < 7:
            position += room
        _, length, kind = struct.unpack_from("<IHB", data, position)
        payload += data[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield Record.FromString(payload)
            payload = b""


def logged(path):
    """The run's config, and the keys of its history."""
    found = list(records(path))
    config = {item.key: json.loads(item.value_json) for record in found for item in record.run.config.update}
    return config, {item.key or item.nested_key[0] for record in found for item in record.history.item}


def test_an_offline_run_gets_the_config_curves_metrics_and_figures_but_no_audio(cli, corpus):
    cli(*small_fit(corpus))
    cli("test")
    fit, test = sorted(Path("runs").glob("*/wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime)
    config, keys = logged(fit)
    assert config["model"]["init_args"]["features"]["bands"] == 12
    assert (config["data"]["batch_size"], config["trainer"]["max_epochs"], config["rooms"]) == (
        2,
        1,
        "measured",
    )
    assert {"train/loss", "train/learning_rate", "val/loss", "val/rt60_s/mean_mult"} <= keys
    assert {"test/volume_m3/mean_mult", "test/rt60_s/confusion"} <= logged(test)[1]
    assert not list(Path().rglob("*.wav"))
    assert [path.name for path in Path().iterdir()] == ["runs"]


def test_audio_is_logged_when_asked_for(cli, corpus):
    cli(*small_fit(corpus, "--wandb.audio_clips", 2))
    assert len(list(Path("runs").glob("*/wandb/offline-run-*/files/media/audio/**/*.wav"))) == 2


def test_it_is_online_only_for_a_user_who_has_logged_in(monkeypatch, tmp_path):
    assert choose_mode(Tracking()) == choose_mode(Tracking(mode="online")) == "offline"
    (tmp_path / "netrc").write_text("machine api.wandb.ai\n  login user\n  password " + "0" * 40)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert choose_mode(Tracking()) == "online"
    monkeypatch.setenv("WANDB_MODE", "offline")
    assert choose_mode(Tracking()) == "offline"


def test_a_server_that_never_answers_gives_an_offline_run(cli, corpus, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{mute.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        assert "so this run is offline" in cli(*small_fit(corpus, "--wandb.timeout_s", 2)).err
    assert "val/loss" in logged(only(Path("runs").glob("*/wandb/offline-run-*/*.wandb")))[1]
