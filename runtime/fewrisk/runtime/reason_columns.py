"""Which columns a score's reasons come from. The graph reports only that a reason holds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.decisions import Reason
from fewrisk.runtime.limits import Cells, Limits
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import number_text

Matrix = NDArray[np.float32]

_MOST_NOTES = 3  # For each reason.


class ReasonColumns:
    def __init__(self, schema: Schema, metadata: Mapping[str, Any]) -> None:
        profiles, self._columns = metadata["columns"], schema.columns
        self._ranges = [(profile["low"], profile["high"]) for profile in profiles]
        self._limits = Limits(schema.columns, self._ranges)
        costs = np.array([profile.get("gap_cost", 0.0) for profile in profiles])
        self._relied_on = self._limits.required | (costs > 0)
        # Required columns come first, and then those whose loss costs most.
        self._order = np.lexsort((-costs, ~self._limits.required))

    def of_row(self, row: Matrix, reasons: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """The names of the columns behind each reason. One about the whole model has none."""
        cells = {reason.name: found[0] for reason, found in self._cells(row[None]).items()}
        return {
            reason: tuple(self._columns[at].name for at in self._order if found[at])
            for reason in reasons
            if (found := cells.get(reason.upper())) is not None
        }

    def notes(self, matrix: Matrix, bits: Matrix) -> dict[int, str]:
        """For each row that has any, in words. The schema words the cells that it cannot read."""
        rows = np.flatnonzero(bits)
        values, held = matrix[rows], bits[rows, None].astype(np.intp)
        cells = self._cells(values)
        cells[Reason.INVALID_VALUE] &= np.isfinite(values)
        del cells[Reason.UNSEEN_CATEGORY], cells[Reason.ALL_MISSING]
        notes, named = np.full(len(rows), "", object), np.zeros(values.shape, bool)
        for reason, found in cells.items():
            if not (found := found[:, self._order] & (held & reason.value > 0)).any():
                continue
            found &= found.cumsum(axis=1) <= _MOST_NOTES
            if reason in (Reason.MISSING_INPUT, Reason.TOO_MANY_MISSING):
                found, named = found & ~named, found  # A gap is named once.
            for place in np.flatnonzero(found.any(axis=0)):
                at, chosen = int(self._order[place]), np.flatnonzero(found[:, place])
                notes[chosen] += self._faults(reason, at, values[chosen, at])
        return {row: note[2:] for row, note in zip(rows.tolist(), notes, strict=True) if note}

    def _cells(self, matrix: Matrix) -> dict[Reason, Cells]:
        limits = self._limits
        values = limits.with_codes_as_gaps(matrix)
        gaps = np.isnan(values)
        return {
            Reason.CRITICAL_VALUE: limits.critical_value(values),
            Reason.INVALID_VALUE: limits.invalid_value(values),
            Reason.OUT_OF_RANGE: limits.out_of_range(values),
            Reason.UNSEEN_CATEGORY: limits.unseen_category(values),
            Reason.MISSING_INPUT: gaps & self._relied_on,
            Reason.TOO_MANY_MISSING: gaps,
            Reason.ALL_MISSING: gaps,
        }

    def _faults(self, reason: Reason, at: int, values: Matrix) -> NDArray[np.object_]:
        """What is wrong with each of these values of one column, after a semicolon."""
        column = self._columns[at]
        kind, ends = {
            Reason.CRITICAL_VALUE: ("critical limit", column.critical),
            Reason.INVALID_VALUE: ("valid limit", column.valid),
            Reason.OUT_OF_RANGE: ("accepted limit", self._ranges[at]),
        }.get(reason, ("", None))
        if ends is None:
            return np.array([f"; {column.name}: missing"], object)
        unit = f" {column.display_unit}" if column.display_unit else ""
        under, over = (
            f"{unit} is {side} the {kind} of {number_text(float(end))}"
            for side, end in zip(("under", "over"), ends, strict=True)
        )
        distinct, positions = np.unique(values, return_inverse=True)
        shown = distinct.astype(str).astype(float)  # 0.1, as it was typed, and not 0.10000000149.
        faults = [
            f"; {column.name}: {_spelt(value, ends)}{under if is_under else over}"
            for value, is_under in zip(shown.tolist(), distinct < ends[0], strict=True)
        ]
        return np.asarray(np.array(faults, object)[positions])


def _spelt(value: float, ends: tuple[float, float]) -> str:
    """A cell such as `<60` was read as the next number beyond its limit, which nobody typed."""
    for sign, end in zip("<>", ends, strict=True):
        if math.isclose(value, end, rel_tol=3e-7, abs_tol=1e-37):
            return sign + number_text(float(end))
    return number_text(value)
