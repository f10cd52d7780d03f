"""Deciding which rows are one patient's, and so must be held out together.

A model that has seen a patient's other rows only has to recognise the patient. Its held-out figures
would then be far too good, and its threshold would miss new events.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.names import listing
from fewrisk.tables.columns import id_columns
from fewrisk.training.findings import Finding, finding
from fewrisk.training.lookalikes import distinct_rows, near_copies, shared_values, unnamed_id

_LARGEST_UNIT = 0.2  # Of all rows. No split could balance a larger one.
_MOST_COPIES = 20  # A row that occurs more often may be a common pattern, and not one patient.
_RARE_PATTERN = 0.01  # How many patients would have such a row by chance.


@dataclass(frozen=True)
class Patients:
    """Numbers for each row, from 0. `patient` is None when each row is taken as a new patient.

    A unit is a patient, or several who share a copied row. `findings` say what was inferred.
    """

    patient: Array | None
    unit: Array
    findings: tuple[Finding, ...] = ()

    def count(self, rows: Array | slice = slice(None)) -> int | None:
        """How many patients these rows belong to. None if no rows belong together."""
        known = self.unit if self.patient is None else self.patient
        is_grouped = self.patient is not None or self.unit.max() + 1 < len(self.unit)
        return len(np.unique(known[rows])) if is_grouped else None


def by_id(frame: pd.DataFrame, groups: Array | None) -> Patients:
    """The groups that were given, or else those of the id columns whose values repeat."""
    if groups is not None:
        patient = np.unique(groups, return_inverse=True)[1]
        return Patients(patient, patient)
    patient = np.arange(len(frame))
    names: list[str] = []
    for name, cells in id_columns(frame):
        shared = cells.merged(list(cells.folded)).positions
        # One value in very many rows stands for an unknown patient.
        shared[np.bincount(shared + 1)[shared + 1] > _largest_unit(len(frame))] = -1
        if (joined := _joined(patient, shared)).max() < patient.max():
            patient, names = joined, [*names, name]
    if not names:
        return Patients(None, patient)
    text = (
        f"Patients are repeated: the {len(frame):,} rows were grouped by {listing(names)} into "
        f"{patient.max() + 1:,} patients, and each patient's rows were held out together. "
        "If another column names the patient, give it with --group."
    )
    return Patients(patient, patient, (finding("repeated_patients", text, *names),))


def with_copies(known: Patients, matrix: Array, outcome: Array, names: Sequence[str]) -> Patients:
    """Join copies of a row, and where no id is known, rows that look like one patient's."""
    patient, unit, findings = known.patient, known.unit, list(known.findings)
    copies = _copied_rows(matrix, outcome, unit)
    if (copies >= 0).any():
        unit = _joined(unit, copies)
        apart = pd.Series(unit).groupby(copies).transform("nunique")[copies >= 0].gt(1).any()
        text = f"{(copies >= 0).sum():,} rows are duplicates of others, in values and outcome. " + (
            "They link too many patients to be held out together, which flatters the figures."
            if apart
            else "Copies were held out together."
        )
        findings.append(finding("duplicates", f"{text} Remove any that were entered twice."))
    if patient is None and (found := _lookalikes(matrix, outcome, unit, names)):
        patient, how = found
        text = (
            f"Patients seem to be repeated, with no id: many rows {how} and share their outcome. "
            f"They were held out together, as {patient.max() + 1:,} patients, but some repeats may "
            "have been missed. Add the patient's id, and give it with --group."
        )
        unit = patient
        findings.append(finding("near_copies", text))
    return Patients(patient, unit, tuple(findings))


def _lookalikes(
    matrix: Array, outcome: Array, unit: Array, names: Sequence[str]
) -> tuple[Array, str] | None:
    """The patients, and in what their rows are alike. Copies are counted once."""
    first = np.unique(unit, return_index=True)[1]
    matrix, outcome = matrix[first], outcome[first]
    if keyed := shared_values(matrix, outcome) or unnamed_id(matrix, outcome):
        alike, how = keyed[0], f"have the same {listing([names[at] for at in keyed[1]], 4)}"
    elif (near := near_copies(matrix, outcome)) is not None:
        alike, how = near, "are nearly the same"
    else:
        return None
    joined = _joined(unit, alike[unit])
    return (joined, how) if joined.max() < unit.max() else None


def _copied_rows(matrix: Array, outcome: Array, unit: Array) -> Array:
    """A number shared by the copies of a row in different units, and -1 for other rows.

    A table of a few flags repeats itself by chance, so there are none unless the table has twice
    as many as it would with each column shuffled.
    """
    values = np.column_stack([matrix, outcome])
    copies = _repeats(values, unit)
    if (copies < 0).all():
        return copies
    by_chance = _repeats(np.random.default_rng(0).permuted(values, axis=0), unit)
    if (copies >= 0).sum() < 2 * (by_chance >= 0).sum():
        return np.full(len(copies), -1)
    sizes = np.bincount(copies + 1)[copies + 1]
    if (many := (copies >= 0) & (sizes > _MOST_COPIES)).any():
        common = is_common_pattern(values)
        copies[many & (common | (sizes > _largest_unit(len(unit))))] = -1
    return copies


def is_common_pattern(values: Array) -> Array:
    """Whether other patients would have each row by chance, were the columns independent."""
    first, distinct = distinct_rows(values)
    codes = (pd.factorize(column, use_na_sentinel=False)[0] for column in values[first].T)
    shares = np.prod([np.bincount(each)[each] / len(first) for each in codes], axis=0)
    return np.asarray(len(first) * shares[distinct] > _RARE_PATTERN)


def _repeats(values: Array, unit: Array) -> Array:
    first, same = distinct_rows(values)
    elsewhere = np.bincount(same, unit != unit[first][same]) > 0
    return np.where(elsewhere[same], same, -1)


def _joined(unit: Array, shared: Array) -> Array:
    """Units whose rows share a number made one, unless they would chain into one too large."""
    rows = np.flatnonzero(shared >= 0)
    links = (np.ones(len(rows)), (unit[rows], len(unit) + shared[rows]))
    graph = sparse.coo_array(links, (2 * len(unit) + 1,) * 2)
    joined = np.unique(connected_components(graph, directed=False)[1][unit], return_inverse=True)[1]
    largest = max(_largest_unit(len(unit)), int(np.bincount(unit).max()))
    return joined if np.bincount(joined).max() <= largest else unit


def _largest_unit(rows: int) -> float:
    return max(_LARGEST_UNIT * rows, _MOST_COPIES)
