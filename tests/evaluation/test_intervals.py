from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from fewrisk.evaluation import intervals
from fewrisk.evaluation.curves import curves, threshold_table
from fewrisk.evaluation.intervals import estimate
from fewrisk.evaluation.metrics import FIXED_RATES, Figures
from fewrisk.evaluation.predictions import Predictions
from fewrisk.evaluation.verdict import verdict
from fewrisk.runtime.decisions import Reason
from fewrisk.training.wilson import wilson_interval


def predicted(risk, threshold=0.2):
    risk = np.atleast_2d(risk)
    return Predictions(risk, risk > threshold, np.isnan(risk))


def sample(rows, seed):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-2, 1.5, rows))
    return (rng.random(rows) < risk).astype(int), risk


def figures_of(outcome, risk, patient=None):
    patient = np.arange(len(outcome)) if patient is None else patient
    return estimate(outcome, patient, {"ours": predicted(risk)}, 0).figures["ours"]


@pytest.mark.parametrize("seed", range(4))
def test_weighted_figures_match_scikit_learn_with_ties(seed):
    outcome, risk = sample(300, seed)
    risk, patient = risk.round(1 + seed), np.arange(300) // 3
    weights = np.random.default_rng(seed).poisson(size=(1, 100))
    found = Figures(outcome, patient, np.ones(300, bool), predicted(risk))(weights)
    by_row, alert = {"sample_weight": weights[0, patient]}, risk > 0.2
    false, caught, _ = metrics.roc_curve(outcome, risk, drop_intermediate=False, **by_row)
    expected = {
        "auroc": metrics.roc_auc_score(outcome, risk, **by_row),
        "average_precision": metrics.average_precision_score(outcome, risk, **by_row),
        "brier": metrics.brier_score_loss(outcome, risk, **by_row),
        "sensitivity": metrics.recall_score(outcome, alert, **by_row),
        "specificity": metrics.recall_score(outcome, alert, pos_label=0, **by_row),
        "ppv": metrics.precision_score(outcome, alert, **by_row),
        "npv": metrics.precision_score(outcome, alert, pos_label=0, **by_row),
        "f1": metrics.f1_score(outcome, alert, **by_row),
        "alerts_per_100": 100 * np.average(alert, weights=weights[0, patient]),
        **{name: caught[false <= rate].max() for name, rate in FIXED_RATES.items()},
    }
    assert {name: found[name].item() for name in expected} == pytest.approx(expected)


def test_calibration_figures_are_the_likeliest_line_and_shift():
    outcome, risk = sample(2000, 0)
    odds = 2 * logit(risk) + 3

    def loss(line):
        return (np.logaddexp(0, line) - outcome * line).sum()

    found = figures_of(outcome, expit(odds))
    slope = minimize(lambda p: loss(p[0] * odds + p[1]), [1, 0]).x[0]
    shift = minimize(lambda p: loss(odds + p), [0]).x[0]
    assert found["calibration_slope"]["value"] == pytest.approx(slope, abs=1e-3)
    assert found["calibration_intercept"]["value"] == pytest.approx(shift, abs=1e-3)
    assert found["calibration_slope"]["low"] < 0.5 < found["calibration_slope"]["high"] < 0.6


def test_intervals_cover_the_truth_with_few_events(monkeypatch):
    monkeypatch.setattr(intervals, "DRAWS", 200)
    outcome, risk = sample(100_000, 999)
    truth = Figures(outcome, 0 * outcome, outcome >= 0, predicted(risk))(np.ones((1, 1)))
    studies = [figures_of(*sample(120, seed)) for seed in range(80)]
    for name, (value,) in truth.items():
        covered = np.mean([each[name]["low"] <= value <= each[name]["high"] for each in studies])
        assert covered >= 0.85, name
    assert np.mean([each["auroc"]["high"] - each["auroc"]["low"] for each in studies]) < 0.25


def test_more_rows_of_the_same_patients_do_not_narrow_an_interval():
    outcome, risk = sample(300, 1)
    patient = np.repeat(np.arange(300), 9)
    once = figures_of(outcome, risk)
    grouped = figures_of(outcome[patient], risk[patient], patient)
    for name in ("auroc", "brier", "sensitivity", "ppv", "calibration_slope"):
        widths = [each[name]["high"] - each[name]["low"] for each in (once, grouped)]
        assert widths[1] == pytest.approx(widths[0], rel=0.2), name


def test_a_perfect_score_on_five_patients_is_not_certain():
    patient = np.repeat(np.arange(50), 4)
    outcome = 1 * (patient < 5)
    found = figures_of(outcome, 0.1 + 0.8 * outcome, patient)
    wilson = proportion_confint(5, 5, method="wilson")[0]
    assert found["sensitivity"]["low"] == pytest.approx(wilson, abs=1e-3)
    assert found["auroc"]["low"] < 0.9
    assert found["calibration_slope"]["value"] is None
    assert wilson_interval(0.3, 40) == pytest.approx(
        proportion_confint(12, 40, method="wilson"), abs=1e-3
    )


def test_a_row_without_a_risk_is_neither_caught_nor_cleared():
    outcome, risk = np.array([1, 1, 0, 0]), np.array([0.9, np.nan, 0.1, np.nan])
    found = {name: each["value"] for name, each in figures_of(outcome, risk).items()}
    assert (found["sensitivity"], found["specificity"], found["npv"]) == (0.5, 0.5, 1)
    assert (found["unsure_per_100"], found["auroc"]) == (50, 1)
    row = next(row for row in threshold_table(outcome, predicted(risk), 0.2) if not row["chosen"])
    assert (row["sensitivity"], row["unsure_per_100"]) == (0.5, 50)


def test_a_critical_value_alerts_at_every_threshold_of_the_table():
    critical, calm = [0.001, 0, 1, 2, Reason.CRITICAL_VALUE], [0.001, 0, 1, 1, 0]
    said = Predictions.from_scores(np.array([[calm, critical, calm]]))[np.array([1, 2])]
    assert {row["sensitivity"] for row in threshold_table(np.array([1, 0]), said, 0.2)} == {1}


def test_curves_agree_with_their_definitions():
    outcome, risk = sample(3000, 2)
    found = curves(outcome, predicted([risk, risk]))
    assert metrics.auc(*found["roc"].values()) == pytest.approx(
        metrics.roc_auc_score(outcome, risk), abs=0.003
    )
    assert found["precision_recall"]["ppv"].mean() == pytest.approx(
        metrics.average_precision_score(outcome, risk), abs=0.01
    )
    assert sum(point["rows"] for point in found["calibration"]) == 3000
    assert all(abs(point["risk"] - point["observed"]) < 0.1 for point in found["calibration"])
    threshold = found["decision"]["threshold"][20]
    (_, false), (_, caught) = metrics.confusion_matrix(outcome, risk > threshold, normalize="all")
    benefit = caught - false * threshold / (1 - threshold)
    assert found["decision"]["net_benefit"][20] == pytest.approx(benefit)


def test_net_benefit_is_set_against_the_better_way_of_acting_without_a_model():
    outcome, risk = sample(500, 3)
    for threshold in (0.05, 0.4):
        models = {"ours": predicted(risk, threshold)}
        found = estimate(outcome, np.arange(500), models, 0, threshold).figures["ours"]
        (_, false), (_, caught) = metrics.confusion_matrix(outcome, risk > threshold) / 500
        odds = threshold / (1 - threshold)
        default = max(0, outcome.mean() - (1 - outcome.mean()) * odds)
        assert found["net_benefit"]["value"] == pytest.approx(caught - false * odds)
        assert found["net_benefit_gain"]["value"] == pytest.approx(caught - false * odds - default)


def test_no_rival_loses_net_benefit_for_its_threshold_alone():
    outcome, risk = sample(2000, 3)
    eager = predicted(risk, 0.02)
    models = {"ours": predicted(risk), "eager": eager, "ward": replace(eager, has_cutoff=True)}
    differences = estimate(outcome, np.arange(2000), models, 0, 0.2).differences
    assert differences["eager"]["net_benefit"]["value"] == 0
    assert differences["ward"]["net_benefit"]["low"] > 0


def judged(outcome, ours, other, events=50, threshold=0.2, periods=None):
    models = {"ours": predicted(ours, threshold), "other": predicted(other, threshold)}
    found = estimate(outcome, np.arange(len(outcome)), models, 0, threshold)
    data = {"ranked_rows": len(outcome), "ranked_events": outcome.sum(), "groups": None}
    data |= {"train_options": ["--label", "died; rm"]}
    report = {"model": "ours", "kind": "cross-validation", "data": data, "warnings": []}
    report |= {"sites": {}, "periods": periods or {}, "new_site": {}, "threshold": threshold}
    return verdict(report | vars(found), (events, 400))


@pytest.mark.parametrize(
    ("ours", "other", "events", "word", "phrase"),
    [
        ("true", "blurred", 50, "better", "better than other"),
        ("true", "true", 50, "no_better", "no better than other"),
        ("blurred", "true", 50, "worse", "worse than other"),
        ("flat", "flat", 50, "no_better_than_chance", "no better than chance"),
        ("true", "flat", 12, "too_few_events", "too few events"),
    ],
)
def test_the_first_line_says_how_ours_compares(ours, other, events, word, phrase):
    outcome, risk = sample(500, 3)
    risks = {"true": risk, "blurred": (risk + 2 * sample(500, 4)[1]) / 3, "flat": 0 * risk + 0.1}
    said = judged(outcome, risks[ours], risks[other], events)
    assert said["verdict"] == word
    assert phrase in said["summary"][0]


def test_the_slope_of_a_month_with_few_events_proves_no_failure():
    outcome, risk = sample(2000, 3)
    steep = {"ours": figures_of(outcome, expit(logit(risk) / 3 - 0.8))}
    assert abs(steep["ours"]["calibration_intercept"]["value"]) < 0.2
    for few, status in ((True, "holds"), (False, "fails")):
        periods = {"May": {"figures": steep, "too_few_events": few}}
        said = judged(outcome, risk, risk, periods=periods)
        assert said["judgements"]["calibration"]["status"] == status


def test_a_handful_of_events_proves_no_failure():
    outcome, risk = sample(500, 3)
    for events, status in ((5, "unproven"), (12, "fails")):
        said = judged(outcome, 1 - risk, risk, events)
        assert {each["status"] for each in said["judgements"].values()} == {status}


@pytest.mark.parametrize(
    ("slope", "shift", "statuses", "opening"),
    [
        (1, 0, ["holds", "holds", "holds"], "As far as"),
        (2, 1.5, ["holds", "fails", "holds"], "Calibration fails."),
        (1, 3, ["holds", "fails", "fails"], "Calibration and net benefit fail."),
        (-1, 0, ["fails", "fails", "fails"], "Ranking, calibration and net benefit fail."),
    ],
)
def test_each_quality_is_judged_and_a_failure_comes_first(slope, shift, statuses, opening):
    outcome, risk = sample(2000, 3)
    said = judged(outcome, expit(slope * logit(risk) + shift), risk, threshold=0.35)
    assert [each["status"] for each in said["judgements"].values()] == statuses
    assert said["summary"][0].startswith(opening)
    assert ("--label 'died; rm'" in said["summary"][2]) == ("fails" in statuses)
