"""The features of all learners as one batch of tensors, so that they are fitted together."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from fewrisk.frozen.arrays import Array
from fewrisk.training.features.basis import Basis, Block
from fewrisk.training.gp.likelihood import Likelihood
from fewrisk.training.sample import Sample
from fewrisk.training.tensors import Draws, rows_of

Inputs = dict[Block, Tensor]  # Each is [learners, rows, features].


@dataclass(frozen=True)
class Batch:
    """Learners differ in their rows and features. Zeros pad both, and then have no effect."""

    bases: list[Basis]
    samples: list[Sample]
    inputs: Inputs
    likelihood: Likelihood
    column: dict[Block, Tensor]  # [learners, features]: where each feature comes from.
    has_direction: Tensor  # [learners, values]: whether a value's column has a stated effect.

    @classmethod
    def of(
        cls,
        bases: list[Basis],
        samples: list[Sample],
        features: list[dict[Block, Array]],
        draws: Draws,
    ) -> Batch:
        blocks = list(features[0])
        inputs = {block: draws.stacked([one[block] for one in features]) for block in blocks}
        column = {
            block: draws.stacked([basis.blocks[block].column for basis in bases])
            for block in blocks
        }
        effects = draws.stacked([basis.guidance.effects for basis in bases])
        has_direction = effects.gather(1, column["values"]) != 0
        return cls(bases, samples, inputs, Likelihood.of(samples, draws), column, has_direction)

    @property
    def minority(self) -> int:
        """The rarer outcome, which resampling speaks of. The event need not be it."""
        return int(self.samples[-1].prevalence <= 0.5)

    def intercepts(self, draws: Draws) -> Tensor:
        """The constant latent that fits best [learners, 1, 1]."""
        return draws.stacked([np.full((1, 1), sample.intercept) for sample in self.samples])

    def case_control(self, most: int, draws: Draws) -> Batch:
        """With about `most` rows of each class at most."""
        drawn = [sample.case_control(most, draws.random) for sample in self.samples]
        rows, samples = draws.stacked([one[0] for one in drawn]), [one[1] for one in drawn]
        inputs = {block: rows_of(stack, rows) for block, stack in self.inputs.items()}
        return replace(
            self, samples=samples, inputs=inputs, likelihood=Likelihood.of(samples, draws)
        )
