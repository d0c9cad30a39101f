import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from filelock import FileLock
from helpers import CLASS_TASKS, COMMAND, SMALL, TINY_CLASSIFIER, load, only, read_csv

from roomacoustics.studies.sweep.design import Point, read_design
from roomacoustics.studies.sweep.findings import Findings
from roomacoustics.studies.sweep.planning import _decisive_settings
from roomacoustics.studies.sweep.trials import Candidate, Outcome, list_trials
from roomacoustics.support.files import digest
from roomacoustics.training.config.job import Job
from roomacoustics.training.config.reading import find_config

BAND = {"data.chain.high_hz": [8000, 1000]}


def sweep(manifest, axes=BAND, **more):
    Path("mine.yaml").write_text(yaml.safe_dump({"base": "commands.yaml", "axes": axes, **more}, sort_keys=False))
    return ["sweep", "--config", "mine.yaml", "--data.root", manifest, *TINY_CLASSIFIER]


def statuses():
    return [row["status"] for row in read_csv("runs/mine/trials.csv")]


def checkpoints():
    return {path: path.stat().st_mtime_ns for path in Path().glob("runs/mine/trials/*/*/*/last.ckpt")}


@pytest.mark.parametrize("task", [*CLASS_TASKS, "rooms"])
def test_every_packaged_sweep_plans_all_its_trials_and_runs_the_first(cli, tones, corpus, task):
    root = corpus if task in ("rooms", "speakers") else tones
    flags = ["--data.root", root, *(SMALL if task == "rooms" else TINY_CLASSIFIER), "--max_trials", 1]
    assert "within 0.02" in cli("sweep", "--config", f"sweep_{task}.yaml", *flags).out
    (row,) = read_csv(f"runs/sweep_{task}/sweep.csv")
    assert float(row["kbit_per_s"]) == 256
    assert float(row["test_rt60_s.mean_mult" if task == "rooms" else "test_accuracy"]) >= (task == "rooms")


def test_shards_share_the_trials_and_a_rerun_repeats_none(cli, own_tones):
    command = [*sweep(own_tones, folds=[1, 2]), "--wandb.mode", "offline"]
    assert cli(*command, "--dry_run").out.count("to run") == 4
    assert not Path("runs").exists()
    cli(*command, "--shard", "1/2")
    assert statuses() == ["waiting", "ok", "waiting", "ok"]
    cli(*command[:-2], "--shard", "2/2")
    trained = checkpoints()
    cli(*command)
    assert (len(trained), checkpoints()) == (4, trained)

    configs = [load(path)["roomacoustics"]["config"] for path in trained]
    tried = {(each["data"]["chain"]["high_hz"], each["data"]["fold"], each["wandb"]["group"]) for each in configs}
    assert tried == {(high_hz, fold, "mine") for high_hz in (8000, 1000) for fold in (1, 2)}
    assert len(list(Path().glob("runs/mine/trials/*/*/wandb/offline-run-*"))) == 2 * 3
    metrics = [json.loads(path.read_text()) for path in Path().glob("runs/mine/trials/base*/*/test/metrics.json")]
    row = read_csv("runs/mine/sweep.csv")[0]
    assert float(row["test_accuracy"]) == pytest.approx(sum(each["accuracy"] for each in metrics) / 2, abs=1e-4)
    assert Path("runs/mine/report.html").read_text().count("data:image/png") == 2

    assert "to run" not in cli(*command, "--dry_run", "--data.workers", 1).out
    assert "done" not in cli(*command, "--dry_run", "--model.dropout", 0.3).out
    moved = own_tones.parent.rename("moved")
    only(Path().glob("runs/mine/trials/base-fold-1*/trial.json")).unlink()
    cli(*command, "--data.root", moved / own_tones.name)
    assert checkpoints() == trained
    shutil.copy(moved / "beep_0.wav", moved / "hum_0.wav")
    assert "done" not in cli(*command, "--data.root", moved / own_tones.name, "--dry_run").out
    assert "its own report" in cli("compare", "runs/mine", check=False).refusal(2)


def test_an_axis_may_bring_overlays_and_other_models(cli, corpus):
    Path("own").mkdir()
    Path("own/coarse.yaml").write_text("data: {chain: {bits: 8}}")
    models = {"probe": {}, "coarse": {"config": "coarse.yaml"}, "paper": {"config": ["cnn_joint", "magnitude_only"]}}
    design = {"base": "room_probe", "settings": {"data.chain.bits": 16}, "axes": {"model": models}}
    Path("own/mine.yaml").write_text(yaml.safe_dump(design))
    command = ["sweep", "--config", "own/mine.yaml", "--data.root", corpus, "--dry_run"]
    assert cli(*command).out.count("to run") == 3
    assert cli(*command, "--config", "own/coarse.yaml").out.count("to run") == 2
    assert "is a sweep" in cli("fit", "--config", "own/mine.yaml", check=False).refusal(2)


def test_the_data_of_a_stored_trial_keeps_its_name_when_settings_are_added():
    """The hash is what release 0.4.0 gives. A new setting needs a default of null, or a place in `_LATER_DEFAULTS`."""
    config = Job("fit", find_config("room_probe.yaml").settings).plain_config()
    assert digest(_decisive_settings(config)["data"]) == "7172098b59ca191e609af85b5949eec6"


def test_a_trial_that_fails_or_is_killed_is_reported_and_stops_no_other(cli, tones):
    killer = {"class_path": "faults.KillAt", "init_args": {"count": 1}}
    faults = {
        "<b>killed": {"trainer.callbacks": [killer]},
        "diverged": {"model.learning_rate": 1e38},
        "fine": {"data.fold": 2},
    }
    outcome = cli(*sweep(tones, {"fault": faults}), check=False)
    assert (outcome.status, statuses()) == (1, ["ok", "failed", "failed", "ok"])
    assert "status -9" in outcome.err
    assert "not finite" in outcome.err
    assert "Traceback" not in outcome.err
    assert "&lt;b&gt;killed" in Path("runs/mine/report.html").read_text()


def test_a_killed_sweep_leaves_nothing_running_and_goes_on_within_its_trial(cli, tones):
    command = [*sweep(tones, {"trainer.max_epochs": [40]}), "--checkpoints.patience", "null"]
    with subprocess.Popen([*COMMAND, *map(str, command)]) as process:
        while len(checkpoints()) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    folder = only(Path().glob("runs/mine/trials/trainer*"))
    with FileLock(folder / "running", timeout=60):
        assert load(only(folder.glob("*/*/last.ckpt")))["global_step"] < 80
    first = only(Path().glob("runs/mine/trials/base*/trial.json")).read_text()
    cli(*command)
    assert statuses() == ["ok", "ok"]
    assert only(Path().glob("runs/mine/trials/base*/trial.json")).read_text() == first
    assert len(list(folder.glob("*/logs/version_*"))) == 2
    assert load(only(folder.glob("*/*/last.ckpt")))["global_step"] == 80


def test_a_trained_model_is_swept_along_the_signal_axes_alone(cli, tones, tone_run):
    sweep(tones, {**BAND, "model.dropout": [0.5]}, folds=[3, 4], settings={"data.chain.bits": 2})
    before = sorted(tone_run.rglob("*"))
    assert "need training: model.dropout" in cli("sweep", "--config", "mine.yaml", "--ckpt_path", tone_run).err
    whole, narrow = read_csv(only(Path().glob("runs/mine-*/sweep.csv")))
    assert float(whole["test_accuracy"]) == 1 > float(narrow["test_accuracy"])
    assert (whole["chosen_as"], narrow["chosen_as"]) == ("best kbit_per_s latency_ms parameters", "")
    assert not list(Path().rglob("*.ckpt"))
    assert sorted(tone_run.rglob("*")) == before


@pytest.mark.parametrize(
    ("axes", "more", "flags", "status", "cause"),
    [
        ({"data.chain.hihg_hz": [4000]}, {}, [], 2, "hihg_hz"),
        ({"data.chain.high_hz": [4000, 12_000]}, {}, [], 2, "high_hz = 12000: chain.high_hz is above the Nyquist"),
        ({"model.features.frame_ms": [2]}, {}, [], 2, "too short for 40 mel bands"),
        ({"model.backbone": ["resnet19"]}, {}, [], 2, "not a timm model"),
        ({"data.clip_s": 2}, {}, [], 2, "must be a list"),
        (BAND, {"folds": [1, 9]}, [], 1, "folds are 1, 2, 3, 4, 5"),
        (BAND, {"seeds": 3}, [], 2, "seeds must be a list"),
        (BAND, {"fold": [1]}, [], 2, "unknown key 'fold'"),
        (BAND, {"scores": ["acuracy"]}, [], 2, "no score 'acuracy'"),
        (BAND, {"tolerance": "2%"}, [], 2, "tolerance must be a number"),
        (BAND, {"folds": [1]}, ["--data.fold", 2], 2, "use --folds"),
        (BAND, {}, ["--trainer.max_epoks", 2], 2, "max_epoks"),
        (BAND, {}, ["--trainer.devices", 2], 2, "one device"),
        (BAND, {}, ["--data.root", "nowhere"], 1, "no such file"),
        (BAND, {}, ["--trainer.enable_checkpointing", "false"], 2, "must save one"),
        (BAND, {}, ["--shard", "5/4"], 2, "not a shard"),
        ({f"data.{key}": list(range(200)) for key in "ab"}, {"grid": True}, [], 2, "more than the limit"),
    ],
)
def test_a_mistake_is_refused_before_the_first_trial(cli, tones, axes, more, flags, status, cause):
    outcome = cli(*sweep(tones, axes, **more), *flags, check=False)
    assert cause in outcome.refusal(status)
    assert not Path("runs").exists()


def test_axes_may_be_nested_named_or_combined():
    axes = {"data": {"chain": {"bits": [16, 8]}}, "size": {"small": {"model": {"dense": [8]}}, "usual": None}}
    assert [point.overrides for point in read_design({"base": "b", "axes": axes, "grid": True}).points()] == [
        {"data.chain.bits": 16, "model.dense": [8]},
        {"data.chain.bits": 16},
        {"data.chain.bits": 8, "model.dense": [8]},
        {"data.chain.bits": 8},
    ]


@pytest.mark.parametrize(("score", "sign"), [("accuracy", 1), ("rt60_s.mean_mult", -1)])
def test_the_cheapest_setting_is_chosen_on_validation_among_complete_ones(tmp_path, score, sign):
    # Kbit/s, parameters, and each fold's merit on validation and on test.
    table = {
        "base": (256, 100, [0.90, 0.80], [0.5, 0.4]),
        "narrow": (64, 100, [0.89, 0.79], [0.4, 0.3]),
        "good on test": (32, 100, [0.80, 0.70], [0.9, 0.9]),
        "small": (256, 10, [0.88, 0.80], [0.5, 0.4]),
        "unfinished": (16, 1, [0.99], [0.99]),
    }
    points = {name: Point({} if name == "base" else {"axis": name}) for name in table}
    settings = [Candidate([points[name]], [], name, 1, 1000 * table[name][0]) for name in table]
    trials = list_trials(settings, [{"data.fold": 0}, {"data.fold": 1}], tmp_path)
    for trial in trials[:-1]:
        _, parameters, *merits = table[trial.candidate.identity]
        scores = {s: {score: sign * m[trial.repeat["data.fold"]]} for s, m in zip(("val", "test"), merits, strict=True)}
        trial.folder.mkdir()
        trial.record(
            Outcome(None, scores, {"parameters": parameters, "multiply_accumulates": 1, "compute_s": parameters})
        )
    findings = Findings(trials, [score], tolerance=0.02)
    chosen = {key: finding.title.removeprefix("axis = ") for key, finding in findings.choices().items()}
    assert chosen == {"best": "base", "kbit_per_s": "narrow", "latency_ms": "small", "parameters": "small"}
    (narrow,) = findings.along("axis", ["narrow"])
    assert narrow.score("val", score) == pytest.approx((sign * 0.84, 0.1 / 2**0.5))
    assert narrow.change_from(findings.base, score) == pytest.approx((-0.1 * sign, 0))


def test_an_unfinished_grid_pools_only_what_every_value_has(tmp_path):
    points = read_design({"base": "b", "axes": {"a": [1, 2], "b": [1, 2]}, "grid": True}).points()
    trials = list_trials([Candidate([point], [], point.title, 1, 1) for point in points], [{}], tmp_path)
    for trial, accuracy in zip(trials, [0.5, 0.9, 0.4], strict=False):
        trial.folder.mkdir()
        cost = {"parameters": 1, "multiply_accumulates": 1, "compute_s": 1}
        trial.record(Outcome(None, {"test": {"accuracy": accuracy}}, cost))
    along = Findings(trials, ["accuracy"], 0).along("a", ["1", "2"])
    assert [finding.score("test", "accuracy").mean for finding in along] == [0.5, 0.4]
