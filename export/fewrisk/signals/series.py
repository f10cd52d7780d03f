"""Arithmetic, filters and pools over time series inside an ONNX graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto

from fewrisk.export.builder import GraphBuilder

CHANNEL, TIME = 1, -1
# A ramp this steep is a step between any two floats but the tiniest. A power of 2 rounds nothing.
_STEEP = 2.0**60


@dataclass(frozen=True)
class Series:
    """A graph value of shape [N, channels, length]: floats, or a mask after a comparison.

    Whatever works without a window or a filter also takes the shape [N, length].

    Only arithmetic that IEEE 754 fixes is offered, so that every backend sees the same events.
    """

    graph: GraphBuilder
    name: str
    length: int
    channels: int = 1
    # The operator that made it, and then its operands.
    origin: tuple[Any, ...] = field(default=(), compare=False, repr=False)

    def op(
        self, kind: str, *others: Operand, length: int = 0, channels: int = 0, **attributes: Any
    ) -> Series:
        """Unless given, the length and the channels are the most that any of the series has."""
        series = [each for each in (self, *others) if isinstance(each, Series)]
        length = length or max(each.length for each in series)
        channels = channels or max(each.channels for each in series)
        name = self.graph.op(kind, self.name, *map(_as_input, others), **attributes)
        return Series(self.graph, name, length, channels, (kind, self, *others))

    def __add__(self, other: Operand) -> Series:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Series:
        return self.op("Sub", other)

    def __rsub__(self, other: float) -> Series:
        return replace(self, name=self.graph.op("Sub", other, self.name), origin=())

    def __rtruediv__(self, other: float) -> Series:
        return replace(self, name=self.graph.op("Div", other, self.name), origin=())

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

    def over(self, limit: float) -> Series:
        """`(self > limit).ones()` in one node, for values that are not NaN."""
        return self._step(_STEEP, limit)

    def under(self, limit: float) -> Series:
        return self._step(-_STEEP, limit)

    def indices(self) -> Series:
        return self.op("Cast", to=TensorProto.INT64)

    def picked(self, indices: Series) -> Series:
        return self.op("GatherElements", indices, length=indices.length, axis=TIME)

    def at_least(self, floor: Operand) -> Series:
        """Clip is the quicker, and takes only one number."""
        return self.op("Clip" if isinstance(floor, float) else "Max", floor)

    def positive(self) -> Series:
        return self.op("Relu")

    def at_most(self, ceiling: Operand) -> Series:
        return self.op("Min", ceiling)

    def within(self, floor: float, ceiling: float) -> Series:
        return self.op("Clip", floor, ceiling)

    def part(self, start: int, stop: int | None = None) -> Series:
        start, stop, _ = slice(start, stop).indices(self.length)
        if stop - start == self.length:
            return self
        return self.op("Slice", [start], [stop], [TIME], length=stop - start)

    def split(self, *lengths: int) -> list[Series]:
        """Consecutive parts, for less than a `part` each. All of them must be used."""
        names = self.graph.split(self.name, lengths, TIME)
        return [Series(self.graph, *part) for part in zip(names, lengths, strict=True)]

    def at(self, position: int) -> Series:
        position = range(self.length)[position]
        return replace(self.taken(np.array([position])), origin=("at", self, position))

    def named(self, names: Iterable[str]) -> dict[str, Series]:
        """Each value under its name. `gathered` joins them again at almost no cost."""
        return {name: self.at(position) for position, name in enumerate(names)}

    def total(self) -> Series:
        return self.op("ReduceSum", [TIME], length=1)

    def running_total(self) -> Series:
        return self.op("CumSum", np.int64(TIME))

    def totals_to_end(self) -> Series:
        return self.op("CumSum", np.int64(TIME), reverse=1)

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

    def moving_any(self, before: int, after: int) -> Series:
        """`moving_max` of 0s and 1s, which is faster for under about 30 steps."""
        return self.filtered(np.ones(before + after + 1), after).over(0.5)

    def moving_min(self, before: int, after: int) -> Series:
        return -(-self).moving_max(before, after)

    def filtered(self, taps: ArrayLike, after: int | None = None) -> Series:
        """Correlate with taps that are centred, or end `after` steps on. Outside is zero."""
        kernel = np.tile(np.asarray(taps, float), (self.channels, 1, 1))
        after = np.size(taps) // 2 if after is None else after
        return self.op("Conv", kernel, group=self.channels, pads=[np.size(taps) - 1 - after, after])

    def trailing(self, taps: NDArray[np.float64]) -> Series:
        """A channel for each row of taps, from the first step that has a past for them all."""
        length = self.length - taps.shape[1] + 1
        return self.op("Conv", taps[:, None], length=length, channels=len(taps))

    def channel(self, number: int) -> Series:
        return self.op("Gather", [number], channels=1, axis=CHANNEL)

    def taken(self, positions: NDArray[np.int64]) -> Series:
        return self.op("Gather", positions, length=len(positions), axis=TIME)

    def across_channels(self) -> Series:
        """One value in each channel, as one channel of that length."""
        return self.op("Transpose", perm=[0, 2, 1], length=self.channels, channels=1)

    def steps(self) -> Series:
        """Each value less the one before."""
        return self.filtered([-1, 1], after=0)

    def delayed(self, steps: int = 1) -> Series:
        """Each value `steps` later, with zeros in front."""
        return self.op("Conv", [[[1.0, 0.0]]], pads=[steps, 0], dilations=[steps])

    def stretched(self, factor: int) -> Series:
        """Undo `block_mean` by linear interpolation, holding the first and last values."""
        ramp = (np.arange(factor) + 0.5) / factor
        kernel = np.eye(self.channels)[..., None] * np.concatenate([ramp, ramp[::-1]])
        held = self.op("Gather", np.arange(-1, self.length + 1).clip(0, self.length - 1), axis=TIME)
        pads = [factor + factor // 2] * 2
        return held.op(
            "ConvTranspose", kernel, strides=[factor], pads=pads, length=self.length * factor
        )

    def repeated(self, factor: int) -> Series:
        kernel = np.ones((1, 1, factor))
        return self.op("ConvTranspose", kernel, strides=[factor], length=self.length * factor)

    def _step(self, slope: float, limit: float) -> Series:
        # OpenVINO takes a beta of 0 for a missing one, and uses 0.5.
        return self.op("HardSigmoid", alpha=slope, beta=-slope * limit or -1.0)

    def _blocks(self, kind: str, size: int) -> Series:
        return self.op(kind, kernel_shape=[size], strides=[size], length=self.length // size)


Operand = Series | ArrayLike


def _as_input(operand: Operand) -> str | ArrayLike:
    if isinstance(operand, Series):
        return operand.name
    return float(operand) if isinstance(operand, int) else operand


def row(graph: GraphBuilder, matrix: str, length: int) -> Series:
    """Each row of a matrix [N, length] as a series."""
    return Series(graph, graph.op("Unsqueeze", matrix, [1]), length)


def joined(first: Series, *others: Series) -> Series:
    """One series after another."""
    length = first.length + sum(other.length for other in others)
    return first.op("Concat", *others, length=length, axis=TIME) if others else first


def gathered(values: Sequence[Series]) -> Series:
    """Single values in a row. Those that were taken from a series are read from there at once."""
    places = [value.origin[1:] if value.origin[:1] == ("at",) else (value, 0) for value in values]
    starts: dict[Series, int] = {}
    length = 0
    for source in dict.fromkeys(source for source, _ in places):
        starts[source], length = length, length + source.length
    positions = np.array([starts[source] + at for source, at in places])
    whole = joined(*starts)
    return whole if np.array_equal(positions, np.arange(length)) else whole.taken(positions)


def layered(first: Series, *others: Series) -> Series:
    """Equally long series as the channels of one, so that each node works on them all."""
    return first.op("Concat", *others, channels=1 + len(others), axis=CHANNEL)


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
