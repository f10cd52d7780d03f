"""Judging the training procedure on held-out rows. Each fit is one joblib task."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fewrisk.evaluation import insight
from fewrisk.evaluation.baselines import baseline_scores
from fewrisk.evaluation.cohort import Cohort
from fewrisk.evaluation.partial_dependence import Scoring
from fewrisk.evaluation.predictions import Predictions, plain_scores
from fewrisk.evaluation.report import Report, Trial, build_report
from fewrisk.evaluation.splits import FOLDS, Split, held_out_splits, random_splits
from fewrisk.frozen.arrays import Array
from fewrisk.runtime.decisions import FIELDS
from fewrisk.tables import Study
from fewrisk.tables.cleaning import column_notes
from fewrisk.training import RiskClassifier
from fewrisk.training.examination import Examination, examine
from fewrisk.training.findings import Finding, finding

OURS = "fewrisk"


@dataclass(frozen=True)
class Experiment:
    """What a fold needs. Without an estimator, only the baselines are fitted."""

    study: Study
    examined: Examination
    sensitivity: float
    seed: int
    estimator: RiskClassifier | None = None


@dataclass
class FoldResult:
    scores: dict[str, Array]
    model: RiskClassifier | None = None
    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    places: Array | None = None


def cross_validate(
    cohort: Cohort,
    estimator: RiskClassifier | None = None,
    *,
    folds: int = FOLDS,
    repeats: int | None = None,
    intended_use: str = "",
    jobs: int | None = None,
    progress: bool = False,
) -> Report:
    """The report for what `fewrisk train` would make of this table.

    A cohort with sites or times is split by those. With `jobs` left out, `joblib.parallel_config`
    decides where the folds run.
    """
    estimator = clone(estimator or RiskClassifier())
    seed = estimator._seed()
    estimator.set_params(random_state=seed, verbose=False)
    # Which columns are ids, and which are codes, is decided as `train` would.
    examined = examine(cohort.study)
    study, unit = _narrowed(cohort.study, examined), examined.patients.unit
    periods = {} if cohort.timeline is None else cohort.timeline.later_periods(folds)
    if cohort.sites or periods:
        splits = held_out_splits(cohort, unit, periods)
    else:
        splits = random_splits(study.outcome, unit, folds, repeats, seed)

    experiment = Experiment(study, examined, estimator.sensitivity, seed, estimator)
    models, results = run_folds(experiment, splits, jobs, progress)
    first_repeat = [each for each, at in zip(results, splits, strict=True) if at.repeat == 0]
    tests = [split.test for split in splits if split.repeat == 0]
    trial = Trial(
        models=models,
        splits=splits,
        periods=periods,
        threshold=float(np.median([each.model.threshold_ for each in results if each.model])),
        sensitivity=estimator.sensitivity,
        scorings=[Scoring.of(each.model) for each in first_repeat if each.model],
        importance=insight.importance_rows(
            [each.importance for each in first_repeat], [study.outcome[test] for test in tests]
        ),
        seed=seed,
        warnings=list(_prior_warnings([each.model for each in first_repeat if each.model], study)),
    )
    places = [each.places for each in first_repeat if each.places is not None]
    embedded = len(places) == len(tests)
    report = build_report(
        cohort,
        examined,
        trial,
        kind="cross-validation",
        intended_use=intended_use,
        settings=estimator.get_params(),
        embedding=insight.embedding_map(places, tests, study.outcome) if embedded else None,
    )
    notes = column_notes(examined.schema, cohort.study.features, cohort.study.dictionary)
    report["data"]["columns"]["notes"] = notes
    return report


def run_folds(
    experiment: Experiment, splits: Sequence[Split], jobs: int | None, progress: bool
) -> tuple[dict[str, Predictions], Sequence[FoldResult]]:
    """Each model's predictions, with no risk for a row that no split tests, and our fits."""
    # The longest tasks first, so that the short ones fill the time that is left at the end.
    fits = [fit_baselines] if experiment.estimator is None else [fit_ours, fit_baselines]
    work = [(fit, split) for fit in fits for split in splits]
    tasks = (delayed(run_fold)(fit, experiment, split) for fit, split in work)
    finished = Parallel(jobs, return_as="generator", batch_size=1)(tasks)
    results = list(tqdm(finished, "fits", len(work), disable=not progress, unit="fit"))
    shape = (splits[-1].repeat + 1, len(splits[0].test), len(FIELDS))
    scores: dict[str, Array] = defaultdict(lambda: np.full(shape, np.nan))
    for (_, split), result in zip(work, results, strict=True):
        for name, fields in result.scores.items():
            scores[name][split.repeat, split.test] = fields
    models = {name: Predictions.from_scores(each) for name, each in scores.items()}
    return models, results[: len(splits)]


def run_fold(
    fit: Callable[[Experiment, Split], FoldResult], experiment: Experiment, split: Split
) -> FoldResult:
    with threadpool_limits(1):  # The same sums in the same order, wherever the fold runs.
        return fit(experiment, split)


def fit_baselines(experiment: Experiment, split: Split) -> FoldResult:
    examined, known = experiment.examined, split.training
    scores = baseline_scores(
        examined.matrix[known],
        np.array([column.categories is not None for column in examined.schema.columns]),
        experiment.study.outcome[known],
        examined.patients.unit[known],
        examined.matrix[split.test],
        experiment.sensitivity,
        experiment.seed % 2**32,
    )
    return FoldResult(scores)


def fit_ours(experiment: Experiment, split: Split) -> FoldResult:
    study, unit = experiment.study, experiment.examined.patients.unit
    training = replace(
        study,
        features=study.features[split.training],
        outcome=study.outcome[split.training],
        groups=unit[split.training],
        weights=None if study.weights is None else study.weights[split.training],
    )
    model: RiskClassifier = clone(experiment.estimator).fit_study(training)
    scoring, tested = Scoring.of(model), study.features[split.test]
    matrix = model.schema_.encode(tested)
    scores = scoring.score(matrix)
    if model.fusion == "test-set":
        scores[:, :4] = plain_scores(model.predict_proba(tested)[:, 1], model.threshold_)[:, :4]
    result = FoldResult({OURS: scores}, model)
    if split.repeat == 0:
        result.importance = insight.column_importance(
            lambda rows: scoring.score(rows)[:, 0],
            matrix,
            study.outcome[split.test],
            scoring.attention,
            experiment.seed,
        )
        if model.model_.encoder is not None:
            result.places = insight.principal_axes(model.embed(study.features))
    return result


def _prior_warnings(models: Sequence[RiskClassifier], study: Study) -> Iterator[Finding]:
    """Of stated directions and of `--from`. The folds' doubts differ only in their figures."""
    record = max((model.model_.record for model in models), key=lambda each: len(each.prior_doubts))
    for source in record.sources:
        if (source.rows, source.events) == (len(study.outcome), int(study.outcome.sum())):
            text = (
                f"{source.name} had as many rows and events as this table. If it was trained on "
                "this table, it has seen the test rows, and the figures are too good."
            )
            yield finding("training_rows", text)
    for doubt in record.prior_doubts:
        yield finding("prior", f"In at least one fold: {doubt}")


def _narrowed(study: Study, examined: Examination) -> Study:
    """So that every fold takes the same columns, and takes them for the same kind."""
    names = list(examined.schema.names)
    numbers = (column.name for column in examined.schema.columns if not column.categories)
    return replace(
        study,
        features=study.features[names],
        categorical=tuple(column.name for column in examined.schema.columns if column.categories),
        dictionary=study.dictionary.restricted(names).stating(numbers, type="number"),
        set_aside=pd.DataFrame(),
    )
