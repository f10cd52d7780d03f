"""Formats that name their own columns and hold nothing but rows: Parquet, ARFF and JSON lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import IO

import numpy as np
import pyarrow as pa

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import parse_line
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.values import fold
from fewrisk.tables.block import CELLS_PER_BLOCK, Block, block_of_rows, check_width, unique_names
from fewrisk.tables.numbers import typed_text
from fewrisk.tables.text import CHUNK, Lines

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_ARFF_CELL = re.compile(rf"(?:^|,)\s*+({_QUOTED}|[^,]*)")


def parquet_blocks(stream: IO[bytes]) -> tuple[list[str], Iterator[Block]]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
    # pandas stores a frame's unnamed index under a name of its own.
    names = unique_names(
        [re.sub(r"^__index_level_\d+__$", "", name) for name in file.schema_arrow.names]
    )

    def blocks() -> Iterator[Block]:
        done = 0
        size = max(256, CELLS_PER_BLOCK // max(1, len(names)))
        for batch in file.iter_batches(size, use_threads=False):
            cells = pa.table([_numbers_or_text(column) for column in batch.columns], names=names)
            yield Block(cells, np.arange(len(batch)) + done + 1)
            done += len(batch)

    return names, blocks()


def _numbers_or_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64()):
        return column
    if pa.types.is_decimal(column.type) and column.type.scale:
        return column.cast(pa.string()).cast(pa.float64())
    if not pa.types.is_duration(column.type):  # Arrow would write its count without its unit.
        with suppress(pa.ArrowException):  # Lists, structures, or bytes that are no text.
            return column.cast(pa.string())
    return pa.array([typed_text(cell) or None for cell in column.to_pylist()], pa.string())


def arff_blocks(lines: Lines) -> tuple[list[str], list[str], Iterator[Block]]:
    """The names, those of them that are declared nominal, and the rows."""
    header, kinds = [], []
    for line in lines:
        if line.strip().lower() == "@data":
            break
        if match := _ATTRIBUTE.match(line.strip()):
            header.append(_arff_text(match[1]))
            kinds.append(match[2])
            check_width(len(header))
    names = unique_names(header)

    def parse(line: str) -> list[str]:
        if line.startswith("{"):
            raise FewriskError("is sparse ARFF; save the table as dense ARFF or as CSV")
        cells = [_arff_text(cell.strip()) for cell in _ARFF_CELL.findall(line)]
        if len(cells) != len(names):
            raise FewriskError(f"has {len(cells)} cells for {len(names)} attributes; correct it")
        return cells

    nominal = [name for name, kind in zip(names, kinds, strict=True) if kind.startswith("{")]
    return names, nominal, _line_blocks(lines, names, parse, comment="%")


def _arff_text(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell


def json_blocks(lines: Lines, required: Sequence[str]) -> Iterator[Block]:
    """A key that a line lacks is a gap, unless it is `required`. Later lines may add columns."""
    names = list(required)
    by_name = {name: at for at, name in enumerate(names)}

    @lru_cache(256)
    def places(keys: tuple[str, ...]) -> list[tuple[int, str]]:
        if required:
            try:
                return list(enumerate(keys[at] for at in find_columns(required, keys)))
            except FewriskError as error:
                raise FewriskError(f"has {error}") from None
        # A key in another case is the same column, unless this line has both.
        alike = {fold(name): name for name in names if name not in keys}
        found = []
        for key in keys:
            name = key if key in by_name else alike.pop(fold(key), key)
            if name not in by_name:
                by_name[name] = len(names)
                names.append(name)
            found.append((by_name[name], key))
        check_width(len(names))
        return found

    def parse(line: str) -> list[str]:
        try:
            record = parse_line(line)
        except FewriskError as error:
            raise FewriskError(f"is unreadable: {error}") from None
        found = places(tuple(record))
        cells = [""] * len(names)
        for at, key in found:
            cells[at] = typed_text(record[key])
        return cells

    return _line_blocks(lines, names, parse)


def _line_blocks(
    lines: Lines, names: list[str], parse: Callable[[str], list[str]], comment: str | None = None
) -> Iterator[Block]:
    while lines.peek(0) is not None:
        records: list[list[str]] = []
        rows, problems, size = [], {}, 0
        for line in lines:
            if not (text := line.strip()) or text[0] == comment:
                continue
            rows.append(lines.taken)
            try:
                records.append(parse(text))
            except FewriskError as error:
                records.append([])
                problems[lines.taken] = str(error)
            size += len(text)
            if size > CHUNK or len(rows) * max(1, len(names)) > CELLS_PER_BLOCK:
                break
        yield block_of_rows(names, records, rows, problems)
