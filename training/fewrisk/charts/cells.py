"""Chart files, long or wide, as one list of cells: whose, when, of what, and its value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import find_columns, listing
from fewrisk.runtime.values import GAPS, fold, quoted, tidy
from fewrisk.tables.block import Block
from fewrisk.tables.numbers import Marks, settle
from fewrisk.tables.options import ReadOptions
from fewrisk.tables.source import open_source

MAX_CELLS = 100_000_000

# A leading zero or a long run of digits may be a code, which float32 would spoil.
_WHOLE = r"^-?(0|[1-9]\d{0,6})$"
_DECIMAL = r"^-?(0|[1-9]\d{0,6})(\.\d+)?$"


@dataclass(frozen=True)
class Layout:
    """Which columns hold what. A wide chart has no `name` or `value`, but a column a signal."""

    patient: str
    time: str
    name: str | None = None
    value: str | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        if (self.name is None) != (self.value is None):
            raise FewriskError("a long chart needs both --name and --value, and a wide one neither")
        if len(set(map(fold, self.columns))) < len(self.columns):
            raise FewriskError("--patient, --time, --name and --value must be different columns")

    @property
    def columns(self) -> list[str]:
        named = (self.patient, self.time, self.name, self.value)
        return [name for name in named if name is not None]


class Coded(NamedTuple):
    """A column as its distinct texts, so that each is interpreted once."""

    codes: NDArray[np.int32]
    texts: list[str]


class Cells(NamedTuple):
    patient: Coded
    time: Coded
    name: Coded
    text: Coded  # Empty where the value is a plain `number`, which is NaN elsewhere.
    number: NDArray[np.float32]

    def where(self, keep: NDArray[np.bool_]) -> Cells:
        patient, time, name, text = (Coded(each.codes[keep], each.texts) for each in self[:4])
        return Cells(patient, time, name, text, self.number[keep])


def read_cells(
    paths: Sequence[StrPath], layout: Layout, options: ReadOptions, remarks: list[str]
) -> Cells:
    """Beside a file with all the layout's columns, others may be wide, or have no times."""
    parts: list[list[pa.Array]] = [[] for _ in Cells._fields]
    lacking, count = [], 0
    for path in paths:
        with open_source(path, options, label=layout.patient) as source:
            found = _present(layout, list(source.names))
            if len(found) < len(layout.columns):
                lacking.append(path)
                if len(lacking) == len(paths):
                    find_columns(layout.columns, source.names)
            marks = None
            for block in source.blocks():
                marks = marks or Marks.of(block.cells, source.separator, options.decimal)
                for piece in _pieces(block, layout, found, marks):
                    count += len(piece[0])
                    for part, column in zip(parts, piece, strict=True):
                        part.append(column)
                if count > MAX_CELLS:
                    raise FewriskError(f"the limit is {MAX_CELLS:,} observations; use fewer stays")
            remarks += source.remarks
            unused = [name for name in source.names if name not in found.values()]
            if unused and layout.name in found:
                remarks.append(f"a long chart's other columns are not used: {listing(unused)}")
    if not count:
        raise FewriskError("the chart has no observations")
    patient, time, name, text, number = parts
    numbers = pa.chunked_array(number).to_numpy()
    return Cells(_merged(patient), _merged(time, str), _merged(name), _merged(text), numbers)


def _present(layout: Layout, names: list[str]) -> dict[str | None, str]:
    """The file's own spelling of those of the layout's columns that it has."""
    folded = set(map(fold, names))
    wanted = [name for name in layout.columns if name == layout.patient or fold(name) in folded]
    if layout.name in wanted or layout.value in wanted:
        wanted = layout.columns
    return {name: names[at] for name, at in zip(wanted, find_columns(wanted, names), strict=True)}


def _pieces(
    block: Block, layout: Layout, found: dict[str | None, str], marks: Marks
) -> Iterator[list[pa.Array]]:
    """The columns of `Cells`: once for a long chart, and once a signal for a wide one."""
    patient = _coded(block.cells[found[layout.patient]])
    nameless = pc.is_in(pc.utf8_lower(patient.dictionary), pa.array(GAPS))
    if nameless.true_count:
        row = block.rows[pc.index(nameless.take(patient.indices), True).as_py()]
        raise FewriskError(f"row {row} names no patient; fill it in, or remove the row")
    time = _repeated("", len(block))
    if layout.time in found:
        time = _coded(block.cells[found[layout.time]])
    if layout.name in found:
        name = _coded(block.cells[found[layout.name]])
        yield [patient, time, name, *_values(block, found[layout.value], marks)]
        return
    for signal in block.cells.column_names:
        if signal not in found.values():
            piece = [patient, time, _repeated(signal, len(block)), *_values(block, signal, marks)]
            filled = pc.is_valid(block.cells[signal]).combine_chunks()
            yield [column.filter(filled) for column in piece]


def _values(block: Block, name: str, marks: Marks) -> tuple[pa.DictionaryArray, pa.Array]:
    """Plain numbers are read in bulk, since a monitor's may all differ. The rest stay text."""
    cells = block.cells[name].combine_chunks()
    if cells.type != pa.string():
        return _repeated("", len(block)), cells.cast(pa.float32(), safe=False)
    plain = pc.match_substring_regex(cells, _DECIMAL if marks.point == "." else _WHOLE)
    numbers = pc.if_else(plain, cells, None).cast(pa.float64()).cast(pa.float32(), safe=False)
    rest = _coded(pa.chunked_array([pc.if_else(plain, "", cells)]))
    texts = rest.dictionary.to_pylist()
    # Whether 1,234 can be a thousand depends on the size of the other numbers.
    largest = pc.max(pc.abs(numbers)).as_py() or 0
    settled, unclear = settle([*texts, str(int(largest))], marks)
    for at, question in unclear.items():
        row = block.rows[pc.index(rest.indices, at).as_py()]
        raise FewriskError(f"{quoted(name)}, row {row}: {question}")
    settled = pa.array(settled[: len(texts)], pa.string())
    return pa.DictionaryArray.from_arrays(rest.indices, settled), numbers


def _coded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    texts = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    return texts.combine_chunks().dictionary_encode()


def _repeated(text: str, rows: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([text]))


def _merged(parts: list[pa.Array], clean: Callable[[str], str] = tidy) -> Coded:
    whole = pa.chunked_array(parts).combine_chunks()
    parts.clear()
    return Coded(whole.indices.to_numpy(), list(map(clean, whole.dictionary.to_pylist())))
