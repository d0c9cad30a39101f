"""The one path by which files and live sound reach a model, tried with a model whose state is easy to check."""

import numpy as np
import pytest
from helpers import RATE

from roomacoustics.audio.windows import Windowing
from roomacoustics.inference.runtime import Runtime
from roomacoustics.inference.silences import SilenceCutter, Sound
from roomacoustics.inference.stream import Stream


def counting_model(overlaps, **settings):
    """Its state is the windows that it has read, by their shares, and the sum of their first and last samples."""

    def read(windows, shares):
        return [np.concatenate([shares, windows[:, :1], windows[:, -1:]], 1), shares]

    return Runtime([], Windowing(4, overlaps), "none", read, None, **settings)


def in_chunks(signal, rng, count):
    return np.split(signal, np.sort(rng.integers(0, len(signal), count)))


def with_silences(rng, parts):
    """Signs at random, between stretches of silence that last whole frames."""
    lengths = rng.integers(60, 2500, parts) * 160
    return np.concatenate([n % 2 * rng.choice(np.float32([-1, 1]), length) for n, length in enumerate(lengths)])


@pytest.mark.parametrize("overlaps", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_at_any_moment_a_stream_holds_what_the_sound_so_far_gives_as_a_whole(overlaps, seed):
    rng = np.random.default_rng(seed)
    model, signal = counting_model(overlaps, windows_per_batch=1 + seed, threads=1 + seed % 2), with_silences(rng, 12)
    stream, samples = Stream(model), 0
    for chunk in np.split(signal, np.sort(rng.integers(0, len(signal) // 160, 12)) * 160):
        stream.add(in_chunks(chunk, rng, 3) if len(chunk) else [])
        samples += len(chunk)
        heard, whole = stream.so_far(), Stream(model)
        whole.add([signal[:samples]])
        assert heard[:2] == whole.so_far()[:2]
        assert heard.state == pytest.approx(whole.so_far().state)
    sound = signal[signal != 0]
    length, starts, shares = model.windowing.place(len(sound))
    assert heard.state == pytest.approx([shares.sum(), sound[starts].sum(), sound[starts + length - 1].sum()])
    assert (heard.seconds, heard.sound_s) == (len(signal) / RATE, len(sound) / RATE)


def test_a_window_is_read_again_once_louder_sound_has_made_a_silence_of_it():
    rng = np.random.default_rng(0)
    faint, loud = (gain * rng.choice(np.float32([-1, 1]), 40 * RATE) for gain in (1e-3, 1))
    stream = Stream(counting_model(False))
    stream.add([faint])
    assert stream.so_far().sound_s == 40
    stream.add([loud])
    assert stream.so_far().sound_s == 40
    assert stream.so_far().state == pytest.approx([10, 1000 * loud[:: 4 * RATE].sum(), 1000 * loud[:: -4 * RATE].sum()])


@pytest.mark.parametrize("overlaps", [False, True])
def test_windows_cover_a_recording_and_count_each_moment_once(overlaps):
    windowing = Windowing(4, overlaps)
    for samples in [RATE, 4 * RATE, 4 * RATE + 1, *np.random.default_rng(0).integers(RATE, 50 * RATE, 200).tolist()]:
        length, starts, shares = windowing.place(samples)
        assert (starts[0], starts[-1] + length) == (0, samples)
        assert length + shares[1:].sum() * (2 * RATE if overlaps else length) == pytest.approx(samples)
        if overlaps or samples >= 32 * RATE:
            assert length == min(samples, 4 * RATE)
        else:
            assert min(samples, 3 * RATE) <= length < 6 * RATE
            assert shares.min() > 0.999


def kept_of(chunks):
    cutter = SilenceCutter()
    return Sound().followed_by(*[sound for chunk in chunks for sound in cutter.push(chunk)], *cutter.rest(np.empty(0)))


def test_what_is_left_of_a_recording_keeps_its_times():
    rng = np.random.default_rng(0)
    signal = with_silences(rng, 12)
    kept = kept_of(in_chunks(signal, rng, 7))
    assert np.array_equal(kept.samples, signal[signal != 0])
    assert np.array_equal(np.rint(kept.times_s(np.arange(len(kept.samples))) * RATE), np.flatnonzero(signal))


@pytest.mark.filterwarnings("error")
def test_the_largest_samples_are_not_cut_as_silence():
    signal = np.resize(np.float32([3e38, -3e38]), RATE)
    assert np.array_equal(kept_of([signal]).samples, signal)
