"""What `clear` promises, on simulated wards: known values, the inputs relied on, a proven model."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from fewrisk.cli.summary import doubts
from fewrisk.export import to_onnx
from fewrisk.export.onnx_file import build_onnx, describe
from fewrisk.runtime import Scorer
from fewrisk.training import RiskClassifier
from fewrisk.training.safeguards.gaps import gap_costs
from fewrisk.training.safeguards.ranges import Tails, accepted_ranges
from tests.cohorts import patients

LETHAL = {"pulse": [25, 220], "breaths": [3, 70], "temperature": [31, 41.5], "pressure": [40]}


def ward(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(65, 14, rows).round(),
            "pulse": random.normal(82, 14, rows).round(),
            "breaths": random.lognormal(2.9, 0.22, rows).round(),
            "temperature": random.normal(37, 0.6, rows).round(1),
            "pressure": random.normal(125, 18, rows).round(),
            "height": random.normal(170, 9, rows).round(),
            "seizure": 0,
        }
    )
    odds = (frame.pulse - 82) / 10 + (frame.breaths - 18) / 3 + (frame.age - 65) / 20 - 3
    return frame, (random.random(rows) < expit(odds)).to_numpy(int)


@pytest.fixture(scope="module", params=[250, 1500])
def scorer(request, tmp_path_factory):
    """Training has each lethal value, in a death and in one or three artefacts."""
    frame, outcome = ward(request.param, seed=0)
    well, dead = (iter(np.flatnonzero(outcome == label)) for label in (0, 1))
    for name, values in LETHAL.items():
        for value in values:
            frame.loc[[next(dead), *(next(well) for _ in range(3))], name] = value
    path = tmp_path_factory.mktemp("ward") / "model.onnx"
    to_onnx(RiskClassifier().fit(frame, outcome), path)
    return Scorer(path)


def ranges_of(*columns):
    matrix = np.column_stack(columns)
    patient = np.arange(len(matrix))
    return accepted_ranges(matrix, np.zeros(len(matrix), int), patient, np.ones(len(matrix), bool))


def test_a_lethal_value_is_never_clear_and_names_its_column(scorer):
    new = ward(300, seed=1)[0]
    for name, values in [*LETHAL.items(), ("seizure", [1])]:
        for value in values:
            changed = new.assign(**{name: value})
            assert "clear" not in scorer.score_batch(changed).decision, (name, value)
            assert name in scorer.explain(changed.iloc[0]).reason_columns["out_of_range"]


@pytest.mark.parametrize("lost", [["pulse"], ["breaths"], ["pulse", "breaths"], ["age"]])
def test_a_lost_sensor_does_not_turn_alerts_clear(scorer, lost):
    new = ward(3000, seed=1)[0]
    alerts = new[scorer.score_batch(new).decision == "alert"]
    blanked = alerts.assign(**dict.fromkeys(lost, np.nan))
    scores = scorer.score_batch(blanked)
    assert (scores.decision == "clear").mean() <= 0.01
    doubted = blanked[scores.decision == "unsure"].iloc[0]
    assert set(scorer.explain(doubted).reason_columns["missing_input"]) == set(lost)


def hypoxic_ward(rows, missing):
    """Oxygen saturation decides nearly all, and its probe falls off at random."""
    frame, random = ward(rows, seed=0)[0], np.random.default_rng(1)
    saturation = 100 - random.gamma(2, 2.2, rows).round()
    outcome = random.random(rows) < expit(-3.6 + 0.65 * (95 - saturation))
    return frame.assign(SpO2=np.where(random.random(rows) < missing, np.nan, saturation)), outcome


def test_a_decisive_sensor_is_insisted_on_though_it_often_fails():
    model = RiskClassifier().fit(*hypoxic_ward(800, missing=0.08))
    safeguards = model.model_.frozen.safeguards
    assert model.predict(ward(500, seed=1)[0].assign(SpO2=np.nan)).all()
    assert 0.02 < safeguards.unsure_rate < 0.1
    assert not doubts(model.model_)


def test_a_decisive_test_that_many_well_patients_skip_is_free_and_named():
    frame, outcome = hypoxic_ward(800, missing=0)
    frame.loc[~outcome & (frame.index % 3 == 0), "SpO2"] = np.nan
    model = RiskClassifier().fit(frame, outcome).model_
    assert model.frozen.safeguards.unsure_rate < 0.03
    assert "lack 'SpO2'" in doubts(model)[0]


@pytest.mark.parametrize(
    ("patients", "gaps", "highest", "dying_from", "events", "expected"),
    [
        pytest.param(400, 100, 3, 0, 2, 0, id="common, and they did well"),
        pytest.param(400, 100, 3, 0, 6, 7, id="common, and they did not"),
        pytest.param(5000, 400, 1, 0.5, 0, 0, id="affordable, and they did well"),
        pytest.param(5000, 400, 1, 0.5, 8, 5, id="affordable, and they did not"),
    ],
)
def test_a_gap_is_free_only_if_those_who_had_it_did_well(
    patients, gaps, highest, dying_from, events, expected
):
    measured = np.linspace(-6, highest, patients - gaps)
    rows = np.append(measured, np.full(gaps, np.nan))[:, None]
    outcome = np.append(measured > dying_from, np.arange(gaps) < events)

    def log_odds(some):
        return np.nan_to_num(some[:, 0], nan=-4)

    [cost] = gap_costs(log_odds, rows, outcome, logit(0.05), missing=np.array([gaps / patients]))
    assert cost == expected


def test_a_higher_threshold_forgets_the_unsure_rate(ward_model):
    def rate(**aim):
        return ward_model.retargeted(**aim).model_.frozen.safeguards.unsure_rate

    assert rate(alert_rate=0.02) is None
    assert rate(prevalence=0.01) == ward_model.model_.frozen.safeguards.unsure_rate > 0


def test_gaps_are_weighed_by_what_they_cost(scorer):
    new = ward(1000, seed=1)[0]

    def without(*names):
        scores = scorer.score_batch(new.assign(**dict.fromkeys(names, np.nan)))
        width = np.median(logit(scores.high) - logit(scores.low))
        return (scores.decision == "unsure").mean(), width

    whole, useless, telling = without(), without("height"), without("pulse")
    assert whole[0] < 0.02
    assert useless[0] < telling[0] / 1.5
    assert whole[1] < telling[1] < without("pulse", "breaths")[1]
    assert useless[1] < telling[1]


def test_the_notes_give_the_column_its_value_and_the_limit(scorer):
    new = ward(3, seed=1)[0].assign(age=30, breaths=12, pulse=[15, np.nan, 80])
    matrix = scorer.encode(new.assign(breaths=[12, np.nan, 12]))
    notes = scorer.notes(matrix, scorer.score_batch(matrix).raw, {})
    low = scorer.metadata["columns"][scorer.schema.names.index("pulse")]["low"]
    assert notes[0] == f"pulse: 15 is under the accepted limit of {low:g}"
    assert sorted(notes[1].split("; ")) == ["breaths: missing", "pulse: missing"]
    assert 2 not in notes


def test_predict_gives_the_non_event_only_where_the_decision_is_clear(ward_model, ward_onnx):
    frame = patients(300, seed=1)[0]
    frame.loc[:99, "glucose"], frame.loc[100:199, "age"] = 5, np.nan
    decisions = Scorer(ward_onnx).score_batch(frame).decision
    assert set(decisions) == {"alert", "clear", "unsure"}
    assert np.array_equal(ward_model.predict(frame) == 0, decisions == "clear")


@pytest.mark.parametrize("seed", range(3))
def test_a_model_of_noise_never_says_clear(seed):
    frame, outcome, _ = patients(300, seed)
    model = RiskClassifier().fit(frame, np.random.default_rng(seed).permutation(outcome))
    scores = model.model_.frozen(model.schema_.encode(frame))
    assert 1 not in scores[:, 3]
    assert (scores[:, 4].astype(int) & 64).all()


def test_the_price_allows_for_the_number_of_columns():
    random = np.random.default_rng(0)
    known, new = (
        np.exp(random.normal(size=(rows, 300)) * np.linspace(0.05, 1, 300)) for rows in (200, 2000)
    )
    ends, price = ranges_of(*known.T)
    outside = ((new < ends[:, 0]) | (new > ends[:, 1])).any(axis=1).mean()
    assert outside < 0.1
    assert price == pytest.approx(outside, abs=0.04)


@pytest.mark.parametrize("spread", [0.1, 0.5, 1.0])
@pytest.mark.parametrize("rows", [50, 200, 2000])
def test_a_typical_value_in_a_thousandfold_unit_is_out_of_range(spread, rows):
    for low, high in ranges_of(*np.random.default_rng(rows).lognormal(5, spread, (20, rows))).ends:
        assert np.exp(5) / 1000 < low < high < np.exp(5) * 1000


@pytest.mark.parametrize("rows", [200, 2000])
def test_an_area_that_comes_near_zero_may_be_zero(rows):
    assert not ranges_of(*np.random.default_rng(0).exponential(5, (5, rows))).ends[:, 0].any()


@pytest.mark.parametrize("rows_each", [1, 8])
@pytest.mark.parametrize("count", [12, 40, 300])
def test_one_patient_s_extreme_value_leaves_no_trace_in_a_range(count, rows_each):
    values = np.sort(np.random.default_rng(count).normal(50, 5, count))
    patient = np.repeat(np.arange(count), rows_each)
    first, second = (
        Tails.of(np.append(values[:-1], values[-1] + more)[patient], 0 * patient, patient)
        for more in (0, 3)
    )
    assert first == second


def test_no_file_holds_the_least_or_the_greatest_value(tmp_path):
    frame, outcome, _ = patients(30, seed=3)
    frame = frame.assign(noise=np.random.default_rng(0).normal(size=30).astype(np.float32))
    model = RiskClassifier().fit(frame, outcome | (frame.age > 70))
    model.save(tmp_path / "model.fewrisk")
    with zipfile.ZipFile(tmp_path / "model.fewrisk") as archive:
        content = b"".join(map(archive.read, archive.namelist())) + build_onnx(model)
    [profile] = (each for each in describe(model.model_)["columns"] if each["name"] == "noise")
    ordered = np.sort(frame.noise.to_numpy())
    assert ordered[1] <= np.float32(profile["quantiles"][0])
    assert np.float32(profile["quantiles"][-1]) <= ordered[-2]
    for extreme in ordered[[0, -1]]:
        for form in (extreme.tobytes(), np.float64(extreme).tobytes(), str(extreme).encode()):
            assert form not in content


def test_a_skewed_column_accepts_nothing_far_beyond_every_survivor():
    random = np.random.default_rng(0)
    values = np.minimum(random.lognormal(0, 1.5, (2000, 40)), 30)
    ranges = accepted_ranges(values, np.zeros(2000, int), np.arange(2000), np.ones(2000, bool))
    assert (ranges.ends[:, 1] > 30).all()
    assert (ranges.ends[:, 1] < 80).all()


def test_many_skewed_columns_do_not_widen_a_regulated_one():
    random = np.random.default_rng(0)
    enzymes = random.lognormal(3, 1, (300, 200))
    pulse, potassium = random.normal(85, 15, 200), random.normal(4.3, 0.7, 200)
    ends = ranges_of(pulse, potassium, *enzymes).ends
    assert 25 < ends[0, 0] < ends[0, 1] < 180
    assert 1 < ends[1, 0] < ends[1, 1] < 8
    assert np.median(ends[2:, 1] / [ranges_of(each).ends[0, 1] for each in enzymes]) > 1.5


def test_artefacts_that_no_margin_would_accept_widen_nothing():
    random = np.random.default_rng(0)
    pressures = random.normal(80, 10, (6, 1000))
    lactate = random.lognormal(0, 0.6, 1000)
    faulty = np.where(random.random(pressures.shape) < 0.02, 0, pressures)
    ends, price = ranges_of(lactate, *faulty)
    assert price > 0.1
    assert ends[0, 1] == ranges_of(lactate, *pressures).ends[0, 1]


@pytest.mark.parametrize("median", [3, 12])
def test_a_zero_that_some_survivors_had_is_accepted_beside_values_near_it(median):
    """A count of peaks, and a variability whose ordinary values run down towards 0."""
    near = [1] * 30 if median == 3 else np.linspace(0.5, 4, 30)
    values = np.concatenate([[0] * 5, near, [median - 1] * 60, [median] * 20, [median + 1] * 85])
    assert ranges_of(values).ends[0, 0] == 0
