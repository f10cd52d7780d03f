"""The ensemble of Gaussian-process classifiers (Yang et al., ICASSP 2021), fitted as one batch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.network import Network
from fewrisk.training import tuned
from fewrisk.training.batch import Batch
from fewrisk.training.gp import laplace
from fewrisk.training.gp.kernel import Kernel
from fewrisk.training.gp.resampling import undersampled, with_smote
from fewrisk.training.gp.variance import variance_heads, variance_ratios
from fewrisk.training.settings import Settings
from fewrisk.training.tensors import Draws, to_array

_POOLED_STEPS, _BRANCH_STEPS = 2, 4


@dataclass(frozen=True)
class Ensemble:
    """Each learner's network has a head for each branch's mean, then the variance's heads."""

    kernel: Kernel
    branches: laplace.Posterior
    networks: list[Network]
    variance_ratios: Array  # [learners, branches]: each one's variance over that of the heads.
    left_out: Tensor  # [learners, 1, rows]: each row's latent, had it not been trained on.


def fit_ensemble(batch: Batch, attention: Tensor, settings: Settings, draws: Draws) -> Ensemble:
    size = sum(block.shape[-1] for block in batch.inputs.values()) + settings.n_centres
    most = np.clip(tuned.TUNING_COST / size**2, tuned.FEWEST_TUNING_ROWS, tuned.MOST_TUNING_ROWS)
    tuning = batch.case_control(int(most), draws)
    kernel, start = Kernel.fit(tuning, attention, settings.n_centres, draws)

    # One classifier on all rows finds the boundary, and is where every branch starts.
    features, pooled, left_out = _pooled(kernel, batch, start)
    if kernel.slabs.size and (effects := kernel.slabs.select(batch, left_out)).any():
        del features  # Of a large table, they are a fifth of the peak memory.
        features, pooled, left_out = _pooled(kernel, batch, kernel.with_slabs(pooled.mean, effects))
    branches = _branches(kernel, batch, features, pooled, left_out, settings, draws)

    rows = kernel.features(tuning.inputs)
    unexplained, rows = kernel.unexplained(rows), rows * (tuning.likelihood.weight.mT > 0)
    spreads = variance_heads(rows, pooled, unexplained, tuned.VARIANCE_RANK, draws)
    networks = kernel.frozen(to_array(torch.cat([branches.mean.mT, spreads], dim=-1)))
    ratios = to_array(variance_ratios(rows, branches, pooled, draws))
    return Ensemble(kernel, branches, networks, ratios, left_out)


def _pooled(
    kernel: Kernel, batch: Batch, start: Tensor
) -> tuple[Tensor, laplace.Posterior, Tensor]:
    features = kernel.features_in_blocks(batch.inputs)
    pooled = laplace.posterior(features, batch.likelihood, start, _POOLED_STEPS)
    return features, pooled, laplace.leave_one_out(features, batch.likelihood, pooled)


def _branches(
    kernel: Kernel,
    batch: Batch,
    features: Tensor,
    pooled: laplace.Posterior,
    left_out: Tensor,
    settings: Settings,
    draws: Draws,
) -> laplace.Posterior:
    """Each has its own rows and its own variant of the kernel.

    Its gradient is exact. Its information is the pooled one, scaled by its share of the curvature,
    which spares a product over all rows and pairs of features at every step.
    """
    likelihood = undersampled(batch, left_out, settings, draws)
    whole = batch.likelihood.curvature(pooled.mean @ features.mT).sum(-1)
    if settings.smote:
        features, likelihood = with_smote(batch, features, likelihood, settings.smote, draws)
    share = likelihood.curvature(pooled.mean @ features.mT).sum(-1) / whole
    prior_precision = kernel.variants(settings.n_branches, draws)
    root = laplace.precision_root(share[..., None, None] * pooled.information(), prior_precision)
    weights = pooled.mean.expand_as(prior_precision)
    for _ in range(_BRANCH_STEPS):
        current = laplace.Posterior(weights, root)
        weights = laplace.newton_step(features, likelihood, prior_precision, current)
    return laplace.Posterior(weights, root)
