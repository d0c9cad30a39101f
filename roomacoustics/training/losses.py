"""Losses that take (batch, targets) and skip the entries whose label is NaN."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MEAN_ERROR_PER_DEVIATION = 0.8


def masked_errors(outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Give the errors, which are zero where there is no label, and a mask of the labels that there are."""
    # Multiplying keeps the shapes fixed, where indexing would not. So the device never waits for the host, and every
    # parameter gets a gradient on every process.
    known = ~labels.isnan()
    return (outputs - labels.where(known, 0)) * known, known


def masked_mse(outputs: Tensor, labels: Tensor) -> Tensor:
    errors, known = masked_errors(outputs, labels)
    return errors.square().sum() / known.sum().clamp_min(1)


def laplace_losses(errors: Tensor, spreads: Tensor) -> Tensor:
    """Give Laplace's negative log likelihood of each error, given the absolute error that was expected.

    Weighting by the root of the spread keeps hard clips from being given up (Seitzer et al. 2022).
    """
    return (errors.abs() / spreads + spreads.log()) * spreads.detach().sqrt()


def with_label_errors(spreads: Tensor, label_deviations: Tensor) -> Tensor:
    """Add the labels' own uncertainty, as of a typical volume, to the error that a network expects of itself."""
    return spreads.hypot(_MEAN_ERROR_PER_DEVIATION * label_deviations)


def joint_loss(outputs: Tensor, labels: Tensor, weights: Sequence[float], batch_size: int) -> Tensor:
    """Give equation 6 of Wang et al.: the sum over targets of weight * sum(error²) / (B * sum(label²)).

    B is the whole batch, since the count of labels would inflate a target that has few. A target with no
    label adds zero.
    """
    terms = masked_errors(outputs, labels)[0].square().sum(0) / labels.square().nansum(0).clamp_min(1e-6)
    return torch.stack([weight * term for weight, term in zip(weights, terms, strict=True)]).sum() / batch_size
