"""The operators in which the scoring mathematics is written, once.

A `Graph` either records them for export, or, as `NumpyGraph`, computes them at once in float64.
Between input and output, the N patients run along the last axis. onnxruntime then fills its vector
lanes however few units a layer has, and picks a unit with one copy.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Array = NDArray[Any]
Value = Any  # A name in a recorded graph, an array in NumpyGraph.

INT64 = 7  # ONNX's code for this type.


class Graph(Protocol):
    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        """Apply the standard ONNX operator `kind`."""


def affine(graph: Graph, value: Value, scale: Array, shift: Array) -> Value:
    """`value * scale + shift` for [1, units, N], faster than even a lone Add."""
    zeros, ones = np.zeros(len(scale)), np.ones(len(scale))
    return graph.op("BatchNormalization", value, scale, shift, zeros, ones, epsilon=0.0)


def without_nan(graph: Graph, value: Value, *, above: float) -> Value:
    """`value if value > above else 0`. Relu and Clip would leave NaN to the backend."""
    return graph.op("ThresholdedRelu", value, alpha=above)


_OPERATORS: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon: (
        x * (gain := scale / np.sqrt(variance + epsilon))[:, None] + (shift - mean * gain)[:, None]
    ),
    "Cast": lambda x, to: x.astype({INT64: np.int64}[to]),
    "Clip": lambda x, low, high: np.clip(x, low, high),
    "Div": np.divide,
    "Exp": np.exp,
    "Flatten": lambda x, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Floor": np.floor,
    "Gather": lambda x, indices, axis: x.take(indices, axis),
    "Gemm": lambda weights, x, added=0.0: weights @ x + added,
    "MatMul": np.matmul,
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": expit,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0),
    "Transpose": lambda x: np.ascontiguousarray(x.T),
}


class NumpyGraph:
    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):  # Gaps and infinities are inputs.
            return _OPERATORS[kind](*inputs, **attributes)


def in_blocks(compute: Callable[[Graph, Array], Array], matrix: Array) -> Array:
    """Run graph code in NumPy, a few rows at a time, so that memory does not grow with them."""
    step = max(64, 16384 // matrix.shape[1])
    starts = range(0, max(len(matrix), 1), step)
    return np.concatenate([compute(NumpyGraph(), matrix[at : at + step]) for at in starts])
