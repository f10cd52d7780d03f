"""The table of participants by outcome, as a paper's first table gives it.

A count of one to four patients is None. So is the next smallest beside it, since the column's total
would otherwise give it away.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fewrisk.evaluation.levels import MISSING, levels_of
from fewrisk.evaluation.partial_dependence import unit_of
from fewrisk.frozen.arrays import Array
from fewrisk.runtime.column import Column
from fewrisk.runtime.schema import Schema
from fewrisk.tables.bookkeeping import name_words
from fewrisk.tables.levels import FEWEST_PATIENTS

MOST_COLUMNS = 40
_MOST_LEVELS = 12
_DEMOGRAPHIC = re.compile(r"\b(?:age|sex|gender|male|female|race|ethnicity)\b")
_OTHER, _MEASURED = "(other)", "(measured)"


def participants(
    schema: Schema, matrix: Array, outcome: Array, patient: Array, leading: Sequence[str]
) -> list[dict[str, Any]]:
    """For the demographic and the leading columns. Each entry has `events` and `others`."""
    demographic = [name for name in schema.names if _DEMOGRAPHIC.search(name_words(name))]
    shown = list(dict.fromkeys([*demographic, *leading]))[:MOST_COLUMNS]
    return [
        _described(column, values, outcome, patient)
        for column, values in zip(schema.columns, matrix.T, strict=True)
        if column.name in shown
    ]


def _described(column: Column, values: Array, outcome: Array, patient: Array) -> dict[str, Any]:
    known = np.isfinite(values)
    levels = levels_of(column, values, patient, _MOST_LEVELS)
    rest = known.copy()
    for rows in (levels or {}).values():
        rest[rows] = False
    masks = {_MEASURED if levels is None else _OTHER: rest, MISSING: ~known}
    lines = (levels or {}) | {name: np.flatnonzero(at) for name, at in masks.items() if at.any()}
    entry: dict[str, Any] = {"column": column.name, "unit": unit_of(column)}
    for side, rows in (("events", outcome == 1), ("others", outcome == 0)):
        counts = _suppressed({name: patient[at[rows[at]]] for name, at in lines.items()})
        counts.pop(_MEASURED, None)
        entry[side] = {"counts": counts}
        if levels is None:
            entry[side]["quartiles"] = _quartiles(values[rows & known], patient[rows & known])
    return entry


def _suppressed(cells: dict[str, Array]) -> dict[str, int | None]:
    """From the patient of each row in each cell."""
    filled = sorted(filter(lambda name: len(cells[name]), cells), key=lambda name: len(cells[name]))
    hidden = [name for name in filled if len(pd.unique(cells[name])) < FEWEST_PATIENTS]
    if len(hidden) == 1:
        hidden += [name for name in filled if name not in hidden][:1]
    return {name: None if name in hidden else len(rows) for name, rows in cells.items()}


def _quartiles(values: Array, patient: Array) -> list[float | None]:
    """Each only if five patients lie on either side of it, and to three digits."""
    count = len(np.unique(patient))
    return [
        float(f"{np.quantile(values, share):.3g}")
        if count * min(share, 1 - share) >= FEWEST_PATIENTS
        else None
        for share in (0.25, 0.5, 0.75)
    ]
