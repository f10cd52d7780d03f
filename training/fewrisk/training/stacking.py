"""Held-out rows decide how much of each residual term is added to the latent."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fewrisk.frozen.arrays import Array
from fewrisk.training import tuned
from fewrisk.training.calibration import log_loss
from fewrisk.training.sample import Sample


def earned_shares(
    latent: Array, terms: Mapping[str, Array], sample: Sample, forced: Collection[str]
) -> dict[str, float]:
    """Forward selection: a term joins if it lowers the patients' log loss beyond the noise."""
    if not terms:
        return {}
    shares, losses = _stacked(latent, {name: terms[name] for name in forced}, sample)
    while trials := [
        _stacked(latent, {name: terms[name] for name in (*shares, new)}, sample)
        for new in terms
        if new not in shares
    ]:
        best_shares, best_losses = min(trials, key=lambda trial: trial[1].sum())
        gains = np.bincount(sample.unit, losses - best_losses)
        if gains.sum() <= tuned.LEAST_GAIN * gains.std() * np.sqrt(len(gains)):
            break
        shares, losses = best_shares, best_losses
    return shares


def _stacked(
    latent: Array, terms: Mapping[str, Array], sample: Sample
) -> tuple[dict[str, float], Array]:
    """The shares in `slope * (latent + Σ share * term) + intercept`, and each row's loss."""
    latent = latent + sample.offset
    columns = np.array([*terms.values()]).reshape(len(terms), len(latent))

    def losses(fitted: Array) -> tuple[Array, Array]:
        slope, intercept, shares = fitted[0], fitted[1], fitted[2:]
        stacked = latent + shares @ columns
        odds = slope * stacked + intercept
        residuals = sample.weight * (expit(odds) - sample.outcome)
        gradient = np.hstack([residuals @ stacked, residuals.sum(), slope * columns @ residuals])
        return sample.weight * log_loss(odds, sample.outcome), gradient

    def total(fitted: Array) -> tuple[float, Array]:
        by_row, gradient = losses(fitted)
        return by_row.sum(), gradient

    bounds = [(tuned.LEAST_SLOPE, None), (None, None), *[tuned.TERM_SHARES] * len(terms)]
    fitted = minimize(total, [1, 0, *[0.5] * len(terms)], jac=True, bounds=bounds).x
    return dict(zip(terms, fitted[2:].tolist(), strict=True)), losses(fitted)[0]
