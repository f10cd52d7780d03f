"""Accuracy of the exported default model beside its peers, or beside ablations of itself."""

from operator import itemgetter
from pathlib import Path

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from benchmarks.suite import data_argument
from benchmarks.trials import ALL_PEERS, REGIMES, VARIANTS, predictions
from fewrisk.evaluation.metrics import Figures
from fewrisk.evaluation.predictions import Predictions

METRICS = ("auroc", "average_precision", "brier")
OURS, DRAWS = "fewrisk", 1000


def figures(frame: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
    """By table, then as "mean": the metrics' means over folds [METRICS, 1 + DRAWS].

    The first draw is the test rows as they are. The rest reweigh them by a Bayesian bootstrap, the
    same way for every model, so differences between models are paired.
    """
    random, found = np.random.default_rng(0), {}
    for name, table in frame.groupby("table", sort=False):
        folds = []
        for _, fold in table.groupby("fold"):
            rows, risk = len(fold), fold.risk.to_numpy(float)[None]
            weights = np.vstack([np.ones(rows), random.exponential(size=(DRAWS, rows))])
            said = Predictions(risk, risk > 0.5, np.isnan(risk))
            drawn = Figures(fold.outcome.to_numpy(), np.arange(rows), np.ones(rows, bool), said)
            folds.append(itemgetter(*METRICS)(drawn(weights)))
        found[str(name)] = np.mean(folds, axis=0)
    return found | {"mean": np.mean(list(found.values()), axis=0)}


def behaviour(table: pd.DataFrame) -> pd.Series:
    """Calibration and decisions over one table's pooled test folds."""
    shift = logit(table.outcome.mean()) - logit(table.trained_prevalence)
    odds = (logit(table.risk.astype(float)) + shift).to_numpy()
    events = table[table.outcome == 1]
    return pd.Series(
        {
            "risk / prevalence": expit(odds).mean() / table.outcome.mean(),
            "slope": LogisticRegression(C=1e9).fit(odds[:, None], table.outcome).coef_.item(),
            "sensitivity": (events.decision == "alert").groupby(events.fold).mean().mean(),
            "alerts": (table.decision == "alert").mean(),
        }
    )


def _difference(draws: NDArray[np.float64]) -> str:
    low, high = np.quantile(draws[1:], [0.025, 0.975])
    return f"{draws[0]:+.4f} ({low:+.3f}, {high:+.3f})"


@click.command()
@data_argument
@click.option("--regime", "regimes", multiple=True, type=click.Choice(REGIMES))
@click.option("--beside", multiple=True, type=click.Choice([*ALL_PEERS, *VARIANTS]))
@click.option("--ablation", is_flag=True, help="Compare with every variant, not with the peers.")
@click.option("--cache", type=click.Path(path_type=Path), help="Keep peers' predictions here.")
@click.option("--jobs", default=1)
def main(
    data: Path,
    regimes: tuple[str, ...],
    beside: tuple[str, ...],
    ablation: bool,
    cache: Path | None,
    jobs: int,
) -> None:
    """Print each metric by table, with our paired difference from each other model."""
    others = [name for name in beside or (VARIANTS if ablation else ALL_PEERS) if name != OURS]
    for regime in regimes or ("few", "full"):
        said = {name: predictions(data, regime, name, cache, jobs) for name in (OURS, *others)}
        found = {name: figures(frame) for name, frame in said.items()}
        for at, metric in enumerate(METRICS):
            table = pd.DataFrame(
                {name: {row: draws[at, 0] for row, draws in found[name].items()} for name in found}
            )
            for name in others:
                table[f"ours - {name}"] = [
                    _difference(found[OURS][row][at] - found[name][row][at]) for row in table.index
                ]
            shown = table.round(4).loc[["mean"]].T if ablation else table.round(4)
            click.echo(f"\n{regime}: {metric}\n{shown.to_string()}")
        table = said[OURS].groupby("table", sort=False).apply(behaviour)
        table = pd.concat([table, table.agg(["mean", "median"])])
        click.echo(f"\n{regime}: calibration and decisions\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
