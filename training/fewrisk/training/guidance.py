"""What prior knowledge tells a learner, besides the offset of each row."""

from dataclasses import dataclass

import numpy as np

from fewrisk.frozen.arrays import Array


@dataclass(frozen=True)
class Guidance:
    """Each array has one entry a column."""

    effects: Array  # 1 where the risk may only rise, -1 where it may only fall, and else 0.
    is_stated: Array  # Whether the dictionary states a direction or a check, which must not lapse.
    is_time: Array  # Whether it says how far into a stay each row lies.
    attention: Array  # That of other sites' models.
    variance: float  # Of the kernel, beside that of a fit from nothing.

    @classmethod
    def none(cls, columns: int) -> Guidance:
        nowhere = np.zeros(columns, bool)
        return cls(np.zeros(columns, int), nowhere, nowhere, np.zeros(columns), 1.0)

    def __getitem__(self, columns: Array) -> Guidance:
        effects, is_stated, is_time, attention = (
            each[columns] for each in (self.effects, self.is_stated, self.is_time, self.attention)
        )
        return Guidance(effects, is_stated, is_time, attention, self.variance)
