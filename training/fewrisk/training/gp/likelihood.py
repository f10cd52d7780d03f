"""The logistic likelihood, with a weight and an offset for each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewrisk.training.sample import Sample
from fewrisk.training.tensors import Draws


@dataclass(frozen=True)
class Likelihood:
    """log p(y | f) = Σ weight * log sigmoid(±(f + offset)), with + for an event.

    The fields and the latent f are [learners, branches, rows], or broadcast to that. A row that
    only pads a batch, or that a branch did not draw, has a weight of 0.
    """

    outcome: Tensor
    weight: Tensor
    offset: Tensor

    @classmethod
    def of(cls, samples: Sequence[Sample], draws: Draws) -> Likelihood:
        return cls(
            draws.stacked([sample.outcome[None] * 1.0 for sample in samples]),
            draws.stacked([sample.weight[None] for sample in samples]),
            draws.stacked([sample.offset[None] for sample in samples]),
        )

    def risk(self, latent: Tensor) -> Tensor:
        return torch.sigmoid(latent + self.offset)

    def loss(self, latent: Tensor) -> Tensor:
        """-log p(y | f), summed over the rows."""
        against = (latent + self.offset) * (1 - 2 * self.outcome)
        return (self.weight * functional.softplus(against)).sum(-1)

    def explained(self, latent: Tensor, constant: Tensor) -> Tensor:
        """McFadden's R²: the share of a constant latent's loss that this one saves."""
        return 1 - self.loss(latent) / self.loss(constant)

    def gradient(self, latent: Tensor) -> Tensor:
        """The first derivative of log p(y | f) by each row's latent."""
        return self.weight * (self.outcome - self.risk(latent))

    def curvature(self, latent: Tensor) -> Tensor:
        """Minus the second derivative: W in Rasmussen and Williams."""
        risk = self.risk(latent)
        return self.weight * risk * (1 - risk)

    def curvature_slope(self, latent: Tensor) -> Tensor:
        """Minus the third derivative."""
        return self.curvature(latent) * (1 - 2 * self.risk(latent))
