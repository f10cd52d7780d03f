"""Two shapes that the guideline asks for: the sinusoid, and the late deceleration."""

import numpy as np

from fewrisk.fhr.cleaning import BEATS_AN_EPOCH, Trace
from fewrisk.fhr.definition import EPOCH_SECONDS, Definition, epochs
from fewrisk.fhr.features import Analysis
from fewrisk.fhr.measures import Bandwidths, last
from fewrisk.signals.runs import Runs
from fewrisk.signals.series import Series, bell, masked_mean, ratio

_PERIODS = np.arange(9, 25)  # In steps of 1.25 s: 2 to 5 cycles a minute.
_WAVE_MINUTES = 5
_FAR_BPM = 1000.0
_LEAST_SWING_BPM = 2.5  # A wave 5 bpm high changes by 3.2 on average in half a cycle.

_SHALLOW_BPM, _SHALLOW_SECONDS = 4.0, 15.0
_NEAR_NADIR = 0.9
_SLOW_SECONDS = 18.0  # From a dip's edge to near its nadir, when the whole slope takes 30 s.
_LAG_SECONDS = (15.0, 90.0)
_LATE_MINUTES = 20


def irregularity(trace: Trace) -> Series:
    """Near 0 for a sinusoid, and about 1 or more for any other trace.

    It is the mean change over a cycle, divided by that over half a cycle, at the best period.
    """
    steps = epochs(60 * _WAVE_MINUTES) * BEATS_AN_EPOCH
    beats, valid = trace.beats.part(-steps), trace.beats_valid.part(-steps)
    lags = np.arange(_PERIODS[0] // 2, _PERIODS[-1] + 1)
    taps = np.eye(lags[-1] + 1)
    # Each missing beat lies far from every other beat, so a pair with one shows by its change.
    marked = beats + valid.under(0.5) * (_FAR_BPM * np.arange(2.0, beats.length + 2))
    change = abs(marked.trailing(taps[-1] - taps[-1 - lags]))
    paired = change.under(_FAR_BPM / 2)
    by_lag = ratio((change * paired).total(), paired.total()).across_channels()

    cycle, swing = (by_lag.taken(wanted - lags[0]) for wanted in (_PERIODS, _PERIODS // 2))
    # Too small a wave, or too little signal, counts as irregular.
    doubted = swing.under(_LEAST_SWING_BPM) + valid.total().under(steps / 2 + 0.5)
    return (ratio(cycle, swing) + doubted).lowest()


def late_decelerations(found: Analysis, definition: Definition) -> tuple[Series, Series, Series]:
    """The count and share of 20 minutes' contractions with a late one, and a mask for a flat trace.

    A deceleration is late if it falls or returns slowly and its middle lags the contraction's. If
    the trace is flat between its dips, a shallow one will do.
    """
    trace, contractions = found.trace, found.uterus.contractions
    covered = last(trace.covered, _LATE_MINUTES)
    below = -last(found.above, _LATE_MINUTES)
    depth = masked_mean(below, covered, bell(2)) * covered
    dips = Runs.of(depth.over(definition.edge_bpm))

    (ahead,), behind = dips.max_ahead(depth, epochs(120)), dips.max_behind(depth, epochs(120))
    nadir = ahead.at_least(behind)
    near_nadir = nadir * _NEAR_NADIR
    falling, returning = (dips.inside.only(side < near_nadir) for side in (behind, ahead))
    slow = dips.sums(falling).at_least(dips.sums(returning)).over(_SLOW_SECONDS / EPOCH_SECONDS)
    shallow = dips.spread(dips.sums(depth.over(_SHALLOW_BPM)).over(epochs(_SHALLOW_SECONDS)))
    between = last(trace.valid, _LATE_MINUTES) * shallow.under(0.5)
    bandwidths = Bandwidths.of(last(trace.measured, _LATE_MINUTES), between, least_share=0.3)
    flat = bandwidths.narrow(_LATE_MINUTES)[1] > 0.5
    deep_and_slow = nadir.over(definition.deceleration.peak_bpm) * dips.spread(slow)
    middles = dips.middles(depth * dips.inside) * (deep_and_slow + shallow.only(flat))

    peaks = last(contractions.runs.middles(contractions.size) * contractions.inside, _LATE_MINUTES)
    soonest, latest = map(epochs, _LAG_SECONDS)
    lagging = middles * peaks.filtered(np.ones(2 * soonest - 1)).under(0.5)
    # A contraction counts once its answer is due, and only if the heart rate was there to see.
    due = np.arange(peaks.length) < peaks.length - latest
    judged = peaks * due.astype(float) * last(trace.covered.moving_any(0, latest), _LATE_MINUTES)
    late = (judged * lagging.moving_any(0, latest)).total()
    return late, ratio(late, judged.total()), flat
