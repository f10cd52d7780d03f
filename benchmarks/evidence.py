"""The time and error of `Scorer.explain`, and the time of `fewrisk evaluate`, on ctg."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from numpy.typing import NDArray
from scipy.special import comb, logit

from benchmarks.suite import data_argument, load_table
from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer

_EXACT_ROWS = 10
_CTG = "--label NSP --positive 3 --drop CLASS --group recording --categorical Tendency"


@click.command()
@data_argument
def main(data: Path) -> None:
    table = load_table(data, "ctg")
    with TemporaryDirectory() as folder:
        to_onnx(table.fit(), Path(folder, "ctg.onnx"))
        scorer = Scorer(Path(folder, "ctg.onnx"))
        rows, times = scorer.encode(table.features), []
        for row in rows:
            start = time.perf_counter()
            scorer.explain(row)
            times.append(time.perf_counter() - start)
        median, slow = 1e3 * np.quantile(times, [0.5, 0.99])
        click.echo(f"explain: median {median:.2f} ms, 99th percentile {slow:.2f} ms")
        errors = [_largest_error(scorer, row) for row in rows[table.outcome == 1][:_EXACT_ROWS]]
        click.echo(
            f"largest error in an event: median {np.median(errors):.3f}, worst {max(errors):.3f}"
        )

        command = [sys.executable, "-c", "from fewrisk.cli import main; main()", "evaluate"]
        command += [str(data / "tables" / "ctg.csv"), *_CTG.split(), "-o", f"{folder}/report.html"]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        click.echo(f"evaluate: {time.perf_counter() - start:.0f} s on {os.cpu_count()} cores")


def _largest_error(scorer: Scorer, row: NDArray[np.float32]) -> float:
    """In log odds, against Shapley's formula over every mixture of the row's untypical columns."""
    found = {each.name: each for each in scorer.explain(row).contributions}
    (typical,) = scorer.encode_row({name: each.typical for name, each in found.items()})
    differing = np.flatnonzero(row != typical)
    count = len(differing)
    subsets = np.arange(2**count)
    mixtures, sizes = np.tile(typical, (len(subsets), 1)), np.zeros_like(subsets)
    for bit, column in enumerate(differing):
        mixtures[(subsets >> bit) & 1 == 1, column] = row[column]
        sizes += (subsets >> bit) & 1
    odds = logit(scorer.score_batch(mixtures).risk.astype(float))
    weights, errors = 1 / (count * comb(count - 1, np.arange(count))), []
    for bit, column in enumerate(differing):
        without = subsets[(subsets >> bit) & 1 == 0]
        exact = weights[sizes[without]] @ (odds[without | 1 << bit] - odds[without])
        errors.append(abs(exact - found[scorer.schema.names[column]].log_odds))
    return float(max(errors))


if __name__ == "__main__":
    main()
