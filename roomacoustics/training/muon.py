"""timm's Muon, at full speed on a CPU that has no instructions for bfloat16."""

import functools
from typing import Any
from unittest import mock

import torch
from timm.optim import muon
from torch import nn

from roomacoustics.training.hardware import cpu_has_bfloat16


class Muon(muon.Muon):
    """timm always orthogonalises in bfloat16. A CPU that has to emulate it takes 13 times as long as in float32."""

    def step(self, closure: Any = None) -> Any:
        if cpu_has_bfloat16() or not self.param_groups[0]["params"][0].is_cpu:
            return super().step(closure)
        in_float32 = functools.partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
        with mock.patch.object(muon, "zeropower_via_newtonschulz", in_float32):
            return super().step(closure)


def muon_for(network: nn.Module, learning_rate: float, weight_decay: float, eps: float = 1e-8) -> Muon:
    """Train the matrices of the network's `body` by Muon, and its other weights by AdamW.

    Their updates have one size, so one rate serves both.
    """
    matrices, others = [], []
    for name, weight in network.named_parameters():
        # An LSTM's matrices have names such as `weight_ih_l0`. The AST's positions are no matrix of a layer.
        if name.startswith("body.") and weight.ndim > 1 and name.rpartition(".")[2].startswith("weight"):
            matrices.append(weight)
        elif weight.requires_grad:
            others.append(weight)
    groups = [
        {"params": matrices, "use_muon": True, "nesterov": True, "weight_decay": weight_decay},
        {"params": others, "use_muon": False},
    ]
    return Muon(groups, learning_rate, ns_coefficients="original", eps=eps, betas=(0.9, 0.98))
