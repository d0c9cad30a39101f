import functools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import timm
import torch
import yaml
from helpers import RATE, SMALL, is_a_study, load, only, read_csv, replace_in, run_process, small_fit

import roomacoustics
from roomacoustics.training.architectures import CNN
from roomacoustics.training.config.reading import packaged_configs


def newest_run():
    return max(Path("runs").iterdir(), key=lambda run: (run / "config.yaml").stat().st_mtime_ns)


@pytest.mark.parametrize(("flag", "answer"), [("--help", "validate"), ("--version", roomacoustics.__version__)])
def test_help_and_version_answer_without_torch(flag, answer, tmp_path):
    done = run_process([sys.executable, "-X", "importtime", "-m", "roomacoustics", flag], tmp_path)
    assert answer in done.stdout
    assert "torch" not in done.stderr


OVERLAYS = {
    "ast_cpu_budget.yaml": "ast_joint.yaml",
    "estimator_calls.yaml": "estimator.yaml",
    "data_set_1.yaml": "quickstart.yaml",
    "data_set_2.yaml": "quickstart.yaml",
    "from_scratch.yaml": "ast_hour_joint.yaml",
    "magnitude_only.yaml": "cnn_joint.yaml",
    "music_only.yaml": "clarity_crnn2.yaml",
    "with_music.yaml": "clarity_crnn2.yaml",
}


@pytest.mark.parametrize("config", [name for name in packaged_configs() if not is_a_study(name)])
def test_every_config_trains_and_tests(cli, corpus, config):
    base = OVERLAYS.get(config, config)
    flags = ["--config", base, "--config", config, "--data.scored_clips", "null", "--data.scored_lengths_s", "[]"]
    flags += ["--model.pretrained", "false"] * config.startswith("ast") + ["--model.depth", "1"] * base.startswith(
        "ast"
    )
    assert not cli("fit", *flags, "--data.root", corpus, *SMALL).out
    metrics = json.loads(cli("test", "--json").out)
    assert metrics["rooms"] == "measured"
    assert metrics["sound"] == ("music" if config == "music_only.yaml" else "speech")
    first = {"clarity": "band_mean_c50_db", "crnn2": "c50_db"}.get(base.partition("_")[0], "volume_m3")
    assert metrics[first]["rooms"] == 3
    assert ("rt60_s" in metrics) == ("volume" not in base and "clarity" not in base)


def test_the_full_pretrained_ast_trains_saves_resumes_and_tests_on_real_rooms(cli, shared, own_corpus):
    try:
        vit = timm.create_model("vit_base_patch16_224.augreg2_in21k_ft_in1k", pretrained=True)
    except OSError as error:
        pytest.skip(f"needs the pretrained ViT-base: {error}")
    for table in ("rirs", "speech", "noise"):
        rows = read_csv(shared / "corpus" / f"{table}.csv")
        rows = [row for row in rows if row.get("volume_m3", "-")]
        rows = [next(row for row in rows if row["split"] == split) for split in ("train", "val", "test")]
        columns = [name for name in ("room", "volume_m3", "speaker", "split") if name in rows[0]]
        lines = [[str(shared / "corpus" / row["path"]), *(row[name] for name in columns)] for row in rows]
        (own_corpus / f"{table}.csv").write_text("\n".join(map(",".join, [["path", *columns], *lines])))
    short = ["--data.clips_per_epoch", 2, "--data.clip_s", 1, "--data.scored_lengths_s", "[]"]
    cli("fit", "--config", "ast_joint.yaml", "--data.root", own_corpus, *SMALL, *short)
    cli("fit", "--ckpt_path", newest_run(), "--trainer.max_epochs", 2)
    checkpoint = load(newest_run() / "checkpoints/last.ckpt")
    moved = checkpoint["state_dict"]["network.body.blocks.11.mlp.fc2.weight"] - vit.blocks[11].mlp.fc2.weight
    assert checkpoint["global_step"] == 2
    assert 0 < moved.abs().max() < 1e-5
    assert json.loads(cli("test", "--json").out)["volume_m3"]["mean_mult"] >= 1
    shutil.rmtree("runs")


def test_test_names_the_best_checkpoint_of_the_newest_run_and_reports(cli, corpus):
    cli(*small_fit(corpus))
    cli(*small_fit(corpus, "--trainer.max_epochs", 3, "--data.test_clips_per_room", 12))
    assert len(list(Path("runs").iterdir())) == 2
    run = newest_run()
    outcome = cli("test")
    assert str(run / "checkpoints/best.ckpt") in outcome.err
    assert "Volume: 3 measured test rooms, 36 clips" in outcome.out
    assert "Constant guess" in outcome.out

    metrics, rows = (
        json.loads((run / "test/metrics.json").read_text()),
        read_csv(run / "test/predictions.csv"),
    )
    for target in ("volume_m3", "rt60_s"):
        labels, estimates = (np.log10([float(row[key]) for row in rows]) for key in (target, f"estimated_{target}"))
        assert metrics[target]["mean_mult"] == pytest.approx(10 ** np.abs(estimates - labels).mean(), rel=1e-4)
        assert metrics[target]["pearson"] == pytest.approx(np.corrcoef(estimates, labels)[0, 1], abs=1e-3)
    page = (run / "test/report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 8
    assert "room_10" in page

    log = read_csv(only(run.glob("logs/*/metrics.csv")))
    best_loss = min(float(row["val/loss"]) for row in log if row["val/loss"])
    assert [row["train/clips_seen"] for row in log if row["train/loss"]] == ["4", "8", "12"]
    cli("validate")
    validated = read_csv(only(run.glob("val/logs/*/metrics.csv")))[0]
    assert float(validated["val/loss"]) == pytest.approx(best_loss, rel=0.02)

    cli("test", "--data.snrs_db", "[5]")
    assert json.loads((run / "test/metrics.json").read_text()) == metrics
    assert {row["snr_db"] for row in read_csv(run / "test-2/predictions.csv")} == {"5.0"}


def test_the_built_in_corpus_is_marked_simulated_everywhere(cli):
    assert "simulated validation rooms" in cli("fit", "--config", "quickstart", *SMALL).err
    assert cli("test").out.count("simulated test rooms") == 2
    folder = newest_run() / "test"
    assert json.loads((folder / "metrics.json").read_text())["rooms"] == "simulated"
    assert {row["rooms"] for row in read_csv(folder / "predictions.csv")} == {"simulated"}
    assert "These results are simulated" in (folder / "report.html").read_text()


def test_a_checkpoint_alone_is_enough_from_any_folder(cli, own_corpus, tmp_path, monkeypatch):
    cli(*small_fit("corpus"))
    expected = json.loads(cli("test", "--json").out)["volume_m3"]
    (tmp_path / "elsewhere").mkdir()
    shutil.copy(newest_run() / "checkpoints/best.ckpt", tmp_path / "elsewhere/model.ckpt")
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert json.loads(cli("test", "--ckpt_path", "model.ckpt", "--json").out)["volume_m3"] == expected
    assert CNN.load_from_checkpoint("model.ckpt", weights_only=True).network.front_end.settings.bands == 12


def test_a_runs_config_trains_the_same_weights_again(cli, corpus):
    cli(*small_fit(corpus))
    first = newest_run()
    cli("fit", "--config", first / "config.yaml")
    assert newest_run() != first
    torch.testing.assert_close(*(load(run / "checkpoints/last.ckpt")["state_dict"] for run in (first, newest_run())))


def test_resuming_from_the_best_checkpoint_leaves_the_old_run_alone(cli, corpus):
    cli(*small_fit(corpus))
    first = newest_run()
    before = (first / "checkpoints/last.ckpt").read_bytes()
    cli("fit", "--ckpt_path", first / "checkpoints/best.ckpt", "--trainer.max_epochs", 2)
    assert (first / "checkpoints/last.ckpt").read_bytes() == before
    assert load(newest_run() / "checkpoints/best.ckpt")["global_step"] == 4


def test_the_validation_loss_does_not_depend_on_the_batch_size(cli, corpus):
    cli(*small_fit(corpus))
    for batch_size in (1, 3):
        cli("validate", "--data.batch_size", batch_size)
    first, second = (float(read_csv(log)[0]["val/loss"]) for log in newest_run().glob("val*/logs/*/metrics.csv"))
    assert first == pytest.approx(second, rel=1e-5)


def test_a_users_own_callbacks_and_flags_keep_everything_in_the_run_folder(cli, corpus):
    own = ["--trainer.callbacks+=RichProgressBar", "--trainer.callbacks+=ModelCheckpoint"]
    cli(*small_fit(corpus, *own, "--trainer.val_check_interval", "00:00:10:00", "--trainer.deterministic", "warn"))
    cli("fit", "--ckpt_path", "runs", "--trainer.max_epochs", 2, "--trainer.deterministic", "false")
    assert {path.parent for path in Path().rglob("*.ckpt")} <= {
        newest_run() / "checkpoints",
        newest_run() / "more_checkpoints",
    }
    assert load(newest_run() / "checkpoints/last.ckpt")["global_step"] == 4


@pytest.mark.parametrize("mode", ["true", "graphs"])
def test_a_compiled_runs_checkpoint_loads_without_compiling(cli, corpus, mode):
    graphs = []

    def backend(graph, _, **options):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=backend):
        cli(*small_fit(corpus, "--model.compile", mode))
    assert graphs
    checkpoint = newest_run() / "checkpoints/last.ckpt"
    plain = CNN.load_from_checkpoint(checkpoint, compile=False, weights_only=True)
    torch.testing.assert_close(plain.state_dict(), load(checkpoint)["state_dict"])


def test_a_runs_own_config_selects_that_run(cli, corpus):
    cli(*small_fit(corpus))
    older = newest_run()
    cli(*small_fit(corpus))
    assert f"Scoring {older}/checkpoints/best.ckpt" in cli("test", "--config", older / "config.yaml").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model.learning_rate", "abc"], "error: model.learning_rate: Expected a <class 'float'>"),
        (["--model.features.bands", 2], "error: the convolutions need 6 feature rows"),
        (["--trainer.precision", "bf16-true"], "must be 32-true, bf16-mixed or 16-mixed"),
        (["--trainer.val_check_interval", 100], "val_check_interval"),
    ],
)
def test_a_bad_flag_is_refused_in_one_line(cli, corpus, flags, message):
    assert message in cli(*small_fit(corpus, *flags), check=False).refusal(status=2)


def test_training_stops_early_when_validation_stalls(cli, corpus):
    cli(*small_fit(corpus, "--model.learning_rate", 0, "--trainer.max_epochs", 50, "--checkpoints.patience", 2))
    cli("fit", "--ckpt_path", "last")
    assert load(newest_run() / "checkpoints/last.ckpt")["global_step"] == 3 * 2


def test_a_config_in_the_working_folder_comes_before_the_packaged_one(cli):
    Path("quickstart.yaml").write_text("model: CRNN\ndata: {batch_size: 7}\n")
    config = yaml.safe_load(cli("fit", "--config=quickstart.yaml", "--print_config").out)
    assert config["data"]["batch_size"] == 7


def test_a_config_may_be_utf_16_as_powershell_writes_it(cli):
    Path("mine.yaml").write_text("model: CNN\ndata: {root: Hörsäle}\n", encoding="utf-16")
    assert yaml.safe_load(cli("fit", "--config", "mine.yaml", "--print_config").out)["data"]["root"] == "Hörsäle"


def test_a_room_that_has_moved_from_train_to_test_is_not_scored(cli, own_corpus):
    cli(*small_fit(own_corpus))
    replace_in(own_corpus / "rirs.csv", "room_2,364.5,train", "room_2,364.5,test")
    assert "room 'room_2' is in the test split, but the model was trained on it" in cli("test", check=False).refusal()


def test_room_names_stay_text(cli, own_corpus):
    replace_in(own_corpus / "rirs.csv", "room_9", "=1+1")
    replace_in(own_corpus / "rirs.csv", "room_10", "<script>Hörsaal")
    cli(*small_fit(own_corpus))
    cli("test")
    rooms = {row["room"] for row in read_csv(newest_run() / "test/predictions.csv")}
    assert rooms == {"'=1+1", "<script>Hörsaal", "room_11"}
    page = (newest_run() / "test/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;Hörsaal" in page
    assert "<script" not in page


SPOILERS = {
    "is missing": Path.unlink,
    "is empty": lambda path: path.write_bytes(b""),
    "is corrupt or not audio": lambda path: path.write_bytes(b"not audio at all" * 100),
    "has non-finite samples": lambda path: soundfile.write(path, np.r_[np.ones(RATE), np.nan], RATE, "FLOAT"),
    "is silent": lambda path: soundfile.write(path, np.zeros(RATE), RATE),
}


@pytest.mark.parametrize("cause", SPOILERS)
@pytest.mark.parametrize(("table", "name", "row"), [("rirs", "1_0", 5), ("speech", "2", 4), ("noise", "val", 3)])
def test_bad_audio_is_refused_before_training(cli, own_corpus, cause, table, name, row):
    path = own_corpus / table / f"{name}.wav"
    SPOILERS[cause](path)
    assert f"{table}.csv, row {row}: {path} {cause}" in cli(*small_fit(own_corpus), check=False).refusal()
    assert not Path("runs").exists()


def test_an_empty_split_is_refused(cli, own_corpus):
    path = own_corpus / "speech.csv"
    path.write_text(path.read_text().replace(",test", ",train"))
    assert "speech.csv: the test split is empty" in cli(*small_fit(own_corpus), check=False).refusal()


def test_a_label_outside_the_models_range_is_refused(cli, own_corpus):
    replace_in(own_corpus / "rirs.csv", "364.5", "5000000")
    message = cli(*small_fit(own_corpus), check=False).refusal()
    assert "room 'room_2' has volume_m3 5e+06" in message
    assert "model.volume_range_m3" in message
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "model: CNN\ndata:\n  batch_sise: 3\n",
            "mine.yaml, line 3: unknown key 'data.batch_sise' (is 'data.batch_size' meant?)",
        ),
        (
            "model:\n  class_path: CNN\n  init_args:\n    dropuot: 0\n",
            "mine.yaml, line 4: unknown key 'model.dropuot'",
        ),
        ("model: CNN\ntrainr: {max_epochs: 1}\n", "mine.yaml, line 2: unknown key 'trainr"),
        ("model: CNN\ndata:\n  batch_size: many\n", "mine.yaml, line 3:"),
        ("model: CNN\ndata: {clip_s: 2}\ndata: {}\n", "mine.yaml, line 3: 'data' comes twice"),
        ("model: CNN\n\tdata: 1\n", "mine.yaml, line 2: not valid YAML"),
        ("model: CNN\ndata: {simulated_share: 2}\n", "simulated_share must be from 0 to 1"),
        ("model: {class_path: CNN, init_args: {features: {max_hz: 9000}}}", "at most 8000"),
        ("", "holds no settings"),
        ("model: CNN\ndata: !include data.yaml\n", "mine.yaml, line 2: not valid YAML"),
        ("model: {init_args: {joint: false}}", "mine.yaml: give it after the --config that names the model"),
    ],
)
def test_a_bad_config_is_refused_in_one_line(cli, text, message):
    Path("mine.yaml").write_text(text)
    outcome = cli("fit", "--config", "mine.yaml", check=False)
    assert message in outcome.refusal(status=2)
    assert outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["fit"], 2, "--config"),
        (["fit"], 2, "crnn_volume.yaml, emotion.yaml"),  # No overlay comes between them.
        (["fit", "-c", "from_scratch.yaml", "-c", "ast_joint.yaml"], 2, "from_scratch.yaml: give it after"),
        (["fit", "--model.joint", "false", "-c", "cnn_joint.yaml"], 2, "--model.joint: give it after"),
        (["fit", "-c", "cnn_joint.yaml", "-c", "from_scratch.yaml"], 2, "line 4: unknown key 'model.pretrained'"),
        (["fit", "--config", "nothing.yaml"], 2, "nothing.yaml: no such config"),
        (["fit", "--config", "quickstart.yaml", "--data.rooot", "x"], 2, "data.rooot"),
        (["fit", "--config", "quickstart.yaml", "--data.root", "nowhere"], 1, "nowhere: no such folder"),
        (["test"], 1, "no trained run"),
        (["test", "--config", "quickstart.yaml"], 1, "no trained run"),
        (["test", "--ckpt_path", "nothing.ckpt"], 1, "nothing.ckpt: no such checkpoint"),
    ],
)
def test_bad_usage_is_refused_in_one_line(cli, arguments, status, message):
    assert message in cli(*arguments, check=False).refusal(status)


def test_missing_pretrained_weights_are_an_error_and_never_random_ones(cli, corpus, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    outcome = cli("fit", "--config", "ast_tiny_joint.yaml", "--data.root", corpus, *SMALL, check=False)
    assert "cannot be had" in outcome.refusal()
    assert not Path("runs").exists()


def test_a_setting_that_contradicts_the_checkpoint_is_refused(cli, corpus):
    cli(*small_fit(corpus))
    assert "model.features" in cli("test", "--model.features.max_hz", 3000, check=False).refusal(status=2)
    assert "trained with CNN" in cli("test", "--config", "crnn_joint.yaml", check=False).refusal(status=2)


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_checkpoint_never_runs_code(cli, corpus, tmp_path, monkeypatch):
    cli(*small_fit(corpus))
    (tmp_path / "planted.py").write_text("open('ran', 'w').close()\nclass Thing: ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    planted = {"class_path": "planted.Thing"}

    def planted_in(*keys, value):
        checkpoint = load(min(Path("runs").iterdir()) / "checkpoints/last.ckpt")
        functools.reduce(dict.__getitem__, keys[:-1], checkpoint)[keys[-1]] = value
        torch.save(checkpoint, "planted.ckpt")
        resume = ["--trainer.default_root_dir", "other", "--trainer.max_epochs", 2]
        outcome = cli("fit", "--ckpt_path", "planted.ckpt", *resume, check=False)
        assert not Path("ran").exists()
        return outcome

    config = ("roomacoustics", "config")
    Path("planted.yaml").write_text(yaml.safe_dump(planted))
    assert "holds more than weights" in planted_in("extra", value=Payload()).refusal()
    assert "not one of ours" in planted_in("roomacoustics", "architecture", value="planted.Thing").refusal(2)
    assert "data of your own" in planted_in("roomacoustics", "data", "class_name", value="planted.Thing").refusal(2)
    for key in ("_instantiator", "class_path"):
        assert f"model.{key} is None" in planted_in("hyper_parameters", key, value="planted.Thing").refusal(2)
    for keys, value in (
        (("hyper_parameters", "features"), planted),
        ((*config, "data", "simulation"), "planted.yaml"),
        ((*config, "optimizer"), planted),
        ((*config, "lr_scheduler"), "planted.Thing"),
    ):
        assert "may name code to run" in planted_in(*keys, value=value).refusal()
    assert planted_in(*config, "trainer", "callbacks", value=[planted]).status == 0


def test_a_damaged_foreign_or_newer_checkpoint_is_refused(cli):
    Path("a.ckpt").write_bytes(b"PK\x03\x04 cut short")
    torch.save({"state_dict": {}}, "b.ckpt")
    torch.save({"roomacoustics": {"format_version": 99}}, "c.ckpt")
    for name, cause in (("a", "damaged"), ("b", "not a roomacoustics checkpoint"), ("c", "upgrade")):
        assert cause in cli("test", "--ckpt_path", f"{name}.ckpt", check=False).refusal()
