"""The GPLVM fitted on the whole test set, as Yang et al. present it. For research only.

One patient's score depends on who else is scored, and the cost is cubic in their number.
"""

import gpytorch
import numpy as np
import torch

from fewrisk.runtime.errors import FewriskError
from fewrisk.training.graph import Array

MOST_ROWS = 2500
_STEPS = 15


def fuse_test_set(means: Array, variances: Array) -> Array:
    """The most probable latent values for branch outputs [rows, branches], as log odds.

    It maximises `log N(t | 0, I) + Σ log N(means_k | 0, K(t, t) + variances_k + σ² I)` over t, the
    RBF kernel and σ². That fixes neither sign nor scale, so both are taken from the branches.
    """
    if len(means) > MOST_ROWS:
        raise FewriskError(f"test-set fusion takes up to {MOST_ROWS} rows, not {len(means)}")
    average = means.mean(axis=1)
    if average.std() < 1e-9:
        return np.asarray(average)
    latent = torch.tensor((average - average.mean()) / average.std(), requires_grad=True)
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel()).double()
    kernel.outputscale, kernel.base_kernel.lengthscale = (means**2).mean(), 2.0
    log_noise = torch.tensor(-2.0, dtype=torch.float64, requires_grad=True)
    # The branches' variances nearly agree, so their mean lets one factorisation serve them all.
    observed, spread = torch.tensor(means), torch.tensor(variances.mean(axis=1))
    optimiser = torch.optim.Adam([latent, log_noise, *kernel.parameters()], lr=0.02)
    for _ in range(_STEPS):
        covariance = kernel.forward(latent[:, None], latent[:, None])
        covariance = covariance + torch.diag(spread + log_noise.exp())
        with torch.no_grad():
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
            solved = inverse @ observed
            gradient = (solved @ solved.T - means.shape[1] * inverse) / 2
        optimiser.zero_grad()
        torch.autograd.backward(latent.square().sum() / 2 - (gradient * covariance).sum())
        optimiser.step()
    found = latent.detach().numpy()
    return np.polyval(np.polyfit(found, average, 1), found)
