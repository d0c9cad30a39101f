"""A self-supervised baseline: a frozen wav2vec 2.0, a learnt mix of its layers, and a small head.

It needs `pip install transformers`. In this folder:

    roomacoustics fit --config self_supervised.yaml --data.root CORPUS
    roomacoustics test --model self_supervised.Wav2Vec
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Wav2Vec2Model, logging

from roomacoustics.networks.room import FloatLinear, RoomNetwork
from roomacoustics.training.losses import masked_errors
from roomacoustics.training.room import RoomModule

logging.set_verbosity_error()  # Loading would otherwise list the weights of every layer that is left out.


class Wav2VecNetwork(RoomNetwork):
    def __init__(self, targets: Sequence[str] | None, backbone: str, layers: int, width: int) -> None:
        super().__init__(targets)
        # Masking is switched off, since only the model's own training uses it and these weights lack its embedding.
        self.speech_model = Wav2Vec2Model.from_pretrained(backbone, num_hidden_layers=layers, mask_time_prob=0.0)
        self.speech_model.requires_grad_(False)
        self.layer_logits = nn.Parameter(torch.zeros(layers + 1))
        hidden = self.speech_model.config.hidden_size
        self.body = nn.Sequential(
            nn.Conv1d(hidden, width, 1), nn.GELU(), nn.Conv1d(width, width, 5, padding=2), nn.GELU()
        )
        self.head = FloatLinear(2 * width, len(self.targets))

    def outputs(self, audio: Tensor) -> Tensor:
        self.speech_model.eval()  # A frozen model must not drop layers or units while the rest trains.
        states = self.speech_model(functional.layer_norm(audio, audio.shape[1:]), output_hidden_states=True)
        layers = torch.stack(states.hidden_states, -1).float()
        mixed = (layers * self.layer_logits.softmax(0)).sum(-1)
        frames = self.body(functional.layer_norm(mixed, mixed.shape[2:]).mT).float()
        return self.head(torch.cat([frames.mean(2), (frames.var(2) + 1e-6).sqrt()], 1))


class Wav2Vec(RoomModule):
    """Estimates a room from the first layers of wav2vec 2.0.

    Args:
        backbone: A model on huggingface.co, or a folder that holds one.
        layers: How many of its transformer layers are heard.
        width: The width of the convolutions that learn.
    """

    network_class = Wav2VecNetwork

    def __init__(
        self, backbone: str = "facebook/wav2vec2-base-960h", layers: int = 3, width: int = 256, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        errors, known = masked_errors(outputs, labels)
        return (errors.abs().sum(0) / known.sum(0).clamp_min(1)).mean()
