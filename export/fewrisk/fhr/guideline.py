"""FIGO's 2015 guideline as causes of alarm, and the category that follows from them."""

from dataclasses import dataclass

from fewrisk.fhr.definition import EPOCHS_A_MINUTE, Definition
from fewrisk.fhr.features import Analysis
from fewrisk.fhr.measures import (
    COLLAPSE_BPM,
    DECELERATION_BPM,
    DEEP_BPM,
    HIGHEST_NORMAL_BPM,
    LOWEST_NORMAL_BPM,
    OFF_GRID,
    RACING_BPM,
    Bandwidths,
    Measures,
    back,
    last,
)
from fewrisk.fhr.patterns import irregularity, late_decelerations
from fewrisk.runtime.alarms import Cause, Priority
from fewrisk.signals.series import Series

# A trace is graded by its deceleration load in bpm, to which each deceleration adds a little. That
# weighs half as much again for each sign of strain: a raised baseline, and little variation.
_BPM_A_DECELERATION, _WEIGHT_A_SIGN = 1 / 3, 0.5
_RAISED_BASELINE_BPM, _LITTLE_VARIATION_MS = 150.0, 8.0
_SUSPICIOUS_GRADE, _PATHOLOGICAL_GRADE = 5 + OFF_GRID, 15 + OFF_GRID
_SEVERE_LOAD_BPM = 15.0


@dataclass(frozen=True)
class Finding:
    """A cause, and whether this step shows it. With neither mask, its clock waits."""

    cause: Cause
    present: Series
    absent: Series


@dataclass(frozen=True)
class Reading:
    """A trace is suspicious with any of these findings, and pathological once one is audible."""

    findings: list[Finding]
    heavy_decelerations: Series  # A mask: pathological, though it may not sound yet.


def read_heart_rate(measures: Measures, found: Analysis, definition: Definition) -> Reading:
    unreactive = last(found.accelerations.starts, 30).total() < 1.5
    narrow, narrow_share = measures.bandwidths.narrow(30)
    reduced = (narrow_share > 0.25) & (narrow > 2.5) & unreactive

    load, count = measures.deceleration_load, last(found.decelerations.starts, 30).total()
    signs = (
        measures.baseline.over(_RAISED_BASELINE_BPM)
        + (found.features["short_term_variation"] < _LITTLE_VARIATION_MS).ones()
    )
    grade = (load + count * _BPM_A_DECELERATION) * (signs * _WEIGHT_A_SIGN + 1.0)
    heavy = grade > _PATHOLOGICAL_GRADE
    findings = [
        *_falls(measures),
        *_levels(measures),
        *_variability(measures, found),
        _finding("reduced_variability", "low", reduced),
        *_late(found, definition),
        _finding("severe_decelerations", "medium", load > _SEVERE_LOAD_BPM),
        # Heavy decelerations are common while the mother pushes, so they sound only if they go on.
        _finding("decelerations", "medium", heavy, after=25),
        _finding("decelerations", "low", grade > _SUSPICIOUS_GRADE),
    ]
    return Reading(findings, heavy)


def tachysystole(found: Analysis) -> Finding:
    """Over five contractions in each of two ten-minute periods. It is no part of the category."""
    starts = found.uterus.contractions.starts
    lately = last(starts, 20)
    frequent = lately.total() > 5.25 * lately.length / (10 * EPOCHS_A_MINUTE)
    return _finding("tachysystole", "low", frequent & (last(starts, 10).total() > 4.5))


def _finding(
    name: str, priority: Priority, present: Series, absent: Series | None = None, after: int = 0
) -> Finding:
    """It stands `after` so many minutes, and ends when it has been absent for two."""
    cause = Cause(name, priority, raise_after=60.0 * after, clear_after=120.0)
    return Finding(cause, present, ~present if absent is None else absent)


def _falls(measures: Measures) -> list[Finding]:
    """Each asks for less time than the guideline, since a step may come up to a minute late."""
    lately = measures.lately
    # A deep collapse often has spikes in it, where the monitor doubles the rate.
    low = (lately.under(COLLAPSE_BPM, 2.625) > 0.95) | (lately.under(DEEP_BPM, 2.625) > 0.8)
    # It often loses the signal too, so less is asked of one that was last seen low.
    seen_low = lately.under(COLLAPSE_BPM, 4) * lately.heard(4)
    seen = (seen_low > 2 / 4) | ((seen_low > 1.25 / 4) & (lately.heard(1) < 0.01))
    # A rate that slides down has spent part of its time on the slope, and may waver around 100.
    slid = (lately.under(LOWEST_NORMAL_BPM, 2.125) > 0.99) & (lately.heard(2.125) > 0.8)
    slid &= (lately.under(COLLAPSE_BPM, 1.5) > 0.76) & measures.falling & ~measures.jumped
    collapse = (low & seen) | slid
    recovered = lately.under(COLLAPSE_BPM, 1) < 0.5

    down = lately.shares_under(measures.baseline - DECELERATION_BPM)
    risen = back(down, 1) < 0.5

    def fallen(minutes: float) -> Series:
        return (back(down, minutes) > 0.95) & (lately.heard(minutes) > 0.85)

    return [
        _finding("bradycardia", "high", collapse, recovered),
        _finding("prolonged_deceleration", "medium", fallen(4.5), risen),
        _finding("prolonged_deceleration", "low", fallen(3), risen),
    ]


def _levels(measures: Measures) -> list[Finding]:
    """The median of five minutes, beyond a limit for eight more: FIGO's ten minutes."""
    lately = measures.lately
    heard = lately.heard(5) > 0.101

    def level(name: str, priority: Priority, most: Series) -> Finding:
        return _finding(name, priority, most & heard, ~most, after=8)

    return [
        level("bradycardia", "medium", lately.under(COLLAPSE_BPM, 5) > 0.5),
        level("bradycardia", "low", lately.under(LOWEST_NORMAL_BPM, 5) > 0.5),
        level("tachycardia", "medium", lately.under(RACING_BPM, 5) < 0.5),
        level("tachycardia", "low", lately.under(HIGHEST_NORMAL_BPM, 5) < 0.5),
    ]


def _variability(measures: Measures, found: Analysis) -> list[Finding]:
    """Each takes some minutes to show, and its wait makes up FIGO's 50 or 30."""
    narrow, share = measures.bandwidths.narrow(10)
    flat, lively = (share > 0.65) & (narrow > 3.5), share < 0.35
    # Wide swings pass for brief accelerations and decelerations, so only long ones are left out.
    brief = last(found.accelerations.seconds + found.decelerations.seconds, 10).under(45.0)
    rate, valid = last(found.trace.measured, 10), last(found.trace.valid, 10)
    wide, share = Bandwidths.of(rate, valid * brief).wide(10)
    saltatory, settled = (share > 0.85) & (wide > 6.5), share < 0.6
    uneven = irregularity(found.trace)
    wave, no_wave = uneven < 0.3, uneven > 0.4
    return [
        _finding("reduced_variability", "medium", flat, lively, after=43),
        _finding("increased_variability", "medium", saltatory, settled, after=23),
        _finding("increased_variability", "low", saltatory, settled),
        _finding("sinusoidal_pattern", "medium", wave, no_wave, after=25),
        _finding("sinusoidal_pattern", "low", wave, no_wave, after=5),
    ]


def _late(found: Analysis, definition: Definition) -> list[Finding]:
    """Of the 20 minutes searched, half have passed when most contractions have one."""
    count, share, flat = late_decelerations(found, definition)
    repetitive, occasional = (share > 0.5) & (count > 2.5), share < 0.4
    ominous, milder = repetitive & flat, occasional | ~flat
    return [
        _finding("late_decelerations_with_flat_trace", "medium", ominous, milder, 10),
        _finding("late_decelerations", "medium", repetitive, occasional, after=20),
        _finding("late_decelerations", "low", repetitive, occasional),
    ]
