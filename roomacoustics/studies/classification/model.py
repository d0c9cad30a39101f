"""A trained classifier, its model folder, and what it says of a recording. It needs no Lightning."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.chain import Chain
from roomacoustics.errors import AudioError, require
from roomacoustics.inference.store import reading_model, write_model
from roomacoustics.studies.classification.windows import stream_windows
from roomacoustics.studies.networks import SoundNetwork

ARCHITECTURE = "Classifier"
_CLIP_LIMITS_S = (0.3, 60)
_MIN_HOP_S = 0.01
_BATCH_S = 32
_MIN_RECORDING_S = 0.1


def require_windows(clip_s: float, hop_s: float) -> None:
    require(
        _CLIP_LIMITS_S[0] <= clip_s <= _CLIP_LIMITS_S[1], "data.clip_s must be from {} to {}".format(*_CLIP_LIMITS_S)
    )
    require(_MIN_HOP_S <= hop_s <= clip_s, f"data.hop_s must be from {_MIN_HOP_S} to clip_s")


def votes(logits: Tensor, audio: Tensor) -> Tensor:
    """Each clip's probabilities times its level, so that silence has no say in their sum."""
    return logits.float().softmax(1) * audio.std(1, keepdim=True).clamp_min(1e-20)


class SoundClassifier(nn.Module):
    """Clips at 16 kHz, (batch, samples), through the chain that it was trained with, to their `votes`."""

    def __init__(
        self, settings: Mapping[str, Any], labels: Sequence[str], clip_s: float, hop_s: float, chain: Mapping[str, Any]
    ) -> None:
        super().__init__()
        require_windows(clip_s, hop_s)
        self.settings, self.labels, self.chain = dict(settings), [str(label) for label in labels], Chain(**chain)
        self.clip_s, self.hop_s = clip_s, hop_s
        self.network = SoundNetwork(**settings)
        self.head = nn.Linear(self.network.width, len(labels))

    def forward(self, audio: Tensor) -> Tensor:
        audio = self.chain.apply(audio)
        return votes(self.head(self.network(audio)), audio)

    @torch.inference_mode()
    def classify(self, name: object, blocks: Iterable[np.ndarray]) -> dict[str, float]:
        """Each label's probability for one channel at 16 kHz, the likeliest first."""
        total, samples, has_sound = torch.zeros(len(self.labels), dtype=torch.float64), 0, False

        def counted(block: np.ndarray) -> np.ndarray:
            nonlocal samples, has_sound
            samples, has_sound = samples + len(block), has_sound or bool(block.any())
            return block

        lengths = (round(seconds * SAMPLE_RATE_HZ) for seconds in (self.clip_s, self.hop_s))
        windows = stream_windows(map(counted, blocks), *lengths)
        while batch := list(itertools.islice(windows, max(round(_BATCH_S / self.clip_s), 1))):
            total += self(torch.from_numpy(np.stack(batch))).sum(0)
        if samples < _MIN_RECORDING_S * SAMPLE_RATE_HZ:
            raise AudioError(f"{name} is shorter than {_MIN_RECORDING_S} s", "too_short")
        if not has_sound:
            raise AudioError(f"{name} is silent", "silent")
        return dict(sorted(zip(self.labels, (total / total.sum()).tolist(), strict=True), key=lambda pair: -pair[1]))

    def write(self, folder: Path) -> None:
        windows = {"clip_s": self.clip_s, "hop_s": self.hop_s, "chain": asdict(self.chain)}
        write_model(
            folder, self, {"architecture": ARCHITECTURE, "settings": self.settings, "labels": self.labels, **windows}
        )


def load_classifier(folder: Path) -> SoundClassifier:
    with reading_model(folder, [ARCHITECTURE]) as (config, weights):
        classifier = SoundClassifier(*(config[key] for key in ("settings", "labels", "clip_s", "hop_s", "chain")))
        classifier.load_state_dict(weights)
    return classifier.eval().requires_grad_(False)
