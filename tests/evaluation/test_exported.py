import json
import shlex
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fewrisk.evaluation.exported import is_training_table, recorded_outcome
from fewrisk.runtime import FewriskError, Scorer
from fewrisk.training import RiskClassifier

pytestmark = pytest.mark.usefixtures("small_forest", "no_pictures")


@pytest.fixture
def judge(fewrisk, tmp_path):
    def report(table, *models, options=()):
        table.to_csv(tmp_path / "new.csv", index=False)
        result = fewrisk(
            *("evaluate", tmp_path / "new.csv", *(f"--model={model}" for model in models)),
            *("--group=patient_id", "--folds=2", "--repeats=1", "--jobs=1", *options),
            *("-o", tmp_path / "report.html"),
        )
        assert result.exit_code == 0, result.output
        return json.loads((tmp_path / "report.json").read_text())

    return report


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
        missed = (scores.decision[died] == "clear").sum()
        assert report["counts"][model.name]["clear_events"] == missed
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


def test_the_training_table_is_recognised_in_any_order(models, simulate):
    scorer, table = Scorer(models[0]), simulate(200).sample(frac=1, random_state=0)
    outcome = (table.outcome == "died").to_numpy()
    assert is_training_table(scorer, scorer.encode(table), outcome)
    assert not is_training_table(scorer, scorer.encode(simulate(200, seed=1)), outcome)


def test_a_missing_column_is_named(fewrisk, models, simulate, tmp_path):
    simulate(20).drop(columns="lactate").to_csv(tmp_path / "new.csv", index=False)
    result = fewrisk(
        "evaluate", "--model", models[0], tmp_path / "new.csv", "-o", tmp_path / "r.html"
    )
    assert result.exit_code == 1
    assert "good.onnx cannot score this table: no column named 'lactate'" in result.stderr


def test_wrong_risks_head_the_report_and_its_command_mends_them(
    judge, fewrisk, models, simulate, tmp_path
):
    table = simulate(2500, seed=4)[::2]
    table = pd.concat([table[table.outcome == "died"], table[table.outcome == "lived"][:250]])
    report = judge(table, models[0])
    assert report["summary"][0].startswith("Calibration")
    calibration = report["judgements"]["calibration"]
    assert (report["judgements"]["ranking"]["status"], calibration["status"]) == ("holds", "fails")
    assert "too low" in calibration["evidence"]
    assert sum("To mend it" in line for line in report["summary"]) == 1
    assert "themselves hold" not in (tmp_path / "report.html").read_text()

    places = {"MODEL.fewrisk": models[0].with_suffix(".fewrisk"), "local.onnx": tmp_path / "l.onnx"}
    mend = fewrisk(*(places.get(word, word) for word in calibration["remedy"].split()[1:]))
    assert mend.exit_code == 0, mend.output
    mended = judge(table, tmp_path / "l.onnx", models[0])
    assert abs(mended["figures"]["l.onnx"]["calibration_intercept"]["value"]) < 0.02
    assert mended["judgements"]["calibration"]["status"] != "fails"
    assert mended["verdict"] == "better"
    assert "better than good.onnx in Brier score" in mended["summary"][0]


def test_the_command_that_adapts_a_model_learns_from_its_columns_alone(
    fewrisk, models, simulate, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    table = simulate(150, seed=6)
    table["lactate"] = 6 - table.lactate  # No change of level can mend this.
    table["certificate"] = 1 * (table.outcome == "died")
    table.to_csv("new.csv", index=False, sep="~")
    options = "--separator=~", "--group=patient_id", "--folds=2", "--repeats=1", "--jobs=1"
    fewrisk("evaluate", "new.csv", "--model", models[0], *options)
    remedy = json.loads((tmp_path / "report.json").read_text())["judgements"]["ranking"]["remedy"]
    (tmp_path / "MODEL.fewrisk").symlink_to(models[0].with_suffix(".fewrisk"))
    mend = fewrisk(*shlex.split(remedy)[1:])
    assert mend.exit_code == 0, mend.output
    assert RiskClassifier.load("local.fewrisk").schema_.names == Scorer(models[0]).schema.names


def test_two_models_may_spell_their_event_differently():
    def outcome(*events):
        records = ({"training": {"label": "NSP", "positive": [each]}} for each in events)
        scorers = [SimpleNamespace(metadata=record) for record in records]
        return recorded_outcome(scorers, "unread.csv", {"label": "NSP", "positive": ()})

    assert outcome("3", "3.0") == {"label": "NSP", "positive": ["3"]}
    with pytest.raises(FewriskError, match="different labels"):
        outcome("3", "2")


def test_a_ward_score_is_judged_on_the_same_rows(judge, models, simulate):
    table = simulate(200, seed=5)
    table["Coma scale"] = (table.pressure / 4 - 3 * table.lactate).round()
    table.loc[:29, "Coma scale"] = None
    report = judge(table, models[0], options=["--baseline", "coma scale", "--cutoff", "20"])
    score, died = table["Coma scale"][30:], table.outcome[30:] == "died"
    ours = roc_auc_score(died, Scorer(models[0]).score_batch(table[30:]).risk)
    theirs = {name: each["value"] for name, each in report["figures"]["Coma scale"].items()}
    assert theirs["auroc"] == pytest.approx(roc_auc_score(died, -score), abs=1e-5)
    assert theirs["sensitivity"] == pytest.approx((score[died] <= 20).mean(), abs=1e-5)
    assert theirs["specificity"] == pytest.approx((score[~died] > 20).mean(), abs=1e-5)
    difference = report["differences"]["Coma scale"]["auroc"]["value"]
    assert difference == pytest.approx(ours - theirs["auroc"], abs=1e-5)
    assert 0.7 < theirs["calibration_slope"] < 1.2
    assert report["data"]["tested_rows"] == 370
    assert "no_baseline" in {each["kind"] for each in report["warnings"]}
