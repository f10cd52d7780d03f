"""Made-up rows on which the sources are asked for their log odds. None of them is stored."""

from collections.abc import Sequence

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.metadata import QUANTILES
from fewrisk.training.priors.source import Link, Source
from fewrisk.training.sample import Sample

_PROBES = 8000
# The largest share of a probe's cells that come from a second local row, from a source's own
# patients, and from anywhere that a source's curves reach; and that are gaps.
_CROSSED, _FROM_SOURCE, _EXTREME, _GAPS = 0.5, 0.3, 0.1, 0.04


def probes(sources: Sequence[Source], sample: Sample, random: np.random.Generator) -> Array:
    """Local rows, changed in some cells so that they cover the patients whom this site lacks.

    Events are drawn as often as the others, since theirs is the region that matters.
    """
    chance = sample.weight / np.where(sample.outcome, sample.prevalence, 1 - sample.prevalence)
    first, second = random.choice(len(sample), (2, _PROBES), p=chance / chance.sum())
    # Most probes stay close to a real patient, since that is where the fit must be closest.
    rows, boldness = sample.matrix[first], random.random((_PROBES, 1)) ** 3

    def some_cells(share: float) -> Array:
        return np.asarray(random.random(rows.shape) < share * boldness)

    rows = np.where(some_cells(_CROSSED), sample.matrix[second], rows)
    for source in sources:
        usual, extreme = (some_cells(share / len(sources)) for share in (_FROM_SOURCE, _EXTREME))
        for link in source.links:
            values, at = rows[:, link.local_at], link.local_at
            if link.local.categories:
                values[extreme[:, at]] = random.choice(link.local_levels(), extreme[:, at].sum())
                if len(levels := source.telling_levels(link)):
                    values[usual[:, at]] = random.choice(levels, usual[:, at].sum())
            elif link.local.flag:
                values[extreme[:, at]] = random.integers(2, size=extreme[:, at].sum())
            elif link.is_number:
                ranks = random.random(usual[:, at].sum())
                values[usual[:, at]] = np.interp(ranks, QUANTILES, link.profile.quantiles)
                reach = _reach(source, link)
                spread = np.interp(random.random(_PROBES), np.linspace(0, 1, len(reach)), reach)
                values[extreme[:, at]] = spread[extreme[:, at]]
    rows[some_cells(_GAPS)] = np.nan
    return np.asarray(rows)


def _reach(source: Source, link: Link) -> Array:
    """The sorted values at which a number's curve bends, and a point beyond each end."""
    bends = np.union1d(source.knots(link), link.profile.quantiles)
    margin = np.ptp(bends) / 4
    return np.array([bends[0] - margin, *bends, bends[-1] + margin])
