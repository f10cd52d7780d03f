"""What the training data looked like, and the checks that a row lies within it."""

from dataclasses import dataclass
from itertools import product, repeat

import numpy as np

from fewrisk.runtime.decisions import DECISIONS, Reason
from fewrisk.training.graph import INT64, Array, Graph, Value, affine, without_nan

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

# What is tested of each row, in the order of `_outcome`'s parameters.
_TESTS = np.eye(6)
_BEYOND_RANGE, _UNSEEN, _MANY_MISSING, _INFINITE, _ALL_MISSING, _OVER_THRESHOLD = _TESTS
# No sum of finite float32 values, each times the first, reaches the second.
_SHRINK, _HUGE = 2.0**-20, 2.0**126
# With more levels than this, Floor finds fractional codes faster than two hinges a level.
_MOST_HINGED_LEVELS = 16
_SPANS_ALLOWED = 2.0
_LEAST_RATIO = 3.0
_TRIMMED = 0.001  # A few typing errors in the training data must not widen the range.


@dataclass(frozen=True)
class Profile:
    """One column in training. Values from `low` to `high` are accepted."""

    low: float
    high: float
    missing: float
    quantiles: tuple[float, ...]  # Of a number column, at QUANTILES.
    shares: tuple[float, ...]  # Of a category column, by code.

    @classmethod
    def of(cls, values: Array, levels: int, wide: bool) -> "Profile":
        present = values[~np.isnan(values)].astype(np.float64)
        missing = round(1 - len(present) / len(values), 4)
        if levels:
            shares = np.bincount(present.astype(np.intp), minlength=levels) / len(present)
            return cls(0.0, levels - 1.0, missing, (), tuple(shares.round(4).tolist()))
        quantiles = tuple(map(_short, np.quantile(present, QUANTILES)))
        low, high = map(_short, _accepted_range(present, wide))
        return cls(low, high, missing, quantiles, ())

    def hinges(self) -> list[tuple[float, float, Array]]:
        """Slope, offset and weight in each test of terms `max(slope * x + offset, 0)`."""
        outside = _SHRINK * (_UNSEEN if self.shares else _BEYOND_RANGE)
        present = 0.0, 1.0, -_MANY_MISSING - _ALL_MISSING
        under = -1.0, self.low, outside
        if not 0 < len(self.shares) <= _MOST_HINGED_LEVELS:
            return [present, under, (1.0, -self.high, outside)]
        # A zigzag that touches 0 at each code, and rises for ever after the last.
        turns = [
            (1.0, -at / 2, 2 * (-1) ** at * outside) for at in range(1, 2 * len(self.shares) - 1)
        ]
        return [present, under, (1.0, 0.0, outside), *turns]


def _short(value: float) -> float:
    """The shortest decimal that is the same float32."""
    limit = float(np.finfo(np.float32).max)
    return float(str(np.float32(np.clip(value, -limit, limit))))


def _accepted_range(present: Array, wide: bool) -> tuple[float, float]:
    ordered = np.sort(present)
    cut = int(_TRIMMED * len(ordered))
    least, most = ordered[cut], ordered[-1 - cut]
    if least == most:
        least, most = ordered[0], ordered[-1]
    margin = _SPANS_ALLOWED * (most - least or abs(most) or 1.0)
    low = least - margin
    if least > 0:
        # A wrong unit divides a value, which can leave it few deviations from the mean.
        by_ratio = least / max(_LEAST_RATIO, np.sqrt(most / least))
        # Of more columns than rows, some are positive by chance. Their lowest values lie far apart.
        second, tenth = ordered.take([cut + 1, cut + 9], mode="clip")
        low = max(low, min(by_ratio, least - 1.5 * (tenth - second)) if wide else by_ratio)
    elif ordered[0] == 0:
        low = 0.0  # A count or a dose, where -1 or -99 can only be a code for something else.
    return low, most + margin


@dataclass(frozen=True)
class Guards:
    profiles: tuple[Profile, ...]
    most_missing: int

    @classmethod
    def fit(cls, matrix: Array, levels: Array) -> "Guards":
        width = matrix.shape[1]
        usual = np.quantile(np.isnan(matrix).sum(axis=1), 0.99, method="higher")
        profiles = tuple(map(Profile.of, matrix.T, levels.tolist(), repeat(width > len(matrix))))
        return cls(profiles, int(min(usual + max(1, width // 5), width - 1)))

    def decide(self, graph: Graph, values: Value, risks: Value, threshold: float) -> Value:
        """The final score [N, 5], from raw values [d, N] and (risk, low, high, ½, ½) [5, N].

        Each test is a sum that passes 0. Together they make a number, which picks the row of a
        table that `risks` is multiplied by. That takes far fewer nodes than the logic would.
        """
        start = (
            _MANY_MISSING * (len(self.profiles) - self.most_missing - 0.5)
            + _ALL_MISSING * 0.5
            - _INFINITE * _HUGE
            - _OVER_THRESHOLD * threshold
        )
        sums = self._sums(graph, values, start[:, None])
        sums = graph.op("Gemm", np.outer(_OVER_THRESHOLD, np.eye(1, 5)), risks, sums)
        # An infinite value makes the other sums NaN, and `_outcome` then ignores them.
        passed = graph.op("Sign", without_nan(graph, sums, above=0.0))
        number = graph.op("MatMul", 2.0 ** np.arange(len(_TESTS))[::-1], passed)
        outcome = graph.op("Gather", _OUTCOMES, graph.op("Cast", number, to=INT64), axis=0)
        return graph.op("Mul", graph.op("Transpose", risks), outcome)

    def _sums(self, graph: Graph, values: Value, start: Array) -> Value:
        """`start` plus what each value adds to each test. A gap adds nothing."""
        terms = [(at, *hinge) for at, one in enumerate(self.profiles) for hinge in one.hinges()]
        source, slope, offset, weights = map(np.array, zip(*terms, strict=True))
        spread = graph.op("Gather", values, source[None], axis=0)
        lines = affine(graph, spread, slope, offset.astype(np.float32))
        hinges = graph.op("Flatten", without_nan(graph, lines, above=0.0), axis=2)
        sums = graph.op("Gemm", (weights + _SHRINK * _INFINITE).T, hinges, start)
        many = np.flatnonzero([len(one.shares) > _MOST_HINGED_LEVELS for one in self.profiles])
        if not len(many):
            return sums
        codes = graph.op("Gather", values, many, axis=0)
        parts = without_nan(graph, graph.op("Sub", codes, graph.op("Floor", codes)), above=0.0)
        return graph.op("Gemm", np.outer(_UNSEEN, np.ones(len(many))), parts, sums)

    def synthetic_rows(self, count: int) -> Array:
        """Plausible rows that belong to no patient: each column is drawn on its own."""
        random = np.random.default_rng(0)
        columns = [
            random.integers(len(profile.shares), size=count)
            if profile.shares
            else np.interp(random.uniform(0.05, 0.95, count), QUANTILES, profile.quantiles)
            for profile in self.profiles
        ]
        rows = np.column_stack(columns).astype(np.float32)
        rows[random.random(rows.shape) < 0.05] = np.nan
        return rows


def _outcome(
    beyond_range: bool,
    unseen: bool,
    many_missing: bool,
    infinite: bool,
    all_missing: bool,
    over_threshold: bool,
) -> list[float]:
    """The factors for risk, low, high, decision and reasons; the last two meet a half."""
    if infinite or all_missing:
        reason = Reason.INVALID_VALUE if infinite else Reason.ALL_MISSING
        return [np.nan, np.nan, np.nan, 2 * DECISIONS.index("unsure"), 2 * reason]
    reasons = (
        beyond_range * Reason.OUT_OF_RANGE
        + unseen * Reason.UNSEEN_CATEGORY
        + many_missing * Reason.TOO_MANY_MISSING
    )
    # Extreme values are often the sickest patients, so a doubt never silences an alert.
    decision = DECISIONS.index("alert" if over_threshold else "unsure" if reasons else "clear")
    return [1, 1, 1, 2 * decision, 2 * reasons]


_OUTCOMES = np.array([_outcome(*passed) for passed in product((False, True), repeat=len(_TESTS))])
