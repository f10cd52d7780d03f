"""Writing the sources' log odds into a learner, at a size that does not depend on the sources.

Keeping each source whole would grow the file with every site. So their weighted sum is fitted, on
probes, by the learner's own ramps and a limited number of theirs. What curves cannot say goes into
a small perceptron.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.linalg import solve
from scipy.special import expit

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.network import Linear, Network, Perceptron, Rbf
from fewrisk.frozen.ramps import Ramps
from fewrisk.training import tuned
from fewrisk.training.features.basis import ramp_values
from fewrisk.training.learner import Learner
from fewrisk.training.priors import rewiring
from fewrisk.training.priors.pooling import Pool
from fewrisk.training.priors.probes import probes
from fewrisk.training.priors.source import Source
from fewrisk.training.sample import Sample
from fewrisk.training.tensors import Draws, to_array

_RIDGE = 1e-4  # Beside a ramp's variance, so that near twins take no large opposite weights.
_LEAST_GAIN = 1e-5  # The mean square of log odds that a ramp must explain.
_UNITS, _STEPS, _BATCH, _RATE = 16, 200, 256, 0.02


def with_sources_distilled(
    learner: Learner, pool: Pool, sample: Sample, effects: Array, random: np.random.Generator
) -> Learner:
    """Add the pool's log odds to the mean of every branch."""
    rows = probes(pool.sources, sample, random)
    target, rows = pool.log_odds(rows), rows[:, learner.columns]
    risk = expit(target)
    # An error costs most where the risk is in doubt, but a sure patient must stay one.
    shares = np.sqrt(risk * (1 - risk)) + 0.02
    shares /= shares.sum()

    # The learner's centres are scored anyway, so they can hold the sources' interactions for free.
    linear, rbf = learner.network.terms
    assert isinstance(rbf, Rbf)
    bumps = replace(rbf, weights=np.eye(len(rbf.centres)))(learner.ramps(rows))
    candidates = _candidate_ramps(pool.sources, learner)
    ramps = ramp_values(rewiring.joined_ramps(learner.ramps, candidates), rows)
    design, own = np.hstack([bumps, ramps], dtype=np.float32), len(learner.ramps.source)
    means, kept = shares @ design, len(rbf.centres) + own
    scaled = ((design - means) * np.sqrt(shares)[:, None]).astype(np.float32)
    gram = (scaled.T @ scaled).astype(float) + _RIDGE * np.eye(len(means))
    moments = (np.sqrt(shares) * target) @ scaled
    chosen = _forward_selection(gram, moments, kept, _most_added(pool, own))
    weights = solve(gram[np.ix_(chosen, chosen)], moments[chosen], assume_a="pos")
    bias = shares @ target - means[chosen] @ weights
    rest = target - design[:, chosen] @ weights - bias

    of_bumps, of_ramps = np.split(weights[:, None], [len(rbf.centres)])
    rbf = replace(rbf, weights=rbf.weights + of_bumps * rewiring.is_mean(learner))
    learner = replace(learner, network=replace(learner.network, terms=(linear, rbf)))
    added = rewiring.some_ramps(candidates, chosen[kept:] - kept)
    learner = rewiring.with_ramps_added(learner, added)
    network = Network((Linear(of_ramps),), np.array([bias]))
    # A perceptron may turn back, so it does not see a column with a stated direction.
    is_free = ~rewiring.reads_value_of(learner.ramps, effects[learner.columns] != 0)
    if shares @ rest**2 > tuned.LEAST_INTERACTION**2 and is_free.any():
        network += _perceptron(ramp_values(learner.ramps, rows), is_free, rest, shares, random)
    return rewiring.with_mean_added(learner, network)


def _most_added(pool: Pool, own: int) -> int:
    """Twice the ramps at most, but with room for deadly levels that no local patient has had."""
    levels = sum(len(link.local.categories or ()) for link in pool.sources[0].links)
    return max(own, tuned.FEWEST_ADDED_RAMPS, min(levels, tuned.MOST_LEVELS))


def _perceptron(
    ramps: Array, is_free: Array, target: Array, shares: Array, random: np.random.Generator
) -> Network:
    """The weighted least-squares fit of `target` by the free ramps [rows, ramps]."""
    draws, means = Draws(int(random.integers(2**31)), torch.device("cpu")), shares @ ramps
    inputs, wanted = draws.tensor((ramps - means) * is_free), draws.tensor(target[:, None])
    first, bias = draws.normal(len(means), _UNITS) / (3 * len(means)) ** 0.5, torch.zeros(_UNITS)
    second, level = draws.normal(_UNITS, 1) / (3 * _UNITS) ** 0.5, torch.zeros(1)
    parameters = [each.requires_grad_() for each in (first, bias, second, level)]
    optimiser = torch.optim.Adam(parameters, fused=True)
    for step, rows in enumerate(
        torch.tensor(random.choice(len(ramps), (_STEPS, _BATCH), p=shares))
    ):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
        said = torch.relu(inputs[rows] @ first + bias) @ second + level
        optimiser.zero_grad()
        torch.autograd.backward((said - wanted[rows]).square().mean())
        optimiser.step()
    hidden = to_array(first) * is_free[:, None]
    term = Perceptron(hidden, to_array(bias) - means @ hidden, to_array(second))
    return Network((term,), to_array(level))


def _forward_selection(gram: Array, moments: Array, kept: int, most: int) -> Array:
    """The first `kept` features, and up to `most` others: each time the one that explains most."""
    given = solve(gram[:kept, :kept], gram[:kept, kept:], assume_a="pos")
    gram = gram[kept:, kept:] - gram[kept:, :kept] @ given
    moments = moments[kept:] - moments[:kept] @ given
    variances, factors = gram.diagonal().copy(), np.zeros((most, len(gram)))
    chosen: list[int] = []
    for step in range(most):
        gains = moments**2 / np.maximum(variances, _RIDGE)
        if gains[best := int(gains.argmax())] < _LEAST_GAIN:
            break
        # One column of a pivoted Cholesky factor takes the chosen feature out of all the others.
        deviation = np.sqrt(variances[best])
        factors[step] = (gram[best] - factors[:, best] @ factors) / deviation
        moments = moments - factors[step] * moments[best] / deviation
        variances -= factors[step] ** 2
        chosen.append(kept + best)
    return np.array([*range(kept), *chosen])


def _candidate_ramps(sources: Sequence[Source], learner: Learner) -> Ramps:
    """The sources' own ramps for a number, an edge for each level, and a flag for each gap."""
    width, place = len(learner.columns), {at: own for own, at in enumerate(learner.columns)}
    found = {(width + at, 0.0, 1.0) for at in range(width)}
    for source in sources:
        for link in source.links:
            if (at := place.get(link.local_at)) is None:
                continue
            if link.is_number:
                found |= {(at, start, end) for start, end in source.knots(link)}
            else:
                levels = source.telling_levels(link)
                found |= {(at, edge - 1, edge) for edge in (*levels, *(levels + 1))}
    return Ramps(learner.ramps.fill, *map(np.array, zip(*sorted(found), strict=True)))
