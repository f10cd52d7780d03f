"""The quick forms of comparisons and rules, against NumPy's."""

import numpy as np
import pytest

from fewrisk.export.builder import GraphBuilder
from fewrisk.runtime.engine import open_session
from fewrisk.signals.logic import decided
from fewrisk.signals.series import gathered, row, stack


def evaluate(build, rows):
    graph, width = GraphBuilder(), rows.shape[1]
    parts = build(row(graph, graph.input("x", ["N", width]), width))
    model = graph.finish({"y": (stack(graph, parts), ["N", sum(part.length for part in parts)])})
    return open_session(model.SerializeToString()).run(None, {"x": rows})[0]


def random_rules(values):
    """The same rules, whether the values are arrays or series."""
    random = np.random.default_rng(0)

    def rule(depth):
        if depth == 0:
            one, other = (values[at] for at in random.integers(len(values), size=2))
            limit = float(random.integers(-1, 2))
            return (one > limit, one < limit, one + other > limit, one < other)[random.integers(4)]
        left, right = rule(depth - 1), rule(random.integers(depth))
        return (left & right, left | right, ~left)[random.integers(3)]

    return [rule(number % 4) for number in range(60)]


def test_rules_decided_together_hold_when_they_would_alone():
    rows = np.random.default_rng(1).choice(np.float32([-2, -1, 0, 1, 2, np.nan]), (400, 5))

    def build(series):
        rules = random_rules([series.at(at) for at in range(5)])
        return decided(rules[:7], rules[7:])

    np.testing.assert_array_equal(evaluate(build, rows), np.transpose(random_rules(rows.T)))


@pytest.mark.parametrize("limit", [0.005, 0.5, -3.0, 99.998])
def test_over_and_under_tell_the_nearest_floats_apart(limit):
    near = np.nextafter(np.float32(limit), np.float32([-np.inf, limit, np.inf]))
    rows = np.float32([[-1e9, *near, 1e9]])
    found = evaluate(lambda series: [series.over(limit), series.under(limit)], rows)
    assert found.tolist() == [[0, 0, 0, 1, 1, 1, 1, 0, 0, 0]]


def test_gathered_values_keep_their_order():
    def build(series):
        return [gathered([series.at(-1), series.total(), (series * 2).at(0), series.at(1)])]

    assert evaluate(build, np.float32([[5, 6, 7]])).tolist() == [[7, 18, 10, 6]]
