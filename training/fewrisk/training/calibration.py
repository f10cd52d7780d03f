"""From held-out latent values to a risk, its interval and the alert threshold."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri

from fewrisk.training.graph import Array, Graph, Value

COVERAGE = 0.9
# The latent is close to log odds already, which matters when only ten events say otherwise.
_SLOPE_PRIOR_DEVIATION = 0.35
_LEAST_SLOPE = 0.05  # A model that fails on held-out rows is flattened, never inverted.
_THRESHOLD_MARGIN = 1e-3  # In log odds: tied rows must not land on the threshold itself.
_RISK_LIMIT = 1e-6  # float32 sigmoids are no more exact than this.


class Latent(NamedTuple):
    """Each row's latent, `weights @ terms + constant`, and its deviation, `pick @ roots`.

    The sums are left undone, since the calibration's own products can take them in.
    """

    terms: Value
    weights: Array
    constant: float
    roots: Value
    pick: Array


@dataclass(frozen=True)
class Calibration:
    """log odds = slope * latent + intercept."""

    slope: float
    intercept: float
    variance: float  # Of the log odds, from not knowing these two exactly.
    threshold: float = 0.5

    @classmethod
    def fit(cls, latent: Array, outcome: Array) -> "Calibration":
        """Platt scaling, with a prior that the slope is near 1."""
        centre = float(latent.mean())
        design = np.column_stack([latent - centre, np.ones(len(latent))])
        prior = np.array([_SLOPE_PRIOR_DEVIATION**-2, 0.0])

        def loss(line: Array) -> tuple[float, Array]:
            odds, pull = design @ line, prior * (line - 1)
            value = (np.logaddexp(0, odds) - outcome * odds).sum() + pull @ (line - 1) / 2
            return value, design.T @ (expit(odds) - outcome) + pull

        start = [_LEAST_SLOPE, logit(outcome.mean())]
        line = minimize(loss, start, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
        risk = expit(design @ line)
        covariance = np.linalg.inv((design.T * risk * (1 - risk)) @ design + np.diag(prior + 1e-6))
        variance = np.mean((design @ covariance * design).sum(axis=1))
        return cls(float(line[0]), float(line[1] - line[0] * centre), float(variance))

    def log_odds(self, latent: Array) -> Array:
        return self.slope * latent + self.intercept

    def for_sensitivity(self, events: Array, others: Array, sensitivity: float) -> "Calibration":
        """From held-out latents, set a threshold that should catch this share of new events.

        A new event falls below the k-th lowest of n held-out ones with probability k / (n + 1).
        """
        odds = np.sort(self.log_odds(events))
        rank = (1 - sensitivity) * (len(odds) + 1) + 1e-9
        if rank >= 1:
            cut = odds[min(int(rank), len(odds)) - 1]
        else:  # Too few events to have seen that tail: extend it as a normal one.
            cut = odds[0] + odds.std() * (
                ndtri(rank / (len(odds) + 1)) - ndtri(1 / (len(odds) + 1))
            )
        cut -= _THRESHOLD_MARGIN
        # Where the classes lie far apart, a threshold in mid-gap catches more at no cost in alerts.
        if len(lower := (other_odds := self.log_odds(others))[other_odds < cut]):
            cut = (cut + lower.max()) / 2
        threshold = np.clip(expit(cut), _RISK_LIMIT, 1 - _RISK_LIMIT)
        return replace(self, threshold=float(np.float32(threshold)))

    def emit(self, graph: Graph, latent: Latent) -> Value:
        """Risk, low, high, ½ and ½, as [5, N]."""
        three = np.array([[1.0], [1], [1], [0], [0]])
        constant = self.slope * latent.constant + self.intercept
        middle = graph.op(
            "Gemm", three * self.slope * latent.weights, latent.terms, three * constant
        )
        sides = ndtri((1 + COVERAGE) / 2) * np.array([[0.0], [-1], [1], [0], [0]])
        odds = graph.op("Gemm", sides * latent.pick, latent.roots, middle)
        return graph.op("Clip", graph.op("Sigmoid", odds), _RISK_LIMIT / 2, 1 - _RISK_LIMIT / 2)
