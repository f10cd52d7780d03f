"""Fitting the line from held-out latent values to log odds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.calibration import Calibration
from fewrisk.training import tuned


def log_loss(log_odds: Array, outcome: Array) -> Array:
    """Of each row."""
    return np.asarray(np.logaddexp(0, log_odds) - outcome * log_odds)


def fit_calibration(
    latent: Array, outcome: Array, weight: Array | None = None, kernel_share: float = 1.0
) -> Calibration:
    """Platt scaling, with a prior on the slope that grows with the strength of the signal.

    That prior is about the kernel's share of the latent. The rest comes from other sites' models,
    whose slope these rows have set already. Setting it twice would only add noise.
    """
    weight = np.ones(len(latent)) if weight is None else weight
    centre = float(np.average(latent, weights=weight))
    design = np.column_stack([latent - centre, np.ones(len(latent))])
    constant = logit(np.average(outcome, weights=weight))

    def deviance(odds: Array) -> float:
        return float(weight @ log_loss(odds, outcome))

    explained = max(0, 1 - deviance(latent) / deviance(constant))  # McFadden's R²
    events = min(weight @ outcome, weight @ (1 - outcome))
    timidity = explained * min(1, tuned.TIMID_EVENTS / events) ** 0.5
    kernel_slope = np.interp(timidity, (0, 1), tuned.EXPECTED_SLOPES)
    expected = np.array([1 + kernel_share * (kernel_slope - 1), 0.0])
    prior = np.array([tuned.SLOPE_DEVIATION**-2, 0.0])

    def loss(line: Array) -> tuple[float, Array]:
        odds, pull = design @ line, prior / kernel_share * (line - expected)
        value = deviance(odds) + pull @ (line - expected) / 2
        return value, design.T @ (weight * (expit(odds) - outcome)) + pull

    start = [tuned.LEAST_SLOPE, constant]
    line = minimize(loss, start, jac=True, bounds=[(tuned.LEAST_SLOPE, None), (None, None)]).x
    risk = expit(design @ line)
    information = (design.T * weight * risk * (1 - risk)) @ design
    covariance = np.linalg.inv(information + np.diag(prior + 1e-6))
    variance = np.average((design @ covariance * design).sum(axis=1), weights=weight)
    return Calibration(float(line[0]), float(line[1] - line[0] * centre), float(variance))
