"""Varying coefficients (Hastie and Tibshirani, 1993): curves whose steepness follows a modifier.

They serve tables with rows from several times of a stay. A low GCS on arrival may be the
anaesthetic, but after two days it is coma. And it means most in a patient with no other bad sign.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.network import Network, Products
from fewrisk.training import tuned
from fewrisk.training.batch import Batch
from fewrisk.training.features.basis import Features
from fewrisk.training.gp import laplace
from fewrisk.training.gp.ensemble import Ensemble
from fewrisk.training.gp.likelihood import Likelihood
from fewrisk.training.gp.terms import Linear
from fewrisk.training.tensors import Draws, to_array

_NEWTON_STEPS = 2
_LEAST_VARIANCE = 1e-6  # Padding and constant columns have none.


def fit_modifiers(ensemble: Ensemble, batch: Batch, draws: Draws) -> list[Network]:
    """Two terms, each a modifier times a sum of curves. Each network gives their latent.

    The modifier is first the time, and then one of the strongest values. Each term is fitted to
    what the leave-one-out latent so far leaves.
    """
    kernel, left_out = ensemble.kernel, ensemble.left_out
    values, column = batch.inputs["values"], batch.column["values"]
    curves = _Curves(ensemble, batch, draws)

    # Centred where the risk is in doubt, a modifier leaves the curves' mean steepness as it is.
    shares = batch.likelihood.curvature(left_out)
    shares = shares / shares.sum(-1, keepdim=True)
    mean = shares @ values
    variance = (shares @ values.square() - mean.square()).clamp_min(_LEAST_VARIANCE)
    rises = (shares * left_out) @ values > (shares * left_out).sum(-1, keepdim=True) * mean
    gains = (tuned.MODIFIER_VARIANCE / variance).sqrt() * (2 * rises - 1)

    def picks_of(places: Tensor) -> Tensor:
        """Weights on the values [learners, values, places], for modifiers that rise with risk."""
        return (one_hot(places, values.shape[-1]) * gains).mT

    def modifiers(picks: Tensor) -> Tensor:
        return values @ picks - mean @ picks

    is_time = draws.stacked([basis.guidance.is_time.astype(int) for basis in batch.bases])
    is_time = is_time.gather(1, column) * (variance[:, 0] > _LEAST_VARIANCE)
    time = picks_of(is_time.argmax(-1, keepdim=True))
    likelihood = replace(batch.likelihood, offset=batch.likelihood.offset + left_out)
    over_time, likelihood = _fit_stretches(modifiers(time), curves, likelihood)

    is_candidate = (is_time == 0) & ~batch.has_direction
    strength = kernel.attention().gather(1, column) * variance[:, 0] * is_candidate
    candidates = picks_of(strength.argsort(descending=True)[:, : tuned.MODIFIER_CANDIDATES])
    best = _most_modifying(modifiers(candidates), curves.features, likelihood)
    strong = candidates.take_along_dim(best[:, None, None], dim=-1)
    over_strong, _ = _fit_slope(modifiers(strong), curves.features, likelihood)

    # The time's slope is kept whole, as its two signs. The other only ever adds to its column's own
    # effect: where it took away, the sickest patients' risk could fall as they sank into a coma.
    picks = torch.cat([time, -time, strong], dim=-1)
    slopes = curves.on_ramps(torch.cat([over_time, -over_time, over_strong], dim=1))
    networks = []
    for at, basis in enumerate(batch.bases):
        factors = basis.blocks["values"].times(to_array(picks[at]))
        factors[-1] -= to_array(mean[at] @ picks[at])[0]
        factors = np.hstack([factors, slopes[at]])
        term = Products(factors[:-1], factors[-1], np.ones((picks.shape[-1], 1)))
        networks.append(Network((term,), np.zeros(1)))
    return networks


class _Curves:
    """The features of the kernel's additive terms, and the ensemble's curves from them."""

    def __init__(self, ensemble: Ensemble, batch: Batch, draws: Draws) -> None:
        kernel = ensemble.kernel
        self._terms = [term for term in kernel.terms if isinstance(term, Linear)]
        # A column with a stated direction stays out, since a modifier could turn its curve round.
        is_free = draws.stacked([basis.guidance.effects for basis in batch.bases]) == 0
        scales = [term.scales() * is_free.gather(1, term.column)[:, None] for term in self._terms]
        self._scales = torch.cat(scales, dim=-1)
        self.features = torch.cat([batch.inputs[term.block] for term in self._terms], dim=-1)
        self.features *= self._scales
        parts = ensemble.branches.mean.mean(1).split(kernel.sizes, dim=-1)  # type: ignore[no-untyped-call]
        by_term = dict(zip(kernel.terms, parts, strict=True))
        own = [one_hot(t.column, is_free.shape[1]) * by_term[t][..., None] for t in self._terms]
        self.fitted = torch.cat(own, dim=1)  # [learners, features, columns]

    def on_ramps(self, weights: Tensor) -> list[Array]:
        """From weights [learners, sums, features], each learner's [ramps and a constant, sums]."""
        ends = np.cumsum([term.size for term in self._terms])
        parts = np.split(to_array((weights * self._scales).mT), ends[:-1], axis=1)
        by_term = [
            list(map(Features.times, term.own, part, strict=True))
            for term, part in zip(self._terms, parts, strict=True)
        ]
        return [np.sum(own, axis=0) for own in zip(*by_term, strict=True)]


def _fit_stretches(
    time: Tensor, curves: _Curves, likelihood: Likelihood
) -> tuple[Tensor, Likelihood]:
    """As `_fit_slope`, but the time may only stretch each fitted curve, by a bounded factor.

    With curves of its own, noise turned weak ones round: early on, a falling pressure looked safe.
    """
    stretches, likelihood = _fit_slope(time, curves.features @ curves.fitted, likelihood)
    most = tuned.MOST_STRETCH / time.abs().amax(1, keepdim=True)
    return stretches.clamp(-most, most) @ curves.fitted.mT, likelihood


def _fit_slope(
    modifier: Tensor, curves: Tensor, likelihood: Likelihood
) -> tuple[Tensor, Likelihood]:
    """The weights of the curves, and the likelihood with this term among its offsets."""
    features = curves * modifier
    fitted = laplace.posterior(features, likelihood, 0 * curves[:, :1], _NEWTON_STEPS)
    left_out = laplace.leave_one_out(features, likelihood, fitted)
    return fitted.mean, replace(likelihood, offset=likelihood.offset + left_out)


def _most_modifying(candidates: Tensor, curves: Tensor, likelihood: Likelihood) -> Tensor:
    """For each learner, the candidate whose products with all curves have the best score test.

    The curves are decorrelated first, or the noise that many of them share would decide.
    """
    zero = torch.zeros_like(curves[:, :1])
    information = tuned.MODIFIER_VARIANCE * laplace.information(curves, likelihood, zero)
    root = laplace.precision_root(information, 1 + zero[:, 0])
    apart = torch.linalg.solve_triangular(root.mT, curves, upper=True, left=False)
    latent = torch.zeros_like(likelihood.offset)
    scores = (candidates.mT * likelihood.gradient(latent)) @ apart
    lengths = torch.linalg.vecdot(apart, apart)[:, None]
    by_chance = (likelihood.curvature(latent) * lengths) @ candidates.square()
    statistics: Tensor = scores.square().sum(-1) / by_chance[:, 0].clamp_min(_LEAST_VARIANCE)
    return statistics.argmax(-1)
