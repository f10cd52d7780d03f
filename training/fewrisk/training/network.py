"""The frozen weights between the ramps and a few outputs, the heads."""

from dataclasses import dataclass, replace

import numpy as np

from fewrisk.training.graph import Array, Graph, Value

# Lower exponents give subnormal kernel values, which are very slow on some CPUs.
_LEAST_EXPONENT = -40.0
# Up to this norm of the centres' weights in the first head, plain float32 sums are exact enough.
_HEAVY_HEADS = 12.0


def _weighted_sums(
    graph: Graph, ramps: Value, weights: Array, bias: Array | float, *added: Value
) -> Value:
    return graph.op("Gemm", np.vstack([weights, bias]).T, ramps, *added)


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

    def emit(self, graph: Graph, ramps: Value) -> Value:
        if self.squares is None:
            return graph.op("Relu", _weighted_sums(graph, ramps, self.weights, self.bias))
        weights, bias, shared = self.weights, self.bias, []
        if (heft := self.heads[:, 0] ** 2).sum() > _HEAVY_HEADS**2:
            # Nearly separable data gives neighbouring centres large weights that cancel. What they
            # have in common is summed once, at the cost of a node, so its rounding cancels too.
            common = weights @ heft[:, None] / heft.sum(), bias @ heft / heft.sum()
            shared = [_weighted_sums(graph, ramps, *common)]
            weights, bias = weights - common[0], bias - common[1]
        norms = _weighted_sums(graph, graph.op("Mul", ramps, ramps), self.squares, 0.0, *shared)
        exponents = _weighted_sums(graph, ramps, weights, bias, norms)
        return graph.op("Exp", graph.op("Clip", exponents, _LEAST_EXPONENT, 0.0))


@dataclass(frozen=True)
class Network:
    """heads = ramps @ weights + bias, plus each layer's units @ its heads."""

    weights: Array  # [ramps, heads]
    bias: Array  # [heads]
    layers: tuple[Layer, ...]

    def emit(self, graph: Graph, ramps: Value) -> Value:
        """[heads, N]."""
        heads = _weighted_sums(graph, ramps, self.weights, self.bias)
        for layer in self.layers:
            heads = graph.op("Gemm", layer.heads.T, layer.emit(graph, ramps), heads)
        return heads

    def mixed(self, matrix: Array, added: Array | float = 0.0) -> "Network":
        """The network whose heads are `heads @ matrix + added`."""
        layers = tuple(replace(layer, heads=layer.heads @ matrix) for layer in self.layers)
        return Network(self.weights @ matrix, self.bias @ matrix + added, layers)
