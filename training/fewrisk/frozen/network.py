"""The weights between the inputs and a few outputs, the heads: one term for each kind of kernel."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, cast

import numpy as np

from fewrisk.frozen.arrays import Array, row_sums
from fewrisk.frozen.ramps import Inputs


class Term(Protocol):
    def __call__(self, inputs: Inputs) -> Array:
        """This term's part of the heads [N, heads]."""

    def mixed(self, matrix: Array) -> Self:
        """The term whose heads are `heads @ matrix`."""


@dataclass(frozen=True)
class Linear:
    """ramps @ weights: the linear and additive kernels, a curve for each column."""

    weights: Array  # [ramps, heads]

    def __call__(self, inputs: Inputs) -> Array:
        heads: Array = inputs.ramps @ self.weights
        return heads

    def mixed(self, matrix: Array) -> Self:
        return replace(self, weights=self.weights @ matrix)


@dataclass(frozen=True)
class Rbf:
    """Σ weights_m exp(log_amplitude_m - |z - centre_m|² / 2), with z = ramps @ projection + shift.

    This is the RBF kernel with automatic relevance determination: z is in length scales.
    """

    projection: Array  # [ramps, features]
    shift: Array  # [features]
    centres: Array  # [centres, features]
    log_amplitudes: Array  # [centres]
    weights: Array  # [centres, heads]

    def __call__(self, inputs: Inputs) -> Array:
        z = inputs.ramps @ self.projection + self.shift
        kernel = np.exp(self.log_amplitudes - squared_distances(z, self.centres) / 2)
        heads: Array = kernel @ self.weights
        return heads

    def mixed(self, matrix: Array) -> Self:
        return replace(self, weights=self.weights @ matrix)


@dataclass(frozen=True)
class Perceptron:
    """relu(ramps @ hidden_weights + hidden_bias) @ weights: IDEM's encoder."""

    hidden_weights: Array  # [ramps, units]
    hidden_bias: Array  # [units]
    weights: Array  # [units, heads]

    def __call__(self, inputs: Inputs) -> Array:
        hidden = np.maximum(inputs.ramps @ self.hidden_weights + self.hidden_bias, 0)
        heads: Array = hidden @ self.weights
        return heads

    def mixed(self, matrix: Array) -> Self:
        return replace(self, weights=self.weights @ matrix)


@dataclass(frozen=True)
class Products:
    """(modifiers * relu(slopes)) @ weights, with [modifiers, slopes] = ramps @ projection + shift.

    These are varying coefficients: each modifier's slope is a sum of curves.
    """

    projection: Array  # [ramps, 2 * products]
    shift: Array  # [2 * products]
    weights: Array  # [products, heads]

    def __call__(self, inputs: Inputs) -> Array:
        factors, count = inputs.ramps @ self.projection + self.shift, len(self.weights)
        heads: Array = (factors[:, :count] * np.maximum(factors[:, count:], 0)) @ self.weights
        return heads

    def mixed(self, matrix: Array) -> Self:
        return replace(self, weights=self.weights @ matrix)


@dataclass(frozen=True)
class Trees:
    """The sum of one leaf from each oblivious tree: one that asks a single question at each level.

    leaf = Σ 2^level [input_level > cut_level]
    """

    source: Array  # [depth, trees]: which of `Inputs.filled` each question is about.
    cuts: Array  # [depth, trees]; each is a float32, so that every runtime answers alike.
    leaves: Array  # [trees, 2^depth]
    weights: Array  # [1, heads]

    def __call__(self, inputs: Inputs) -> Array:
        reached = np.take_along_axis(self.leaves.T, self.leaf(inputs), axis=0)
        heads: Array = row_sums(reached) @ self.weights
        return heads

    def leaf(self, inputs: Inputs) -> Array:
        """Where each patient ends in each tree [N, trees]."""
        questions = enumerate(zip(self.source, self.cuts, strict=True))
        leaf: Any = sum(2**level * (inputs.filled[:, at] > cut) for level, (at, cut) in questions)
        return cast(Array, leaf)

    def mixed(self, matrix: Array) -> Self:
        return replace(self, weights=self.weights @ matrix)


@dataclass(frozen=True)
class Network:
    """heads = bias + the sum of the terms."""

    terms: tuple[Term, ...]
    bias: Array  # [heads]

    def __call__(self, inputs: Inputs) -> Array:
        return sum((term(inputs) for term in self.terms), self.bias)

    def __add__(self, other: Network) -> Network:
        """The network whose heads are the sum of both. Its linear terms become one."""
        terms = self.terms + other.terms
        linear = [term.weights for term in terms if isinstance(term, Linear)]
        joined = (Linear(np.sum(linear, axis=0)),) if linear else ()
        rest = tuple(term for term in terms if not isinstance(term, Linear))
        return Network(joined + rest, self.bias + other.bias)

    def mixed(self, matrix: Array, added: Array | float = 0.0) -> Network:
        """The network whose heads are `heads @ matrix + added`."""
        return Network(tuple(term.mixed(matrix) for term in self.terms), self.bias @ matrix + added)


def squared_distances(rows: Array, points: Array) -> Array:
    """|x - p|² = |x|² - 2 x·p + |p|², for each row and point [N, points]."""
    distances: Array = row_sums(rows**2) - 2 * rows @ points.T + (points**2).sum(axis=1)
    return distances
