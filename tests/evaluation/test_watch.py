import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit, logit

from fewrisk.cli import main
from fewrisk.evaluation.predictions import Predictions
from fewrisk.evaluation.watch import watch_file
from fewrisk.runtime import Scorer
from fewrisk.runtime.decisions import DECISIONS, Reason
from fewrisk.runtime.metadata import QUANTILES
from fewrisk.runtime.shift import RowSample, column_shifts


def shifted(model, table):
    scorer = Scorer(model)
    shifts = column_shifts(scorer.metadata, scorer.encode(table), len(table) / 2)
    return {each.column: list(each.changes) for each in shifts if each.changes}


@pytest.fixture
def watch(fewrisk, models, tmp_path):
    def report(table, *options):
        table.to_csv(tmp_path / "new.csv", index=False)
        page = tmp_path / "report.html"
        result = fewrisk(
            "evaluate", "--model", models[0], tmp_path / "new.csv", *options, "-o", page
        )
        assert result.exit_code == 0, result.output
        assert "MRN" not in page.read_text()
        return json.loads(page.with_suffix(".json").read_text())

    return report


@pytest.mark.parametrize("seed", range(1, 6))
def test_only_the_changed_columns_have_shifted(models, simulate, seed):
    table = simulate(200, seed)
    assert shifted(models[0], table) == {}
    table["lactate"] += 1.0
    table.loc[::2, "pressure"] = np.nan
    table.loc[:60, "ward"] = "North"
    found = shifted(models[0], table)
    assert "values" in found.pop("lactate")
    assert found == {"pressure": ["missing"], "ward": ["range"]}


@pytest.mark.parametrize("patients", [10, 150])
def test_the_training_population_stays_quiet(models, simulate, patients):
    scorer, alarms = Scorer(models[0]), 0
    everyone = scorer.encode(simulate(100 * patients, seed=9))
    for matrix in np.split(everyone, 100):
        said = Predictions.from_scores(scorer.score_batch(matrix).raw[None])
        patient = np.arange(len(matrix)) // 2
        alarms += bool(watch_file("model", scorer, matrix, said, patient, {}, {})[1])
    assert alarms <= 5


def test_a_table_with_no_outcome_is_watched_by_period(watch, models, simulate):
    table = simulate(600, seed=1).drop(columns="outcome")
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1200) * 0.3, "D")
    quiet = watch(table.assign(outcome=None), "--time", "day")
    assert (quiet["verdict"], quiet["warnings"]) == ("no_shift", [])

    table.loc[table.day >= "2024-11-01", "lactate"] *= 9  # From mmol/L to mg/dL.
    report = watch(table, "--time", "day")
    assert "'lactate'" in report["summary"][0]
    assert {name for each in report["warnings"] for name in each["columns"]} == {"lactate"}
    periods = report["files"]["good.onnx"]["periods"]
    assert [name for name, each in periods.items() if each["shifted"]] == ["2024-11", "2024-12"]
    december = Scorer(models[0]).score_batch(table[table.day >= "2024-12-01"])
    alerts = periods["2024-12"]["rates"]["alert"]
    assert alerts["value"] == pytest.approx((december.decision == "alert").mean(), abs=1e-5)
    assert alerts["shifted"]
    assert alerts["expected"] == Scorer(models[0]).metadata["held_out"]["alert_rate"]


def test_a_sensor_that_is_off_shows_as_gaps_and_unsure_rows(watch, simulate):
    report = watch(simulate(150, seed=2).drop(columns="outcome").assign(lactate=None))
    file = report["files"]["good.onnx"]
    assert (file["shift"][0]["column"], file["shift"][0]["shifted"]) == ("lactate", ["missing"])
    assert {"alert_rate", "unsure_rate"} & {each["kind"] for each in report["warnings"]}


def test_score_says_in_one_line_when_a_batch_has_shifted(fewrisk, models, simulate, tmp_path):
    table = simulate(150, seed=3)
    for factor, lines in ((1, 0), (1 / 2.8, 1)):
        table.assign(lactate=table.lactate * factor).to_csv(tmp_path / "new.csv", index=False)
        said = fewrisk("score", models[0], tmp_path / "new.csv").stderr
        assert len(said.splitlines()) == said.count("'lactate' has shifted") == lines
        records = pd.read_csv(tmp_path / "new.csv").to_json(orient="records", lines=True)
        said = CliRunner().invoke(main, ["score", str(models[0]), "-"], input=records).stderr
        assert len(said.splitlines()) == said.count("'lactate' has shifted") == lines


def test_one_patient_sent_many_times_is_no_shift(models, simulate):
    scorer, sample = Scorer(models[0]), RowSample(4)
    for _ in range(500):
        sample.add(scorer.encode(simulate(1)[:1]))
        sample.add(np.full((1, 4), np.inf, np.float32))
    assert sample.warning(scorer.metadata) is None


def test_a_sample_of_batches_is_bounded_and_fair():
    sample = RowSample(1)
    for batch in np.split(np.arange(100_000, dtype=np.float32)[:, None], [0, 5, 3000, 60_000]):
        sample.add(batch)
    assert len(np.unique(sample.rows())) == len(sample.rows()) == 4000
    assert np.quantile(sample.rows(), [0.1, 0.5, 0.9]) == pytest.approx([1e4, 5e4, 9e4], abs=2500)


def test_events_beyond_the_non_events_range_are_no_shift():
    """An enzyme that is normal in the well, and far above that in the tenth who are ill."""
    random = np.random.default_rng(0)
    values = np.append(random.normal(25, 5, 900), random.normal(150, 20, 100))
    profile = {"name": "AST", "low": 5, "high": 60, "missing": 0, "shares": []}
    metadata = {
        "training": {"rows": 1000, "events": 100, "groups": None},
        "columns": [profile | {"quantiles": np.quantile(values, QUANTILES).tolist()}],
    }
    assert column_shifts(metadata, values[:, None], 1000)[0].changes == ()
    values[::4] += 100
    assert "range" in column_shifts(metadata, values[:, None], 1000)[0].changes


def test_an_alert_rate_is_judged_beyond_the_luck_of_training(models, simulate):
    scorer = Scorer(models[0])
    matrix = scorer.encode(simulate(500, seed=1))

    def is_shifted(odds_ratio):
        """With every risk this many times the threshold's odds."""
        risk = np.full((1, 1000), expit(logit(scorer.threshold) + np.log(odds_ratio)))
        said = Predictions(risk, risk > scorer.threshold, np.isnan(risk))
        file = watch_file("model", scorer, matrix, said, np.arange(1000), {}, {})[0]
        return file["rates"]["alert"]["shifted"]

    assert [is_shifted(ratio) for ratio in (0.5, 0.9, 1.1, 2)] == [True, False, False, True]


def test_alerts_for_critical_values_are_no_shift(models, simulate):
    scorer = Scorer(models[0])
    matrix = scorer.encode(simulate(500, seed=1))
    scores = scorer.score_batch(matrix).raw
    scores[::2, 3:] = DECISIONS.index("alert"), Reason.CRITICAL_VALUE
    said = Predictions.from_scores(scores[None])
    file = watch_file("model", scorer, matrix, said, np.arange(1000), {}, {})[0]
    assert file["rates"]["alert"]["value"] > file["rates"]["alert"]["expected"] + 0.2
    assert not file["rates"]["alert"]["shifted"]
