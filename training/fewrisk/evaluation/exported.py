"""Judging exported files, as they stand, on a new table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewrisk.evaluation import insight
from fewrisk.evaluation.cohort import Cohort
from fewrisk.evaluation.partial_dependence import Scoring
from fewrisk.evaluation.predictions import Predictions
from fewrisk.evaluation.report import Report, Trial, build_report
from fewrisk.evaluation.splits import FOLDS, random_splits
from fewrisk.evaluation.validation import Experiment, run_folds
from fewrisk.evaluation.watch import encoded, file_names, watch_file
from fewrisk.frozen.arrays import Array
from fewrisk.runtime import Scorer
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import listing
from fewrisk.runtime.shift import distance
from fewrisk.runtime.values import category_key, fold, quoted
from fewrisk.tables import read_table
from fewrisk.training.examination import examine_for
from fewrisk.training.findings import Finding, finding
from fewrisk.training.folds import FEWEST_OF_A_CLASS, units_by_outcome


def evaluate_files(
    cohort: Cohort,
    scorers: Sequence[Scorer],
    *,
    folds: int = FOLDS,
    repeats: int | None = None,
    seed: int = 0,
    intended_use: str = "",
    jobs: int | None = None,
    progress: bool = False,
) -> Report:
    """The report for the first model, beside any other on the same rows.

    A file holds no training rows, so the baselines are cross-validated on the new table: they
    show what a plain model fitted on the spot would do.
    """
    study, names, first = cohort.study, file_names(scorers), scorers[0]
    matrices = [encoded(*each, study.whole_table) for each in zip(names, scorers, strict=True)]
    examined = examine_for(first.schema, study)
    unit, sensitivity = examined.patients.unit, first.metadata["sensitivity"]
    periods = {} if cohort.timeline is None else cohort.timeline.periods()
    sites = {} if cohort.sites is None else cohort.sites.levels

    models, files, warnings = {}, {}, []
    for name, scorer, matrix in zip(names, scorers, matrices, strict=True):
        models[name] = Predictions.from_scores(scorer.score_batch(matrix).raw[None])
        files[name], shifts = watch_file(name, scorer, matrix, models[name], unit, sites, periods)
        warnings += _outcome_warnings(name, scorer, matrix, study.outcome)
        warnings += [each for each in shifts if each not in warnings]

    splits = []
    if min(units_by_outcome(study.outcome, unit)) > FEWEST_OF_A_CLASS:
        splits = random_splits(study.outcome, unit, folds, repeats, seed)
        experiment = Experiment(study, examined, sensitivity, seed)
        models |= run_folds(experiment, splits, jobs, progress)[0]
    scoring = Scoring.of(first)
    importance = insight.column_importance(
        lambda rows: scoring.score(rows)[:, 0], matrices[0], study.outcome, scoring.attention, seed
    )
    trial = Trial(
        models=models,
        splits=splits,
        periods=periods,
        threshold=first.threshold,
        sensitivity=sensitivity,
        scorings=[scoring],
        importance=insight.importance_rows([importance], [study.outcome]),
        seed=seed,
        warnings=warnings,
    )
    return build_report(
        cohort, examined, trial, kind="exported", intended_use=intended_use, files=files
    )


def recorded_outcome(
    scorers: Sequence[Scorer], path: StrPath, study: Mapping[str, Any]
) -> dict[str, Any] | None:
    """`label` and `positive` for `read_study`: as in `study`, or else as the models were trained.

    None if no label was asked for, and the table has no outcomes under the models' name for it.
    """
    records, label = [scorer.metadata["training"] for scorer in scorers], study.get("label")
    if label is None:
        labels = {record["label"] for record in records} - {None}
        table = read_table(path, study["options"])
        filled = {fold(name) for name in table.columns[table.notna().any()]}
        if not (labels := {name for name in labels if fold(name) in filled}):
            return None
        if len(labels) > 1:
            raise FewriskError(
                f"one label column is needed, but the models name {listing(sorted(labels))}; "
                "use --label"
            )
        [label] = labels
    events = [each["positive"] for each in records if fold(each["label"]) == fold(label)]
    meanings = {frozenset(map(category_key, each)) for each in events}  # 3 and 3.0 are one label.
    if not study["positive"] and len(meanings) > 1:
        raise FewriskError(
            f"the models count different labels of {quoted(label)} as events; use --positive"
        )
    return {"label": label, "positive": study["positive"] or next(iter(events), ())}


def is_training_table(scorer: Scorer, matrix: Array, outcome: Array) -> bool:
    """Whether the counts and the profile are those of training, in whatever order the rows are."""
    training = scorer.metadata["training"]
    if (len(outcome), outcome.sum()) != (training["rows"], training["events"]):
        return False
    return all(
        distance(profile, present) <= 1 / len(present) + 1e-4
        for profile, values in zip(scorer.metadata["columns"], matrix.T, strict=True)
        if len(present := values[~np.isnan(values)])
    )


def _outcome_warnings(name: str, scorer: Scorer, matrix: Array, outcome: Array) -> list[Finding]:
    warnings = []
    if is_training_table(scorer, matrix, outcome):
        text = (
            f"This is the table that {name} was trained on. The same rows are in training and "
            "test, so its figures say nothing about new patients."
        )
        warnings.append(finding("training_rows", text))
    expected, seen = scorer.metadata["prevalence"], outcome.mean()
    surprise = abs(seen - expected) / np.sqrt(expected * (1 - expected) / len(outcome))
    if surprise > 3 and not 2 / 3 < seen / expected < 3 / 2:
        text = f"{seen:.1%} of these rows have the event, but {name} expects {expected:.1%}."
        warnings.append(finding("prevalence", text))
    return warnings
