"""Ramps: the one form in which a model sees its raw inputs.

A ramp is `clip(slope * x + offset, 0, 1)` of one column, and 0 where that column is missing.
Sums of ramps give imputation, piecewise-linear scaling, category indicators and the input checks,
so a handful of graph nodes does all of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewrisk.training.graph import Array, Graph, Value, affine

# In a graph the ramps run from 0 to FULL rather than 1, and the weights are divided by it. That is
# exact, and it keeps the very gentle ramps that detect infinity clear of subnormal numbers.
FULL = 2.0**40
# A category code may be this far from a whole number before its step is complete.
CODE_WIDTH = 2.0**-8

# onnxruntime gathers a value in the time that it tiles and uses six, and the two nodes that
# gathering adds cost a single row as much as another 60 values.
_GATHER_COST, _GATHER_NODES_COST = 6, 60


class Ramp(NamedTuple):
    """A `source` of `d + j`, with d columns, stands for the fractional part of column j."""

    source: int
    slope: float
    offset: float

    @classmethod
    def between(cls, source: int, start: float, end: float) -> "Ramp":
        """0 at `start` and 1 at `end`, in numbers that a float32 graph can hold."""
        slope = float(np.float32(1 / (end - start)))
        return cls(source, slope, float(np.float32(-start * slope)))

    @classmethod
    def present(cls, source: int) -> "Ramp":
        """1 for any finite value."""
        return cls(source, 0.0, 1.0)

    @classmethod
    def from_code(cls, source: int, code: int) -> "Ramp":
        """1 for this category code and all higher ones."""
        return cls.between(source, code - CODE_WIDTH, code)


@dataclass(frozen=True)
class Ramps:
    """Ramps over `(x - centre) * unit`, where `unit` is a power of two.

    Centring first keeps float32 exact enough for a column with mean 1e4 and deviation 0.1.
    """

    centre: Array  # [d]
    unit: Array  # [d]
    source: Array  # [ramps], and so are the next two
    slope: Array
    offset: Array

    @classmethod
    def of(cls, centre: Array, unit: Array, ramps: list[Ramp]) -> "Ramps":
        source, slope, offset = map(np.array, zip(*ramps, strict=True))
        return cls(centre, unit, source, slope, offset)

    def as_list(self) -> list[Ramp]:
        return list(map(Ramp, self.source.tolist(), self.slope.tolist(), self.offset.tolist()))

    def tiled(self, extra: list[Ramp]) -> tuple["Ramps", Array]:
        """These and the `extra` ramps in the order that scores fastest, and where each went.

        That order is whole copies of the input row, padded with idle ramps, then the leftovers.
        """
        width = len(self.centre)
        wanted = self.as_list() + extra
        by_source: list[list[Ramp]] = [[] for _ in range(2 * width)]
        for ramp in dict.fromkeys(wanted):
            by_source[ramp.source].append(ramp)
        counts = np.array([len(ramps) for ramps in by_source[:width]])

        def cost(copies: int) -> int:
            left = int(np.maximum(counts - copies, 0).sum())
            return copies * width + _GATHER_COST * left + _GATHER_NODES_COST * (left > 0)

        copies = min(range(1, counts.max() + 1), key=cost)
        order = [
            ramps[copy] if copy < len(ramps) else Ramp(source, 0.0, 0.0)
            for copy in range(copies)
            for source, ramps in enumerate(by_source[:width])
        ]
        order += [ramp for ramps in by_source[:width] for ramp in ramps[copies:]]
        order += [ramp for ramps in by_source[width:] for ramp in ramps]
        place = {ramp: at for at, ramp in enumerate(order)}
        return Ramps.of(self.centre, self.unit, order), np.array([place[ramp] for ramp in wanted])

    def emit(self, graph: Graph, features: Value) -> Value:
        """Raw values [N, d] to ramps [N, ramps] between 0 and FULL, never NaN."""
        centred = affine(graph, features, self.unit, -self.centre * self.unit)
        copies, gathered, fractions = self._plan
        parts = [graph.op("Tile", centred, np.array([1, copies]))] if copies else []
        if len(gathered):
            parts.append(graph.op("Gather", centred, gathered, axis=1))
        if len(fractions):
            codes = graph.op("Gather", centred, fractions, axis=1)
            parts.append(graph.op("Sub", codes, graph.op("Floor", codes)))
        spread = graph.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        lines = affine(graph, spread, self.slope * FULL, self.offset * FULL)
        # ONNX defines this as `x if x > alpha else 0`, so NaN becomes 0. Relu and Clip leave NaN
        # to the backend.
        cleaned = graph.op("ThresholdedRelu", lines, alpha=0.0)
        return graph.op("Clip", cleaned, 0.0, FULL)

    @cached_property
    def _plan(self) -> tuple[int, Array, Array]:
        """How many copies of the row lead, then which columns and fractional parts follow."""
        width = len(self.centre)
        in_step = self.source == np.arange(len(self.source)) % width
        copies = int(np.append(in_step, False).argmin()) // width
        rest = self.source[copies * width :]
        return copies, rest[rest < width], rest[rest >= width] - width
