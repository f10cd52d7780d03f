"""Varying coefficients (Hastie and Tibshirani, 1993): curves whose steepness follows a modifier.

They serve tables with rows from several times of a stay. A low GCS on arrival may be the
anaesthetic, but after two days it is coma. And in a coma, other signs mean less than they would.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewrisk.frozen.network import Network, Products
from fewrisk.training import tuned
from fewrisk.training.batch import Batch
from fewrisk.training.gp import laplace
from fewrisk.training.gp.kernel import Kernel
from fewrisk.training.gp.likelihood import Likelihood
from fewrisk.training.gp.terms import Linear
from fewrisk.training.tensors import Draws, to_array

_NEWTON_STEPS = 2
_LEAST_VARIANCE = 1e-6  # Padding and constant columns have none.


def fit_modifiers(kernel: Kernel, batch: Batch, left_out: Tensor, draws: Draws) -> list[Network]:
    """Add k = u · u' · (linear + Brownian)(x, x') twice; each network gives those terms' latent.

    The modifier u is first the time, and then one of the strongest values. Each term is fitted to
    what the leave-one-out latent of all those before it leaves.
    """
    values, column = batch.inputs["values"], batch.column["values"]
    additive = [term for term in kernel.terms if isinstance(term, Linear)]
    # A column with a stated direction stays out, since a modifier could turn its curve round.
    is_free = draws.stacked([basis.guidance.effects for basis in batch.bases]) == 0
    scales = [term.scales() * is_free.gather(1, term.column)[:, None] for term in additive]
    curves = torch.cat([batch.inputs[term.block] for term in additive], dim=-1)
    curves *= torch.cat(scales, dim=-1)

    # Centred where the risk is in doubt, a modifier leaves the curves' mean steepness as it is.
    shares = batch.likelihood.curvature(left_out)
    shares = shares / shares.sum(-1, keepdim=True)
    mean = shares @ values
    variance = (shares @ values.square() - mean.square()).clamp_min(_LEAST_VARIANCE)
    gains = (tuned.MODIFIER_VARIANCE / variance).sqrt()
    strength = kernel.attention().gather(1, column) * variance[:, 0] * ~batch.has_direction
    is_time = draws.stacked([basis.guidance.is_time.astype(int) for basis in batch.bases])
    is_time = is_time.gather(1, column) * (variance[:, 0] > _LEAST_VARIANCE)

    modifiers, slopes = [], []
    for candidates in (
        is_time.argmax(-1, keepdim=True),
        (strength * (1 - is_time)).argsort(descending=True)[:, : tuned.MODIFIER_CANDIDATES],
    ):
        likelihood = replace(batch.likelihood, offset=batch.likelihood.offset + left_out)
        picks = (one_hot(candidates, values.shape[-1]) * gains).mT
        pick = picks
        if picks.shape[-1] > 1:
            best = _most_modifying(values @ picks - mean @ picks, curves, likelihood)
            pick = picks.take_along_dim(best[:, None, None], dim=-1)
        modifiers.append(pick)
        features = curves * (values @ pick - mean @ pick)
        fitted = laplace.posterior(features, likelihood, 0 * curves[:, :1], _NEWTON_STEPS)
        slopes.append(fitted.mean)
        left_out = left_out + laplace.leave_one_out(features, likelihood, fitted)

    picks = torch.cat(modifiers, dim=-1)
    by_term = torch.cat(slopes, dim=1).split([term.size for term in additive], dim=-1)  # type: ignore[no-untyped-call]
    weights = [to_array((own * scale).mT) for own, scale in zip(by_term, scales, strict=True)]
    networks = []
    for at, basis in enumerate(batch.bases):
        first = basis.blocks["values"].times(to_array(picks[at]))
        first[-1] -= to_array(mean[at] @ picks[at])[0]
        second = sum(
            basis.blocks[term.block].times(own[at])
            for term, own in zip(additive, weights, strict=True)
        )
        factors = np.hstack([first, second])
        term = Products(factors[:-1], factors[-1], np.ones((len(modifiers), 1)))
        networks.append(Network((term,), np.zeros(1)))
    return networks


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
