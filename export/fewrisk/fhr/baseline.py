"""The baseline: the level of the steadiest stretches, by a few reweighted means."""

from fewrisk.fhr.cleaning import Trace
from fewrisk.fhr.definition import BLOCK_EPOCHS, EPOCHS_A_MINUTE, Definition, epochs
from fewrisk.signals.series import Series, bell, masked_mean, ratio

EVENT_TAPS = bell(3)  # Evens out the usual variability, and keeps the shortest event.


def find_baseline(trace: Trace, squeeze: Series, definition: Definition) -> Series:
    """Start from the window's mean, then narrow in time and in rate.

    b <- b + mean(w (x - b)) / (mean(w) + anchor), where w = trust / (1 + ((x - b - o) / s)^4).
    The anchor holds the baseline where few epochs are near it, as in a prolonged deceleration.
    """
    rate, trust = trace.bridged, _trust(trace, squeeze, definition)
    total_trust = trust.total()
    baseline = ratio((rate * trust).total(), total_trust)
    anchor = total_trust * (definition.anchor_weight / rate.length) + 1e-9
    for one in definition.passes:
        residual = rate - baseline
        weight = trust / (((residual - one.offset_bpm) / one.scale_bpm).squared().squared() + 1.0)
        taps = bell(_blocks(one.reach_minutes))
        pull = (residual * weight).block_mean(BLOCK_EPOCHS).filtered(taps)
        support = (weight.block_mean(BLOCK_EPOCHS) + anchor).filtered(taps)
        baseline = baseline + (pull / support).stretched(BLOCK_EPOCHS)
    return baseline


def coarse_mean(values: Series, reach_minutes: float) -> Series:
    """A moving mean at each half minute, under a bell that ends `reach_minutes` to each side."""
    return values.block_mean(BLOCK_EPOCHS).filtered(bell(_blocks(reach_minutes)))


def _trust(trace: Trace, squeeze: Series, definition: Definition) -> Series:
    """How likely each epoch is to lie at the baseline, before the baseline is known.

    It is highest where the rate holds its level, between contractions, and not so far under the
    half minutes around it that no acceleration could explain the gap.
    """
    lagged = squeeze.delayed(epochs(definition.response_lag_seconds))
    squeezed = (lagged * (1 / definition.resting_share)).squared() + 1.0

    share = trace.valid.block_mean(BLOCK_EPOCHS)
    levels = ratio(trace.measured.block_mean(BLOCK_EPOCHS), share) * share.over(0.3)
    reach = _blocks(definition.sunken_minutes)
    under = levels.moving_max(reach, reach).repeated(BLOCK_EPOCHS) - trace.bridged
    # The floor keeps the eighth power clear of subnormal numbers, which are slow on some CPUs.
    sunken = (under / definition.sunken_bpm).at_least(0.01).squared().squared().squared() + 1.0
    return trace.valid * _steadiness(trace, definition) / (squeezed * sunken)


def _steadiness(trace: Trace, definition: Definition) -> Series:
    """1 where the rate holds its level, falling towards 0 as it rises or sinks."""
    level = masked_mean(trace.bridged, trace.covered, EVENT_TAPS)
    reach = epochs(definition.steady_seconds)
    highest = (level * trace.covered).moving_max(reach, reach)
    lowest = (level + trace.covered.under(0.5) * definition.highest_bpm).moving_min(reach, reach)
    return trace.covered / (((highest - lowest) / definition.steady_bpm).squared() + 1.0).squared()


def _blocks(minutes: float) -> int:
    return round(minutes * EPOCHS_A_MINUTE / BLOCK_EPOCHS)
