"""Leaving out empty rows, and the totals and notes below a table, while it streams past."""

import math
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import DASHES, GAPS, fold, read_number
from fewrisk.tables.block import Block, joined
from fewrisk.tables.header import HEAD_CELLS, is_number
from fewrisk.tables.options import MAX_CELLS, MAX_EMPTY_ROWS, TOO_EMPTY

_TAIL_ROWS = 60
_LONGEST_FOOTER = 20
_FEWEST_SUMMED = 8  # Fewer values can add up to the next by chance.
_MOST_SUMMED = 100  # Columns.
_ALSO_VALUES = {"min", "max", "sd", "std"}
_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totaa?l[es]?|overall|sum|summe|gesamt|mean|average|avg|mittelwert|moyenne"
    r"|median|count|std?\.? ?(?:dev)?|sd|min(?:imum)?|max(?:imum)?)(?: ?[:(].*)?"
)


def without_footer(
    blocks: Iterable[Block], *, keep_empty: bool, remark: Callable[[str], None]
) -> Iterator[Block]:
    """Yield the table's own rows. `keep_empty` keeps empty rows that stand among the others."""
    held, skipped = None, 0
    for block in blocks:
        if held is not None:
            empty = held.empty_rows()
            filled = np.flatnonzero(~empty)
            run = len(held) - len(filled)
            if run > MAX_EMPTY_ROWS or run * held.cells.num_columns > MAX_CELLS:
                raise FewriskError(TOO_EMPTY)
            if len(filled) > _TAIL_ROWS:
                cut = int(filled[-_TAIL_ROWS])
                yield held.slice(0, cut).where(~empty[:cut] | keep_empty)
                held, skipped = held.slice(cut), skipped + int(empty[:cut].sum())
            block = joined([held, block])
        held = block
    if held is None:
        return
    empty = held.empty_rows()
    filled = np.flatnonzero(~empty)
    tail = filled[-min(_TAIL_ROWS, max(8, HEAD_CELLS // held.cells.num_columns)) :]
    length = _footer_length(held.where(np.isin(np.arange(len(held)), tail)))
    if len(tail) > length and _is_sum(held.slice(0, int(tail[-length - 1]) + 1)):
        length += 1
    if length:
        remark(f"left out the footer, from row {held.rows[tail[-length]]}")
    end = int(filled[-length - 1]) + 1 if len(filled) else 0
    if keep_empty and not length and len(held) == end + 1:
        end += 1  # A spreadsheet leaves many empty rows behind; a single one is a record.
    if (skipped := skipped + int(empty[:end].sum())) and not keep_empty:
        remark(f"left out {skipped:,} empty row{'s' * (skipped > 1)}")
    yield held.slice(0, end).where(~empty[:end] | keep_empty)


def _footer_length(tail: Block) -> int:
    """How many of these last rows, none of them empty, are no part of the table."""
    columns = [map(fold, column.to_pylist()) for column in tail.cells.itercolumns()]
    rows = [{at: cell for at, cell in enumerate(row) if cell} for row in zip(*columns, strict=True)]
    sizes = sorted(map(len, rows))
    gaps = np.flatnonzero(np.diff(tail.rows) > 1)
    for length, at in enumerate(range(len(rows) - 1, max(0, len(rows) - _LONGEST_FOOTER - 1), -1)):
        body = [row for row in rows[:at] if 2 * len(row) > sizes[-1] and not _is_summary(row)]
        set_apart = bool(((gaps < at) & (gaps >= at - _LONGEST_FOOTER)).any())
        # Below a row of means, Max is no name and SD no ward.
        captions = {next(iter(row.values())) for row in rows[:at][-6:] if row and _is_summary(row)}
        if rows[at] and _is_summary(rows[at]) and captions - _ALSO_VALUES:
            continue
        ragged = int(tail.rows[at]) in tail.problems
        if not body or not _is_footer(rows[at], body, set_apart=set_apart, ragged=ragged):
            return length
    return max(0, min(len(rows) - 1, _LONGEST_FOOTER))


def _is_footer(
    row: dict[int, str], body: list[dict[int, str]], *, set_apart: bool, ragged: bool
) -> bool:
    if not row:
        return False
    position, first = next(iter(row.items()))
    above = [other[position] for other in body if position in other]
    is_text = not is_number(first) and first not in GAPS | DASHES
    alien = is_text and _shape(first) not in map(_shape, above)
    if _is_summary(row) and first not in above and (alien or first not in _ALSO_VALUES):
        return True
    width = max(map(len, body))
    is_words = is_text and first not in above and not re.fullmatch(r"\w*\d\S*", first)
    is_note = alien or (is_words and (ragged or (set_apart and first.count(" ") > 1)))
    is_note &= set_apart or position <= min(map(min, body))  # A note starts at the margin.
    # With one or two columns, a bad value can be all that a patient's row has.
    if is_note and len(row) <= max(2 * ragged, 1, width / 3) and (width > 2 or ragged or set_apart):
        return True
    always = set(body[0]).intersection(*body)
    lacks_most = len(always - set(row)) > len(always) / 2
    return set_apart and lacks_most and (alien or min(always) not in row)


def _is_summary(row: dict[int, str]) -> bool:
    first, *others = row.values()
    return bool(_SUMMARY.fullmatch(first)) and all(
        is_number(cell.rstrip("% ")) or cell in GAPS | DASHES for cell in others
    )


def _is_sum(rows: Block) -> bool:
    """Whether most numbers in the last row add up those above, as totals with no caption do."""
    numbers, terms = 0, []
    for column in rows.cells.columns[:_MOST_SUMMED]:
        if (total := read_number(column[-1].as_py())) is None or not total > 0:
            continue
        numbers += 1
        recent = column[-_TAIL_ROWS:-1].to_pylist()
        if not any((read_number(cell) or 0) >= total for cell in recent):
            above = [n for n in map(read_number, column[:-1].to_pylist()) if n and n > 0]
            if math.isclose(sum(above), total, rel_tol=1e-3):
                terms.append(len(above))
    return len(terms) > numbers / 2 and sum(terms) >= _FEWEST_SUMMED


def _shape(text: str) -> tuple[bool, bool, bool]:
    return is_number(text), " " in text, bool(re.search(r"\d", text))
