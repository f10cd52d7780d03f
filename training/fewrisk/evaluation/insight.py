"""What a model leans on, and how it lays patients out, both judged on rows it did not fit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes

from fewrisk.frozen.arrays import Array
from fewrisk.training.audit import auroc
from fewrisk.training.folds import rows_of_each_outcome

MAP_CELLS = 16  # Along each side.
_MOST_SHUFFLED = 100
_MOST_ROWS_A_CLASS = 500
_MOST_SHUFFLES = 3  # Few rows need several.
_ALIGNED_AXES = 4


def column_importance(
    risk_of: Callable[[Array], Array],
    matrix: Array,
    outcome: Array,
    attention: Mapping[str, float],
    seed: int,
) -> pd.DataFrame:
    """Each column's attention, and the AUROC lost when it is shuffled among these rows."""
    random = np.random.default_rng(seed)
    rows = rows_of_each_outcome(outcome, _MOST_ROWS_A_CLASS, random)
    shuffles = min(_MOST_SHUFFLES, 2 * _MOST_ROWS_A_CLASS // len(rows))
    truth, intact = outcome[rows], risk_of(matrix[rows])
    table = pd.DataFrame({"attention": pd.Series(attention, dtype=float), "auroc_lost": np.nan})
    for at in np.argsort(-table.attention.to_numpy(), kind="stable")[:_MOST_SHUFFLED]:
        spoilt = np.tile(matrix[rows], (shuffles, 1))
        spoilt[:, at] = random.choice(matrix[:, at], len(spoilt))
        # A row that had no risk stays out on both sides.
        risks = risk_of(spoilt).reshape(shuffles, -1) + 0 * intact
        table.iloc[at, 1] = auroc(truth, intact) - np.mean([auroc(truth, each) for each in risks])
    return table


def importance_rows(
    folds: Sequence[pd.DataFrame], outcomes: Sequence[Array]
) -> list[dict[str, Any]]:
    """The mean over folds, the most needed column first. A fold that left a column out gives 0.

    A fold counts by the rarer of its test `outcomes`, since an AUROC on a tiny site is mere luck.
    """
    weights = [max(float(np.bincount(each, minlength=2).min()), 1e-9) for each in outcomes]
    weighted = [fold * weight / sum(weights) for fold, weight in zip(folds, weights, strict=True)]
    total = pd.concat(weighted).groupby(level=0, sort=False).sum(min_count=1)
    total = total.sort_values(["auroc_lost", "attention"], ascending=False, kind="stable")
    rows: list[dict[str, Any]] = total.reset_index(names="column").to_dict("records")
    return rows


def principal_axes(embedding: Array) -> Array:
    centred = np.nan_to_num(embedding - np.nanmean(embedding, axis=0))
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_ALIGNED_AXES]
    places = centred @ axes
    return np.pad(places / (places.std() or 1), [(0, 0), (0, _ALIGNED_AXES - axes.shape[1])])


def embedding_map(
    places: Sequence[Array], tests: Sequence[Array], outcome: Array
) -> dict[str, Any]:
    """Counts on a grid, each test row placed by the encoder that did not fit it.

    Each fold's encoder has axes of its own, so all are first turned to match the first.
    """
    turned = [own @ orthogonal_procrustes(own, places[0])[0] for own in places]
    held_out = np.vstack([own[test, :2] for own, test in zip(turned, tests, strict=True)])
    outcome = np.concatenate([outcome[test] for test in tests])
    across, up = np.clip(held_out, *np.quantile(held_out, [0.01, 0.99], axis=0)).T
    rows, events = (
        np.histogram2d(across, up, MAP_CELLS, weights=weights)[0].astype(int).tolist()
        for weights in (None, outcome)
    )
    return {"rows": rows, "events": events}
