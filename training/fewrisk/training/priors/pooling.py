"""How far the local rows trust each source, and how much they may add to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, logsumexp, softmax
from scipy.stats import rankdata

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.schema import Schema
from fewrisk.training import tuned
from fewrisk.training.priors.source import Source
from fewrisk.training.sample import Sample

_SLOPES = np.linspace(0.3, 1.9, 9)
_VARIANCES = np.geomspace(0.02, 2, 15)
_MOST_ROWS_A_CLASS = 1000


@dataclass(frozen=True)
class Pool:
    """The sources that the local rows bear out, heaviest first, as one model.

    log odds = Σ weight_k * log odds of source k + level
    """

    sources: tuple[Source, ...]
    weights: Array
    level: float  # With it, the sources give the local share of events.

    @classmethod
    def of(cls, sources: Sequence[Source], sample: Sample) -> Pool:
        sources = [source for source in sources if credence(source, sample) > 0.5]
        if not sources:
            return cls((), np.zeros(0), 0.0)
        said = np.column_stack([source.log_odds(sample.matrix) for source in sources])
        shares = _expected_shares(sources)
        expected = shares * _extremizing(said, shares, sample)
        weights = _stacked_weights(said, expected, sample)
        kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        level = replace(sample, offset=said @ weights).intercept
        return cls(tuple(sources[at] for at in kept), weights[kept], level)

    def log_odds(self, matrix: Array) -> Array:
        said = np.column_stack([source.log_odds(matrix) for source in self.sources])
        return np.asarray(said @ self.weights + self.level)

    def attention(self, width: int) -> Array:
        """The share of the sources' attention that each local column has."""
        attention = np.zeros(width)
        for source, share in zip(self.sources, self.weights / self.weights.sum(), strict=True):
            for link in source.links:
                attention[link.local_at] += share * source.model.attention[link.source_at]
        return attention


def credence(source: Source, sample: Sample) -> float:
    """The probability that a source's log odds hold here with a slope near 1, and not of 0."""
    log_odds, sample = source.log_odds(sample.matrix), _counting_patients(sample)

    def log_likelihood(slope: float) -> float:
        trial = replace(sample, offset=slope * log_odds)
        odds = trial.offset + trial.intercept
        return float(sample.weight @ (sample.outcome * odds - np.logaddexp(0, odds)))

    log_prior = log_softmax(-(((_SLOPES - 1) / tuned.SOURCE_SLOPE_DEVIATION) ** 2) / 2)
    evidence = logsumexp(log_prior + [log_likelihood(at) for at in _SLOPES]) - log_likelihood(0)
    is_unproven = source.model.frozen.safeguards.unproven
    belief = tuned.UNPROVEN_SOURCE_BELIEF if is_unproven else tuned.SOURCE_BELIEF
    return float(expit(logit(belief) + evidence))


def site_variance(pool: Pool, sample: Sample, schema: Schema) -> float:
    """How far this site differs from the sample's offsets, beside the variance of a plain fit.

    This is the posterior mean of the variance of a linear kernel, by Laplace's approximation.
    """
    usual, sample = _usual_site_variance(pool, sample), _counting_patients(sample)
    sample = sample.case_control(_MOST_ROWS_A_CLASS, np.random.default_rng(0))[1]
    risk = expit(sample.offset + sample.intercept)
    curvature = sample.weight * risk * (1 - risk) + 1e-12
    features = _standard_features(sample.matrix, schema)
    features -= np.average(features, axis=0, weights=curvature)
    features /= np.sqrt(np.average(features**2, axis=0, weights=sample.weight).sum()) + 1e-12
    _, roots, axes = np.linalg.svd(features * np.sqrt(curvature)[:, None], full_matrices=False)
    scores = axes @ (sample.weight * (sample.outcome - risk) @ features)
    spread = 1 + np.outer(_VARIANCES, roots**2)
    evidence = (_VARIANCES[:, None] * scores**2 / spread - np.log(spread)).sum(axis=1) / 2
    departure = np.log(_VARIANCES / usual) / tuned.SITE_VARIANCE_DEVIATION
    return min(float(softmax(evidence - departure**2 / 2) @ _VARIANCES), 1.0)


def _usual_site_variance(pool: Pool, sample: Sample) -> float:
    """The prior median: what the sites differ by, and all that the sources cannot know."""
    signal = min(float(np.cov(sample.offset, aweights=sample.weight)) / tuned.STRONG_SOURCE, 1)
    shares = pool.weights / pool.weights.sum()
    # Half of the difference is the sources' own, and several of them average that half away.
    difference = tuned.SITE_VARIANCE * signal * (1 + shares @ shares) / 2
    own_error = tuned.CHANCE_STATISTIC / (1 + sum(map(_proof, pool.sources)))
    discounted = max(1 - pool.weights.sum(), 0) ** 2
    new_columns = np.mean(pool.attention(sample.matrix.shape[1]) == 0)
    return float(difference + own_error + discounted + new_columns)


def _proof(source: Source) -> float:
    """About the z² of the Mann-Whitney test on the source's own held-out rows."""
    lead = max(source.model.held_out_figures()["auroc"] - 0.5, 0)
    return 12 * source.model.record.events_behind * lead**2


def _standard_features(matrix: Array, schema: Schema) -> Array:
    """From 0 to 1: a number's rank, a category's indicators, and a flag for each gap."""
    features = [np.isnan(matrix) / 2]
    for column, values in zip(schema.columns, matrix.T, strict=True):
        if column.categories:
            levels, counts = np.unique(values, return_counts=True)
            features.append(
                (values[:, None] == levels[np.argsort(-counts)[: tuned.COMMON_LEVELS]]) / 2
            )
        else:
            ranks = rankdata(values, nan_policy="omit") / max(np.isfinite(values).sum(), 1)
            features.append(np.nan_to_num(ranks, nan=0.5)[:, None])
    return np.hstack(features)


def _expected_shares(sources: Sequence[Source]) -> Array:
    events = np.array([source.model.record.events_behind for source in sources])
    return np.asarray(events**tuned.SOURCE_SIZE_POWER / np.sum(events**tuned.SOURCE_SIZE_POWER))


def _extremizing(log_odds: Array, shares: Array, sample: Sample) -> float:
    """The slope that an average of calibrated sources needs (Satopää et al., JASA 2016).

    Each source has held back for what it did not know, and together they know more. A calibrated
    source's covariance with the truth is its own variance, so no label is needed.
    """
    covariance = np.atleast_2d(np.cov(log_odds.T, aweights=sample.weight))
    covariance = covariance.clip(min=1e-9)  # Sources that cancel must not be scaled without bound.
    return float(shares @ covariance.diagonal() / (shares @ covariance @ shares))


def _stacked_weights(log_odds: Array, expected: Array, sample: Sample) -> Array:
    """The most probable weights on the sources' log odds [rows, sources]. None is negative."""
    # The sources may all be too sure together, and each may differ from its share.
    precision = np.linalg.inv(
        tuned.SOURCE_SLOPE_DEVIATION**2 * np.outer(expected, expected)
        + tuned.SOURCE_SHARE_DEVIATION**2 * np.diag(expected)
    )
    sample = _counting_patients(sample)
    design = np.column_stack([log_odds - log_odds.mean(axis=0), np.ones(len(sample))])

    def loss(line: Array) -> tuple[float, Array]:
        odds, departure = design @ line, line[:-1] - expected
        value = sample.weight @ (np.logaddexp(0, odds) - sample.outcome * odds)
        gradient = design.T @ (sample.weight * (expit(odds) - sample.outcome))
        pull = precision @ departure
        return value + pull @ departure / 2, gradient + np.append(pull, 0)

    start = np.append(expected, logit(sample.prevalence))
    bounds = [*[(0, None)] * len(expected), (None, None)]
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds).x[:-1])


def _counting_patients(sample: Sample) -> Sample:
    """A patient's rows say little more together than one of them."""
    return replace(sample, weight=sample.weight * len(np.unique(sample.unit)) / len(sample))
