"""Cutting each clip's speech, response and noise from the banks, which is the work of a loader's workers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.fft
import torch
from torch.utils.data import Dataset, get_worker_info

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.activity import FRAME, talking_frames
from roomacoustics.data.banks.shards import Stored
from roomacoustics.data.effects.chain import Chain
from roomacoustics.data.effects.echoes import with_echo
from roomacoustics.data.effects.hard_noise import hard_noise
from roomacoustics.data.mixing import Clips, Ingredients, mix
from roomacoustics.data.plan import Plan, Planner, TrainingPlanner
from roomacoustics.data.sources import VOLUME_SPREAD
from roomacoustics.data.workers import batch_memory
from roomacoustics.targets import SOUNDS, Target

_SEAM_FADE = np.linspace(0, 1, SAMPLE_RATE_HZ // 200, dtype=np.float32)
_VOICE_FADE = SAMPLE_RATE_HZ // 20
_EXCERPT_TRIES = 8
_FEWEST_SOUNDING_FRAMES = 4
_INAUDIBLE_DB = -45
_FFT_STEP = 4096
_SCRAMBLED_SAMPLES = 64


class ClipDataset(Dataset):
    """The clips of one split. `dataset[number]` is one finished clip, as `Clips` without the batch's axis."""

    def __init__(
        self,
        planner: Planner,
        targets: Sequence[Target],
        clip_s: float,
        chain: Chain = Chain(),
        snr_while_talking: bool = False,
    ) -> None:
        self.snr_while_talking = snr_while_talking
        self.chain = chain
        self.planner = planner
        self.targets = targets
        self.clip_samples = round(clip_s * SAMPLE_RATE_HZ)
        self.loop_samples = math.ceil((self.clip_samples + SAMPLE_RATE_HZ / 20) / _FFT_STEP) * _FFT_STEP

    def __len__(self) -> int:
        return len(self.planner)

    def __iter__(self) -> Iterator[Clips]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: int) -> Clips:
        audio, labels, *others = mix(self.batch([int(number) + len(self) if number < 0 else int(number)]))
        firsts: list[Any] = [None if each is None else each[0] for each in others]  # type: ignore[index]
        return Clips(audio[0], {name: each[0] for name, each in labels.items()}, *firsts)

    def batch(self, numbers: Sequence[int]) -> Ingredients | Clips:
        """Cut the clips with these numbers. In a loader's worker, a batch with capture effects is mixed too."""
        batch = self.ingredients(numbers)
        # Those effects run clip by clip and mostly on the CPU, so a GPU would have to wait for them.
        return mix(batch) if any(batch.captures) and get_worker_info() else batch

    def ingredients(self, numbers: Sequence[int]) -> Ingredients:
        """Cut the clips with these numbers straight into a batch's tensors, which a training worker soon uses again."""
        plans = [self.planner[number] for number in numbers]
        # The workers of scored clips are mostly idle, so they keep no memory.
        widths = (self.loop_samples, self.loop_samples, self.clip_samples)
        signals = batch_memory(len(plans), widths, may_reuse=isinstance(self.planner, TrainingPlanner))
        speech, response, noise = (each.numpy() for each in signals)
        sounding = np.zeros((len(plans), self.clip_samples // FRAME), bool)
        for row, plan in enumerate(plans):
            sounding[row] = self._cut_source(plan, speech[row])
            samples = plan.response.stored.samples()
            _wrap(samples if plan.echo is None else with_echo(samples, plan.echo), response[row])
            self._cut_noise(plan, noise[row])
            if plan.is_noise_in_room:
                noise[row] = _from_elsewhere_in_room(noise[row], response[row], plan.rng)
            if plan.is_noise_hard:
                noise[row] = hard_noise(noise[row], plan.rng)
        known = [plan.labels for plan in plans]
        labels = {each.name: np.array([one.get(each.name) for one in known], np.float32) for each in self.targets}
        deformed = {row: plan.deformation for row, plan in enumerate(plans) if plan.deformation}
        kept_samples = [round(plan.kept_share * self.clip_samples) for plan in plans]
        return Ingredients(
            speech=signals[0],
            response=signals[1],
            noise=signals[2],
            snr_db=torch.tensor([plan.snr_db for plan in plans], dtype=torch.float32),
            labels={name: torch.from_numpy(values) for name, values in labels.items()},
            numbers=torch.tensor(numbers),
            sounds=torch.tensor([SOUNDS.index(plan.sound) for plan in plans]),
            rooms=[plan.room for plan in plans],
            is_dry=torch.tensor([plan.is_dry for plan in plans]),
            talking=torch.from_numpy(sounding & np.array([[plan.sound == "speech"] for plan in plans])),
            captures=[plan.capture for plan in plans],
            deformed=(torch.tensor(list(deformed)), torch.tensor(list(deformed.values()))) if deformed else None,
            through_chain=self.chain.apply,
            volume_spreads=torch.tensor([one.get(VOLUME_SPREAD) or 0.0 for one in known]),
            sounding=torch.from_numpy(sounding) if self.snr_while_talking else None,
            maskings=[(row, plan.masking) for row, plan in enumerate(plans) if plan.masking],
            kept_samples=torch.tensor(kept_samples) if min(kept_samples) < self.clip_samples else None,
        )

    def _cut_source(self, plan: Plan, out: np.ndarray) -> np.ndarray | bool:
        """Fill one row with speech or music, and tell in which of the clip's frames it sounds."""
        if plan.sound == "noise":
            out[:] = 0
            return False
        gains = self._gains_around(plan.pause) if plan.pause else None
        # The little that a long pause leaves may fall between two words, so another excerpt is tried then.
        for _ in range(_EXCERPT_TRIES if self.snr_while_talking else 1):
            _cut(self.planner.recordings(plan.speaker, plan.sound), plan.rng, out)
            sounding = self._sounding(out, gains)
            if sounding.sum() >= _FEWEST_SOUNDING_FRAMES:
                break
        if gains is not None:
            out *= gains
        if plan.reply:
            other, gains = np.empty_like(out), 1 - self._gains_around(plan.reply.span)
            _cut(self.planner.recordings(plan.reply.speaker), plan.rng, other)
            sounding |= self._sounding(other, gains)
            out += other * gains * 10 ** (plan.reply.gain_db / 20)
        out[: len(_SEAM_FADE)] *= _SEAM_FADE
        out[-len(_SEAM_FADE) :] *= _SEAM_FADE[::-1]
        if self.snr_while_talking and plan.capture and plan.capture.muted:
            start, end, gain_db = plan.capture.muted
            sounding[round(start * len(sounding)) : round(end * len(sounding))] &= gain_db > _INAUDIBLE_DB
        return sounding

    def _sounding(self, loop: np.ndarray, gains: np.ndarray | None) -> np.ndarray:
        """Tell in which of the clip's frames a loop will sound, once it has been given these gains."""
        clip = loop[-self.clip_samples :]
        if gains is None:
            return talking_frames(clip)
        is_heard = gains[-self.clip_samples + FRAME // 2 :: FRAME][: self.clip_samples // FRAME] > 0.5
        # A gap between words that a pause cuts into belongs to the pause, and must not lengthen the turn.
        return talking_frames(clip, is_heard if self.snr_while_talking else True) & is_heard

    def _gains_around(self, span: tuple[float, float]) -> np.ndarray:
        """Return gains that are 0 within a span of the loop and 1 outside it. They change as fast as a voice stops."""
        start, end = (share * self.loop_samples for share in span)
        if self.snr_while_talking and math.isclose(span[1], 1):
            end += _VOICE_FADE  # The voice would come back in the clip's last frame, and start a turn there.
        edges = [start, start + _VOICE_FADE, end - _VOICE_FADE, end]
        return np.interp(np.arange(self.loop_samples), edges, [1, 0, 0, 1])

    def _cut_noise(self, plan: Plan, out: np.ndarray) -> None:
        if plan.background_artist:
            _cut(self.planner.recordings(plan.background_artist, "music"), plan.rng, out)
        elif plan.noise == "white":
            plan.rng.standard_normal(dtype=np.float32, out=out)
        elif plan.noise == "recorded":
            noises = self.planner.sources.noises
            _cut([noises[plan.rng.integers(len(noises))]], plan.rng, out)
        else:
            out[:] = 0
            talker = np.empty_like(out)
            for babbler in plan.babblers:
                _cut(self.planner.recordings(babbler), plan.rng, talker)
                talker /= np.sqrt(np.einsum("i,i", talker, talker)) + 1
                out += talker


def _cut(recordings: list[Stored], rng: np.random.Generator, out: np.ndarray) -> None:
    """Fill `out` from a random point of a random recording, going on with others if it ends."""
    samples = recordings[rng.integers(len(recordings))].samples()
    spare = len(samples) - len(out)
    samples = samples[rng.integers(spare + 1 if spare >= 0 else len(samples)) :]
    while len(samples) < len(out):
        out[: len(samples)] = samples
        out = out[len(samples) :]
        samples = recordings[rng.integers(len(recordings))].samples()
    out[:] = samples[: len(out)]


def _from_elsewhere_in_room(noise: np.ndarray, response: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give noise the room's decay. Flipping signs along the response gives it other echoes than the talker has."""
    signs = rng.choice(np.array([-1, 1], np.float32), len(response) // _SCRAMBLED_SAMPLES).repeat(_SCRAMBLED_SAMPLES)
    spectrum = scipy.fft.rfft(np.resize(noise, len(response))) * scipy.fft.rfft(response * signs)
    return scipy.fft.irfft(spectrum)[: len(noise)]


def _wrap(response: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for start in range(0, len(response), len(out)):
        lap = response[start : start + len(out)]
        out[: len(lap)] += lap
