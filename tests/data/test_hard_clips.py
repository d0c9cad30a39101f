"""Training clips with an echo, a neural suppressor or hard noise."""

import numpy as np
import pytest
import torch
from helpers import RATE, decaying_noise, talk_in_room

from roomacoustics.acoustics.iso3382.parameters import measure_labels
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.effects import suppressors
from roomacoustics.data.effects.echoes import draw_echo, echo_labels, with_echo
from roomacoustics.data.effects.hard_noise import hard_noise
from roomacoustics.data.effects.masking import Masking
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.targets import WITHOUT_A_ROOM

HISS = np.random.default_rng(0).standard_normal(2 * RATE, np.float32)


def training_clips(corpus, **augmentation):
    data = RoomDataModule(corpus, simulated_share=0, clip_s=2, seed=0, augmentation=Augmentation(**augmentation))
    data.prepare_splits(["train"])
    return data.datasets["train"]


def level_db(signal):
    return 20 * np.log10(signal.std())


@pytest.mark.parametrize(("delay_s", "c80_db"), [(0.25, 6.02), (0.07, 80)])
def test_a_dry_voice_with_an_echo_at_half_its_amplitude_has_the_textbook_labels(delay_s, c80_db):
    impulse, echo = np.eye(1, 128)[0], np.array([1, *[0] * round(delay_s * RATE - 1), 0.5])
    modulations_hz = 0.63 * 10 ** (np.arange(14) / 10)
    transfer = np.abs(1 + 0.25 * np.exp(2j * np.pi * modulations_hz * delay_s)) / 1.25
    sti = np.mean(np.minimum(10 * np.log10(transfer / (1 - transfer + 1e-9)), 15) + 15) / 30
    labels = echo_labels(impulse, WITHOUT_A_ROOM, echo)
    assert labels.pop("sti") == pytest.approx(sti, abs=0.015)
    assert labels == pytest.approx({"c50_db": 6.02, "c80_db": c80_db, "drr_db": 6.02}, abs=0.05)


def test_an_echos_labels_are_those_that_a_measurement_gives_where_it_gives_any():
    rng, compared = np.random.default_rng(0), 0
    for rt60_s in rng.uniform(1.5, 2.5, 8):
        response, echo = decaying_noise(rng, rt60_s).astype(np.float32), draw_echo(rng)
        response[0] = 3 * np.abs(response).max()
        measured = measure_labels(with_echo(response, echo), RATE)
        for name, label in echo_labels(response, measure_labels(response, RATE), echo).items():
            if measured[name] is not None:
                compared += 1
                assert label == pytest.approx(measured[name], abs=0.01 if name == "sti" else 0.2)
    assert compared >= 12  # A measurement doubts most responses with a strong echo.


def test_an_echo_is_heard_and_lowers_clarity_but_leaves_the_rooms_own_labels(corpus):
    plain, echoed = (training_clips(corpus, echo_share=share).ingredients(range(40)) for share in (0, 1))
    in_room = ~echoed.is_dry
    assert 3 <= echoed.is_dry.sum() <= 14
    assert (echoed.response[echoed.is_dry, round(0.06 * RATE) :].square().sum(1) > 0.001).all()
    assert echoed.labels["rt60_s"][echoed.is_dry].isnan().all()
    assert (echoed.labels["c50_db"] < 21).all()
    for name in ("volume_m3", "rt60_s", "rt60_250_s"):
        torch.testing.assert_close(echoed.labels[name][in_room], plain.labels[name][in_room], equal_nan=True)
    for name in ("c50_db", "c80_db", "drr_db", "sti"):
        assert echoed.labels[name][in_room].isnan().tolist() == plain.labels[name][in_room].isnan().tolist()
        assert (echoed.labels[name] - plain.labels[name])[in_room].nanmean() < 0


@pytest.mark.parametrize(("tail_db", "expected_db"), [(0, 0), (-10, -20)])
def test_a_mask_keeps_the_early_sound_and_turns_down_the_noise_and_its_share_of_the_tail(tail_db, expected_db):
    early, tail, noise = HISS * (np.arange(len(HISS)) // (len(HISS) / 3) == np.arange(3)[:, None])
    masking = Masking(320, 22, 0.05, tail_db, exponent=1, floor_db=-30, release_s=0.005, error_db=0, seed=0)
    thirds = np.array_split(masking.apply(early + tail, noise, early), 3)
    assert [level_db(third[800:-800]) for third in thirds] == pytest.approx([0, expected_db, -30], abs=0.5)


def test_masked_clips_have_less_noise_and_say_so(corpus):
    plain, masked = (mix(training_clips(corpus, masked_share=share).batch(range(12))) for share in (0, 1))
    assert (masked.labels["snr_db"] - plain.labels["snr_db"]).median() > 1
    assert torch.cosine_similarity(plain.audio, masked.audio).median() > 0.8


@pytest.mark.skipif(bool(suppressors.missing_install("nsnet2")), reason="needs the calls extra")
def test_nsnet2_removes_hiss_and_keeps_the_talk_in_time(corpus):
    talk = talk_in_room(0.3, 2)[: len(HISS)]
    noisy = (0.05 * (talk / talk.std() + 0.1 * HISS)).astype(np.float32)
    assert np.corrcoef(suppressors.nsnet2(noisy), talk)[0, 1] > 0.7
    assert level_db(suppressors.nsnet2(0.05 * HISS)) < level_db(0.05 * HISS) - 15
    assert training_clips(corpus, nsnet2_share=1).planner[0].capture.processors[0].func is suppressors.nsnet2


def test_hard_noise_is_unsteady_or_tonal_and_only_in_clips_without_a_source(corpus):
    noises = np.array([hard_noise(HISS, np.random.default_rng(seed)) for seed in range(60)])
    levels, powers = noises.reshape(60, 50, -1).std(2), np.abs(np.fft.rfft(noises)) ** 2
    assert (levels.max(1) > 5 * levels.min(1)).mean() > 0.5
    assert (powers.max(1) > 0.1 * powers.sum(1)).mean() > 0.2
    plain, hard = (
        mix(training_clips(corpus, noise_only_share=0.5, hard_noise_share=share).batch(range(12))) for share in (0, 1)
    )
    assert (plain.audio != hard.audio).any(1).tolist() == plain.labels["snr_db"].isnan().tolist()
