"""A whole table as a DataFrame."""

from collections.abc import Collection, Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.values import GAPS, fold, quoted, read_number
from fewrisk.tables.block import Block, blanks, is_unnamed, joined
from fewrisk.tables.numbers import Marks, distinct_texts, plain_numbers, settle
from fewrisk.tables.options import (
    AUTOMATIC,
    MAX_BYTES,
    MAX_CELLS,
    MAX_ROWS,
    SPARE_BYTES,
    ReadOptions,
)
from fewrisk.tables.source import Source, open_source
from fewrisk.tables.value_labels import for_training

_CODE = r"^\s*(0\d+|9\d{15}|\d{17,})\s*$"  # A number would lose its first zero or last digits.
_MOST_PACKED = 500


def read_table(path: StrPath, options: ReadOptions = AUTOMATIC) -> pd.DataFrame:
    """The table in a file, indexed by the row numbers that an editor or spreadsheet shows.

    A column is numeric when every cell is a number or a gap. Any other stays text, and so do codes
    that a number would spoil, such as `007`.
    """
    with open_source(path, options) as source:
        table = whole_table(source)
        return to_frame(table, Marks.of(table.cells, source.separator, options.decimal), source)


def whole_table(source: Source) -> Block:
    blocks, rows, size = [], 0, 0
    for block in source.blocks():
        blocks.append(block)
        rows, size = rows + len(block), size + block.cells.nbytes
        if rows > MAX_ROWS or rows * block.cells.num_columns > MAX_CELLS or size > MAX_BYTES:
            raise FewriskError(
                f"the limits are {MAX_ROWS:,} rows, {MAX_CELLS:,} cells and {MAX_BYTES >> 30} GB, "
                "and this table is larger; use a sample of it"
            )
        if size > SPARE_BYTES + _MOST_PACKED * source.file_bytes:
            raise FewriskError(
                f"too large: it unpacks to over {_MOST_PACKED:,} times its size; "
                "remove columns of long text, or save the table as CSV"
            )
    if not blocks or not blocks[-1].cells.num_columns:
        raise FewriskError("the table has no rows of data")
    table = joined(blocks)
    if source.typed_by_hand and (repeats := _repeated_headers(table.cells)).any():
        source.remarks.append(f"left out the header's repeats, from row {table.rows[repeats][0]}")
        table = table.where(~repeats)
    # A spacer, or a margin with a few marks in it.
    unnamed = filter(is_unnamed, table.cells.column_names)
    cells = table.cells.drop_columns([n for n in unnamed if blanks(table.cells[n]).mean() >= 0.9])
    if labels := source.value_labels:
        named = zip(cells.column_names, cells.columns, strict=True)
        cells = pa.table({name: for_training(codes, labels.get(name, {})) for name, codes in named})
    return Block(cells, table.rows)


def _repeated_headers(cells: pa.Table) -> NDArray[np.bool_]:
    """Files joined end to end each bring their header, perhaps behind a byte-order mark."""
    repeats = np.ones(len(cells), bool)
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if repeats.any() and not is_unnamed(name):
            repeats &= pc.equal(pc.utf8_trim(column, " \ufeff"), name).fill_null(False).to_numpy()
    return repeats


def to_frame(
    table: Block, marks: Marks, source: Source, categorical: Collection[str] = ()
) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    codes = {*categorical, *_code_columns(table.cells)}
    for name, column in zip(table.cells.column_names, table.cells.columns, strict=True):
        values = None if name in codes else plain_numbers(column, marks)
        if values is None:
            values = _read_closely(name, column, table.rows, marks, is_code=name in codes)
        if values.dtype == np.float64 and (abs(values) < 2**53).all() and (values % 1 == 0).all():
            values = values.astype(np.int64)
        # Numbered categories would otherwise pass for measurements.
        is_numbered = name in source.nominal and values.dtype != object
        columns[name] = pd.Categorical(values) if is_numbered else values
    return pd.DataFrame(columns, index=pd.Index(table.rows, name="row"))


def _code_columns(cells: pa.Table) -> Iterator[str]:
    # One call for all columns, because each call compiles the pattern anew.
    names = [field.name for field in cells.schema if not pa.types.is_floating(field.type)]
    parts = [part.cast(pa.string()) for name in names for part in cells[name].chunks]
    found = pc.match_substring_regex(pa.chunked_array(parts, pa.string()), _CODE).fill_null(False)
    return compress(names, found.to_numpy().reshape(len(names), len(cells)).any(axis=1))


def _read_closely(
    name: str, column: pa.ChunkedArray, rows: NDArray[np.int64], marks: Marks, *, is_code: bool
) -> NDArray[Any]:
    positions, texts = distinct_texts(column)
    texts, unclear = settle(texts, marks)
    numbers = [read_number(text) for text in texts]
    readable = sum(number is not None for number in numbers)
    if unclear and not is_code and readable + len(unclear) > len(texts) / 2:
        at = min(unclear)
        raise FewriskError(f"column {quoted(name)}, row {rows[positions == at][0]}: {unclear[at]}")
    if readable == len(texts) and not is_code:
        return np.asarray(np.array(numbers, np.float64)[positions])
    kept = [None if fold(text) in GAPS else text.strip() for text in texts]
    return np.asarray(np.array(kept, object)[positions])
