"""The frozen weights between the ramps and a few outputs, the heads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewrisk.training.graph import Array, Graph, Value
from fewrisk.training.ramps import FULL

# Lower exponents give subnormal kernel values, which are very slow on some CPUs.
_LEAST_EXPONENT = -40.0
# Up to this norm of the centres' weights in the first head, float32 keeps the risk within 1e-5.
_HEAVY_HEADS = 24.0


@dataclass(frozen=True)
class Layer:
    """Units between the ramps and the heads.

    With `squares` they are the kernel's centres, `exp(ramps @ weights + bias + ramps² @ squares)`.
    Without, they are the encoder's hidden layer, `relu(ramps @ weights + bias)`.
    """

    weights: Array  # [ramps, units]
    bias: Array  # [units]
    squares: Array | None  # [ramps, 1]
    heads: Array  # [units, heads]

    def emit(self, graph: Graph, ramps: Value, count: int) -> Value:
        """`ramps` are the first `count` only."""
        weights, bias, shared = self.weights[:count] / FULL, self.bias, []
        if (anchor := self._anchor) is not None:
            shared = [graph.op("Gemm", ramps, weights[:, [anchor]], bias[[anchor]])]
            weights, bias = weights - weights[:, [anchor]], bias - bias[anchor]
        sums = graph.op("Gemm", ramps, weights, bias)
        if self.squares is None:
            return graph.op("Relu", sums)
        squared = graph.op("Mul", ramps, ramps)
        norms = graph.op("Gemm", squared, self.squares[:count] / FULL**2, *shared)
        exponents = graph.op("Gemm", norms, np.ones((1, len(self.bias))), sums)
        return graph.op("Exp", graph.op("Clip", exponents, _LEAST_EXPONENT, 0.0))

    @cached_property
    def _anchor(self) -> int | None:
        """The centre amid the heavy ones, if the exponents must be summed relative to its own.

        Nearly separable data gives neighbouring centres large weights that cancel. Rounding in a
        sum that they share then cancels too, at the cost of one more node.
        """
        heft = self.heads[:, 0] ** 2
        if self.squares is None or heft.sum() <= _HEAVY_HEADS**2:
            return None
        middle = self.weights @ heft / heft.sum()
        return int(((self.weights - middle[:, None]) ** 2).sum(axis=0).argmin())


@dataclass(frozen=True)
class Network:
    """heads = ramps @ weights + bias, plus each layer's units @ its heads."""

    weights: Array  # [ramps, heads]
    bias: Array  # [heads]
    layers: tuple[Layer, ...]

    def emit(self, graph: Graph, ramps: Value) -> Value:
        heads = graph.op("Gemm", ramps, self.weights / FULL, self.bias)
        count = self._layer_inputs
        if count < len(self.weights):
            ramps = graph.op("Slice", ramps, np.array([0]), np.array([count]), np.array([1]))
        for layer in self.layers:
            heads = graph.op("Gemm", layer.emit(graph, ramps, count), layer.heads, heads)
        return heads

    @cached_property
    def _layer_inputs(self) -> int:
        """How many ramps the layers read. The guards' ramps come last, and mean nothing to them."""
        read = [layer.weights for layer in self.layers]
        read += [layer.squares for layer in self.layers if layer.squares is not None]
        return int(np.flatnonzero(np.hstack(read).any(axis=1)).max(initial=0)) + 1

    def mixed(self, matrix: Array, added: Array | float = 0.0) -> "Network":
        """The network whose heads are `heads @ matrix + added`."""
        layers = tuple(replace(layer, heads=layer.heads @ matrix) for layer in self.layers)
        return Network(self.weights @ matrix, self.bias @ matrix + added, layers)

    def moved(self, places: Array, count: int) -> "Network":
        """The same network over `count` ramps, of which its own are now at `places`."""

        def spread(weights: Array) -> Array:
            result = np.zeros((count, weights.shape[1]))
            np.add.at(result, places, weights)
            return result

        layers = tuple(
            replace(
                layer,
                weights=spread(layer.weights),
                squares=None if layer.squares is None else spread(layer.squares),
            )
            for layer in self.layers
        )
        return Network(spread(self.weights), self.bias, layers)
