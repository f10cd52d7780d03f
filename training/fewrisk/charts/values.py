"""What the cells of each signal hold: numbers, categories, gaps and errors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.charts.cells import Cells
from fewrisk.runtime.column import Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import is_at_limit, number_text, quoted, read_measurement
from fewrisk.runtime.vitals_limits import valid_bounds
from fewrisk.tables.columns import verdicts
from fewrisk.tables.dictionary import Dictionary
from fewrisk.tables.levels import spells_flag
from fewrisk.tables.missing_codes import missing_codes

Indices = NDArray[np.int32]
Rows = NDArray[np.intp]
Floats = NDArray[np.float32]

# A signal may be rare, or steady, in one chart and matter in the next.
_STILL_A_SIGNAL = ("empty", "constant", "no level")
_RAREST_CODE = 0.002


@dataclass(frozen=True)
class Signal:
    """The value of a category is an index into `levels`."""

    name: str
    levels: tuple[str, ...] | None = None
    fixed: bool = False


class ValueReader:
    """Reads one signal at a time, and adds to `dictionary` what a monitor must know of it."""

    def __init__(self, cells: Cells, dictionary: Dictionary, remarks: list[str]) -> None:
        self.dictionary, self._text, self._remarks = dictionary, cells.text, remarks
        readings = [read_measurement(text) for text in cells.text.texts]
        self._is_word = np.array([number is None for number in readings])[cells.text.codes]
        self._is_at_limit = np.array(list(map(is_at_limit, cells.text.texts)))[cells.text.codes]
        with np.errstate(over="ignore"):
            spelt = np.array(readings, np.float64).astype(np.float32)[cells.text.codes]
        self._numbers = np.fmax(cells.number, spelt)  # At least one of the two is NaN.
        self._unreadable, self._invalid = Counter[str](), Counter[str]()

    def read_all(
        self, names: Sequence[str], signal: Indices, patient: Indices
    ) -> tuple[tuple[Signal, ...], Indices, Floats]:
        """The signals that are kept, each cell's place among them, and its value or NaN."""
        values, places = np.full(len(signal), np.nan, np.float32), np.full_like(signal, -1)
        order = np.argsort(signal.astype(np.int16), kind="stable")
        ends = np.searchsorted(signal[order], np.arange(len(names) + 1))
        signals: list[Signal] = []
        for name, start, end in zip(names, ends, ends[1:], strict=False):
            rows = order[start:end]
            if self._is_measured(name, rows[np.unique(patient[rows], return_index=True)[1]]):
                places[rows] = len(signals)
                found, values[rows] = self._read(name, rows)
                signals.append(found)
        for fault, counts in (("no number", +self._unreadable), ("not valid", +self._invalid)):
            if counts:
                each = ", ".join(f"{n:,} of {quoted(name)}" for name, n in counts.most_common(8))
                self._remarks.append(f"left out {counts.total():,} values that are {fault}: {each}")
        return tuple(signals), places, values

    def _is_measured(self, name: str, one_a_patient: Rows) -> bool:
        """Ids, dates, names and notes are left out, by the rules for any table's columns."""
        if self.dictionary[name].is_wanted:
            return True
        positions, texts = self._distinct(one_a_patient)
        column = pd.DataFrame({name: np.array(texts, object)[positions]})
        [(_, verdict)] = verdicts(column, (), None, None, None)
        if isinstance(verdict, FewriskError):
            if self._is_word[one_a_patient].mean() <= 0.5:
                return True  # Stray words cost only their own cells.
            verdict = "it may hold names, or numbers with text"
        if isinstance(verdict, Column) or verdict.startswith(_STILL_A_SIGNAL):
            return True
        self.dictionary = self.dictionary.stating([name], use=False)
        self._remarks.append(f"left out {quoted(name)} ({verdict}); `use = true` would keep it")
        return False

    def _distinct(self, rows: Rows) -> tuple[Rows, list[str]]:
        """These cells as their different texts, and each one's position among them."""
        codes, numbers = self._text.codes[rows], self._numbers[rows]
        keys = (codes.astype(np.int64) << 32) + numbers.view(np.uint32)
        _, first, positions = np.unique(keys, return_index=True, return_inverse=True)
        plain = (number_text(float(str(number))) for number in numbers[first])
        texts = zip(codes[first], plain, strict=True)
        return positions, [self._text.texts[code] or number for code, number in texts]

    def _read(self, name: str, rows: Rows) -> tuple[Signal, Floats]:
        entry, numbers, words = self.dictionary[name], self._numbers[rows], self._is_word[rows]
        filled = words | ~np.isnan(numbers)
        is_worded = words.sum() > filled.sum() / 2
        if is_worded or entry.type == "category":
            positions, texts = self._distinct(rows)
            if entry.type != "category" and spells_flag(name, texts):
                flags = Schema((Column(name, flag=True),)).encode({name: texts})
                return Signal(name), flags[positions, 0]
            if not entry.is_number:
                self.dictionary = self.dictionary.stating([name], type="category")
                filled &= ~np.isin(numbers, np.array(entry.missing or (), np.float32))
                return Signal(name, tuple(texts)), np.where(filled, positions, np.nan).astype("f")

        limited = self._is_at_limit[rows]
        plain = np.where(limited, np.nan, numbers)  # `>999` is a result, no code.
        codes = self._missing_codes(name, plain)
        filled &= ~np.isin(plain, np.array(codes, np.float32))
        if (landmarks := (*(entry.critical or ()), *codes)) and limited.any():
            positions, texts = self._distinct(rows[limited])  # As a monitor reads them.
            beyond = [read_measurement(text, None, landmarks) for text in texts]
            with np.errstate(over="ignore"):
                numbers[limited] = np.array(beyond, np.float32)[positions]
        low, high = np.array(valid_bounds(entry.valid), np.float32)
        usable = filled & (numbers >= low) & (numbers <= high)
        self._unreadable[name] = int(words.sum())
        self._invalid[name] = int((filled & ~words & ~usable).sum())
        if entry.valid and self._invalid[name] > usable.sum():
            raise FewriskError(
                f"most values of {quoted(name)} are outside {low:g} to {high:g}; check the "
                "dictionary's `valid` and the unit, or list a code in `missing`"
            )
        return Signal(name), np.where(usable, numbers, np.float32(np.nan))

    def _missing_codes(self, name: str, numbers: Floats) -> tuple[float, ...]:
        entry = self.dictionary[name]
        # Beside stated bounds, a guessed code could turn an error or an alarm into a gap.
        if entry.missing is not None or entry.valid or entry.critical:
            return entry.missing or ()
        # Among thousands of values, a stray 99 is a slip, and must stay in sight as one.
        numbers = numbers[np.isfinite(numbers)]
        codes = tuple(
            code
            for code in missing_codes(numbers)
            if code < 0 or np.mean(numbers == np.float32(code)) >= _RAREST_CODE
        )
        if codes:
            self.dictionary = self.dictionary.stating([name], missing=codes)
            spelt = " and ".join(map(number_text, codes))
            self._remarks.append(f"{spelt} in {quoted(name)} is read as a gap")
        return codes
