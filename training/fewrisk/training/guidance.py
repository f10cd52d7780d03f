"""What prior knowledge tells a learner, besides the offset of each row."""

from dataclasses import dataclass

import numpy as np

from fewrisk.frozen.arrays import Array


@dataclass(frozen=True)
class Guidance:
    """Each array has one entry a column."""

    effects: Array  # 1 where the risk may only rise, -1 where it may only fall, and else 0.
    is_stated: Array  # Whether the dictionary states a direction or a check, which must not lapse.
    attention: Array  # That of other sites' models.
    variance: float  # Of the kernel, beside that of a fit from nothing.

    @classmethod
    def none(cls, columns: int) -> Guidance:
        return cls(np.zeros(columns, int), np.zeros(columns, bool), np.zeros(columns), 1.0)

    def __getitem__(self, columns: Array) -> Guidance:
        return Guidance(
            self.effects[columns], self.is_stated[columns], self.attention[columns], self.variance
        )
