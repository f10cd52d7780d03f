"""Telling the notes and summaries below a table from its last patients.

A note is prose that holds no value. A summary is proved by arithmetic on the rows above it.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.values import DASHES, GAPS, fold
from fewrisk.tables.block import Block
from fewrisk.tables.numbers import Marks, is_number, numbers_in

Row = dict[int, str]  # The cells that are not gaps, folded, by position.
Numbers = NDArray[np.float64]
Hint = Literal["note", "summary", "summary or name", "figures"]

HELD_ROWS = 1000  # Enough to tell roughly what a row of means would hold.
_TAIL_ROWS, _TAIL_CELLS = 60, 100_000
_LONGEST_FOOTER = 20
_COLUMNS_TRIED = 40
_FEWEST_SUMMED = 8  # Fewer values can add up to the next by chance.
_CAPTION = re.compile(
    r"((grand |sub)?totaa?l[es]?|overall|summe|gesamt|mean|average|avg|mittelwert|moyenne|median"
    r"|count|std?\.? ?dev|minimum|maximum|(?P<or_a_name>max|min|sd|std|sum|\d\d%))( ?[:(].*)?"
)
_PROSE = re.compile(r"^[#*(]|: |:$|^\D{8,} \d{4}")  # Or any three words.
_STATISTICS = (np.sum, np.mean, np.size, np.median, np.min, np.max, np.std, partial(np.std, ddof=1))


def find_footer(last: Block, whole: Iterable[Block] | None, trust: bool) -> tuple[int, list[int]]:
    """The number of footer rows, and the rows above them whose caption is not borne out.

    `last` has no empty rows, and is the end of `whole` if that is given. With `trust`, a caption
    needs no proof.
    """
    tail = last.slice(-np.clip(_TAIL_CELLS // last.cells.num_columns, 8, _TAIL_ROWS))
    hints = _hints(tail)
    captioned = [row for row, hint in hints.items() if hint == "summary"]
    rows, numbers = _numbers([last.slice(-HELD_ROWS) if whole else last], tail)
    is_captioned = any(hint.startswith("summary") for hint in hints.values())
    if whole and hints and (is_captioned or any(_is_odd(row, numbers) for row in numbers[-3:])):
        rows, numbers = _numbers(whole, tail)

    def is_summary(row: int, start: int, is_first: bool) -> bool:
        if hints[row] in ("summary", "summary or name") and not is_first:
            return True  # Below a row of means, Max is no patient and SD no ward.
        values, above = numbers[rows.searchsorted(row)], numbers[: rows.searchsorted(start)]
        is_trusted = trust and row in captioned
        return is_trusted or _adds_up(values, above, hints[row] if is_first else "summary")

    for start in hints:
        figures = [row for row, hint in hints.items() if row >= start and hint != "note"]
        if all(is_summary(row, start, row == figures[0]) for row in figures):
            return int((tail.rows >= start).sum()), [row for row in captioned if row < start]
    return 0, captioned


def _hints(tail: Block) -> dict[int, Hint]:
    """By row number, how each of the last rows looks, back to one that is surely a patient."""
    texts = zip(*(map(fold, cells.to_pylist()) for cells in tail.cells.columns), strict=True)
    gaps, hints, set_apart = GAPS | DASHES, dict[int, Hint](), False
    patients: list[Row] = []
    for at, (number, cells) in enumerate(zip(tail.rows.tolist(), texts, strict=True)):
        row, hint = {column: cell for column, cell in enumerate(cells) if cell not in gaps}, None
        if row and any(patients) and at >= len(tail) - _LONGEST_FOOTER:
            set_apart |= number > tail.rows[at - 1] + 1
            hint = _hint(row, patients, set_apart=set_apart, ragged=number in tail.problems)
        hints = {**hints, number: hint} if hint else {}
        if hint in (None, "figures"):
            patients.append(row)
    return hints


def _hint(row: Row, patients: list[Row], *, set_apart: bool, ragged: bool) -> Hint | None:
    (margin, first), *rest = row.items()
    is_text = not is_number(first) and all(first != p.get(margin) for p in patients)
    is_alien = is_text and all(_shape(first) != _shape(p[margin]) for p in patients if margin in p)
    only_figures = not any(cell[0].isalpha() for _, cell in rest)
    if only_figures and is_text and (caption := _CAPTION.fullmatch(first)):
        return "summary or name" if caption["or_a_name"] else "summary"
    is_prose = is_text and (first.count(" ") > 1 or bool(_PROSE.search(first)))
    has_number = any(is_number(cell) for _, cell in rest)
    holds_value = has_number or any(row.items() & p.items() for p in patients)
    # With one or two columns, a bad value can be all that a patient's row has.
    width = max(map(len, patients))
    is_sparse = len(row) <= width / 3 or (set_apart and len(row) == 1)
    if is_prose and (is_alien or set_apart) and is_sparse and not holds_value:
        return "note"
    if ragged and is_alien and (is_prose or not (rest or re.search(r"\d", first))):
        return "note"
    if not only_figures or not (is_alien or is_number(first)):
        return None
    lacks_id = all(min(patient) < margin for patient in patients if patient)
    return "summary" if set_apart and lacks_id and 2 < len(row) <= width / 2 else "figures"


def _shape(text: str) -> tuple[bool, ...]:
    return is_number(text), " " in text, ":" in text, bool(re.search(r"\d", text))


def _numbers(blocks: Iterable[Block], tail: Block) -> tuple[NDArray[np.int64], Numbers]:
    """The rows' numbers, and their values in the first columns that hold any."""
    marks = Marks.of(tail.cells, None, None)
    tried = enumerate(tail.cells.columns[:_COLUMNS_TRIED])
    columns = [n for n, cells in tried if np.isfinite(numbers_in(cells, marks)).any()] or [0]
    parts = [(b.rows, [numbers_in(b.cells.column(n), marks) for n in columns]) for b in blocks]
    return np.concatenate([rows for rows, _ in parts]), np.hstack([part for _, part in parts]).T


def _is_odd(values: Numbers, numbers: Numbers) -> bool:
    """Whether most of a row's values are near their column's mean, or far above the rest."""
    seen = np.ma.masked_invalid(numbers[:-_LONGEST_FOOTER])
    is_rare = (seen == values).mean(0) < 0.1  # Most patients' flags are near their mean, too.
    is_central = is_rare & (abs(values - seen.mean(0)) < 0.2 * seen.std(0))
    return bool((is_central | (values > 2 * seen.max(0))).sum() > np.isfinite(values).sum() / 2)


def _adds_up(values: Numbers, above: Numbers, hint: Hint) -> bool:
    """Whether the values are statistics of their columns. The less the hint, the more proof."""
    pairs = zip(values, above.T, strict=True)
    columns = [(value, cells[np.isfinite(cells)]) for value, cells in pairs if np.isfinite(value)]
    if hint == "summary":
        return all(any(_is(stat, *column) for stat in _STATISTICS) for column in columns)
    statistics, most = (_STATISTICS[:2], 1e-4) if hint == "figures" else (_STATISTICS, 1e-2)
    fits = any(all(_is(stat, *column) for column in columns) for stat in statistics)
    return fits and math.prod(_chance(*column) for column in columns) < most


def _is(statistic: Callable[[Numbers], Any], value: float, cells: Numbers) -> bool:
    rounding = 0.501 * _last_digit(value) + 1e-6 * abs(value)
    return len(cells) > 1 and bool(abs(statistic(cells) - value) <= rounding)


def _chance(value: float, cells: Numbers) -> float:
    """Roughly, the chance that a patient has exactly this value."""
    if value > cells.max() and np.count_nonzero(cells) >= _FEWEST_SUMMED:
        return 0.0
    is_common = (cells == value).sum() > max(1, len(cells) / 10)
    return 1.0 if is_common else _last_digit(value) / max(float(cells.std()), _last_digit(value))


def _last_digit(value: float) -> float:
    return 10.0 ** -len(np.format_float_positional(value).partition(".")[2])
