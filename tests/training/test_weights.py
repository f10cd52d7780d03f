"""`sample_weight` and `train --weight`. scikit-learn's own checks run in test_estimator.py."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fewrisk.cli.train import train
from fewrisk.runtime import FewriskError
from fewrisk.training import RiskClassifier
from fewrisk.training.sample import Sample
from tests.cohorts import patients


@pytest.mark.filterwarnings("ignore:.*duplicates")
def test_a_whole_weight_is_a_repeated_row_down_to_the_threshold():
    frame, outcome, _ = patients(200)
    weight = np.random.default_rng(0).integers(4, size=200)
    rows = np.repeat(np.arange(200), weight)
    weighted = RiskClassifier().fit(frame, outcome, sample_weight=weight)
    repeated = RiskClassifier().fit(frame.iloc[rows], outcome[rows])
    np.testing.assert_allclose(weighted.predict_proba(frame), repeated.predict_proba(frame))
    assert weighted.threshold_ == repeated.threshold_


def test_a_table_of_counts_gives_the_risk_of_each_cell():
    cells = pd.DataFrame({"smokes": [0, 0, 1, 1] * 2, "diabetic": [0, 1] * 4})
    deaths = np.array([20, 60, 100, 250])
    counts = np.append(deaths, 500 - deaths)
    model = RiskClassifier().fit(cells, np.arange(8) < 4, sample_weight=counts)
    np.testing.assert_allclose(model.predict_proba(cells[:4])[:, 1], deaths / 500, atol=0.025)
    assert model.model_.held_out_figures()["auroc"] > 0.7


def test_sampling_weights_restore_the_population_whatever_their_scale():
    frame, outcome, truth = patients(3000)
    chance = np.where(outcome, 1.0, 0.15)
    kept = np.random.default_rng(0).random(3000) < chance
    risks = [
        RiskClassifier()
        .fit(frame[kept], outcome[kept], sample_weight=scale / chance[kept])
        .predict_proba(frame)[:, 1]
        for scale in (1.0, 2.0**-10)
    ]
    assert risks[0].mean() == pytest.approx(truth.mean(), rel=0.15)
    np.testing.assert_allclose(*risks, atol=1e-6)


@pytest.mark.parametrize("wrong", [-1, np.nan, np.inf, "heavy"])
def test_a_weight_that_is_no_count_is_refused(wrong):
    with pytest.raises(FewriskError, match="number"):
        RiskClassifier().fit(*patients(50)[:2], sample_weight=[wrong] + [1] * 49)


def test_train_takes_the_weights_from_a_column(tmp_path):
    frame, outcome, _ = patients(200)
    table, saved = frame.assign(died=outcome, w=np.where(outcome, 1, 4.5)), tmp_path / "m.fewrisk"
    table.to_csv(path := tmp_path / "ward.csv", index=False)
    arguments = [str(path), "--label", "died", "--weight", "w", "-o", str(saved)]
    CliRunner().invoke(train, arguments, catch_exceptions=False)
    model = RiskClassifier.load(saved).model_
    assert "w" not in model.schema.names
    assert model.prevalence == pytest.approx(np.average(outcome, weights=table.w))

    table.assign(w=table.w.mask(table.index == 3)).to_csv(path, index=False)
    assert "row 5 has none" in str(CliRunner().invoke(train, arguments).exception)


def test_two_heavy_events_prove_nothing():
    frame = patients(100)[0]
    outcome = (frame.age.rank(method="first") > 98).to_numpy()
    model = RiskClassifier().fit(frame, outcome, sample_weight=1 + 9 * outcome)
    assert model.model_.frozen.safeguards.unproven


def test_a_surveys_whole_weights_are_no_counts():
    frame, outcome, _ = patients(200)
    weight = np.random.default_rng(0).integers(2000, 30000, 200)
    whole, ratios = (
        RiskClassifier().fit(frame, outcome, sample_weight=each).predict_proba(frame)
        for each in (weight, weight / weight.max())
    )
    np.testing.assert_allclose(whole, ratios, atol=1e-6)


def test_light_events_all_count_towards_the_threshold():
    frame, outcome, _ = patients(200)
    model = RiskClassifier().fit(frame, outcome, sample_weight=np.where(outcome, 0.01, 1))
    assert len(model.model_.held_out.events) == pytest.approx(outcome.sum(), abs=1)
    with pytest.raises(FewriskError, match="1 part in 100,000"):
        RiskClassifier().fit(frame, outcome, sample_weight=np.where(outcome, 1e-9, 1))


def test_light_cases_teach_and_prove_as_much_as_any():
    frame, outcome, _ = patients(300)
    plain, weighted = (
        RiskClassifier().fit(frame, outcome, sample_weight=np.where(outcome, light, 1)).model_
        for light in (1, 0.01)
    )
    assert weighted.held_out_figures()["auroc"] > plain.held_out_figures()["auroc"] - 0.03
    assert not weighted.frozen.safeguards.unproven


def test_a_surveys_whole_weights_on_coarse_columns_prove_no_noise():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(4, size=(300, 4))).add_prefix("x")
    weight = random.integers(2000, 30000, 300)
    model = RiskClassifier().fit(frame, random.random(300) < 0.2, sample_weight=weight).model_
    assert model.held_out_figures()["auroc"] < 0.65


def test_billions_of_counts_are_scaled_to_what_can_be_fitted():
    cells, counts = np.array([[0], [0], [1], [1]], np.float32), np.array([9e9, 1e9, 7e9, 3e9])
    sample = Sample.of(cells, np.arange(4) % 2, weight=counts, unit=np.arange(4))
    assert (sample.weight.sum(), sample.prevalence) == pytest.approx((1e7, 0.2))
