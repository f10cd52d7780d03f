"""A draft of the data dictionary, with all that training would infer from a table.

Like a model file, it names no level and gives no patient's extreme value.
"""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.runtime.column import Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import number_text
from fewrisk.tables.cleaning import notes_by_column, training_matrix
from fewrisk.tables.columns import Verdict, id_columns, verdicts
from fewrisk.tables.dictionary import Entry
from fewrisk.tables.levels import FEWEST_PATIENTS
from fewrisk.tables.study import Study

_GUIDE = """\
# A draft data dictionary: edit it, then pass it to `fewrisk train` with --dictionary.
# What it states wins over any guess. Every key is optional.
#
#   type = "number"       or "category"
#   unit = "bpm"          shown beside values; nothing is converted
#   valid = [0, 350]      outside this, the value is an error
#   critical = [40, 150]  outside this, alert whatever the risk; an open end is inf or -inf
#   missing = [-9, 999]   codes that stand for a gap; [] says that there are none
#   effect = "rises"      or "falls": the risk, as the value grows
#   required = true       without this value, a patient is never clear
#   use = false           leaves the column out; true keeps it, whatever it looks like
#
# Take `valid` and `critical` from clinical knowledge, and not from the usual values below."""


def draft_dictionary(study: Study) -> str:
    """TOML that, left as it is, trains the model that the table alone would."""
    frame, patient = study.features, _patients(study)
    found = dict(verdicts(frame, study.categorical, study.dictionary, patient, study.outcome))
    schema = Schema(tuple(each for each in found.values() if isinstance(each, Column)))
    values, notes = {}, {}
    if schema.columns:
        values = dict(zip(schema.names, training_matrix(schema, frame).T, strict=True))
        notes = notes_by_column(schema, frame, study.dictionary)
    about = f"{len(frame):,} labelled rows. The label is {study.label}."
    sections = [_GUIDE, "\n".join(_comments([about]))]
    for name, verdict in {**found, **study.dropped_by}.items():
        if isinstance(verdict, Column):
            said = [_overview(verdict, values[name], patient), *notes.get(name, [])]
        else:
            said = [f"Training will stop: {verdict}" if _asks(verdict) else f"Left out: {verdict}"]
        lines = [*_comments(said), *_statements(_entry(verdict, study.dictionary[name]))]
        sections.append("\n".join([f"[columns.{_key(name)}]", *lines]))
    return "\n\n".join(sections) + "\n"


def _patients(study: Study) -> NDArray[np.integer] | None:
    """From --group, or else from an id that repeats."""
    if study.groups is not None:
        return study.groups
    for _, cells in id_columns(study.whole_table):
        if cells.rows.max() > 1:
            return cells.positions + 1
    return None


def _asks(verdict: Verdict) -> bool:
    return isinstance(verdict, FewriskError)


def _entry(verdict: Verdict, stated: Entry) -> Entry:
    if not isinstance(verdict, Column):
        return stated if _asks(verdict) else replace(stated, use=False)
    return replace(
        stated,
        type="category" if verdict.categories else "number",
        missing=verdict.missing_codes or stated.missing,
    )


def _overview(
    column: Column, values: NDArray[np.float32], patient: NDArray[np.integer] | None
) -> str:
    gaps = np.isnan(values)
    counted = f"gaps in {gaps.sum():,} of {len(gaps):,} rows" if gaps.any() else "no gaps"
    if column.categories:
        return f"Levels: {len(column.categories):,}; {counted}"
    if column.flag:
        return f"Yes or no, with {np.nanmean(values):.0%} yes; {counted}"
    present = values[~gaps].astype(np.float64)
    if patient is not None:
        present = pd.Series(present).groupby(patient[~gaps]).median().to_numpy()
    if len(present) < 3 * FEWEST_PATIENTS:
        return f"Too few values to give a range; {counted}"
    tail = max(0.01, FEWEST_PATIENTS / len(present))
    low, middle, high = (
        f"{float(f'{q:.3g}'):g}" for q in np.quantile(present, [tail, 0.5, 1 - tail])
    )
    return f"The middle {1 - 2 * tail:.0%} lie from {low} to {high}, median {middle}; {counted}"


def _comments(sentences: list[str]) -> Iterator[str]:
    for sentence in sentences:
        text = "".join(letter if letter.isprintable() else " " for letter in sentence)
        text = f"{text[0].upper()}{text[1:].rstrip('.')}."
        yield from textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")


def _statements(entry: Entry) -> list[str]:
    return [f"{key} = {_value(value)}" for key, value in vars(entry).items() if value is not None]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return number_text(value) if math.isfinite(value) else str(value)
    # JSON's strings and truth values are TOML's too, but for one more control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
