"""From a latent value to a risk and its interval."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from fewrisk.frozen.arrays import Array

COVERAGE = 0.9
RISK_LIMIT = 5e-7  # No data supports more certainty, and the log odds of a risk stay finite.


@dataclass(frozen=True)
class Calibration:
    """log odds = slope * latent + intercept (Platt scaling)."""

    slope: float
    intercept: float
    variance: float  # Of the log odds, from not knowing these two exactly.

    def log_odds(self, latent: Array) -> Array:
        log_odds: Array = self.slope * latent + self.intercept
        return log_odds


def with_interval(log_odds: Array, variance: Array) -> Array:
    """The log odds [N, 1], then the two ends of their central credible interval: [N, 3]."""
    reach = ndtri((1 + COVERAGE) / 2) * np.sqrt(variance)
    return np.hstack([log_odds, log_odds - reach, log_odds + reach])


def probability(log_odds: Array) -> Array:
    risk: Array = np.clip(expit(log_odds), RISK_LIMIT, 1 - RISK_LIMIT)
    return risk
