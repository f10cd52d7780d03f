"""The columns that a model takes, and their encoding as float32.

A gap or a missing-value code becomes NaN, a category its index, an unseen category -1 and an
unreadable number infinity.
No cell raises an error here: the graph answers `unsure` for its row, and the other rows go on.
"""

import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.column import Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.values import (
    DASHES,
    category_key,
    exact_key,
    number_text,
    quoted,
    read_measurement,
    read_number,
    truth_letters,
)

__all__ = ["MAX_COLUMNS", "UNREADABLE", "UNSEEN", "Column", "Schema"]

MAX_COLUMNS = 100_000
UNSEEN = -1.0
UNREADABLE = math.inf

_NUMBER_TYPES = frozenset({float, int, np.float64, np.float32, np.int64})
_MOST_NOTES = 3
_SPARE_SPELLINGS = 256
_LONGEST_REMEMBERED = 100


class _Codes(dict[object, float]):
    """Maps any cell of one column to its code, and remembers a bounded number of spellings.

    Threads may share it: they can only ever store the same code under the same spelling.
    """

    def __init__(self, column: Column) -> None:
        self.numeric, self.unit = column.categories is None, column.unit
        self.landmarks = (*(column.critical or ()), *column.missing_codes)
        self.key = exact_key if column.exact else category_key
        known = ("0", "1") if column.flag else column.categories or ()
        keys = [self.key(category) or "" for category in known]
        self.letters = truth_letters(column.name, keys) if keys and not column.exact else {}
        self.indices = {self.letters.get(key, key): float(at) for at, key in enumerate(keys)}
        self.only_as_codes: dict[str, float] = {}
        self.unlisted = UNREADABLE if self.numeric else UNSEEN
        if column.other:
            self.unlisted = self.indices[keys.pop()]
        if all(read_number(key) is not None for key in keys):
            self.indices = dict.fromkeys(DASHES, math.nan) | self.indices
        aliases = {self.key(code) or "": self.read(category) for code, category in column.aliases}
        # Where a file has 1 for No, the number 1 is that code and no longer a way to write Yes.
        worded = {
            key for key, level in zip(keys, known, strict=False) if read_number(level) is None
        }
        if any(key in worded and index != self.indices.get(key) for key, index in aliases.items()):
            self.only_as_codes = {key: aliases.get(key, UNSEEN) for key in worded}
        self.indices = aliases | self.indices
        if not self.numeric:
            self.indices |= {number_text(code): math.nan for code in column.missing_codes}
        self.room = 2 * len(self.indices) + _SPARE_SPELLINGS

    def read(self, cell: object) -> float:
        if self.unit and isinstance(cell, np.timedelta64):
            cell = cell.astype("m8[us]").item()
        number = read_measurement(cell, self.unit, self.landmarks) if self.numeric else None
        if number is not None:
            return number
        key = self.key(cell)
        if key is None:
            return math.nan
        if key in self.only_as_codes and read_number(cell) is not None:
            return self.only_as_codes[key]
        return self.indices.get(self.letters.get(key, key), self.unlisted)

    def __missing__(self, cell: object) -> float:
        code = self.read(cell)
        if isinstance(cell, str):
            lasting = len(cell) <= _LONGEST_REMEMBERED
        else:
            # NaN never equals itself, and True equals 1 although only 1 is a measurement.
            lasting = cell is None or (code >= 0 and not (self.numeric or self.only_as_codes))
        if lasting and len(self) < self.room:
            self[cell] = code
        return code

    def encode_cells(self, cells: Sequence[Any]) -> NDArray[np.float32]:
        as_is = _NUMBER_TYPES if self.numeric else ()
        try:
            codes = array("f", [cell if type(cell) in as_is else self[cell] for cell in cells])
        except TypeError, OverflowError:  # A list in a cell, or an integer of 400 digits.
            codes = array("f", map(self.read, cells))
        return np.asarray(codes)

    def encode(self, cells: Any) -> NDArray[Any]:
        """A whole column, reading each distinct value once where the container can find them."""
        kind = getattr(getattr(cells, "dtype", None), "kind", "O")
        if self.numeric and kind in "fiu":
            if hasattr(cells, "isna"):
                return np.asarray(cells.to_numpy(dtype=np.float32, na_value=np.nan))
            if isinstance(cells, np.ma.MaskedArray):
                return np.ma.filled(cells.astype(np.float32), np.nan)
            return np.asarray(cells)
        if kind == "m":  # Turned into a list, an array of nanoseconds would give bare numbers.
            return self.encode_cells(list(cells))
        if hasattr(cells, "factorize"):
            try:
                positions, distinct = cells.factorize()
            except TypeError, OverflowError:
                return self.encode_cells(list(cells))
            codes = self.encode_cells([*np.asarray(distinct), None])  # A gap has position -1.
            return np.asarray(codes.take(positions))
        if type(cells) is np.ndarray and kind in "fiub":
            distinct, positions = np.unique(cells, return_inverse=True)
            return np.asarray(self.encode_cells(list(distinct))[positions])
        return self.encode_cells(cells.tolist() if isinstance(cells, np.ndarray) else list(cells))


@dataclass(frozen=True)
class Schema:
    """A model's input columns, in the order of its feature vector."""

    columns: tuple[Column, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each column whose unit the dictionary states."""
        return {column.name: column.display_unit for column in self.columns if column.display_unit}

    def encode(self, columns: Any) -> NDArray[np.float32]:
        """A DataFrame, or any mapping from name to values, as float32 [N, d]."""
        if not hasattr(columns, "keys"):
            raise FewriskError(
                "columns are matched by name, so pass a DataFrame or a dict of columns, "
                f"not {type(columns).__name__}"
            )
        present = list(columns.keys())
        positions = find_columns(self.names, present)
        with np.errstate(over="ignore"):
            if hasattr(columns, "iloc") and columns.ndim == 2:
                return self._encode_frame(columns, positions)
            return self._encode_columns([columns[present[position]] for position in positions])

    def encode_row(self, row: Mapping[str, Any]) -> NDArray[np.float32]:
        """One mapping from name to value as float32 [1, d]."""
        try:
            # Other mappings may invent a value for a name that they lack, as a defaultdict does.
            cells = self._pick_exact(row) if type(row) is dict else None
        except KeyError:
            cells = None
        if cells is None:
            cells = self._picker(tuple(row.keys()))(row)
        try:
            codes = array(
                "f",
                [
                    cell if type(cell) in as_is else known[cell]
                    for cell, (as_is, known) in zip(cells, self._readers, strict=False)
                ],
            )
        except TypeError, OverflowError:
            codes = array("f", map(_Codes.read, self._codes, cells, strict=True))
        for at, missing_codes in self._missing_codes:
            if codes[at] in missing_codes:
                codes[at] = math.nan
        return np.ndarray((1, len(codes)), np.float32, codes)

    def bad_cells(
        self, matrix: NDArray[np.float32], cell: Callable[[int, int], object]
    ) -> dict[int, str]:
        """For each row of an encoded matrix, its unreadable numbers and unseen categories in words.

        `cell` gives the user's own value at a row and column of the matrix.
        """
        bad = np.isinf(matrix) | (matrix == self._unseen)
        found: dict[int, list[str]] = {}
        for place in np.flatnonzero(bad).tolist():
            row, at = divmod(place, len(self.columns))
            if len(notes := found.setdefault(row, [])) < _MOST_NOTES:
                column = self.columns[at]
                kind = "usable number" if column.categories is None else "known category"
                notes.append(f"{column.name}: {quoted(cell(row, at))} is not a {kind}")
        return {row: "; ".join(notes) for row, notes in found.items()}

    def to_json(self) -> list[dict[str, Any]]:
        return [column.to_json() for column in self.columns]

    @classmethod
    def from_json(cls, entries: object) -> Schema:
        if not isinstance(entries, list) or not 0 < len(entries) <= MAX_COLUMNS:
            raise FewriskError(f"a model's schema must list 1 to {MAX_COLUMNS:,} columns")
        schema = cls(tuple(map(Column.from_json, entries)))
        if len(set(schema.names)) < len(entries):
            raise FewriskError("a model's schema must not name a column twice")
        return schema

    def __reduce__(self) -> tuple[type[Schema], tuple[tuple[Column, ...]]]:
        return Schema, (self.columns,)  # Copies start with empty caches.

    def _encode_frame(self, frame: Any, positions: list[int]) -> NDArray[np.float32]:
        # Number columns move as one block: a gene table has thousands, and a Series is slow.
        kinds = [dtype.kind for dtype in frame.dtypes]
        numbers = {
            at: position
            for at, position in enumerate(positions)
            if self.columns[at].categories is None and kinds[position] in "fiu"
        }
        block = frame.iloc[:, list(numbers.values())].to_numpy(dtype=np.float32, na_value=np.nan)
        moved = dict(zip(numbers, block.T, strict=True))
        return self._encode_columns(
            [
                moved[at] if at in moved else frame.iloc[:, position]
                for at, position in enumerate(positions)
            ]
        )

    def _encode_columns(self, columns: list[Any]) -> NDArray[np.float32]:
        for name, cells in zip(self.names, columns, strict=True):
            scalar = isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__")
            if scalar or getattr(cells, "ndim", 1) != 1:
                raise FewriskError(f"column {quoted(name)} must be a list with one value a row")
            if len(cells) != len(columns[0]):
                raise FewriskError(
                    f"columns must be equally long, but {quoted(name)} has {len(cells)} values "
                    f"and {quoted(self.names[0])} has {len(columns[0])}"
                )
        encoded = [known.encode(cells) for known, cells in zip(self._codes, columns, strict=True)]
        matrix = np.empty((len(columns[0]), len(columns)), np.float32)
        # Turning columns into rows is several times faster inside the cache. With a power of two,
        # the columns would all compete for the same few places in it.
        step = 4000
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            matrix[rows] = np.array([codes[rows] for codes in encoded], np.float32).T
        for at, missing_codes in self._missing_codes:
            matrix[np.isin(matrix[:, at], missing_codes), at] = np.nan
        return matrix

    @cached_property
    def _missing_codes(self) -> list[tuple[int, list[float]]]:
        """The number columns that have any, with the codes rounded as the graph sees them."""
        return [
            (at, array("f", column.missing_codes).tolist())
            for at, column in enumerate(self.columns)
            if column.missing_codes and column.categories is None
        ]

    @cached_property
    def _unseen(self) -> NDArray[np.float32]:
        codes = [math.nan if column.categories is None else UNSEEN for column in self.columns]
        return np.array(codes, np.float32)

    @cached_property
    def _codes(self) -> list[_Codes]:
        return [_Codes(column) for column in self.columns]

    @cached_property
    def _readers(self) -> list[tuple[frozenset[type], _Codes]]:
        return [(_NUMBER_TYPES if known.numeric else frozenset(), known) for known in self._codes]

    @cached_property
    def _pick_exact(self) -> Callable[[Any], Sequence[Any]]:
        return _pick(self.names)

    @cached_property
    def _picker(self) -> Callable[[tuple[object, ...]], Callable[[Any], Sequence[Any]]]:
        names = self.names
        return lru_cache(8)(lambda keys: _pick([keys[at] for at in find_columns(names, keys)]))


def _pick(keys: Sequence[object]) -> Callable[[Any], Sequence[Any]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],)
