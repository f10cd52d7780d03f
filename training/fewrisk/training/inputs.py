"""Checking what is passed to `fit` and `predict`."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.training.graph import Array


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """The table, and whether its column names are its own. Otherwise they are x0, x1 and so on."""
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
    event = 1 if positive is None else classes.tolist().index(positive)
    return classes, event, (position == event).astype(np.intp)


def group_codes(groups: Any, rows: int) -> Array | None:
    if groups is None:
        return None
    codes: Array = pd.factorize(np.asarray(groups).ravel())[0]
    if len(codes) != rows:
        raise FewriskError(f"X has {rows} rows, but groups has {len(codes)} entries")
    if gaps := int((codes < 0).sum()):
        raise FewriskError(f"every row needs a group, but {gaps} have none")
    return codes
