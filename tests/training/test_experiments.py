"""What the papers' experiments are made of: data sets, SpecAugment, lengths, the MFCC networks and `compare`."""

import json
import math
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
import torchaudio
from helpers import (
    RATE,
    decaying_noise,
    only,
    read_csv,
    replace_in,
    small_fit,
    talk_in_room,
)

from roomacoustics.acoustics.iso3382.parameters import measure_labels
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.banks.generated import Simulation
from roomacoustics.data.effects.spec_augment import Deformation, spec_augment
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UserError
from roomacoustics.evaluation.comparing import paired_difference, runs_by_target
from roomacoustics.evaluation.cost import measure_cost
from roomacoustics.evaluation.results import Results
from roomacoustics.evaluation.scores import score
from roomacoustics.features.representation import Representation
from roomacoustics.features.spectra import normalise
from roomacoustics.networks.clarity import MFCC, ClarityNetwork
from roomacoustics.reports.runs.comparison import differences
from roomacoustics.targets import C50, RT60
from roomacoustics.training.architectures import CNN
from roomacoustics.training.budget import CoreTimer
from roomacoustics.training.config.job import Job
from roomacoustics.training.config.reading import Setting, find_config

TALK = torch.tensor(talk_in_room(0.4, seconds=4), dtype=torch.float32)[None]


def deformed(audio, **settings):
    return spec_augment(audio, torch.tensor([Deformation(**settings)]))[0]


def test_without_warp_or_mask_spec_augment_returns_its_input():
    torch.testing.assert_close(deformed(TALK), TALK[0])


def test_masks_silence_their_time_and_band_and_leave_the_rest():
    masked = deformed(TALK, time_start=0.25, time_end=0.5)
    assert masked[RATE + 512 : 2 * RATE - 512].abs().max() == 0
    torch.testing.assert_close(masked[2 * RATE + 512 :], TALK[0, 2 * RATE + 512 :])
    # Half way up the mel scale is 1,768 Hz.
    before, after = (scipy.signal.welch(x, nperseg=160)[1] for x in (TALK[0], deformed(TALK, mel_start=0.5, mel_end=2)))
    assert after[2:16] == pytest.approx(before[2:16], rel=0.02)
    assert (after[22:] < 1e-3 * before[22:]).all()


def test_a_warp_moves_a_burst_and_gives_it_no_tail():
    burst = torch.zeros(1, 4 * RATE)
    burst[0, 2 * RATE - 400 : 2 * RATE + 400] = torch.randn(800, generator=torch.Generator().manual_seed(0))
    energy = deformed(burst, warp_from=0.5, warp_to=0.55).square()
    centre = round(2.2 * RATE)
    assert energy[centre - 640 : centre + 640].sum() > 0.999 * energy.sum()


def training_clips(corpus, **settings):
    data = RoomDataModule(corpus, simulation=Simulation(rooms=6), seed=0, **settings)
    data.prepare_splits(["train"])
    return data.datasets["train"]


def test_data_set_2_is_data_set_1_and_a_quarter_more_without_noise(corpus):
    def sounds(clips, numbers):
        return [tuple(clip[:50].tolist()) for clip in mix(clips.batch(numbers)).audio]

    first = training_clips(corpus, fixed_clips=20)
    second = training_clips(corpus, fixed_clips=25, augmentation=Augmentation(spec_augment_share=0.2))
    lap, next_lap = sounds(first, range(20)), sounds(first, range(20, 40))
    assert (len(set(lap)), set(lap)) == (20, set(next_lap))
    assert lap != next_lap
    plain = [number for number in range(25) if not second.planner[number].deformation]
    assert set(sounds(second, plain)) == set(lap)
    assert {second.planner[number].snr_db for number in set(range(25)) - set(plain)} == {math.inf}
    assert np.isfinite(sounds(second, range(25))).all()


def test_long_rooms_can_be_left_out_and_scored_clips_counted_in_all(corpus):
    data = RoomDataModule(corpus, max_rt60_s=1.05, scored_clips=10)
    data.prepare_splits(["val"])
    assert ([room.name for room in data.rooms()], len(data.datasets["val"])) == (["room_6", "room_7"], 10)


def test_models_with_other_targets_are_scored_on_the_same_clips_of_a_room(own_corpus):
    replace_in(own_corpus / "rirs.csv", "2592.0", "")

    def clips_and_rooms(targets):
        data = RoomDataModule(own_corpus, scored_clips=12, targets=targets)
        data.prepare_splits(["val"])
        return len(data.datasets["val"]), len(data.rooms())

    assert [clips_and_rooms(targets) for targets in (["volume_m3", "rt60_s"], ["volume_m3"])] == [(12, 3), (8, 2)]


def test_a_response_that_lacks_a_models_label_keeps_its_turns_in_its_room(own_corpus):
    header, unlabelled, *others = (own_corpus / "rirs.csv").read_text().splitlines()
    lines = [f"{header},seats", f"{unlabelled},", *(f"{line},{10 + row}" for row, line in enumerate(others))]
    (own_corpus / "rirs.csv").write_text("\n".join(lines).replace("room_0,40.5,train", "room_0,40.5,val"))

    def clips(targets):
        data = RoomDataModule(own_corpus, val_clips_per_room=36, targets=targets)
        data.prepare_splits(["val"])
        return [data.datasets["val"].planner[number].description for number in range(len(data.datasets["val"]))]

    assert clips(["seats"]) == clips(["volume_m3"])
    assert "rirs/0_0.wav" in {clip["response"] for clip in clips(["seats"])}


def test_each_overlay_changes_what_it_names(corpus):
    def built(*configs):
        return Job(
            "fit", [*(each for name in configs for each in find_config(name).settings), Setting("data.root", corpus)]
        )

    def music_share(overlay):
        data = built("clarity_crnn2", overlay).datamodule
        data.prepare_splits(["train"])
        return np.mean([data.datasets["train"].planner[number].sound == "music" for number in range(200)])

    assert (music_share("with_music"), music_share("music_only")) == (pytest.approx(0.5, abs=0.1), 1)
    assert built("cnn_joint", "magnitude_only").model.network.front_end(TALK).shape == (1, 20, 1997)
    assert not built("ast_hour_joint", "from_scratch").model.hparams["pretrained"]
    first, second = (built("cnn_joint", f"data_set_{number}").datamodule.recipe for number in (1, 2))
    assert first.fixed_clips == second.fixed_clips * (1 - second.augmentation.spec_augment_share) == 19_200


def test_band_means_of_a_room_that_is_alike_in_all_bands_are_its_broadband_values():
    labels = []
    for seed in range(8):
        response = decaying_noise(np.random.default_rng(seed), 1.0)
        response[:41] = 0
        response[0] = np.linalg.norm(response)
        labels.append(measure_labels(response, RATE))
    means = [np.mean([each[f"band_mean_{name}"] for each in labels]) for name in ("rt60_s", "c50_db", "drr_db")]
    # Half of the reverberation comes within 50 ms.
    assert means[0] == pytest.approx(1, abs=0.05)
    assert means[1:] == pytest.approx([10 * np.log10(3), 0], abs=0.7)


def test_mfccs_match_torchaudios():
    settings = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 64, "center": False, "normalized": True}
    expected = torchaudio.transforms.MFCC(RATE, 40, log_mels=True, melkwargs=settings)(normalise(TALK))
    torch.testing.assert_close(Representation(MFCC)(1e-3 * TALK), expected, atol=2e-3, rtol=0)


def test_the_mfcc_networks_have_the_papers_sizes():
    def parameters(module, least_dimensions=1):
        return sum(p.numel() for p in module.parameters() if p.ndim >= least_dimensions)

    assert [round(parameters(ClarityNetwork(v)), -4) for v in ("baseline", "crnn1")] == [1_660_000, 1_740_000]
    # The paper's 369K is what its table gives for the convolutions alone.
    assert parameters(ClarityNetwork("crnn2").convolutions, 4) // 1000 == 369


def test_mape_and_rmse_match_worked_values():
    scores = score(np.array([1.5, 1.0]), np.array([1.0, 2.0]))
    assert (scores["mape"], scores["rmse"]) == pytest.approx((50, math.sqrt(0.625)))


def test_cost_counts_a_known_network():
    network = torch.nn.Sequential(torch.nn.Linear(100, 1000, bias=False), torch.nn.LSTM(1000, 10, bias=False))
    cost = measure_cost(network, [torch.ones(1, 100)])
    assert cost["parameters"] == cost["multiply_accumulates"] == 100 * 1000 + 4 * 10 * 1010
    assert 4 * 1100 <= cost["peak_bytes"] - 4 * cost["parameters"] < 4 * 2000


def test_a_shorter_length_is_the_same_clip_with_zeros_for_its_end(cli, corpus):
    cli(*small_fit(corpus))
    scores = json.loads(cli("test", "--json", "--data.scored_lengths_s", "[4, 1.5, 9]").out)["rt60_s"]
    short, whole = scores["by_length"]
    assert (whole["length_s"], whole["mse"]) == (4, scores["mse"])
    data = RoomDataModule(corpus, test_clips_per_room=1)
    data.prepare_splits(["test"])
    clips = mix(data.datasets["test"].batch(range(3)))
    model = CNN.load_from_checkpoint(only(Path().glob("runs/*/*/best.ckpt")), weights_only=True).eval()
    estimates = model(clips.audio * (torch.arange(4 * RATE) < 1.5 * RATE))[:, 1].detach().numpy()
    assert short["mse"] == pytest.approx(score(estimates, clips.labels["rt60_s"].numpy())["mse"], rel=1e-5)
    assert short["mse"] != whole["mse"]


def test_the_timed_schedule_ends_at_no_rate_when_time_is_up(cli, corpus):
    flags = ["--model.schedule", "timed", "--data.clips_per_epoch", 100_000, "--trainer.log_every_n_steps", 1]
    assert "needs trainer.max_time" in cli(*small_fit(corpus, *flags), check=False).refusal(2)
    cli(*small_fit(corpus, *flags, "--trainer.max_time", "00:00:00:03"))
    rows = read_csv(only(Path().glob("runs/*/logs/*/metrics.csv")))
    rates = [float(row["train/learning_rate"]) for row in rows if row["train/learning_rate"]]
    assert rates[-1] < 0.01 * max(rates) <= 3e-5


def test_the_core_timer_counts_work_and_not_waiting():
    timer = CoreTimer(minutes=1)
    timer.load_state_dict({"time_elapsed": {"train": 20}})
    with mock.patch("time.process_time", side_effect=[100, 107]):
        timer.on_train_start()
        assert timer.time_remaining() == 33


def test_a_paired_interval_sees_a_small_gain_among_large_errors():
    errors = np.random.default_rng(0).uniform(1.2, 5, 20)

    def results(factors):
        return Results({}, [{"room": n, "rt60_s": 1, "estimated_rt60_s": f} for n, f in enumerate(factors)])

    change, interval = paired_difference(results(errors), results(errors * np.tile([0.94, 0.96], 10)), RT60)
    assert change == pytest.approx(0.95, abs=1e-3)
    assert 0.94 < interval[0] < change < interval[1] < 0.96


def scored(target, estimates, label=1.0, **metrics):
    clip = dict.fromkeys(("response", "speaker", "noise", "snr_db"))
    rows = [
        {**clip, "room": room, target.name: label, f"estimated_{target.name}": estimate}
        for room, estimate in enumerate(estimates)
    ]
    return Results({target.name: {"clips": len(rows)}, **metrics}, rows)


@pytest.mark.parametrize(
    ("target", "changes"), [(RT60, ["0.500", "2.000", "1.000"]), (C50, ["-2.000", "4.000", "1.000"])]
)
def test_a_verdict_follows_the_paired_interval(target, changes):
    estimates = {"reference": [4] * 6, "nearer": [2] * 6, "further": [8] * 6, "mixed": [2, 8] * 3}
    rows = differences({name: scored(target, values) for name, values in estimates.items()}, target).rows
    assert [(row[1], row[3]) for row in rows] == list(zip(changes, ["better", "worse", "undecided"], strict=True))


def test_other_labels_recipes_or_recordings_do_not_compare():
    reference = scored(RT60, [2], data_recipe=2, recordings="a")
    for cause, other in [
        ("labels", scored(RT60, [2], label=1.1, data_recipe=2)),
        ("data recipes", scored(RT60, [2], data_recipe=3)),
        ("recordings", scored(RT60, [2], data_recipe=2, recordings="b")),
    ]:
        with pytest.raises(UserError, match=f"different {cause}"):
            runs_by_target({"a": reference, "b": other})
    assert list(runs_by_target({"a": reference, "unrecorded": scored(RT60, [2], data_recipe=2)})) == [RT60]


def test_the_recordings_digest_follows_the_scored_files_alone(corpus, own_corpus):
    def digest(root):
        data = RoomDataModule(root)
        data.prepare_splits(["test"])
        return data.recipe.recordings_digest(data.datasets["test"], "test")

    for split, is_alike in [("train", True), ("test", False)]:
        row = next(row for row in read_csv(own_corpus / "noise.csv") if row["split"] == split)
        samples, rate = soundfile.read(own_corpus / row["path"])
        soundfile.write(own_corpus / row["path"], samples[::-1], rate)
        assert (digest(own_corpus) == digest(corpus)) == is_alike


def test_compare_tabulates_like_runs_and_refuses_unlike_ones(cli, corpus):
    names = ["joint", "a|<b>"]
    for name, joint in zip(names, ["true", "false"], strict=True):
        cli(*small_fit(corpus, "--trainer.default_root_dir", name, "--model.joint", joint))
        assert "run `roomacoustics test" in cli("compare", name, check=False).refusal()
        cli("test", "--ckpt_path", name)
    table = cli("compare", *names).out
    assert ("Volume, against joint" in table, "RT60, against" in table) == (True, False)
    assert r"| a\|\<b\> | CNN |" in Path("comparison/comparison.md").read_text()
    page = Path("comparison/comparison.html").read_text()
    assert (page.count("data:image/png"), "<b>" in page) == (4, False)
    assert "not an empty folder" in cli("compare", *names, "--out", "comparison", check=False).refusal()
    for flag, value, cause in [
        ("snrs_db", "[5]", "clips"),
        ("clip_s", 3, "clip lengths"),
        ("scored_sound", "music", "sources"),
    ]:
        cli("test", "--ckpt_path", "joint", f"--data.{flag}", value)
        assert f"different {cause}" in cli("compare", *names, check=False).refusal()
    first = only(Path("joint").glob("*/test"))
    cli("compare", first, names[1])
    for arguments, cause in [
        (["jiont"], "no such folder"),
        ([first / "metrics.json"], "is a file"),
        (["."], "holds several runs"),
        ([first, "--split", "val"], "holds test scores"),
        (["joint", "--split", "val"], "run `roomacoustics validate"),
    ]:
        assert cause in cli("compare", *arguments, check=False).refusal(2 if "test scores" in cause else 1)
    cli("validate", "--ckpt_path", "joint")
    assert "measured validation rooms" in cli("compare", "joint", "--split", "val").out
    (first / "predictions.csv").write_text("clip;room\n0;a\n")
    assert "score the run again" in cli("compare", first, check=False).refusal()
