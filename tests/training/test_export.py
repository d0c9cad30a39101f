"""Model folders: export, calibration, ONNX and fine-tuning."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import soundfile
import torch
from helpers import RATE, SMALL, load, only, replace_in, small_fit, talk_in_room

import roomacoustics
from roomacoustics.data.volume_line import fit_line
from roomacoustics.inference.shipped import BUNDLED
from roomacoustics.training.config.classes import module_class
from roomacoustics.training.export.calibrating import covering_quantile
from roomacoustics.training.export.volume_calibration import (
    blend_errors,
    line_with_each_room_left_out,
    lopsided_half_width,
)

TALK = talk_in_room(0.6, seconds=14).astype(np.float32)
HISS = np.random.default_rng(0).standard_normal(30 * RATE)
RUNS = {
    "CNN": ["--config", "quickstart.yaml"],
    "CRNN": ["--config", "crnn_tuned_joint.yaml", "--model.joint", "false", "--checkpoints.monitor", "val/loss"],
    "AST": ["--config", "ast_hour_joint.yaml", "--model.pretrained", "false", "--model.depth", "1"],
}


def best_checkpoint():
    return max(Path("runs").glob("*/checkpoints/best.ckpt"), key=lambda path: path.stat().st_mtime_ns)


def assert_graph_agrees(graph, model):
    session = onnxruntime.InferenceSession(graph)
    assert session.get_modelmeta().custom_metadata_map["targets"].split(",") == [
        target.name for target in model.targets
    ]
    for batch, samples in [(1, RATE), (3, 4 * RATE), (1, 4 * RATE + 1), (2, 12 * RATE + 77)]:
        waveform = np.stack([TALK[1000 * row :][:samples] for row in range(batch)])
        outputs = session.run(["value", "low", "high"], {"waveform": waveform})
        np.testing.assert_allclose(outputs, torch.stack(model(torch.from_numpy(waveform))), 2e-3, 2e-3, equal_nan=False)
    assert np.isnan(session.run(["value"], {"waveform": np.zeros((1, RATE), np.float32)})).all()


def test_the_bundled_model_runs_under_onnxruntime(cli):
    cli("export", "bundled", "model", "--onnx")
    assert_graph_agrees("model/model.onnx", roomacoustics.load_model())
    assert str(BUNDLED.parent).encode() not in Path("model/model.onnx").read_bytes()


@pytest.mark.parametrize("architecture", RUNS)
def test_a_papers_model_exports_and_estimates_as_its_checkpoint_does(cli, corpus, architecture):
    cli("fit", *RUNS[architecture], "--data.root", corpus, *SMALL)
    assert "Fewer than 10 rooms" in cli("export", best_checkpoint(), "model", "--onnx").err
    soundfile.write("talk.wav", TALK[: 4 * RATE], RATE, "FLOAT")
    answer = json.loads(cli("estimate", "talk.wav", "--model", "model", "--json").out)
    module = module_class(architecture).load_from_checkpoint(best_checkpoint(), weights_only=True).eval()
    expected = module(torch.from_numpy(TALK[: 4 * RATE])[None])[0].tolist()
    assert [answer[target]["value"] for target in module.output_names] == pytest.approx(expected, rel=2e-3)
    assert (answer["c50_db"], answer["rt60_bands_s"]) == (None, None)
    assert "Volume" in cli("estimate", "talk.wav", "--model", "model", "--timeline", "--plot").out
    assert roomacoustics.estimate(HISS, RATE, model="model").status == "no_source"
    assert_graph_agrees("model/model.onnx", roomacoustics.load_model("model"))


def test_a_clarity_network_exports_under_the_projects_own_names(cli, corpus):
    cli("fit", "--config", "clarity_crnn2.yaml", "--data.root", corpus, *SMALL, "--data.hold_out_volumes", "true")
    cli("export", "runs", "model", "--onnx")
    module = module_class("Clarity").load_from_checkpoint(best_checkpoint(), weights_only=True).eval()
    room = roomacoustics.estimate(TALK[: 8 * RATE], RATE, model="model")
    values = [room.rt60_s.value, room.c50_db.value, room.c80_db.value, room.drr_db.value]
    assert values == pytest.approx(module(torch.from_numpy(TALK[: 8 * RATE])[None])[0].tolist(), abs=1e-3)
    assert room.volume_m3 is None
    assert_graph_agrees("model/model.onnx", roomacoustics.load_model("model"))


def test_the_bundled_model_fine_tunes_resumes_and_exports(cli, corpus):
    cli("fit", "--config", "fine_tune.yaml", "--data.root", corpus, *SMALL)
    cli("fit", "--ckpt_path", "last", "--trainer.max_epochs", 2)
    assert load(only(Path("runs").glob("*/checkpoints/last.ckpt")))["global_step"] == 4
    cli("export", "runs", "model")
    assert roomacoustics.load_model("model").calibration.mode_readers_share == 0.5
    before, after = (safetensors.torch.load_file(folder / "model.safetensors") for folder in (BUNDLED, Path("model")))
    assert 0 < (before["head.weight"] - after["head.weight"]).abs().max() < 0.002
    assert roomacoustics.estimate(TALK, RATE, model="model").rt60_s.value == pytest.approx(0.6, rel=0.4)


def test_held_out_volumes_are_blended_with_the_rt60_line(cli, corpus):
    cli(*small_fit(corpus, "--data.hold_out_volumes", "true"))
    assert "each of 8 rooms left out" in cli("export", "runs", "model").err
    assert roomacoustics.load_model("model").calibration.volume_blend.rt60_weight
    assert "is for an estimator" in cli("export", "runs", "other", "--reader_steps", 1, check=False).refusal(2)


def test_a_blend_is_judged_only_on_rooms_whose_volume_the_network_has_not_learnt(cli, own_corpus):
    replace_in(own_corpus / "rirs.csv", "room_2,364.5,train", "room_2,364.5,val")
    cli(*small_fit(own_corpus, "--data.typical_volumes", "true"))
    assert "each of 4 rooms left out" in cli("export", "runs", "model").err
    calibration = roomacoustics.load_model("model").calibration
    assert calibration.volume_blend
    volume, rt60 = (calibration.half_widths[name] for name in ("volume_m3", "rt60_s"))
    assert volume.rooms == 4
    assert volume.music / volume.speech == pytest.approx(rt60.music / rt60.speech)


def test_fine_tuning_refuses_another_network_and_rooms_that_were_trained_on(cli, own_corpus):
    cli(*small_fit(own_corpus))
    cli("export", "runs", "model")
    start = ["fit", "--init_from", "model", "--data.root", own_corpus, *SMALL]
    assert "trained with CNN" in cli(*start, "--config", "estimator.yaml", check=False).refusal(2)
    assert "model.joint is False" in cli(*start, "--model.joint", "false", check=False).refusal(2)
    cli(*start)
    replace_in(own_corpus / "rirs.csv", "room_2,364.5,train", "room_2,364.5,val")
    assert "was trained on it" in cli(*start, check=False).refusal()
    assert "was trained on it" in cli("export", "runs", "other", check=False).refusal()
    assert sorted(path.name for path in Path().iterdir()) == ["corpus", "model", "runs"]


def test_export_overwrites_nothing_and_says_what_it_calibrated_on(cli, own_corpus):
    cli("fit", "--config", "quickstart.yaml", *SMALL)
    Path("model").mkdir()
    assert "simulated" in cli("export", "runs", "model").out
    assert "not an empty folder" in cli("export", "runs", "model", check=False).refusal()
    soundfile.write("talk.wav", TALK, RATE)
    assert "calibrated on simulated rooms" in cli("estimate", "talk.wav", "--model", "model").err
    assert "measured" in cli("export", "runs", "real", "--data.root", own_corpus).out
    cli(*small_fit(own_corpus))
    shutil.rmtree(own_corpus)
    assert "give --data.root" in cli("export", "runs", "lost", check=False).refusal()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": ', '"format_version": 9', "upgrade roomacoustics"),
        ('"architecture": "', '"architecture": "os.', "not one of ours"),
        ('"blocks": ', '"blocks": 1', "damaged"),
        ('"blocks": ', '"blocks": 40000000', "blocks to 32"),
        ('"speech": ', '"speech": -', "half width must be positive"),
        ('"calibration"', '"other"', "'calibration'"),
        ("{", "", "damaged"),
    ],
)
def test_a_damaged_folder_is_refused_in_one_line(cli, old, new, cause):
    shutil.copytree(BUNDLED, "model")
    replace_in(Path("model/config.json"), old, new)
    assert cause in cli("estimate", "a.wav", "--model", "model", check=False).refusal()


def test_a_run_in_place_of_a_folder_points_to_export(cli):
    Path("best.ckpt").touch()
    assert "`roomacoustics export`" in cli("estimate", "a.wav", "--model", "best.ckpt", check=False).refusal()


def test_the_rt60_line_is_not_led_by_an_odd_room():
    log_rt60s = np.linspace(-0.5, 0.5, 9)
    assert fit_line(log_rt60s, 2.5 + 1.5 * log_rt60s - 2 * (log_rt60s == 0.5)) == pytest.approx((2.5, 1.5), abs=1e-3)


def test_calibrated_intervals_cover_nine_new_clips_in_ten():
    rng = np.random.default_rng(0)

    def errors(rooms):
        return np.abs(rng.standard_normal((rooms, 1)) + 0.5 * rng.standard_normal((rooms, 8))).ravel()

    reaches = [covering_quantile(errors(30), np.arange(30).repeat(8))[0] for _ in range(200)]
    assert np.mean(errors(2000)[:, None] <= reaches) == pytest.approx(0.91, abs=0.02)


def test_a_lopsided_interval_leaves_as_many_new_rooms_out_on_each_side():
    rng = np.random.default_rng(0)
    widths = [lopsided_half_width(rng.exponential(size=200) - np.log(2), np.arange(200)) for _ in range(50)]
    below, above = np.array([(each.below, each.above) for each in widths]).T
    new = rng.exponential(size=(5000, 1)) - np.log(2)
    assert (np.mean(new < -below), np.mean(new > above)) == pytest.approx((0.05, 0.05), abs=0.01)
    assert above.mean() > 3 * below.mean()
    few = lopsided_half_width(np.array([0.1, 3.0, np.nan]), np.arange(3))
    assert (few.below, few.above, few.rooms) == (1, 3, 2)


@pytest.mark.parametrize("network_is_right", [True, False])
def test_the_volume_comes_from_whichever_of_line_and_network_is_right(network_is_right):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((20, 2))
    volumes = centres[:, 0] if network_is_right else 2.5 + 1.5 * centres[:, 1]
    is_stated = np.ones(20, bool)
    line = line_with_each_room_left_out(centres[:, 1], volumes, np.arange(20), is_stated)
    errors = blend_errors(centres[:, 0] - volumes, line - volumes, is_stated)
    assert min(errors, key=errors.get) == (1 if network_is_right else 0)
    assert np.abs((centres[:, 0] if network_is_right else line) - volumes).max() < 1e-9
    assert errors[network_is_right] < 1e-9 < errors[0.5] < errors[not network_is_right]


def test_typical_volumes_neither_bend_the_line_nor_outvote_the_stated_ones():
    log_rt60s, is_stated = np.linspace(-1, 1, 20), np.arange(20) % 5 == 0
    labels = np.where(is_stated, 2.5 + 1.5 * log_rt60s, 2)
    line = line_with_each_room_left_out(log_rt60s, labels, np.arange(20), is_stated)
    assert line == pytest.approx(2.5 + 1.5 * log_rt60s)
    errors = blend_errors(np.where(is_stated, 0.6, 0), np.where(is_stated, 0, 0.4), is_stated)
    assert (errors[0], errors[1]) == pytest.approx((0.2, 0.3))
