"""Finding the header among titles, export details, group headings and units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import GAPS, TRUTH_WORDS, fold
from fewrisk.tables.block import Record, check_width, unique_names
from fewrisk.tables.numbers import is_number
from fewrisk.tables.options import ReadOptions
from fewrisk.tables.text import up_to

_HEAD_ROWS, _HEAD_CELLS = 100, 100_000
# Na and No can also be sodium and a number.
_NO_HEADINGS = (GAPS | set(TRUTH_WORDS)) - {"na", "no"}
_UNIT = re.compile(
    r"[(\[]\D.*[)\]]|[^\d<>]*[/%°].*|x?10.*/.*|y(?:ea)?rs?|months|weeks|days|h|hours|min|m?s|bpm"
    r"|mm ?hg|kpa|[kmμ]?g|[cm]?m|[mdf]?l|units?"
)


def head_of(records: Iterable[Record]) -> list[Record]:
    """The rows to judge by: fewer of a wide table's, but at least eight."""
    first = islice(records, _HEAD_ROWS)
    return list(up_to(_HEAD_CELLS, lambda record: min(len(record.cells), _HEAD_CELLS // 8), first))


def find_header(
    head: Sequence[Record], options: ReadOptions, expected: Sequence[str]
) -> tuple[list[str], int]:
    """The columns' names and the last row above the data, judged from the first records."""
    check_width(max((len(cells) for _, cells, _ in head), default=0))
    records = [(row, cells) for row, cells, _ in head if any(map(str.strip, cells))]
    if options.header_row and (not records or records[0][0] != options.header_row):
        raise FewriskError(f"row {options.header_row} is empty; check --header-row")
    if not records:
        raise FewriskError("the table is empty")
    sample = _Sample([tuple(map(fold, cells)) for _, cells in records])
    at = 0 if options.header_row else None if options.no_header else sample.header(expected)
    if at is None:
        row, cells = records[min(sample.data, default=0)]
        return [f"column_{n + 1}" for n in range(len(cells))], row - 1
    row, cells = records[at]
    if any(len(sample.rows[n]) > 0.8 * len(sample.rows[at]) for n in sample.data if n < at):
        raise FewriskError(  # Patients may stand above it.
            f"cannot tell whether row {row} is the header; "
            "name the header with --header-row, or pass --no-header"
        )
    has_units = at + 2 < len(records) and sample.is_units(at + 1)
    names = unique_names([re.sub(r"^'(.*)'$", r"\1", cell.strip()) for cell in cells])
    return names, records[at + has_units][0]


class _Sample:
    """The first rows. A heading is text that its column does not repeat; data has few of them."""

    def __init__(self, folded: list[tuple[str, ...]]) -> None:
        self.rows = rows = [{n: cell for n, cell in enumerate(row) if cell} for row in folded]
        # Joined files repeat their header, and that does not make it data.
        counts = Counter(pair for row in set(folded) for pair in enumerate(row))
        self.numbers = [{n for n, cell in row.items() if is_number(cell)} for row in rows]
        values = {pair for pair, count in counts.items() if count > 2 or pair[1] in _NO_HEADINGS}
        self.headings = [
            {n: cell for n, cell in row.items() - values if n not in numbers}
            for row, numbers in zip(rows, self.numbers, strict=True)
        ]
        wide = {at for at, row in enumerate(rows) if 2 * len(row) > len(rows[len(rows) // 2])}
        self.data = {at for at in wide if 2 * len(self.headings[at]) < len(rows[at])}
        self.possible = wide - self.data

    def header(self, expected: Sequence[str]) -> int | None:
        """The row that has the expected names, or else the most headings."""
        wanted = set(map(fold, expected))

        def rank(at: int) -> tuple[bool, int, int, bool, int]:
            headings, over_numbers = self.headings[at], self._heads_numbers(at)
            has_wanted = at in self.possible and set() < wanted <= set(self.rows[at].values())
            # Where cells are merged over two rows, the lower one has the columns' own names.
            is_merged = at > 0 and bool(headings.items() & self.headings[at - 1].items())
            words = len(set(headings.values())) + over_numbers
            return has_wanted, words, len(self.rows[at]), is_merged and over_numbers, -at

        best = max(range(len(self.rows)), key=rank)
        if best in self.possible or not self.data:
            return best
        # Headings can be numbers, as in `0,1,2,label`.
        return min(self.data) if self._heads_numbers(min(self.data)) else None

    def is_units(self, at: int) -> bool:
        row = self.rows[at]
        words = sum(bool(cell.strip("-")) for cell in row.values())  # A dash means "no unit".
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in self.headings[at].values())
        over_numbers = any(row.keys() & numbers for numbers in self.numbers[at + 1 : at + 6])
        is_text = len(row) > 1 and not self.numbers[at]
        return is_text and over_numbers and (not words or units > words / 2)

    def _heads_numbers(self, at: int) -> bool:
        """Whether this row has words above columns of numbers."""
        words = {n for n, cell in self.headings[at].items() if cell[0].isalpha()}
        return any(words & numbers for numbers in self.numbers[at + 1 : at + 6])
