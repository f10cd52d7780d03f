"""Ramps: the one form in which a model sees its raw inputs.

A ramp is `clip(slope * (x - fill) + offset, 0, 1)` of one column, where a gap counts as `fill`.
Sums of ramps give piecewise-linear scaling, category indicators and the flags of gaps, so a handful
of graph nodes does all of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewrisk.training.graph import Array, Graph, Value, affine, without_nan

_STEEPEST = 2.0**120  # Beyond it or its inverse, a slope is no normal float32.
_FAR = 2.0**100


class Ramp(NamedTuple):
    """Taking off `fill` first keeps float32 exact enough at a mean of 1e4 and deviation of 0.1."""

    source: int
    fill: float
    slope: float
    offset: float

    @classmethod
    def between(cls, source: int, fill: float, start: float, end: float) -> "Ramp":
        """0 at `fill + start` and 1 at `fill + end`, in numbers that a float32 graph can hold."""
        size = np.float32(np.clip(1 / abs(end - start), 1 / _STEEPEST, _STEEPEST))
        slope = float(np.copysign(size, end - start))
        return cls(source, fill, slope, float(np.float32(-start * slope)))

    @classmethod
    def gap(cls, source: int) -> "Ramp":
        """1 for a gap, which counts as a value far below any real one."""
        return cls(source, -_FAR, -1.0, 1.0)


# It is 1 for any input. A slope of 0 would turn infinity into NaN.
_CONSTANT = Ramp(0, 0.0, 2.0**-60, 2.0**70)


@dataclass(frozen=True)
class Ramps:
    """The fields of each `Ramp`, as arrays."""

    source: Array
    fill: Array
    slope: Array
    offset: Array

    @classmethod
    def of(cls, ramps: list[Ramp]) -> "Ramps":
        return cls(*map(np.array, zip(*ramps, strict=True)))

    def emit(self, graph: Graph, values: Value) -> Value:
        """Raw values [d, N] to [ramps + 1, N], never NaN.

        The last is always 1, so that a bias is only one more weight.
        """
        own = self.source, self.fill, self.slope, self.offset
        source, fill, slope, offset = map(np.append, own, _CONSTANT)
        spread = graph.op("Gather", values, source[None], axis=0)
        centred = affine(graph, spread, np.ones(len(fill)), -fill)
        filled = without_nan(graph, centred, above=float(np.finfo(np.float32).min))
        lines = affine(graph, filled, slope, offset)
        return graph.op("Flatten", graph.op("Clip", lines, 0.0, 1.0), axis=2)
