"""Giving a fitted learner other ramps."""

from dataclasses import replace

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.network import Linear, Network, Perceptron, Products, Rbf, Term
from fewrisk.frozen.ramps import Ramps
from fewrisk.training.learner import Learner


def some_ramps(ramps: Ramps, chosen: Array) -> Ramps:
    return Ramps(ramps.fill, ramps.source[chosen], ramps.start[chosen], ramps.end[chosen])


def reads_value_of(ramps: Ramps, columns: Array) -> Array:
    """Which ramps read the value, and not the gap, of a column in the mask `columns`."""
    return np.asarray(np.append(columns, np.zeros_like(columns))[ramps.source])


def joined_ramps(first: Ramps, second: Ramps) -> Ramps:
    return Ramps(
        first.fill,
        np.append(first.source, second.source),
        np.append(first.start, second.start),
        np.append(first.end, second.end),
    )


def with_ramps_added(learner: Learner, added: Ramps) -> Learner:
    """The same learner, with more ramps that none of its terms reads yet."""
    count = len(learner.ramps.source)
    old_from_new = np.eye(count + len(added.source), count)
    return _rewired(learner, joined_ramps(learner.ramps, added), old_from_new, np.zeros(count))


def with_ramps_fixed(learner: Learner, fixed: Array, heights: Array) -> Learner:
    """The learner without the ramps in the mask `fixed`, which stay at their `heights`."""
    old_from_new = np.eye(len(fixed))[~fixed]
    return _rewired(learner, some_ramps(learner.ramps, ~fixed), old_from_new, heights * fixed)


def with_mean_added(learner: Learner, added: Network) -> Learner:
    """Add a network of one head to the mean of every branch."""
    return replace(learner, network=learner.network + added.mixed(is_mean(learner)[None] * 1.0))


def is_mean(learner: Learner) -> Array:
    """Which heads are the branches' means. The others give the variance."""
    return np.arange(len(learner.network.bias)) < len(learner.variance_ratios)


def _rewired(learner: Learner, ramps: Ramps, weights: Array, bias: Array) -> Learner:
    """old ramps = new ramps @ weights + bias."""

    def rewired(network: Network) -> Network:
        terms: list[Term] = []
        constant = network.bias
        for term in network.terms:
            match term:
                case Linear(weights=old):
                    terms.append(Linear(weights @ old))
                    constant = constant + bias @ old
                case Rbf(projection=old, shift=shift) | Products(projection=old, shift=shift):
                    terms.append(replace(term, projection=weights @ old, shift=shift + bias @ old))
                case Perceptron(hidden_weights=old, hidden_bias=shift):
                    terms.append(Perceptron(weights @ old, shift + bias @ old, term.weights))
                case _:  # Trees read no ramp.
                    terms.append(term)
        return Network(tuple(terms), constant)

    return replace(
        learner,
        ramps=ramps,
        network=rewired(learner.network),
        encoder=learner.encoder and rewired(learner.encoder),
        residual_terms={name: rewired(term) for name, term in learner.residual_terms.items()},
    )
