"""`LiveEstimator`, fed as a sound card feeds it."""

import array
import threading
import tracemalloc
from dataclasses import astuple, replace

import numpy as np
import pytest
import soxr
import torch
from helpers import RATE, talk_in_room

from roomacoustics import LiveEstimator, estimate
from roomacoustics.errors import AudioError, UsageError
from roomacoustics.inference.runtime import open_model
from roomacoustics.targets import TARGETS

TALK = np.concatenate([talk_in_room(0.7, 15, seed) for seed in range(3)]).astype(np.float32)


def numbers(result):
    return [result.seconds, result.speech_share, *(each for name in TARGETS for each in astuple(result.interval(name)))]


def pushed(signal, rate=RATE, chunk=1024, **options):
    live = LiveEstimator(rate, **options)
    for start in range(0, len(signal), chunk):
        live.push(signal[start : start + chunk])
    return live


@pytest.mark.parametrize("rate", [8000, RATE, 44_100, 48_000])
def test_at_any_moment_it_gives_what_estimate_gives_for_the_sound_so_far(rate):
    rng = np.random.default_rng(rate)
    signal = soxr.resample(np.concatenate([TALK[: 9 * RATE], np.zeros(3 * RATE, "f"), TALK]) + 0.1, RATE, rate)
    live, start = LiveEstimator(rate), 0
    for end in [round(1.7 * rate), 6 * rate, *np.sort(rng.integers(6 * rate, len(signal), 2)), len(signal)]:
        for chunk in np.split(signal[start:end], np.sort(rng.integers(0, end - start, 40))):
            live.push(chunk)
        start = end
        assert numbers(live.result()) == pytest.approx(numbers(estimate(signal[:end], rate)), rel=0.005, abs=0.005)


def test_the_first_estimate_comes_within_three_seconds_and_a_reason_before_it():
    live, statuses = LiveEstimator(RATE), []
    for chunk in [TALK[:0], np.zeros(RATE), *np.split(TALK[: 3 * RATE], 6)]:
        live.push(chunk)
        statuses.append(live.result().status)
    assert statuses[:3] == ["too_short", "silent", "too_short"]
    assert statuses[-3:] == ["ok"] * 3


def test_the_last_seconds_follow_a_talker_into_another_room():
    live = pushed(np.concatenate([np.tile(talk_in_room(0.3, 20), 4), talk_in_room(1.5, 13)]))
    assert live.result(last_s=12).rt60_s.value == pytest.approx(1.5, rel=0.25)
    assert live.result(last_s=12).seconds == 12
    assert live.result().rt60_s.value < 0.6
    assert live.result(last_s=600) == live.result()
    live.push(np.zeros(20 * RATE))
    assert live.result(last_s=10).status == "no_source"


def test_a_sound_cards_forms_give_the_same_room():
    speech, expected = TALK[: 5 * RATE], estimate(TALK[: 5 * RATE], RATE).rt60_s.value
    integers = (32767 * speech).astype(np.int16)
    for signal in [speech[:, None], integers, array.array("h", integers), torch.tensor(speech), speech.tolist()]:
        assert pushed(signal).result().rt60_s.value == pytest.approx(expected, rel=0.01)
    live, reused = LiveEstimator(RATE), np.empty((1, 800), np.float32)
    for chunk in np.split(speech, 100):
        reused[:] = chunk
        live.push(reused)
    assert live.result().rt60_s.value == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("seconds", [1.5, 3, 25])
def test_the_channel_with_the_talker_is_heard(seconds):
    speech = TALK[: round(seconds * RATE) + 1]  # The last chunk has fewer samples than channels.
    stereo = np.stack([0.2 * np.sin(np.arange(len(speech)) / 50), speech], 1)
    result = pushed(stereo, chunk=1000).result()
    assert (result.channel, result.channels) == (1, 2)
    assert numbers(result) == pytest.approx(numbers(estimate(speech, RATE)), rel=0.005, abs=0.005)
    assert pushed(stereo, channel=0).result().status == "no_source"


@pytest.mark.parametrize("chunk", [1, 2, 3])
def test_chunks_with_no_more_samples_than_channels_keep_their_layout(chunk):
    speech = TALK[: 2 * RATE]
    stereo, expected = np.stack([0 * speech, speech], 1), estimate(speech, RATE)
    planar = LiveEstimator(RATE)
    for part in np.split(stereo.T, range(100, len(speech), chunk), 1):
        planar.push(part)
    for result in (pushed(stereo, chunk=chunk).result(), planar.result()):
        assert (result.channel, result.channels) == (1, 2)
        assert numbers(result) == pytest.approx(numbers(expected), rel=0.005, abs=0.005)


def test_a_bad_chunk_is_refused_and_loses_nothing():
    live = pushed(TALK[: 3 * RATE])
    before = live.result()
    no_chunks = [b"\0\1", memoryview(b"\0\1"), "a.wav", None, 0.1, (RATE, TALK), [[0.1], []], np.ones((1, 1, 9))]
    causes = [([0.1, np.nan], "non-finite"), (np.ones((9, 2)), "has 2 channels")]
    for chunk, cause in causes + [(each, "frombuffer") for each in no_chunks]:
        with pytest.raises(AudioError, match=cause):
            live.push(chunk)
    assert live.result() == before
    with pytest.raises(UsageError, match="from 4 to 600"):
        live.result(last_s=1)
    with pytest.raises(AudioError, match="sample rate of 16 Hz"):
        LiveEstimator(16)
    with pytest.raises(UsageError, match="type Linear; give a folder"):
        LiveEstimator(RATE, model=torch.nn.Linear(1, 1))
    with pytest.raises(AudioError, match="no channel 1"):
        pushed(TALK, channel=1)


def test_memory_and_the_sound_read_for_each_update_do_not_grow():
    model, read_samples = open_model(), []
    results = model.read(TALK[None, : 4 * RATE], np.ones((1, 1), np.float32))

    def read(windows, _):
        read_samples.append(windows.size)
        return [each.copy() for each in results]

    live = LiveEstimator(RATE, model=replace(model, read=read))

    def held_bytes_after(minutes):
        for _ in range(2 * minutes):
            live.push(TALK[: 29 * RATE])
            live.push(np.zeros(RATE))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = held_bytes_after(12), held_bytes_after(48)
    tracemalloc.stop()
    assert late < early + 500_000
    live.result()
    read_samples.clear()
    for chunk in np.split(TALK[: 40 * RATE], 80):
        live.push(chunk)
        live.result()
    assert sum(read_samples) <= 80 * 4 * RATE


def test_one_thread_may_push_while_another_asks():
    live = LiveEstimator(RATE)
    pusher = threading.Thread(target=lambda: [live.push(chunk) for chunk in np.split(TALK[: 8 * RATE], 2000)])
    pusher.start()
    while pusher.is_alive():
        live.result()
    assert numbers(live.result()) == pytest.approx(numbers(estimate(TALK[: 8 * RATE], RATE)), rel=0.005, abs=0.005)
