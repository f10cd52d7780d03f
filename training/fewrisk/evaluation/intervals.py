"""95% intervals, from resampling patients.

Resampling alone gives ten events caught out of ten the interval 1 to 1. Each share's interval
is therefore at least as wide as its score interval: Wilson's, or Newcombe's for AUROC.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from fewrisk.evaluation.metrics import RANKING, Figures, decision_ratios, scale
from fewrisk.evaluation.predictions import Predictions
from fewrisk.frozen.arrays import Array
from fewrisk.training.wilson import wilson_interval

DRAWS = 1000
COMPARED = ("auroc", "average_precision", "brier", "sensitivity", "specificity", "net_benefit")
_TAILS = (0.025, 0.975)
_WEIGHTS_AT_ONCE = 1_000_000
_AUROCS = np.linspace(0, 1, 10_001)

Estimate = dict[str, float | None]  # "value", "low" and "high"; None where undefined.


@dataclass(frozen=True)
class Estimates:
    """By model, then by figure. A difference is the first model's figure minus that model's."""

    figures: dict[str, dict[str, Estimate]]
    differences: dict[str, dict[str, Estimate]]


def scored_rows(models: Mapping[str, Predictions]) -> Array:
    """The rows that have a risk from every model, so that all are ranked on the same rows."""
    return np.asarray(~np.isnan(np.vstack([each.risk for each in models.values()])).any(axis=0))


def estimate(
    outcome: Array,
    patient: Array,
    models: Mapping[str, Predictions],
    seed: int,
    threshold: float = 0.5,
) -> Estimates:
    patient, scored = np.unique(patient, return_inverse=True)[1], scored_rows(models)
    judges = [
        Figures(outcome, patient, scored, each, threshold, rival=at > 0)
        for at, each in enumerate(models.values())
    ]
    count = int(patient.max()) + 1
    parts = [[judge(weights) for judge in judges] for weights in _weights(count, seed)]
    draws = {
        model: {name: np.concatenate([part[name] for part in own]) for name in own[0]}
        for model, own in zip(models, zip(*parts, strict=True), strict=True)
    }
    figures = {}
    for model, own in draws.items():
        figures[model] = {name: _percentiles(values) for name, values in own.items()}
        _widen(figures[model], outcome, patient, scored, models[model])
    first, *others = draws
    differences = {
        other: {name: _percentiles(draws[first][name] - draws[other][name]) for name in COMPARED}
        for other in others
    }
    return Estimates(figures, differences)


def auroc_interval(auroc: float, events: float, others: float) -> tuple[float, float]:
    """Newcombe's: the true values within 1.96 of their own standard errors of this one."""
    pairs = (1 - _AUROCS) / (2 - _AUROCS) + _AUROCS / (1 + _AUROCS)
    variance = _AUROCS * (1 - _AUROCS) * (1 + ((events + others) / 2 - 1) * pairs) / events / others
    inside = np.append(_AUROCS[(_AUROCS - auroc) ** 2 <= ndtri(_TAILS[1]) ** 2 * variance], auroc)
    return float(inside.min()), float(inside.max())


def _weights(patients: int, seed: int) -> Iterator[Array]:
    """The study as it is, and then how often each resample draws each patient."""
    yield np.ones((1, patients))
    random, step = np.random.default_rng(seed), max(1, _WEIGHTS_AT_ONCE // patients)
    for start in range(0, DRAWS, step):
        drawn = random.integers(patients, size=(min(step, DRAWS - start), patients))
        yield np.array([np.bincount(each, minlength=patients) for each in drawn], float)


def _percentiles(values: Array) -> Estimate:
    value = float(values[0])
    if not np.isfinite(value):
        return dict.fromkeys(("value", "low", "high"))
    low, high = np.quantile(values[np.isfinite(values)], _TAILS).tolist()
    return {"value": value, "low": min(low, value), "high": max(high, value)}


def _widen(
    figures: dict[str, Any], outcome: Array, patient: Array, scored: Array, own: Predictions
) -> None:
    bases = {name: [base.mean(0)] for name, (_, base) in decision_ratios(outcome, own).items()}
    bases |= {name: [scored & (outcome == 1)] for name in RANKING}
    bases["auroc"].append(scored & (outcome == 0))
    for name, counted in bases.items():
        figure = figures[name]
        if figure["value"] is None:
            continue
        if figure["low"] == figure["high"]:
            # Resampling saw nothing of how alike a patient's rows are, so each counts once.
            counted = [np.minimum(np.bincount(patient, rows), 1) for rows in counted]
        interval: Any = auroc_interval if name == "auroc" else wilson_interval
        low, high = interval(figure["value"] / scale(name), *(rows.sum() for rows in counted))
        figure["low"] = min(figure["low"], low * scale(name))
        figure["high"] = max(figure["high"], high * scale(name))
