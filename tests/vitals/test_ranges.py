"""The ranges that a monitor accepts, whatever training allowed for its many columns."""

from dataclasses import replace

import numpy as np
import pytest

from fewrisk.charts.dangers import Danger, find_danger
from fewrisk.training import RiskClassifier
from fewrisk.vitals.ranges import with_bedside_ranges


@pytest.mark.parametrize(
    ("quantiles", "trained_range", "expected"),
    [
        ((0.8, 1.2, 1.6, 2.5, 5), (0.2, 26), (0.4, 8.4)),
        ((0.8, 1.2, 1.6, 2.5, 5), (0.5, 7), (0.5, 7)),
        ((-6, -2, 0, 2, 5), (-40, 40), (-12, 10)),
        ((0, 0, 0, 0, 0), (0, 1), (0, 1)),
    ],
)
def test_a_latest_value_is_checked_closely(trained, quantiles, trained_range, expected):
    model = RiskClassifier.load(trained / "ward.fewrisk").model_.frozen
    low, high = trained_range
    profiles = tuple(
        replace(each, low=low, high=high, quantiles=quantiles) for each in model.safeguards.profiles
    )
    model = replace(model, safeguards=replace(model.safeguards, profiles=profiles))
    changed = with_bedside_ranges(model, ["Lactate"], []).safeguards.profiles
    ranges = {name: (p.low, p.high) for name, p in zip(model.schema.names, changed, strict=True)}
    assert (ranges["Lactate.last"], ranges["Lactate.mean"]) == (expected, trained_range)


@pytest.mark.parametrize(
    ("rows_and_events", "expected"),
    [
        # The floor of a scale, and one in a hundred of the other rows.
        ({3: (200, 60), 4: (10, 4), 5: (20, 8), 10: (770, 90), 15: (1000, 70)}, (5, None)),
        ({3: (200, 20), 4: (10, 1), 5: (20, 2), 10: (770, 90), 15: (1000, 70)}, None),
        ({-9: (12, 6), 0: (100, 9), 1: (1800, 150), 2: (100, 9), 9: (12, 6)}, (0, 2)),
        ({1: (1000, 70), 2: (500, 40), 9: (9, 9)}, None),  # Too few rows to tell.
        ({1: (1000, 2), 2: (500, 1), 9: (20, 0)}, None),  # A rare event, and none in the tail.
        ({0: (1000, 70), 1: (200, 100)}, None),  # A yes or no.
        ({1: (100, 5), 2: (100, 5), 3: (1000, 400)}, None),  # Most rows are no tail.
    ],
)
def test_a_tail_is_dangerous_where_the_event_is_common(rows_and_events, expected):
    rows = [(v, at < events) for v, (n, events) in rows_and_events.items() for at in range(n)]
    values, event = np.array([*rows, (np.nan, True)]).T
    assert find_danger("x", values, event == 1) == (expected and Danger("x", *expected))
