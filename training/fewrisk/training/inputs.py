"""Checking what is passed to `fit` and `predict`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.tables.labels import evident_event

_LEAST_WEIGHT_SHARE = 1e-5  # With less, no row of that class is left to set a threshold by.


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """The table, and whether its column names are its own. Otherwise they are x0, x1 and so on."""
    is_records = isinstance(X, list) and X and isinstance(X[0], Mapping)
    if is_records or (isinstance(X, np.ndarray) and X.dtype.names):
        X = pd.DataFrame(X)
    elif isinstance(X, dict) and not hasattr(X, "tocsr"):  # One sparse format is a dict too.
        X = pd.DataFrame(X) if any(map(np.ndim, X.values())) else pd.DataFrame([X])
    if isinstance(X, pd.DataFrame):
        if not all(isinstance(name, int | np.integer) for name in X.columns):
            return X, True
        frame = X
    elif hasattr(X, "to_pandas"):
        return X.to_pandas(), True
    else:
        cells = np.array(X, object) if isinstance(X, list) else X  # Or numbers would become text.
        frame = pd.DataFrame(check_array(cells, dtype=None, ensure_all_finite=False))
    return frame.set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1), False


def two_classes(y: Any, rows: int, positive: object) -> tuple[Array, int, Array]:
    """The sorted labels, which of them is the event, and the outcome as 0 and 1."""
    if y is None:
        raise FewriskError("fit requires y to be passed, but the target y is None")
    if gaps := int(np.sum(pd.isna(np.asarray(y)))):
        raise FewriskError(f"every row needs a label, but y has {gaps} NaN; leave those rows out")
    labels = column_or_1d(np.asarray(y), warn=True)
    if len(labels) != rows:
        raise FewriskError(f"X has {rows} rows, but y has {len(labels)} labels")
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    kind = type_of_target(labels, input_name="y", raise_unknown=True)
    classes, position = np.unique(labels, return_inverse=True)
    found = listing([str(label) for label in classes[:100]])
    if len(classes) < 2:
        raise FewriskError(f"two outcomes are needed, but y has one class only: {found}")
    if kind != "binary":
        raise FewriskError(f"Only binary classification is supported. y is {kind}: {found}")
    if positive is not None and positive not in classes.tolist():
        raise FewriskError(f"the positive label {positive!r} is not in y, which has {found}")
    event = (
        evident_event(classes.tolist()) if positive is None else classes.tolist().index(positive)
    )
    if event is None:
        event = 1  # scikit-learn's contract is to take any two labels.
        warnings.warn(
            f"y has {found}, and `positive` does not say which is the event; until it does, "
            "`predict` gives the likelier label and no alert, and the model cannot be exported",
            stacklevel=3,
        )
    return classes, event, (position == event).astype(np.intp)


def check_row_order(frame: pd.DataFrame, **others: Any) -> None:
    """Rows are paired by position, which is wrong for a Series that was sorted or shuffled."""
    for name, other in others.items():
        if not isinstance(other, pd.Series | pd.DataFrame) or other.index.equals(frame.index):
            continue
        ours, theirs = (each.index.value_counts().to_dict() for each in (frame, other))
        if ours == theirs:
            raise FewriskError(
                f"X and {name} have the same index in another order, so their rows would be "
                f"paired wrongly; pass {name}.loc[X.index], or an array if the order is right"
            )


def columns_as_fitted(X: Any, fitted_names: Sequence[str], fitted_named: bool) -> pd.DataFrame:
    """The table to predict. Unless both sides have names, columns are matched by position."""
    frame, named = as_frame(X)
    if named and fitted_named:
        return frame
    # These are scikit-learn's own words, which its users filter on.
    if named:
        warning = "X has feature names, but RiskClassifier was fitted without feature names"
        warnings.warn(warning, stacklevel=4)
    elif fitted_named:
        warning = "X does not have valid feature names, but RiskClassifier was fitted with"
        warnings.warn(f"{warning} feature names", stacklevel=4)
    if frame.shape[1] != len(fitted_names):
        raise FewriskError(
            f"X has {frame.shape[1]} features, but RiskClassifier is expecting "
            f"{len(fitted_names)} features as input"
        )
    return frame.set_axis(list(fitted_names), axis=1)


def likelier_class(probabilities: Array) -> Array:
    """What `predict` gives when no event is named: a threshold would have to favour one label."""
    if (unknown := np.isnan(probabilities).any(axis=1)).any():
        raise FewriskError(
            f"row {np.argmax(unknown)} of X has no risk, and with no event named neither label is "
            "the cautious one; fit again with RiskClassifier(positive=LABEL)"
        )
    return np.asarray(probabilities.argmax(axis=1))


def group_codes(groups: Any, rows: int) -> Array | None:
    if groups is None:
        return None
    codes: Array = pd.factorize(np.asarray(groups).ravel())[0]
    if len(codes) != rows:
        raise FewriskError(f"X has {rows} rows, but groups has {len(codes)} entries")
    if gaps := int((codes < 0).sum()):
        raise FewriskError(f"every row needs a group, but {gaps} have none")
    return codes


def row_weights(sample_weight: Any, outcome: Array) -> Array:
    if sample_weight is None:
        return np.ones(len(outcome))
    try:
        weight = np.array(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise FewriskError(f"sample_weight must hold numbers: {error}") from None
    if weight.ndim == 0:
        weight = np.full(len(outcome), weight)
    if weight.shape != outcome.shape:
        raise FewriskError(f"X has {len(outcome)} rows, but sample_weight has shape {weight.shape}")
    if wrong := int((~np.isfinite(weight) | (weight < 0)).sum()):
        raise FewriskError(f"every weight must be a number from 0 up, but {wrong} are not")
    if not np.bincount(outcome, weight).all():
        raise FewriskError("two outcomes are needed, but all weights of a class are zero")
    if np.bincount(outcome, weight).min() < _LEAST_WEIGHT_SHARE * weight.sum():
        raise FewriskError(
            f"each outcome needs 1 part in {1 / _LEAST_WEIGHT_SHARE:,.0f} of the weight; for a "
            "rarer event, train without weights and export with its prevalence"
        )
    return weight
