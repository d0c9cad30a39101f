"""What docs/extending.md promises, done from outside the package with the very code that the page shows."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml
from helpers import COMMAND, PROJECT, RATE, SMALL, load, only, read_csv, run_process, small_fit, talk_in_room
from lightning import LightningModule, Trainer
from torch.utils.data import DataLoader

import roomacoustics
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UserError
from roomacoustics.reports.runs.figures import draw_figures
from roomacoustics.targets import ALL_TARGETS, Target, find_targets
from roomacoustics.training.architectures import CNN

TALK = talk_in_room(0.6, seconds=4).astype(np.float32)
QUICK = [*SMALL, "--data.scored_lengths_s", "[]"]
BARE = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}


def code_of(name):
    page = (PROJECT / "docs/extending.md").read_text(encoding="utf-8")
    return "\n".join(re.findall(rf"```python\n# {re.escape(name)}\n(.*?)```", page, re.DOTALL))


@pytest.fixture(autouse=True)
def own_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("roomacoustics.reports.runs.rooms.draw_figures", lambda *_: {})  # They take most of a `test`.
    for name in ("my_models", "my_data"):
        (tmp_path / f"{name}.py").write_text(code_of(f"{name}.py"))
        monkeypatch.delitem(sys.modules, name, raising=False)


def last_checkpoint():
    return max(Path("runs").glob("*/checkpoints/last.ckpt"), key=lambda path: path.stat().st_mtime_ns)


def scores(cli, *flags):
    return json.loads(cli("test", "--json", *flags).out)


def add_column(corpus, name, value_of_row):
    header, *rows = (corpus / "rirs.csv").read_text().splitlines()
    lines = [f"{header},{name}", *(f"{row},{value_of_row(number)}" for number, row in enumerate(rows))]
    (corpus / "rirs.csv").write_text("\n".join(lines), encoding="utf-8")


def test_an_own_network_goes_from_fit_to_estimate_without_its_code(cli, corpus, tmp_path):
    own = ["--model", "my_models.Tiny"]
    cli("fit", *own, "--model.activation", "ReLU", "--data.root", corpus, *QUICK)
    assert "--model my_models.Tiny" in cli("test", check=False).refusal(2)
    cli("fit", *own, "--ckpt_path", "last", "--trainer.max_epochs", 2)
    run = only(Path("runs").iterdir())
    assert (load(last_checkpoint())["global_step"], load(last_checkpoint())["hyper_parameters"]["activation"]) == (
        4,
        "ReLU",
    )
    assert scores(cli, *own)["rt60_s"] == scores(cli, "--config", run / "config.yaml")["rt60_s"]
    assert "was trained with ReLU" in cli("test", *own, "--model.activation", "GELU", check=False).refusal(2)

    cli("export", "runs", "elsewhere/tiny", *own)
    module = sys.modules["my_models"].Tiny.load_from_checkpoint(run / "checkpoints/best.ckpt", weights_only=True).eval()
    soundfile.write("elsewhere/talk.wav", TALK, RATE, "FLOAT")
    answer = json.loads(
        run_process([*COMMAND, "estimate", "talk.wav", "--model", "tiny", "--json"], "elsewhere").stdout
    )
    expected = module(torch.from_numpy(TALK)[None])[0].tolist()
    assert [answer["volume_m3"]["value"], answer["rt60_s"]["value"]] == pytest.approx(expected, rel=2e-3)

    cli("fit", *own, "--init_from", "elsewhere/tiny", "--data.root", corpus, *QUICK, "--model.learning_rate", 1e-6)
    moved = load(last_checkpoint())["state_dict"]["network.head.weight"] - module.network.head.weight
    assert 0 < moved.abs().max() < 1e-5
    cli("test", *own)
    assert "Tiny" in cli("compare", *Path("runs").iterdir()).out


@pytest.mark.parametrize("name", ["LearntCRNN", "Linear", "AbsoluteCNN"])
def test_an_own_front_end_body_or_loss_trains_resumes_and_exports(cli, corpus, name):
    own = ["--model", f"my_models.{name}"]
    cli(*small_fit(corpus, *QUICK, *own))
    cli("fit", *own, "--ckpt_path", "last", "--trainer.max_epochs", 2)
    cli("export", last_checkpoint(), "model", *own)
    module = getattr(sys.modules["my_models"], name).load_from_checkpoint(last_checkpoint(), weights_only=True).eval()
    room = roomacoustics.estimate(TALK, RATE, model="model")
    assert [room.volume_m3.value, room.rt60_s.value] == pytest.approx(
        module(torch.from_numpy(TALK)[None])[0].tolist(), rel=2e-3
    )
    assert ("network.front_end.filters.weight" in module.state_dict()) == (name == "LearntCRNN")
    if name == "AbsoluteCNN":
        cli("validate", *own, "--ckpt_path", last_checkpoint())
        folder = only(Path("runs").glob("*/val"))
        metrics, logged = (
            json.loads((folder / "metrics.json").read_text()),
            read_csv(only(folder.glob("logs/*/metrics.csv"))),
        )
        # RT60's three decades are mapped onto the volume's six.
        assert float(logged[0]["val/loss"]) == pytest.approx(
            metrics["volume_m3"]["mae"] / 2 + metrics["rt60_s"]["mae"], rel=1e-3
        )


def test_a_setting_that_is_an_object_comes_back_through_the_runs_config_alone(cli, corpus):
    Path("objects.py").write_text(
        "from torch import nn\nfrom roomacoustics.training.architectures import CNN\n"
        "class Gated(CNN):\n    def __init__(self, gate: nn.Module | None = None, **kwargs):\n"
        "        super().__init__(**kwargs)\n"
    )
    own = ["--model", "objects.Gated", "--model.gate", "torch.nn.LeakyReLU"]
    cli(*small_fit(corpus, *QUICK, *own, "--model.gate.negative_slope", 0.9))
    for flags in (own[:2], own):
        assert "'negative_slope': 0.9" in cli("test", *flags, check=False).refusal(2)
    assert scores(cli, "--config", only(Path("runs").glob("*/config.yaml")))["architecture"] == "Gated"


def test_odd_settings_come_back_and_an_untyped_one_names_no_code(cli, corpus):
    Path("odd.py").write_text(
        "from roomacoustics.training import architectures\n"
        "class CNN(architectures.CNN):\n"
        "    def __init__(self, tags: set[str] = {'a'}, bands: dict = {125: 1}, word: str = '<unk>', n=8, **kwargs):\n"
        "        super().__init__(**kwargs)\n"
    )
    own = ["--model", "odd.CNN"]
    cli(*small_fit(corpus, *QUICK, *own, "--model.tags", "[c, b]", "--model.word", "<pad>"))
    cli("fit", *own, "--ckpt_path", "last", "--trainer.max_epochs", 2)
    checkpoint = load(last_checkpoint())
    assert [checkpoint["hyper_parameters"][key] for key in ("tags", "bands", "word")] == [["b", "c"], {125: 1}, "<pad>"]
    assert "was trained with odd.CNN" in cli("test", "--model", "CNN", check=False).refusal(2)

    Path("planted.py").write_text("open('ran', 'w').close()\nclass Thing: ...\n")
    Path("planted.yaml").write_text("class_path: planted.Thing")
    for text in ('{"class_path": "planted.Thing"}', "planted.yaml", "planted.Thing"):
        checkpoint["hyper_parameters"]["n"] = text
        torch.save(checkpoint, "planted.ckpt")
        cli("test", *own, "--ckpt_path", "planted.ckpt", "--print_config", check=False)
        assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "flags", "cause"),
    [
        ("len(self.targets))", "1)", [], "gives the shape (2, 1)"),
        ("def outputs", "def forward", [], "needs a method `outputs"),
        ("network_class = TinyNetwork", "", [], "needs a `network_class`"),
        ("network_class =", "validation_loss = lambda *_: torch.nan; network_class =", [], "val/loss is NaN"),
        ("network_class =", "configure_optimizers = print; network_class =", ["--optimizer", "SGD"], "its own conf"),
        ("", "", ["--optimizer", "SGD", "--model.learning_rate", 0.1], "give --optimizer.lr"),
        ("", "", ["--model.targets", "rt60_s"], "takes a list, as in [rt60_s]"),
    ],
)
def test_a_likely_mistake_is_named(cli, corpus, old, new, flags, cause):
    Path("my_models.py").write_text(code_of("my_models.py").replace(old, new))
    outcome = cli("fit", "--model", "my_models.Tiny", "--data.root", corpus, *QUICK, *flags, check=False)
    assert outcome.status in (1, 2)
    assert cause in outcome.err.splitlines()[-1]


def test_the_help_on_a_model_lists_its_settings_alone(cli):
    shown = cli("fit", "--model.help", "AST").out
    assert "--model.depth" in shown
    assert "--trainer" not in shown


@pytest.mark.parametrize("config", ["quickstart", "ast_hour_joint", "estimator", "clarity_crnn2", "room_probe"])
def test_every_room_model_learns_measured_mixed_and_written_targets(cli, own_corpus, config):
    add_column(own_corpus, "Distance (m)", lambda row: 0.5 + row if row else "")
    targets = ["distance_m", "edt_s", "snr_db", "d50_500"]
    small = ["--model.pretrained=false", "--model.depth=1"] if config.startswith("ast") else []
    small += ["--data.augmentation", "{room_variants: 1, speech_variants: 0, sound_variants: 0, music_share: 0}"]
    cli("fit", "-c", config, *small, "--data.root", own_corpus, *QUICK, f"--model.targets={targets}")
    assert [each["name"] for each in scores(cli)["targets"]] == targets
    row = read_csv(only(Path("runs").glob("*/test/predictions.csv")))[0]
    measured = roomacoustics.measure(own_corpus / row["response"])
    expected = [11.5, measured.edt_s, measured.bands["500"].d50]
    assert [float(row[name]) for name in ("distance_m", "edt_s", "d50_500")] == pytest.approx(expected, rel=5e-3)
    assert 0.5 < float(row["estimated_distance_m"]) < 30  # It starts near the training labels, of 1.5 to 7.5.
    assert (
        float(row["snr_db"]) in yaml.safe_load(only(Path("runs").glob("*/config.yaml")).read_text())["data"]["snrs_db"]
    )


def test_a_column_keeps_its_scale_through_resuming_export_and_estimate(cli, own_corpus, monkeypatch):
    monkeypatch.setattr("roomacoustics.reports.runs.rooms.draw_figures", draw_figures)
    add_column(own_corpus, "temperature_c", lambda row: 40 * row - 100)
    cli(*small_fit(own_corpus, *QUICK, "--model.targets", "[temperature_c]"))
    cli("fit", "--ckpt_path", "last", "--trainer.max_epochs", 2)
    assert "Mean error (°C)" in cli("test").out
    assert "Temperature" in cli("compare", "runs").out
    cli("export", "runs", "model")
    soundfile.write("talk.wav", TALK, RATE, "FLOAT")
    module = CNN.load_from_checkpoint(only(Path("runs").glob("*/*/best.ckpt")), weights_only=True).eval()
    assert (module.targets[0].is_logarithmic, module.targets[0].centre) == (False, 40)
    expected = pytest.approx(module(torch.from_numpy(TALK)[None]).item(), abs=0.05)
    answer = json.loads(cli("estimate", "talk.wav", "--model", "model", "--json").out)
    assert (answer["temperature_c"]["value"], answer["rt60_s"]) == (expected, None)
    assert "°C" in cli("estimate", "talk.wav", "--model", "model", "--timeline", "--plot", "--csv", "all.csv").out
    assert float(read_csv("all.csv")[0]["temperature_c"]) == expected
    assert roomacoustics.estimate(TALK, RATE, model="model").interval("temperature_c").value == expected


def test_an_unknown_target_lists_the_known_ones(cli, own_corpus):
    add_column(own_corpus, "seats", lambda row: row)
    message = cli(*small_fit(own_corpus, "--model.targets", "[edt]"), check=False).refusal(2)
    assert all(name in message for name in ("'edt'", "edt_s", "snr_db", "(seats)"))
    assert "rename" in cli(*small_fit(own_corpus, "--model.targets", "[speaker]"), check=False).refusal(2)


def test_the_bundled_model_outlives_a_new_target_and_is_fine_tuned_to_others(cli, corpus, monkeypatch):
    before = roomacoustics.estimate(TALK, RATE, model="bundled")
    monkeypatch.setitem(ALL_TARGETS, "new_s", Target("new_s", "New", "s", True, "response"))
    assert roomacoustics.estimate(TALK, RATE, model="bundled") == before
    start = ["--init_from", "bundled", "--model.learning_rate", 0, "--data.root", corpus, *QUICK]
    cli("fit", *start, "--model.targets", "[edt_s, rt60_s]")
    weights = load(last_checkpoint())["state_dict"]
    for name, weight in roomacoustics.load_model().network.body.named_parameters("network.body"):
        assert weights[name].equal(weight)
    assert weights["network.centres"].tolist() == pytest.approx(
        [each.centre for each in find_targets(["edt_s", "rt60_s"])]
    )


def test_an_optimiser_and_a_scheduler_from_flags_are_used_and_resumed(cli, corpus):
    flags = ["--optimizer", "SGD", "--optimizer.lr", 0.08, "--optimizer.momentum", 0.9]
    flags += ["--lr_scheduler", "StepLR", "--lr_scheduler.step_size", 1, "--lr_scheduler.gamma", 0.5]
    cli(*small_fit(corpus, *flags, "--trainer.max_epochs", 3, "--trainer.default_root_dir", "unbroken"))
    cli(*small_fit(corpus, *flags))
    assert "differs" in cli("fit", "--ckpt_path", "last", "--optimizer.lr", 1, check=False).refusal(2)
    cli("fit", "--ckpt_path", "last", "--trainer.max_epochs", 3)
    resumed, unbroken = load(last_checkpoint()), load(only(Path("unbroken").glob("*/*/last.ckpt")))
    group = resumed["optimizer_states"][0]["param_groups"][0]
    assert (group["lr"], group["momentum"]) == (0.01, 0.9)
    torch.testing.assert_close(resumed["state_dict"], unbroken["state_dict"], rtol=0, atol=0)


def test_lightnings_plateau_scheduler_follows_its_monitor(cli, corpus):
    flags = ["--lr_scheduler", "ReduceLROnPlateau", "--lr_scheduler.patience", 0, "--lr_scheduler.threshold", 0.99]
    cli(*small_fit(corpus, *flags, "--lr_scheduler.monitor", "val/rt60_s/mean_mult", "--trainer.max_epochs", 2))
    checkpoint = load(last_checkpoint())
    assert checkpoint["lr_schedulers"][0]["best"] >= 1
    assert checkpoint["optimizer_states"][0]["param_groups"][0]["lr"] == pytest.approx(3e-4)


@pytest.mark.parametrize(("monitor", "best_of"), [("val/rt60_s/mean_mult", min), ("val/volume_m3/pearson", max)])
def test_the_monitor_picks_the_best_checkpoint(cli, corpus, monitor, best_of):
    cli(*small_fit(corpus, "--checkpoints.monitor", monitor, "--trainer.max_epochs", 5, "--model.learning_rate", 0.02))
    rows = [row for row in read_csv(only(Path("runs").glob("*/logs/*/metrics.csv"))) if row[monitor]]
    best = best_of(rows, key=lambda row: float(row[monitor]))
    assert load(last_checkpoint().with_name("best.ckpt"))["global_step"] == int(best["step"]) + 1
    assert monitor in cli(*small_fit(corpus, "--checkpoints.monitor", "val/rt60"), check=False).refusal(2)


def test_the_flags_of_a_wandb_agent_are_taken(cli):
    flags = ["--model.learning_rate=1e-05", "--model.joint=False", "--model.depth=None", "--data.noises=['white']"]
    flags += ["--model.features={'bands': 16}", "--model.init_args.features.max_hz=4000"]
    config = yaml.safe_load(cli("fit", "--config", "ast_hour_joint.yaml", *flags, "--print_config").out)
    model = config["model"]["init_args"]
    assert (model["learning_rate"], model["joint"], model["depth"], config["data"]["noises"]) == (
        1e-5,
        False,
        None,
        ["white"],
    )
    assert (model["features"]["bands"], model["features"]["max_hz"], model["features"]["phase_bands"]) == (16, 4000, 0)


def test_an_own_data_module_trains_tests_predicts_and_exports(cli, corpus):
    Path("lab").mkdir()
    for seed, split in enumerate(("train", "val", "test")):
        clips = [(rt60_s, torch.tensor(talk_in_room(rt60_s, 2, seed)).float()) for rt60_s in (0.3, 0.6, 0.9, 1.2)]
        torch.save(
            [{"audio": audio, "rt60_s": rt60_s, "room": f"{split} {rt60_s}"} for rt60_s, audio in clips],
            f"lab/{split}.pt",
        )
    own = ["--data", "my_data.Recordings"]
    cli(
        "fit",
        "-c",
        "quickstart",
        "--model.targets=[rt60_s]",
        *own,
        "--data.folder=lab",
        "--data.batch_size=3",
        "--trainer.max_epochs=1",
    )
    cli("fit", "--ckpt_path", "last", *own, "--trainer.max_epochs", 2)
    assert "--data my_data.Recordings" in cli("test", check=False).refusal(2)
    metrics = scores(cli, *own)
    assert (metrics["rooms"], metrics["rt60_s"]["rooms"], metrics["clip_s"]) == ("own", 4, 2)
    assert "own test rooms" in cli("compare", "runs").out
    tested = read_csv(only(Path("runs").glob("*/test/predictions.csv")))
    assert [(row["room"], row["rt60_s"]) for row in tested[::3]] == [("test 0.3", "0.3"), ("test 1.2", "1.2")]
    predicted = read_csv(cli("predict", *own).out.strip())
    assert [row["estimated_rt60_s"] for row in predicted] == [row["estimated_rt60_s"] for row in tested]
    assert scores(cli, "--data.root", corpus, *QUICK)["rooms"] == "measured"
    cli("export", "runs", "model", *own)
    assert roomacoustics.estimate(clips[0][1], RATE, model="model").rt60_s.value == pytest.approx(
        float(tested[0]["estimated_rt60_s"]), rel=2e-3
    )


def test_a_subclass_of_our_data_module_still_guards_its_rooms(cli, own_corpus):
    Path("subclass.py").write_text(
        "from roomacoustics.data.module import RoomDataModule\nclass Mine(RoomDataModule): ..."
    )
    cli(*small_fit(own_corpus, *QUICK, "--data", "subclass.Mine"))
    assert len(read_csv(cli("predict", "--data", "subclass.Mine").out.strip())) == 3
    manifest = own_corpus / "rirs.csv"
    manifest.write_text(manifest.read_text().replace("room_2,364.5,train", "room_2,364.5,test"))
    assert "was trained on it" in cli("test", "--data.root", own_corpus, check=False).refusal()


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_notebooks_checkpoint_is_scored_on_its_own_corpus(cli, own_corpus, by_hand):
    code = code_of("notebook")
    exec(code.replace("trainer.fit(model, data)  # or ", "") if by_hand else code, {})
    metrics = scores(cli, "--ckpt_path", "notebook.ckpt", *QUICK)
    assert (metrics["rooms"], metrics["clips_seen"]) == ("measured", 32)
    shutil.copy(own_corpus / "rirs/2_0.wav", own_corpus / "rirs/9_0.wav")
    assert "was trained on it" in cli("test", "--ckpt_path", "notebook.ckpt", check=False).refusal()


def test_a_model_remembers_its_training_rooms_whatever_data_it_meets_later(cli, own_corpus):
    def data():
        return RoomDataModule(own_corpus, 2, 4, 1, 1, simulated_share=0, seed=0, scored_lengths_s=[])

    model, trainer, first = CNN(targets=["rt60_s"]), Trainer(max_epochs=1, **BARE), data()
    trainer.fit(model, first.train_dataloader(), first.val_dataloader())
    trainer.test(model, data(), verbose=False)
    trainer.save_checkpoint("tested.ckpt")
    assert scores(cli, "--ckpt_path", "tested.ckpt")["rooms"] == "measured"

    later = data()
    Trainer(max_epochs=2, **BARE).fit(model, later.train_dataloader(), later.val_dataloader(), ckpt_path="tested.ckpt")
    assert later.clips_seen == 8
    own_clips = DataLoader([{"audio": torch.from_numpy(TALK).double(), "rt60_s": 0.6}] * 2, 2)
    (trainer := Trainer(max_epochs=1, **BARE)).fit(model, own_clips, own_clips)
    trainer.save_checkpoint("tuned.ckpt")

    shutil.copy(own_corpus / "rirs/2_0.wav", own_corpus / "rirs/9_0.wav")
    for checkpoint in ("tested.ckpt", "tuned.ckpt"):
        outcome = cli("test", "--ckpt_path", checkpoint, "--data.root", own_corpus, check=False)
        assert "was trained on it" in outcome.refusal()
    with pytest.raises(UserError, match="was trained on it"):
        trainer.test(model, data())


def test_any_lightning_module_and_a_hand_written_loop_get_the_same_fresh_clips(corpus):
    class Plain(LightningModule):
        def __init__(self):
            super().__init__()
            self.gain, self.heard = torch.nn.Parameter(torch.ones(())), []

        def training_step(self, batch, batch_idx):
            self.heard.append(batch.audio)
            return (self.gain * batch.audio.std(1) - batch.labels["rt60_s"]).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def data():
        return RoomDataModule(corpus, batch_size=2, clips_per_epoch=4, simulated_share=0, seed=0)

    modules, loader = (Plain(), Plain()), data().train_dataloader()
    Trainer(max_epochs=2, limit_val_batches=0, **BARE).fit(modules[0], data())
    Trainer(max_epochs=2, **BARE).fit(modules[1], data().train_dataloader())
    by_hand = torch.cat([batch.audio for _ in range(2) for batch in loader])
    assert len(by_hand.unique(dim=0)) == 8
    assert all(torch.equal(torch.cat(module.heard), by_hand) for module in modules)
    own_batch = next(iter(DataLoader(data().dataset("train"), 3)))
    torch.testing.assert_close(own_batch.audio, by_hand[:3], atol=1e-4, rtol=0)
    assert own_batch.labels["rt60_s"].shape == (3,)


def test_the_self_supervised_example_trains_its_head_alone(cli, corpus, monkeypatch):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "conv_dim": [8] * 7}
    speech_model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(num_hidden_layers=3, **sizes))
    speech_model.save_pretrained("tiny")
    monkeypatch.syspath_prepend(PROJECT / "examples")
    settings = ["--config", PROJECT / "examples/self_supervised.yaml", "--model.backbone", "tiny"]
    cli("fit", *settings, "--data.root", corpus, *QUICK, "--data.augmentation.room_variants", 0)
    weights, name = load(last_checkpoint())["state_dict"], "feature_projection.projection.weight"
    assert weights[f"network.speech_model.{name}"].equal(speech_model.state_dict()[name])
    assert weights["network.layer_logits"].std() > 0
    assert scores(cli, "--model", "self_supervised.Wav2Vec")["rt60_s"]["mean_mult"] > 1
