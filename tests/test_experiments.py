"""What the papers' experiments are made of: data sets, SpecAugment, lengths, the MFCC networks and `compare`."""

import json
import math
import signal
import sys
from pathlib import Path
from subprocess import PIPE, Popen
from unittest import mock

import numpy as np
import pytest
import scipy.signal
import torch
import torchaudio
from helpers import PROJECT, RATE, SMALL, decaying_noise, only, read_csv, run_process, small_fit, talk_in_room

from roomacoustics.acoustics.parameters import measure_labels
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.generated import Simulation
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.spec_augment import Deformation, spec_augment
from roomacoustics.features.representation import Representation
from roomacoustics.features.spectra import normalise
from roomacoustics.networks.clarity import MFCC, ClarityModel
from roomacoustics.reports.comparison import paired_difference
from roomacoustics.reports.results import Results
from roomacoustics.targets import RT60
from roomacoustics.training.architectures import CNN
from roomacoustics.training.budget import CoreTimer
from roomacoustics.training.cost import measure_cost
from roomacoustics.training.metrics import score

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
        return [tuple(clip[:50].tolist()) for clip in mix(clips.__getitems__(numbers)).audio]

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

    assert [round(parameters(ClarityModel(v)), -4) for v in ("baseline", "crnn1")] == [1_660_000, 1_740_000]
    # The paper's 369K is what its table gives for the convolutions alone.
    assert parameters(ClarityModel("crnn2").convolutions, 4) // 1000 == 369


def test_mape_and_rmse_match_worked_values():
    scores = score(np.array([1.5, 1.0]), np.array([1.0, 2.0]))
    assert (scores["mape"], scores["rmse"]) == pytest.approx((50, math.sqrt(0.625)))


def test_cost_counts_a_known_network():
    network = torch.nn.Sequential(torch.nn.Linear(100, 1000, bias=False), torch.nn.LSTM(1000, 10, bias=False))
    cost = measure_cost(network, 100)
    assert cost["parameters"] == cost["multiply_accumulates"] == 100 * 1000 + 4 * 10 * 1010
    assert 4 * 1100 <= cost["peak_bytes"] - 4 * cost["parameters"] < 4 * 2000


def test_a_shorter_length_is_the_same_clip_with_zeros_for_its_end(cli, corpus):
    cli(*small_fit(corpus))
    scores = json.loads(cli("test", "--json", "--data.scored_lengths_s", "[4, 1.5, 9]").out)["rt60_s"]
    short, whole = scores["by_length"]
    assert (whole["length_s"], whole["mse"]) == (4, scores["mse"])
    data = RoomDataModule(corpus, test_clips_per_room=1)
    data.prepare_splits(["test"])
    clips = mix(data.datasets["test"].__getitems__(range(3)))
    model = CNN.load_from_checkpoint(only(Path().glob("runs/*/*/best.ckpt")), weights_only=True).eval()
    estimates = model(clips.audio * (torch.arange(4 * RATE) < 1.5 * RATE))[:, 1].detach().numpy()
    assert short["mse"] == pytest.approx(score(estimates, clips.labels[:, 1].numpy())["mse"], rel=1e-5)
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
    (first / "predictions.csv").write_text("clip;room\n0;a\n")
    assert "score the run again" in cli("compare", first, check=False).refusal()


def test_the_experiments_script_runs_a_comparison_once(tmp_path, corpus):
    command = [sys.executable, PROJECT / "scripts/run_experiments.py", "--root", corpus, "--core_minutes", 0.01]
    command += ["--only", "data_sets", *SMALL]
    assert "against cnn_set_1" in run_process(command, tmp_path).stdout
    assert (tmp_path / "runs/experiments/comparisons/data_sets/comparison.md").is_file()
    again = run_process(command, tmp_path)
    assert not again.stdout + again.stderr


def test_ctrl_c_starts_no_further_experiment(tmp_path):
    # `python -m` finds this stand-in first. It runs until its input is closed.
    (tmp_path / "roomacoustics.py").write_text("import os\nos.write(1, b'run\\n')\nos.read(0, 1)\nos._exit(130)")
    on_two_cores = (
        "import os, runpy, signal; os.cpu_count = lambda: 2; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"runpy.run_path({str(PROJECT / 'scripts/run_experiments.py')!r}, run_name='__main__')"
    )
    command = [sys.executable, "-c", on_two_cores, "--root", ".", "--core_minutes", "1"]
    with Popen(command, cwd=tmp_path, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as grid:
        assert [grid.stdout.readline(), grid.stdout.readline()] == ["run\n"] * 2
        grid.send_signal(signal.SIGINT)
        assert grid.stderr.readline().startswith("error: stopped")
        assert (grid.communicate()[0], grid.returncode) == ("", 1)
