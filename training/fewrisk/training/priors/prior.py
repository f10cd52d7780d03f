"""What one training set knows beforehand, and how that enters its learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.schema import Schema
from fewrisk.tables.chart_columns import HOURS
from fewrisk.training.guidance import Guidance
from fewrisk.training.learner import Learner
from fewrisk.training.priors.directions import stated_effects
from fewrisk.training.priors.distillation import with_sources_distilled
from fewrisk.training.priors.monotone import with_directions_kept
from fewrisk.training.priors.pooling import Pool, site_variance
from fewrisk.training.priors.source import Source
from fewrisk.training.sample import Sample
from fewrisk.training.settings import Settings


@dataclass(frozen=True)
class Prior:
    sample: Sample  # With the prior mean as its offset.
    guidance: Guidance
    pool: Pool

    @classmethod
    def of(cls, sample: Sample, schema: Schema, sources: Sequence[Source]) -> Prior:
        pool, variance = Pool.of(sources, sample), 1.0
        if pool.sources:
            sample = replace(sample, offset=pool.log_odds(sample.matrix))
            variance = site_variance(pool, sample, schema)
        is_stated = [
            bool(column.effect or column.required or column.critical or column.valid)
            for column in schema.columns
        ]
        attention = pool.attention(len(is_stated))
        is_time = np.array([name == HOURS for name in schema.names])
        effects = stated_effects(schema)
        guidance = Guidance(effects, np.array(is_stated), is_time, attention, variance)
        return cls(sample, guidance, pool)

    def completed(self, learner: Learner, random: np.random.Generator) -> Learner:
        """The learner with the prior mean in its network, and with every direction kept."""
        if self.pool.sources:
            learner = with_sources_distilled(
                learner, self.pool, self.sample, self.guidance.effects, random
            )
            theirs = self.guidance.attention[learner.columns]
            attention = theirs + self.guidance.variance * learner.attention
            learner = replace(learner, attention=attention / attention.sum())
        return with_directions_kept(learner, self.sample, self.guidance)


def check_settings(settings: Settings, schema: Schema, *, has_sources: bool) -> None:
    stated = listing([column.name for column in schema.columns if column.effect])
    if settings.method == "idem" and (stated or has_sources):
        wanted = f"keep the `effect` of {stated}" if stated else "start from another model"
        raise FewriskError(
            f"the method 'idem' ranks patients by their distance to each class, so it cannot "
            f"{wanted}; use the method 'full' or 'gp-ensemble'"
        )
    if settings.fusion == "test-set" and stated:
        raise FewriskError(
            f"test-set fusion moves each risk with the other rows, so it cannot keep the `effect` "
            f"of {stated}; use the fusion 'gplvm' or 'average'"
        )
