"""IDEM's planted columns (figure 5), on an open ICU table: one follows the label, one is noise.

python -m benchmarks.papers.planted DATA_DIR
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.papers.importance import print_weights, weigh_columns
from benchmarks.papers.summary import draws_option
from benchmarks.suite import Table, data_argument, load_table

CORRELATION = 0.8  # The paper says only "highly correlated".
WATCHED = ["correlated", "random"]


def plant(table: Table, seed: int) -> Table:
    random = np.random.default_rng(seed)
    blur = table.outcome.std() * np.sqrt(CORRELATION**-2 - 1)
    planted = pd.DataFrame(
        {
            "correlated": random.normal(table.outcome, blur),
            "random": random.normal(size=len(table.outcome)),
        }
    )
    return replace(table, features=table.features.join(planted))


@click.command(help=__doc__)
@data_argument
@draws_option
def main(data: Path, draws: int) -> None:
    table = load_table(data, "physionet2012")
    click.echo(f"{table.features.shape[1] + len(WATCHED)} columns\n")
    results = [weigh_columns(plant(table, seed), WATCHED, seed) for seed in range(draws)]
    print_weights(results, WATCHED)


if __name__ == "__main__":
    main()
