"""The input checks in onnxruntime, against the same rules written plainly."""

import numpy as np
import pytest

from fewrisk.export.builder import GraphBuilder
from fewrisk.runtime.decisions import Reason
from fewrisk.runtime.engine import open_session
from fewrisk.training.guards import Guards

THRESHOLD = np.float32(0.3)


def plain_rules(guards, row, risk):
    present = ~np.isnan(row)
    if np.isinf(row).any() or not present.any():
        return 0, Reason.INVALID_VALUE if present.any() else Reason.ALL_MISSING
    reasons = Reason.TOO_MANY_MISSING * int((~present).sum() > guards.most_missing)
    for value, profile in zip(row[present], np.array(guards.profiles)[present], strict=True):
        if profile.shares and value not in range(len(profile.shares)):
            reasons |= Reason.UNSEEN_CATEGORY
        if not profile.shares and not np.float32(profile.low) <= value <= np.float32(profile.high):
            reasons |= Reason.OUT_OF_RANGE
    return 2 if risk > THRESHOLD else 0 if reasons else 1, reasons


@pytest.mark.parametrize("levels", [1, 2, 3, 16, 17, 700])
def test_every_mix_of_faults_gets_its_decision_and_reasons(levels):
    random = np.random.default_rng(levels)
    training = np.column_stack(
        [
            random.integers(levels, size=500),
            random.integers(4, size=500),
            random.normal(1e4, 0.1, 500),
            random.lognormal(-7, 2, 500),
            random.poisson(1, 500),
        ]
    ).astype(np.float32)
    guards = Guards.fit(training, np.array([levels, 4, 0, 0, 0]))
    rows = np.tile(training, (8, 1))
    for column, profile in zip(rows.T, guards.profiles, strict=True):
        ends = np.float32([profile.low, profile.high])
        beyond = np.nextafter(ends, np.float32([-np.inf, np.inf])) + np.float32([-1e-30, 1e-30])
        odd = [*ends, *ends + np.array([-1, 1]), 0.5, 2.5, 0.99]
        odd = [*odd, *([] if profile.shares else beyond), 1e30, -3e38, 3e38, np.inf, -np.inf]
        column[:] = np.where(random.random(4000) < 0.15, random.choice(odd, 4000), column)
    rows[random.random(rows.shape) < random.random((4000, 1)) ** 4] = np.nan
    risks = np.full((5, 4000), 0.5, np.float32)
    risks[0] = random.choice([0.1, THRESHOLD, np.nextafter(THRESHOLD, np.float32(1))], 4000)

    graph = GraphBuilder()
    given = graph.input("values", [5, "N"]), graph.input("risks", [5, "N"])
    model = graph.finish({"score": (guards.decide(graph, *given, float(THRESHOLD)), ["N", 5])})
    (score,) = open_session(model.SerializeToString()).run(None, {"values": rows.T, "risks": risks})
    expected = np.array([plain_rules(guards, *pair) for pair in zip(rows, risks[0], strict=True)])
    assert len(set(expected[:, 1])) == 10
    np.testing.assert_array_equal(score[:, 3:], expected)
    np.testing.assert_array_equal(np.isnan(score[:, 0]), expected[:, 1] >= Reason.INVALID_VALUE)
