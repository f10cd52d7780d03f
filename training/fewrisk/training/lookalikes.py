"""Rows that seem to be one patient's, in a table that has no id.

Each function gives every row a number that it shares with its lookalikes. Similar patients have
similar outcomes in any table worth learning from, so likeness alone proves nothing. Rows are taken
for one patient only if they share their outcome far more often than the next most similar rows do.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import binomtest
from sklearn.neighbors import NearestNeighbors

from fewrisk.frozen.arrays import Array
from fewrisk.training.folds import rows_of_each_outcome

_MOST_NEAR_COPIES = 100
_REACHES = (1.6, 1.4, 1.2, 1.0, 0.8, 0.0)  # The first that chains no clusters together is taken.
# How many times further away the next neighbour is, and the fewest rows. Small, loose clusters
# often arise by chance, and can hide a few large or tight ones that did not.
_KINDS_OF_CLUSTER = ((1.2, 2), (1.2, 5), (2.0, 2))
_TRIED_ROWS = 400  # Most tables have none, and this many rows show that cheaply.
_LEAST_SHARE = 0.1  # Of rows, that must have a lookalike.
_FEWER_DISAGREEMENTS = 4
_FALSE_ALARMS = 0.01
_FEWEST_VALUES = 15  # A column with fewer says little about who a patient is.
_MOST_COLUMNS = 100
_LEAST_LIFT = 2.0
_ALIKE = 0.6  # Of the squared distance between any two rows.


def near_copies(matrix: Array, outcome: Array) -> Array | None:
    """Tight clusters of rows, as repeated measurements or a jittered oversampling leave them."""
    if len(matrix) <= 2 * _FEWEST_VALUES:
        return None
    places = _standardised(matrix[:, :_MOST_COLUMNS])
    count = min(_MOST_NEAR_COPIES + 1, len(matrix) // 4)
    search = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(places)

    tried = rows_of_each_outcome(outcome, _TRIED_ROWS // 2, np.random.default_rng(0))
    distances, near = search.kneighbors(places[tried])
    for gap, smallest in _KINDS_OF_CLUSTER:
        size = _cluster_sizes(distances, gap)
        clustered = np.flatnonzero(size >= smallest)
        last = size[clustered] - 1
        # One vote a cluster, since its rows would all say the same.
        lowest_row = np.minimum.accumulate(near, axis=1)[clustered, last]
        votes = np.unique(lowest_row, return_index=True)[1]
        voters = (outcome[near[clustered, at]][votes] for at in (0, last, last + 1))
        if len(clustered) >= _LEAST_SHARE * len(near) and _share_outcomes(*voters):
            break
    else:
        return None

    # Where clusters touch there is no gap, so rows as close as a cluster's usually are join too.
    usual = np.median(distances[clustered, (last + 1) // 2])
    distances, near = search.kneighbors(places)
    size = _cluster_sizes(distances, gap)
    before_gap = _links(near, np.arange(count + 1) < size[:, None])
    for reach in _REACHES:
        links = before_gap * before_gap.T + _links(near, distances < reach * usual)
        cluster = connected_components(links, directed=False)[1]
        if np.bincount(cluster).max() <= max(3 * np.median(last + 1), len(near) / 20):
            break
    return np.asarray(cluster)


def shared_values(matrix: Array, outcome: Array) -> tuple[Array, list[int]] | None:
    """Rows that agree in several columns, such as age, height and weight, and those columns.

    Starting from a column with many values, others join the key while rows that agree so far
    agree in them too, far more often than any two rows do.
    """
    codes = np.array([pd.factorize(values)[0] for values in matrix.T[:_MOST_COLUMNS]])
    varied = np.flatnonzero((codes.max(axis=1) >= _FEWEST_VALUES) & (codes >= 0).all(axis=1))
    if len(varied) < 2:
        return None
    codes = codes[varied]
    chance = np.array([((np.bincount(each) / len(each)) ** 2).sum() for each in codes])
    random = np.random.default_rng(0)
    for start in np.argsort(chance)[:_FEWEST_VALUES].tolist():
        key, columns = codes[start], [start]
        while True:
            one, other = _random_pairs(key, random)
            agreeing = (codes[:, one] == codes[:, other]).sum(axis=1)
            expected = chance * len(one)
            lift = (agreeing - 4 * np.sqrt(expected) - 4) / (expected + 1e-9)
            lift[columns] = 0
            if lift.max() < _LEAST_LIFT:
                break
            # Of the columns that qualify, the one that parts the fewest rows.
            columns.append(int(np.argmax(np.where(lift >= _LEAST_LIFT, agreeing, -1))))
            finer = pd.factorize(key * len(key) + codes[columns[-1]])[0]
            if (np.bincount(finer)[finer] > 1).mean() < 0.5:
                columns.pop()
                break
            key = finer
        if len(columns) > 1 and _key_shares_outcomes(key, matrix[:, varied[columns]], outcome):
            return key, sorted(varied[columns].tolist())
    return None


def unnamed_id(matrix: Array, outcome: Array) -> tuple[Array, list[int]] | None:
    """Rows that share a value in one column and are alike in the others, and that column."""
    matrix, random = matrix[:, :_MOST_COLUMNS], np.random.default_rng(0)
    for at in np.flatnonzero((matrix % 1 == 0).all(axis=0) & (matrix.shape[1] > 1)).tolist():
        key = pd.factorize(matrix[:, at])[0]
        is_repeating = _FEWEST_VALUES <= key.max() < 0.75 * len(key)
        if is_repeating and _key_shares_outcomes(key, matrix[:, [at]], outcome):
            # A diagnosis can settle the outcome too, but its patients differ in everything else.
            places = _standardised(np.delete(matrix, at, axis=1))
            one, other = _random_pairs(key, random)
            if ((places[one] - places[other]) ** 2).mean() < _ALIKE * 2 * places.var(axis=0).mean():
                return key, [at]
    return None


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """The first of each different row, and which of those each row is."""
    rows = np.ascontiguousarray(np.where(np.isnan(values), np.nan, values + 0.0))  # One 0, one NaN.
    whole_rows = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, distinct = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first, distinct


def _share_outcomes(own: Array, lookalike: Array, next_most_similar: Array) -> bool:
    """A sign test, on one row of each supposed patient."""
    inside, outside = own != lookalike, own != next_most_similar
    worse, better = int((inside & ~outside).sum()), int((outside & ~inside).sum())
    if outside.sum() <= _FEWER_DISAGREEMENTS * inside.sum():
        return False
    return bool(binomtest(worse, worse + better, alternative="less").pvalue < _FALSE_ALARMS)


def _key_shares_outcomes(key: Array, values: Array, outcome: Array) -> bool:
    """Sorted by the key's values, a patient's first row stands beside another patient's last."""
    shuffled = np.random.default_rng(0).permutation(len(key))  # The file may be sorted by outcome.
    order = np.lexsort((shuffled, *values.T[::-1]))
    same = np.diff(key[order]) == 0
    starts = np.flatnonzero(~same[:-1] & same[1:]) + 1
    return _share_outcomes(*(outcome[order[starts + step]] for step in (0, 1, -1)))


def _random_pairs(key: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Pairs of rows that have the same key."""
    order = random.permutation(len(key))
    order = order[np.argsort(key[order], kind="stable")]
    pairs = random.permutation(np.flatnonzero(np.diff(key[order]) == 0))[: 10 * _TRIED_ROWS]
    return order[pairs], order[pairs + 1]


def _cluster_sizes(distances: Array, gap: float) -> Array:
    """How many of each row's neighbours, itself the first, come before a clear gap."""
    gaps = np.diff(np.log(distances[:, 1:] + 0.1 * distances[:, -1:] + 1e-12), axis=1)
    return np.asarray(np.where(gaps.max(axis=1) > np.log(gap), gaps.argmax(axis=1) + 2, 1))


def _links(near: Array, chosen: Array) -> sparse.csr_array:
    ends = (np.nonzero(chosen)[0], near[chosen])
    return sparse.csr_array((np.ones(chosen.sum()), ends), (len(near),) * 2)


def _standardised(matrix: Array) -> Array:
    """In standard deviations, with outliers drawn in and a gap at the mean."""
    values = np.ma.masked_invalid(matrix.astype(float))
    return np.asarray(((values - values.mean(0)) / values.std(0)).filled(0).clip(-3, 3), np.float32)
