"""The figures, as functions of how often each patient is drawn.

scikit-learn would sort the rows anew for each of a thousand resamples. Here rows are summed by
patient once, and all resamples are then a few matrix products. The tests compare the two.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from fewrisk.evaluation.predictions import Predictions
from fewrisk.frozen.arrays import Array

FIXED_RATES = {f"sensitivity_at_fpr_{percent}": percent / 100 for percent in (1, 5, 10, 20)}
RANKING = ("auroc", "average_precision", *FIXED_RATES)
_RISK_LIMIT = 1e-7


def decision_ratios(outcome: Array, predictions: Predictions) -> dict[str, tuple[Array, Array]]:
    """Each row's part in the numerator and the denominator of each figure, [repeats, rows].

    An unsure row is neither a catch nor an all-clear, so it counts against sensitivity or
    specificity.
    """
    alert, clear = predictions.alert, predictions.clear
    event, every = np.broadcast_to(outcome == 1, alert.shape), np.ones_like(alert)
    return {
        "sensitivity": (alert & event, event),
        "specificity": (clear & ~event, ~event),
        "ppv": (alert & event, alert),
        "npv": (clear & ~event, clear),
        "f1": (alert & event, alert / 2 + event / 2),
        "alerts_per_100": (alert, every),
        "unsure_per_100": (~alert & ~clear, every),
    }


def net_benefit(outcome: Array, acted: Array, threshold: float) -> Array:
    """Each row's part in it: 1 for an event caught, less the threshold's odds for a false alert.

    Whoever acts at that risk accepts that exchange (Vickers and Elkin's decision curve).
    """
    return np.asarray(acted * (outcome - (1 - outcome) * threshold / (1 - threshold)))


def scale(name: str) -> int:
    return 100 if name.endswith("per_100") else 1


class Figures:
    """One model's figures for weights [draws, patients], each a mean over the repeats.

    Decisions are judged on all rows, and risks on those that are `scored`. False alerts are weighed
    by the odds of `threshold`, which must be the same for all models that are compared.

    A `rival` set its own threshold for other odds, and would lose net benefit for that alone. So it
    acts above this one, as in a decision curve, unless a ward has fixed its cut-off.
    """

    def __init__(
        self,
        outcome: Array,
        patient: Array,
        scored: Array,
        predictions: Predictions,
        threshold: float = 0.5,
        *,
        rival: bool = False,
    ) -> None:
        rows = np.arange(len(patient))
        by_patient = sparse.csr_array((np.ones(len(rows)), (patient, rows)))
        every = np.ones_like(predictions.alert)
        moved = rival and not predictions.has_cutoff
        acted = (predictions.at_threshold(threshold) if moved else predictions).alert
        ratios = decision_ratios(outcome, predictions) | {
            "net_benefit": (net_benefit(outcome, acted, threshold), every),
            "net_benefit_of_all": (net_benefit(outcome, every, threshold), every),
        }
        self._names = list(ratios)
        parts = [part.sum(axis=0) for ratio in ratios.values() for part in ratio]
        self._parts = by_patient @ np.column_stack(parts).astype(float)
        self._repeats = [
            _RiskFigures(outcome[scored], risk[scored], rank[scored], by_patient[:, scored])
            for risk, rank in zip(predictions.risk, predictions.rank, strict=True)
        ]

    def __call__(self, weights: Array) -> dict[str, Array]:
        """NaN where a figure is undefined, as when a draw has no event."""
        with np.errstate(divide="ignore", invalid="ignore"):
            repeats = [figures(weights) for figures in self._repeats]
            found = {name: np.mean([each[name] for each in repeats], 0) for name in repeats[0]}
            sums = (weights @ self._parts).T
            for name, top, bottom in zip(self._names, sums[::2], sums[1::2], strict=True):
                found[name] = scale(name) * top / bottom
        # Without a model, one would act for everyone or for no one.
        without_model = np.maximum(found.pop("net_benefit_of_all"), 0)
        found["net_benefit_gain"] = found["net_benefit"] - without_model
        return found


class _RiskFigures:
    def __init__(
        self, outcome: Array, risk: Array, rank: Array, by_patient: sparse.csr_array
    ) -> None:
        # Ranks matter only in relation to events: each event's rank is a step, as is each gap.
        falling = np.unique(-rank[outcome == 1])
        step = np.searchsorted(falling, -rank) + np.searchsorted(falling, -rank, "right")
        places, shape = (np.arange(len(risk)), step), (len(risk), 2 * len(falling) + 1)
        self._events, self._others = (
            by_patient @ sparse.csr_array((1.0 * (outcome == label), places), shape)
            for label in (1, 0)
        )
        odds = logit(np.clip(risk, _RISK_LIMIT, 1 - _RISK_LIMIT))
        self._slope, on_slope = _slope(outcome, odds)
        self._intercept, on_intercept = _intercept(outcome, odds)
        terms = [np.ones(len(risk)), risk, (risk - outcome) ** 2, on_slope, on_intercept]
        self._sums = by_patient @ np.column_stack(terms)

    def __call__(self, weights: Array) -> dict[str, Array]:
        events, others = weights @ self._events, weights @ self._others
        caught, false = events.cumsum(axis=1), others.cumsum(axis=1)
        all_others = false[:, -1]
        all_events = np.where(all_others > 0, caught[:, -1], np.nan)
        precision = caught / np.maximum(caught + false, 1)
        rows, risks, squares, on_slope, on_intercept = (weights @ self._sums).T
        return {
            "auroc": (others * (caught - events / 2)).sum(axis=1) / (all_events * all_others),
            "average_precision": (events * precision).sum(axis=1) / all_events,
            "brier": squares / rows,
            "mean_risk": risks / rows,
            "calibration_slope": self._slope + on_slope,
            "calibration_intercept": self._intercept + on_intercept,
            **{
                name: (events * (false <= rate * all_others[:, None] + 1e-9)).sum(1) / all_events
                for name, rate in FIXED_RATES.items()
            },
        }


def _slope(outcome: Array, odds: Array) -> tuple[float, Array]:
    """The slope of the outcome on the log odds, and each row's first-order influence on it."""
    events, others = odds[outcome == 1], odds[outcome == 0]
    if not (
        len(events) and len(others) and events.min() < others.max() and others.min() < events.max()
    ):
        return np.nan, np.zeros(len(odds))  # With no overlap, the best slope is infinite.
    spread = odds.std()
    design = np.column_stack([(odds - odds.mean()) / spread, np.ones(len(odds))])
    line = LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-9).fit(design[:, :1], outcome)
    fitted = line.predict_proba(design[:, :1])[:, 1]
    covariance = np.linalg.pinv((design.T * fitted * (1 - fitted)) @ design)
    return line.coef_.item() / spread, design @ covariance[0] * (outcome - fitted) / spread


def _intercept(outcome: Array, odds: Array) -> tuple[float, Array]:
    """The shift of log odds that makes the mean risk right, and each row's influence on it."""
    if not 0 < outcome.sum() < len(outcome):
        return np.nan, np.zeros(len(odds))
    shift = brentq(lambda shift: (outcome - expit(odds + shift)).sum(), -50, 50)
    fitted = expit(odds + shift)
    return shift, (outcome - fitted) / (fitted @ (1 - fitted))
