"""timm's Muon, at full speed on a GPU and on a CPU that has no instructions for bfloat16."""

from collections import defaultdict
from typing import Any

import torch
from timm.optim import muon
from torch import Tensor, nn

from roomacoustics.training.hardware import cpu_has_bfloat16

_NEWTON_SCHULZ_COEFFICIENTS = [(3.4445, -4.7750, 2.0315)]


class Muon(muon.Muon):
    """Steps the first group, which holds the matrices, and leaves the AdamW group to timm.

    timm orthogonalises one matrix at a time, so a GPU waits for Python. It also always works in bfloat16, and a CPU
    that has to emulate that takes 13 times as long as in float32.
    """

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        group, by_shape = self.param_groups[0], defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            self._step_matrices(weights, group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        """Step matrices of one shape together."""
        gradients: list[Any] = [weight.grad for weight in weights]
        for weight in weights:
            weight.grad = None  # timm skips a weight that has no gradient.
            if not self.state[weight]:
                self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        momenta = [self.state[weight]["momentum_buffer"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        updates = torch.stack(torch._foreach_lerp(gradients, momenta, group["momentum"])).flatten(2)
        dtype = torch.float32 if updates.is_cpu and not cpu_has_bfloat16() else torch.bfloat16
        updates = muon.zeropower_via_newtonschulz(
            updates, group["ns_steps"], _NEWTON_SCHULZ_COEFFICIENTS, group["eps"], dtype=dtype
        )
        rate = group["lr"] * muon.get_lr_scale(updates.shape[1:])
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(weights, updates.to(weights[0]).reshape(-1, *weights[0].shape).unbind(), alpha=-rate)


def muon_for(network: nn.Module, learning_rate: float, weight_decay: float, eps: float = 1e-8) -> Muon:
    """Train the matrices of the network's `body` by Muon, and its other weights by AdamW.

    Muon's updates are scaled to the size of AdamW's, so one rate serves both.
    """
    matrices, others = [], []
    for name, weight in network.named_parameters():
        # An LSTM's matrices have names such as `weight_ih_l0`. The AST's position table is not a layer's matrix.
        if name.startswith("body.") and weight.ndim > 1 and name.rpartition(".")[2].startswith("weight"):
            matrices.append(weight)
        elif weight.requires_grad:
            others.append(weight)
    groups = [
        {"params": matrices, "use_muon": True, "nesterov": True, "weight_decay": weight_decay},
        {"params": others, "use_muon": False},
    ]
    return Muon(groups, learning_rate, ns_coefficients="original", eps=eps, betas=(0.9, 0.98))
