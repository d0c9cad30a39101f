"""The paper's losses. Both take (batch, targets) and skip the entries whose label is NaN."""

from collections.abc import Sequence

import torch
from torch import Tensor


def masked_mse(outputs: Tensor, labels: Tensor) -> Tensor:
    errors, _, known = _masked(outputs, labels)
    return errors.square().sum() / known.sum().clamp_min(1)


def joint_loss(outputs: Tensor, labels: Tensor, weights: Sequence[float], batch_size: int) -> Tensor:
    """Equation 6 of Wang et al.: the sum over targets of weight * sum(error²) / (B * sum(label²)).

    B is the whole batch, since the count of labels would inflate a target that has few. A target with no
    label adds zero.
    """
    errors, labels, _ = _masked(outputs, labels)
    terms = errors.square().sum(0) / labels.square().sum(0).clamp_min(1e-6)
    return torch.stack([weight * term for weight, term in zip(weights, terms, strict=True)]).sum() / batch_size


def _masked(outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    # By multiplication, not indexing: shapes stay fixed, the device never waits for the host, and every
    # parameter gets a gradient on every process.
    known = ~labels.isnan()
    labels = labels.nan_to_num(0)
    return (outputs - labels) * known, labels, known
