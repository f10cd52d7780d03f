import re

import numpy as np
import pandas as pd
import pytest

from fewrisk.fhr import burden
from fewrisk.fhr.burden import bearable_sensitivity, describe_burden, false_alert_share
from fewrisk.training import RiskClassifier


def labours(seed, count):
    random = np.random.default_rng(seed)
    outcome = np.arange(count) % 5 == 0
    return pd.DataFrame({"a": random.normal(outcome), "b": random.normal(size=count)}), outcome


@pytest.fixture(scope="module")
def weak():
    return RiskClassifier(random_state=0).fit(*labours(0, 500))


def test_the_stated_share_is_that_of_new_labours(weak):
    features, outcome = labours(1, 5000)
    alerts = weak.predict_proba(features[~outcome])[:, 1] > weak.threshold_
    assert false_alert_share(weak) == pytest.approx(alerts.mean(), abs=0.06)


def test_a_noisy_monitor_is_told_the_highest_sensitivity_that_is_bearable(weak):
    said = describe_burden(weak)
    sensitivity = float(re.search(r"--sensitivity (\S+) brings", said)[1])
    assert "ignore" in said
    assert "ignore" not in describe_burden(weak.retargeted(sensitivity=sensitivity))
    assert "ignore" in describe_burden(weak.retargeted(sensitivity=sensitivity + 0.1))


def test_no_sensitivity_is_offered_where_none_would_do(weak, monkeypatch):
    monkeypatch.setattr(burden, "BEARABLE_SHARE", -1)
    assert bearable_sensitivity(weak) is None
    assert "No threshold mends" in describe_burden(weak)
