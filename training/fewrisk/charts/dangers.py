"""The values of a signal that are both extreme and often followed by the event.

Survivors vouch for some of them. Many patients with a GCS of 3 are only sedated, so the range that
they give would accept a coma.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_TAIL = 0.01
_ODDS_RATIO = 2.0  # Of the event in a dangerous tail, against the other half of the values.
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Danger:
    """A value strictly `below` or `above` these is never `clear`."""

    signal: str
    below: float | None = None
    above: float | None = None


def find_danger(
    signal: str, values: NDArray[np.float64], event: NDArray[np.bool_]
) -> Danger | None:
    """From the signal's latest value in each training row, which is NaN if it has none."""
    known = ~np.isnan(values)
    values, event = values[known], event[known]
    if len(np.unique(values)) <= 2:  # A yes or no has no scale to run off.
        return None
    below, above = _last_safe(-values, event), _last_safe(values, event)
    if below is None and above is None:
        return None
    return Danger(signal, below and -below, above)


def _last_safe(values: NDArray[np.float64], event: NDArray[np.bool_]) -> float | None:
    """Where the upper tail starts, if it is dangerous. For the lower one, negate the values."""
    # The end of a scale stands for all that lies beyond it, so it is in the tail however common.
    start = np.quantile(values[values < values.max()], 1 - _TAIL, method="higher")
    median = np.median(values)
    tail, other_half = event[values > start], event[values <= median]
    if start < median or len(tail) < _FEWEST_ROWS:
        return None
    # There is no test of significance: to doubt a harmless tail costs only its few rows.
    return float(start) if _odds(tail) >= _ODDS_RATIO * _odds(other_half) and tail.any() else None


def _odds(event: NDArray[np.bool_]) -> float:
    """With Haldane's correction, so that they are never 0 or infinite."""
    return float((event.sum() + 0.5) / ((~event).sum() + 0.5))
