"""Excel workbooks, old and new."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import fold, quoted
from fewrisk.tables.block import CELLS_PER_BLOCK, Block, block_of_rows
from fewrisk.tables.header import HEAD_ROWS, Record, find_header, is_number
from fewrisk.tables.numbers import typed_text
from fewrisk.tables.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, ReadOptions

# A program can write a formula without its result, and the library then sees an empty cell.
_UNCALCULATED = re.compile(
    rb'c r="([A-Z]{1,3})\d+"(?: s="\d+")?><f>[^<]{0,999}</f><v(?: ?/>|></v>)'
)
_MOST_UNCALCULATED = 3  # In a column: totals below the table do no harm.


def workbook_blocks(
    stream: IO[bytes], options: ReadOptions, expected: Sequence[str]
) -> tuple[list[str], Iterator[Block]]:
    if zipfile.is_zipfile(stream):
        _check_sheets(zipfile.ZipFile(stream))
    stream.seek(0)
    sheet = _choose_sheet(CalamineWorkbook.from_filelike(stream), options.sheet)
    above = (options.header_row or 1) - 1
    header = find_header(list(islice(_records(sheet, above), HEAD_ROWS)), options, expected)

    def blocks() -> Iterator[Block]:
        records = _records(sheet, header.last_row)
        while part := list(islice(records, CELLS_PER_BLOCK // len(header.names))):
            rows, cells = zip(*part, strict=True)
            yield block_of_rows(header.names, cells, rows, {})

    return header.names, blocks()


def _records(sheet: CalamineSheet, after_row: int = 0) -> Iterator[Record]:
    if sheet.start is None:
        return
    # A cell merged downwards, such as a patient's sex over all visits, holds for each of its rows.
    starts = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right:
            starts[top + 1].append((left - sheet.start[1], bottom + 1))
    merged: dict[int, tuple[int, str]] = {}
    for row, values in enumerate(sheet.iter_rows(), 1):
        cells = [typed_text(value) for value in values]
        merged = {at: rest for at, rest in merged.items() if row <= rest[0]}
        merged |= {
            at: (last, cells[at]) for at, last in starts.get(row, ()) if 0 <= at < len(cells)
        }
        for at, (_, text) in merged.items():
            cells[at] = text
        if row > after_row:
            yield row, cells


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (wanted is not None or sheet.visible == SheetVisibleEnum.Visible)
    ]
    load = partial(workbook.get_sheet_by_name, load_merged_cells=True)
    if wanted is not None:
        fitting = [wanted] if wanted in names else [n for n in names if fold(n) == fold(wanted)]
        if not fitting:
            raise FewriskError(f"no sheet is named {quoted(wanted)}; there are {listing(names)}")
    elif len(names) > 1:
        ranks = {name: _likeness(load(name)) for name in names}
        fitting = [name for name in names if ranks[name] == max(ranks.values())]
    else:
        fitting = names
    if len(fitting) != 1:
        raise FewriskError(f"the sheets are {listing(names)}; name the table's with --sheet")
    return load(fitting[0])


def _likeness(sheet: CalamineSheet) -> int:
    """0 for an empty sheet, 1 for notes, 2 for a table of words, 3 for a table with numbers."""
    rows = [[fold(cell) for cell in row if cell] for _, row in islice(_records(sheet), HEAD_ROWS)]
    wide = [row for row in rows if len(row) > 1]
    if len(wide) < 2:
        return int(any(rows))
    return 2 + (sum(any(map(is_number, row)) for row in wide) >= len(wide) / 2)


def _check_sheets(archive: zipfile.ZipFile) -> None:
    """The library lays a sheet out whole, so one stray cell far away can exhaust the memory."""
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise FewriskError(
            f"the limit is {MAX_WORKBOOK_BYTES >> 20:,} MB for an unpacked workbook; "
            "save the table as CSV"
        )
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with archive.open(name) as part:
                rows, columns, uncalculated = _scan(part)
            for letters, count in uncalculated.most_common(1):
                if count > _MOST_UNCALCULATED:
                    raise FewriskError(
                        f"the formulas in column {letters.decode()} have no results yet; "
                        "open the workbook in a spreadsheet and save it"
                    )
            if rows * columns > MAX_SHEET_CELLS:
                raise FewriskError(
                    f"the limit is {MAX_SHEET_CELLS:,} cells a sheet, but one spans {rows:,} rows "
                    f"and {columns:,} columns; clear stray cells, or save the table as CSV"
                )


def _scan(part: IO[bytes]) -> tuple[int, int, Counter[bytes]]:
    """The last row and column with a value, and each column's count of uncalculated formulas.

    A sheet's stated size also counts mere formatting.
    """
    uncalculated: Counter[bytes] = Counter()
    rows = columns = 0
    rest = b""
    while chunk := part.read(1 << 22):
        cells = re.findall(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,99}>', rest + chunk)
        uncalculated.update(_UNCALCULATED.findall(chunk) if b"</f>" in chunk else ())
        rest = chunk[-128:]
        for letters in {letters for letters, _ in cells}:
            number = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
            columns = max(columns, number)
        rows = max([rows, *(int(row) for _, row in cells[-1:])])
    return rows, columns, uncalculated
