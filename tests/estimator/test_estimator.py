"""Training the bundled model: its augmentation, optimiser and report."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import RATE, SMALL, load, only, talk_in_room

from roomacoustics.acoustics.iso3382.parameters import measure_labels
from roomacoustics.acoustics.simulation.responses import simulate_response
from roomacoustics.acoustics.simulation.rooms import draw_room
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.banks.generated import Simulation
from roomacoustics.data.effects.capture import Capture, draw_capture, opus_code, transform_code
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.volume_line import fit_line
from roomacoustics.targets import TARGETS
from roomacoustics.training.estimator import ThirdEstimator

AUGMENTATION = Augmentation(6, 1, 1, music_share=0.2, noise_only_share=0.1, pause_share=0.1, capture_share=0.3)


def prepared(corpus, **settings):
    data = RoomDataModule(corpus, simulation=Simulation(rooms=6), augmentation=AUGMENTATION, seed=0, **settings)
    data.prepare_splits(["train", "val"], list(TARGETS.values()))
    return data


def test_training_clips_get_their_shares_and_scored_ones_nothing(corpus):
    datasets = prepared(corpus).datasets
    plans = [datasets["train"].planner[number] for number in range(2000)]
    sounds = Counter(plan.sound for plan in plans)
    shares = np.array([sounds["music"], sounds["noise"], sum(bool(plan.capture) for plan in plans)]) / 2000
    assert shares == pytest.approx([0.2, 0.1, 0.3], abs=0.03)
    scored = [datasets["val"].planner[number] for number in range(len(datasets["val"]))]
    assert {(plan.sound, plan.pause, plan.capture, "varied" in plan.response.name) for plan in scored} == {
        ("speech", None, None, False)
    }


def test_an_augmented_clip_depends_on_its_number_alone_and_noise_has_no_labels(corpus):
    clips = prepared(corpus).datasets["train"]
    batch = mix(clips.batch(range(60)))
    assert batch.audio.isfinite().all()
    torch.testing.assert_close(mix(clips.batch(range(30, 60))).audio, batch.audio[30:])
    assert torch.stack([*batch.labels.values()]).isnan().all(0).tolist() == (batch.sounds == 2).tolist()


def test_a_scaled_room_has_the_cube_of_the_scale_and_rings_no_longer_than_it(corpus):
    rooms = {room.name: room for room in prepared(corpus).datasets["train"].planner.sources.rooms}
    (original,), variants = rooms["room_3"].responses, rooms["room_3"].variants
    scales = np.array([len(v.stored.samples()) / len(original.stored.samples()) for v in variants])
    assert len(set(scales)) > 3
    assert [v.labels["volume_m3"] for v in variants] == pytest.approx(648 * scales**3, rel=0.01)
    ratios = np.array([v.labels["rt60_s"] for v in variants]) / original.labels["rt60_s"] / scales
    assert 0.55 < ratios.min() < ratios.max() < 1.2
    assert {v.labels["volume_m3"] for v in rooms["room_1"].variants} == {None}


def test_held_out_volumes_never_reach_training(corpus):
    datasets = prepared(corpus, hold_out_volumes=True).datasets
    rooms = datasets["train"].planner.sources.rooms
    assert {r.labels["volume_m3"] for room in rooms for r in room.responses + room.variants} == {None}
    assert datasets["val"].planner[0].labels["volume_m3"]


def test_the_built_in_rooms_get_no_variants():
    assert not any(room.variants for room in prepared(None).rooms())


def test_a_telephone_keeps_its_band_alone():
    noise = torch.randn(RATE, generator=torch.Generator().manual_seed(0))
    heard = Capture((0.0,) * 8, low_hz=300, high_hz=3400).apply(noise)
    gains_db = 20 * (torch.fft.rfft(heard).abs() / torch.fft.rfft(noise).abs()).log10()
    assert gains_db[[300, 1500, 3400]].tolist() == pytest.approx([-6, 0, -6], abs=0.2)
    assert gains_db[[50, 4000]].max() < -40


def test_the_codec_adds_about_the_noise_that_it_is_asked_for():
    clip = torch.tensor(talk_in_room(0.5), dtype=torch.float32)
    assert 20 * (clip.norm() / (transform_code(clip, 15) - clip).norm()).log10() == pytest.approx(15, abs=4)


def test_opus_keeps_a_clip_in_time_and_is_truer_at_a_higher_rate():
    clip = torch.tensor(talk_in_room(0.5, 2), dtype=torch.float32)
    low, high = (torch.cosine_similarity(clip, opus_code(clip, rate, "audio"), 0) for rate in (8000, 24_000))
    assert 0.5 < low < high
    assert high > 0.9


def test_every_capture_keeps_a_clip_finite_and_its_length():
    rng, clip = np.random.default_rng(0), torch.tensor(talk_in_room(0.5, 1.01), dtype=torch.float32)
    for _ in range(100):
        captured = draw_capture(rng).apply(clip)
        assert captured.shape == clip.shape
        assert 0 < captured.abs().max() < torch.inf


def test_simulated_rooms_ring_as_long_in_the_bass_as_measured_ones():
    rng = np.random.default_rng(0)
    labels = [measure_labels(simulate_response(draw_room(rng, (50, 1000)), rng, RATE), RATE) for _ in range(60)]
    ratios = [each["rt60_125_s"] / each["rt60_s"] for each in labels if each["rt60_125_s"] and each["rt60_s"]]
    assert np.median(ratios) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(("short_share", "batches_tracked"), [(0, 1), (1, 0)])
def test_a_short_batch_is_normalised_as_in_estimating(corpus, monkeypatch, short_share, batches_tracked):
    monkeypatch.setattr("roomacoustics.training.estimator._SHORT_CLIP_SHARE", short_share)
    module = ThirdEstimator(channels=4, hidden=8, blocks=1)
    module.training_step(mix(prepared(corpus).datasets["train"].batch(range(2))))
    norms = [each for each in module.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    assert {(each.num_batches_tracked.item(), each.training) for each in norms} == {(batches_tracked, True)}


def test_a_resumed_estimator_ends_as_an_unbroken_one(cli, corpus):
    fit = ["fit", "--config", "estimator.yaml", "--data.root", corpus, *SMALL, "--trainer.max_epochs", 2]
    keep = ["--trainer.callbacks", "ModelCheckpoint", "--trainer.callbacks.save_top_k", "-1"]
    cli(*fit, *keep)
    whole = load(only(Path("runs").glob("*/checkpoints/last.ckpt")))["state_dict"]
    cli("fit", "--ckpt_path", only(Path().glob("runs/*/more*/epoch=0*")), "--trainer.default_root_dir", "resumed")
    torch.testing.assert_close(load(only(Path("resumed").glob("*/checkpoints/last.ckpt")))["state_dict"], whole)


def test_the_report_has_levels_bands_and_the_rt60_line(cli, corpus):
    cli("fit", "--config", "fine_tune.yaml", "--data.root", corpus, *SMALL)
    table = cli("test").out
    folder = only(Path("runs").glob("*/test"))
    for text in ("RT60 line", "Mean error (dB)", "RT60 by octave band"):
        assert text in table
        assert text in (folder / "report.html").read_text()
    metrics = json.loads((folder / "metrics.json").read_text())
    numbers = np.array([0, *range(2, 9)])
    offset, slope = fit_line(np.log10(0.3 + 0.1 * numbers), np.log10(40.5 * (numbers + 1) ** 2))
    line = metrics["volume_m3"]["rt60_line"]
    assert (line["slope"], line["offset"], line["fitted_on_rooms"]) == pytest.approx((slope, offset, 8), rel=0.1)
    assert metrics["c50_db"]["mean_mult"] is None
    assert metrics["c50_db"]["mae"] == metrics["c50_db"]["mean_abs_error"]
