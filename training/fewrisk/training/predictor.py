"""The frozen predictor: raw values in, decision out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewrisk.training.calibration import Calibration
from fewrisk.training.fusion import Fusion
from fewrisk.training.graph import Array, Graph, NumpyGraph, Value, in_blocks
from fewrisk.training.guards import Guards
from fewrisk.training.network import Network
from fewrisk.training.prototypes import Prototypes
from fewrisk.training.ramps import Ramps


def network_heads(ramps: Ramps, network: Network, matrix: Array) -> Array:
    """The heads [N, heads] of raw rows."""

    def heads(graph: Graph, rows: Array) -> Array:
        return np.transpose(network.emit(graph, ramps.emit(graph, rows.T)))

    return in_blocks(heads, matrix)


def latent_values(readout: Fusion | Prototypes, heads: Array) -> Array:
    """The readout of a network's heads [N, heads], as [N]."""
    count = heads.shape[1]
    folded = readout.fold(Network(np.eye(count), np.zeros(count), ()))
    mixed = (heads @ folded.weights + folded.bias).T
    latent = readout.emit(NumpyGraph(), mixed, len(mixed), added_variance=1.0)
    return np.asarray(latent.weights @ latent.terms + latent.constant)


@dataclass(frozen=True)
class Predictor:
    ramps: Ramps
    network: Network
    readout: Fusion | Prototypes
    calibration: Calibration
    guards: Guards

    def score(self, graph: Graph, features: Value) -> Value:
        """Features [N, d] to (risk, low, high, decision, reasons) [N, 5]."""
        values = graph.op("Transpose", features)
        heads = self._folded.emit(graph, self.ramps.emit(graph, values))
        latent = self.readout.emit(graph, heads, len(self._folded.bias), self.calibration.variance)
        risks = self.calibration.emit(graph, latent)
        return self.guards.decide(graph, values, risks, self.calibration.threshold)

    def __call__(self, matrix: Array) -> Array:
        """The same scores, computed here in float64."""
        return in_blocks(self.score, matrix)

    @cached_property
    def _folded(self) -> Network:
        return self.readout.fold(self.network)
