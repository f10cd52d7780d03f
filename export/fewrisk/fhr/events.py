"""Accelerations, decelerations and contractions, as masks over the epochs."""

from dataclasses import dataclass

import numpy as np

from fewrisk.fhr.baseline import smoothed
from fewrisk.fhr.cleaning import Trace
from fewrisk.fhr.definition import EPOCH_SECONDS, Definition, EventRule, epochs
from fewrisk.fhr.series import Runs, Series, ratio


@dataclass(frozen=True)
class Events:
    """Each series is 0 outside the events."""

    inside: Series  # 1 at every epoch of an event.
    starts: Series  # 1 at its first epoch.
    seconds: Series  # Its duration, at every epoch.
    size: Series  # The distance from the resting level.
    runs: Runs


def find_excursions(
    trace: Trace, baseline: Series, definition: Definition
) -> tuple[Events, Events]:
    """The accelerations and the decelerations."""
    reach = definition.surroundings_minutes
    unrest = ratio(smoothed(trace.change, reach), smoothed(trace.change_known, reach))
    measured_surplus = trace.valid - definition.measured_share

    def find(distance: Series, rule: EventRule) -> Events:
        runs = Runs((distance.filtered([0.1, 0.8, 0.1]) > rule.edge_bpm) & (distance > 1.1))
        floor = unrest * rule.unrest_weight
        if rule.opposite_weight:
            # The shoulders between decelerations are not accelerations.
            floor = floor + smoothed((-distance).at_least(0.0), reach) * rule.opposite_weight
        seconds = runs.sum(runs.inside) * EPOCH_SECONDS
        keep = (
            (seconds > rule.seconds)
            & (runs.sum((distance > rule.peak_bpm).ones()) > 0.5)
            & (runs.sum(distance - floor) > rule.area_bpm_seconds / EPOCH_SECONDS)
            & (runs.sum(measured_surplus) > 0.01)
        )
        if rule.longest_seconds:
            keep = keep & (seconds < rule.longest_seconds)
        return _kept(runs, keep, seconds, distance)

    above = (trace.bridged - baseline) * trace.covered
    return find(above, definition.acceleration), find(-above, definition.deceleration)


def find_contractions(toco: Series, definition: Definition) -> tuple[Events, Series]:
    """The contractions, and a 0/1 mask of the epochs at which the channel is alive.

    A toco's zero is arbitrary and many rest at 0, so a dead channel is one that stays level,
    give or take the flicker of a sensor that has come off.
    """
    taps = np.hanning(7)[1:-1]
    smooth = toco.filtered(taps / taps.sum())
    reach = epochs(120)
    # An opening: the highest level that the trace stays above for four minutes on end.
    tone = smooth.moving_min(reach, reach).moving_max(reach, reach)
    rise = smooth - tone
    peak = rise.moving_max(reach // 2, reach // 2)
    edge = (peak * definition.contraction_edge_share).at_least(definition.contraction_rise / 2)
    runs = Runs(rise > edge)
    seconds = runs.sum(runs.inside) * EPOCH_SECONDS
    strong = runs.sum((rise > definition.contraction_rise).ones()) > 0.5
    keep = strong & (seconds > definition.contraction_seconds)

    stirring = (rise > definition.toco_stir).ones()
    alive = (stirring.filtered(np.ones(2 * epochs(180) + 1)) > 0.5).ones()
    return _kept(runs, keep, seconds, rise), alive


def find_late_starts(decelerations: Events, contractions: Events, definition: Definition) -> Series:
    """1 at the start of each deceleration that lags its contraction and sinks slowly."""
    lag = int(definition.late_start_seconds // EPOCH_SECONDS)
    recent_onset = contractions.starts.moving_max(epochs(90), 0)
    lagging = recent_onset > contractions.starts.moving_max(lag, lag)
    deepest = decelerations.runs.max_ahead(decelerations.size, epochs(120))
    early = decelerations.runs.max_ahead(decelerations.size, epochs(definition.late_nadir_seconds))
    return (lagging & (deepest - early > 0.1)).choose(decelerations.starts, 0.0)


def _kept(runs: Runs, keep: Series, seconds: Series, size: Series) -> Events:
    inside = keep.ones()
    return Events(inside, (runs.starts & keep).ones(), seconds * inside, size * inside, runs)
