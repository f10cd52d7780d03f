"""What a clinician reads from a trace. These feed the guideline's findings, and never the model."""

from dataclasses import dataclass

import numpy as np

from fewrisk.fhr.cleaning import Rate, with_extreme_rates
from fewrisk.fhr.definition import EPOCH_SECONDS, EPOCHS_A_MINUTE, Definition, epochs
from fewrisk.fhr.features import Analysis
from fewrisk.recordings.recording import HIGHEST_BPM
from fewrisk.signals.series import Operand, Series, gathered, layered, ratio

# Added to a limit, so that it lies off the grid of a monitor's rates, where rounding settles ties.
OFF_GRID = 0.002
COLLAPSE_BPM = 100 - OFF_GRID
DEEP_BPM, LOWEST_NORMAL_BPM = 80 - OFF_GRID, 110 - OFF_GRID
HIGHEST_NORMAL_BPM, RACING_BPM = 160 + OFF_GRID, 180 + OFF_GRID
_RATES = (DEEP_BPM, COLLAPSE_BPM, LOWEST_NORMAL_BPM, HIGHEST_NORMAL_BPM, RACING_BPM)
DECELERATION_BPM = 15.0
_NARROW_BPM, _WIDE_BPM = 5 - OFF_GRID, 25 + OFF_GRID  # FIGO's limits of variability.
_ORDINARY_DIP_BPM = 10.0
_LATELY_MINUTES = 5
BREAK_MINUTES, _JUMP_BPM = 3, 20 + OFF_GRID


def last(values: Series, minutes: float) -> Series:
    """The end of a series of epochs, or all of a shorter one."""
    return values.part(-epochs(60 * minutes))


def back(values: Series, minutes: float) -> Series:
    """The value so long before the end of a series of epochs."""
    return values.at(-epochs(60 * minutes))


class Lately:
    """The last few minutes of a trace. A share is of the measured epochs, and is 0 with none.

    Counting back from now answers for every length of time at once.
    """

    def __init__(self, trace: Rate) -> None:
        self._rate = last(trace.measured, _LATELY_MINUTES)
        self._valid = last(trace.valid, _LATELY_MINUTES)
        self._counts = self._valid.totals_to_end()
        self._heard = self._counts / np.arange(self._counts.length, 0.0, -1)
        # A channel for each rate, and then one after another.
        shares = self.shares_under(np.array(_RATES)[:, None])
        self._under = shares.op("Reshape", [0, 1, -1], length=len(_RATES) * shares.length)

    def heard(self, minutes: float) -> Series:
        """The share of the time with signal."""
        return back(self._heard, minutes)

    def under(self, rate: float, minutes: float) -> Series:
        """The share under one of the guideline's rates."""
        end = (_RATES.index(rate) + 1) * self._rate.length
        return self._under.at(end - epochs(60 * minutes))

    def shares_under(self, limit: Operand) -> Series:
        """At each epoch, the share under `limit` from then on. Read it with `back`."""
        return ratio(self._valid.only(self._rate < limit).totals_to_end(), self._counts)


@dataclass(frozen=True)
class Bandwidths:
    """The range of the heart rate in each minute, in bpm. It is 0 where it is not `known`."""

    ranges: Series
    known: Series

    @classmethod
    def of(cls, rate: Series, counted: Series, least_share: float = 0.49) -> Bandwidths:
        """From the epochs where `counted` is 1, in the minutes that have enough of them."""
        highest = (rate * counted).block_max(EPOCHS_A_MINUTE)
        headroom = ((HIGHEST_BPM - rate) * counted).block_max(EPOCHS_A_MINUTE)
        known = counted.block_mean(EPOCHS_A_MINUTE).over(least_share)
        return cls((highest + headroom - HIGHEST_BPM) * known, known)

    def narrow(self, minutes: int) -> tuple[Series, Series]:
        """How many of the last `minutes` are narrow, and their share of those known."""
        return self._count(self.ranges.under(_NARROW_BPM), minutes)

    def wide(self, minutes: int) -> tuple[Series, Series]:
        return self._count(self.ranges.over(_WIDE_BPM), minutes)

    def _count(self, holds: Series, minutes: int) -> tuple[Series, Series]:
        counts = (self.known * holds).totals_to_end()
        shares = ratio(counts, self.known.totals_to_end())
        start = max(counts.length - minutes, 0)
        return counts.at(start), shares.at(start)


@dataclass(frozen=True)
class Measures:
    trace: Rate
    lately: Lately
    baseline: Series  # 0 until there is one.
    bandwidths: Bandwidths  # Outside accelerations and decelerations.
    deceleration_load: Series
    jumped: Series  # A mask: the rate has lately jumped, where a fetus's own slides.
    falling: Series  # A mask: the last half minute lay mostly under 100 bpm.
    signal_quality: Series
    shown: dict[str, Series]  # NaN where unknown.


def take_measures(
    window: str, found: Analysis, definition: Definition, earlier_baseline: Series, seconds: Series
) -> Measures:
    """`seconds` is how much of the window this patient has filled."""
    trace = with_extreme_rates(found.trace, window, definition)
    resting = trace.valid * (1.0 - found.accelerations.inside - found.decelerations.inside)
    lately = Lately(trace)
    falling = lately.under(COLLAPSE_BPM, 0.5) > 0.5
    jumped = last(found.trace.change, BREAK_MINUTES).highest() > _JUMP_BPM
    held = falling & (earlier_baseline > COLLAPSE_BPM)
    baseline = held.choose(earlier_baseline, _baseline(trace, resting, earlier_baseline))
    bandwidths = Bandwidths.of(trace.measured, resting)
    load = _deceleration_load(trace, found.baseline)
    quality = last(trace.valid, 10).total() * EPOCH_SECONDS / seconds.at_most(600.0)

    ranges, minutes = (each.part(-10).total() for each in (bandwidths.ranges, bandwidths.known))
    heard = last(trace.valid, 30).total()
    contractions = last(found.uterus.contractions.starts, 10).total()
    # Each measure, and what it rests on. Without that it is unknown.
    measured = {
        "baseline": (baseline, baseline),
        "variability": (ratio(ranges, minutes), minutes),
        "short_term_variation": (
            found.features["short_term_variation"],
            found.trace.covered.total(),
        ),
        "decelerations": (last(found.decelerations.starts, 30).total(), heard),
        "deceleration_load": (load, heard),
        "contractions": (contractions, last(found.uterus.alive, 10).total()),
        "signal_quality": (quality.at_most(1.0), seconds),
    }
    values, grounds = map(gathered, zip(*measured.values(), strict=True))
    shown = (grounds > 0.5).choose(values, np.nan).named(measured)
    return Measures(trace, lately, baseline, bandwidths, load, jumped, falling, quality, shown)


def _baseline(trace: Rate, resting: Series, earlier: Series) -> Series:
    """The mean of the last ten minutes' resting rate, which does not follow a collapse down.

    A lower level becomes the baseline only when the earlier one has all but left those ten
    minutes, and the rate has settled there. One under 100 never does.
    """
    rate, valid = last(trace.measured, 10), last(trace.valid, 10)
    fallen = earlier - DECELERATION_BPM
    floor = (earlier > COLLAPSE_BPM).choose(COLLAPSE_BPM, fallen)
    # A first baseline needs half a minute at rest, and a change needs a minute more.
    least = earlier.over(0.0) * epochs(60) + (epochs(30) - 0.5)

    # Two means of the resting rates: of those near the earlier baseline, and of lower ones too.
    weight = last(resting, 10).only(rate > layered(fallen.at_least(floor), floor))
    counts = weight.total()
    means, suffice = ratio((rate * weight).total(), counts), counts > least
    near, lower = means.channel(0), means.channel(1)
    settled = (valid * (abs(rate - lower).under(_ORDINARY_DIP_BPM) - 0.5)).total() > 0.0
    return suffice.channel(0).choose(near, (suffice.channel(1) & settled).choose(lower, earlier))


def _deceleration_load(trace: Rate, baseline: Series) -> Series:
    """The mean depth of half an hour's dips, in bpm. Time with no signal adds nothing.

    Their first 10 bpm are ordinary variability and do not count. What lies under 110 counts twice.
    """
    deep = (baseline - trace.measured - _ORDINARY_DIP_BPM).positive()
    slow = (baseline.at_most(LOWEST_NORMAL_BPM) - trace.measured).positive()
    depth = last((deep + slow) * trace.valid, 30)
    return depth.total() / depth.length
