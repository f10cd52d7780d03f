"""The cost of a fit, calibration included, beside CatBoost on one thread."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.suite import data_argument, frozen_splits, load_table, table_names


def timed(work: Callable[[], object]) -> dict[str, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return {"cpu_s": time.process_time() - cpu, "wall_s": time.perf_counter() - wall}


def suite(data: Path, regime: str) -> pd.DataFrame:
    """The first fold of each table."""
    from benchmarks.peers import peer

    found = {}
    for name in table_names(data, "wide" if regime == "wide" else "suite"):
        table = load_table(data, name)
        for rows, _ in list(frozen_splits(data, name, "few" if regime == "few" else "full"))[:1]:
            ours = timed(partial(table.fit, rows, device="cpu"))
            found[name] = {f"fewrisk {kind}": value for kind, value in ours.items()}
            if regime != "wide":
                known = table.features.iloc[rows], table.outcome[rows]
                theirs = timed(partial(peer("catboost", table).fit, *known))
                found[name]["catboost cpu_s"] = theirs["cpu_s"]
    frame = pd.DataFrame(found).T
    return pd.concat([frame, frame.agg(["mean"])])


def large(data: Path, model: str, share: float) -> dict[str, float]:
    """A fit on `share` of diabetes130's patients, in a process of its own."""
    table = load_table(data, "diabetes130")
    patient = pd.factorize(table.groups)[0]
    draw = np.random.default_rng(0).random(patient.max() + 1)[patient]
    rows, test = np.flatnonzero(draw < share), np.flatnonzero(draw >= share)
    fitted = []
    if model == "fewrisk":
        table.fit(np.arange(300), device="cpu")  # Imports are not the fit.
        cost = timed(lambda: fitted.append(table.fit(rows, device="cpu")))
    else:
        from benchmarks.peers import peer

        known = table.features.iloc[rows], table.outcome[rows]
        cost = timed(lambda: fitted.append(peer(model, table).fit(*known)))
    cost["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if len(test):
        risk = fitted[0].predict_proba(table.features.iloc[test])[:, 1]
        cost["auroc"] = roc_auc_score(table.outcome[test], risk)
    return {"rows": len(rows), **cost}


@click.command()
@data_argument
@click.option("--part", "parts", multiple=True, type=click.Choice(["few", "full", "wide", "large"]))
def main(data: Path, parts: tuple[str, ...]) -> None:
    """Time fits on the suite, the wide tables and diabetes130."""
    load_table(data, "hcv").fit(device="cpu")  # Imports are not the fit.
    for part in parts or ("few", "full", "wide", "large"):
        if part == "large":
            runs = [(model, share) for share in (0.1, 1.0) for model in ("fewrisk", "catboost")]
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                found = {run: pool.submit(large, data, *run).result() for run in runs}
            frame = pd.DataFrame(found).T
        else:
            frame = suite(data, part)
        click.echo(f"\n{part}\n{frame.round(3).to_string()}")


if __name__ == "__main__":
    main()
