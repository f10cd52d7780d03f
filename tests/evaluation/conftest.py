import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

from fewrisk.cli import main
from fewrisk.export import to_onnx
from fewrisk.training import RiskClassifier

MARKUP = "<img src=x onerror=\"document.title='run'\">{{ 7*7 }} $\\frac$"


@pytest.fixture(scope="session")
def simulate():
    """Patients with two rows each, whose risk comes from lactate and pressure."""

    def patients(count, seed=0):
        rng = np.random.default_rng(seed)
        lactate = np.repeat(rng.normal(3, 1, count), 2) + rng.normal(0, 0.2, 2 * count)
        pressure = rng.normal(120, 10, 2 * count)
        odds = 2 * (lactate - 3) - 0.06 * (pressure - 120) - 1.5
        return pd.DataFrame(
            {
                "patient_id": [f"MRN{at // 2:05}" for at in range(2 * count)],
                "lactate": lactate.round(5),
                "pressure": pressure.round(4),
                MARKUP: rng.normal(size=2 * count).round(5),
                "ward": np.repeat(rng.choice(["East", f"</td>{MARKUP}"], count), 2),
                "outcome": np.where(rng.random(2 * count) < expit(odds), "died", "lived"),
            }
        )

    return patients


@pytest.fixture(scope="session")
def fewrisk():
    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture
def small_forest(monkeypatch):
    """For tests that do not judge the forest, whose trees would take half their time."""
    monkeypatch.setattr("fewrisk.evaluation.baselines.TREES", 20)
    monkeypatch.setattr("fewrisk.evaluation.baselines._INNER_TREES", 10)


@pytest.fixture
def no_pictures(monkeypatch):
    """The pictures are still plotted, but not laid out and saved, which is the slow part."""
    monkeypatch.setattr("fewrisk.evaluation.charts._data_url", lambda _: "data:,")


@pytest.fixture(scope="session")
def models(simulate, tmp_path_factory):
    """A sound model, and one that never saw the main cause."""
    table, folder = simulate(200), tmp_path_factory.mktemp("models")
    for name, left_out in (("good.onnx", []), ("blind.onnx", ["lactate"])):
        features = table.drop(columns=["outcome", "patient_id", *left_out])
        model = RiskClassifier(positive="died").fit(features, table.outcome, table.patient_id)
        model.save((folder / name).with_suffix(".fewrisk"))
        to_onnx(model, folder / name)
    return folder / "good.onnx", folder / "blind.onnx"


@pytest.fixture(scope="session")
def evaluated(simulate, fewrisk, tmp_path_factory):
    """One cross-validation through the command. One event's row is empty."""
    folder, table = tmp_path_factory.mktemp("evaluated"), simulate(120)
    table["site"] = table.ward
    table.loc[:1, "site"] = "Home of Ada"
    table.loc[0, ["lactate", "pressure", MARKUP, "ward", "outcome"]] = [None] * 4 + ["died"]
    table.to_csv(folder / "study.csv", index=False)
    use = f"</p><script>document.title='run'</script>\n{MARKUP}"
    result = fewrisk(
        *("evaluate", folder / "study.csv", "--label", "outcome", "--positive", "died"),
        *("--group", "patient_id", "--drop", "site", "--subgroup", "SITE", "--folds", 2),
        *("--repeats", 1, "--jobs", 1, "--intended-use", use, "-o", folder / "report.html"),
    )
    assert result.exit_code == 0, result.output
    report = json.loads((folder / "report.json").read_text())
    return SimpleNamespace(
        folder=folder, table=table, result=result, report=report, use=use, markup=MARKUP
    )
