"""Turns raw columns into the features that the encoder and the kernel see.

A number is placed on a scale halfway between its own and its normal scores, and is flat beyond the
training data. A category becomes indicators. A gap becomes the mean, plus a flag if training had
gaps there. Every feature is a weighted sum of ramps, so it can be folded into frozen weights.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import ndtri, softmax

from fewrisk.training.graph import Array, in_blocks
from fewrisk.training.ramps import FULL, Ramp, Ramps
from fewrisk.training.relevance import Step, likeliest_step, score_statistics

_GAP_SCALE = 1.6
_INDICATOR_SCALE = 1.7
_MOST_INDICATORS = 32  # Rarer levels of a category share one value.
_TAIL = 0.002
_RAMP_BUDGET, _FEWEST_RAMPS, _MOST_RAMPS = 240, 3, 5
# A column gets a step of its own only on evidence that noise does not give, even among hundreds.
_STEP_EVIDENCE = 20.0
_STEP_VARIANCE = 3.0
_LEAST_STEP_SHARE = 0.01
# A ramp much steeper than its distance from the median would magnify float32 rounding.
_STEEPEST = 8.0


@dataclass(frozen=True)
class Features:
    """Centred features, `ramps @ weights + bias`, and the column that each comes from."""

    weights: sparse.csc_array  # [ramps, features]
    bias: Array
    column: Array

    def __call__(self, ramps: Array) -> Array:
        return np.ascontiguousarray(
            ramps @ self.weights.astype(np.float32) + self.bias.astype(np.float32)
        )

    def scaled(self, factors: Array) -> "Features":
        weights = sparse.csc_array(self.weights * factors)
        return Features(weights, self.bias * factors, self.column)

    def squared(self, ramps: Ramps) -> tuple[Array, Array]:
        """`first` and `second`, where features² = bias² + ramps @ first + ramps² @ second.

        This holds because a ramp leaves 0 only when the feature's earlier ramps that run the same
        way are at 1, and those that run the other way are at 0.
        """
        weights, slope = self.weights.toarray(), ramps.slope[:, None]
        rising, falling = (weights * (slope >= 0)).cumsum(0), (weights * (slope <= 0)).cumsum(0)
        before = self.bias + np.where(slope < 0, falling, rising) - weights
        return 2 * before * weights, weights**2


@dataclass(frozen=True)
class Basis:
    ramps: Ramps
    values: Features  # For the encoder and the linear and RBF kernels.
    bends: Features  # One for each ramp of a number, for the additive kernel.
    relevance: Array  # [columns], on the simplex.

    @classmethod
    def fit(cls, matrix: Array, outcome: Array, levels: Array, *, attend: bool = True) -> "Basis":
        """`levels` is each column's number of categories, 0 for a number."""
        width = len(levels)
        columns = [_Column(at, matrix[:, at], outcome, levels[at]) for at in range(width)]
        evidence = np.array([column.step.evidence for column in columns] + [_STEP_EVIDENCE])
        step_shares = softmax(evidence / (2 * max(1, outcome.sum() / 15)))[:-1]
        count = int(np.clip(_RAMP_BUDGET // width, _FEWEST_RAMPS, _MOST_RAMPS))
        draft = _Draft()
        for column, share in zip(columns, step_shares, strict=True):
            column.add_to(draft, count, with_step=share > _LEAST_STEP_SHARE)

        centre, unit = np.array([(column.centre, column.unit) for column in columns]).T
        ramps = Ramps.of(centre, unit, draft.ramps)
        rows = ramp_values(ramps, matrix)
        means = rows.mean(axis=0, dtype=np.float64)
        values, bends = _features(draft.values, means), _features(draft.bends, means)
        value_rows, is_step = values(rows), np.array([term.step for term in draft.values], bool)

        strength, bend_strength = np.zeros(width), np.zeros(len(bends.bias))
        if attend:
            bend_strength = score_statistics(bends(rows), outcome)
            value_strength = score_statistics(value_rows, outcome)
            np.maximum.at(strength, values.column, np.where(is_step, 0, value_strength))
            np.maximum.at(strength, bends.column, bend_strength)
        relevance = np.sqrt(1 + strength) / np.sqrt(1 + strength).sum()
        # The features have a total variance of 1 once they are weighted by the relevance.
        weight = relevance[values.column]
        total = max(float((weight * value_rows.var(axis=0))[~is_step].sum()), 1e-6)
        value_variance = np.where(
            is_step, _STEP_VARIANCE * step_shares[values.column] / weight, 1 / total
        )
        bend_variance = (1 + bend_strength) / (1 + strength[bends.column]) / total
        values, bends = values.scaled(np.sqrt(value_variance)), bends.scaled(np.sqrt(bend_variance))
        return cls(ramps, values, bends, relevance)


def ramp_values(ramps: Ramps, matrix: Array) -> Array:
    """The ramps of raw rows, from 0 to 1, as float32."""
    return in_blocks(lambda graph, rows: (ramps.emit(graph, rows) / FULL).astype("f4"), matrix)


@dataclass(frozen=True)
class _Term:
    """A feature before centring. `present` is the ramp that is 0 for a gap."""

    column: int
    present: int
    weights: dict[int, float]
    step: bool = False


@dataclass
class _Draft:
    ramps: list[Ramp] = field(default_factory=list)
    values: list[_Term] = field(default_factory=list)
    bends: list[_Term] = field(default_factory=list)

    def add(self, ramp: Ramp) -> int:
        self.ramps.append(ramp)
        return len(self.ramps) - 1


def _features(terms: list[_Term], means: Array) -> Features:
    weights, bias = np.zeros((len(means), len(terms))), np.zeros(len(terms))
    for at, term in enumerate(terms):
        ramps, factors = list(term.weights), list(term.weights.values())
        weights[ramps, at] = factors
        mean = means[ramps] @ factors
        if ramps == [term.present]:  # The flag of a gap.
            bias[at] = -mean
        else:  # Centred among the rows that have a value, and 0 for the rest.
            weights[term.present, at] -= mean / means[term.present]
    column = np.array([term.column for term in terms], np.intp)
    return Features(sparse.csc_array(weights), bias, column)


class _Column:
    """One column's distinct training values, from which its ramps and features follow."""

    def __init__(self, index: int, values: Array, outcome: Array, levels: int) -> None:
        self.index, self.levels = index, levels
        present = ~np.isnan(values)
        self.has_gaps = not present.all()
        distinct, position = np.unique(values[present], return_inverse=True)
        self.rows = np.bincount(position, minlength=len(distinct))
        self.events = np.bincount(position, outcome[present], len(distinct))
        self.prevalence = float(outcome.mean())
        self.centre, self.unit = 0.0, 1.0
        if not levels and len(distinct):
            self.centre = float(distinct[np.searchsorted(self.rows.cumsum(), present.sum() / 2)])
            span = float(distinct[-1]) - float(distinct[0]) or abs(self.centre) or 1.0
            self.unit = 2.0 ** -int(np.clip(np.round(np.log2(span)), -120, 120))
        self.distinct = (distinct.astype(np.float64) - self.centre) * self.unit
        self.step = Step(0.0, 1.0, -np.inf)
        if len(distinct) == 2 or (len(distinct) > 2 and not levels):
            self.step = likeliest_step(self.distinct, self.rows, self.events, self.prevalence)

    def add_to(self, draft: _Draft, count: int, *, with_step: bool) -> None:
        # An unseen category has the code -1, and so counts as a gap.
        present = draft.add(
            Ramp.from_code(self.index, 0) if self.levels else Ramp.present(self.index)
        )
        if self.has_gaps or len(self.distinct) < 2:
            draft.values.append(_Term(self.index, present, {present: -_GAP_SCALE * self.has_gaps}))
        if len(self.distinct) < 2:
            return
        if len(self.distinct) == 2:
            ramp = draft.add(
                Ramp.from_code(self.index, int(self.distinct[1]))
                if self.levels
                else self._step(*self.distinct)
            )
            draft.values.append(self._rising(draft, present, ramp, self._indicator_scale(1)))
        elif self.levels:
            self._add_indicators(draft, present)
        else:
            self._add_number(draft, present, count - with_step)
        if with_step:
            if len(self.distinct) > 2:
                ramp = draft.add(self._step(self.step.start, self.step.end))
            draft.values.append(replace(self._rising(draft, present, ramp, 1.0), step=True))

    def _rising(self, draft: _Draft, present: int, ramp: int, height: float) -> _Term:
        """Rising whichever way its ramp runs, so that 0/1 and no/yes give the same feature."""
        return _Term(self.index, present, {ramp: np.copysign(height, draft.ramps[ramp].slope)})

    def _step(self, start: float, end: float) -> Ramp:
        """A step away from the median. Its width is a power of two, so float32 takes it exactly."""
        middle = (start + end) / 2
        width = 2.0 ** np.floor(np.log2(max(end - start, abs(middle) / 64, 1e-12)))
        half = np.copysign(width / 2, middle)
        return Ramp.between(self.index, middle - half, middle + half)

    def _indicator_scale(self, level: int) -> float:
        """Between leaving a rare flag as it is and standardising it."""
        share = self.rows[level] / self.rows.sum()
        return float(_INDICATOR_SCALE / (4 * share * (1 - share)) ** 0.2)

    def _add_indicators(self, draft: _Draft, present: int) -> None:
        common = np.sort(np.argsort(-self.rows, kind="stable")[:_MOST_INDICATORS])
        codes = self.distinct[common].astype(int).tolist()
        edges = sorted({*codes, *(code + 1 for code in codes)} - {0, self.levels})
        from_code = {0: present} | {at: draft.add(Ramp.from_code(self.index, at)) for at in edges}
        for level, code in zip(common, codes, strict=True):
            scale = self._indicator_scale(level) / np.sqrt(2)
            weights = {from_code[code]: scale}
            if code + 1 < self.levels:
                weights[from_code[code + 1]] = -scale
            draft.values.append(_Term(self.index, present, weights))

    def _add_number(self, draft: _Draft, present: int, count: int) -> None:
        # Both classes weigh the same in placing the knots, so the events' range is resolved too.
        mass = self.events / self.prevalence + (self.rows - self.events) / (1 - self.prevalence)
        mass, shares = mass / mass.sum(), self.rows / self.rows.sum()
        wanted = np.clip(np.linspace(0, 1, count + 1), _TAIL, 1 - _TAIL)
        chosen = np.unique(np.searchsorted(mass.cumsum(), wanted))
        if len(chosen) < 2:
            chosen = np.array([0, len(mass) - 1])
        knots = [self.distinct[chosen[0]]]
        for knot in self.distinct[chosen[1:]]:
            knots.append(max(knot, knots[-1] + max(abs(knots[-1]), abs(knot), 1e-9) / _STEEPEST))
        # Ramps run outwards from the median, nearest first. Most are then 0 for any one row, which
        # keeps the float32 sums over them small and so exact.
        ramps = {}
        for at, ends in sorted(enumerate(pairwise(knots)), key=lambda item: abs(sum(item[1]))):
            way = 1 if sum(ends) >= 0 else -1
            ramps[at] = draft.add(Ramp.between(self.index, *ends[::way])), way

        normal = np.diff(ndtri((shares.cumsum() - shares / 2)[chosen]))
        rises = np.sqrt(normal * np.diff(knots))
        rises *= normal.sum() / rises.sum()
        scaled = np.interp(self.distinct, knots, np.append(0, rises.cumsum()))
        rises /= max(mass @ (scaled - shares @ scaled) ** 2, 1e-6) ** 0.25
        weights = {ramp: way * rises[at] for at, (ramp, way) in ramps.items()}
        draft.values.append(_Term(self.index, present, weights))
        if len(ramps) > 1:
            # Independent rises with variance in proportion to their mass: Brownian motion.
            heights = 2 * np.sqrt(np.diff((mass.cumsum() - mass / 2)[chosen]))
            for at, (ramp, _) in ramps.items():
                draft.bends.append(_Term(self.index, present, {ramp: heights[at]}))
