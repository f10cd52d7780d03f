"""One step of the monitor: values, the time and the state in; a score and the next state out.

onnxruntime's time goes on the number of nodes and hardly on their size. So all that is known of
a patient lies in one vector, and every limit is checked on it at once.
"""

from collections.abc import Sequence
from math import inf

import numpy as np
import onnx

from fewrisk.export.builder import GraphBuilder
from fewrisk.export.score_graph import add_score
from fewrisk.runtime.column import Column
from fewrisk.runtime.decisions import DECISIONS, FIELDS, Reason
from fewrisk.runtime.vitals_limits import BAD_TIME, BAD_VALUE, LONGEST_STAY, valid_bounds
from fewrisk.signals.alarm import advance_alarms
from fewrisk.signals.series import Series, joined
from fewrisk.tables.chart_columns import HOURS, NEARLY, column_name
from fewrisk.vitals.design import Design
from fewrisk.vitals.features import Memory, memory_lengths, observe, summarise
from fewrisk.vitals.verdict import look_up_verdict

_NO_SCORE = np.array([np.nan, np.nan, np.nan, DECISIONS.index("unsure"), Reason.INVALID_VALUE])

Limit = tuple[str, float, float]  # The name of a fact, and its least and greatest value.


class _Facts:
    """What is known after a step, by the names of the training table's columns and a few more."""

    def __init__(
        self, signals: Sequence[str], by_signal: dict[str, Series], single: dict[str, Series]
    ) -> None:
        self._names = [column_name(name, key) for key in by_signal for name in signals] + [*single]
        self._values = joined(*by_signal.values(), *single.values())

    def __getitem__(self, names: Sequence[str]) -> Series:
        return self._values.taken(np.array([self._names.index(name) for name in names]))

    def outside(self, groups: dict[str, list[Limit]]) -> dict[str, Series]:
        """For each group that has limits, 1 where one is broken and else 0. NaN breaks none."""
        groups = {key: limits for key, limits in groups.items() if limits}
        names, lows, highs = zip(*(each for own in groups.values() for each in own), strict=True)
        values = self[names]
        broken = (values < np.array(lows, float)) | (values > np.array(highs, float))
        return dict(zip(groups, broken.ones().split(*map(len, groups.values())), strict=True))


def monitor_graph(design: Design) -> onnx.ModelProto:
    graph, width = GraphBuilder(), len(design.signals)
    values, seconds, state = (
        Series(graph, graph.input(name, ["N", length]), length)
        for name, length in (("values", width), ("seconds", 1), ("state", design.state_size))
    )
    alarms, clock, *kept = state.split(design.clock_at, 1, *memory_lengths(width))
    hour, elapsed = seconds / 3600.0, seconds - clock
    memory = observe(Memory(*kept), values, _arrived(design.signals, values), hour)
    # A signal that has never been charted has waited since admission.
    pace = {"seen": memory.seen, "waited": hour - memory.last_hour}
    times = {"seconds": seconds, "elapsed": elapsed, "timeless": elapsed.op("IsNaN").ones()}
    facts = _Facts(design.names, summarise(memory, hour) | pace, {HOURS: hour, **times})
    row = facts[design.model.schema.names]
    score = Series(graph, add_score(graph, design.model, row.name), len(FIELDS))

    faults = _faults(design)
    broken = facts.outside({"faults": list(faults), **_limits(design)})
    fault = (broken["faults"] * np.array(list(faults.values()), float)).highest()
    silent = None
    if design.charting.watches:
        silent = broken["stale"].op("Min", broken["missed"], broken["uncovered"])
    score, status, high_risk = look_up_verdict(
        score, design.alarm_threshold, broken["hours"], silent and silent.highest()
    )
    seen = joined(high_risk, *filter(None, (broken.get("values"), silent)))
    alarms = advance_alarms(design.causes, seen, alarms, elapsed)

    refused = fault > 0.0
    outputs = {
        "score": refused.choose(_NO_SCORE, score),
        "status": joined(status, fault),
        "next_state": refused.choose(state, joined(alarms, seconds, *memory)),
    }
    return graph.finish({key: (value.name, ["N", value.length]) for key, value in outputs.items()})


def _arrived(signals: Sequence[Column], values: Series) -> Series:
    """Which values are neither NaN nor a code for a gap."""
    arrived = values.equals(values)
    # Each signal's codes are distinct, so `Xor` takes a value out at most once.
    codes = [() if s.categories else np.unique(np.float32(s.missing_codes)) for s in signals]
    for at in range(max(map(len, codes))):
        code = np.array([own[at] if at < len(own) else np.nan for own in codes])
        arrived = arrived.op("Xor", values.equals(code))
    return arrived


def _faults(design: Design) -> dict[Limit, int]:
    """The limits beyond which a step is refused, and the code of each."""
    values = [(column_name(s.name, "last"), *valid_bounds(s.valid)) for s in design.signals]
    times = [("elapsed", 0, inf), ("seconds", 0, LONGEST_STAY), ("timeless", 0, 0)]
    return dict.fromkeys(values, BAD_VALUE) | dict.fromkeys(times, BAD_TIME)


def _limits(design: Design) -> dict[str, list[Limit]]:
    """A signal is silent if it is stale, and missed, and not covered by a stand-in."""
    charting, watches = design.charting, design.charting.watches

    def fresh(signal: str, hours: float) -> Limit:
        return column_name(signal, "waited"), -inf, hours

    return {
        "hours": [
            (HOURS, NEARLY * charting.first_hour, inf),
            (HOURS, -inf, charting.last_hour / NEARLY),
        ],
        # A value counts until another replaces it, however old it is.
        "values": [(column_name(name, "last"), *ends) for _, name, ends in design.value_limits],
        "stale": [fresh(w.signal, w.stale_hours) for w in watches],
        "missed": [(column_name(w.signal, "seen"), -inf, 0.5 - w.expected) for w in watches],
        "uncovered": [
            fresh(w.stand_in or w.signal, w.stand_in_stale_hours or w.stale_hours) for w in watches
        ],
    }
