"""The RBF term from the ramps and their squares, without ever computing the features z.

    -|z - c|² / 2 = z·c - |c|² / 2 - |z|² / 2

The first part is linear in the ramps. So is every product of two ramps in |z|², because the ramps
of a feature follow one another: where one is between 0 and 1, the others are at 0 or 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewrisk.export.tracing import computed_once
from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.network import Rbf, Term
from fewrisk.frozen.ramps import Inputs, Ramps

# Each centre's constant moves from its exponent to its weights. Past this, float32 could overflow.
_LARGEST_CONSTANT = 40.0
# Up to this norm of the centres' weights in the first head, plain float32 sums are exact enough.
_LARGE_WEIGHTS = 12.0


def square_ramps(model: FrozenModel) -> FrozenModel:
    terms = tuple(
        _expanded(term, model.ramps) if isinstance(term, Rbf) else term
        for term in model.network.terms
    )
    return replace(model, network=replace(model.network, terms=terms))


@dataclass(frozen=True)
class _ExpandedRbf:
    """exp(ramps @ linear + ramps² @ squares) @ weights."""

    linear: Array  # [ramps, centres]
    squares: Array  # [ramps, 1]
    weights: Array  # [centres, heads]
    shares: Array  # [centres, 1]: the squares of the first head's weights, before that move.

    def __call__(self, inputs: Inputs) -> Array:
        ramps = inputs.ramps
        shared, own = ramps**2 @ self.squares, ramps @ self.linear
        if self.shares.sum() > _LARGE_WEIGHTS**2:
            # Nearly separable data gives neighbouring centres large weights that cancel. What their
            # exponents have in common is summed once, so that its rounding cancels too.
            common = own @ (self.shares / self.shares.sum())
            shared, own = shared + common, own - common
        heads: Array = np.exp(own + computed_once(shared)) @ self.weights
        return heads

    def mixed(self, matrix: Array) -> Self:
        return replace(self, weights=self.weights @ matrix)


def _expanded(term: Rbf, ramps: Ramps) -> Term:
    squares = (term.projection**2).sum(axis=1, keepdims=True)
    linear, constant = np.zeros((len(squares), 1)), 0.0
    for weights, shift in zip(term.projection.T, term.shift, strict=True):
        used = np.flatnonzero(weights)
        rest = _linear_rest_of_square(ramps, used, weights[used], shift)
        if rest is None:
            return term
        linear[used, 0] += rest[1:]
        constant += rest[0]
    bias = term.centres @ term.shift - ((term.centres**2).sum(axis=1) + constant) / 2
    if np.abs(bias).max() > _LARGEST_CONSTANT:
        return term
    return _ExpandedRbf(
        term.projection @ term.centres.T - linear / 2,
        -squares / 2,
        np.exp(bias + term.log_amplitudes)[:, None] * term.weights,
        term.weights[:, :1] ** 2,
    )


def _linear_rest_of_square(ramps: Ramps, used: Array, weights: Array, shift: float) -> Array | None:
    """A feature's square, less its ramps' own squares, as a constant and a weight for each ramp.

    Between two knots that rest is a parabola, so its knots and midpoints settle whether it has this
    form. None if it has not.
    """
    if len(used) < 2:
        return np.append(shift**2, 2 * shift * weights)
    if len(set(ramps.source[used])) > 1:
        return None
    own = Ramps(ramps.fill, ramps.source[used], ramps.start[used], ramps.end[used])
    knots = np.union1d(own.start, own.end)
    heights = own.rise(np.append(knots, (knots[1:] + knots[:-1]) / 2)[:, None])
    rest = (heights @ weights + shift) ** 2 - heights**2 @ weights**2
    design = np.column_stack([np.ones(len(rest)), heights])
    solution = np.linalg.lstsq(design, rest, rcond=None)[0]
    return solution if np.allclose(design @ solution, rest, rtol=0, atol=1e-9) else None
