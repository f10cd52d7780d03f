"""Excel workbooks, old and new."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import fold, quoted
from fewrisk.tables.block import Block, Record, blocks_of, is_unnamed
from fewrisk.tables.header import find_header, head_of
from fewrisk.tables.numbers import is_number, typed_text
from fewrisk.tables.options import MAX_WORKBOOK_BYTES, ReadOptions
from fewrisk.tables.unpacking import check_unpacking
from fewrisk.tables.xlsx import column_number, uncalculated_cells


class Sheet:
    """The table in a workbook. Each iteration reads the rows anew."""

    def __init__(
        self, file: Path, stream: IO[bytes], options: ReadOptions, expected: Sequence[str]
    ) -> None:
        archive = zipfile.ZipFile(stream) if zipfile.is_zipfile(stream) else None
        if archive and sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise FewriskError(f"the limit is {MAX_WORKBOOK_BYTES >> 30} GB unpacked; save as CSV")
        check_unpacking(file, "workbook")
        stream.seek(0)
        self._sheet = _choose_sheet(CalamineWorkbook.from_filelike(stream), options.sheet)
        self._uncalculated = uncalculated_cells(archive, self._sheet.name) if archive else {}
        head = head_of(islice(_records(self._sheet), (options.header_row or 1) - 1, None))
        self.names, self._header_row = find_header(head, options, expected)

    def __iter__(self) -> Iterator[Block]:
        records = islice(_records(self._sheet), self._header_row, None)
        return blocks_of(self.names, map(self._checked, records))

    def _checked(self, record: Record) -> Record:
        for letters in self._uncalculated.get(record.row, ()):
            at = column_number(letters) - (self._sheet.start or (0, 0))[1]
            # A formula in the margin beside the table does no harm.
            if 0 <= at < len(self.names) and not is_unnamed(self.names[at]):
                record = Record(
                    record.row,
                    [*record.cells[:at], "#N/A", *record.cells[at + 1 :]],
                    f"cannot be read, since formulas in column {letters} have no results yet; "
                    "open the workbook in a spreadsheet, recalculate it and save it",
                )
        return record


def _records(sheet: CalamineSheet) -> Iterator[Record]:
    """A cell merged downwards, such as a patient's sex over all visits, holds for each row."""
    if sheet.start is None:
        return
    ranges = sheet.merged_cell_ranges or ()
    ends = {top: end for top, (end, right) in ranges if top[1] == right}
    merged_to = [-1] * sheet.width
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = [typed_text(value) for value in values]
        for at in range(len(cells)) if ends else ():
            if row <= merged_to[at]:
                cells[at] = above[at]
            merged_to[at] = ends.get((row, at + sheet.start[1]), merged_to[at])
        yield Record(row + 1, above := cells)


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
    rows = [[fold(cell) for cell in row if cell] for _, row, _ in head_of(_records(sheet))]
    wide = [row for row in rows if len(row) > 1]
    if len(wide) < 2:
        return int(any(rows))
    return 2 + (sum(any(map(is_number, row)) for row in wide) >= len(wide) / 2)
