"""What the training data looked like, and the checks that a row lies within it."""

from dataclasses import dataclass
from itertools import product, repeat

import numpy as np

from fewrisk.runtime.decisions import DECISIONS, Reason
from fewrisk.training.graph import FLOAT, INT64, Array, Graph, Value
from fewrisk.training.ramps import CODE_WIDTH, FULL, Ramp, Ramps

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

# The sums of ramps that the checks need.
_BEYOND_RANGE, _BEYOND_CODES, _BETWEEN_CODES, _PRESENT, _INFINITE = range(5)
SUMS = 5

# Any excess over a limit lifts such a ramp above 0, but only infinity lifts it to 1.
_GENTLE = 2.0**-120
# With more levels than this, one Floor finds fractional codes faster than two steps a level.
_MOST_STEPPED_LEVELS = 16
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

    def sums(self, scaling: Ramps) -> tuple[list[Ramp], Array]:
        """The ramps that the checks need, and their weights [ramps, SUMS]."""
        terms: list[tuple[Ramp, dict[int, float]]] = []
        for source, profile in enumerate(self.profiles):
            limits = np.array([profile.low, profile.high])
            low, high = ((limits - scaling.centre[source]) * scaling.unit[source]).tolist()
            levels = len(profile.shares)
            beyond = {_BEYOND_CODES if levels else _BEYOND_RANGE: FULL, _INFINITE: 1.0}
            terms.append((Ramp.present(source), {_PRESENT: 1.0}))
            terms.append((Ramp(source, -_GENTLE, _GENTLE * low), beyond))
            terms.append((Ramp(source, _GENTLE, -_GENTLE * high), beyond))
            if levels > _MOST_STEPPED_LEVELS:
                fraction = Ramp.between(len(self.profiles) + source, 0.0, CODE_WIDTH)
                terms.append((fraction, {_BETWEEN_CODES: 1.0}))
                continue
            for code in range(1, levels):
                leaves_last = Ramp.between(source, code - 1, code - 1 + CODE_WIDTH)
                terms.append((leaves_last, {_BETWEEN_CODES: 1.0}))
                terms.append((Ramp.from_code(source, code), {_BETWEEN_CODES: -1.0}))
        weights = [[weight.get(total, 0.0) for total in range(SUMS)] for _, weight in terms]
        return [ramp for ramp, _ in terms], np.array(weights)

    def decide(
        self, graph: Graph, heads: Value, head_count: int, risks: Value, threshold: float
    ) -> Value:
        """The final score [N, 5]. `heads` ends in the SUMS; `risks` is (risk, low, high, ½, ½).

        Seven comparisons make a number, which picks the row of a table that `risks` is
        multiplied by. That takes far fewer nodes than the logic would.
        """
        width = len(self.profiles)
        tests = [
            (_BEYOND_RANGE, 1, 0.0),
            (_BEYOND_CODES, 1, 0.0),
            (_BETWEEN_CODES, 1, 2.0**-10),  # Its terms cancel, so the order of adding shows.
            (_PRESENT, -1, self.most_missing - width + 0.5),
            (_INFINITE, 1, 0.5),
            (_PRESENT, -1, -0.5),
        ]
        from_heads = np.zeros((head_count, len(tests) + 1))
        from_risks = np.zeros((5, len(tests) + 1))
        for at, (total, sign, _) in enumerate(tests):
            from_heads[total - SUMS, at] = sign
        from_risks[0, -1] = 1
        limits = np.array([limit for _, _, limit in tests] + [threshold])
        compared = graph.op("Gemm", risks, from_risks, graph.op("Gemm", heads, from_heads))
        passed = graph.op("Cast", graph.op("Greater", compared, limits), to=FLOAT)
        number = graph.op("Gemm", passed, 2.0 ** np.arange(len(limits))[::-1, None])
        outcome = graph.op("Gather", _OUTCOMES, graph.op("Cast", number, to=INT64), axis=0)
        return graph.op("Mul", risks, graph.op("Flatten", outcome))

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
    beyond_codes: bool,
    between_codes: bool,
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
        + (beyond_codes or between_codes) * Reason.UNSEEN_CATEGORY
        + many_missing * Reason.TOO_MANY_MISSING
    )
    # Extreme values are often the sickest patients, so a doubt never silences an alert.
    decision = DECISIONS.index("alert" if over_threshold else "unsure" if reasons else "clear")
    return [1, 1, 1, 2 * decision, 2 * reasons]


_OUTCOMES = np.array([_outcome(*passed) for passed in product((False, True), repeat=7)])
