"""What each column says about the outcome on its own: the model's starting point."""

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from fewrisk.frozen.arrays import Array
from fewrisk.training import tuned
from fewrisk.training.guidance import Guidance
from fewrisk.training.sample import Sample


def score_statistics(features: Array, sample: Sample) -> Array:
    """The squared z of Rao's score test for each feature [rows, features], about 1 for noise."""
    risk = expit(sample.offset + sample.intercept)
    residual = (sample.weight * (sample.outcome - risk)).astype(features.dtype)
    information = (sample.weight * risk * (1 - risk)).astype(features.dtype)
    centred = features - information @ features / information.sum()
    return np.asarray((residual @ centred) ** 2 / (information @ centred**2 + 1e-9), np.float64)


def is_wide(matrix: Array) -> bool:
    """Whether there are more columns than rows, and so many that only the strongest are kept."""
    return bool(matrix.shape[1] > max(len(matrix), tuned.FEWEST_COLUMNS))


def strongest_columns(sample: Sample, levels: Array, guidance: Guidance, *, wide: bool) -> Array:
    """The indices of the columns to model: all of them, unless there are many hundreds.

    The time always stays, as do those with a stated fact and those that sources attend to most.
    """
    matrix = sample.matrix
    fewest = tuned.FEWEST_COLUMNS_OF_WIDE if wide else tuned.FEWEST_COLUMNS
    kept = int(np.clip(2 * sample.events, fewest, tuned.MOST_COLUMNS))
    if matrix.shape[1] <= kept:
        return np.arange(matrix.shape[1])
    strength = np.empty(matrix.shape[1])
    for start in range(0, len(strength), kept):  # Ranking makes several float64 copies.
        block = matrix[:, start : start + kept]
        gaps = np.isnan(block)
        middle = (len(block) - gaps.sum(axis=0) + 1) / 2
        ranks = np.where(gaps, middle, rankdata(np.where(gaps, np.inf, block), axis=0))
        strength[start : start + kept] = np.maximum(
            score_statistics(ranks, sample), score_statistics(gaps.astype(np.float32), sample)
        )
    for column in np.flatnonzero(levels > 2):  # Their codes have no order to rank.
        codes = matrix[:, column]
        counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=levels[column])
        flags = codes[:, None] == np.argsort(-counts, kind="stable")[: tuned.MOST_LEVELS]
        strength[column] = score_statistics(flags.astype(np.float32), sample).max()
    known = guidance.is_stated | guidance.is_time
    attended = np.argsort(-guidance.attention, kind="stable")[:kept]
    known[attended] |= guidance.attention[attended] > 0
    strength[known] = np.inf
    return np.sort(np.argsort(-strength, kind="stable")[: max(kept, known.sum() + kept // 4)])
