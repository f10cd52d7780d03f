import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fewrisk.evaluation.shift import column_shifts, is_training_table
from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer
from fewrisk.training import RiskClassifier


@pytest.fixture(scope="module")
def models(simulate, tmp_path_factory):
    """A sound model, and one that never saw the main cause."""
    table, folder = simulate(200), tmp_path_factory.mktemp("models")
    for name, left_out in (("good.onnx", []), ("blind.onnx", ["lactate"])):
        features = table.drop(columns=["outcome", *left_out])
        to_onnx(RiskClassifier(positive="died").fit(features, table.outcome), folder / name)
    return folder / "good.onnx", folder / "blind.onnx"


@pytest.fixture
def judge(fewrisk, tmp_path):
    def report(table, *models):
        table.to_csv(tmp_path / "new.csv", index=False)
        result = fewrisk(
            *("evaluate", tmp_path / "new.csv", *(f"--model={model}" for model in models)),
            *("--group=patient_id", "--folds=2", "--repeats=1", "--jobs=1"),
            *("-o", tmp_path / "report.html"),
        )
        assert result.exit_code == 0, result.output
        return json.loads((tmp_path / "report.json").read_text())

    return report


def shifted(model, table):
    scorer = Scorer(model)
    entries = column_shifts(scorer.metadata, scorer.encode(table), np.arange(len(table)) // 2)
    return {entry["column"]: entry["shifted"] for entry in entries if entry["shifted"]}


def test_two_models_are_compared_on_the_same_rows(judge, models, simulate):
    table = simulate(150, seed=1).astype({"lactate": object})
    table.loc[:1, "lactate"] = "haemolysed"
    report = judge(table, *models)
    assert list(report["figures"])[2:] == ["logistic regression", "balanced forest"]
    died = table.outcome == "died"
    for model in models:
        scores, figures = Scorer(model).score_batch(table), report["figures"][model.name]
        assert figures["auroc"]["value"] == pytest.approx(
            roc_auc_score(died[2:], scores.risk[2:]), abs=1e-5
        )
        caught = (scores.decision[died] == "alert").mean()
        assert figures["sensitivity"]["value"] == pytest.approx(caught, abs=1e-5)
    assert report["differences"]["blind.onnx"]["auroc"]["low"] > 0.1
    assert [report["counts"][model.name]["no_risk"] for model in models] == [2, 0]
    assert [each["kind"] for each in report["warnings"]] == ["no_risk"]


def test_two_events_give_a_report_that_says_so(judge, models, simulate):
    table = simulate(60, seed=2)
    table = pd.concat([table[table.outcome == "lived"], table[table.outcome == "died"][:2]])
    report = judge(table.assign(pressure=table.pressure / 7.5), models[0])
    assert "too few events to tell" in report["summary"][0]
    found = {each["kind"]: each["columns"] for each in report["warnings"]}
    assert found["shift"][0] == "pressure"
    assert "prevalence" in found


def test_a_table_that_gets_no_risk_says_so(judge, models, simulate):
    report = judge(simulate(20, seed=3).assign(lactate="high"), models[0])
    assert (report["auroc"], report["verdict"]) == (None, "unscored")
    assert report["counts"]["good.onnx"]["unsure"] == 40


@pytest.mark.parametrize("seed", range(1, 6))
def test_only_the_changed_columns_have_shifted(models, simulate, seed):
    table = simulate(200, seed)
    assert shifted(models[0], table) == {}
    table["lactate"] += 1.2
    table.loc[::2, "pressure"] = np.nan
    table.loc[:40, "ward"] = "North"
    expected = {"lactate": ["values"], "pressure": ["missing"], "ward": ["range"]}
    assert shifted(models[0], table) == expected


def test_the_training_table_is_recognised_in_any_order(models, simulate):
    scorer, table = Scorer(models[0]), simulate(200).sample(frac=1, random_state=0)
    outcome = (table.outcome == "died").to_numpy()
    assert is_training_table(scorer.metadata, scorer.encode(table), outcome)
    assert not is_training_table(scorer.metadata, scorer.encode(simulate(200, seed=1)), outcome)


def test_a_missing_column_is_named(fewrisk, models, simulate, tmp_path):
    simulate(20).drop(columns="lactate").to_csv(tmp_path / "new.csv", index=False)
    result = fewrisk(
        "evaluate", "--model", models[0], tmp_path / "new.csv", "-o", tmp_path / "r.html"
    )
    assert result.exit_code == 1
    assert "good.onnx cannot score this table: no column named 'lactate'" in result.stderr
