"""When each row was recorded, and the periods that this divides a table into."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import quoted, read_number, tidy
from fewrisk.tables.times import UNITS, read_times

_MOST_PERIODS = 24
_FEWEST_ROWS = 50  # In the typical period. Fewer could show only an enormous shift.
_CALENDAR = ("D", "W", "M", "Q", "Y")
_EPOCH, _DAY = pd.Timestamp(0), pd.Timedelta(days=1)


@dataclass(frozen=True)
class Timeline:
    """`moments` are the column's own numbers, or if it is `dated`, whole days since 1970."""

    column: str
    moments: Array
    dated: bool

    @classmethod
    def read(cls, cells: pd.Series, form: str | None = None) -> Self:
        """`form` is a date's pattern, which is needed if the day or the month could come first."""
        name = str(cells.name)
        positions, distinct = cells.factorize(use_na_sentinel=False)
        texts = [tidy(value) for value in distinct]
        numbers, dated = [read_number(text) for text in texts], False
        if form or None in numbers:
            seconds, dated = read_times(texts, name, form)
            numbers = (seconds // UNITS["days"] if dated else seconds / UNITS["hours"]).tolist()
        moments = np.array(numbers, float)[positions]
        if (gaps := ~np.isfinite(moments)).any():
            raise FewriskError(
                f"--time needs a value in every row, but {quoted(name)} has none in row "
                f"{cells.index[gaps][0]}; fill it in, or remove the row"
            )
        if moments.min() == moments.max():
            raise FewriskError(f"--time needs several times, but {quoted(name)} has only one")
        return cls(name, moments, dated)

    def later_periods(self, count: int) -> dict[str, Array]:
        """The later half of the rows, in up to `count` periods. Rows of one day stay together."""
        starts = np.quantile(self.moments, np.linspace(0.5, 1, count + 1)[:-1], method="higher")
        second = self.moments[self.moments > self.moments.min()].min()
        return self._periods(np.unique(np.maximum(starts, second)))

    def periods(self) -> dict[str, Array]:
        """All rows, by the shortest calendar period that holds enough of them."""
        count = int(np.clip(len(self.moments) // _FEWEST_ROWS, 2, _MOST_PERIODS))
        if self.dated:
            days = pd.to_datetime(self.moments, unit="D")
            for length in _CALENDAR:
                codes, names = days.to_period(length).factorize(sort=True)
                if 2 <= len(names) <= count:
                    if length == "W":  # pandas would spell out both ends.
                        names = names.start_time.strftime("week of %Y-%m-%d")
                    return {str(name): np.flatnonzero(codes == at) for at, name in enumerate(names)}
        starts = np.unique(self.moments)
        if len(starts) > count:
            starts = np.quantile(self.moments, np.arange(count) / count, method="higher")
        return self._periods(np.unique(starts))

    def _periods(self, starts: Array) -> dict[str, Array]:
        periods = {}
        for start, end in pairwise([*starts, np.inf]):
            rows = np.flatnonzero((self.moments >= start) & (self.moments < end))
            if self.moments[rows].max() == start:
                periods[self._text(start)] = rows
            elif start == self.moments.min() and end < np.inf:  # That is one patient's date.
                periods[f"before {self._text(end)}"] = rows
            else:
                periods[f"from {self._text(start)}"] = rows
        return periods

    def _text(self, moment: float) -> str:
        return f"{_EPOCH + moment * _DAY:%Y-%m-%d}" if self.dated else f"{moment:.15g}"
