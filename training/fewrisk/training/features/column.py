"""The ramps and features that one column gets."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.training import tuned
from fewrisk.training.features.tally import NO_STEP, Tally

# "value": a scaled number, an indicator or a gap's flag. "step": one sharp cut.
# "segment": one ramp of a number that has several. "slab": a tail or level that stands out.
Kind = Literal["value", "step", "segment", "slab"]
Family = Literal["indicators", "gaps"]


class Feature(NamedTuple):
    """Before centring, a weighted sum of ramps."""

    kind: Kind
    column: int
    weights: dict[int, float]
    family: Family | None  # The burden that it counts towards.


@dataclass
class Draft:
    """The ramps, as (source, start, end), and the features of all columns so far."""

    ramps: list[tuple[int, float, float]] = field(default_factory=list)
    features: list[Feature] = field(default_factory=list)

    def ramp(self, source: int, start: float, end: float) -> int:
        self.ramps.append((source, start, end))
        return len(self.ramps) - 1


class Column:
    """`levels` is its number of categories, 0 for a number."""

    def __init__(self, index: int, tally: Tally, levels: int) -> None:
        self.index, self.tally = index, tally
        count = len(tally.distinct)
        self.is_category = levels > 0 and count > 2
        self.levels = levels
        self.is_ordered = count > 1 and not self.is_category
        self.step = tally.likeliest_step() if self.is_ordered else NO_STEP
        self.fill = self._fill() if self.is_ordered else -1.0  # The code of an unseen level.

    def add_to(
        self, draft: Draft, ramps: int, *, curved_ramps: int, with_step: bool, slab_evidence: float
    ) -> None:
        tally = self.tally
        if self.is_category:
            self._add_levels(draft, slab_evidence)
        if not self.is_ordered:
            return
        if len(tally.distinct) == 2:
            flag = self._rise(draft, *self._knots(np.arange(2)))
            self._add(draft, "value", flag, _indicator_height(tally.shares[1]))
        else:
            flag = {}
            if ramps < curved_ramps and tally.curvature_statistic() > tuned.CURVATURE_STATISTIC:
                ramps = curved_ramps
            self._add_curve(draft, ramps)
        if with_step:
            self._add(draft, "step", flag or self._rise(draft, self.step.start, self.step.end))
        for tail in map(tally.rising_tail, (-1, 1)):
            if tail.evidence > slab_evidence:
                self._add(draft, "slab", flag or self._rise(draft, *sorted(tail[:2])))

    def _add(self, draft: Draft, kind: Kind, weights: dict[int, float], height: float = 1) -> None:
        scaled = {ramp: height * weight for ramp, weight in weights.items()}
        is_indicator = kind == "value" and (self.is_category or len(self.tally.distinct) == 2)
        family: Family | None = "indicators" if is_indicator else None
        draft.features.append(Feature(kind, self.index, scaled, family))

    def _rise(self, draft: Draft, low: float, high: float) -> dict[int, float]:
        """Weights that rise by 1 from `low` to `high`.

        The ramp itself leads away from the typical value, so most ramps are 0 for any one row.
        """
        if low + high >= 2 * self.fill:
            return {draft.ramp(self.index, low, high): 1.0}
        return {draft.ramp(self.index, high, low): -1.0}

    def _fill(self) -> float:
        """The median, or the mean of a column with two values."""
        tally = self.tally
        ends = self._knots(np.array([0, len(tally.distinct) - 1]))
        median = np.searchsorted(tally.shares.cumsum(), 0.5)
        if len(tally.distinct) == 2:
            return float(np.float32(tally.shares @ ends))
        is_shared = tally.first <= median <= tally.last
        return float(tally.distinct[median] if is_shared else np.float32(ends.mean()))

    def _knots(self, places: Array) -> Array:
        """The values at these places, but rounded inwards where under five patients lie beyond."""
        tally = self.tally
        knots = tally.distinct[places]
        grain = 2.0 ** np.floor(np.log2((knots[-1] - knots[0]) / 8))
        up, down = grain * (np.floor(knots / grain) + 1), grain * (np.ceil(knots / grain) - 1)
        if places[0] < tally.first or places[0] > tally.last:
            knots[0] = (
                min(up[0], (up[0] + knots[1]) / 2) if up[0] < knots[1] else knots[1] - grain / 64
            )
        if places[-1] > tally.last or places[-1] < tally.first:
            knots[-1] = down[-1] if down[-1] > knots[-2] else knots[-2] + grain / 64
        return np.asarray(knots)

    def _add_curve(self, draft: Draft, count: int) -> None:
        """A scale halfway between the number's own and its normal scores, and its segments."""
        tally, mass = self.tally, self.tally.balanced_shares
        places = _knot_places(tally, count)
        knots = self._knots(places)
        spans = sorted(
            enumerate(pairwise(knots)), key=lambda span: abs(sum(span[1]) - 2 * self.fill)
        )
        segments = {at: self._rise(draft, *ends) for at, ends in spans}

        normal = np.diff(tally.normal_scores[places]) + 1e-9
        rises = np.sqrt(normal * np.diff(knots))
        rises *= normal.sum() / rises.sum()
        scaled = np.interp(tally.distinct, knots, np.append(0, rises.cumsum()))
        rises /= max(mass @ (scaled - tally.shares @ scaled) ** 2, 1e-6) ** 0.25
        weights = {ramp: sign * rises[at] for at in segments for ramp, sign in segments[at].items()}
        self._add(draft, "value", weights)
        if len(segments) > 1:
            # Independent rises with variance in proportion to their mass: Brownian motion.
            heights = 2 * np.sqrt(np.diff((mass.cumsum() - mass / 2)[places]))
            for at, segment in segments.items():
                self._add(draft, "segment", segment, heights[at])

    def _add_levels(self, draft: Draft, slab_evidence: float) -> None:
        """An indicator for each common level, and for each rare one that says something."""
        tally = self.tally
        evidence = tally.level_evidence()
        stands_out = evidence > slab_evidence + np.log(len(evidence))
        excess = tally.events - tally.rows * tally.prevalence
        statistic = excess**2 / (tally.rows * tally.prevalence * (1 - tally.prevalence))
        rank = np.argsort(np.argsort(-tally.rows, kind="stable"))
        common = rank < tuned.COMMON_LEVELS
        common &= (tally.shares > tuned.RARE_LEVEL_SHARE) | (statistic > tuned.FLAG_STATISTIC)
        wanted = np.flatnonzero(common | stands_out)
        kept = np.sort(wanted[np.argsort(-evidence[wanted], kind="stable")[: tuned.MOST_LEVELS]])

        codes = tally.distinct[kept].astype(int).tolist()
        edges = sorted({*codes, *(code + 1 for code in codes)} - {self.levels})
        reaches = {code: draft.ramp(self.index, code - 1, code) for code in edges}
        for at, code in zip(kept, codes, strict=True):
            indicator = {reaches[code]: 1.0}
            if code + 1 in reaches:
                indicator[reaches[code + 1]] = -1.0
            self._add(draft, "value", indicator, _indicator_height(tally.shares[at]) / np.sqrt(2))
            if stands_out[at] and tally.shares[at] < 0.1:
                self._add(draft, "slab", indicator)


def _indicator_height(share: float) -> float:
    """Between leaving a rare flag as it is and standardising it."""
    return float(tuned.INDICATOR_HEIGHT / (4 * share * (1 - share) + 1e-9) ** 0.2)


def _knot_places(tally: Tally, count: int) -> Array:
    """Which distinct values bound up to `count` ramps.

    Halving the heaviest span in turn wastes no knot on a value that many rows share.
    """
    below = tally.balanced_shares.cumsum()
    places = np.unique(np.searchsorted(below, [tuned.FLAT_TAIL, 1 - tuned.FLAT_TAIL]))
    if len(places) < 2:
        places = np.array([0, len(below) - 1])
    for _ in range(count - 1):
        lowest = np.maximum(places[:-1] + 1, tally.first)
        highest = np.minimum(places[1:] - 1, tally.last)
        masses = np.diff(below[places]) * (lowest <= highest)
        if not masses.any():
            break
        span = masses.argmax()
        middle = np.searchsorted(below, below[places[span : span + 2]].mean())
        places = np.insert(places, span + 1, np.clip(middle, lowest[span], highest[span]))
    return places
