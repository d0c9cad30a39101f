"""An optimiser that orthogonalises each hidden matrix's update (Muon, Jordan et al. 2024) and runs AdamW on the rest.

torch's own Muon takes neither convolutions nor other parameters, and Lightning steps one optimiser.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class MuonAndAdamW(torch.optim.AdamW):
    """Both kinds of update have the same size, so one learning rate serves. Only the matrices decay."""

    def __init__(self, matrices: Iterable[Tensor], others: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        groups = [{"params": list(matrices), "weight_decay": weight_decay}, {"params": list(others), "weight_decay": 0}]
        super().__init__(groups, rate, betas=(0.9, 0.98))

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        group = self.param_groups[0]
        with torch.no_grad():
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                self.state[matrix].setdefault("step", torch.zeros(()))  # AdamW looks for it in a checkpoint.
                update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                size = 0.2 * max(update.shape) ** 0.5
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(orthogonalise(update).reshape(matrix.shape), alpha=group["lr"] * size)
                matrix.grad = None  # So that AdamW passes it over.
        super().step()
        return loss


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    matrix = matrix.bfloat16() if matrix.is_cpu and torch.cpu._is_avx512_bf16_supported() else matrix
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()
