"""The two plain models that ours must beat, each tuned, calibrated and thresholded like ours."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn.ensemble import BalancedRandomForestClassifier
from scipy.sparse import issparse
from scipy.special import expit, logit
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fewrisk.evaluation.predictions import plain_scores
from fewrisk.frozen.arrays import Array
from fewrisk.training.calibration import fit_calibration
from fewrisk.training.folds import held_out_folds, rows_of_each_outcome
from fewrisk.training.held_out import HeldOut

LOGISTIC, FOREST = "logistic regression", "balanced forest"
TREES = 200
_INNER_TREES = 50
_PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)  # scikit-learn's C.
_ENOUGH_HELD_OUT = 1000  # Rows of each outcome. With them, no further inner fold is fitted.
_MOST_FOREST_ROWS, _MOST_TREE_ROWS = 10_000, 1500  # Of each outcome.


def baseline_scores(
    matrix: Array,
    categorical: Array,
    outcome: Array,
    unit: Array,
    new: Array,
    sensitivity: float,
    seed: int,
) -> dict[str, Array]:
    """Fit on `matrix` alone, and give the five score fields for the rows of `new`."""
    preparation = _preparation(categorical)
    known = preparation.fit_transform(_finite(matrix)).astype(np.float32)
    new = preparation.transform(_finite(new)).astype(np.float32)
    folds = held_out_folds(outcome, unit, seed)
    is_large = np.bincount(outcome[folds[0]], minlength=2).min() >= _ENOUGH_HELD_OUT
    if is_large:
        folds = folds[:1]
    rests = [np.delete(np.arange(len(outcome)), fold) for fold in folds]
    inner = [(known[at], outcome[at], known[fold]) for at, fold in zip(rests, folds, strict=True)]
    truth = outcome[np.concatenate(folds)]

    def held_out(models: list[Any]) -> Array:
        """From one model for each inner fold."""
        fitted = zip(models, inner, strict=True)
        return np.vstack([one.fit(X, y).predict_proba(rest) for one, (X, y, rest) in fitted])

    def scores(model: Any, trial: Array, floor: float) -> Array:
        latent, fresh = (
            logit(np.clip(risks[:, 1].astype(float), floor, 1 - floor))
            for risks in (trial, model.fit(known, outcome).predict_proba(new))
        )
        line = fit_calibration(latent, truth)
        threshold = HeldOut(latent[truth == 1], latent[truth == 0]).threshold(line, sensitivity)
        return plain_scores(expit(line.log_odds(fresh)), threshold)

    with warnings.catch_warnings():
        # A penalty too light to converge loses on the held-out rows anyway.
        warnings.simplefilter("ignore", ConvergenceWarning)
        # Each penalty starts from the solution for the one before.
        lines = [LogisticRegression(max_iter=300, warm_start=True) for _ in inner]
        best: tuple[float, float, Array] | None = None
        for penalty in _PENALTIES:
            trial = held_out([line.set_params(C=penalty) for line in lines])
            loss = log_loss(truth, trial[:, 1])
            if best and loss > best[0] and is_large:
                break  # With so many held-out rows, a rise is no noise.
            if not best or loss < best[0]:
                best = (loss, penalty, trial)
        assert best is not None
        logistic = scores(LogisticRegression(C=best[1], max_iter=300), best[2], 1e-7)

    trial = held_out([_Forest(_INNER_TREES, seed) for _ in inner])
    return {LOGISTIC: logistic, FOREST: scores(_Forest(TREES, seed), trial, 0.5 / TREES)}


@dataclass(frozen=True)
class _Forest:
    """A balanced forest whose cost stops growing with the table."""

    trees: int
    seed: int

    def fit(self, matrix: Any, outcome: Array) -> BalancedRandomForestClassifier:
        rows = rows_of_each_outcome(outcome, _MOST_FOREST_ROWS, np.random.default_rng(self.seed))
        each = min(np.bincount(outcome).min(), _MOST_TREE_ROWS)
        forest = BalancedRandomForestClassifier(
            self.trees, sampling_strategy={0: each, 1: each}, random_state=self.seed
        )
        # Many categories make the matrix sparse, which suits the regression and slows the trees.
        drawn = matrix[rows].toarray() if issparse(matrix) else matrix[rows]
        return forest.fit(drawn, outcome[rows])


def _finite(matrix: Array) -> Array:
    return np.where(np.isfinite(matrix), matrix, np.nan).astype(np.float64)


def _preparation(categorical: Array) -> ColumnTransformer:
    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    flags = OneHotEncoder(handle_unknown="ignore", max_categories=32)
    numbers = make_pipeline(filled, StandardScaler())
    return ColumnTransformer([("numbers", numbers, ~categorical), ("flags", flags, categorical)])
