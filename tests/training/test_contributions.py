"""For each optional part of the method, a case that fails without it."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from fewrisk.frozen.network import Perceptron, Trees
from fewrisk.training import RiskClassifier, tuned
from fewrisk.training.calibration import fit_calibration
from fewrisk.training.sample import Sample
from fewrisk.training.stacking import earned_shares
from tests.cohorts import patients

RISKY = {
    # A cut in one column whose place depends on another.
    "trees": lambda x: (x[:, 0] > np.where(x[:, 1] > 0, 0.3, 1.5)) & (x[:, 2] > -0.5),
    # A narrow band across three columns.
    "embedding": lambda x: np.abs(x[:, 0] + x[:, 1] - x[:, 2] - 1.5) < 0.5,
}


def kinds_of_term(model):
    return {type(term) for term in model.model_.frozen.network.terms}


@pytest.mark.parametrize(("name", "kind"), [("embedding", Perceptron), ("trees", Trees)])
def test_a_residual_term_is_kept_where_the_kernel_falls_short(name, kind):
    rows = np.random.default_rng(0).normal(size=(5000, 4))
    outcome = RISKY[name](rows)
    default, without = (
        RiskClassifier(**options).fit(rows[:1500], outcome[:1500])
        for options in ({}, {name: "never"})
    )
    assert kind in kinds_of_term(default) - kinds_of_term(without)
    losses = [log_loss(outcome[1500:], m.predict_proba(rows[1500:])) for m in (default, without)]
    assert losses[0] < 0.85 * losses[1]


def test_each_of_a_patient_s_rows_supports_the_embedding(monkeypatch):
    monkeypatch.setattr(tuned, "EVENTS_A_RAMP", 10)  # More than the patients alone come to.
    rows = np.random.default_rng(0).normal(size=(1800, 4))
    outcome = RISKY["embedding"](rows)
    stays = np.where(outcome, -outcome.cumsum(), (~outcome).cumsum()) // 4
    assert Perceptron in kinds_of_term(RiskClassifier().fit(rows, outcome, groups=stays))


def test_no_residual_term_is_kept_where_the_truth_is_a_line():
    assert not kinds_of_term(RiskClassifier().fit(*patients(1500)[:2])) & {Perceptron, Trees}


def test_stacking_finds_the_true_share_and_leaves_out_noise_and_copies():
    random = np.random.default_rng(0)
    latent, useful, noise = random.normal(size=(3, 20_000))
    outcome = 1 * (random.random(20_000) < expit(0.8 * (latent + 1.5 * useful) - 2))
    sample = Sample(np.zeros((20_000, 1)), outcome, np.ones(20_000), 0 * latent, np.arange(20_000))
    terms = {"noise": noise, "useful": useful, "blurred": useful + noise}
    assert earned_shares(latent, terms, sample, ()) == pytest.approx({"useful": 1.5}, abs=0.1)
    assert earned_shares(latent, terms, sample, ["noise"]).keys() == {"noise", "useful"}


@pytest.mark.parametrize("sign", [1, -1])
def test_many_rare_findings_that_act_alike_are_learned_as_one_burden(monkeypatch, sign):
    random = np.random.default_rng(0)
    found = random.random((3000, 120)) < 0.1
    outcome = random.random(3000) < expit(sign * 0.4 * (found.sum(axis=1) - 12) - 1.7)
    rows = 1.0 * (found ^ (np.arange(120) % 2 == 0))  # Half are coded as the finding's absence.

    def auroc():
        model = RiskClassifier(method="gp-ensemble").fit(rows[:200], outcome[:200])
        return roc_auc_score(outcome[200:], model.predict_proba(rows[200:])[:, 1])

    with_burden = auroc()
    monkeypatch.setattr(tuned, "BURDEN_DEVIATION", 0.0)
    assert with_burden > auroc() + 0.03


def test_training_on_pairs_takes_attention_from_the_noise(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(1500, 6))
    outcome = rows[:, 0] * rows[:, 1] > 0.5

    def on_noise():
        return RiskClassifier(method="idem").fit(rows, outcome).feature_importances_[2:].sum()

    learned = on_noise()
    monkeypatch.setattr(tuned, "ATTENTION_RATE", 0.0)
    assert learned < 0.75 * on_noise()


def test_the_default_fusion_weighs_the_branches_unequally(ward_model):
    weights = ward_model.model_.frozen.readout.weights
    assert np.ptp(weights) > 0.1 * weights.mean()
    assert weights.sum() == pytest.approx(1, abs=0.05)


def test_branches_differ_in_their_kernels_as_well_as_their_rows():
    frame, outcome, _ = patients(300)
    means = RiskClassifier(majority_share=1.0).fit(frame, outcome).branch_latents(frame)[0]
    assert means.std(axis=1).mean() > 0.02


def test_few_events_of_a_strong_signal_get_a_steep_enough_slope():
    """The latent is half the true log odds, as timid as the kernel leaves it in such tables."""
    random, slopes = np.random.default_rng(0), []
    for _ in range(20):
        odds = random.normal(-9, 6, 150)
        slopes.append(fit_calibration(odds / 2, 1 * (random.random(150) < expit(odds))).slope)
    assert 2 / np.mean(slopes) < 1.3


def test_rows_that_share_a_patient_s_outcome_count_for_less():
    random, unit = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    rows, outcome = random.normal(size=(1000, 2)), 1 * (unit < 40)
    stays = Sample.of(rows, outcome, unit=unit).discounted_for_repeats()
    assert stays.weight.sum() == pytest.approx(1000 / (1 + 0.75 * 4))
    episodes = Sample.of(rows, outcome * (random.random(1000) < 0.9), unit=unit)
    assert episodes.discounted_for_repeats().weight.sum() == 1000
