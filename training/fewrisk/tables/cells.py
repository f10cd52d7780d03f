"""One column of the training table, by its distinct texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.runtime.values import GAPS, tidy


@dataclass(frozen=True)
class Cells:
    """`texts` are tidy and hold no gap. Each row has a position among them, or -1 for a gap."""

    texts: list[str]
    positions: NDArray[np.intp]

    @classmethod
    def of(cls, column: pd.Series) -> Cells:
        try:
            positions, distinct = column.factorize()
        except TypeError:  # Lists or dicts in the cells.
            positions, distinct = column.map(tidy).factorize()
        texts = [tidy(value) for value in distinct.tolist()]
        return cls(texts, positions).merged([None if t.casefold() in GAPS else t for t in texts])

    def merged(self, names: list[str | None]) -> Cells:
        """With each text renamed. Those with one name become one, and None makes a gap."""
        places, distinct = pd.factorize(np.array([*names, None], object))
        return Cells(distinct.tolist(), places[self.positions])

    @cached_property
    def folded(self) -> list[str]:
        return [text.casefold() for text in self.texts]

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        """How many rows have each text."""
        return np.bincount(self.positions + 1, minlength=len(self.texts) + 1)[1:]

    def patients(self, patient: NDArray[np.integer] | None) -> NDArray[np.intp]:
        """How many patients have each text, given each row's patient from 0, if they repeat."""
        if patient is None:
            return self.rows
        span = len(self.texts) + 1
        pairs = pd.unique(patient.astype(np.int64) * span + self.positions + 1)
        return np.bincount(pairs % span, minlength=span)[1:]
