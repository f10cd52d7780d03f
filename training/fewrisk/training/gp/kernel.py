"""The kernel that all branches share, and its tuning.

k = constant + linear + Brownian + burdens + slab + RBF-ARD
"""

from collections.abc import Iterable

import gpytorch
import numpy as np
import torch
from torch import Tensor, nn

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.network import Network
from fewrisk.training import tuned
from fewrisk.training.batch import Batch, Inputs
from fewrisk.training.gp import laplace
from fewrisk.training.gp.centres import first_centres
from fewrisk.training.gp.terms import (
    Burdens,
    ColumnWeights,
    Constant,
    Linear,
    Rbf,
    SpikeAndSlab,
    Term,
)
from fewrisk.training.tensors import Draws, to_array

_PILOT_STEPS, _WARM_STEPS = 5, 2
_BLOCK_ROWS = 12_000


class Kernel(gpytorch.Module):  # type: ignore[misc]
    """A list of terms. `signal` [learners] is the share of the deviance that a line explains."""

    def __init__(
        self,
        batch: Batch,
        attention: Tensor,
        centres: tuple[Tensor, Tensor],
        signal: Array,
        draws: Draws,
    ) -> None:
        super().__init__()
        events = np.array([sample.minority_weight for sample in batch.samples])
        self.width = width = draws.tensor(
            np.maximum(signal, signal**0.5 * np.minimum(1, events / tuned.MANY_EVENTS))
        )
        variance = np.array([basis.guidance.variance for basis in batch.bases])
        linear, brownian, rbf = (
            draws.tensor(variance * median * (2 * signal) ** power)
            for median, power in (
                tuned.LINEAR_VARIANCE,
                tuned.BROWNIAN_VARIANCE,
                tuned.RBF_VARIANCE,
            )
        )
        self.attention = ColumnWeights(attention, width)
        shared = self.attention.forward
        self.rbf = Rbf(batch, shared, centres, rbf, width)
        self.slabs = SpikeAndSlab(batch)
        self.terms: Iterable[Term] = nn.ModuleList(  # type: ignore[assignment]
            [
                Constant(),
                Linear(batch, "values", shared, linear, width),
                Linear(batch, "segments", shared, brownian, width),
                Burdens(batch),
                self.slabs,
                self.rbf,
            ]
        )

    @classmethod
    def fit(
        cls, batch: Batch, attention: Tensor, centre_count: int, draws: Draws
    ) -> tuple[Kernel, Tensor]:
        """The tuned kernel, and the most probable weights of its features on these rows."""
        values, likelihood = batch.inputs["values"], batch.likelihood
        attended = values * attention.gather(1, batch.column["values"]).sqrt()[:, None]

        # A linear pilot says how strong the signal is, and which non-events look like events.
        linear = torch.cat([Constant().features(batch.inputs), attended], dim=-1)
        intercepts = batch.intercepts(draws)
        start = _padded(intercepts / tuned.CONSTANT_DEVIATION, linear.shape[-1])
        pilot = laplace.posterior(linear, likelihood, start, _PILOT_STEPS)
        left_out = laplace.leave_one_out(linear, likelihood, pilot)
        signal = np.clip(to_array(likelihood.explained(left_out, intercepts))[:, 0], 0.01, 1)

        risk = likelihood.risk(pilot.mean @ linear.mT)
        centres = first_centres(batch, attended, risk, centre_count, draws)
        kernel = cls(batch, attention, centres, signal, draws)
        weights = kernel._tune(batch, _padded(pilot.mean, sum(kernel.sizes)))
        return kernel.requires_grad_(False), weights

    @property
    def sizes(self) -> list[int]:
        return [term.size for term in self.terms]

    def features(self, inputs: Inputs) -> Tensor:
        """φ [learners, rows, features]. The first is the constant."""
        return torch.cat([term.features(inputs) for term in self.terms], dim=-1)

    def features_in_blocks(self, inputs: Inputs) -> Tensor:
        """`features` of many rows. GPyTorch's distances hold several copies of their input."""
        values = inputs["values"]
        features = values.new_empty(*values.shape[:2], sum(self.sizes))
        for start in range(0, values.shape[1], _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            features[:, rows] = self.features({name: own[:, rows] for name, own in inputs.items()})
        return features

    def variants(self, count: int, draws: Draws) -> Tensor:
        """Prior precisions [learners, count, features] that weigh terms and columns differently."""
        learners, columns = self.attention().shape
        by_column = draws.normal(learners, count, columns)
        logs = []
        for term in self.terms:
            own = by_column.new_zeros(learners, count, term.size)
            if isinstance(term, Linear):
                own = by_column.gather(2, term.column[:, None].expand(-1, count, -1))
            if isinstance(term, Linear | Rbf):
                own = own + draws.normal(count, 1)
            logs.append(own - own.mean(1, keepdim=True))
        return (tuned.BRANCH_DEVIATION * self.width[:, None, None] * torch.cat(logs, dim=-1)).exp()

    def with_slabs(self, weights: Tensor, slab_weights: Tensor) -> Tensor:
        parts = zip(self.terms, weights.split(self.sizes, dim=-1), strict=True)  # type: ignore[no-untyped-call]
        return torch.cat([slab_weights if term is self.slabs else own for term, own in parts], -1)

    def unexplained(self, features: Tensor) -> Tensor:
        """The prior variance that the features leave out [learners, 1, rows]."""
        return self.rbf.unexplained(features[..., -self.rbf.size :])

    def frozen(self, heads: Array) -> list[Network]:
        """For each learner, the network from ramps to `features @ heads[learner]`."""
        shares = np.split(heads, np.cumsum(self.sizes)[:-1], axis=1)
        by_term = [term.frozen(own) for term, own in zip(self.terms, shares, strict=True)]
        return [sum(parts[1:], parts[0]) for parts in zip(*by_term, strict=True)]

    def _tune(self, batch: Batch, weights: Tensor) -> Tensor:
        """Climb the marginal likelihood under the priors, with one Newton step each time."""
        likelihood = batch.likelihood
        optimiser = torch.optim.Adam(
            self.parameters(), lr=tuned.TUNING_RATE, betas=(0.7, 0.99), fused=True
        )
        for step in range(tuned.TUNING_STEPS):
            features = self.features(batch.inputs)
            with torch.no_grad():
                fitted = laplace.posterior(
                    features, likelihood, weights, 1 if step else _WARM_STEPS
                )
                weights = fitted.mean
                gradient = laplace.evidence_gradient(features, likelihood, fitted)
                curvature = likelihood.curvature(weights @ features.mT)
            # Titsias's trace term: without it, short length scales fit the centres to the labels.
            trace = tuned.TRACE_WEIGHT * (curvature * self.unexplained(features)).sum() / 2
            log_prior = sum(
                prior.log_prob(closure(module)).sum()
                for _, module, prior, closure, _ in self.named_priors()
            )
            optimiser.zero_grad()
            torch.autograd.backward([features, trace - log_prior], [gradient.neg_(), None])
            optimiser.step()
        return weights


def _padded(weights: Tensor, size: int) -> Tensor:
    return nn.functional.pad(weights, (0, size - weights.shape[-1]))
