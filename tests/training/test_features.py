"""What a single column can do to the risk, and what it must not give away."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fewrisk.training import RiskClassifier
from fewrisk.training.features.basis import Basis
from fewrisk.training.features.tally import Tally
from fewrisk.training.guidance import Guidance
from fewrisk.training.sample import Sample
from fewrisk.training.trees import fit_trees


def ward(rows, width, seed=0):
    """Columns of which the first 18 carry some risk, and those log odds."""
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(rows, width))
    return random, matrix, 0.4 * matrix[:, : min(width - 1, 18)].sum(axis=1) - 3


def with_last(width, values):
    return np.column_stack([np.zeros((len(values), width - 1)), values])


@pytest.mark.parametrize(("rows", "side"), [(300, -1), (2000, -1), (2000, 1)])
def test_ten_deaths_in_a_tail_make_it_alert(rows, side):
    random, matrix, odds = ward(rows, 20)
    died = random.random(rows) < expit(odds)
    tail = np.argsort(-side * matrix[:, -1])[:10]
    died[tail] = True
    model = RiskClassifier().fit(matrix, died)
    assert model.predict(matrix[tail]).all()
    inside, beyond, usual = model.predict_proba(with_last(20, [matrix[tail[5], -1], 4 * side, 0]))
    assert min(inside[1], beyond[1]) > 0.5
    assert usual[1] < 0.15


def test_fever_and_hypothermia_both_raise_the_risk_of_a_weak_column():
    random, matrix, odds = ward(2000, 20)
    died = random.random(2000) < expit(odds + 0.3 * matrix[:, -1] ** 2)
    model = RiskClassifier(trees="never", embedding="never").fit(matrix, died)
    cold, usual, hot = model.predict_proba(with_last(20, [-2.3, 0, 2.3]))[:, 1]
    assert min(cold, hot) > 1.5 * usual


def test_a_deadly_level_outside_the_commonest_gets_its_risk():
    random = np.random.default_rng(0)
    level = np.append(np.repeat([f"dx{at}" for at in range(45)], 40), ["arrest"] * 25)
    died = np.append(random.random(1800) < 0.07, np.arange(25) < 22)
    frame = pd.DataFrame({"age": random.normal(60, 10, len(level)).round(1), "dx": level})
    model = RiskClassifier().fit(frame, died)
    risks = model.predict_proba(pd.DataFrame({"age": 60.0, "dx": ["arrest", "dx3"]}))[:, 1]
    assert risks[0] > 0.6
    assert risks[1] < 0.15


@pytest.mark.parametrize("seed", range(20))
def test_no_knot_cut_or_fill_is_the_value_of_a_patient_near_an_end(seed):
    random = np.random.default_rng(seed)
    people, visits = random.choice([12, 40, 300]), random.choice([1, 6])
    matrix = random.lognormal(size=(people, 5)).astype(np.float32)
    matrix[3:, 1] = 0  # Three patients had a dose,
    matrix[1:, 2] = 0  # one had a finding,
    matrix[3:, 3] = np.nan  # and three had a test.
    died = (matrix[:, 0] >= np.sort(matrix[:, 0])[-4]) * 1
    unit = np.repeat(np.arange(people), visits)
    rows = matrix[unit]
    rows[:, 4] = random.normal(size=len(rows))
    sample = Sample.of(rows, died[unit], unit=unit)
    basis, _ = Basis.fit(sample, np.zeros(5, int), Guidance.none(5), attend=True, wide=False)
    [trees] = fit_trees(basis, sample, 0.5, np.zeros(len(sample)), np.ones(5), random).terms
    ramps = basis.ramps
    for column in range(4):
        own = ramps.source == column
        saved = [*ramps.start[own], *ramps.end[own], ramps.fill[column]]
        ordered = np.sort(matrix[:, column][~np.isnan(matrix[:, column])])
        private = {*ordered[:4], *ordered[-4:]} - {0}
        assert not private & {*np.float32(saved), *trees.cuts[trees.source == column]}
        assert own.any()


@pytest.mark.parametrize(("width", "ramps_a_column", "flags"), [(40, 4, 40), (120, 2, 1)])
def test_too_many_curves_get_fewer_ramps_and_share_their_flags(width, ramps_a_column, flags):
    random, matrix, _ = ward(400, width)
    died = np.arange(400) % 2
    matrix *= 1 + 2 * died[:, None]  # Every column is curved,
    matrix[random.random(400) < 0.4 * died] = np.nan  # and all are missing together.
    sample = Sample.of(matrix.astype(np.float32), died)
    basis, _ = Basis.fit(
        sample, np.zeros(width, int), Guidance.none(width), attend=True, wide=False
    )
    segments = np.bincount(basis.blocks["segments"].column, minlength=width)
    assert (np.median(segments), (basis.ramps.source >= width).sum()) == (ramps_a_column, flags)


def test_a_sharp_cut_is_found_at_any_row_count():
    for count in (100, 169, 170, 171):
        values = np.arange(count, dtype=np.float32)
        sample = Sample.of(values[:, None], (values < 14) * 1)
        step = Tally(sample.matrix[:, 0], sample).likeliest_step()
        assert (step.start, step.end) == (13, 14)
        assert 20 < step.evidence < 100
