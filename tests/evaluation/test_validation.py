import hashlib
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from fewrisk.evaluation import cross_validate, read_cohort
from fewrisk.evaluation.insight import (
    column_importance,
    embedding_map,
    importance_rows,
    principal_axes,
)
from fewrisk.evaluation.splits import Split
from fewrisk.evaluation.validation import Experiment, run_folds
from fewrisk.training import RiskClassifier
from fewrisk.training.examination import examine


@pytest.fixture
def cohort(evaluated):
    return read_cohort(
        evaluated.folder / "study.csv",
        label="outcome",
        positive=["died"],
        group="patient_id",
        drop=["site"],
        subgroups=["site"],
    )


def test_the_report_has_ours_beside_both_baselines(evaluated):
    report = evaluated.report
    assert list(report["figures"]) == ["fewrisk", "logistic regression", "balanced forest"]
    assert report["auroc"] == report["figures"]["fewrisk"]["auroc"]["value"]
    for figures in report["figures"].values():
        assert 0.7 < figures["auroc"]["value"] < 0.95
        assert figures["sensitivity"]["value"] > 0.75
        assert all(each["low"] <= each["value"] <= each["high"] for each in figures.values())
    # The truth is logistic, so nothing should be found to beat that.
    assert "no better" in evaluated.result.stdout.splitlines()[0]
    assert "4/4" in evaluated.result.stderr
    assert report["importance"][0]["column"] == "lactate"
    assert np.sum(report["embedding"]["rows"]) == 240
    content = (evaluated.folder / "study.csv").read_bytes()
    assert report["data"]["sha256"] == hashlib.sha256(content).hexdigest()


def test_a_row_without_a_risk_is_counted(evaluated):
    report = evaluated.report
    assert (report["data"]["rows"], report["data"]["ranked_rows"]) == (240, 239)
    assert report["counts"]["fewrisk"]["no_risk"] == 1
    assert report["counts"]["fewrisk"]["unsure_events"] >= 1
    assert [each["kind"] for each in report["warnings"]] == ["no_risk"]


def test_subgroups_divide_the_rows_and_hide_single_patients(evaluated):
    *shown, rare = evaluated.report["subgroups"]
    assert {each["level"]: each["rows"] for each in shown} == dict(
        evaluated.table.site[2:].value_counts()
    )
    hidden = dict.fromkeys(("events", "auroc", "figures"))
    assert rare == {"column": "site", "level": "(rare values)", "rows": 2, **hidden}
    assert shown[0]["figures"]["fewrisk"].keys() == evaluated.report["figures"]["fewrisk"].keys()


def test_a_measurement_makes_subgroups_by_quarters(evaluated):
    path = evaluated.folder / "study.csv"
    levels = read_cohort(path, label="outcome", positive=["died"], subgroups=["lactate"]).subgroups
    assert [len(rows) for rows in levels["lactate"].values()] == pytest.approx(
        [60] * 4 + [1], abs=1
    )


@pytest.mark.usefixtures("small_forest")
def test_nothing_in_a_fold_is_fitted_on_its_test_rows(cohort):
    """A test row's score is the same whatever the test labels and the other test rows are."""
    study, test = cohort.study, np.arange(240) >= 120

    def scores(study):
        experiment = Experiment(study, examine(study), 0.9, 0, RiskClassifier())
        models = run_folds(experiment, [Split(~test, test)], 1, False)[0]
        return {name: np.vstack([at.risk, at.alert]).T[test] for name, at in models.items()}

    features = study.features.copy()
    features.iloc[140:, :3] *= 50
    changed = scores(replace(study, features=features, outcome=study.outcome ^ test))
    for name, fields in scores(study).items():
        np.testing.assert_allclose(changed[name][:20], fields[:20], rtol=1e-12)
        assert not np.allclose(changed[name][20:], fields[20:])


def test_a_dask_cluster_takes_the_folds_unchanged(cohort, evaluated, monkeypatch):
    distributed = pytest.importorskip("distributed")
    # joblib would keep the tasks from a lone worker, and a second would import torch again.
    monkeypatch.setattr("joblib._dask.DaskDistributedBackend.effective_n_jobs", lambda *_: 2)
    with (
        distributed.LocalCluster(
            n_workers=1,
            processes=True,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Its status pages would otherwise take the well-known port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as tasks,
        joblib.parallel_config(backend="dask"),
    ):
        report = cross_validate(cohort, folds=2, repeats=1, intended_use=evaluated.use)
    assert sum("run_fold" in str(task["key"]) for task in tasks.data) == 4
    assert report == evaluated.report


@pytest.mark.usefixtures("small_forest")
def test_a_source_that_saw_the_table_a_contradicted_direction_and_weights_are_named(
    models, simulate, tmp_path
):
    simulate(200).to_csv(tmp_path / "study.csv", index=False)
    options = {"label": "outcome", "positive": ["died"], "group": "patient_id"}
    wrong = {"columns": {"lactate": {"effect": "falls"}}}
    cohort = read_cohort(tmp_path / "study.csv", dictionary=wrong, **options)
    cohort = replace(cohort, study=replace(cohort.study, weights=np.ones(400)))
    estimator = RiskClassifier(start_from=[models[0].with_suffix(".fewrisk")])
    report = cross_validate(cohort, estimator, folds=2, repeats=1)
    assert {"training_rows", "prior", "weights"} <= {each["kind"] for each in report["warnings"]}
    assert report["summary"][1].startswith("Do not rely")


def test_shuffling_an_unused_column_costs_nothing():
    matrix = np.random.default_rng(0).normal(size=(600, 2))
    attention = {"idle": 0.9, "cause": 0.1}
    found = column_importance(lambda rows: rows[:, 1], matrix, 1 * (matrix[:, 1] > 0), attention, 0)
    assert found.auroc_lost.idle == 0
    assert found.auroc_lost.cause == pytest.approx(0.5, abs=0.05)


def test_a_tiny_site_hardly_counts_in_the_importances():
    folds = [pd.DataFrame({"attention": 1.0, "auroc_lost": lost}, ["x"]) for lost in (0.1, 0.9)]
    [row] = importance_rows(folds, [np.arange(198) % 2, np.array([0, 1, 0])])
    assert row["auroc_lost"] == pytest.approx(0.99 * 0.1 + 0.01 * 0.9)


def test_mirrored_embeddings_land_on_one_map():
    embedding = np.random.default_rng(0).normal(size=(200, 3)) * [3, 2, 1]
    places, odd = principal_axes(embedding), np.arange(200) % 2 == 1
    outcome = 1 * (embedding[:, 0] > 1)
    mirrored = embedding_map([places, -places], [odd, ~odd], outcome)
    assert mirrored == embedding_map([places, places], [odd, ~odd], outcome)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--positive", "died", "--subgroup", "wards"], "--subgroup: no column named 'wards'"),
        (["--positive", "died", "--subgroup", "outcome"], "cannot also be --label"),
        (["--positive", "odd"], "too few events to tell: 2 patients"),
        (["--positive", "died", "-o", "study.html"], "is also an input"),
        (["--positive", "died", "-o", "report.pdf"], "use .html"),
        (["--model", "m.onnx", "--method", "idem"], "leave out the options for training"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(
    fewrisk, simulate, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    table = simulate(30)
    table.loc[:2, "outcome"] = "odd"
    name = "study.json" if "study.html" in options else "study.csv"
    table.to_csv(name, index=False)
    result = fewrisk("evaluate", name, "--label", "outcome", *options)
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == [name]
