"""Reading a room's volume from the ripple that its modes leave in speech."""

import copy
import dataclasses

import numpy as np
import pytest
import scipy.signal
import torch
from helpers import RATE

from roomacoustics.data.banks.generated import Simulation
from roomacoustics.data.bass import BassClips
from roomacoustics.data.sources import corpus_sources, simulated_rooms
from roomacoustics.estimator.ripple import BASS_RATE_HZ, LOWEST_HZ, mean_levels, ripple_sums, to_bass
from roomacoustics.features.spectra import running_mean, spectra_by_products
from roomacoustics.training.export.mode_reading import train_readers


@pytest.fixture(scope="module")
def clips(corpus):
    return BassClips(corpus_sources(corpus, ["train"])["train"], simulated_rooms(Simulation(rooms=6), "train"), 0.5)


def tone(frequency_hz):
    return torch.sin(2 * torch.pi * frequency_hz * torch.arange(2 * RATE + 7) / RATE)[None]


def test_the_bass_is_kept_and_nothing_folds_into_it():
    assert to_bass(tone(200))[0, 50:-50] == pytest.approx(tone(200)[0, :: RATE // BASS_RATE_HZ][50:-51], abs=0.01)
    assert to_bass(tone(600))[0, 50:-50].abs().max() < 0.001


def test_a_resonance_shows_in_every_mean_whatever_the_gain():
    noise = np.random.default_rng(0).standard_normal((8, 4 * BASS_RATE_HZ))
    ringing = torch.tensor(noise + 5 * scipy.signal.lfilter(*scipy.signal.iirpeak(150, 50, BASS_RATE_HZ), noise))
    levels, frames = mean_levels(ripple_sums(ringing.float()).sum(0, keepdim=True))
    assert frames.item() == 8 * 7
    assert (levels[0].argmax(1) + LOWEST_HZ).tolist() == pytest.approx([150] * 3, abs=1)
    torch.testing.assert_close(ripple_sums(1e-6 * ringing.float()), ripple_sums(ringing.float()), atol=0.05, rtol=1e-3)


@pytest.mark.parametrize(
    ("size", "hop", "fft_samples"),
    [(512, 160, 512), (128, 160, 128), (800, 400, 800), (400, 160, 400), (77, 10, 77), (512, 512, 2048), (40, 16, 64)],
)
def test_the_exported_transform_is_the_fft(size, hop, fft_samples):
    audio, window = torch.randn(2, 3001, generator=torch.Generator().manual_seed(0)), torch.hann_window(size)
    expected = torch.fft.rfft(audio.unfold(1, size, hop) * window, fft_samples)
    by_products = torch.complex(*spectra_by_products(audio, window, hop, fft_samples))
    torch.testing.assert_close(by_products, expected, atol=1e-4, rtol=0)


def test_a_running_mean_shortens_at_the_ends():
    assert running_mean(torch.tensor([0.0, 3, 6, 0, 3]), 1).tolist() == pytest.approx([1.5, 3, 3, 3, 1.5])


def test_a_stretched_rooms_labels_fit_the_pitch_at_which_it_is_heard_to_ring(clips):
    times_s = np.arange(2000) / 1000
    one_mode = (np.cos(2 * np.pi * 200 * times_s) * 10 ** (-3 * times_s / 2)).astype(np.float32)
    room = dataclasses.replace(clips.measured[0][0], samples=one_mode, log_volume=2, log_rt60=np.log10(2))
    ringing = copy.copy(clips)
    ringing.measured, ringing.measured_share = [[room]], 1
    ringing.voices, ringing.noises = [np.random.default_rng(0).standard_normal(100_000, np.float32)], []
    drawn = [clip for clip in map(ringing.__getitem__, range(30)) if len(clip.windows) >= 4]
    spectra = (scipy.signal.welch(clip.windows.ravel(), BASS_RATE_HZ, nperseg=BASS_RATE_HZ)[1] for clip in drawn)
    sizes = 200 / np.array([spectrum.argmax() for spectrum in spectra])
    assert sizes.max() / sizes.min() > 1.3
    assert [10**clip.log_volume for clip in drawn] == pytest.approx(100 * sizes**3, rel=0.03)
    assert [10**clip.log_rt60 for clip in drawn] == pytest.approx(2 * sizes, rel=0.01)


def test_a_reader_learns_to_tell_few_modes_from_many(clips):
    """Both rooms have one RT60, so only the ripple can tell them apart."""
    rng, times_s = np.random.default_rng(0), np.arange(1000) / 1000

    def room(modes, log_volume):
        ringing = np.cos(2 * np.pi * rng.uniform(60, 340, (modes, 1)) * times_s + rng.uniform(0, 7, (modes, 1))).sum(0)
        samples = (ringing * 10 ** (-3 * times_s)).astype(np.float32)
        samples /= 4 * np.linalg.norm(samples)
        return [dataclasses.replace(clips.measured[0][0], samples=samples, log_volume=log_volume, log_rt60=0)]

    two_sizes = copy.copy(clips)
    two_sizes.measured, two_sizes.measured_share = [room(8, 1), room(2000, 4)], 1
    readers = train_readers(two_sizes, steps=60, count=1)
    unheard = [clip for clip in map(two_sizes.__getitem__, range(5000, 5060)) if len(clip.windows) >= 4]
    sums = torch.stack([ripple_sums(torch.from_numpy(clip.windows)).sum(0) for clip in unheard])
    log_volumes, _ = readers(sums, torch.zeros(len(sums), 1), torch.full((len(sums), 1), 0.1))
    assert np.corrcoef(log_volumes[:, 0], [clip.log_volume for clip in unheard])[0, 1] > 0.6
