"""Oblivious trees, boosted on what the kernel leaves: sharp cuts that interact.

Every node at one depth of such a tree makes the same test, so a tree freezes to a few comparisons
and one look-up.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.network import Network, Trees
from fewrisk.training import tuned
from fewrisk.training.features.basis import Basis
from fewrisk.training.features.tally import Tally
from fewrisk.training.sample import Sample

_POOLING_SWEEPS = 3


def fit_trees(
    basis: Basis,
    sample: Sample,
    prevalence: float,
    left_out: Array,
    attention: Array,
    random: np.random.Generator,
) -> Network:
    """Newton boosting from part of the leave-one-out latent. Columns are tried by their attention.

    `prevalence` is that of the rows from which the sample was drawn.
    """
    cuts = np.array([_cuts(tally) for tally in basis.tallies])
    sampling = logit(sample.prevalence) - logit(prevalence)
    latent = sample.offset - sampling + left_out[: len(sample)]
    start = replace(sample, offset=sampling + (1 - tuned.REPLACED["trees"]) * latent)
    trees = _boost(start, basis.ramps.fill, cuts, attention, basis.guidance.effects, random)
    return Network((trees,), np.array([start.intercept]))


def _boost(
    sample: Sample,
    fill: Array,
    cuts: Array,
    attention: Array,
    effects: Array,
    random: np.random.Generator,
) -> Trees:
    """From the sample's offsets, with sorted `cuts` [columns, cuts]."""
    filled = np.where(np.isnan(sample.matrix), fill, sample.matrix).T
    bins = np.array([np.searchsorted(*column) for column in zip(cuts, filled, strict=True)])
    preference = np.log(attention + 1e-12) / 2

    odds = sample.offset + sample.intercept
    sources, places, leaves = [], [], []
    for _ in range(tuned.TREES):
        risk = expit(odds)
        gradient = sample.weight * (sample.outcome - risk)
        curvature = sample.weight * risk * (1 - risk)

        # The tests are chosen on the rows that matter most (minimal variance sampling).
        matter = np.sqrt(gradient**2 + 0.3 * curvature) + 1e-12
        chance = np.minimum(1, matter / matter.sum() * min(tuned.ROWS_A_TREE, 0.6 * len(sample)))
        rows = np.flatnonzero(random.random(len(sample)) < chance)
        sums = gradient[rows] / chance[rows], curvature[rows] / chance[rows]

        leaf = np.zeros(len(sample), np.intp)
        for depth in range(tuned.TREE_DEPTH):
            drawn = preference + random.gumbel(size=len(cuts))
            columns = np.argsort(-drawn)[: tuned.COLUMNS_A_SPLIT]
            best, place = _best_split(bins[columns[:, None], rows], leaf[rows], 2**depth, *sums)
            leaf += 2**depth * (bins[columns[best]] > place)
            sources.append(columns[best])
            places.append(place)
        totals = [np.bincount(leaf, each, 2**tuned.TREE_DEPTH) for each in (gradient, curvature)]
        precision = totals[1] + tuned.LEAF_PENALTY
        steps = tuned.TREE_RATE * np.clip(totals[0] / precision, -8, 8)
        leaves.append(_in_order(steps, precision, effects[sources[-tuned.TREE_DEPTH :]]))
        odds = odds + leaves[-1][leaf]
    source, cut = (np.reshape(each, (len(leaves), -1)).T for each in (sources, places))
    return Trees(source, cuts[source, cut], np.array(leaves), np.ones((1, 1)))


def _in_order(leaves: Array, precision: Array, effects: Array) -> Array:
    """Nearby leaves, in which a yes at each depth moves the risk only as its `effects` allows."""
    leaves, places, pairs = leaves.copy(), np.arange(len(leaves)), []
    for depth in np.flatnonzero(effects):
        no = places[places & 2**depth == 0]
        pairs.append((no, no + 2**depth)[:: effects[depth]])
    for lower, upper in pairs * _POOLING_SWEEPS:
        pooled = np.average(leaves[[lower, upper]], 0, precision[[lower, upper]])
        leaves[lower] = np.minimum(leaves[lower], pooled)
        leaves[upper] = np.maximum(leaves[upper], pooled)
    # Pooling at one depth can undo another's order. A maximum cannot, so it settles the rest.
    for lower, upper in pairs:
        leaves[upper] = np.maximum(leaves[lower], leaves[upper])
    return leaves


def _cuts(tally: Tally) -> Array:
    """Evenly spaced quantiles of the balanced classes, with five patients on each side of each."""
    if tally.first >= tally.last:
        return np.full(tuned.CUTS_A_COLUMN - 1, float(np.finfo(np.float32).max))
    quantiles = np.arange(1, tuned.CUTS_A_COLUMN) / tuned.CUTS_A_COLUMN
    places = np.searchsorted(tally.balanced_shares.cumsum(), quantiles)
    return np.asarray(tally.distinct[np.clip(places, tally.first, tally.last - 1)])


def _best_split(
    bins: Array, leaf: Array, leaves: int, gradient: Array, curvature: Array
) -> tuple[int, int]:
    """The column of `bins` [columns, rows], and its cut, that lowers the loss most."""
    shape = len(bins), tuned.CUTS_A_COLUMN, leaves
    cell = ((np.arange(len(bins))[:, None] * shape[1] + bins) * leaves + leaf).ravel()
    slope, bend = (
        np.bincount(cell, np.tile(each, len(bins)), shape[0] * shape[1] * leaves)
        .reshape(shape)
        .cumsum(axis=1)
        for each in (gradient, curvature)
    )
    below = slope**2 / (bend + tuned.LEAF_PENALTY)
    above = (slope[:, -1:] - slope) ** 2 / (bend[:, -1:] - bend + tuned.LEAF_PENALTY)
    gains = (below + above).sum(axis=2)[:, :-1]
    column, place = divmod(int(gains.argmax()), gains.shape[1])
    return column, place
