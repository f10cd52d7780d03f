"""How far the signal can be trusted: lost, poor, stuck, or perhaps the mother's."""

from dataclasses import dataclass

import numpy as np

from fewrisk.fhr.cleaning import BEATS_AN_EPOCH, Trace
from fewrisk.fhr.definition import EPOCH_SAMPLES, epochs
from fewrisk.fhr.measures import BREAK_MINUTES, LOWEST_NORMAL_BPM, OFF_GRID, Measures, last
from fewrisk.recordings.recording import HIGHEST_BPM, LOWEST_BPM
from fewrisk.signals.series import Series, ratio

DOUBT_MINUTES = 2

_SAME_BPM, _SAME_SHARE = 4 + OFF_GRID, 0.33
_SLOW_SHARE = 0.75
_STUCK_SECONDS = 30


@dataclass(frozen=True)
class Quality:
    """Masks of length 1."""

    lost: Series  # No heart rate in the last minute.
    poor: Series
    stuck: Series
    doubtful: Series
    heard: Series  # The last minute is good enough to show that a finding has ended.

    @property
    def trusted(self) -> Series:
        return self.heard & ~self.poor


def judge_quality(
    measures: Measures, cleaned: Trace, pulse: Series, was_doubtful: Series
) -> Quality:
    last_minute = measures.lately.heard(1)
    lost, sparse = last_minute < 0.01, last_minute < 0.25
    doubtful = _may_be_the_mother(measures, pulse, was_doubtful) & ~lost
    stuck = _is_stuck(cleaned)
    poor = measures.signal_quality < 0.5
    return Quality(lost, poor, stuck, doubtful, ~(sparse | stuck | doubtful))


def _may_be_the_mother(measures: Measures, pulse: Series, before: Series) -> Series:
    """The rate matches her pulse. Or, where that is missing, it broke off and came back under 110.

    A fetus's own rate slides down, where a transducer that finds another heart loses or jumps.
    """
    trace = measures.trace
    pulse = pulse.part(-epochs(60 * DOUBT_MINUTES) * EPOCH_SAMPLES)
    plausible = (pulse > LOWEST_BPM - 0.1) & (pulse < HIGHEST_BPM + 0.1)
    share = plausible.ones().block_mean(EPOCH_SAMPLES)
    mother = ratio(plausible.choose(pulse, 0.0).block_mean(EPOCH_SAMPLES), share)
    both = last(trace.valid, DOUBT_MINUTES) * share.over(0.0)
    compared = both.total()
    close = abs(last(trace.measured, DOUBT_MINUTES) - mother).under(_SAME_BPM)
    same = ((both * close).total() > compared * _SAME_SHARE) & (compared > 1.5)
    unchecked = compared < epochs(30)

    gap = last(trace.valid, BREAK_MINUTES).trailing(np.ones((1, 2))).lowest() < 0.5
    slow = measures.lately.under(LOWEST_NORMAL_BPM, DOUBT_MINUTES) > _SLOW_SHARE
    switched = slow & (gap | measures.jumped | before)
    return same | (switched & unchecked)


def _is_stuck(trace: Trace) -> Series:
    """A living heart never holds one rate for half a minute."""
    steps = epochs(_STUCK_SECONDS) * BEATS_AN_EPOCH
    beats, valid = trace.beats.part(-steps), trace.beats_valid.part(-steps)
    spread = beats.highest() + ((HIGHEST_BPM - beats) * valid).highest() - HIGHEST_BPM
    return (spread < 0.01) & (valid.total() > steps / 2)
