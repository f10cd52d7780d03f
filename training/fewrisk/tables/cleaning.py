"""The training rows as numbers, and what was done to their cells on the way, in words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.runtime.column import Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.schema import UNSEEN, Schema
from fewrisk.runtime.values import AT_LIMIT, Unit, is_at_limit, number_text, quoted
from fewrisk.tables.cells import Cells
from fewrisk.tables.dictionary import Dictionary, Entry
from fewrisk.tables.levels import FEWEST_PATIENTS, OTHER
from fewrisk.tables.missing_codes import suspected_codes

_MOST_NOTES = 30
_PERCENT_RATIO = 10  # A limit this far over every percentage was not divided by 100.
_NEARLY_ALL, _FEWEST_VALUES = 0.95, 20


def training_matrix(schema: Schema, frame: pd.DataFrame) -> NDArray[np.float32]:
    """As `schema.encode`, but a stray word, an invalid value or an unlisted level is a gap.

    At the bedside each of these is a reason for doubt. In training it only costs its cell.
    """
    matrix = schema.encode(frame)
    matrix[np.isinf(matrix)] = np.nan
    for column, values in zip(schema.columns, matrix.T, strict=True):
        if column.categories:
            values[values == UNSEEN] = np.nan
        elif column.valid:
            invalid = _invalid(column, values)
            if invalid.sum() > np.isfinite(values).sum() / 2:
                raise FewriskError(
                    f"most values of {quoted(column.name)} are outside {_span(column)}; check "
                    "the dictionary's `valid` and the unit, or list a code in `missing`"
                )
            values[invalid] = np.nan
        _check_scale(column, values[~np.isnan(values)])
    return matrix


def _check_scale(column: Column, values: NDArray[np.float32]) -> None:
    """A limit in another unit than the values would alert for every patient, or for none."""
    name, limits = quoted(column.name), np.abs([*(column.valid or ()), *(column.critical or ())])
    if not (len(limits) and len(values)):
        return
    largest = limits[np.isfinite(limits)].max(initial=0)
    if column.unit == "%" and largest > max(1, _PERCENT_RATIO * np.abs(values).max()):
        raise FewriskError(
            f"{name} is written with %, so 45% is read as 0.45; state its `valid` and `critical` "
            f"in the same way, as {largest / 100:g} and not {largest:g}"
        )
    low, high = np.array(column.critical or (-np.inf, np.inf), np.float32)
    if np.mean((values < low) | (values > high)) > _NEARLY_ALL and len(values) >= _FEWEST_VALUES:
        raise FewriskError(
            f"nearly every value of {name} is outside {low:g} to {high:g}, and would alert; check "
            "the unit, and state a `critical` that bounds this table's safe values"
        )


def column_notes(schema: Schema, frame: pd.DataFrame, dictionary: Dictionary) -> list[str]:
    """A sentence for each column whose cells were not all taken as they stand."""
    notes = [
        f"{quoted(name)}: {'; '.join(found)}"
        for name, found in notes_by_column(schema, frame, dictionary).items()
    ]
    if (more := len(notes) - _MOST_NOTES) > 1:
        notes[_MOST_NOTES:] = [f"`fewrisk describe` has notes on {more:,} more columns"]
    return notes


def notes_by_column(
    schema: Schema, frame: pd.DataFrame, dictionary: Dictionary
) -> dict[str, list[str]]:
    """The notes give counts and codes, and never the text of a cell."""
    with_codes = (
        one if one.categories else replace(one, missing_codes=()) for one in schema.columns
    )
    matrix = Schema(tuple(with_codes)).encode(frame)
    dictionary = dictionary.matched(list(map(str, frame.columns)))
    kinds = [dtype.kind for dtype in frame.dtypes]
    positions = find_columns(schema.names, list(frame.columns))
    notes = {}
    for column, values, at in zip(schema.columns, matrix.T, positions, strict=True):
        if column.categories:
            found = list(_level_notes(column, values))
        else:
            found = list(_number_notes(column, values, dictionary[column.name], matrix))
            if kinds[at] == "O":
                found += _text_notes(Cells.of(frame.iloc[:, at]), column.unit, values, frame.index)
        if found:
            notes[column.name] = found
    return notes


def _level_notes(column: Column, codes: NDArray[np.float32]) -> Iterator[str]:
    rare = f"with a level that fewer than {FEWEST_PATIENTS} patients share"
    if column.other:
        pooled = _cells(codes == len(column.categories or ()) - 1)
        yield f"{pooled} {rare} became {OTHER}, as any new level will"
    elif (codes == UNSEEN).any():
        yield f"{_cells(codes == UNSEEN)} {rare} became gaps, and such a patient is never clear"


def _number_notes(
    column: Column, cells: NDArray[np.float32], entry: Entry, matrix: NDArray[np.float32]
) -> Iterator[str]:
    values = cells[np.isfinite(cells)]
    for code in column.missing_codes:
        if (coded := values == np.float32(code)).any():
            yield f"{number_text(code)} is read as a missing-value code, a gap ({_cells(coded)})"
            values = values[~coded]
    if column.valid and (invalid := _invalid(column, values)).any():
        yield f"values outside {_span(column)} are errors, read as gaps ({_cells(invalid)})"
        values = values[~invalid]
    if entry.missing is None:
        for code, rows in suspected_codes(values).items():
            if code == 0 and _goes_with_a_count(cells == 0, matrix):
                continue
            text = number_text(code)
            yield (
                f"a lone spike at {text} ({rows:,} cells) is read as a value; if it means "
                f"unknown, state missing = [{text}] in a dictionary"
            )


def _goes_with_a_count(zeros: NDArray[np.bool_], matrix: NDArray[np.float32]) -> bool:
    """Whether some count is 0 in just these rows, as where no episode means a duration of 0."""
    twins = matrix[:, (matrix[zeros] == 0).all(axis=0)][~zeros]
    return bool(((twins == 1).any(axis=0) & ~(twins == 0).any(axis=0)).any())


def _text_notes(
    cells: Cells, unit: Unit | None, values: NDArray[np.float32], rows: pd.Index
) -> Iterator[str]:
    stray = np.isinf(values)
    limited = np.array([*(is_at_limit(text, unit) for text in cells.texts), False])[cells.positions]
    if limited.any():
        yield f"{AT_LIMIT} ({_cells(limited)})"
    if stray.any():
        first = rows[stray][0]
        yield f"text that is no number is read as a gap ({_cells(stray)}, the first in row {first})"


def _invalid(column: Column, values: NDArray[np.float32]) -> NDArray[np.bool_]:
    low, high = np.array(column.valid, np.float32)
    return np.asarray((values < low) | (values > high))


def _span(column: Column) -> str:
    return " to ".join(map(number_text, column.valid or ()))


def _cells(chosen: NDArray[np.bool_]) -> str:
    return "1 cell" if chosen.sum() == 1 else f"{chosen.sum():,} cells"
