"""The values that patients who did well have vouched for.

On each side of the non-events' median, a tail point marks where nearly all of them end. The range
reaches past that point by a margin: a share of the point's distance from the median.
"""

from typing import NamedTuple

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.training.folds import deal
from fewrisk.training.safeguards.privacy import rounded_outward, without_extreme_patient

# Every column is one more chance to doubt an ordinary patient. A table gets the first of these
# margins that takes `clear` from no more than `_PRICE` of held-out rows.
MARGINS = (0.5, 0.6, 0.7, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
_PRICE, _FOLDS, _MOST_PRICED_ROWS = 0.06, 5, 5000
# Artefacts lie beyond any margin. So each step up must also spare this share of rows, on average.
_LEAST_SAVING = 0.005
# The body holds a pulse or a potassium in a narrow band, and soon dies outside it. So the margin
# stops here below a positive column, and above one whose tail is within this factor of its median.
_REGULATED_MARGIN, _REGULATED_FACTOR = 0.8, 2.0
_ENOUGH_VALUES = 100  # With fewer, the tail point falls short of the tail, so that stop moves out.

_TAIL_POINT = 0.98  # Of the values on one side, so usually the outer 1% of all lie beyond it.
# A value over twice as far out as nine in ten on its side is an artefact, or a lucky survivor.
_FENCE_POINT, _FEWEST_FOR_A_FENCE = 0.9, 20
# A rare finding is vouched for by one non-event in this many, and always by this number of them.
_ROWS_A_WITNESS, _ENOUGH_WITNESSES = 500, 5
_NEAR_ZERO = 1 / 20  # Of the median. A column whose values go this low may also be 0.


class Tails(NamedTuple):
    low: float
    median: float
    high: float
    values: int = _ENOUGH_VALUES

    @classmethod
    def of(cls, values: Array, outcome: Array, patient: Array) -> Tails:
        present = ~np.isnan(values)
        well = present & (outcome == 0)
        well = well if well.any() else present
        if not well.any():
            return cls(0.0, 0.0, 0.0)
        values, patient = values[well].astype(np.float64), patient[well]
        median = float(np.sort(values)[len(values) // 2])
        low, high = -_tail_point(-values, patient, -median), _tail_point(values, patient, median)
        return cls(low, median, high, len(values))

    def range(self, margin: float) -> tuple[float, float]:
        low, median, high, values = self
        limited = min(margin, _REGULATED_MARGIN * max(1, _ENOUGH_VALUES / values) ** 0.5)
        is_regulated = low > 0 and high <= _REGULATED_FACTOR * median
        high += (high - median) * (limited if is_regulated else margin)
        if low < 0:
            low -= (median - low) * margin
        elif low <= _NEAR_ZERO * median:
            low = 0.0  # A count or an area. Below it, -1 can only be a code for something else.
        else:
            # A difference would soon pass 0, and accept a pulse of 15 or a value in a wrong unit.
            low *= (low / median) ** limited
        return low, high


class Ranges(NamedTuple):
    ends: Array  # [columns, 2]
    price: float  # The share of new rows that should lie outside without alerting.


def accepted_ranges(matrix: Array, outcome: Array, patient: Array, calm: Array) -> Ranges:
    """`calm` marks the rows that do not alert."""
    some = slice(None, None, -(-len(matrix) // _MOST_PRICED_ROWS))
    beyond, unheard_of = _held_out_checks(matrix[some], outcome[some], patient[some])
    prices = (beyond & calm[some, None]).mean(axis=0)
    chosen = np.argmin(np.maximum(prices, _PRICE) + _LEAST_SAVING * np.arange(len(MARGINS)))
    tails = (Tails.of(values, outcome, patient) for values in matrix.T)
    ends = [rounded_outward(*each.range(MARGINS[chosen]), each.median) for each in tails]
    return Ranges(np.array(ends), float(np.mean((beyond[:, chosen] | unheard_of) & calm[some])))


def _held_out_checks(matrix: Array, outcome: Array, patient: Array) -> tuple[Array, Array]:
    """Whether each row lies beyond each margin [rows, margins], or has a finding that no other had.

    The second is doubted at any margin, so it is no reason to widen one.
    """
    fold = deal(outcome, patient, _FOLDS, np.random.default_rng(0))
    beyond, unheard_of = np.zeros((len(matrix), len(MARGINS)), bool), np.zeros(len(matrix), bool)
    for known in fold != np.unique(fold)[:, None]:
        for values, new in zip(matrix[known].T, matrix[~known].T, strict=True):
            tails = Tails.of(values, outcome[known], patient[known])
            low, high = np.array([tails.range(margin) for margin in MARGINS]).T
            outside = (new[:, None] < low) | (new[:, None] > high)
            no_tail = np.where(new < tails.median, tails.low, tails.high) == tails.median
            beyond[~known] |= outside & ~no_tail[:, None]
            unheard_of[~known] |= outside[:, 0] & no_tail
    return beyond, unheard_of


def _tail_point(values: Array, patient: Array, median: float) -> float:
    """The upper one. For the lower one, negate the values."""
    beyond = values > median
    if beyond.sum() < np.clip(len(values) / _ROWS_A_WITNESS, 1, _ENOUGH_WITNESSES):
        return median
    values = np.sort(without_extreme_patient(values[beyond], patient[beyond]))
    if len(values) >= _FEWEST_FOR_A_FENCE:
        inner = values[int(_FENCE_POINT * len(values))]
        step = np.diff(np.unique([median, *values])).min()  # In a count, 0 is no further than this.
        values = values[values <= max(twice_as_far(inner, median), inner + step)]
    return float(np.interp(_TAIL_POINT * (len(values) - 1), np.arange(len(values)), values))


def twice_as_far(point: float, median: float) -> float:
    """As a ratio where both have one sign. That never reaches 0, so an answer near 0 becomes 0."""
    if point * median <= 0:
        return 2 * point - median
    ratio = (point / median) ** 2
    return median * ratio if ratio > _NEAR_ZERO else 0.0
