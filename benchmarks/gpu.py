"""A fit on a CUDA GPU beside the same fit on one CPU thread, from small tables to large."""

import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.suite import Rows, Table, data_argument, load_table

SIZES = (
    ("ctg", 200),
    ("ctg", 2000),
    ("mammography", 10_000),
    ("physionet2012", 1000),
    ("physionet2012", 4000),
    ("diabetes130", 10_000),
    ("diabetes130", 30_000),
    ("diabetes130", 100_000),
    ("leukemia_golub", 72),
)


def timed_fit(table: Table, rows: Rows, device: str) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    model = table.fit(rows, device=device)
    return time.perf_counter() - start, model.predict_proba(table.features.iloc[rows[:2000]])[:, 1]


@click.command(help=__doc__)
@data_argument
@click.option("--repeats", default=2, help="Each time is the least of this many fits.")
def main(data: Path, repeats: int) -> None:
    small = load_table(data, "ctg")
    for device in ("cpu", "cuda"):
        first, second = (timed_fit(small, np.arange(2000), device)[0] for _ in range(2))
        click.echo(f"A process's first fit on {device} takes {first - second:.1f} s more.")
    found = {}
    for name, count in SIZES:
        table = load_table(data, name)
        rows = np.random.default_rng(0).permutation(len(table.outcome))[:count]
        (cpu, expected), (cuda, risks) = (
            min((timed_fit(table, rows, device) for _ in range(repeats)), key=lambda fit: fit[0])
            for device in ("cpu", "cuda")
        )
        found[name, len(rows)] = {
            "cells": table.features.iloc[rows].size,
            "cpu_s": cpu,
            "cuda_s": cuda,
            "cpu / cuda": cpu / cuda,
            "mean risk gap": np.abs(risks - expected).mean(),
        }
    click.echo(pd.DataFrame(found).T.round(4).to_string())


if __name__ == "__main__":
    main()
