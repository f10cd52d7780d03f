"""Deciding, from the training rows, which columns are numbers, categories or no features."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.runtime.column import LARGEST_NUMBER, Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import (
    DASHES,
    Unit,
    category_key,
    parse_number,
    quoted,
    read_in_unit,
    read_measurement,
    read_number,
    truth_letters,
)
from fewrisk.tables import bookkeeping, personal
from fewrisk.tables.block import check_width
from fewrisk.tables.cells import Cells
from fewrisk.tables.chart_columns import with_chart_facts
from fewrisk.tables.dictionary import Dictionary, Entry
from fewrisk.tables.levels import FEWEST_PATIENTS, category_column, spellings_differ, spells_flag
from fewrisk.tables.missing_codes import CODES, missing_codes

NAMES, CONTACTS = "people's names", "contact details"

# A measurement with something attached: <0.01, 12 mg, 45%, or 1,234 with its unclear comma.
_QUALIFIED = re.compile(
    r"(?:[<>\u2264\u2265~]=? ?)?[+-]?\d[\d.,]*(?: ?[%*]| [^\W\d]\S*| ?[^\W\d][^\s\d]+)?"
)
_FEW_VALUES = 10
_MOST_ROWS_A_NAME = 10  # On average. With more, they are the doctors' names.
_FEW_STRAYS, _STRAY_SHARE, _FEW_KINDS_OF_STRAY = 2, 0.05, 20
# A finding that training never saw stays in the model, so that its first case is not `clear`.
_ABSENT = frozenset({"0", "none", "absent", "negative", "neg", "normal"})

# A column to use, why it is left out, or the question that stops training.
Verdict = Column | str | FewriskError


def infer_schema(
    frame: pd.DataFrame,
    categorical: Sequence[str] = (),
    *,
    dictionary: Dictionary | None = None,
    groups: NDArray[np.integer] | None = None,
    outcome: NDArray[np.integer] | None = None,
) -> tuple[Schema, dict[str, str]]:
    """The schema of the usable columns, and for each other column why it is left out.

    `groups` numbers each row's patient from 0, where patients repeat. `outcome` only helps to
    tell codes such as `Ms` and `MS` apart. Errors name a row by its label in the frame's index.
    """
    columns, left_out = [], {}
    for name, verdict in verdicts(frame, categorical, dictionary, groups, outcome):
        if isinstance(verdict, FewriskError):
            raise verdict
        if isinstance(verdict, Column):
            columns.append(verdict)
        else:
            left_out[name] = verdict
    return Schema(tuple(columns)), left_out


def id_columns(frame: pd.DataFrame) -> list[tuple[str, Cells]]:
    """The ids or, failing those, names and contacts. A ward has fewer, and so comes later."""
    found: dict[bool, list[tuple[str, Cells]]] = {True: [], False: []}
    for at, (name, verdict) in enumerate(verdicts(frame, (), None, None, None)):
        if verdict in ("id", NAMES, CONTACTS):
            cells = Cells.of(frame.iloc[:, at])
            if verdict == "id" or len(cells.texts) > len(frame) / _MOST_ROWS_A_NAME:
                found[verdict == "id"].append((name, cells))
    return sorted(found[True] or found[False], key=lambda column: -len(column[1].texts))


def verdicts(
    frame: pd.DataFrame,
    categorical: Sequence[str],
    dictionary: Dictionary | None,
    groups: NDArray[np.integer] | None,
    outcome: NDArray[np.integer] | None,
) -> Iterator[tuple[str, Verdict]]:
    names = [str(name) for name in frame.columns]
    check_width(len(names))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FewriskError(f"several columns are named {quoted(repeated[0])}; rename all but one")
    dictionary = (dictionary or Dictionary()).matched(names)
    declared = [names[at] for at in find_columns(categorical, names)]
    if clash := [name for name in declared if dictionary[name].type == "number"]:
        raise FewriskError(f"{quoted(clash[0])} is --categorical, but a number in the dictionary")
    dictionary = with_chart_facts(dictionary.stating(declared, type="category"), names)
    frame = frame.infer_objects()
    # Number columns move as one block: a gene table has thousands, and a Series is slow.
    numeric = [
        at
        for at, dtype in enumerate(frame.dtypes)
        if dtype.kind in "fiu" and dictionary[names[at]].type != "category"
    ]
    block = frame.iloc[:, numeric].to_numpy(dtype=np.float64, na_value=np.nan)
    numbers = dict(zip(numeric, block.T, strict=True))
    for at, name in enumerate(names):
        judge = _Judge(name, dictionary[name], frame.index, groups, outcome)
        try:
            yield name, judge.verdict(numbers[at] if at in numbers else frame.iloc[:, at])
        except FewriskError as question:
            yield name, question


@dataclass(frozen=True)
class _Judge:
    """Decides on one column. Only what `entry` leaves open is guessed."""

    name: str
    entry: Entry
    rows: pd.Index
    groups: NDArray[np.integer] | None
    outcome: NDArray[np.integer] | None

    def verdict(self, cells: NDArray[np.float64] | pd.Series) -> Column | str:
        if self.entry.use is False:
            return "use = false"
        found = self._numbers(cells) if isinstance(cells, np.ndarray) else self._texts(cells)
        if isinstance(found, Column):
            return self.entry.applied_to(found)
        if self.entry.required or self.entry.critical:
            raise FewriskError(
                f"the dictionary has {quoted(self.name)} checked in every patient, but it cannot "
                f"be used ({found}); fill it in, or take `required` and `critical` from its entry"
            )
        return found

    def _numbers(self, values: NDArray[np.float64]) -> Column | str:
        entry = self.entry
        if (too_large := np.abs(values) > LARGEST_NUMBER).any():
            raise FewriskError(
                f"numbers must be finite and under 3e38, but column {quoted(self.name)} has "
                f"{values[too_large][0]} in row {self.rows[too_large][0]}; correct the cell or "
                "leave it empty"
            )
        present = values[values == values]
        codes = entry.missing
        if codes is None:
            # Beside stated bounds, a guessed code could turn an error or an alert into a gap.
            codes = () if entry.valid or entry.critical else missing_codes(present)
        if codes:
            present = present[~np.isin(present.astype(np.float32), np.array(codes, np.float32))]
        if not len(present):
            return "empty"
        low, high = present.min(), present.max()
        if low == high != 0 and len(present) == len(values) and not self._is_checked:
            return "constant"
        flag = bool(low >= 0 and high <= 1 and ((present == 0) | (present == 1)).all())
        if high > 1 and not entry.is_wanted:
            if low >= 500 and personal.is_contact_heading(self.name):
                return CONTACTS
            if reason := bookkeeping.numeric_bookkeeping(self.name, present):
                return reason
        return Column(self.name, flag=flag, missing_codes=codes)

    def _texts(self, column: pd.Series) -> Column | str:
        if column.dtype.kind == "M" and not self.entry.is_wanted:
            return "date"
        entry, cells = self.entry, Cells.of(column)
        if codes := entry.missing:
            cells = cells.merged([None if read_number(t) in codes else t for t in cells.texts])
        if not cells.texts:
            return "empty"
        if spells_flag(self.name, cells.texts) and (entry.is_number or _has_word(cells)):
            return Column(self.name, flag=True) if entry.is_number else self._categories(cells)
        if entry.type == "category":
            if entry.is_number:
                raise FewriskError(
                    f"`effect`, `valid` and `critical` need a number or a yes and no, but "
                    f"{quoted(self.name)} is named as a category"
                )
            return self._categories(cells)
        if not entry.is_wanted and bookkeeping.most_match(bookkeeping.DATE, cells.folded):
            return "date"
        is_coded = isinstance(column.dtype, pd.CategoricalDtype) and len(cells.texts) <= max(
            _FEW_VALUES, cells.rows.sum() / 2
        )
        if entry.is_number or not is_coded:
            unit = _shared_unit(cells.folded)
            if entry.is_number or unit or self._holds_numbers(cells):
                return self._numbers_from_text(cells, unit)
        return self._categories(cells)

    def _holds_numbers(self, cells: Cells) -> bool:
        """Whether this is a number column, if perhaps one with cells that cannot be read."""
        plain = np.array([parse_number(text) is not None for text in cells.folded])
        alike = plain | [bool(_QUALIFIED.fullmatch(text)) for text in cells.folded]
        mostly = alike.sum() > max(_FEW_VALUES, len(alike) / 2) or (
            plain.any() and cells.rows[alike].sum() > cells.rows.sum() / 2
        )
        digits = cells.merged([text if text.isdecimal() else None for text in cells.texts])
        return bool(mostly) and not spellings_differ(self.name, digits, None)

    def _numbers_from_text(self, cells: Cells, unit: Unit | None) -> Column | str:
        padded = any(text.isdecimal() and text[0] == "0" and len(text) > 2 for text in cells.texts)
        all_different = len(cells.texts) > max(_FEW_VALUES, 0.9 * len(cells.positions))
        if padded and all_different and not self.entry.is_wanted:
            return "id"
        numbers = [read_measurement(text, unit, CODES) for text in cells.texts]
        stray = np.array([*(number is None for number in numbers), False])[cells.positions]
        found = self._numbers(np.array([*numbers, None], np.float64)[cells.positions])
        few = max(_FEW_STRAYS, _STRAY_SHARE * cells.rows.sum())
        # V27 and E909 among numbers are codes, however small their share.
        are_many = stray.sum() > few or numbers.count(None) > _FEW_KINDS_OF_STRAY
        is_doubtful = isinstance(found, Column) and are_many
        if (is_doubtful and self.entry.type != "number") or (found == "empty" and stray.any()):
            raise FewriskError(
                f"column {quoted(self.name)} should hold numbers, but {stray.sum():,} cells do "
                f"not: row {self.rows[stray][0]} has "
                f"{quoted(cells.texts[cells.positions[stray][0]])}; correct them, or name the "
                'column in --categorical or --drop, or state type = "number" in a dictionary to '
                "read them as gaps"
            )
        return (
            replace(found, unit=unit, flag=False) if unit and isinstance(found, Column) else found
        )

    def _categories(self, cells: Cells) -> Column | str:
        name, entry = self.name, self.entry
        is_asked = not entry.use and not spells_flag(name, cells.texts)
        names = personal.holds_names(name, cells.texts) if is_asked else "no"
        if names == "yes":
            return NAMES
        if is_asked and personal.holds_contacts(name, cells.texts):
            return CONTACTS
        # A long list of diagnoses is no id, and patients must not be grouped by it.
        if not entry.is_wanted and not personal.is_thing_heading(name):
            filled = int(cells.rows.sum())
            shared = cells.rows[cells.patients(self.groups) >= FEWEST_PATIENTS].sum() / filled
            if reason := bookkeeping.text_bookkeeping(name, cells.folded, filled, shared):
                return reason
        column = category_column(name, cells, self.groups, self.outcome)
        if not column.categories:
            return f"no level is shared by {FEWEST_PATIENTS} patients"
        key, *other_keys = {category_key(text) or "" for text in cells.texts}
        is_constant = not other_keys and not column.exact and (cells.positions >= 0).all()
        is_absent = truth_letters(name, [key]).get(key, key) in _ABSENT or key.startswith("<")
        if is_constant and not (is_absent or self._is_checked):
            return "constant"
        if names == "maybe" and entry.type != "category":
            raise FewriskError(
                f"column {quoted(name)} may hold people's names, which would be written into the "
                "model; leave it out with --drop, or if it holds none, name it in --categorical "
                "or state `use = true` in a dictionary"
            )
        return column

    @property
    def _is_checked(self) -> bool:
        return bool(self.entry.required or self.entry.critical or self.entry.valid)


def _has_word(cells: Cells) -> bool:
    return any(read_number(text) is None for text in cells.texts)


def _shared_unit(texts: list[str]) -> Unit | None:
    """The unit that every number has. Beside `45%`, a bare 0.45 or 45 could mean either."""
    # Limits alone, such as <50% and >=50%, are bands, and so categories.
    numbered = [text for text in texts if re.match(r"-?\d", text)]
    if len(numbered) < len(set(texts) - DASHES) / 2:
        return None
    units: tuple[Unit, ...] = get_args(Unit)
    fitting = (u for u in units if all(read_in_unit(text, u) is not None for text in numbered))
    return next(fitting, None) if numbered else None
