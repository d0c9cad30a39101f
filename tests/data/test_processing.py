"""Processed, close and dry training clips, and their labels."""

import gc
import time

import numpy as np
import pytest
import scipy.signal
import torch
from helpers import RATE, talk_in_room
from torch.utils.data import DataLoader

from roomacoustics.data.activity import FRAME, powers_after, snr_db, talking_frames
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.banks.generated import Simulation
from roomacoustics.data.effects import processing, suppressors
from roomacoustics.data.effects.capture import Capture
from roomacoustics.data.mixing import Clips, mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.workers import worker_options
from roomacoustics.targets import TARGETS

RMS = 10 ** (processing.LEVEL_DB / 20)
TALK = talk_in_room(0.3, 2)
HISS = np.random.default_rng(0).standard_normal(len(TALK))
NOISY = (RMS * (TALK / TALK.std() + 0.1 * HISS)).astype(np.float32)
BURST = (RMS * HISS * np.where(np.arange(len(HISS)) < RATE, 1, 0.01)).astype(np.float32)


def level_db(signal):
    return 20 * np.log10(signal.std() + 1e-12)


def training_clips(corpus, **augmentation):
    settings = {"augmentation": Augmentation(**augmentation), "clip_s": 2, "seed": 0}
    data = RoomDataModule(corpus, simulation=Simulation(rooms=6), **settings)
    data.prepare_splits(["train"], list(TARGETS.values()))
    return data.datasets["train"]


def assert_in_time(processed):
    assert (processed.shape, processed.dtype) == (NOISY.shape, np.float32)
    assert abs(scipy.signal.correlate(processed, NOISY).argmax() + 1 - len(NOISY)) <= 2


def test_every_processor_keeps_a_clip_in_time():
    rng = np.random.default_rng(0)
    for _ in range(60):
        for processor in processing.draw_processors(rng):
            assert_in_time(processor(NOISY))


@pytest.mark.skipif(bool(suppressors.missing_install("rnnoise")), reason="needs the calls extra")
def test_the_suppressors_of_calls_keep_time_and_take_noise_out():
    for suppress in (suppressors.rnnoise, lambda clip: suppressors.webrtc(clip, 3, controls_gain=False)):
        assert_in_time(suppress(NOISY))
        assert level_db(suppress(BURST[RATE:] * 10)) < level_db(BURST[RATE:] * 10) - 6


def test_subtraction_takes_steady_noise_down_to_its_floor_and_keeps_what_stands_out():
    settings = {"window": 512, "quiet_share": 0.2, "exponent": 1, "root": 0.5, "floor_db": -20, "smoothing": (1, 1)}
    assert processing.subtract_noise(NOISY, excess=0, **settings) == pytest.approx(NOISY, abs=1e-6)
    quieter = processing.subtract_noise(BURST, excess=8, **settings)
    assert level_db(quieter[-8000:]) - level_db(BURST[-8000:]) == pytest.approx(-20, abs=1)
    assert level_db(quieter[:8000]) == pytest.approx(level_db(BURST[:8000]), abs=0.1)


def test_a_gate_holds_and_then_closes():
    gated = processing.gate(BURST, processing.LEVEL_DB - 20, floor_db=-30, detector_ms=2, hold_ms=100, fade_ms=5)
    assert gated[: RATE + 1600] == pytest.approx(BURST[: RATE + 1600], abs=1e-6)
    assert level_db(gated[-8000:]) - level_db(BURST[-8000:]) == pytest.approx(-30, abs=0.1)


def test_a_compressor_follows_its_ratio():
    compressed = processing.compress(BURST, processing.LEVEL_DB - 20, ratio=4, detector_ms=30)
    assert level_db(compressed[4000:RATE]) == pytest.approx(processing.LEVEL_DB - 15, abs=0.3)
    assert compressed[-8000:] == pytest.approx(BURST[-8000:])


def test_the_snr_is_that_of_the_clip_as_it_was_captured():
    tone = 2**0.5 * torch.sin(2 * torch.pi * 1000 * torch.arange(len(HISS)) / RATE)
    noise = 0.1 * torch.from_numpy(HISS).float()
    assert snr_db(powers_after(tone, noise, tone + noise)) == pytest.approx(20, abs=0.2)
    # A quarter of white noise lies under 2 kHz.
    narrowed = Capture((0.0,) * 8, 1, 2000).apply(tone + noise)
    assert snr_db(powers_after(tone, noise, narrowed)) == pytest.approx(26, abs=0.4)


def test_short_gaps_count_as_talking_and_long_ones_do_not():
    pattern = np.repeat([1, 0, 1, 0, 1], [10, 4, 10, 12, 10])
    talking = talking_frames(HISS[: FRAME * len(pattern)] * pattern.repeat(FRAME))
    assert talking.tolist() == np.repeat([True, False, True], [24, 12, 10]).tolist()


def test_a_close_microphone_raises_clarity_and_keeps_the_rooms_own_labels(corpus):
    planner = training_clips(corpus, close_share=1).planner
    originals = {each.name: each.labels for room in planner.rooms for each in room.responses}
    for plan in map(planner.__getitem__, range(20)):
        original = originals[plan.response.name.removesuffix(" (close)")]
        assert [plan.labels[name] for name in ("rt60_s", "volume_m3")] == [original["rt60_s"], original["volume_m3"]]
        if plan.room.startswith("simulated") and original["drr_db"] and plan.labels["drr_db"]:
            assert 4 < plan.labels["drr_db"] - original["drr_db"] < 24


def test_a_dry_clip_has_no_reverberation_time_and_perfect_clarity(corpus):
    clips = mix(training_clips(corpus, dry_share=0.5).batch(range(20)))
    assert 3 < clips.is_dry.sum() < 17
    assert clips.labels["rt60_s"][clips.is_dry].isnan().all()
    assert (clips.labels["sti"] == 1).tolist() == clips.is_dry.tolist()


def test_talking_follows_the_pauses_and_the_replies(corpus):
    def shares(**augmentation):
        return mix(training_clips(corpus, **augmentation).batch(range(24))).talking.float().mean().item()

    assert shares(noise_only_share=1) == shares(music_share=1) == 0
    assert shares(pause_share=1) < 0.75 * shares()
    assert shares(reply_share=1) == pytest.approx(shares(), abs=0.1)


@pytest.mark.parametrize("effect", ["processed_share", "capture_share"])
def test_a_worker_finishes_clips_with_effects_as_the_trainer_would(corpus, effect):
    clips = training_clips(corpus, background_music_share=0.5, music_share=0.1, noise_in_room_share=1, **{effect: 1})
    (finished,) = DataLoader([range(6)], batch_size=None, collate_fn=clips.batch, num_workers=1, timeout=120)
    assert isinstance(finished, Clips)
    torch.testing.assert_close(finished.audio, mix(clips.batch(range(6))).audio, atol=1e-4, rtol=1e-3)


def test_a_worker_does_not_write_over_a_batch_that_is_still_in_use(corpus):
    clips, batches = training_clips(corpus), [range(first, first + 2) for first in range(0, 20, 2)]
    loader = DataLoader(batches, batch_size=None, collate_fn=clips.batch, timeout=120, **worker_options(1, None))
    for numbers, batch in zip(batches, loader, strict=True):
        time.sleep(0.1)  # The worker gets as far ahead as it can.
        assert mix(batch).audio.equal(mix(clips.batch(numbers)).audio)


def test_a_padded_clip_is_the_start_of_the_whole_one_and_has_that_parts_snr(corpus):
    whole, padded = (mix(training_clips(corpus, padded_share=share).batch(range(12))) for share in (0, 1))
    lengths = (padded.audio != 0).sum(1).tolist()
    assert RATE / 2 <= min(lengths) < RATE < max(lengths) < 2 * RATE
    for row, length in enumerate(lengths):
        assert padded.audio[row, :length].equal(whole.audio[row, :length])
        assert not padded.talking[row, length // FRAME :].any()
        torch.testing.assert_close(padded.labels["snr_db"][row], whole.shortened(length).labels["snr_db"][row])


def test_a_forked_worker_survives_the_filter_graphs_that_its_parent_left_behind():
    gc.disable()
    try:
        processing.ffmpeg_filter(np.ones(RATE, np.float32), "volume", {"volume": 0.5})
        loader = DataLoader(
            [0], num_workers=1, collate_fn=lambda _: gc.collect(), timeout=60, multiprocessing_context="fork"
        )
        assert len(list(loader)) == 1
    finally:
        gc.enable()
