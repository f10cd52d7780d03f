"""The report as plain data. `report.json` is this, and the page shows nothing else."""

import json
import math
import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from fewrisk.evaluation.cohort import Cohort, has_large_groups
from fewrisk.evaluation.curves import curves, threshold_table
from fewrisk.evaluation.heterogeneity import new_site
from fewrisk.evaluation.intervals import DRAWS, estimate, scored_rows
from fewrisk.evaluation.levels import Levels
from fewrisk.evaluation.partial_dependence import LEADING, Scoring, mean_curves
from fewrisk.evaluation.participants import participants
from fewrisk.evaluation.predictions import Predictions
from fewrisk.evaluation.remedies import train_options
from fewrisk.evaluation.sample_size import study_size
from fewrisk.evaluation.splits import Split
from fewrisk.evaluation.tripod import method_text, tripod_items
from fewrisk.evaluation.verdict import FEWEST_TO_TELL, verdict
from fewrisk.frozen.arrays import Array
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import quoted
from fewrisk.tables.levels import FEWEST_PATIENTS
from fewrisk.training.audit import auroc
from fewrisk.training.examination import Examination
from fewrisk.training.findings import Finding, finding
from fewrisk.training.folds import units_by_outcome

Report = dict[str, Any]

_LIBRARIES = (
    "fewrisk",
    "numpy",
    "onnxruntime",
    "torch",
    "gpytorch",
    "scikit-learn",
    "imbalanced-learn",
)
_USUAL_UNSURE = 0.1


@dataclass(frozen=True)
class Trial:
    """What was tried on a cohort. The first of `models` is the one being judged.

    `scorings` are that model itself: one exported file, or one fit for each fold.
    """

    models: Mapping[str, Predictions]
    splits: Sequence[Split]
    periods: Levels
    threshold: float
    sensitivity: float
    scorings: Sequence[Scoring]
    importance: list[dict[str, Any]]
    seed: int
    warnings: Sequence[Finding] = field(default_factory=list)


def build_report(
    cohort: Cohort,
    examined: Examination,
    trial: Trial,
    *,
    kind: str,
    intended_use: str,
    settings: Mapping[str, Any] | None = None,
    embedding: Mapping[str, Any] | None = None,
    **sections: Any,
) -> Report:
    """Intervals resample each unit of `examined.patients` whole."""
    judge = _Judge(cohort, examined.patients.unit, trial, every_row=kind == "exported")
    rows = np.flatnonzero(judge.tested)
    outcome, unit, models = judge.taken(rows)
    ours, scored = next(iter(models)), scored_rows(models)
    overall = estimate(outcome, unit, models, trial.seed, trial.threshold)
    counts = {name: _counts(outcome, each) for name, each in models.items()}
    told_from = units_by_outcome(outcome[scored], unit[scored])
    headline = overall.figures[ours]["auroc"]
    sites = judge.parts({} if cohort.sites is None else cohort.sites.levels)
    by_site = [site["figures"][ours] for site in sites.values() if site["figures"]]
    leading = [row["column"] for row in trial.importance]
    patient, table = examined.patients.unit, cohort.study.whole_table
    report = {
        "auroc": headline["value"],
        "auroc_interval": [headline["low"], headline["high"]],
        "kind": kind,
        "model": ours,
        "intended_use": intended_use,
        "warnings": [
            *trial.warnings,
            *examined.findings,
            *judge.warnings,
            *_unsure_warnings(counts, len(outcome)),
        ],
        "data": _data(cohort, examined)
        | {
            "tested_rows": len(rows),
            "tested_events": outcome.sum(),
            "ranked_rows": scored.sum(),
            "ranked_events": outcome[scored].sum(),
        },
        "figures": overall.figures,
        "differences": overall.differences,
        "counts": counts,
        "ward": {
            score.name: {"higher_is_worse": score.higher_is_worse, "cutoff": score.cutoff}
            for score in cohort.ward_scores
        },
        "sites": sites,
        "new_site": new_site(by_site) if sites else {},
        "periods": judge.parts(trial.periods),
        "subgroups": [
            {"column": column, "level": level, **part}
            for column, levels in cohort.subgroups.items()
            for level, part in judge.parts(levels).items()
        ],
        "threshold": trial.threshold,
        "thresholds": threshold_table(outcome, models[ours], trial.threshold),
        "importance": trial.importance,
        "risk_curves": [
            asdict(curve)
            for curve in mean_curves(trial.scorings, table, patient, leading[:LEADING])
        ],
        "embedding": embedding,
        "participants": participants(
            examined.schema, examined.matrix, cohort.study.outcome, patient, leading
        ),
        "method": {
            "folds": sum(split.repeat == 0 for split in trial.splits),
            "repeats": len({split.repeat for split in trial.splits}),
            "site": cohort.sites and cohort.sites.column,
            "time": cohort.timeline and cohort.timeline.column,
            "sensitivity": trial.sensitivity,
            "seed": trial.seed,
            "resamples": DRAWS,
            **({"settings": settings} if settings else {}),
        },
        "versions": versions(),
        **sections,
        "curves": {
            name: curves(outcome[scored], each[scored])
            for name, each in models.items()
            if all(told_from)
        },
    }
    report["sample_size"] = _sample_size(report, examined, cohort.study.outcome)
    report = plain(report)
    report["method"]["text"] = method_text(report)
    report = verdict(report, told_from) | report
    return report | {"tripod": tripod_items(report)}


def plain(report: Report) -> Report:
    """Through JSON and back, so that only plain numbers remain, with null for an undefined one."""

    def simple(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    text = json.dumps(report, default=simple)
    return dict(json.loads(text, parse_float=_rounded, parse_constant=lambda _: None))


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def _rounded(text: str) -> float:
    return float(f"{float(text):.6g}")


class _Judge:
    """Every model's figures on any part of the rows. Only rows that all were tried on count."""

    def __init__(self, cohort: Cohort, unit: Array, trial: Trial, *, every_row: bool) -> None:
        self._outcome, self._unit, self._trial = cohort.study.outcome, unit, trial
        self._models, self.warnings = dict(trial.models), []
        tests = [split.test for split in trial.splits]
        self.tested = np.ones(len(unit), bool) if every_row else np.any(tests, axis=0)
        ours = next(iter(trial.models.values()))
        alone = np.mean([auroc(self._outcome, risk) for risk in ours.risk])
        for score in cohort.ward_scores:
            if score.name in self._models:
                raise FewriskError(f"a model is named {quoted(score.name)} too; rename the column")
            said = score.predictions(self._outcome, trial.splits, trial.sensitivity)
            lacking = self.tested & np.isnan(said.risk).any(axis=0)
            self._models[score.name], self.tested = said, self.tested & ~lacking
            if not self.tested.any():
                raise FewriskError(f"too few events have a score in {quoted(score.name)} to tell")
            if lacking.any():
                text = (
                    f"{lacking.sum():,} rows have no {quoted(score.name)}, so all models are "
                    f"judged without them. With them, the AUROC is {alone:.3f}."
                )
                self.warnings.append(finding("no_baseline", text, score.name))
        if _are_few_large_groups(cohort):
            text = (
                f"{quoted(cohort.study.group)} has only a few groups, and each counts as "
                "one patient. If they are sites, use --site in place of --group."
            )
            self.warnings.append(finding("few_groups", text, cohort.study.group or ""))
        if cohort.study.weights is not None:
            text = (
                "The file gives its rows weights. Training follows them, but these figures and the "
                "baselines count each row once, so calibration, PPV and net benefit may be off."
            )
            self.warnings.append(finding("weights", text))

    def taken(self, rows: Array) -> tuple[Array, Array, dict[str, Predictions]]:
        models = {name: each[rows] for name, each in self._models.items()}
        return self._outcome[rows], self._unit[rows], models

    def parts(self, levels: Levels) -> dict[str, dict[str, Any]]:
        tested = {name: rows[self.tested[rows]] for name, rows in levels.items()}
        return {name: self._part(rows) for name, rows in tested.items() if len(rows)}

    def _part(self, rows: Array) -> dict[str, Any]:
        outcome, unit, models = self.taken(rows)
        if len(np.unique(unit)) < FEWEST_PATIENTS:
            return {"rows": len(rows), "events": None, "auroc": None, "figures": None}
        figures = estimate(outcome, unit, models, self._trial.seed, self._trial.threshold).figures
        return {
            "rows": len(rows),
            "events": outcome.sum(),
            "auroc": next(iter(figures.values()))["auroc"]["value"],
            "too_few_events": min(units_by_outcome(outcome, unit)) < FEWEST_TO_TELL,
            "figures": figures,
            "counts": {name: _counts(outcome, each) for name, each in models.items()},
        }


def _are_few_large_groups(cohort: Cohort) -> bool:
    groups = cohort.study.groups
    return (
        groups is not None and has_large_groups(cohort.study) and len(set(groups)) < FEWEST_TO_TELL
    )


def _data(cohort: Cohort, examined: Examination) -> dict[str, Any]:
    study, patient = cohort.study, examined.patients.patient
    count = None if patient is None else patient.max() + 1
    are_patients = not _are_few_large_groups(cohort)
    return {
        "name": cohort.name,
        "sha256": cohort.sha256,
        "label": study.label,
        "positive": study.positive,
        "group": study.group,
        "rows": len(study.outcome),
        "events": study.outcome.sum(),
        "patients": count if are_patients else None,
        "groups": None if are_patients else count,
        "unlabelled": study.unlabelled,
        "columns": {
            "used": examined.schema.names,
            "left_out": {**study.dropped_by, **examined.left_out},
        },
        "train_options": train_options(cohort, examined.schema),
    }


def _sample_size(report: Report, examined: Examination, outcome: Array) -> dict[str, Any] | None:
    """Of the study that the model is developed on: this one, or an exported file's own."""
    if report["kind"] == "exported":
        file = report["files"][report["model"]]
        training, reached = file["training"], file["held_out"]["auroc"]
        patients = training["groups"] or training["rows"]
        events = round(patients * training["events"] / training["rows"])
    else:
        events, others = units_by_outcome(outcome, examined.patients.unit)
        patients, reached = int(examined.patients.unit.max()) + 1, report["auroc"]
        events = events if events + others == patients else round(patients * outcome.mean())
    if reached is None or not 0 < events < patients:
        return None
    return study_size(examined.schema, patients, events, reached)


def _counts(outcome: Array, predictions: Predictions) -> dict[str, float]:
    """Rows, as a mean over the repeats."""
    unsure = ~predictions.alert & ~predictions.clear
    marked = {
        "alert": predictions.alert,
        "clear": predictions.clear,
        "clear_events": predictions.clear & (outcome == 1),
        "unsure": unsure,
        "unsure_events": unsure & (outcome == 1),
        "no_risk": np.isnan(predictions.risk),
    }
    return {name: float(rows.sum(axis=1).mean()) for name, rows in marked.items()}


def _unsure_warnings(counts: Mapping[str, Mapping[str, float]], rows: int) -> Iterator[Finding]:
    for name, own in counts.items():
        if own["no_risk"]:
            text = (
                f"{name} gave no risk for {math.ceil(own['no_risk']):,} of {rows:,} rows, which "
                "are empty or have an unreadable number. They count as unsure, and are left out "
                "of every model's ranking and calibration figures."
            )
            yield finding("no_risk", text)
        if own["unsure"] - own["no_risk"] > _USUAL_UNSURE * rows:
            text = f"{name} was unsure of {own['unsure'] / rows:.0%} of rows."
            yield finding("unsure", f"{text} Each would need a clinician's own judgement.")
