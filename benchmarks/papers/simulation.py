"""IDEM's simulation (section IV-A): does the one column that tells the classes apart rank first?

python -m benchmarks.papers.simulation
"""

import click
import numpy as np
import pandas as pd

from benchmarks.papers.importance import print_weights, weigh_columns
from benchmarks.papers.summary import draws_option
from benchmarks.suite import Table

ROWS_A_CLASS, NOISE_COLUMNS = 1500, 40
WATCHED = ["second", "first"]


def simulate(seed: int) -> Table:
    """Two unit normals with means (0, 0) and (0, 5), then noise of mean 2.5 and variance 10."""
    random = np.random.default_rng(seed)
    outcome = np.repeat([0, 1], ROWS_A_CLASS)
    noise = random.normal(2.5, np.sqrt(10), (len(outcome), NOISE_COLUMNS))
    features = pd.DataFrame(noise).add_prefix("noise ")
    features.insert(0, "first", random.normal(size=len(outcome)))
    features.insert(1, "second", random.normal(5 * outcome))
    return Table("simulation", features, outcome, None, [], features.assign(outcome=outcome))


@click.command(help=__doc__)
@draws_option
def main(draws: int) -> None:
    print_weights([weigh_columns(simulate(seed), WATCHED, seed) for seed in range(draws)], WATCHED)


if __name__ == "__main__":
    main()
