"""Arithmetic, filters and runs over time series inside an ONNX graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewrisk.export.builder import GraphBuilder

TIME = 2


@dataclass(frozen=True)
class Series:
    """A graph value of shape [N, channels, length]: floats, or a mask after a comparison.

    Only arithmetic that IEEE 754 fixes is offered, so that every backend sees the same events.
    """

    graph: GraphBuilder
    name: str
    length: int

    def op(self, kind: str, *others: Operand, length: int = 0, **attributes: Any) -> Series:
        inputs = [_as_input(other) for other in others]
        length = length or max(s.length for s in (self, *others) if isinstance(s, Series))
        return Series(self.graph, self.graph.op(kind, self.name, *inputs, **attributes), length)

    def __add__(self, other: Operand) -> Series:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Series:
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> Series:
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> Series:
        return self.op("Div", other)

    def __gt__(self, other: Operand) -> Series:
        return self.op("Greater", other)

    def __lt__(self, other: Operand) -> Series:
        return self.op("Less", other)

    def __and__(self, other: Series) -> Series:
        return self.op("And", other)

    def __or__(self, other: Series) -> Series:
        return self.op("Or", other)

    def __invert__(self) -> Series:
        return self.op("Not")

    def __neg__(self) -> Series:
        return self.op("Neg")

    def __abs__(self) -> Series:
        return self.op("Abs")

    def squared(self) -> Series:
        return self * self

    def choose(self, if_true: Operand, if_false: Operand) -> Series:
        return self.op("Where", if_true, if_false)

    def ones(self) -> Series:
        """A mask as the floats 0 and 1."""
        return self.op("Cast", to=1)

    def at_least(self, floor: Operand) -> Series:
        return self.op("Max", floor)

    def at_most(self, ceiling: Operand) -> Series:
        return self.op("Min", ceiling)

    def part(self, start: int, stop: int | None = None) -> Series:
        start, stop, _ = slice(start, stop).indices(self.length)
        return self.op("Slice", [start], [stop], [TIME], length=stop - start)

    def total(self) -> Series:
        return self.op("ReduceSum", [TIME], length=1)

    def highest(self) -> Series:
        return self.op("ReduceMax", axes=[TIME], length=1)

    def lowest(self) -> Series:
        return self.op("ReduceMin", axes=[TIME], length=1)

    def block_mean(self, size: int) -> Series:
        return self._blocks("AveragePool", size)

    def block_max(self, size: int) -> Series:
        return self._blocks("MaxPool", size)

    def moving_max(self, before: int, after: int) -> Series:
        return self.op("MaxPool", kernel_shape=[before + after + 1], pads=[before, after])

    def moving_min(self, before: int, after: int) -> Series:
        return -(-self).moving_max(before, after)

    def filtered(self, taps: ArrayLike) -> Series:
        """Correlate with centred taps, odd in number; beyond the window's ends is zero."""
        kernel = np.asarray(taps, dtype=float).reshape(1, 1, -1)
        return self.op("Conv", kernel, pads=[kernel.size // 2] * 2)

    def previous(self) -> Series:
        return self.filtered([1, 0, 0])

    def following(self) -> Series:
        return self.filtered([0, 0, 1])

    def steps(self) -> Series:
        """Each value less the one before."""
        return self.filtered([-1, 1, 0])

    def stretched(self, factor: int) -> Series:
        """Undo `block_mean` by linear interpolation. The ends fade, so use it in ratios."""
        ramp = (np.arange(factor) + 0.5) / factor
        kernel = np.concatenate([ramp, ramp[::-1]]).reshape(1, 1, -1)
        pads = [factor // 2] * 2
        return self.op(
            "ConvTranspose", kernel, strides=[factor], pads=pads, length=self.length * factor
        )

    def repeated(self, factor: int) -> Series:
        kernel = np.ones((1, 1, factor))
        return self.op("ConvTranspose", kernel, strides=[factor], length=self.length * factor)

    def _blocks(self, kind: str, size: int) -> Series:
        return self.op(kind, kernel_shape=[size], strides=[size], length=self.length // size)


Operand = Series | ArrayLike


def _as_input(operand: Operand) -> str | ArrayLike:
    if isinstance(operand, Series):
        return operand.name
    return float(operand) if isinstance(operand, int) else operand


def ratio(total: Series, weight: Series) -> Series:
    """A weighted mean from its two sums: 0 where there is no weight."""
    return total / weight.at_least(1e-6)


class Runs:
    """The unbroken runs of a mask, with sums over each run and no loop.

    A running sum is stored under the run's number at each run's last step, so that a run's own
    sum is the difference from the run before. All other steps write to a slot that nothing reads.
    """

    def __init__(self, mask: Series) -> None:
        self.inside = mask.ones()
        self.starts = self.inside > self.inside.previous()
        self.number = self.starts.ones().op("CumSum", np.int64(TIME))
        ends = self.inside > self.inside.following()
        spare_slot = float(mask.length - 1)  # There are at most half as many runs as steps.
        self._write = ends.choose(self.number, spare_slot).op("Cast", to=7)
        self._read = self.number.op("Cast", to=7)
        self._empty = self.inside * 0.0

    def sum(self, values: Series) -> Series:
        """At each step of a run, the sum of `values` over that run; 0 between runs."""
        running = (values * self.inside).op("CumSum", np.int64(TIME))
        by_run = self._empty.op("ScatterElements", self._write, running, axis=TIME)
        own = by_run.steps()
        return own.op("GatherElements", self._read, axis=TIME) * self.inside

    def max_ahead(self, values: Series, steps: int) -> Series:
        """The largest of `values` (0 to 255) over the next steps, within the same run."""
        handicap = self.number * 256.0
        return (values * self.inside - handicap).moving_max(0, steps) + handicap
