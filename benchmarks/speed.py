"""Scoring speed and file size beside the peers, on one thread, with the runs interleaved."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import ebm2onnx
import numpy as np
import pandas as pd
from catboost import FeaturesData
from imblearn.ensemble import BalancedRandomForestClassifier
from numpy.typing import NDArray
from skl2onnx import to_onnx as sklearn_to_onnx
from skl2onnx import update_registered_converter
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from skl2onnx.operator_converters.random_forest import convert_sklearn_random_forest_classifier

from benchmarks.peers import PEERS, classifier, preprocessing
from benchmarks.suite import SPEED_TABLES, Table, data_argument, frozen_splits, load_table
from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer
from fewrisk.runtime.engine import open_session

Matrix = NDArray[np.float32]
ROUNDS, CALLS, BATCH_ROWS = 15, 300, 10_000
OURS, FLOOR = "fewrisk Scorer", "logistic onnx"

update_registered_converter(
    BalancedRandomForestClassifier,
    "BalancedForest",
    calculate_linear_classifier_output_shapes,
    convert_sklearn_random_forest_classifier,
    options={"zipmap": [True, False], "nocl": [True, False], "raw_scores": [True, False]}
    | {"decision_path": [True, False], "decision_leaf": [True, False]},
)


@dataclass(frozen=True)
class Way:
    """One way to score. Its inputs are made beforehand, so peers get their preprocessing free."""

    name: str
    size: int
    one: Callable[[Any], object]
    rows: Sequence[Any]
    many: Callable[[], object] | None


def make_way(
    name: str, size: int, call: Callable[[Any], object], form: Callable[[Matrix], Any], rows: Matrix
) -> Way:
    batch = form(np.resize(rows, (BATCH_ROWS, rows.shape[1])))
    return Way(name, size, call, [form(row[None]) for row in rows], partial(call, batch))


def onnx_way(name: str, content: bytes, rows: Matrix) -> Way:
    session = open_session(content)
    names = [each.name for each in session.get_inputs()]

    def feed(matrix: Matrix) -> dict[str, Any]:
        if len(names) == 1:
            return {names[0]: matrix}
        return dict(zip(names, np.ascontiguousarray(matrix.T), strict=True))

    call = partial(session.run, [session.get_outputs()[-1].name])
    return make_way(name, len(content), call, feed, rows)


def peer_ways(name: str, model: Any, rows: Matrix, folder: Path) -> list[Way]:
    if name == "catboost":
        path = folder / "catboost.onnx"
        model.save_model(str(path), format="onnx")
        size = path.stat().st_size
        predict = partial(model.predict, prediction_type="RawFormulaVal", thread_count=1)
        return [
            onnx_way("catboost onnx", path.read_bytes(), rows),
            make_way("catboost native", size, predict, FeaturesData, rows),
            # Its batches are fastest when stored by column.
            make_way("catboost columns", size, predict, np.asfortranarray, rows),
        ]
    if name == "ebm":
        types = dict.fromkeys(model.feature_names_in_, "float")
        content = ebm2onnx.to_onnx(model, types, predict_proba=True).SerializeToString()
        return [
            onnx_way("ebm onnx", content, rows),
            make_way("ebm native", len(content), model.predict_proba, np.asarray, rows),
        ]
    graph = sklearn_to_onnx(model, rows[:1], options={"zipmap": False}, target_opset=17)
    return [onnx_way(f"{name} onnx", graph.SerializeToString(), rows)]


def ways(data: Path, table: Table, folder: Path) -> list[Way]:
    training, test = next(frozen_splits(data, table.name, "full"))
    to_onnx(table.fit(training), folder / "model.onnx")
    scorer, frame = Scorer(folder / "model.onnx"), table.features.iloc[test]
    rows, size = scorer.encode(frame), len(scorer.file.content)
    batch = np.resize(rows, (BATCH_ROWS, rows.shape[1]))
    found = [
        Way(OURS, size, scorer.score, list(rows), partial(scorer.score_batch, batch)),
        Way("fewrisk dict", size, scorer.score, frame.to_dict("records"), None),
        onnx_way("fewrisk onnx", scorer.file.content, rows),
    ]
    prepare = preprocessing(table)
    known = prepare.fit_transform(table.features.iloc[training]).astype(np.float32)
    rows = np.ascontiguousarray(prepare.transform(frame), np.float32)
    for name in PEERS:
        found += peer_ways(name, classifier(name).fit(known, table.outcome[training]), rows, folder)
    return found


def measure(contenders: list[Way]) -> pd.DataFrame:
    calls: dict[str, list[int]] = {way.name: [] for way in contenders}
    batches: dict[str, list[int]] = {way.name: [] for way in contenders if way.many}
    clock = time.perf_counter_ns
    for turn in range(ROUNDS):
        for way in contenders:
            for at in range(turn * CALLS, (turn + 1) * CALLS):
                one, row = way.one, way.rows[at % len(way.rows)]
                start = clock()
                one(row)
                calls[way.name].append(clock() - start)
            if way.many:
                start = clock()
                way.many()
                batches[way.name].append(clock() - start)
    return pd.DataFrame(
        {
            "one_us": {name: np.median(times) / 1e3 for name, times in calls.items()},
            "p99_us": {name: np.quantile(times, 0.99) / 1e3 for name, times in calls.items()},
            "batch_us": {name: np.median(ns) / 1e3 / BATCH_ROWS for name, ns in batches.items()},
            "size_kb": {way.name: way.size / 1e3 for way in contenders},
        }
    )


@click.command()
@data_argument
@click.argument("tables", nargs=-1)
def main(data: Path, tables: tuple[str, ...]) -> None:
    """Time every way of scoring TABLES (by default ctg, framingham and physionet2012)."""
    ratios = {}
    for name in tables or SPEED_TABLES:
        with tempfile.TemporaryDirectory() as folder:
            found = measure(ways(data, load_table(data, name), Path(folder)))
        click.echo(f"\n{name}\n{found.round(2).to_string()}")
        ours, peers = found.loc[OURS], found[~found.index.str.startswith(("fewrisk", "logistic"))]
        ratios[name] = {
            "fastest peer / ours, one row": peers.one_us.min() / ours.one_us,
            "fastest peer / ours, batch": peers.batch_us.min() / ours.batch_us,
            "ours / logistic, one row": ours.one_us / found.one_us[FLOOR],
            "our p99 / median": ours.p99_us / ours.one_us,
            "our dict / vector": found.one_us["fewrisk dict"] / ours.one_us,
            "catboost / our size": found.size_kb["catboost onnx"] / ours.size_kb,
            "ebm / our size": found.size_kb["ebm onnx"] / ours.size_kb,
        }
    summary = pd.DataFrame(ratios)
    summary["geometric mean"] = np.exp(np.log(summary).mean(axis=1))
    click.echo(f"\n{summary.round(2).to_string()}")


if __name__ == "__main__":
    main()
