"""Arithmetic, filters and runs over time series inside an ONNX graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto

from fewrisk.export.builder import GraphBuilder

TIME = -1


@dataclass(frozen=True)
class Series:
    """A graph value of shape [N, channels, length]: floats, or a mask after a comparison.

    Whatever works without a window or a filter also takes the shape [N, length].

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

    def equals(self, other: Operand) -> Series:
        return self.op("Equal", other)

    def squared(self) -> Series:
        return self * self

    def choose(self, if_true: Operand, if_false: Operand) -> Series:
        return self.op("Where", if_true, if_false)

    def only(self, mask: Series) -> Series:
        """These values where `mask` holds, else 0. They must be finite, unlike for `choose`."""
        return self * mask.ones()

    def ones(self) -> Series:
        """A mask as the floats 0 and 1."""
        return self.op("Cast", to=TensorProto.FLOAT)

    def indices(self) -> Series:
        return self.op("Cast", to=TensorProto.INT64)

    def picked(self, indices: Series) -> Series:
        return self.op("GatherElements", indices, length=indices.length, axis=TIME)

    def at_least(self, floor: Operand) -> Series:
        return self.op("Max", floor)

    def at_most(self, ceiling: Operand) -> Series:
        return self.op("Min", ceiling)

    def part(self, start: int, stop: int | None = None) -> Series:
        start, stop, _ = slice(start, stop).indices(self.length)
        return self.op("Slice", [start], [stop], [TIME], length=stop - start)

    def split(self, *lengths: int) -> list[Series]:
        """Consecutive parts, for less than a `part` each. All of them must be used."""
        names = self.graph.split(self.name, lengths, TIME)
        return [Series(self.graph, *part) for part in zip(names, lengths, strict=True)]

    def total(self) -> Series:
        return self.op("ReduceSum", [TIME], length=1)

    def running_total(self) -> Series:
        return self.op("CumSum", np.int64(TIME))

    def highest(self) -> Series:
        return self.op("ReduceMax", axes=[TIME], length=1)

    def lowest(self) -> Series:
        return self.op("ReduceMin", axes=[TIME], length=1)

    def block_mean(self, size: int) -> Series:
        return self._blocks("AveragePool", size)

    def block_max(self, size: int) -> Series:
        return self._blocks("MaxPool", size)

    def moving_max(self, before: int, after: int) -> Series:
        # onnx's reference evaluator gets MaxPool's own padding wrong in one dimension.
        padded = self.op("Pad", [0, 0, before, 0, 0, after], -np.inf)
        return padded.op("MaxPool", kernel_shape=[before + after + 1])

    def moving_min(self, before: int, after: int) -> Series:
        return -(-self).moving_max(before, after)

    def filtered(self, taps: ArrayLike) -> Series:
        """Correlate with centred taps, odd in number; beyond the window's ends is zero."""
        kernel = np.asarray(taps, dtype=float).reshape(1, 1, -1)
        return self.op("Conv", kernel, pads=[kernel.size // 2] * 2)

    def trailing(self, taps: NDArray[np.float64]) -> Series:
        """A channel for each row of taps, from the first step that has a past for them all."""
        return self.op("Conv", taps[:, None], length=self.length - taps.shape[1] + 1)

    def taken(self, positions: NDArray[np.int64]) -> Series:
        return self.op("Gather", positions, length=len(positions), axis=TIME)

    def across_channels(self, count: int) -> Series:
        """One value in each of `count` channels, as one channel of that length."""
        return self.op("Transpose", perm=[0, 2, 1], length=count)

    def steps(self) -> Series:
        """Each value less the one before."""
        return self.filtered([-1, 1, 0])

    def delayed(self, steps: int = 1) -> Series:
        """Each value `steps` later, with zeros in front."""
        return self.filtered([1] + [0] * 2 * steps)

    def stretched(self, factor: int) -> Series:
        """Undo `block_mean` by linear interpolation, holding the first and last values."""
        ramp = (np.arange(factor) + 0.5) / factor
        kernel = np.concatenate([ramp, ramp[::-1]]).reshape(1, 1, -1)
        held = self.op("Gather", np.arange(-1, self.length + 1).clip(0, self.length - 1), axis=TIME)
        pads = [factor + factor // 2] * 2
        return held.op(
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


def columns(graph: GraphBuilder, matrix: str, positions: Iterable[int]) -> list[Series]:
    """Columns of a matrix, each as a series of length 1. Split would leave unread values."""
    return [Series(graph, graph.op("Gather", matrix, [[at]], axis=1), 1) for at in positions]


def row(graph: GraphBuilder, matrix: str, length: int) -> Series:
    """Each row of a matrix [N, length] as a series."""
    return Series(graph, graph.op("Unsqueeze", matrix, [1]), length)


def joined(first: Series, *others: Series) -> Series:
    """One series after another."""
    length = first.length + sum(other.length for other in others)
    return first.op("Concat", *others, length=length, axis=TIME)


def stack(graph: GraphBuilder, values: list[Series]) -> str:
    """Join series into a matrix [N, the sum of their lengths]."""
    return graph.op("Flatten", joined(*values).name, axis=1)


def ratio(total: Series, weight: Series) -> Series:
    """A weighted mean from its two sums: 0 where there is no weight."""
    return total / weight.at_least(1e-6)


def masked_mean(masked: Series, mask: Series, taps: ArrayLike) -> Series:
    """A moving mean over the steps where `mask` is 1. `masked` must be 0 at the others."""
    return ratio(masked.filtered(taps), mask.filtered(taps))


def bell(reach: int) -> NDArray[np.float64]:
    """The taps of a moving mean that fades out over `reach` steps to each side."""
    taps = np.hanning(2 * reach + 3)[1:-1]
    return np.asarray(taps / taps.sum())


class Runs:
    """The unbroken runs of a mask, with sums over each run and no loop.

    A table gives each run's last step under the run's number, counted from 1. Running sums picked
    at those steps differ by each run's own sum.
    """

    def __init__(self, mask: Series) -> None:
        self.inside = mask.ones()
        self.starts = self.inside.steps().at_least(0.0)
        self._number = self.starts.running_total()
        # Slot 0 stands for no run, and the last takes the writes of the steps that end no run.
        slots = (mask.length + 1) // 2 + 2
        ends = self.inside.filtered([0, 1, -1]) > 0.5
        write = ends.choose(self._number, slots - 1).indices()
        zeros = self.inside * 0.0
        steps = zeros + np.arange(mask.length, dtype=float)
        table = zeros.part(0, slots).op("ScatterElements", write, steps, length=slots, axis=TIME)
        self._ends = table.indices()
        self._is_run = np.arange(slots).clip(max=1).astype(float)
        self._read = (self._number * self.inside).indices()

    def sums(self, values: Series) -> Series:
        """The sum of `values` over each run, by its number. Use `spread` to read the result."""
        running = (values * self.inside).running_total()
        return (running.picked(self._ends) * self._is_run).steps()

    def spread(self, by_run: Series) -> Series:
        """Each run's value at all its steps. Between runs is slot 0, where every sum is 0."""
        return by_run.picked(self._read)

    def max_ahead(self, values: Series, *reaches: int) -> list[Series]:
        """For each reach, the largest of `values` (0 to 255) that far ahead in the same run."""
        handicap = self._number * 256.0
        ranked = values * self.inside - handicap
        return [ranked.moving_max(0, reach) + handicap for reach in reaches]

    def max_behind(self, values: Series, reach: int) -> Series:
        """As `max_ahead`, but looking back."""
        advantage = self._number * 256.0
        return (values * self.inside + advantage).moving_max(reach, 0) - advantage

    def middles(self, weights: Series) -> Series:
        """1 at the one step of each run by which half of its positive `weights` have passed."""
        running = (weights * self.inside).running_total()
        halfway = running.picked(self._ends) - self.sums(weights) * 0.5
        passed = self.inside.only(running > self.spread(halfway))
        return passed.steps().at_least(0.0)
