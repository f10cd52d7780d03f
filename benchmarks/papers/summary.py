"""Summaries of repeated draws, printed as Markdown."""

from collections.abc import Mapping

import click
import pandas as pd
from scipy import stats

# For one draw: each method's figures, by name.
Figures = Mapping[str, Mapping[str, float]]

DEFAULT = "fewrisk default"

draws_option = click.option(
    "--draws", type=click.IntRange(2), default=10, show_default=True, help="Seeds 0, 1, ..."
)


def collect(draws: list[Figures]) -> pd.DataFrame:
    """A row for each draw, and a column for each (method, figure)."""
    return pd.DataFrame([pd.DataFrame(draw).T.stack() for draw in draws])


def interval(values: pd.Series, form: str = ".3f") -> str:
    """The mean over draws, with its 95% t interval."""
    mean, half = values.mean(), stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return f"{mean:{form}} ({mean - half:{form}} to {mean + half:{form}})"


def paired(results: pd.DataFrame, method: str, reference: str, figure: str) -> str:
    """How far `method` is above `reference` on the same draws."""
    if method == reference:
        return ""
    return interval(results[method, figure] - results[reference, figure], "+.3f")


def print_table(rows: Mapping[str, Mapping[str, str]]) -> None:
    names = list(next(iter(rows.values())))
    lines = [["method", *names], ["---"] * (len(names) + 1)]
    lines += [[method, *cells.values()] for method, cells in rows.items()]
    click.echo("".join(f"| {' | '.join(line)} |\n" for line in lines))


def print_means(results: pd.DataFrame, figures: list[str]) -> None:
    print_table(
        {
            method: {name: f"{results[method, name].mean():.3f}" for name in figures}
            for method in results.columns.unique(0)
        }
    )


def print_paired(results: pd.DataFrame, figures: list[str], reference: str) -> None:
    """Each figure's mean, then its difference from the reference's."""
    rows: dict[str, dict[str, str]] = {}
    for method in results.columns.unique(0):
        cells = rows[method] = {}
        for name in figures:
            cells[name] = f"{results[method, name].mean():.3f}"
            cells[f"{name}, less {reference}"] = paired(results, method, reference, name)
    print_table(rows)
