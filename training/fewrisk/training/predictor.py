"""The frozen predictor: raw values in, decision out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewrisk.training.calibration import Calibration
from fewrisk.training.fusion import Fusion
from fewrisk.training.graph import Array, Graph, Value, in_blocks
from fewrisk.training.guards import SUMS, Guards
from fewrisk.training.network import Network
from fewrisk.training.prototypes import Prototypes
from fewrisk.training.ramps import Ramps


def network_heads(ramps: Ramps, network: Network, matrix: Array) -> Array:
    return in_blocks(lambda graph, rows: network.emit(graph, ramps.emit(graph, rows)), matrix)


def latent_values(readout: Fusion | Prototypes, heads: Array) -> Array:
    """The readout of a network's heads [N, heads], as [N]."""
    count = heads.shape[1]
    folded = readout.fold(Network(np.eye(count), np.zeros(count), ()))
    pick = np.eye(len(folded.bias))
    mixed = heads @ folded.weights + folded.bias
    latent = in_blocks(lambda graph, rows: readout.emit(graph, rows, pick)[0], mixed)
    return latent[:, 0] + readout.centre


@dataclass(frozen=True)
class Predictor:
    ramps: Ramps
    network: Network
    readout: Fusion | Prototypes
    calibration: Calibration
    guards: Guards

    def score(self, graph: Graph, features: Value) -> Value:
        """Features [N, d] to (risk, low, high, decision, reasons) [N, 5]."""
        ramps, network, pick = self._compiled
        heads = network.emit(graph, ramps.emit(graph, features))
        latent, squares = self.readout.emit(graph, heads, pick)
        weights = self.readout.variance_weights(pick)
        risks = self.calibration.emit(graph, latent, self.readout.centre, squares, weights)
        return self.guards.decide(graph, heads, len(pick), risks, self.calibration.threshold)

    def __call__(self, matrix: Array) -> Array:
        """The same scores, computed here in float64."""
        return in_blocks(self.score, matrix)

    @cached_property
    def _compiled(self) -> tuple[Ramps, Network, Array]:
        """One set of ramps and one network for the model and its guards together.

        `heads @ pick` leaves the model's own heads, without the guards' sums that follow them.
        """
        guard_ramps, guard_weights = self.guards.sums(self.ramps)
        ramps, places = self.ramps.tiled(guard_ramps)
        own, guarding = np.split(places, [len(self.ramps.source)])
        network = self.readout.fold(self.network)
        pick = np.eye(len(network.bias) + SUMS, len(network.bias))
        network = network.mixed(pick.T).moved(own, len(ramps.source))
        weights = network.weights.copy()
        np.add.at(weights[:, -SUMS:], guarding, guard_weights)
        return ramps, replace(network, weights=weights), pick
