"""What the monitor makes of the model's score. The graph looks it up in a table of every case."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from fewrisk.runtime.decisions import DECISIONS, FIELDS, Decision, Reason
from fewrisk.runtime.events import STATUSES, Status
from fewrisk.signals.alarm import ABSENT, PRESENT, UNKNOWN
from fewrisk.signals.series import Series, joined

RELEASE = 0.8  # The share of its threshold under which the risk must fall to end an alarm.

_RISKS, _TIMES = ("none", "low", "between", "high"), ("trained", "early", "late")


class Verdict(NamedTuple):
    decision: Decision
    doubts: int  # Further reasons.
    status: Status
    high_risk: float  # The evidence for that alarm.


def judge(deaf: bool, time: str, decision: Decision, risk: str) -> Verdict:
    """`deaf` says that a signal is silent, and `risk` is beside the alarm's two thresholds."""
    doubts = deaf * Reason.STALE_VALUE + (time != "trained") * Reason.UNTRAINED_TIME
    # The risk of a patient whom the sensors no longer reach cannot end an alarm.
    is_well = risk == "low" and not deaf
    return Verdict(
        "unsure" if doubts and decision == "clear" else decision,
        doubts,
        "signal_lost" if deaf else "warming_up" if time == "early" else "scoring",
        PRESENT if risk == "high" else ABSENT if is_well else UNKNOWN,
    )


def look_up_verdict(
    score: Series, threshold: float, early_and_late: Series, deaf: Series | None
) -> tuple[Series, Series, Series]:
    """The score with the monitor's doubts, the status, and the evidence for a high risk."""
    choices = (False, True), _TIMES, DECISIONS, _RISKS
    table = []
    for case in product(*choices):
        verdict = judge(*case)
        change = DECISIONS.index(verdict.decision) - DECISIONS.index(case[2])
        shift = 0, 0, 0, change, verdict.doubts
        table.append([*shift, STATUSES.index(verdict.status), verdict.high_risk])

    # A choice's number is the count of the marks that its field has passed. NaN passes none.
    marks = {"risk": [-1, RELEASE * threshold, threshold], "decision": [0.5, 1.5]}
    fields = np.array([FIELDS.index(name) for name, own in marks.items() for _ in own])
    passed = score.taken(fields) > np.concatenate(list(marks.values()))
    by_deaf, by_time, by_decision = (prod(map(len, choices[at:])) for at in (1, 2, 3))
    steps = [1, 1, 1, by_decision, by_decision, by_time, 2 * by_time, by_deaf]
    flags = joined(passed.ones(), early_and_late, *filter(None, [deaf]))
    number = flags.op("MatMul", np.array(steps[: flags.length], float)).indices()

    found = score.graph.op("Gather", np.array(table, float), number.name)
    shifts, status, high_risk = Series(score.graph, found, len(table[0])).split(len(FIELDS), 1, 1)
    return score + shifts, status, high_risk
