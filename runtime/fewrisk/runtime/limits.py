"""The checks on single values. The graph makes them; the runtime repeats them to name a column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.column import Column

Values = NDArray[Any]  # Encoded rows [N, columns]. NaN, a gap, fails every comparison.
Cells = NDArray[np.bool_]  # [N, columns]
Range = tuple[float, float]

_UNBOUNDED = (-np.inf, np.inf)


class Limits:
    """`ranges` has each column's accepted values: for a category, its first and last code."""

    def __init__(self, columns: Sequence[Column], ranges: Sequence[Range]) -> None:
        self.is_category = np.array([column.categories is not None for column in columns])
        self.required = np.array([column.required for column in columns])
        self._accepted = _ends(ranges)
        self._valid = _ends([column.valid or _UNBOUNDED for column in columns])
        self._critical = _ends([column.critical or _UNBOUNDED for column in columns])
        # Row k has each column's k-th missing-value code. A category's are gone once it is encoded.
        codes = [() if column.categories else column.missing_codes for column in columns]
        self._codes = np.full((max(map(len, codes)), len(columns)), np.nan, np.float32)
        for at, own in enumerate(codes):
            self._codes[: len(own), at] = own

    def edges(self) -> NDArray[np.float32]:
        """Down each column, values among which are all those where a check's answer changes."""
        last_code = np.where(self.is_category, self._accepted[1], 0)
        codes = np.minimum.outer(np.arange(last_code.max() + 1, dtype=np.float32), last_code)
        infinities = _ends([_UNBOUNDED] * len(last_code))
        return np.vstack([self._accepted, self._valid, self._critical, infinities, codes])

    def with_codes_as_gaps(self, values: Values) -> Values:
        for codes in self._codes:
            values = np.where(values == codes, np.nan, values)
        return values

    def out_of_range(self, values: Values) -> Cells:
        outside: Cells = _outside(values, self._accepted) & ~self.is_category
        return outside

    def unseen_category(self, values: Values) -> Cells:
        fractional: Cells = values > np.floor(values)
        unseen: Cells = (_outside(values, self._accepted) | fractional) & self.is_category
        return unseen

    def invalid_value(self, values: Values) -> Cells:
        infinite: Cells = np.isinf(values)
        return infinite | _outside(values, self._valid)

    def critical_value(self, values: Values) -> Cells:
        """A value that cannot be true is an error, and no emergency."""
        return _outside(values, self._critical) & ~self.invalid_value(values)


def _ends(ranges: Sequence[Range]) -> NDArray[np.float32]:
    """The low and the high ends [2, columns], rounded as the values are."""
    with np.errstate(over="ignore"):
        return np.array(ranges, np.float32).T


def _outside(values: Values, ends: NDArray[np.float32]) -> Cells:
    low, high = ends
    outside: Cells = (values < low) | (values > high)
    return outside
