"""IDEM's classification by similarity, with one prototype a class in place of support rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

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
    centre: float = 0.0

    def fold(self, network: Network) -> Network:
        return network

    def emit(self, graph: Graph, heads: Value, pick: Array) -> tuple[Value, Value]:
        """The latent [N, 1] and the squared heads. `heads @ pick` is the embedding."""
        squares = graph.op("Mul", heads, heads)
        contrast = self.sharpness * np.array([[1.0], [-1.0]])
        if self.distance == "cosine":
            # The mean of unit embeddings gives exactly the mean similarity to a class's rows.
            alike = graph.op("Gemm", heads, -pick @ self.points.T @ contrast)
            length = graph.op("Gemm", squares, pick.sum(axis=1, keepdims=True), np.full(1, _TINY))
            return graph.op("Div", alike, graph.op("Sqrt", length)), squares
        gaps = graph.op("Gemm", heads, np.tile(pick, 2), -self.points.ravel())
        by_class = np.repeat(np.eye(2), pick.shape[1], axis=0)
        if self.distance == "manhattan":
            distances = graph.op("Gemm", graph.op("Abs", gaps), by_class)
        else:
            distances = graph.op("Sqrt", graph.op("Gemm", graph.op("Mul", gaps, gaps), by_class))
        return graph.op("Gemm", distances, contrast), squares

    def variance_weights(self, pick: Array) -> Array:
        """IDEM has no variance of its own, so its interval is the calibration's alone."""
        return np.zeros((len(pick), 1))
