"""What stated directions and other sites' models add to few rows."""

import tempfile
import timeit
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from benchmarks.peers import classifier, peer
from benchmarks.safety import LETHAL
from benchmarks.suite import Rows, Table, data_argument, load_table
from benchmarks.trials import tasks
from fewrisk.export import to_onnx
from fewrisk.frozen.arrays import Array
from fewrisk.runtime import Scorer
from fewrisk.runtime.decisions import DECISIONS
from fewrisk.runtime.model_file import ModelFile
from fewrisk.training import RiskClassifier
from fewrisk.training.calibration import fit_calibration
from fewrisk.training.findings import StudyWarning
from fewrisk.training.gp.fusion import gplvm
from fewrisk.training.priors.pooling import Pool
from fewrisk.training.priors.source import Source
from fewrisk.training.sample import Sample

LOCAL_ROWS, UNEQUAL_SITES = 200, (60, 120, 200, 300, 500)


def draws_option(default: int) -> Any:
    return click.option("--draws", default=default, help="How often the local rows are drawn.")


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    """Each command prints one table of docs/priors.md."""
    warnings.simplefilter("ignore", StudyWarning)
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@data_argument
@click.option("--regime", default="few", type=click.Choice(["few", "fresh", "full"]))
def directions(data: Path, regime: str) -> None:
    """The suite with and without the dictionaries in DATA/directions."""
    found = []
    for task in tasks(data, regime):
        table, stated = task.table, data / "directions" / f"{task.table.name}.toml"
        for training, test in task.splits if stated.exists() else ():
            for name, dictionary in (("plain", None), ("stated", stated)):
                model = table.fit(training, dictionary=dictionary)
                said = _figures(table, test, _risk(model, table, test))
                found.append({"case": table.name, "model": name, **said})
    _show(found, "auroc", "average_precision", "log_loss")


@main.command()
@data_argument
@draws_option(5)
@click.option("--rows", default=LOCAL_ROWS)
@click.option("--catboost/--no-catboost", default=True)
@click.pass_obj
def sites(folder: Path, data: Path, draws: int, rows: int, catboost: bool) -> None:
    """Each ICU type of physionet2012 as the new site, from a model of the other three."""
    table, found = load_table(data, "physionet2012"), []
    for site, is_here in _icu_types(table):
        elsewhere = np.flatnonzero(~is_here)
        source = table.fit(elsewhere)
        source.save(folder / "source")
        rival = _ContinuedCatBoost(table, elsewhere) if catboost else None
        for local, test in _drawn(table, is_here, rows, draws):
            models = {
                "local": table.fit(local),
                "source": source,
                "adapted": table.fit(local, start_from=[folder / "source"]),
            }
            for name, model in models.items():
                said = _figures(table, test, _risk(model, table, test))
                found.append({"case": site, "model": name, **said, **_decided(model, table, test)})
            for name, risk in rival.risks(local, test) if rival else ():
                found.append({"case": site, "model": name, **_figures(table, test, risk)})
    _show(found, "auroc", "log_loss", "sensitivity", "unsure", "lethal_clear")


@main.command()
@data_argument
@draws_option(3)
@click.pass_obj
def harm(folder: Path, data: Path, draws: int) -> None:
    """The same sites, from sources that are useless or inverted."""
    table, found = load_table(data, "physionet2012"), []
    random = np.random.default_rng(0)
    for site, is_here in _icu_types(table):
        elsewhere = random.choice(np.flatnonzero(~is_here), 1000, replace=False)
        outcomes = {
            "shuffled": random.permutation(table.outcome),
            "inverted": 1 - table.outcome,
            "another outcome": (table.features.Gender == 1).to_numpy(np.int64),
        }
        for name, outcome in outcomes.items():
            replace(table, outcome=outcome).fit(elsewhere).save(folder / name)
        for (local, test), name in product(
            _drawn(table, is_here, LOCAL_ROWS, draws), [None, *outcomes]
        ):
            model = table.fit(local, start_from=name and [folder / name])
            said = _figures(table, test, _risk(model, table, test))
            found.append({"case": site, "model": name or "local", **said})
    _show(found, "auroc")


@main.command()
@data_argument
@draws_option(30)
@click.pass_obj
def pooled(folder: Path, data: Path, draws: int) -> None:
    """Five unequal random sites of physionet2012 give their models to a sixth."""
    table, found = load_table(data, "physionet2012"), []
    for draw in range(draws):
        shuffled = np.random.default_rng(draw).permutation(len(table.outcome))
        *others, local, test = np.split(shuffled, np.cumsum([*UNEQUAL_SITES, LOCAL_ROWS]))
        sources, paths = [table.fit(rows) for rows in others], []
        for at, source in enumerate(sources):
            paths.append(folder / str(at))
            source.save(paths[-1])
        said = np.column_stack([_risk(source, table, test) for source in sources])
        risks = {
            "local": _risk(table.fit(local), table, test),
            "largest": said[:, -1],
            "average": said.mean(axis=1),
            **_fused(sources, table, local, test),
            "adapted": _risk(table.fit(local, start_from=paths), table, test),
            "all rows": _risk(table.fit(np.concatenate([*others, local])), table, test),
        }
        found += [
            {"case": draw, "model": name, **_figures(table, test, risk)}
            for name, risk in risks.items()
        ]
    _show(found, "auroc", "log_loss")


@main.command()
@data_argument
@click.option("--table", "names", multiple=True, default=["physionet2012", "ctg", "thyroid_sick"])
@click.pass_obj
def chain(folder: Path, data: Path, names: tuple[str, ...]) -> None:
    """A model of a third of the rows, handed on through five sites: its accuracy, size and time."""
    found = []
    for name in names:
        table = load_table(data, name)
        shuffled = np.random.default_rng(0).permutation(len(table.outcome))
        first, *later, test = np.split(shuffled, len(shuffled) // 3 + 150 * np.arange(6))
        steps = [("plain, 150 rows", later[0], None), ("plain source", first, None)]
        steps += [(f"site {at + 1}", rows, [folder / "last"]) for at, rows in enumerate(later)]
        for step, rows, start_from in steps:
            model = table.fit(rows, start_from=start_from)
            model.save(folder / "last")
            said = _figures(table, test, _risk(model, table, test))
            found.append({"case": name, "model": step, **said, **_cost(model, table, folder)})
    _show(found, "auroc", "average_precision", "kilobytes", "row_µs", "batch_µs")


class _ContinuedCatBoost:
    """CatBoost's own way to start from a model: more trees, on the local rows."""

    def __init__(self, table: Table, rows: Rows) -> None:
        self.table, self.source = table, peer("catboost", table)
        self.source.fit(table.features.iloc[rows], table.outcome[rows])
        self.matrix = self.source[0].transform(table.features)

    def risks(self, local: Rows, test: Rows) -> Iterator[tuple[str, Array]]:
        yield "catboost source", self.source[-1].predict_proba(self.matrix[test])[:, 1]
        # With its default of 1,000 more trees, it forgets the source and does worse.
        continued = classifier("catboost").set_params(iterations=100, learning_rate=0.02)
        continued.fit(self.matrix[local], self.table.outcome[local], init_model=self.source[-1])
        yield "catboost continued", continued.predict_proba(self.matrix[test])[:, 1]


def _fused(
    sources: list[RiskClassifier], table: Table, local: Rows, test: Rows
) -> dict[str, Array]:
    """The sources as the branches of an ensemble, fused on the local rows, with nothing else."""
    schema = sources[-1].schema_
    known, new = (schema.encode(table.features.iloc[rows]) for rows in (local, test))
    linked = [Source.linked("", source.model_, schema, known) for source in sources]
    sample = Sample.of(known, table.outcome[local])
    said, to_judge = (
        np.column_stack([source.log_odds(rows) for source in linked])
        for rows in (sample.matrix, new)
    )
    variances = [source.branch_latents(table.features.iloc[local])[1].mean(1) for source in sources]
    weights = gplvm(said, np.column_stack(variances)).weights
    line = fit_calibration(said @ weights, sample.outcome, sample.weight)
    return {
        "GPLVM": expit(line.log_odds(to_judge @ weights)),
        "stacking": expit(Pool.of(linked, sample).log_odds(new)),
    }


def _icu_types(table: Table) -> Iterator[tuple[str, Array]]:
    flags = table.features[["CCU", "CSRU", "SICU"]] == 1
    yield "MICU", ~flags.any(axis=1).to_numpy()
    yield from ((str(name), flag.to_numpy()) for name, flag in flags.items())


def _drawn(table: Table, is_here: Array, rows: int, draws: int) -> Iterator[tuple[Rows, Rows]]:
    """Local and test rows of one site. A draw with too few events to train on is drawn again."""
    random = np.random.default_rng(1)
    while draws:
        local, test = np.split(random.permutation(np.flatnonzero(is_here)), [rows])
        if table.outcome[local].sum() >= 3:
            draws -= 1
            yield local, test


def _risk(model: RiskClassifier, table: Table, rows: Rows) -> Array:
    risk = model.predict_proba(table.features.iloc[rows])[:, 1]
    return np.asarray(np.nan_to_num(risk, nan=model.model_.prevalence))


def _figures(table: Table, rows: Rows, risk: Array) -> dict[str, float]:
    return {
        "auroc": roc_auc_score(table.outcome[rows], risk),
        "average_precision": average_precision_score(table.outcome[rows], risk),
        "log_loss": log_loss(table.outcome[rows], risk),
    }


def _decided(model: RiskClassifier, table: Table, rows: Rows) -> dict[str, float]:
    """With the share of rows that stay clear when one of their values is made lethal."""

    def decisions(matrix: Array) -> Array:
        return np.array(DECISIONS)[model.model_.frozen(matrix)[:, 3].astype(int)]

    matrix, names = model.schema_.encode(table.features.iloc[rows]), np.array(model.schema_.names)
    decision = decisions(matrix)
    lethal = [
        decisions(np.where(names == f"{start}last", np.float32(value), matrix))
        for start, values in LETHAL[table.name].items()
        for value in values
    ]
    return {
        "lethal_clear": np.mean(np.array(lethal) == "clear"),
        "sensitivity": np.mean(decision[table.outcome[rows] == 1] == "alert"),
        "unsure": np.mean(decision == "unsure"),
    }


def _cost(model: RiskClassifier, table: Table, folder: Path) -> dict[str, float]:
    """The ONNX file's size, and onnxruntime's time a row, alone and among 1,000."""
    to_onnx(model, path := folder / "model.onnx")
    session, matrix = ModelFile.open(path).session, Scorer(path).schema.encode(table.features)

    def microseconds(rows: Array) -> float:
        times = timeit.repeat(lambda: session.run(None, {"features": rows}), number=1, repeat=300)
        return 1e6 * min(times) / len(rows)

    return {
        "kilobytes": path.stat().st_size / 1000,
        "row_µs": microseconds(matrix[:1]),
        "batch_µs": microseconds(matrix[:1000]),
    }


def _show(found: list[dict[str, Any]], *figures: str) -> None:
    for figure in figures:
        means = pd.DataFrame(found).pivot_table(figure, "model", "case", sort=False)
        click.echo(f"\n{figure}\n{means.assign(mean=means.mean(axis=1)).round(4).to_string()}")


if __name__ == "__main__":
    main()
