"""A watch on exported files that needs no outcome: shifted columns, gaps and rates of decisions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from fewrisk.evaluation.cohort import Sites, column_for, sha256_of
from fewrisk.evaluation.levels import Levels
from fewrisk.evaluation.partial_dependence import level_variance
from fewrisk.evaluation.predictions import Predictions
from fewrisk.evaluation.report import Report, plain, versions
from fewrisk.evaluation.timeline import Timeline
from fewrisk.frozen.arrays import Array
from fewrisk.runtime import Scorer
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.metadata import QUANTILES
from fewrisk.runtime.names import listing
from fewrisk.runtime.shift import FALSE_ALARMS, ColumnShift, column_shifts, shift_warning
from fewrisk.tables import read_table
from fewrisk.tables.levels import FEWEST_PATIENTS
from fewrisk.tables.options import AUTOMATIC, ReadOptions
from fewrisk.training.findings import Finding, finding
from fewrisk.training.patients import by_id
from fewrisk.training.wilson import wilson_interval

_DESCRIBED = ("threshold", "sensitivity", "prevalence", "held_out", "training", "settings")
_RATE_FALSE_ALARMS = 0.05 - FALSE_ALARMS
_LEAST_RATE_CHANGE = 0.03
_FEW_ROWS = 50
_MOST_UNSURE = 0.1  # What is expected of a file that does not say.


def watch_table(
    path: StrPath,
    scorers: Sequence[Scorer],
    *,
    group: str | None = None,
    site: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    intended_use: str = "",
    options: ReadOptions = AUTOMATIC,
) -> Report:
    """The report for a table whose outcomes are not known yet."""
    table, names = read_table(path, options), file_names(scorers)
    groups = None
    if group is not None:
        groups = column_for("--group", group, table).factorize(use_na_sentinel=False)[0]
    patient = by_id(table, groups).unit
    sites, periods = {}, {}
    if site is not None:
        sites = Sites.read(column_for("--site", site, table), patient).levels
    if time is not None:
        periods = Timeline.read(column_for("--time", time, table), time_format).periods()

    files, warnings = {}, []
    for name, scorer in zip(names, scorers, strict=True):
        matrix = encoded(name, scorer, table)
        said = Predictions.from_scores(scorer.score_batch(matrix).raw[None])
        files[name], found = watch_file(name, scorer, matrix, said, patient, sites, periods)
        warnings += [each for each in found if each not in warnings]
    return plain(
        {
            "kind": "watch",
            "verdict": "shifted" if warnings else "no_shift",
            "summary": _summary(files, warnings),
            "warnings": warnings,
            "model": names[0],
            "intended_use": intended_use,
            "data": {"name": Path(path).name, "sha256": sha256_of(path), "rows": len(table)},
            "files": files,
            "versions": versions(),
        }
    )


def file_names(scorers: Sequence[Scorer]) -> list[str]:
    if not 1 <= len(scorers) <= 2:
        raise FewriskError(f"one model is judged, or two compared, but {len(scorers)} were given")
    names = [Path(scorer.file.name).name for scorer in scorers]
    if len(set(names)) < len(names):
        return [f"{name} ({place})" for name, place in zip(names, ("first", "second"), strict=True)]
    return names


def encoded(name: str, scorer: Scorer, table: pd.DataFrame) -> Array:
    try:
        return scorer.encode(table)
    except FewriskError as error:
        raise FewriskError(f"{name} cannot score this table: {error}") from None


def watch_file(
    name: str,
    scorer: Scorer,
    matrix: Array,
    said: Predictions,
    patient: Array,
    sites: Levels,
    periods: Levels,
) -> tuple[dict[str, Any], list[Finding]]:
    """What the report says of one file, on all rows and on each site and period, and warnings."""
    metadata = scorer.metadata
    # The whole table and its parts share the false alarms, so that more of them raise no more.
    looks = 1 + len(sites) + len(periods)

    def look(rows: Array) -> tuple[list[ColumnShift], dict[str, Any]]:
        patients = len(np.unique(patient[rows]))
        shifts = column_shifts(metadata, matrix[rows], patients, FALSE_ALARMS / looks)
        return shifts, {
            "rows": len(rows),
            "missing": np.isnan(matrix[rows]).mean(),
            "shifted": [each.column for each in shifts if each.changes],
            "rates": _rates(metadata, said[rows], patients, _RATE_FALSE_ALARMS / looks),
        }

    shifts, whole = look(np.arange(len(matrix)))
    described = {key: metadata[key] for key in _DESCRIBED} | whole
    described |= {
        "sha256": scorer.file.checksum,
        "expected_missing": np.mean([profile["missing"] for profile in metadata["columns"]]),
        "shift": list(_shift_table(scorer, shifts, matrix, patient)),
    }
    for key, parts in (("sites", sites), ("periods", periods)):
        shown = {
            at: rows for at, rows in parts.items() if len(set(patient[rows])) >= FEWEST_PATIENTS
        }
        described[key] = {part: look(rows)[1] for part, rows in shown.items()}
    return described, list(_warnings(name, shifts, described))


def _rates(
    metadata: Mapping[str, Any], said: Predictions, patients: int, false_alarms: float
) -> dict[str, Any]:
    held_out, training = metadata["held_out"], metadata["training"]
    # On the arcsine scale a share has the same variance whatever its size.
    counts = 1 / patients + 1 / (training["groups"] or training["rows"])
    by_chance = ndtri(1 - false_alarms / 4) * np.sqrt(counts / 4)

    # The expected rates are those of the held-out folds' models. The model that was kept has all
    # its risks about a standard error off, which moves many alerts where risks lie close together.
    luck = np.sqrt(level_variance(training))
    lower, higher = expit(logit(metadata["threshold"]) + np.array([-luck, luck]))

    def rate(rows: Array, expected: float | None, least: float, most: float) -> dict[str, Any]:
        share, usual = float(rows.mean()), _MOST_UNSURE if expected is None else expected
        low, high = wilson_interval(share, patients)
        nearest = np.clip(usual, least, most)
        moved = abs(np.arcsin(np.sqrt(nearest)) - np.arcsin(np.sqrt(usual))) > by_chance
        shifted = bool(moved and abs(nearest - usual) > _LEAST_RATE_CHANGE)
        return {"value": share, "low": low, "high": high, "expected": expected, "shifted": shifted}

    alert, unsure = said.alert, ~said.alert & ~said.clear
    # The expected rate leaves out the alerts that only a critical value raises.
    fewest, most = (said.risk > higher).mean(), (alert | (said.risk > lower)).mean()
    return {
        "alert": rate(alert, held_out["alert_rate"], fewest, most),
        "unsure": rate(unsure, held_out.get("unsure_rate"), unsure.mean(), 1),  # Fewer is no harm.
    }


def _shift_table(
    scorer: Scorer, shifts: Sequence[ColumnShift], matrix: Array, patient: Array
) -> Iterator[dict[str, Any]]:
    positions = {name: at for at, name in enumerate(scorer.schema.names)}
    for shift in shifts:
        at = positions[shift.column]
        profile, known = scorer.metadata["columns"][at], np.isfinite(matrix[:, at])
        present, enough = matrix[known, at], len(np.unique(patient[known])) >= 2 * FEWEST_PATIENTS
        if shares := profile["shares"]:
            then, now = max(shares), np.mean(present == np.argmax(shares)) if enough else None
        else:
            then = profile["quantiles"][QUANTILES.index(0.5)]
            now = np.median(present) if enough else None
        yield {
            "column": shift.column,
            "shifted": shift.changes,
            "distance": shift.distance,
            "middle_of": "commonest category" if shares else "median",
            "middle": {"training": then, "new": now},
            "missing": {"training": profile["missing"], "new": shift.missing},
            "outside": shift.outside,
        }


def _warnings(
    name: str, shifts: Sequence[ColumnShift], described: Mapping[str, Any]
) -> Iterator[Finding]:
    if text := shift_warning(shifts):
        yield finding("shift", f"{text}.", *described["shifted"])
    for decision, rate in described["rates"].items():
        if rate["shifted"]:
            yield finding(f"{decision}_rate", f"For {name}, {_rate_text(decision, rate)}.")
    for where, parts in (("at", described["sites"]), ("in", described["periods"])):
        columns = [*dict.fromkeys(column for part in parts.values() for column in part["shifted"])]
        if moved := [
            label
            for label, part in parts.items()
            if part["shifted"] or any(rate["shifted"] for rate in part["rates"].values())
        ]:
            what = listing(columns) if columns else f"The decisions of {name}"
            yield finding("shift", f"{what} shifted {where} {listing(moved)}.", *columns)


def _rate_text(decision: str, rate: Mapping[str, Any]) -> str:
    expected = rate["expected"]
    usual = f"at most {_MOST_UNSURE:.0%}" if expected is None else f"{expected:.1%}"
    verb = "alert" if decision == "alert" else "are unsure"
    return f"{rate['value']:.1%} of rows {verb} ({usual} expected)"


def _summary(files: Mapping[str, Any], warnings: Sequence[Finding]) -> list[str]:
    if columns := [*dict.fromkeys(name for each in warnings for name in each["columns"])]:
        first = f"These rows have shifted since training, in {listing(columns)}."
    elif warnings:
        first = "No one column has shifted since training, but the decisions have."
    else:
        first = "No shift since training was found in these rows."
        if next(iter(files.values()))["rows"] < _FEW_ROWS:
            first += " In so few, only a very large one would show."
    rates = [
        f"For {name}, {' and '.join(_rate_text(*rate) for rate in each['rates'].items())}."
        for name, each in files.items()
    ]
    return [
        first,
        *rates,
        "No outcome was found, so the risks were not checked. If there is one, use --label.",
    ]
