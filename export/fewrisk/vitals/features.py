"""The features of a signal, from a memory that each observation updates in constant time.

An observation weighs the time for which it stood, up to an hour, so a value sent every second
counts no more than one charted hourly. The latest weighs a whole hour, and enters the memory only
when a later one comes. Until then a value for the same time can replace it without a trace.

The means follow West's (1979) weighted update, which keeps those of a steady signal exact, and so
its trend exactly 0. Only arithmetic that IEEE 754 fixes is used, so every backend agrees.
"""

from typing import NamedTuple

import numpy as np

from fewrisk.signals.series import Series, joined

# Times and weights are in hours. Over a wait of t, a mean's weights are divided by 1 + t / fading.
FADING = 6.0, np.inf  # Of the recent mean, and of that of the whole stay.

_NO_WEIGHT = 1e-12


class Memory(NamedTuple):
    """All that is kept of the signals. It is 0 for a new patient."""

    seen: Series  # 1 once there is a value, which is also that value's weight.
    last: Series
    last_hour: Series
    # Of the observations before the last, for each fading in turn:
    weights: Series
    means: Series


def memory_lengths(signals: int) -> list[int]:
    """Those of `Memory`'s fields."""
    return [signals] * 3 + [len(FADING) * signals] * 2


def observe(memory: Memory, values: Series, arrived: Series, hour: Series) -> Memory:
    """The memory after the `values` that `arrived`. Nothing else changes it, not even time."""
    is_new = arrived.ones()
    last_hour = memory.last_hour.at_least(is_new * hour)
    waited = last_hour - memory.last_hour
    stood = _for_each_fading(waited.at_most(memory.seen))
    weights = memory.weights + stood
    share = stood / weights.at_least(_NO_WEIGHT)
    return Memory(
        seen=memory.seen.at_least(is_new),
        last=arrived.choose(values, memory.last),
        last_hour=last_hour,
        weights=weights / (_for_each_fading(waited) / np.repeat(FADING, values.length) + 1.0),
        means=memory.means + (_for_each_fading(memory.last) - memory.means) * share,
    )


def summarise(memory: Memory, hour: Series) -> dict[str, Series]:
    """The features at `hour`. Before a signal's first value its rate is 0, and the rest NaN.

    `rate` and `total` are divided by the length of the stay, so they mean the same at any hour.
    For `total` that ends with the latest value, or a silent sensor would read as a falling one.
    """
    last = memory.last / memory.seen  # 0 / 0 until then.
    latest = _for_each_fading(last)
    means = latest + (memory.means - latest) * (memory.weights / (memory.weights + 1.0))
    recent, whole = means.split(last.length, last.length)
    covered = memory.weights.part(last.length) + memory.seen
    return {
        "last": last,
        "mean": recent,
        "trend": recent - whole,
        "rate": covered / (hour + 1.0),
        "total": whole * (covered / (memory.last_hour + 1.0)),
    }


def _for_each_fading(series: Series) -> Series:
    """Side by side, both means take the nodes of one."""
    return joined(*[series] * len(FADING))
