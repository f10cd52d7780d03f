"""A table of any length as a model's input, a few megabytes at a time."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.schema import UNREADABLE, Column, Schema
from fewrisk.runtime.values import AT_LIMIT, fold, is_at_limit, quoted
from fewrisk.tables.block import Block
from fewrisk.tables.numbers import Marks, distinct_texts, plain_numbers, settle
from fewrisk.tables.options import AUTOMATIC, ReadOptions
from fewrisk.tables.source import Source, open_source
from fewrisk.tables.value_labels import for_scoring


@dataclass(frozen=True)
class Batch:
    """`notes` says, by position in the batch, which cell or fault spoils a row."""

    matrix: NDArray[np.float32]
    ids: pa.Array | None
    notes: dict[int, str]


@dataclass(frozen=True)
class _Coded:
    """A text column in the form that `Schema.encode` reads fastest."""

    positions: NDArray[np.integer]
    texts: list[str]

    def __len__(self) -> int:
        return len(self.positions)

    def factorize(self) -> tuple[NDArray[np.integer], NDArray[Any]]:
        return self.positions, np.array(self.texts, object)


class Batches:
    """Iterates once over a table's rows, in order. A row that cannot be read stays, as infinity."""

    def __init__(
        self,
        source: Source,
        schema: Schema,
        id_column: str | None,
        options: ReadOptions,
        pool: Executor,
    ) -> None:
        self._pool = pool
        self._at_limit: Counter[str] = Counter()
        self._source, self._schema, self._options = source, schema, options
        self._positions = find_columns(schema.names, source.names)
        self._id = None if id_column is None else find_columns([id_column], source.names)[0]
        self.id_name = None if self._id is None else source.names[self._id]
        used = {source.names[at] for at in self._positions}
        for name in source.names:
            if name.endswith(".1") and name[:-2] in used and name not in used:
                source.remarks.append(f"{quoted(name[:-2])} heads two columns; the first was used")

    @property
    def remarks(self) -> list[str]:
        """What the reader left out or chose, complete once the rows have been read."""
        limits = self._at_limit.items()
        counted = [f"{quoted(name)}: {AT_LIMIT} ({cells:,})" for name, cells in limits if cells]
        return self._source.remarks + counted

    def __iter__(self) -> Iterator[Batch]:
        return self._ahead(self._batches())

    def _ahead[T](self, items: Iterator[T]) -> Iterator[T]:
        """Work on the next item while this one is used: the libraries let go of Python's lock."""
        coming = self._pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = self._pool.submit(next, items, None)
            yield item

    def _batches(self) -> Iterator[Batch]:
        # With no id, a score is matched to its patient by place. A workbook's empty row is like a
        # blank line, and can be a patient only where no column is left to name one.
        is_text = self._source.separator is not None
        keep_empty = self._id is None and (
            is_text or len(self._source.names) == len(self._positions)
        )
        marks = None
        for block in self._ahead(self._source.blocks(scoring=True, keep_empty=keep_empty)):
            is_first = marks is None
            marks = marks or Marks.of(block.cells, self._source.separator, self._options.decimal)
            batch, faults = self._encode(block, marks)
            if is_first and (
                len(faults) > max(10, len(block) / 2) or len(faults) == len(block) > 1
            ):
                raise FewriskError(faults[min(faults)])  # The file is at fault, and not a row.
            yield batch
        if marks is None:
            raise FewriskError("the table has no rows of data")

    def _cells(self, block: Block, position: int, column: Column) -> pa.ChunkedArray:
        cells = block.cells.column(position)
        labels = self._source.value_labels.get(self._source.names[position])
        return for_scoring(cells, labels, column) if labels else cells

    def _encode(self, block: Block, marks: Marks) -> tuple[Batch, dict[int, str]]:
        columns: dict[str, Any] = {}
        faults = {}
        cells = list(
            map(partial(self._cells, block), self._positions, self._schema.columns, strict=True)
        )
        for column, texts in zip(self._schema.columns, cells, strict=True):
            if column.categories is None and (values := plain_numbers(texts, marks)) is not None:
                columns[column.name] = values
                continue
            positions, distinct = distinct_texts(texts)
            settled, unclear = settle(distinct, marks)
            columns[column.name] = _Coded(positions, settled)
            if column.categories is None:
                limits = [at for at, text in enumerate(settled) if is_at_limit(text, column.unit)]
                self._at_limit[column.name] += int(np.isin(positions, limits).sum())
                for at in np.flatnonzero(np.isin(positions, list(unclear))).tolist():
                    place = f"column {quoted(column.name)}, row {block.rows[at]}"
                    faults[at] = f"{place}: {unclear[positions[at]]}"
        for row, problem in block.problems.items():
            faults[int(np.searchsorted(block.rows, row))] = f"row {row} {problem}"

        matrix = self._schema.encode(columns)
        notes = self._schema.bad_cells(matrix, lambda row, at: cells[at][row].as_py())
        matrix[list(faults)] = UNREADABLE
        ids = None if self._id is None else block.cells.column(self._id).combine_chunks()
        return Batch(matrix, ids, notes | faults), faults


@contextmanager
def open_batches(
    path: StrPath, schema: Schema, *, id_column: str | None = None, options: ReadOptions = AUTOMATIC
) -> Iterator[Batches]:
    """Open a table for scoring. A column that the table lacks is refused at once."""
    required = list(schema.names)
    if id_column is not None and fold(id_column) not in map(fold, required):
        required.append(id_column)
    # One thread parses and one encodes. Both end before the file closes.
    with open_source(path, options, required) as source, ThreadPoolExecutor(2) as pool:
        yield Batches(source, schema, id_column, options, pool)
