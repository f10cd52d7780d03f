"""The features against their formulas, and what training learns of a ward's charting."""

import numpy as np
import pandas as pd
import pytest

from fewrisk.charts.charting import learn_charting
from fewrisk.vitals.extractor import Extractor
from tests.vitals.ward import features, ward


def by_the_formulas(hours, values, now):
    """With every observation kept, in float64."""
    waits = np.diff(hours)
    stood = np.append(np.minimum(waits, 1), 1)
    fading = np.append(np.cumprod(1 / (1 + waits[::-1] / 6))[::-1], 1)
    return {
        "last": values[-1],
        "mean": np.average(values, weights=stood * fading),
        "trend": np.average(values, weights=stood * fading) - np.average(values, weights=stood),
        "rate": stood.sum() / (now + 1),
        "total": stood @ values / (hours[-1] + 1),
        "age": now - hours[-1],
        "gap": waits[-1] if len(waits) else np.nan,
    }


def extract(seconds, values, now):
    track, asked = np.zeros(len(values), int), np.zeros((1, 1), int)
    found = Extractor()(track, np.float32(seconds), np.float32(values), asked, np.float32([[now]]))
    return {name: value.item() for name, value in found.items()}


@pytest.mark.parametrize(("count", "pace"), [(1, 60), (2, 7200), (40, 3600), (400, 30), (30, 9e4)])
def test_a_small_memory_gives_what_the_whole_history_would(count, pace):
    random = np.random.default_rng(count)
    seconds = np.ceil(random.exponential(pace, count)).cumsum()
    values = np.float32(80 + seconds / 3600 + random.normal(0, 5, count)).astype(float)
    expected = by_the_formulas(seconds / 3600, values, seconds[-1] / 3600 + 2)
    found = extract(seconds, values, seconds[-1] + 7200)
    # A difference of two means is only as exact as they are.
    assert found.pop("trend") == pytest.approx(expected.pop("trend"), abs=1e-5 * values.mean())
    assert found == pytest.approx(expected, rel=1e-4, nan_ok=True)


def test_the_mean_of_a_steady_signal_is_exact():
    seconds = np.random.default_rng(0).integers(1, 9000, 50).cumsum()
    found = extract(seconds, [7.41] * 50, seconds[-1])
    assert (found["mean"], found["trend"]) == (np.float32(7.41), 0)


def test_silence_changes_no_feature_of_the_values():
    seconds, values = 3600 * np.arange(12), 30 + np.arange(12)
    soon, late = (extract(seconds, values, 3600 * hour) for hour in (11, 40))
    assert {name for name in soon if soon[name] != late[name]} == {"rate", "age"}


def test_a_value_sent_every_minute_counts_as_one_charted_hourly():
    hourly, often = (np.arange(0, 86401, step) for step in (3600, 60))
    slow, fast = (extract(at, 70 + at / 3600, 86400) for at in (hourly, often))
    assert fast["rate"] == 1
    for name in ("mean", "rate", "total"):
        assert fast[name] == pytest.approx(slow[name], rel=0.02)


def test_later_observations_change_nothing(tmp_path):
    chart, _ = ward(12)
    chart = chart[chart.value != 999]
    later = chart.hours > 12
    whole = features(tmp_path, chart, "--at", 12)
    changed = chart.assign(value=chart.value.mask(later, 5.0))
    pd.testing.assert_frame_equal(features(tmp_path, changed, "--at", 12), whole)
    cut = features(tmp_path, chart[~later], "--at", 12)
    pd.testing.assert_frame_equal(cut, whole[cut.columns])


def test_a_stay_gives_rows_only_while_it_lasts(tmp_path):
    ends = {"a": 0.2, "b": 13, "c": 47.5, "d": 48, "e": 100}
    rows = [(stay, at, "HR", 70 + at) for stay, end in ends.items() for at in (0, end)]
    chart = pd.DataFrame(rows, columns=["stay", "hours", "name", "value"])
    last_rows = features(tmp_path, chart).groupby("patient").hours.max()
    assert last_rows.to_dict() == {"a": 3, "b": 12, "c": 48, "d": 48, "e": 96}
    assert len(features(tmp_path, chart, "--at", 24, "--at", 48)) == 10
    short = features(tmp_path, chart.assign(hours=chart.hours / 6))
    assert short.hours[short.patient == "d"].tolist() == [0.5, 2, 4, 6, 8]


def test_the_pace_of_each_signal_is_learned(tmp_path):
    rows = []
    for stay in range(40):
        line_out = 12 if stay % 2 else 49
        rows += [(stay, hour, "HR", 70 + hour) for hour in range(49)]
        rows += [(stay, hour, "Temp", 36 + hour / 48) for hour in range(0, 49, 4)]
        rows += [(stay, hour, "Line" if hour < line_out else "Cuff", hour) for hour in range(49)]
        rows += [(stay, hour, "Drip", hour) for hour in range(8)]
        rows += [(stay, hour, "Urea", hour) for hour in (1, 25)]
    table = features(tmp_path, pd.DataFrame(rows, columns=["stay", "hours", "name", "value"]))
    charting = learn_charting(table, np.zeros(len(table), bool))
    assert (charting.first_hour, charting.last_hour) == (3, 48)
    assert {w.signal: (w.stale_hours, w.expected, w.stand_in) for w in charting.watches} == {
        "HR": (3, True, None),
        "Temp": (12, True, None),
        "Line": (3, True, "Cuff"),
        "Cuff": (3, False, None),
    }
    assert learn_charting(pd.DataFrame({"hours": [1], "anion.gap": [12]}), np.ones(1, bool)) is None
