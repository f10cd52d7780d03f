"""The column weights that IDEM's two experiments on attention compare."""

from collections.abc import Mapping

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.papers.summary import DEFAULT, Figures, collect, print_table
from benchmarks.suite import Table
from fewrisk.training import RiskClassifier


def weigh_columns(table: Table, watched: list[str], seed: int) -> Figures:
    """Train on 70% of the rows, as the paper does, and see where the watched columns stand."""
    known, new, outcome, truth = train_test_split(
        table.features, table.outcome, train_size=0.7, stratify=table.outcome, random_state=seed
    )
    models = {
        DEFAULT: RiskClassifier(categorical=table.categorical, random_state=seed),
        "IDEM": RiskClassifier(method="idem", categorical=table.categorical, random_state=seed),
        "random forest": RandomForestClassifier(random_state=seed),
    }
    figures = {}
    for name, model in models.items():
        weights = pd.Series(model.fit(known, outcome).feature_importances_, known.columns)
        ranks = weights.rank(ascending=False)
        figures[name] = {
            **{f"{column} weight": weights[column] for column in watched},
            **{f"{column} rank": ranks[column] for column in watched},
            "heaviest other": weights.drop(watched).max(),
            "AUROC": roc_auc_score(truth, model.predict_proba(new)[:, 1]),
        }
    return figures


def print_weights(draws: list[Figures], watched: list[str]) -> None:
    """Ranks as median and range, since one bad draw matters; the rest as means."""
    results = collect(draws)
    rows: dict[str, Mapping[str, str]] = {}
    for method in results.columns.unique(0):
        own, cells = results[method], {}
        for column in watched:
            ranks = own[f"{column} rank"]
            cells[f"{column}: rank"] = f"{ranks.median():g} ({ranks.min():g} to {ranks.max():g})"
            cells[f"{column}: weight"] = f"{own[f'{column} weight'].mean():.4f}"
        cells["heaviest other weight"] = f"{own['heaviest other'].mean():.4f}"
        rows[method] = {**cells, "AUROC": f"{own['AUROC'].mean():.3f}"}
    print_table(rows)
