"""IDEM's Framingham experiment (tables I and II) at the paper's sizes, with its six baselines.

python -m benchmarks.papers.framingham DATA_DIR
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from imblearn.ensemble import RUSBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.papers import summary
from benchmarks.papers.summary import DEFAULT, Figures
from benchmarks.peers import classifier, preprocessing
from benchmarks.suite import Rows, Table, data_argument, load_table
from fewrisk.training import RiskClassifier

Scores = NDArray[np.float64]

TRAINING_ROWS, TEST_ROWS = (1078, 193), (359, 64)  # Without and with the event.
PAPER_AUC, PAPER_SPECIFICITY = 0.719, 0.898
# The paper's costs are 6 and 2, the 6 for missing the minority (which it calls negative).
EVENT_COST = 3.0
WIDER_AUC = "AUC on all unused rows"


def draw_rows(table: Table, seed: int) -> tuple[Rows, Rows]:
    random, training, test = np.random.default_rng(seed), [], []
    for label, (known, new) in enumerate(zip(TRAINING_ROWS, TEST_ROWS, strict=True)):
        rows = random.choice(np.flatnonzero(table.outcome == label), known + new, replace=False)
        training.append(rows[:known])
        test.append(rows[known:])
    return np.sort(np.concatenate(training)), np.sort(np.concatenate(test))


def our_scores(table: Table, training: Rows, test: Rows, seed: int) -> Iterator[tuple[str, Scores]]:
    models = {
        DEFAULT: RiskClassifier(categorical=table.categorical, random_state=seed),
        "IDEM": RiskClassifier(method="idem", categorical=table.categorical, random_state=seed),
        "SNN-FA": RiskClassifier(method="idem", random_state=seed),  # Codes stay numbers.
    }
    for name, model in models.items():
        model.fit(table.features.iloc[training], table.outcome[training])
        yield name, model.predict_proba(table.features.iloc[test])[:, 1]


def baseline_scores(
    table: Table, training: Rows, test: Rows, seed: int
) -> Iterator[tuple[str, Scores]]:
    preparation, outcome = preprocessing(table), table.outcome[training]
    known = preparation.fit_transform(table.features.iloc[training])
    new = preparation.transform(table.features.iloc[test])

    # The paper takes the nearest row's class. This margin is positive just where that is an event.
    nearest = [
        NearestNeighbors(n_neighbors=1).fit(known[outcome == label]).kneighbors(new)[0][:, 0]
        for label in (0, 1)
    ]
    yield "KNN", nearest[0] - nearest[1]
    # Without the weight decay it learns its rows by heart, and would be a straw man.
    network = MLPClassifier((64, 32), alpha=3.0, max_iter=1000, tol=1e-3, random_state=seed)
    network.fit(known, outcome, sample_weight=np.where(outcome == 1, EVENT_COST, 1.0))
    yield "CSDNN", network.predict_proba(new)[:, 1]
    yield "CS-SVM", SVC(class_weight="balanced").fit(known, outcome).decision_function(new)
    forest = RandomForestClassifier(random_state=seed)
    # Boosting stops at the first tree that is no better than chance, which a stump often is here.
    tree = DecisionTreeClassifier(max_depth=5)
    models: dict[str, Any] = {
        "SMOTE and forest": make_pipeline(SMOTE(random_state=seed), forest),
        "RUSBoost": RUSBoostClassifier(tree, learning_rate=0.1, random_state=seed),
        "logistic regression": classifier("logistic", seed),
    }
    for name, model in models.items():
        yield name, model.fit(known, outcome).predict_proba(new)[:, 1]


def measure(truth: NDArray[np.int64], scores: Scores) -> dict[str, float]:
    """The paper's figures, read off the ROC curve where it has the paper's specificity."""
    sensitivity = float(np.interp(1 - PAPER_SPECIFICITY, *roc_curve(truth, scores)[:2]))
    others, events = np.bincount(truth)
    caught, cleared = sensitivity * events, PAPER_SPECIFICITY * others
    alerts = caught + others - cleared
    return {
        "AUC": roc_auc_score(truth, scores),
        "sensitivity": sensitivity,
        "PPV": caught / alerts,
        "NPV": cleared / (len(truth) - alerts),
        "F1": 2 * caught / (alerts + events),
    }


def run(table: Table, seed: int) -> Figures:
    """The paper's test set holds only 64 events, so every other unused row is scored as well."""
    training, test = draw_rows(table, seed)
    unused = np.setdiff1d(np.arange(len(table.outcome)), training)
    return {
        name: {
            **measure(table.outcome[test], scores[np.searchsorted(unused, test)]),
            WIDER_AUC: roc_auc_score(table.outcome[unused], scores),
        }
        for source in (our_scores, baseline_scores)
        for name, scores in source(table, training, unused, seed)
    }


@click.command(help=__doc__)
@data_argument
@summary.draws_option
def main(data: Path, draws: int) -> None:
    table = load_table(data, "framingham")
    results = summary.collect([run(table, seed) for seed in range(draws)])
    summary.print_paired(results, ["AUC", WIDER_AUC], DEFAULT)
    summary.print_means(results, ["sensitivity", "PPV", "NPV", "F1"])
    for name in ("AUC", WIDER_AUC):
        for method in (DEFAULT, "IDEM"):
            auc = results[method, name]
            click.echo(
                f"{name}, {method}: {summary.interval(auc)}; single draws {auc.min():.3f} to "
                f"{auc.max():.3f}, {sum(auc > PAPER_AUC)} of {draws} above the paper's {PAPER_AUC}"
            )
        click.echo(f"{name}, IDEM less SNN-FA: {summary.paired(results, 'IDEM', 'SNN-FA', name)}")


if __name__ == "__main__":
    main()
