"""Training rows, each with its outcome, weight, offset and unit."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from fewrisk.frozen.arrays import Array
from fewrisk.training import tuned
from fewrisk.training.lookalikes import distinct_rows
from fewrisk.training.patients import is_common_pattern

_INTERCEPT_STEPS = 20
_MOST_REPEATS = 200_000  # Huge weights must not take huge memory.
_MOST_WEIGHT = 1e7  # More would teach nothing further, and float32 could not fit it.
_LARGE_COUNT, _MOSTLY = 10, 0.75


@dataclass(frozen=True)
class Sample:
    """A row's model is `outcome ~ Bernoulli(sigmoid(offset + latent))`, `weight` times over."""

    matrix: Array  # [rows, columns] of float32, with NaN for a gap.
    outcome: Array  # 0 or 1
    weight: Array
    offset: Array  # Log odds that are known beforehand.
    unit: Array  # Rows with one number belong to one patient.

    @classmethod
    def of(
        cls,
        matrix: Array,
        outcome: Array,
        *,
        weight: Array | None = None,
        offset: Array | None = None,
        unit: Array | None = None,
    ) -> Sample:
        """The rows in a standard form, in which a weight of 2 is exactly a row given twice.

        They are sorted, and a unit's equal rows become one heavier row. Weights that are not all
        whole numbers cannot be counts, so they are scaled to Kish's effective sample size.
        """
        rows = np.arange(len(outcome))
        weight = np.ones(len(rows)) if weight is None else weight
        offset = np.zeros(len(rows)) if offset is None else offset
        if _is_whole(weight) and _are_too_large_for_counts(matrix, outcome, weight):
            weight = weight / weight.max()
        are_counts = _is_whole(weight)
        if unit is None and are_counts and weight.max() > 1:
            rows, weight = _spelt_out(matrix, weight)
        matrix, outcome, offset = matrix[rows], outcome[rows], offset[rows]
        unit = np.arange(len(rows)) if unit is None else unit

        parts = np.ascontiguousarray(matrix), np.column_stack([outcome, offset, unit])
        key = np.hstack([part.view(np.uint8) for part in parts])
        key = key.view(f"V{key.shape[1]}")[:, 0]
        _, first, copy_of = np.unique(key, return_index=True, return_inverse=True)
        total = np.bincount(copy_of, weight)
        if not (are_counts or _is_whole(total)):
            total *= _effective_scale(weight, outcome)
        total *= min(1, _MOST_WEIGHT / total.sum())
        unit = _in_order_of_appearance(unit[first])
        return cls(matrix[first], outcome[first], total, offset[first], unit)

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Array) -> Sample:
        return Sample(*(getattr(self, each.name)[rows] for each in fields(self)))

    @cached_property
    def events(self) -> float:
        return float(self.weight @ self.outcome)

    @cached_property
    def prevalence(self) -> float:
        return self.events / float(self.weight.sum())

    @cached_property
    def minority_weight(self) -> float:
        return min(self.events, float(self.weight.sum()) - self.events)

    @cached_property
    def intercept(self) -> float:
        """The constant latent that fits best."""
        intercept = float(logit(self.prevalence) - np.average(self.offset, weights=self.weight))
        for _ in range(_INTERCEPT_STEPS if np.ptp(self.offset) else 0):
            risk = expit(self.offset + intercept)
            step = self.weight @ (self.outcome - risk) / (self.weight @ (risk * (1 - risk)) + 1e-9)
            intercept += float(np.clip(step, -1, 1))
        return intercept

    def discounted_for_repeats(self) -> Sample:
        """The weights over Kish's design effect, if the outcome belongs to the patient as a whole.

        Where it can differ between a patient's rows, each row is a case of its own.
        """
        rows, events = np.bincount(self.unit), np.bincount(self.unit, self.outcome)
        if ((events > 0) & (events < rows)).any():
            return self
        effect = 1 + tuned.SHARED_BY_ROWS * (rows[rows > 0].mean() - 1)
        return replace(self, weight=self.weight / effect)

    def with_copies_apart(self, most: int) -> Sample:
        """Each heavy row as up to `most` rows, which count as different patients."""
        counts = np.clip(self.weight.round(), 1, most).astype(np.intp)
        rows = np.repeat(np.arange(len(self)), counts)
        unit = np.where(counts[rows] > 1, len(self) + np.arange(len(rows)), self.unit[rows])
        apart = replace(self, weight=self.weight / counts)[rows]
        return replace(apart, unit=_in_order_of_appearance(unit))

    def repeated(self) -> Array:
        """Row numbers, each about as often as its weight says, for statistics that take none."""
        ends = self.weight.cumsum()
        # A light class, such as the cases of a case-control study, must not lose its rows.
        lightest = (np.bincount(self.outcome, self.weight) / np.bincount(self.outcome)).min()
        wanted = round(ends[-1] / min(lightest, 1))
        count = int(np.clip(wanted, len(self), max(_MOST_REPEATS, len(self))))
        return np.asarray(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count))

    def case_control(self, most: int, random: np.random.Generator) -> tuple[Array, Sample]:
        """About `most` rows of each class at most, and their row numbers.

        Sampling multiplies the odds by a known factor, which goes into the offset.
        """
        chances = np.minimum(1, most / np.bincount(self.outcome))
        weight = thinned(self.weight, chances[self.outcome], random)
        rows = np.flatnonzero(weight)
        offset = self.offset + np.log(chances[1] / chances[0])
        return rows, replace(self, weight=weight, offset=offset)[rows]


def thinned(weight: Array, chance: Array, random: np.random.Generator) -> Array:
    """The weights after drawing rows without replacement, each with its chance [..., rows].

    A row that stands for many patients is not kept or lost whole: it loses weight.
    """
    kept = np.minimum(1, chance * np.maximum(weight, 1))
    drawn = random.random(kept.shape) < kept
    return np.asarray(drawn * weight * chance / kept)


def _in_order_of_appearance(unit: Array) -> Array:
    _, first, code = np.unique(unit, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[code])


def _is_whole(weight: Array) -> bool:
    return np.allclose(weight, weight.round(), rtol=1e-9, atol=0)


def _are_too_large_for_counts(matrix: Array, outcome: Array, weight: Array) -> bool:
    """A survey's whole weights: so many equal patients would not always have had one outcome.

    As counts, they would make the learner so sure of each row that it learned them by heart.
    """
    if min(np.median(weight[outcome == label]) for label in np.unique(outcome)) <= _LARGE_COUNT:
        return False
    first, same = distinct_rows(matrix)
    is_mixed = np.bincount(same, outcome != outcome[first][same]) > 0
    return bool(is_mixed[same][outcome == np.bincount(outcome).argmin()].mean() < _MOSTLY)


def _effective_scale(weight: Array, outcome: Array) -> float:
    """The factor at which weights, taken as counts, are as sure of the odds as the rows are.

    Kish's effective size is taken for each class. Over all rows, it would count the light cases of
    a case-control study as next to nobody.
    """
    totals, squares = np.bincount(outcome, weight), np.bincount(outcome, weight**2)
    return float((1 / totals).sum() / (squares / totals**2).sum())


def _spelt_out(matrix: Array, weight: Array) -> tuple[Array, Array]:
    """Row numbers and weights, with the count of a common pattern given as separate patients.

    A table of counts could not otherwise be split into folds that resemble each other.
    """
    counts = np.ceil(weight.round() * min(1, _MOST_REPEATS / weight.sum())).astype(np.intp)
    counts[~is_common_pattern(matrix)] = 1
    rows = np.repeat(np.arange(len(weight)), counts)
    return rows, (weight / counts)[rows]
