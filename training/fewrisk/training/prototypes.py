"""IDEM's classification by similarity, with one prototype a class in place of support rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewrisk.training.calibration import Latent
from fewrisk.training.graph import Array, Graph, Value
from fewrisk.training.network import Network

Distance = Literal["cosine", "euclidean", "manhattan"]

_TINY = 1e-12


@dataclass(frozen=True)
class Prototypes:
    """latent = the output layer's log odds of being like the events, less that for the others."""

    points: Array  # [2, embedding]: the mean embedding of the non-events, then of the events.
    distance: Distance
    sharpness: float  # The output layer's weight on the distance.

    def fold(self, network: Network) -> Network:
        return network

    def emit(self, graph: Graph, heads: Value, count: int, added_variance: float) -> Latent:
        """From the embedding [count, N]. IDEM has no variance of its own."""
        deviation = graph.op("Gemm", np.zeros((1, count)), heads, [[np.sqrt(added_variance)]])
        contrast = self.sharpness * np.array([1.0, -1.0])
        return Latent(self._apart(graph, heads), contrast, 0.0, deviation, np.ones(1))

    def _apart(self, graph: Graph, heads: Value) -> Value:
        """The distance to each prototype [2, N], less any constant that both share."""
        count = self.points.shape[1]
        if self.distance == "cosine":
            # The mean of unit embeddings gives exactly the mean similarity to a class's rows.
            squares = graph.op("Mul", heads, heads)
            length = graph.op("Sqrt", graph.op("Gemm", np.ones((1, count)), squares, [[_TINY]]))
            return graph.op("Div", graph.op("Gemm", -self.points, heads), length)
        gaps = graph.op("Gemm", np.tile(np.eye(count), (2, 1)), heads, -self.points.reshape(-1, 1))
        by_class = np.repeat(np.eye(2), count, axis=1)
        if self.distance == "manhattan":
            return graph.op("Gemm", by_class, graph.op("Abs", gaps))
        return graph.op("Sqrt", graph.op("Gemm", by_class, graph.op("Mul", gaps, gaps)))
