import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewrisk.runtime import FewriskError
from fewrisk.training import RiskClassifier, learner
from tests.cohorts import patients

NOT_ARGMAX = "predict uses the threshold that was fitted for a sensitivity"


@parametrize_with_checks(
    [RiskClassifier(n_branches=2)],
    expected_failed_checks=lambda _: {"check_classifiers_train": NOT_ARGMAX},
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "idem"},
        {"method": "idem", "distance": "euclidean"},
        {"method": "idem", "distance": "manhattan"},
        {"method": "gp-ensemble", "fusion": "average", "smote": 1.0, "majority_share": 0.3},
        {"embedding": "always", "attention": False},
    ],
)
def test_comes_close_to_the_true_risk(options):
    model = RiskClassifier(**options).fit(*patients(600)[:2])
    frame, outcome, truth = patients(5000, seed=1)
    risk = model.predict_proba(frame)[:, 1]
    allowed = 0.07 if options.get("method") == "idem" else 0.04  # IDEM alone is the weakest.
    assert roc_auc_score(outcome, risk) > roc_auc_score(outcome, truth) - allowed
    assert risk.mean() == pytest.approx(truth.mean(), rel=0.25)
    assert 0.8 < model.predict(frame)[outcome == 1].mean() < 0.98


def test_importances_follow_the_given_columns():
    frame, outcome, _ = patients(600)
    frame.insert(0, "constant", 1)
    importances = RiskClassifier().fit(frame, outcome).feature_importances_
    by_name = dict(zip(frame, importances, strict=True))
    assert importances.sum() == pytest.approx(1)
    assert by_name["constant"] == 0
    assert by_name["age"] > by_name["glucose"] > max(by_name["noise"], by_name["sex"])


def test_the_seed_alone_decides_the_model(ward_model):
    frame, outcome, _ = patients(400)
    state = torch.get_rng_state()
    with torch.no_grad():
        again = RiskClassifier().fit(frame, outcome)
    assert torch.equal(state, torch.get_rng_state())
    other = RiskClassifier(random_state=1).fit(frame, outcome)
    assert np.array_equal(again.predict_proba(frame), ward_model.predict_proba(frame))
    assert not np.array_equal(other.predict_proba(frame), ward_model.predict_proba(frame))


def test_a_flag_trains_the_same_however_it_is_spelt():
    frame, outcome, _ = patients(300)
    words = frame.assign(sex=frame.sex.map({"F": "no", "M": "yes"}))
    digits = frame.assign(sex=(frame.sex == "M").astype(int))
    first, second = (RiskClassifier().fit(each, outcome) for each in (words, digits))
    np.testing.assert_allclose(first.predict_proba(words), second.predict_proba(digits), atol=1e-4)


def test_columns_match_by_name(ward_model):
    frame = patients(20)[0]
    shuffled = frame[frame.columns[::-1]].assign(extra=1)
    assert np.array_equal(ward_model.predict_proba(shuffled), ward_model.predict_proba(frame))
    with pytest.raises(FewriskError, match="'glucose'"):
        ward_model.predict_proba(frame.rename(columns={"glucose": "glucos"}))


def test_the_event_may_be_the_first_label_or_the_majority():
    frame, outcome, truth = patients(400)
    labels = np.where(outcome, "died", "lived")
    died = RiskClassifier(positive="died").fit(frame, labels)
    assert np.corrcoef(died.predict_proba(frame)[:, 0], truth)[0, 1] > 0.85
    assert (died.predict(frame)[outcome == 1] == "died").mean() > 0.85
    lived = RiskClassifier(positive="lived").fit(frame, labels)
    assert np.corrcoef(lived.predict_proba(frame)[:, 0], truth)[0, 1] > 0.85
    assert lived.predict_proba(frame)[:, 1].mean() == pytest.approx(1 - outcome.mean(), abs=0.02)


def test_predict_never_reads_an_unknown_risk_as_safe(ward_model):
    row = pd.DataFrame([dict.fromkeys(ward_model.feature_names_in_)])
    assert np.isnan(ward_model.predict_proba(row)).all()
    assert ward_model.predict(row).tolist() == [1]


@pytest.mark.parametrize("copies", [1, 5])
def test_random_labels_give_chance_and_the_prevalence(copies):
    random, held_out, spreads = np.random.default_rng(0), [], []
    for seed in range(3):
        patient = np.repeat(np.arange(200), copies)
        rows = random.normal(size=(200, 10))[patient] + random.normal(0, 0.02, (len(patient), 10))
        model = RiskClassifier(random_state=seed).fit(rows, patient < 30, patient)
        risk = model.predict_proba(random.normal(size=(1000, 10)))[:, 1]
        assert risk.mean() == pytest.approx(0.15, abs=0.035)
        held_out.append(model.model_.held_out_figures()["auroc"])
        spreads.append(risk.std())
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.1)
    assert np.mean(spreads) < 0.05


@pytest.mark.parametrize("events", [1, 2])
def test_too_few_events_are_counted(events):
    with pytest.raises(FewriskError, match=rf"at least 3 rows .* are {events} with"):
        RiskClassifier().fit(patients(100)[0], np.arange(100) < events)


def test_too_few_patients_with_events_are_counted():
    with pytest.raises(FewriskError, match=r"at least 3 groups .* are 2 with"):
        RiskClassifier().fit(patients(100)[0], np.arange(100) < 6, np.arange(100) // 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gp"}, "'full', 'idem', 'gp-ensemble', not 'gp'"),
        ({"sensitivity": 90}, "sensitivity must be a number from"),
        ({"categorical": ["wart"]}, "'wart' the column 'ward'"),
        ({"positive": "yes"}, "'yes' is not in y"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(FewriskError, match=message):
        RiskClassifier(**options).fit(*patients(100)[:2])


# The second table has more columns than a fold has rows, though not than it has itself.
@pytest.mark.parametrize(
    ("shape", "strong", "kept"), [((60, 1500), 700, 100), ((300, 250), 7, 200)]
)
def test_of_many_columns_every_fold_keeps_as_many_strong_ones(shape, strong, kept, monkeypatch):
    counts, choose = [], learner.strongest_columns

    def counted(*arguments, **options):
        counts.append(len(columns := choose(*arguments, **options)))
        return columns

    monkeypatch.setattr(learner, "strongest_columns", counted)
    random = np.random.default_rng(0)
    rows, outcome = random.normal(size=shape), np.arange(shape[0]) < 20
    rows[outcome, strong] += 3
    model = RiskClassifier(n_branches=1, method="gp-ensemble").fit(rows, outcome)
    assert len(model.schema_.names) == kept
    assert model.feature_importances_.argmax() == strong
    assert counts == [kept] * 5


def test_retargeting_follows_bayes_rule(ward_model):
    frame, outcome, _ = patients(400)
    before = ward_model.predict_proba(frame)
    moved = ward_model.retargeted(prevalence=0.02)
    joint = before * [0.98 / (1 - outcome.mean()), 0.02 / outcome.mean()]
    np.testing.assert_allclose(moved.predict_proba(frame), joint / joint.sum(1)[:, None], atol=1e-6)
    assert np.array_equal(moved.predict(frame), ward_model.predict(frame))
    assert ward_model.retargeted(sensitivity=0.5).threshold_ > ward_model.threshold_


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("method", ["full", "idem", "gp-ensemble"])
def test_cuda_agrees_with_the_cpu_and_with_itself(method):
    frame, outcome, _ = patients(1000)
    cpu, first, second = (
        RiskClassifier(method=method, embedding="always", smote=0.5, device=device)
        .fit(frame, outcome)
        .predict_proba(frame)
        for device in ("cpu", "cuda", "cuda")
    )
    assert np.array_equal(first, second)
    assert np.abs(first - cpu).mean() < 0.005


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_takes_every_kind_of_prior_knowledge(ward_model, tmp_path):
    ward_model.save(tmp_path / "source.fewrisk")
    frame, outcome, _ = patients(600, seed=1)
    known = {
        "dictionary": {"columns": {"age": {"effect": "rises"}}},
        "start_from": [tmp_path / "source.fewrisk"],
    }
    cpu, cuda = (
        RiskClassifier(device=device, **known)
        .fit(frame, outcome, groups=np.arange(600) // 2, sample_weight=1 + np.arange(600) % 3)
        .predict_proba(frame)
        for device in ("cpu", "cuda")
    )
    assert np.abs(cuda - cpu).mean() < 0.005


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_is_refused_where_there_is_none():
    with pytest.raises(FewriskError, match="finds no GPU"):
        RiskClassifier(device="cuda").fit(*patients(100)[:2])


@pytest.mark.parametrize(("event", "other"), [("Yes", "no"), ("TRUE", "false"), ("+1", "-1")])
def test_yes_is_the_event_however_it_sorts(event, other):
    frame, outcome, _ = patients(100)
    model = RiskClassifier(method="idem").fit(frame, np.where(outcome, event, other))
    assert model.model_.record.positive == (event,)


@pytest.mark.parametrize("other", ["alive", "lived"])
def test_with_no_event_named_predict_favours_neither_label(other):
    frame, outcome, _ = patients(200)
    with pytest.warns(UserWarning, match="does not say which is the event"):
        model = RiskClassifier(method="idem").fit(frame, np.where(outcome, "died", other))
    likelier = model.classes_[model.predict_proba(frame).argmax(axis=1)]
    assert np.array_equal(model.predict(frame), likelier)
    with pytest.raises(FewriskError, match="positive="):
        model.predict(frame.assign(age=np.inf))


def test_a_label_series_in_another_order_is_refused():
    frame, outcome, _ = patients(100)
    labels = pd.Series(outcome)
    with pytest.raises(FewriskError, match="X and y have the same index in another order"):
        RiskClassifier().fit(frame, labels.sort_values())
    with pytest.raises(FewriskError, match="X and groups"):
        RiskClassifier().fit(frame, labels, labels[::-1])


def test_names_on_one_side_only_are_warned_of(ward_model):
    frame, outcome, _ = patients(100)
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        ward_model.predict(frame.to_numpy())
    unnamed = RiskClassifier(method="idem").fit(frame.to_numpy(), outcome)
    with pytest.warns(UserWarning, match="X has feature names"):
        unnamed.predict(frame)


def test_a_mask_is_not_read_as_positions():
    frame, outcome, _ = patients(100)
    frame = frame.assign(stage=np.arange(100) % 3)[["age", "glucose", "stage"]]
    model = RiskClassifier(method="idem", categorical=[False, False, True]).fit(frame, outcome)
    assert [column.categories for column in model.schema_.columns] == [None, None, ("0", "1", "2")]
    with pytest.raises(FewriskError, match="mask"):
        RiskClassifier(categorical=[True]).fit(frame, outcome)


def test_any_container_with_names_gives_the_same_risk(ward_model):
    frame = patients(5)[0]
    expected, turned = ward_model.predict_proba(frame), frame.iloc[:, ::-1]
    for rows in (turned.to_dict("list"), turned.to_dict("records"), turned.to_records()):
        assert np.array_equal(ward_model.predict_proba(rows), expected)
    np.testing.assert_allclose(ward_model.predict_proba(turned.iloc[0].to_dict()), expected[:1])


def test_a_prevalence_too_low_to_keep_the_sensitivity_is_refused(ward_model):
    with pytest.raises(FewriskError, match="higher prevalence"):
        ward_model.retargeted(prevalence=1e-9)
    rare = ward_model.retargeted(prevalence=1e-4)
    assert rare.model_.held_out_figures()["sensitivity"] >= 0.9
