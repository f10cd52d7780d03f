"""The public tables and their frozen splits. docs/results.md describes the data folder."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.training import RiskClassifier

Rows = NDArray[np.intp]

SPEED_TABLES = ("ctg", "framingham", "physionet2012")

data_argument = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@dataclass(frozen=True)
class Table:
    name: str
    features: pd.DataFrame
    outcome: NDArray[np.int64]
    groups: NDArray[Any] | None
    categorical: list[str]
    whole: pd.DataFrame  # With the label and the dropped columns.

    def fit(self, rows: Rows | slice = slice(None), **parameters: Any) -> RiskClassifier:
        model = RiskClassifier(categorical=self.categorical, **parameters)
        groups = None if self.groups is None else self.groups[rows]
        return model.fit(self.features.iloc[rows], self.outcome[rows], groups)


def table_names(data: Path, role: str = "suite") -> list[str]:
    return [name for name, entry in _index(data).items() if entry["role"] == role]


def load_table(data: Path, name: str) -> Table:
    entry = _index(data)[name]
    whole = pd.read_csv(
        data / "tables" / entry["file"], keep_default_na=False, na_values=[""], low_memory=False
    )
    return Table(
        name,
        whole.drop(columns=[entry["target"], *entry["drop"]]),
        (whole[entry["target"]].astype(str) == entry["positive"]).to_numpy(np.int64),
        whole[entry["group"]].to_numpy() if entry["group"] else None,
        entry["categorical"],
        whole,
    )


def frozen_splits(data: Path, name: str, regime: str) -> Iterator[tuple[Rows, Rows]]:
    """Training and test rows of each fold. A table too small for "few" has none there."""
    splits = pd.read_csv(data / "splits" / f"{name}.csv")
    for fold in range(5):
        training = splits.fold != fold if regime == "full" else splits.get(f"few{fold}", 0) == 1
        if np.any(training):
            yield np.flatnonzero(training), np.flatnonzero(splits.fold == fold)


def _index(data: Path) -> dict[str, Any]:
    index: dict[str, Any] = json.loads((data / "tables" / "index.json").read_text())
    return index
