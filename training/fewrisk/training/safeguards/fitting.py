"""Profiles of the training columns, and the verdict on the model as a whole."""

from dataclasses import replace

import numpy as np
from scipy.special import logit, ndtri
from sklearn.metrics import roc_auc_score

from fewrisk.frozen.arrays import Array, in_blocks
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.safeguards import Profile, Safeguards
from fewrisk.runtime.column import LARGEST_NUMBER
from fewrisk.runtime.metadata import QUANTILES
from fewrisk.training.folds import units_by_outcome
from fewrisk.training.held_out import HeldOut
from fewrisk.training.safeguards.gaps import gap_costs, gap_variances
from fewrisk.training.safeguards.privacy import without_extreme_patient
from fewrisk.training.safeguards.ranges import accepted_ranges

# Folds share training rows, which the test does not know, so about 4% of models of pure noise pass.
_CHANCE_LEVEL = 0.025
_LEAST_AUROC = 0.55  # With many rows, a useless lead over chance is significant too.


def fit_safeguards(
    model: FrozenModel, matrix: Array, outcome: Array, patient: Array, held_out: HeldOut
) -> Safeguards:
    """From the training rows, in `model`'s columns. Its own safeguards are not used."""
    width, gaps = matrix.shape[1], np.isnan(matrix)
    odds, threshold = log_odds(model, matrix), logit(model.threshold)
    calm = odds <= threshold
    is_number = np.array([column.categories is None for column in model.schema.columns])
    ranges = accepted_ranges(np.where(is_number, matrix, np.nan), outcome, patient, calm)
    variances = gap_variances(lambda rows: log_odds(model, rows), matrix)
    profiles = tuple(
        _profile(values, patient, len(column.categories or ()), ends, variance)
        for column, values, ends, variance in zip(
            model.schema.columns, matrix.T, ranges.ends, variances, strict=True
        )
    )
    profiles = with_gap_costs(profiles, model, matrix, outcome)
    usual_gaps = np.quantile(gaps.sum(axis=1), 0.99, method="higher")
    most_missing = int(min(usual_gaps + max(1, width // 5), width - 1))
    unproven = is_unproven(held_out, *units_by_outcome(outcome, patient))

    at_worst = odds + gaps @ [profile.gap_cost for profile in profiles]
    unsure = calm.mean() if unproven else ranges.price + np.mean(calm & (at_worst > threshold))
    return Safeguards(profiles, most_missing, unproven, round(float(unsure), 4))


def with_gap_costs(
    profiles: tuple[Profile, ...], model: FrozenModel, rows: Array, outcome: Array
) -> tuple[Profile, ...]:
    missing = np.array([profile.missing for profile in profiles])
    threshold = logit(model.threshold)
    costs = gap_costs(lambda some: log_odds(model, some), rows, outcome, threshold, missing)
    return tuple(
        replace(profile, gap_cost=round(float(cost), 3))
        for profile, cost in zip(profiles, costs, strict=True)
    )


def is_unproven(held_out: HeldOut, events: float, others: float) -> bool:
    """Whether the held-out AUROC could be chance, by the Mann-Whitney test on so many patients."""
    counts = len(held_out.others), len(held_out.events)
    auroc = roc_auc_score(np.repeat([0, 1], counts), np.append(held_out.others, held_out.events))
    deviation = np.sqrt((others + events + 1) / (12 * others * events))
    return bool(auroc < max(_LEAST_AUROC, 0.5 + ndtri(1 - _CHANCE_LEVEL) * deviation))


def log_odds(model: FrozenModel, rows: Array) -> Array:
    return in_blocks(lambda some: model.log_odds(some).mean[:, 0], rows)


def _profile(
    values: Array, patient: Array, levels: int, ends: Array, gap_variance: float
) -> Profile:
    present = values[~np.isnan(values)].astype(np.float64)
    missing, gap_variance = round(1 - len(present) / len(values), 4), round(float(gap_variance), 4)
    if levels:
        shares = np.bincount(present.astype(np.intp), minlength=levels) / len(present)
        rounded = tuple(shares.round(4).tolist())
        return Profile(0.0, levels - 1.0, missing, (), rounded, gap_variance=gap_variance)
    owner = patient[~np.isnan(values)]
    present = -without_extreme_patient(-without_extreme_patient(present, owner), owner)
    quantiles = tuple(map(shortest_float32, np.quantile(present, QUANTILES)))
    low, high = map(shortest_float32, ends)
    return Profile(low, high, missing, quantiles, (), gap_variance=gap_variance)


def shortest_float32(value: float) -> float:
    """The shortest decimal that is the same float32."""
    return float(str(np.float32(np.clip(value, -LARGEST_NUMBER, LARGEST_NUMBER))))
