"""Weka's ARFF."""

import re
from collections.abc import Iterator
from itertools import compress

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import quoted, read_number
from fewrisk.tables.block import Block, blocks_of, check_width, unique_names
from fewrisk.tables.records import line_records

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A quote opens only at the start of a value, so that the one in O'Brien hides no comment.
_STATEMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"[\s,]\{([^{}'\"]*)\}$")
_BETWEEN_COMMAS = re.compile(rf"(?:^|,)\s*+({_QUOTED}|[^,]*)")
_BETWEEN_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")


class Arff:
    """`weights` has, by row, those that the file gives. It is complete once the rows are read."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = enumerate(map(_statement, lines), 1)
        header, is_nominal = [], []
        for _, line in self._lines:
            if line.lower() == "@data":
                break
            if match := _ATTRIBUTE.match(line):
                header.append(_unquoted(match[1]))
                is_nominal.append(match[2].startswith("{"))
                check_width(len(header))
        self.names = unique_names(header)
        self.nominal = list(compress(self.names, is_nominal))
        self.weights: dict[int, float] = {}

    def __iter__(self) -> Iterator[Block]:
        return blocks_of(self.names, line_records(self._lines, self._cells))

    def _cells(self, row: int, line: str) -> list[str]:
        if line.startswith("{"):
            raise FewriskError("is sparse ARFF; save the table as dense ARFF or as CSV")
        if match := _WEIGHT.search(line):
            weight = read_number(match[1])
            if weight is None or not 0 <= weight < float("inf"):
                raise FewriskError(f"has the weight {quoted(match[1])}; write a number from 0 up")
            self.weights[row] = weight
            line = line[: match.start()]
        # Weka also splits at spaces and tabs, but other programs leave `East wing` unquoted.
        cells, width = _BETWEEN_COMMAS.findall(line), len(self.names)
        if len(cells) == width + 1 and not cells[-1].strip():
            cells.pop()
        elif len(cells) < width and ("\t" in line or len(cells) == 1):
            cells = _BETWEEN_SPACES.findall(line)
        if len(cells) != width:
            raise FewriskError(f"has {len(cells)} cells for {width} attributes; correct it")
        return [_unquoted(cell.strip()) for cell in cells]


def _statement(line: str) -> str:
    """The line without its comment."""
    return (_STATEMENT.findall(line)[0] if "%" in line else line).strip()


def _unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell
