"""The baseline: the level of the steadiest stretches, by a few reweighted means."""

import numpy as np

from fewrisk.fhr.cleaning import Trace
from fewrisk.fhr.definition import EPOCHS_A_MINUTE, Definition, epochs
from fewrisk.fhr.series import Series, ratio

BLOCK = EPOCHS_A_MINUTE // 2  # Long filters run on half minutes, which is 64 times cheaper.


def find_baseline(trace: Trace, definition: Definition) -> Series:
    """Start from the window's mean, then narrow in time and in rate.

    b <- b + mean(w (x - b)) / (mean(w) + anchor), where w = trust / (1 + ((x - b - o) / s)^4).
    The anchor holds the baseline where few epochs are near it, as in a prolonged deceleration.
    """
    rate, trust = trace.bridged, _trust(trace, definition)
    baseline = ratio((rate * trust).total(), trust.total())
    anchor = trust.total() * (definition.anchor_weight / rate.length) + 1e-9
    for one in definition.passes:
        residual = rate - baseline
        weight = trust / (((residual - one.offset_bpm) / one.scale_bpm).squared().squared() + 1.0)
        pull = smoothed(residual * weight, one.reach_minutes)
        baseline = baseline + pull / smoothed(weight + anchor, one.reach_minutes)
    return baseline


def smoothed(values: Series, reach_minutes: float) -> Series:
    """A moving mean under a bell that ends `reach_minutes` to each side."""
    taps = _bell(round(reach_minutes * EPOCHS_A_MINUTE / BLOCK))
    return values.block_mean(BLOCK).filtered(taps).stretched(BLOCK)


def _trust(trace: Trace, definition: Definition) -> Series:
    """How likely each epoch is to lie at the baseline, before the baseline is known.

    It is highest where the rate is steady, is a usual one, and is not so far under the half
    minutes around it that no acceleration could explain the gap.
    """
    taps = _bell(epochs(definition.steady_seconds))
    unrest = ratio(trace.change.filtered(taps), trace.change_known.filtered(taps))
    restless = (unrest / definition.steady_bpm).squared() + 1.0
    unusual = ((trace.bridged - definition.usual_bpm) / definition.usual_spread_bpm).squared() + 1.0
    share = trace.valid.block_mean(BLOCK)
    levels = (share > 0.3).choose(ratio(trace.measured.block_mean(BLOCK), share), 0.0)
    reach = definition.sunken_minutes * EPOCHS_A_MINUTE // BLOCK
    under = (levels.moving_max(reach, reach).repeated(BLOCK) - trace.bridged).at_least(0.0)
    # The floor keeps the eighth power clear of subnormal numbers, which are slow on some CPUs.
    sunken = ((under / definition.sunken_bpm).squared() + 1e-4).squared().squared() + 1.0
    return trace.valid / (restless * unusual.squared() * sunken)


def _bell(reach: int) -> np.ndarray:
    taps = np.hanning(2 * reach + 3)[1:-1]
    return np.asarray(taps / taps.sum())
