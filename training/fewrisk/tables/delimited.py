"""CSV and its kin.

Arrow parses each chunk. One with a ragged row or a quoted line break goes through the csv module
instead, which is slower but keeps each row in its place and knows its number.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import MAX_LINE_LENGTH
from fewrisk.runtime.values import fold
from fewrisk.tables.block import Block, Record, blocks_of, is_unnamed, unique_names
from fewrisk.tables.header import find_header, head_of
from fewrisk.tables.numbers import is_number
from fewrisk.tables.options import MAX_EMPTY_ROWS, TOO_EMPTY, ReadOptions
from fewrisk.tables.text import MOST_LINES_A_CELL, first_lines, lines_of, next_chunk

_SEPARATORS = "\t;|,"  # The comma loses a tie, since it may be a decimal mark.
_UNCLOSED = "opens a quote that is never closed; close or remove it"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


class Delimited:
    """Each iteration reads the rows anew."""

    def __init__(self, text: IO[str], options: ReadOptions, expected: Sequence[str]) -> None:
        declared = re.fullmatch(r'"?sep=(.)"?\1*\n', next(lines_of(text), ""), re.ASCII)
        top = max(1 + bool(declared), options.header_row or 1)
        lines = list(first_lines(lines_of(text, top - 1)))
        self.separator = options.separator or (
            declared[1] if declared else _likely_separator(lines, expected)
        )
        head = head_of(_records(deque(lines), top, self.separator))
        self.names, header_row = find_header(head, options, expected)
        starts = (record.row for record in _records(deque(lines), top, self.separator))
        self._text, self._top = text, next((n for n in starts if n > header_row), top + len(lines))
        below = [cells for row, cells, _ in head if row > header_row and len(cells) > 1]
        like_r = self.separator != "," or lines[max(0, header_row - top)].startswith('"')
        if _have_row_names(below, len(self.names), like_r):
            self.names = unique_names(["", *self.names])
        # Some programs end each line with a separator, in the header only or everywhere but there.
        named = max((n for n, name in enumerate(self.names, 1) if not is_unnamed(name)), default=1)
        [(usual, count)] = Counter(map(len, below)).most_common(1) or [(0, 0)]
        self._width = usual if usual >= named and count > len(below) / 2 else len(self.names)
        self._widths = {self._width, named, len(self.names)}
        # A lone row that ends so may have shifted, unless the last column is never empty.
        if all("".join(cells[named - 1 : named]).strip() for cells in below):
            self._widths.add(named + 1)

    def __iter__(self) -> Iterator[Block]:
        top, lines, queue = self._top, lines_of(self._text, self._top - 1), deque[str]()
        while chunk := next_chunk([*queue, next(lines, "")], self._text):
            if len(chunk) > MAX_EMPTY_ROWS and chunk.isspace():
                raise FewriskError(TOO_EMPTY)
            data = chunk.encode(errors="replace")
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            # In a single column, a blank line is an empty cell.
            rows = top + np.flatnonzero((np.diff(ends, prepend=-1) > 1) | (len(self.names) == 1))
            if (cells := self._parse_regular(data, len(rows))) is not None:
                yield Block(cells, rows)
                queue.clear()
            else:
                # A quoted cell may end in the lines below. Those left over start the next chunk.
                below = list(first_lines(lines))
                queue = deque([*io.StringIO(chunk), *below])
                yield from blocks_of(self.names, self._parse_carefully(queue, top, len(below)))
                top += len(below) - len(queue)
            top += len(ends)

    def _parse_regular(self, data: bytes, count: int) -> pa.Table | None:
        """The chunk's cells, if each of its lines is blank or one whole row."""
        if self.separator == " ":
            return None
        types = dict.fromkeys(map(str, range(self._width)), pa.string())
        try:
            cells = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(
                    column_names=list(types), use_threads=False, block_size=len(data) + 1
                ),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(
                    column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        names, columns = self.names, cells.columns
        if len(cells) != count or any(extra.null_count < count for extra in columns[len(names) :]):
            return None
        if count and (columns[-1][-1].as_py() or "").endswith("\n"):  # Its quote is still open.
            return None
        columns += [pa.nulls(count, pa.string())] * (len(names) - len(columns))
        return pa.table(columns[: len(names)], names=names)

    def _parse_carefully(self, lines: deque[str], top: int, spare: int) -> Iterator[Record]:
        width = len(self.names)
        for row, cells, problem in _records(lines, top, self.separator, self._widths, spare):
            is_filled = any(map(str.strip, cells))
            if is_filled and (len(cells) not in self._widths or any(map(str.strip, cells[width:]))):
                problem = problem or (
                    f"has {len(cells)} cell{'s' * (len(cells) > 1)} where the header has {width}; "
                    "correct it, or check --separator and --header-row"
                )
            if is_filled or len(cells) > 1 or width == 1:
                yield Record(row, cells[:width], problem)


def _records(
    lines: deque[str], row: int, separator: str, widths: Collection[int] = (), spare: int = 0
) -> Iterator[Record]:
    """Takes rows from `lines`, the first of which is `row`, until no more than `spare` are left.

    A quoted line break must leave one of `widths` cells, if they are known.
    """
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    while len(lines) > spare:
        line = lines[0].strip() + "\n" if separator == " " else lines[0]
        cells, problem, length = next(read([line])), "", 1
        if cells and cells[-1].endswith("\n"):
            # A stray quote must cost one row, and not swallow the patients below it.
            problem, reader = _UNCLOSED, read(islice(lines, MOST_LINES_A_CELL), strict=True)
            with suppress(csv.Error):
                whole, last = next(reader), lines[reader.line_num - 1]
                swallows = _both_rows(line.split(separator), last.split(separator), len(whole))
                if not widths or (len(whole) in widths and not swallows):
                    cells, problem, length = whole, "", reader.line_num
        yield Record(row, cells, problem)
        for _ in range(length):
            lines.popleft()
        row += length


def _likely_separator(lines: list[str], expected: Sequence[str]) -> str:
    """The one that splits the most rows into equally many cells."""
    agreement = {}
    for separator in _SEPARATORS + " ":
        head = head_of(_records(deque(lines), 1, separator))
        widths = Counter(len(record.cells) for record in head)
        rows, width = max(((n, width) for width, n in widths.items() if width > 1), default=(0, 1))
        agreement[separator] = rows, width > 2
    best = max(_SEPARATORS, key=agreement.__getitem__)
    is_lone = len(expected) == 1 and fold("".join(lines[:1])) == fold(expected[0])
    if is_lone and best == "," and not agreement[best][1]:
        return ";"  # A single column, whose commas are decimal marks.
    if agreement[best][0] <= 1 and width > 2 and rows > max(1, 0.9 * widths.total()):
        return " "  # Words have spaces too, so only where nothing else splits the rows.
    return best if agreement[best][0] else ","


def _have_row_names(rows: list[Sequence[str]], headings: int, like_r: bool) -> bool:
    """R starts each row with a name, and no heading. A decimal comma also adds a cell to each."""
    names = [cells[0] for cells in rows if len(cells) == headings + 1 and cells[-1].strip()]
    is_counted = names[:10] == [str(n) for n in range(1, 11)]
    return len(set(names)) > max(1, 0.9 * len(rows)) and (like_r or is_counted)


def _both_rows(first: list[str], last: list[str], width: int) -> bool:
    """Whether the two ends of a quoted cell are really whole rows, as with ditto marks."""
    pairs = zip(map(fold, first), map(fold, last), strict=True)
    return len(first) == len(last) == width and sum(all(map(is_number, p)) for p in pairs) >= 2
