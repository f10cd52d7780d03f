"""What one model said about every row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.decisions import DECISIONS, Reason


@dataclass(frozen=True)
class Predictions:
    """Each array is [repeats, rows]. A `doubted` row is never clear, and a NaN risk is doubted.

    A `critical` row alerts at any threshold. Rows are ranked by their risk, unless the model has a
    `score` of its own, as a ward's does. `has_cutoff` says that a ward has fixed when it acts.
    """

    risk: Array
    alert: Array
    doubted: Array
    score: Array | None = None
    critical: Array | None = None
    has_cutoff: bool = False

    @classmethod
    def from_scores(cls, scores: Array) -> Self:
        """From a model's five fields, [repeats, rows, 5]."""
        risk, _, _, decision, reasons = np.moveaxis(scores.astype(np.float64), -1, 0)
        alert, doubted = decision == DECISIONS.index("alert"), (reasons > 0) | np.isnan(risk)
        critical = np.nan_to_num(reasons).astype(int) & Reason.CRITICAL_VALUE.value > 0
        return cls(risk, alert, doubted, critical=critical)

    @property
    def rank(self) -> Array:
        return self.risk if self.score is None else self.score

    @property
    def clear(self) -> Array:
        return ~self.alert & ~self.doubted

    def at_threshold(self, threshold: float) -> Self:
        over = self.risk > threshold
        return replace(self, alert=over if self.critical is None else over | self.critical)

    def __getitem__(self, rows: Array) -> Self:
        def taken(field: Any) -> Any:
            return field[:, rows] if isinstance(field, np.ndarray) else field

        return type(self)(*map(taken, vars(self).values()))


def plain_scores(risk: Array, threshold: float) -> Array:
    """The five fields for a model that has no interval and no doubts."""
    decision = np.where(risk > threshold, DECISIONS.index("alert"), DECISIONS.index("clear"))
    return np.column_stack([risk, risk, risk, decision, np.zeros(len(risk))])
