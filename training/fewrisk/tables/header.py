"""Finding the header among titles, export details, group headings and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import GAPS, TRUTH_WORDS, fold, parse_number
from fewrisk.tables.block import check_width, unique_names
from fewrisk.tables.options import ReadOptions

HEAD_ROWS = 100
HEAD_CELLS = 100_000

Record = tuple[int, Sequence[str]]  # A row's number, and its cells.

# Na and No can also be sodium and a number.
_NO_HEADINGS = (GAPS | set(TRUTH_WORDS)) - {"na", "no"}
_UNIT = re.compile(
    r"[(\[]\D.*[)\]]|[^\d<>]*[/%°].*|x?10.*/.*|y(?:ea)?rs?|months|weeks|days|h|hours|min|m?s|bpm"
    r"|mm ?hg|kpa|[kmμ]?g|[cm]?m|[mdf]?l|units?"
)


@dataclass(frozen=True)
class Header:
    """`width` counts up to the last heading that is not empty. Data follow `last_row`."""

    names: list[str]
    width: int
    last_row: int


def is_number(folded: str) -> bool:
    return parse_number(folded, ".") is not None


def find_header(head: Sequence[Record], options: ReadOptions, expected: Sequence[str]) -> Header:
    """The header of a table, judged from its first records and the names `expected` in it."""
    check_width(max((len(cells) for _, cells in head), default=0))
    records = [(row, cells) for row, cells in head if any(map(str.strip, cells))]
    if options.header_row is not None:
        records = [record for record in records if record[0] >= options.header_row]
        if not records or records[0][0] != options.header_row:
            raise FewriskError(f"row {options.header_row} is empty; check --header-row")
    if not records:
        raise FewriskError("the table is empty")
    sample = _Sample([[fold(cell) for cell in cells] for _, cells in records], expected)
    at = 0 if options.header_row else None if options.no_header else sample.header_position()
    if at is None:
        first = sample.first_data_position()
        width = len(records[first][1])
        return Header([f"column_{n + 1}" for n in range(width)], width, records[first][0] - 1)
    row, cells = records[at]
    if not options.header_row and sample.is_doubtful(at):
        raise FewriskError(
            f"cannot tell whether row {row} is the header; "
            "name the header with --header-row, or pass --no-header"
        )
    width = max(n for n, cell in enumerate(cells) if cell.strip()) + 1
    has_units = at + 2 < len(records) and sample.is_units(at + 1)
    names = unique_names([_unquoted(cell.strip()) for cell in cells])
    return Header(names, width, records[at + 1][0] if has_units else row)


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == "'" else name


class _Sample:
    """The first rows as folded text. A heading is text that its column does not repeat."""

    def __init__(self, rows: list[list[str]], expected: Sequence[str]) -> None:
        self.rows, self.expected = rows, set(map(fold, expected))
        # Joined files repeat their header, and that does not make it data.
        distinct = dict.fromkeys(map(tuple, rows))
        counts = [Counter(column) for column in zip_longest(*distinct, fillvalue="")]
        self.numbers = [{at for at, cell in enumerate(row) if is_number(cell)} for row in rows]
        self.filled = [{at for at, cell in enumerate(row) if cell} for row in rows]
        self.values = [
            numbers | {at for at in filled if row[at] in _NO_HEADINGS or counts[at][row[at]] > 2}
            for row, numbers, filled in zip(rows, self.numbers, self.filled, strict=True)
        ]

    def header_position(self) -> int | None:
        best = max(range(len(self.rows)), key=lambda at: (self._is_expected(at), self._rank(at)))
        if best + 1 < len(self.rows) and self._continues(best):
            best += 1
        first = self.first_data_position()
        if not self._is_data(first) or (self._is_wide(best) and not self._is_data(best)):
            return best
        # Headings can be numbers, as in `0,1,2,label`.
        return first if self._heads_numbers(first) else None

    def first_data_position(self) -> int:
        return next((at for at in range(len(self.rows)) if self._is_data(at)), 0)

    def is_doubtful(self, header: int) -> bool:
        """Whether taking this row as the header would lose rows that look like patients."""
        size = 0.8 * len(self.filled[header])
        return any(self._is_data(at) and len(self.filled[at]) > size for at in range(header))

    def is_units(self, at: int) -> bool:
        cells = [self.rows[at][column] for column in self.filled[at]]
        words = [cell for cell in cells if cell.strip("-")]  # A dash stands for "no unit".
        own = self.filled[at] - self.values[at]  # Above other Ms, an M is no metre.
        units = sum(bool(_UNIT.fullmatch(self.rows[at][column])) for column in own)
        over_numbers = any(self.filled[at] & numbers for numbers in self.numbers[at + 1 : at + 6])
        is_text = len(cells) > 1 and not self.numbers[at]
        return is_text and over_numbers and (not words or units > len(words) / 2)

    def _is_expected(self, at: int) -> bool:
        return (
            bool(self.expected)
            and self.expected <= set(self.rows[at])
            and self._is_wide(at)
            and not self._is_data(at)
        )

    def _rank(self, at: int) -> tuple[int, int, int]:
        headings = {self.rows[at][column] for column in self.filled[at] - self.values[at]}
        return len(headings) + self._heads_numbers(at), len(self.filled[at]), -at

    def _continues(self, at: int) -> bool:
        """Whether the next row is the lower half of this header, with some cells spanning both."""
        upper, lower = self.rows[at : at + 2]
        shared = (self.filled[at] - self.values[at]) & self.filled[at + 1]
        spanning = any(upper[column] == lower[column] for column in shared)
        return spanning and self._rank(at + 1)[:2] == self._rank(at)[:2]

    def _is_wide(self, at: int) -> bool:
        return len(self.filled[at]) > len(self.filled[len(self.rows) // 2]) / 2

    def _is_data(self, at: int) -> bool:
        return self._is_wide(at) and len(self.values[at]) > len(self.filled[at]) / 2

    def _heads_numbers(self, at: int) -> bool:
        """Whether this row has words above columns of numbers."""
        words = {n for n in self.filled[at] - self.values[at] if self.rows[at][n][0].isalpha()}
        return any(words & numbers for numbers in self.numbers[at + 1 : at + 6])
