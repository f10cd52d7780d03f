"""The model's options, shared by `train` and `evaluate`."""

from typing import Any

import click

from fewrisk.cli.options import Command, bundled, with_options

SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_USE = click.Choice(["auto", "always", "never"])

# By RiskClassifier's name for each. One that is not given keeps that class's default.
_OPTIONS: dict[str, tuple[str, Any, str]] = {
    "method": (
        "--method",
        click.Choice(["full", "idem", "gp-ensemble"]),
        "Both parts (the default), or one alone.",
    ),
    "sensitivity": ("--sensitivity", SHARE, "The share of events to catch; 0.9 by default."),
    "random_state": ("--seed", click.IntRange(0), "The same seed gives the same model."),
    "device": ("--device", click.Choice(["auto", "cpu", "cuda"]), "Where to train."),
    "n_centres": ("--centres", int, "The most RBF centres; fewer make a smaller model."),
    "trees": ("--trees", _USE, "Add small trees; by default, if held-out rows gain from them."),
    "embedding": ("--embedding", _USE, "Add IDEM's embedding; by default, likewise."),
    "n_branches": ("--branches", int, "How many classifiers the ensemble has."),
    "majority_share": ("--majority-share", float, "The share of the majority in each branch."),
    "smote": ("--smote", float, "Synthetic minority rows for each real one."),
    "fusion": ("--fusion", click.Choice(["gplvm", "average", "test-set"]), "How branches join."),
    "distance": (
        "--distance",
        click.Choice(["cosine", "euclidean", "manhattan"]),
        "IDEM's distance.",
    ),
}
_FROM = click.option(
    "--from",
    "start_from",
    multiple=True,
    metavar="MODEL",
    callback=lambda _context, _option, paths: list(paths) or None,
    help="Another site's .fewrisk file, to start from. Repeatable.",
)


def training_options(command: Command) -> Command:
    """Hands the command one argument, `parameters`, for `RiskClassifier(**parameters)`."""
    options = [
        click.option(flag, name, type=kind, help=text)
        for name, (flag, kind, text) in _OPTIONS.items()
    ]
    return with_options(
        bundled(command, "parameters", [*_OPTIONS, "start_from"]), [_FROM, *options]
    )
