"""A run of a file's rows, in the one form that every format is turned into."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import MAX_COLUMNS
from fewrisk.tables.text import up_to

CELLS_PER_BLOCK = 500_000


@dataclass(frozen=True)
class Block:
    """`cells` is text, null where empty; only Parquet also gives columns of numbers.

    `rows` numbers the rows as an editor or a spreadsheet does. `problems` says, by that number,
    why a row's cells cannot be trusted.
    """

    cells: pa.Table
    rows: NDArray[np.int64]
    problems: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def slice(self, start: int, stop: int | None = None) -> Block:
        return self._part(self.cells[start:stop], self.rows[start:stop])

    def where(self, keep: NDArray[np.bool_]) -> Block:
        return self if keep.all() else self._part(self.cells.filter(keep), self.rows[keep])

    def empty_rows(self) -> NDArray[np.bool_]:
        empty = np.ones(len(self), bool)
        for column in self.cells.itercolumns():
            if empty.any():
                empty &= blanks(column)
        return empty

    def _part(self, cells: pa.Table, rows: NDArray[np.int64]) -> Block:
        kept = np.intersect1d(list(self.problems), rows).tolist() if self.problems else []
        return Block(cells, rows, {row: self.problems[row] for row in kept})


class Record(NamedTuple):
    row: int
    cells: Sequence[str]
    problem: str = ""


def blocks_of(names: Sequence[str], records: Iterator[Record]) -> Iterator[Block]:
    """Records that are too short are padded, and those too long are cut. `names` may grow."""

    def size(record: Record) -> int:
        return max(1, len(names), sum(map(len, record.cells)) // 8)

    while part := list(up_to(CELLS_PER_BLOCK, size, records)):
        rows, cells, problems = zip(*part, strict=True)
        columns = islice(zip_longest(names, *cells), len(names))
        arrays = [pa.array([cell or None for cell in each[1:]], pa.string()) for each in columns]
        faulty = dict(compress(zip(rows, problems, strict=True), problems))
        yield Block(pa.table(arrays, names=list(names)), np.array(rows, np.int64), faulty)


def joined(blocks: Sequence[Block]) -> Block:
    return Block(
        pa.concat_tables([block.cells for block in blocks], promote_options="default"),
        np.concatenate([block.rows for block in blocks]),
        {row: problem for block in blocks for row, problem in block.problems.items()},
    )


def blanks(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.utf8_is_space(column.cast(pa.string())).fill_null(True))


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise FewriskError(f"the limit is {MAX_COLUMNS:,} columns, but there are {width:,}")


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"Unnamed: \d+", name))


def unique_names(header: Sequence[str]) -> list[str]:
    """Names for empty and repeated headings: those pandas gives, so that its frames match too."""
    check_width(len(header))
    wanted = [" ".join(name.split()) or f"Unnamed: {at}" for at, name in enumerate(header)]
    taken = set(wanted)
    repeats: Counter[str] = Counter()
    names = []
    for name in wanted:
        unique = name
        while repeats[name] and unique in taken:
            unique = f"{name}.{repeats[name]}"
            repeats[name] += unique in taken
        repeats[name] += 1
        taken.add(unique)
        names.append(unique)
    return names
