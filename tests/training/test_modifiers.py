"""Curves that change with the hour of a stay, and with a strong column."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from fewrisk.frozen.network import Products
from fewrisk.training import RiskClassifier

NAMES = ["hours", "coma", "lactate", "urea", "age"]
KERNEL_ALONE = {"trees": "never", "embedding": "never", "n_centres": 2}


def stays(log_odds, count=4000):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.uniform(-1.7, 1.7, (count, len(NAMES))), columns=NAMES)
    rows["hours"] = random.choice([3, 12, 24, 36, 48], count)
    return rows, random.random(count) < expit(log_odds(rows) - 1)


def changing(rows):
    """Lactate means more as the hours pass, and a coma more where the urea is low."""
    coma = rows.coma * (1 + np.maximum(-rows.urea, 0))
    return coma + rows.lactate * rows.hours / 24 + 0.8 * rows.urea


def slope(model, name, **others):
    rows = pd.DataFrame(dict.fromkeys(NAMES, 0.0) | {"hours": 24} | others | {name: [-1, 1]})
    return np.diff(logit(model.predict_proba(rows)[:, 1])).item() / 2


def has_modifiers(model):
    return any(isinstance(term, Products) for term in model.model_.frozen.network.terms)


@pytest.fixture(scope="module")
def model():
    return RiskClassifier(**KERNEL_ALONE).fit(*stays(changing))


@pytest.mark.parametrize("hours", [3, 48])
def test_the_true_slope_at_each_hour_is_found(model, hours):
    assert slope(model, "lactate", hours=hours) == pytest.approx(hours / 24, abs=0.25)


def test_at_least_half_of_a_strong_column_s_change_of_slope_is_found(model):
    change = slope(model, "coma", urea=-1.3) - slope(model, "coma", urea=1.3)
    assert 1.3 / 2 < change < 1.3
    assert slope(model, "coma", age=-1.3) == pytest.approx(slope(model, "coma", age=1.3), abs=0.25)


def test_a_modifier_never_turns_its_own_effect_round():
    rows, outcome = stays(lambda rows: rows.coma * (1.5 - 1.5 * rows.urea) + 0.3 * rows.urea, 2000)
    frozen = RiskClassifier(**KERNEL_ALONE).fit(rows, outcome).model_.frozen
    (term,) = (term for term in frozen.network.terms if isinstance(term, Products))
    awake, deep = (
        term(frozen.ramps(frozen.schema.encode(rows.assign(coma=coma, hours=24))))[:, 0]
        for coma in (-1.5, 1.5)
    )
    assert (deep - awake).max() > 2
    assert (deep - awake).min() > -0.2


def test_the_time_flattens_a_curve_but_never_turns_it_round():
    rows, outcome = stays(lambda rows: 1.5 * rows.coma + rows.lactate * (rows.hours - 12) / 12)
    model = RiskClassifier(**KERNEL_ALONE).fit(rows, outcome)
    assert -0.1 < slope(model, "lactate", hours=3) < 0.3  # The rows say -0.75.
    assert slope(model, "lactate", hours=48) > 1.5


def test_they_outlast_saving(model, tmp_path):
    model.save(tmp_path / "ward.fewrisk")
    rows, loaded = stays(changing, 50)[0], RiskClassifier.load(tmp_path / "ward.fewrisk")
    assert has_modifiers(loaded)
    np.testing.assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))


def test_none_is_kept_where_the_effects_are_constant():
    rows, outcome = stays(lambda rows: 1.5 * rows.coma + rows.lactate + rows.urea, 2000)
    assert not has_modifiers(RiskClassifier(**KERNEL_ALONE).fit(rows, outcome))


def test_a_stated_direction_holds_at_every_hour():
    rows, outcome = stays(lambda rows: changing(rows) + rows.age * (rows.hours - 15) / 24, 2000)
    dictionary = {"columns": {"age": {"effect": "rises"}}}
    model = RiskClassifier(dictionary=dictionary, **KERNEL_ALONE).fit(rows, outcome)
    assert slope(model, "lactate", hours=48) > slope(model, "lactate", hours=3) + 1
    assert slope(model, "age", hours=3) > 0


@pytest.mark.parametrize("hours", [24.0, np.nan, "day"])
def test_a_table_of_one_hour_still_trains(hours):
    rows, outcome = stays(changing, 1000)
    model = RiskClassifier(**KERNEL_ALONE).fit(rows.assign(hours=hours), outcome)
    assert slope(model, "coma", hours=hours) > 1
