"""One step of the fetal monitor: the guideline beside the model, the alarms and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewrisk.export.builder import GraphBuilder
from fewrisk.fhr.definition import EPOCH_SECONDS, EPOCHS_A_MINUTE, Definition
from fewrisk.fhr.features import Analysis, analyse
from fewrisk.fhr.guideline import Finding, Reading, read_heart_rate, tachysystole
from fewrisk.fhr.measures import COLLAPSE_BPM, Measures, last, take_measures
from fewrisk.fhr.quality import DOUBT_MINUTES, Quality, judge_quality
from fewrisk.recordings.recording import HIGHEST_BPM, SAMPLE_RATE
from fewrisk.runtime.alarms import AlarmLayout, Cause
from fewrisk.runtime.decisions import DECISIONS, FIELDS, Reason
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.events import CATEGORIES, STATUSES
from fewrisk.runtime.monitor import MEMORY, RISK_FINDING
from fewrisk.signals.alarm import UNKNOWN, advance_alarms
from fewrisk.signals.logic import decided
from fewrisk.signals.series import Series, gathered, joined, row, stack

_WARMING_UP, _LOST, _SCORING, _DOUBTFUL = map(float, range(len(STATUSES)))
_UNSURE, _CLEAR, _ALERT = map(float, range(len(DECISIONS)))
_UNJUDGED, _NORMAL, _SUSPICIOUS, _PATHOLOGICAL = map(float, range(len(CATEGORIES)))
_LEAST_NORMAL_MINUTES = 8  # Of signal, before a trace may be called normal.


@dataclass(frozen=True)
class AlarmRule:
    """The model's alarm: `raise_after` alerts raise it, and `clear_after` calm scores end it."""

    interval: int = 60  # Seconds.
    raise_after: int = 3
    clear_after: int = 5
    least_signal: float = 0.25  # The share of a window that a score needs.

    def __post_init__(self) -> None:
        limits = {
            "--interval": (self.interval, 300),
            "--raise-after": (self.raise_after, 1000),
            "--clear-after": (self.clear_after, 1000),
        }
        for option, (value, most) in limits.items():
            if not 1 <= value <= most:
                raise FewriskError(f"{option} must be 1 to {most}, not {value}")

    @property
    def pulse_samples(self) -> int:
        return max(60 * DOUBT_MINUTES, self.interval) * SAMPLE_RATE

    @property
    def cause(self) -> Cause:
        rise, fall = (float((n - 1) * self.interval) for n in (self.raise_after, self.clear_after))
        return Cause(RISK_FINDING, "medium", raise_after=rise, clear_after=fall)


@dataclass(frozen=True)
class Step:
    outputs: dict[str, list[Series]]  # Each output's columns.
    causes: list[Cause]
    measures: list[str]


def add_step(
    graph: GraphBuilder,
    score_of: Callable[[str], str],
    used: list[str],
    definition: Definition,
    rule: AlarmRule,
) -> Step:
    """`score_of` adds the model, from a matrix of the `used` features to its score."""
    window = graph.input("window", ["N", 2, definition.samples])
    pulse = row(graph, graph.input("pulse", ["N", rule.pulse_samples]), rule.pulse_samples)
    seconds, earlier_baseline, earlier_status = _remembered(graph, definition)

    found = analyse(graph, window, definition)
    seconds = _seconds_filled(found.trace.valid, seconds, rule)
    measures = take_measures(window, found, definition, earlier_baseline, seconds)
    was_doubtful = earlier_status > _DOUBTFUL - 0.5
    quality = judge_quality(measures, found.trace, pulse, was_doubtful)
    statuses, scored = _statuses(found, measures, quality, seconds, rule)

    # With no score to give, the model sees only gaps, to which it answers `unsure` and NaN.
    features = scored.choose(gathered([found.features[name] for name in used]), np.nan)
    score = row(graph, score_of(stack(graph, [features])), len(FIELDS))
    risks, decision, reasons = score.split(len(FIELDS) - 2, 1, 1)
    alert = decision > _ALERT - 0.5

    reading = read_heart_rate(measures, found, definition)
    patient = [*reading.findings, Finding(rule.cause, alert, scored & ~alert)]
    findings = [*patient, tachysystole(found), *_faults(quality, statuses[_LOST])]
    causes = [finding.cause for finding in findings]
    floors = _least_categories(reading, measures, quality)
    # The rules so far are masks. Here they become 0s and 1s, all at once.
    present, not_absent, unheard, untrusted, is_status, is_floor = decided(
        [finding.present for finding in findings],
        [~finding.absent for finding in findings],
        [~quality.heard],
        [~quality.trusted],
        statuses.values(),
        floors.values(),
    )
    seen = _evidence(present, not_absent, unheard, len(patient))
    layout = AlarmLayout(len(causes))
    size = layout.size + len(MEMORY)
    state = row(graph, graph.input("state", ["N", size]), size)
    alarms = advance_alarms(causes, seen, state, float(rule.interval))

    status = (is_status * np.array([*statuses])).highest()
    standing = alarms.part(layout.standing.start, layout.standing.stop)
    category = _category(reading, standing, present, is_floor * np.array([*floors]))
    in_alarm = alarms.at(layout.priority) > 1.5
    verdict = _verdict(decision, reasons, category, measures.falling | in_alarm, untrusted, scored)
    outputs = {
        "score": [risks, *verdict],
        "status": [status],
        "category": [category],
        "measures": [gathered(list(measures.shown.values()))],
        "next_state": [alarms, seconds, measures.baseline, status],
    }
    return Step(outputs, causes, list(measures.shown))


def _remembered(graph: GraphBuilder, definition: Definition) -> list[Series]:
    """The `MEMORY` at the end of the caller's state, with 0 for a value that has been spoilt."""
    places = [np.arange(-len(MEMORY), 0)]
    stored = Series(graph, graph.op("Gather", "state", places, axis=1), len(MEMORY))
    most = np.array([60 * definition.minutes, HIGHEST_BPM, _DOUBTFUL])
    kept = ((stored > 0.0) & (stored < most + 1)).choose(stored, 0.0)
    return [kept.at(place) for place in range(len(MEMORY))]


def _seconds_filled(valid: Series, earlier: Series, rule: AlarmRule) -> Series:
    """The seconds of this patient that the window now spans."""
    span = valid.length * EPOCH_SECONDS
    seconds = earlier + rule.interval
    # Signal from before the state began means that the caller brought a filled window.
    age = np.arange(valid.length)[::-1] * EPOCH_SECONDS
    return ((valid * age).highest() > seconds).choose(span, seconds.at_most(span))


def _statuses(
    found: Analysis, measures: Measures, quality: Quality, seconds: Series, rule: AlarmRule
) -> tuple[dict[float, Series], Series]:
    """When each status but the warm-up holds, and whether the model has enough to score."""
    epochs = found.trace.valid.length

    def enough(valid: Series) -> Series:
        return valid.total() > rule.least_signal * epochs

    warm = seconds > epochs * EPOCH_SECONDS - 0.5
    filled = enough(measures.trace.valid)
    statuses = {
        _LOST: quality.lost | (warm & ~filled & ~quality.doubtful),
        _SCORING: warm & filled & ~quality.lost,
        _DOUBTFUL: quality.doubtful,  # As the highest code, it prevails over scoring.
    }
    return statuses, warm & enough(found.trace.valid) & ~quality.lost


def _faults(quality: Quality, lost: Series) -> list[Finding]:
    faults = {
        Cause("signal_lost", "medium", 60.0, technical=True): lost,
        Cause("signal_doubtful", "medium", 120.0, technical=True): quality.doubtful,
        Cause("signal_stuck", "medium", 60.0, technical=True): quality.stuck,
        Cause("signal_poor", "low", technical=True): quality.poor & ~lost,
    }
    return [Finding(cause, present, ~present) for cause, present in faults.items()]


def _evidence(present: Series, not_absent: Series, unheard: Series, of_heart: int) -> Series:
    """A lost, stuck or doubtful heart rate can raise its own alarms, but never end one.

    Those are the first `of_heart` causes.
    """
    held = unheard * (np.arange(present.length) < of_heart).astype(float)
    return present.at_least(not_absent.at_least(held) * UNKNOWN)


def _least_categories(
    reading: Reading, measures: Measures, quality: Quality
) -> dict[float, Series]:
    """When the trace has at least each category, whatever its findings."""
    long_enough = last(measures.trace.valid, 30).total() > _LEAST_NORMAL_MINUTES * EPOCHS_A_MINUTE
    return {
        _NORMAL: long_enough & ~(quality.lost | quality.doubtful | quality.stuck),
        _SUSPICIOUS: measures.lately.under(COLLAPSE_BPM, 1) > 0.9,
        _PATHOLOGICAL: reading.heavy_decelerations,
    }


def _category(reading: Reading, standing: Series, present: Series, floors: Series) -> Series:
    """A finding that has yet to last long enough already keeps a trace from being normal."""
    codes = [_PATHOLOGICAL if each.cause.audible else _SUSPICIOUS for each in reading.findings]
    by_cause = np.pad(codes, (0, standing.length - len(codes)))
    return joined(standing * by_cause, present * by_cause.clip(max=_SUSPICIOUS), floors).highest()


def _verdict(
    decision: Series,
    reasons: Series,
    category: Series,
    worrying: Series,
    untrusted: Series,
    scored: Series,
) -> list[Series]:
    """`clear` needs a normal trace, a trusted signal and a low risk. No doubt ends an alert."""
    abnormal = category.over(_NORMAL).at_least(worrying.ones())
    untrusted = untrusted.at_least(category.under(_NORMAL))
    doubts = abnormal * Reason.TRACE_NOT_NORMAL + untrusted * Reason.SIGNAL_NOT_TRUSTED
    # `unsure` is 0, and `alert` the highest code.
    alert = decision.over(_CLEAR).at_least(category.over(_SUSPICIOUS).only(scored))
    return [(decision * doubts.under(0.5)).at_least(alert * _ALERT), reasons + doubts]
