"""Accelerations, decelerations and contractions, as masks over the epochs."""

from dataclasses import astuple, dataclass

import numpy as np

from fewrisk.fhr.baseline import EVENT_TAPS, coarse_mean
from fewrisk.fhr.cleaning import Trace
from fewrisk.fhr.definition import BLOCK_EPOCHS, EPOCH_SECONDS, Definition, epochs
from fewrisk.signals.runs import Runs
from fewrisk.signals.series import Series, bell, layered, ratio


@dataclass(frozen=True)
class Events:
    """Each series has a value an epoch, which is 0 outside the events."""

    inside: Series  # 1 at every epoch of an event.
    starts: Series  # 1 at its first epoch.
    seconds: Series  # Its duration.
    size: Series  # The distance from the resting level.
    runs: Runs

    def channel(self, number: int) -> Events:
        series = (self.inside, self.starts, self.seconds, self.size)
        inside, starts, seconds, size = (each.channel(number) for each in series)
        return Events(inside, starts, seconds, size, self.runs.channel(number))


@dataclass(frozen=True)
class Uterus:
    contractions: Events
    squeeze: Series  # The rise over the resting tone, as a share of the nearest peak's: 0 to 1.
    alive: Series  # 1 where the toco works.


def find_excursions(trace: Trace, above: Series, definition: Definition) -> tuple[Events, Events]:
    """The accelerations and the decelerations, from how far the rate is `above` the baseline.

    A run must be long enough, peak, be mostly measured, and stand out. For that, its sum of
    (distance / bar)^3 must pass the shortest event's number of epochs, so a shallow run must be
    long. The bar rises with the local variability, and with excursions the other way: a shoulder
    between decelerations is no acceleration.
    """
    # The two are found together, in a channel each.
    rules = map(astuple, (definition.acceleration, definition.deceleration))
    peak, strength, unrest_weight, opposite_weight, longest = np.array([*rules], float).T[..., None]
    distance = layered(above, -above)

    reach = definition.surroundings_minutes
    unrest = ratio(coarse_mean(trace.change, reach), coarse_mean(trace.change_known, reach))
    opposite = coarse_mean((-distance).positive(), reach)
    bar = unrest * (strength * unrest_weight) + opposite * (strength * opposite_weight) + strength
    # The floor keeps the cube clear of subnormal numbers.
    relative = (distance.filtered(EVENT_TAPS) / bar.stretched(BLOCK_EPOCHS)).within(0.01, 2.0)

    runs = Runs.of(distance.over(definition.edge_bpm))
    seconds = runs.sums(runs.inside) * EPOCH_SECONDS
    shortest = epochs(definition.shortest_seconds)
    keep = (
        seconds.over(definition.shortest_seconds)
        * (seconds < longest).ones()
        * runs.sums((distance > peak).ones()).over(0.5)
        * runs.sums(runs.inside * (trace.valid - definition.measured_share)).over(0.01)
        * runs.sums(runs.inside * relative.squared() * relative).over(shortest)
    )
    both = _kept(runs, keep, seconds, distance)
    return both.channel(0), both.channel(1)


def read_toco(toco: Series, definition: Definition) -> Uterus:
    """Find the contractions, and where the channel works.

    A toco's zero is arbitrary and many rest at 0, so a dead channel is one that stays level,
    give or take the flicker of a sensor that has come off.
    """
    smooth = toco.filtered(bell(2))
    reach = epochs(120)
    # An opening: the highest level that the trace stays above for four minutes on end.
    tone = smooth.moving_min(reach, reach).moving_max(reach, reach)
    rise = smooth - tone
    peak = rise.moving_max(reach // 2, reach // 2)
    edge = (peak * definition.contraction_edge_share).at_least(definition.contraction_rise / 2)
    runs = Runs.of((rise > edge).ones())
    seconds = runs.sums(runs.inside) * EPOCH_SECONDS
    strong = runs.sums(runs.inside * rise.over(definition.contraction_rise)).over(0.5)
    keep = strong * seconds.over(definition.contraction_seconds)

    # With the peak's own minute, this looks three minutes to each side.
    alive = peak.moving_max(reach, reach).over(definition.toco_stir)
    squeeze = rise / (peak + definition.contraction_rise)
    return Uterus(_kept(runs, keep, seconds, rise), squeeze, alive)


def find_late_starts(decelerations: Events, contractions: Events, definition: Definition) -> Series:
    """1 at the start of each deceleration that lags its contraction and sinks slowly."""
    lag = int(definition.late_start_seconds // EPOCH_SECONDS)
    # An onset counts if it lies far enough back, and one that is near outweighs them all.
    latest = epochs(definition.answer_seconds[1])
    taps = np.where(np.arange(-latest, lag + 1) < -lag, 1.0, -latest)
    lagging = contractions.starts.filtered(taps, after=lag).over(0.5)
    reaches = epochs(definition.late_nadir_seconds), epochs(120)
    early, deepest = decelerations.runs.max_ahead(decelerations.size, *reaches)
    return decelerations.starts * lagging * (deepest - early).over(0.1)


def _kept(runs: Runs, keep: Series, seconds: Series, size: Series) -> Events:
    inside = runs.spread(keep)
    return Events(inside, runs.starts * inside, runs.spread(seconds * keep), size * inside, runs)
