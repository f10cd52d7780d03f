"""Two rewrites that tracing applies everywhere: patients last, and folding of linear steps.

A matrix [N, k] of the equations is [k, N] in the graph. onnxruntime then fills its vector lanes
however few units a layer has, and picks a unit with one copy.

Sums, scalings and products with weights add no node. They accumulate in an `Affine`, which becomes
nodes only when something nonlinear needs its value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from fewrisk.export.builder import GraphBuilder
from fewrisk.frozen.arrays import Array

_FAR_FROM_ZERO = 256  # In widths of a ramp. Nearer than this, float32 loses nothing that shows.


class Tensor(NamedTuple):
    """A value [width, N] of the graph."""

    name: str
    width: int
    boolean: bool = False
    raw: bool = False  # It may hold NaN or infinity, which even a weight of 0 would spread.


@dataclass(frozen=True, eq=False)
class Affine:
    """bias + Σ tensor @ weights, not yet computed."""

    parts: dict[Tensor, Array]  # Each [the tensor's width, width].
    bias: Array  # [width]

    @classmethod
    def of(cls, tensor: Tensor) -> Affine:
        return cls({tensor: np.eye(tensor.width)}, np.zeros(tensor.width))

    @classmethod
    def constant(cls, value: Any) -> Affine:
        return cls({}, np.ravel(value).astype(np.float64))

    @classmethod
    def side_by_side(cls, forms: Sequence[Affine]) -> Affine:
        tensors = dict.fromkeys(tensor for form in forms for tensor in form.parts)
        parts = {
            tensor: np.hstack(
                [form.parts.get(tensor, np.zeros((tensor.width, form.width))) for form in forms]
            )
            for tensor in tensors
        }
        return cls(parts, np.concatenate([form.bias for form in forms]))

    @property
    def width(self) -> int:
        return len(self.bias)

    def weights(self) -> Array:
        """For all the tensors, one after another."""
        return np.vstack(list(self.parts.values()))

    def mapped(self, linear: Any) -> Affine:
        """After a linear function of the last axis. Tensors that no longer count are forgotten."""
        parts = {tensor: linear(weights) for tensor, weights in self.parts.items()}
        return Affine(
            {tensor: each for tensor, each in parts.items() if each.any()}, linear(self.bias)
        )

    def plus(self, other: Affine) -> Affine:
        width = max(self.width, other.width)
        first, second = (form.mapped(lambda x: x * np.ones(width)) for form in (self, other))
        parts: dict[Tensor, Any] = {
            tensor: first.parts.get(tensor, 0) + second.parts.get(tensor, 0)
            for tensor in first.parts | second.parts
        }
        return Affine(parts, first.bias + second.bias)

    def picks(self) -> Array | None:
        """If this only picks columns from its tensors, one after another: which."""
        weights = self.weights()
        columns: Array = weights.argmax(axis=0)
        only_picks = np.array_equal(weights, np.arange(len(weights))[:, None] == columns)
        return columns if only_picks and not self.bias.any() else None


class Recorder:
    """Adds nodes to a graph, and never the same one twice."""

    def __init__(self, graph: GraphBuilder) -> None:
        self.graph = graph
        self._made: dict[object, str] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        given = [each.name if isinstance(each, Tensor) else each for each in inputs]
        contents = (
            x if isinstance(x, str) else (np.shape(x), np.asarray(x).tobytes()) for x in given
        )
        key = (kind, *contents, *attributes.items())
        if key not in self._made:
            self._made[key] = self.graph.op(kind, *given, **attributes)
        return self._made[key]

    def compute(self, form: Affine) -> Tensor:
        """The form's value, in floats."""
        if (columns := form.picks()) is not None:
            source = self._stacked([self._as_floats(tensor) for tensor in form.parts])
            if np.array_equal(columns, np.arange(source.width)):
                return source
            return Tensor(self.op("Gather", source, columns, axis=0), form.width, raw=source.raw)
        if any(tensor.raw for tensor in form.parts):
            return self._pick_and_scale(form)
        return self._products(form)

    def _products(self, form: Affine) -> Tensor:
        """A chain of matrix products, each of which adds the one before."""
        parts = {tensor: weights for tensor, weights in form.parts.items() if not tensor.boolean}
        if flags := [tensor for tensor in form.parts if tensor.boolean]:
            parts[self._stacked(flags)] = np.vstack([form.parts[tensor] for tensor in flags])
        total: list[Any] = [form.bias[:, None]] if form.bias.any() else []
        # A tensor that is simply added to every output can stand where the bias would.
        for tensor, weights in parts.items():
            if not total and len(parts) > 1 and tensor.width == 1 and (weights == 1).all():
                total, parts = [tensor], {other: parts[other] for other in parts if other != tensor}
        for tensor, weights in parts.items():
            total = [self.op("Gemm", weights.T, self._as_floats(tensor), *total)]
        return Tensor(total[0], form.width)

    def _pick_and_scale(self, form: Affine) -> Tensor:
        """For raw values, where each output is a line in one input."""
        source = self._stacked([self._as_floats(tensor) for tensor in form.parts])
        weights = form.weights()
        assert (np.count_nonzero(weights, axis=0) == 1).all()
        slope = weights.sum(axis=0)
        units = self.op("Gather", source, np.abs(weights).argmax(axis=0), axis=0)
        # Moving to each line's zero first keeps float32 exact at a mean of 1e4 and a spread of 0.1.
        zero = (-form.bias / slope).astype(np.float32)
        units = self.op("Sub", units, zero[:, None])
        if np.abs(form.bias).max() > _FAR_FROM_ZERO:
            # This changes no value, but keeps OpenVINO from multiplying before it subtracts.
            units = self.op("Max", units, units)
        units = self.op("Mul", units, slope[:, None])
        if np.abs(rest := form.bias + slope * zero).max() > np.finfo(np.float32).eps:
            units = self.op("Add", units, rest[:, None])
        return Tensor(units, form.width, raw=True)

    def _stacked(self, tensors: list[Tensor]) -> Tensor:
        if len(tensors) == 1:
            return tensors[0]
        width, raw = sum(each.width for each in tensors), any(each.raw for each in tensors)
        return Tensor(self.op("Concat", *tensors, axis=0), width, tensors[0].boolean, raw)

    def _as_floats(self, tensor: Tensor) -> Tensor:
        if not tensor.boolean:
            return tensor
        return Tensor(self.op("Cast", tensor, to=TensorProto.FLOAT), tensor.width)
