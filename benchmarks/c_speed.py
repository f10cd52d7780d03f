"""Time the generated C beside CatBoost's C++ export and emlearn's forest.

All are built with the same flags and score the same held-out rows, one call a row. The peers get
their rows already imputed and coded, while fewrisk's time includes that work and its input checks.
"""

import ctypes
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import emlearn
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from benchmarks.peers import peer
from benchmarks.suite import SPEED_TABLES, Rows, Table, data_argument, frozen_splits, load_table
from fewrisk.export import to_c

FLAGS = ("-O3", "-march=native", "-shared", "-fPIC", "-fvisibility=hidden")
ROUNDS = 31

_LOOP = """
#include <stddef.h>
#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default")))
void score_rows(const float *rows, size_t count, size_t width, float *risks) {
    %s
    for (size_t at = 0; at < count; ++at) {
        const float *row = rows + at * width;
        %s
    }
}
"""


@dataclass(frozen=True)
class Program:
    path: Path  # Source, which defines score_rows.
    rows: NDArray[Any]
    expected: NDArray[Any]  # The Python model's risks.
    tolerance: float


def ours(table: Table, training: Rows, test: Rows, folder: Path) -> Program:
    model, rows = table.fit(training, random_state=0), table.features.iloc[test]
    to_c(model, folder)
    call = "fewrisk_score(row, &score); risks[at] = score.risk;"
    path = folder / "ours.c"
    path.write_text('#include "model.c"' + _LOOP % ("fewrisk_score_t score;", call))
    return Program(path, model.model_.schema.encode(rows), model.predict_proba(rows)[:, 1], 1e-4)


def catboost(table: Table, training: Rows, test: Rows, folder: Path) -> Program:
    model, rows = _fitted_peer("catboost", table, training, test)
    path = folder / "catboost.cpp"
    model.save_model(str(path), format="cpp")
    call = (
        "values.assign(row, row + width);"
        "risks[at] = 1 / (1 + std::exp(-ApplyCatboostModel(values)));"
    )
    loop = _LOOP % ("std::vector<float> values;", call)
    path.write_text(f"{path.read_text()}\n#include <cmath>{loop}")
    return Program(path, rows, model.predict_proba(rows)[:, 1], 0.05)


def forest(table: Table, training: Rows, test: Rows, folder: Path) -> Program:
    model, rows = _fitted_peer("balanced_forest", table, training, test)
    source = emlearn.trees.Wrapper(model, "inline", dtype="float").save(name="forest")
    call = "forest_predict_proba(row, width, votes, 2); risks[at] = votes[1];"
    path = folder / "forest.c"
    path.write_text(source + _LOOP % ("float votes[2];", call))
    # Both peers print their split points rounded, so a row on one can fall the other way.
    return Program(path, rows, model.predict_proba(rows)[:, 1], 0.05)


def _fitted_peer(name: str, table: Table, training: Rows, test: Rows) -> tuple[Any, NDArray[Any]]:
    pipeline = peer(name, table).fit(table.features.iloc[training], table.outcome[training])
    return pipeline[-1], pipeline[0].transform(table.features.iloc[test]).astype(np.float32)


def build(program: Program) -> tuple[Callable[[], None], NDArray[np.float32]]:
    """A call that scores every row, and the risks, which must be those of the Python model."""
    library = program.path.with_suffix(".so")
    compiler = "g++" if program.path.suffix == ".cpp" else "gcc"
    command = [compiler, *FLAGS, f"-I{emlearn.includedir}", program.path, "-lm", "-o", library]
    subprocess.run(list(map(str, command)), check=True)
    function = ctypes.CDLL(str(library)).score_rows
    floats = np.ctypeslib.ndpointer(np.float32, flags="C")
    function.argtypes = [floats, ctypes.c_size_t, ctypes.c_size_t, floats]
    rows = np.ascontiguousarray(program.rows, np.float32)
    risks = np.empty(len(rows), np.float32)
    run = partial(function, rows, *rows.shape, risks)
    run()
    np.testing.assert_allclose(risks, program.expected, rtol=0, atol=program.tolerance)
    return run, risks


def _seconds(run: Callable[[], None]) -> float:
    start = time.thread_time()
    run()
    return time.thread_time() - start


@click.command(help=__doc__)
@data_argument
@click.option("--table", "names", multiple=True, default=SPEED_TABLES)
def main(data: Path, names: tuple[str, ...]) -> None:
    click.echo("| table | fewrisk | CatBoost | emlearn forest | faster peer / fewrisk | AUROCs |")
    click.echo("|---|---|---|---|---|---|")
    for name in names:
        table = load_table(data, name)
        training, test = next(frozen_splits(data, name, "full"))
        with TemporaryDirectory() as folder:
            built = [
                build(f(table, training, test, Path(folder))) for f in (ours, catboost, forest)
            ]
        rounds = [[_seconds(run) for run, _ in built] for _ in range(ROUNDS)]
        micros = np.median(rounds, axis=0) / len(test) * 1e6
        times = " | ".join(f"{value:.2f} µs" for value in micros)
        areas = " / ".join(f"{roc_auc_score(table.outcome[test], risks):.3f}" for _, risks in built)
        click.echo(f"| {name} | {times} | {micros[1:].min() / micros[0]:.1f}x | {areas} |")


if __name__ == "__main__":
    main()
