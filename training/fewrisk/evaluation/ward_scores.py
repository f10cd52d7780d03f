"""A score that the ward already uses, judged like a model on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fewrisk.evaluation.predictions import Predictions
from fewrisk.frozen.arrays import Array
from fewrisk.runtime.column import Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import quoted
from fewrisk.tables import Study
from fewrisk.training.audit import auroc

if TYPE_CHECKING:
    from fewrisk.evaluation.splits import Split


@dataclass(frozen=True)
class WardScore:
    """`values` has NaN for a gap. A score alerts at its `cutoff` and on the worse side of it."""

    name: str
    values: Array
    higher_is_worse: bool
    cutoff: float | None

    @classmethod
    def read(cls, cells: pd.Series, study: Study, cutoff: float | None) -> Self:
        name = str(cells.name)
        if cutoff is not None and not np.isfinite(cutoff):
            raise FewriskError(f"--cutoff must be a number, not {cutoff}")
        column = study.dictionary[name].applied_to(Column(name, flag=True))
        values = Schema((column,)).encode({name: cells})[:, 0]
        if np.isinf(values).any():
            at = np.argmax(np.isinf(values))
            raise FewriskError(
                f"--baseline needs numbers, but {quoted(name)} has {quoted(cells.iloc[at])} in "
                f"row {cells.index[at]}; write a number, or leave the cell empty"
            )
        known = ~np.isnan(values)
        distinct = np.unique(values[known])
        if len(distinct) < 2 or len(np.unique(study.outcome[known])) < 2:
            raise FewriskError(
                f"--baseline needs different scores, and scores for both outcomes, which "
                f"{quoted(name)} does not have"
            )
        rises = auroc(study.outcome, values) >= 0.5
        if cutoff is None and len(distinct) == 2:  # Already a decision.
            cutoff = float(distinct[int(rises)])
        return cls(name, values, rises, cutoff)

    def predictions(
        self, outcome: Array, splits: Sequence[Split], sensitivity: float
    ) -> Predictions:
        """Ranked by the score itself. Each split's training rows turn it into a risk.

        They also set a cut-off for the same sensitivity as the model's, if none was given.
        """
        sign = 1 if self.higher_is_worse else -1
        score, known = sign * self.values.astype(float), ~np.isnan(self.values)
        scaled = (score - np.nanmean(score)) / np.nanstd(score)
        shape = (splits[-1].repeat + 1 if splits else 1, len(score))
        risk, cutoff = np.full((2, *shape), np.nan)
        for split in splits:
            rows = split.training & known
            if len(np.unique(outcome[rows])) == 2:
                line = LogisticRegression(C=100).fit(scaled[rows, None], outcome[rows])
                log_odds = line.coef_.item() * scaled[split.test] + line.intercept_.item()
                risk[split.repeat, split.test] = expit(log_odds)
                of_events = score[rows & (outcome == 1)]
                lowest_caught = np.quantile(of_events, 1 - sensitivity, method="lower")
                cutoff[split.repeat, split.test] = lowest_caught
        if self.cutoff is not None:
            cutoff[:] = sign * np.float32(self.cutoff)
        return Predictions(
            risk,
            score >= cutoff,
            np.isnan(risk),
            np.broadcast_to(score, shape),
            has_cutoff=self.cutoff is not None,
        )
