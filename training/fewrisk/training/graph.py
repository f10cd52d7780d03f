"""The operators in which the scoring mathematics is written, once.

A `Graph` either records them for export, or, as `NumpyGraph`, computes them at once in float64.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Array = NDArray[Any]
Value = Any  # A name in a recorded graph, an array in NumpyGraph.

FLOAT, INT64 = 1, 7  # ONNX's codes for these types.


class Graph(Protocol):
    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        """Apply the standard ONNX operator `kind`."""


def affine(graph: Graph, value: Value, scale: Array, shift: Array) -> Value:
    """`value * scale + shift` by column. As one node it takes half the time of Mul and Add."""
    zeros, ones = np.zeros(len(scale)), np.ones(len(scale))
    return graph.op("BatchNormalization", value, scale, shift, zeros, ones, epsilon=0.0)


_OPERATORS: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon: (
        x * (gain := scale / np.sqrt(variance + epsilon)) + (shift - mean * gain)
    ),
    "Cast": lambda x, to: x.astype({FLOAT: np.float64, INT64: np.int64}[to]),
    "Clip": lambda x, low, high: np.clip(x, low, high),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": np.divide,
    "Exp": np.exp,
    "Flatten": lambda x: x.reshape(len(x), math.prod(x.shape[1:])),
    "Floor": np.floor,
    "Gather": lambda x, indices, axis: x.take(indices, axis),
    "Gemm": lambda x, weights, added=0.0: x @ weights + added,
    "Greater": np.greater,
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": expit,
    "Slice": lambda x, starts, ends, axes: x.take(range(starts[0], ends[0]), axes[0]),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0) if alpha else np.fmax(x, 0),
    "Tile": np.tile,
}


class NumpyGraph:
    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):  # Gaps and infinities are inputs.
            return _OPERATORS[kind](*inputs, **attributes)


def in_blocks(compute: Callable[[Graph, Array], Array], matrix: Array) -> Array:
    """Run graph code in NumPy, a few rows at a time, so that memory does not grow with them."""
    step = max(32, 8192 // matrix.shape[1])
    starts = range(0, max(len(matrix), 1), step)
    return np.concatenate([compute(NumpyGraph(), matrix[at : at + step]) for at in starts])
