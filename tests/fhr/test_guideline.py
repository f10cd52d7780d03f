"""What the monitor promises of textbook traces, whatever its model has learnt."""

import numpy as np
import pandas as pd
import pytest

from fewrisk.fhr.burden import with_false_alarms
from fewrisk.fhr.definition import Definition
from fewrisk.fhr.export import build_monitor
from fewrisk.fhr.step import AlarmRule
from fewrisk.fhr.table import tabulate
from fewrisk.recordings.outcome import Outcome
from fewrisk.runtime import FewriskError, Monitor
from fewrisk.runtime.model_file import ModelFile
from fewrisk.training import RiskClassifier
from tests.fhr.traces import MINUTE, fall, flat, lost, sinusoid, trace, with_pulse

# Minutes of normal trace first: after a reset, while warming up, and between two steps.
STARTS = (0, 3.1, 36.9)


@pytest.fixture(scope="module")
def watch(model):
    """The events of some parts that follow `before` normal minutes, from a model that is blind."""
    monitor = Monitor(ModelFile(build_monitor(model.retargeted(threshold=0.9999))))

    def watch(*parts, before=36):
        monitor.reset()
        monitor.push(*trace(before, seed=9))
        return monitor.push(*np.hstack(parts))

    watch.monitor = monitor
    return watch


def first(events, finding, priorities=("medium", "high")):
    """How many steps it took for this finding to lead the alarm."""
    return next(
        (n for n, e in enumerate(events, 1) if finding in e.findings and e.priority in priorities),
        np.inf,
    )


@pytest.mark.parametrize("before", STARTS)
@pytest.mark.parametrize("ramp", [0, 30])
@pytest.mark.parametrize("level", [45, 60, 70, 80, 90])
def test_a_collapse_sounds_within_four_minutes_and_ends_within_five(watch, level, ramp, before):
    events = watch(fall(4, level, ramp), trace(6), before=before)
    assert first(events, "bradycardia", ["high"]) <= 4
    assert events[3].category == "pathological"
    assert "clear" not in [event.decision for event in events[1:5]]
    assert events[8].priority != "high"


@pytest.mark.parametrize("first_step", [0.05, 0.25, 0.5])
@pytest.mark.parametrize(("ramp", "waver"), [(80, 0), (30, 11)])
def test_a_slow_or_wavering_fall_sounds_within_four_minutes(watch, ramp, waver, first_step):
    part = fall(4, 90, ramp)
    part[0] += waver * np.sin(np.arange(4 * MINUTE) / 25)
    assert first(watch(part, before=2 - first_step), "bradycardia", ["high"]) <= 4


@pytest.mark.parametrize(
    "part", [fall(2.3, 85, 0), fall(2.3, 85, 40), fall(4, 104, 60)], ids=["abrupt", "brief", "mild"]
)
def test_a_lesser_fall_raises_no_high_alarm(watch, part):
    minutes = part.shape[1] / MINUTE
    events = watch(part, trace(3), before=8 - minutes)  # A step comes just as it ends.
    assert "high" not in {event.priority for event in events}


def test_a_collapse_in_a_ragged_signal_sounds_too(watch):
    ragged = fall(4, 70)
    ragged[0, np.arange(4 * MINUTE) % 120 < 35] = 0
    assert first(watch(ragged), "bradycardia", ["high"]) <= 4


def test_a_collapse_is_not_normal_while_its_alarm_is_still_to_come(watch):
    (event,) = watch(fall(1, 85, 0))
    assert (event.category, event.findings) == ("suspicious", ())


def test_spikes_do_not_put_off_the_alarm_of_a_deep_collapse(watch):
    spiky = fall(4, 60)
    spiky[0, np.arange(4 * MINUTE) % 400 > 340] += 50
    assert first(watch(spiky), "bradycardia", ["high"]) <= 4


def test_only_a_settled_lower_rate_becomes_the_baseline(watch):
    swinging = trace(25, 108, reactive=False)
    swinging[0] += 16 * np.sign(np.sin(np.arange(25 * MINUTE) / 80) - 0.4)
    events = watch(trace(10, 150), swinging, before=0)
    assert events[-1].measures["baseline"] == pytest.approx(150, abs=5)
    assert all("prolonged_deceleration" in e.findings and e.alarm for e in events[16:])
    settled = watch(trace(10, 150), trace(25, 118), before=0)[-1]
    assert (settled.measures["baseline"], settled.alarm) == (pytest.approx(118, abs=3), False)


@pytest.mark.parametrize("before", [36, 36.25, 36.5, 36.75])
def test_a_deceleration_of_under_six_minutes_cannot_slip_between_steps(watch, before):
    assert first(watch(fall(5.5, 112, 0), trace(3), before=before), "prolonged_deceleration") <= 6


@pytest.mark.parametrize(
    ("level", "spread", "category"),
    [(140, 5, "suspicious"), (156, 5, "pathological"), (140, 2.5, "pathological")],
)
def test_the_same_decelerations_weigh_more_beside_a_sign_of_strain(watch, level, spread, category):
    part = trace(30, level, spread, reactive=False, dip=50, lag=0)
    event = watch(part, before=0)[-1]
    assert (event.category, event.alarm) == (category, False)


@pytest.mark.parametrize("level", [45, 70, 90])
def test_the_baseline_does_not_follow_a_collapse_and_every_alarm_ends(watch, level):
    events = watch(fall(45, level), trace(45))
    assert [e.measures["baseline"] for e in events] == pytest.approx([140] * 90, abs=5)
    assert {event.priority for event in events[3:45]} == {"high"}
    assert {event.priority for event in events[84:]} == {"none"}


@pytest.mark.parametrize("minutes", [2, 5])
def test_a_fall_followed_by_signal_loss_keeps_its_alarm(watch, minutes):
    events = watch(fall(minutes, 60), lost(45))
    assert {(e.priority, e.status) for e in events[5:]} == {("high", "signal_lost")}
    assert events[-1].technical == ("signal_lost",)


@pytest.mark.parametrize("before", STARTS)
def test_a_halved_rate_for_a_minute_raises_no_alarm(watch, before):
    halved = trace(1) * [[0.5], [1], [1]]
    assert not any(event.alarm for event in watch(halved, trace(8), before=before))


@pytest.mark.parametrize("before", STARTS)
@pytest.mark.parametrize(
    ("part", "finding", "soonest", "latest"),
    [
        (trace(15, 95), "bradycardia", 2, 15),
        (trace(15, 200), "tachycardia", 8, 15),
        (trace(15, 235), "tachycardia", 8, 15),
        (sinusoid(35, 3, 5), "sinusoidal_pattern", 25, 35),
        (sinusoid(35, 5, 30), "sinusoidal_pattern", 25, 35),
        (flat(35, dip=8), "late_decelerations_with_flat_trace", 15, 30),
        (flat(35, dip=8, every=125), "late_decelerations_with_flat_trace", 15, 30),
        (flat(35, dip=25, every=150), "late_decelerations_with_flat_trace", 15, 30),
        (trace(36, dip=22, reactive=False), "late_decelerations", 25, 36),
        (flat(55), "reduced_variability", 45, 55),
        (trace(35, spread=13, reactive=False), "increased_variability", 25, 35),
    ],
)
def test_each_pattern_alarms_in_time_and_ends(watch, part, finding, soonest, latest, before):
    events = watch(part, trace(40 * (before > 30)), before=before)
    assert soonest <= first(events, finding) <= latest
    assert events[latest - 1].category == "pathological"
    assert "clear" not in [event.decision for event in events[15:latest]]
    assert before < 30 or events[-1].priority == "none"


@pytest.mark.parametrize(
    ("part", "finding", "category"),
    [
        (trace(20, 106, 2.5), "bradycardia", "suspicious"),
        (trace(20, 168, reactive=False), "tachycardia", "suspicious"),
        (flat(35), "reduced_variability", "suspicious"),
        (trace(35, dip=35, lag=0), "decelerations", "suspicious"),
        (trace(25, every=95), "tachysystole", "normal"),
    ],
)
def test_a_milder_finding_is_shown_in_silence(watch, part, finding, category):
    event = watch(part, before=0)[-1]
    assert (event.findings, event.priority, event.category) == ((finding,), "low", category)
    assert (event.alarm, event.sounding) == (False, False)


def test_a_level_fall_that_stays_over_100_is_a_prolonged_deceleration(watch):
    events = watch(fall(7, 112))
    assert first(events, "prolonged_deceleration", ["low"]) == 4
    assert first(events, "prolonged_deceleration") == 5


def test_a_quick_fall_with_a_slow_return_is_late_and_a_sharp_or_early_dip_is_not(watch):
    def late(start, knots):
        part = trace(30, spread=2.5, reactive=False)
        part[0] -= np.interp(np.arange(30 * MINUTE) / 4 % 180 - start, knots, [0, 30, 30, 0])
        return "late_decelerations" in watch(part)[-1].findings

    assert late(35, [0, 10, 15, 70])
    assert late(35, [0, 45, 50, 60])
    assert not late(45, [0, 8, 22, 30])
    assert not late(0, [0, 38, 42, 80])


def test_deep_decelerations_out_of_the_features_range_count(watch):
    part = trace(30)
    part[0, np.arange(30 * MINUTE) % 720 < 240] = 44
    assert first(watch(part), "severe_decelerations") < 15


@pytest.mark.parametrize("level", [120, 140, 152])
def test_a_normal_trace_is_normal_for_hours_and_is_measured(watch, level):
    events = watch(trace(240, level, seed=level), before=0)
    assert {(e.priority, e.technical) for e in events} == {("none", ())}
    assert {event.category for event in events[:7]} == {None}
    assert {event.category for event in events[10:]} == {"normal"}
    assert events[-1].measures == {
        "baseline": pytest.approx(level, abs=2),
        "variability": pytest.approx(10, abs=3),
        "short_term_variation": pytest.approx(7, abs=3),
        "decelerations": 0,
        "deceleration_load": pytest.approx(0, abs=0.05),
        "contractions": pytest.approx(3.5, abs=0.5),
        "signal_quality": 1,
    }


def test_a_rhythmic_trace_ends_a_sinusoids_alarm(watch):
    rhythmic = sinusoid(15, 3, 8)
    rhythmic[0] += 2 * np.sin(2 * np.pi * np.arange(15 * MINUTE) / 4 / 53)
    events = watch(sinusoid(35), rhythmic)
    assert (events[34].alarm, events[-1].findings) == (True, ())


def test_a_stuck_or_sparse_signal_is_never_clear(watch):
    stuck, sparse = trace(40), trace(40)
    stuck[0], sparse[0, np.arange(40 * MINUTE) % MINUTE >= 12] = 141, 0
    for part, fault in ((stuck, "signal_stuck"), (sparse, "signal_lost")):
        events = watch(part)
        assert "clear" not in {event.decision for event in events}
        assert "signal_not_trusted" in events[0].reasons
        assert (fault in events[-1].technical, events[-1].technical_sounding) == (True, True)


def test_the_mothers_pulse_in_the_fetal_channel_is_doubted(watch):
    own, hers = trace(10), trace(10, 128, seed=1)
    events = watch(with_pulse(own, 85), with_pulse(hers, hers[0] + 1), with_pulse(own, 85))
    doubted = [n for n, event in enumerate(events) if event.status == "signal_doubtful"]
    assert doubted == list(range(10, 21))
    assert {(events[n].decision, events[n].alarm) for n in doubted} == {("unsure", False)}
    assert events[15].technical == ("signal_doubtful",)


def test_without_her_pulse_a_break_to_a_lower_rate_is_doubted(watch):
    lower = trace(4, 103, 2, reactive=False)
    assert watch(lost(0.5), lower)[-1].status == "signal_doubtful"
    assert watch(lost(0.5), with_pulse(lower, 80))[-1].status == "scoring"
    assert watch(fall(4, 103, 60))[-1].status == "scoring"


def test_doubt_neither_hides_a_bradycardia_nor_ends_one(watch):
    slow, hers = fall(5, 75), trace(10, 125)
    events = watch(with_pulse(slow, slow[0]), with_pulse(hers, hers[0]))
    assert {(e.status, e.priority, e.findings[0]) for e in events[2:]} == {
        ("signal_doubtful", "high", "bradycardia")
    }


def test_an_acknowledged_alarm_sounds_again_when_it_worsens(watch):
    assert watch(trace(14, 200))[-1].sounding
    watch.monitor.acknowledge()
    assert (watch.monitor.alarm, watch.monitor.sounding) == (True, False)
    events = watch.monitor.push(*np.hstack([trace(2, 200), fall(3, 60, 0)]))
    assert [event.sounding for event in events[:2]] == [False, False]
    assert (events[-1].priority, events[-1].sounding) == ("high", True)
    assert "alarm_worsened" in events[-1].changes


def test_the_models_alarm_takes_its_count_of_alerts_and_of_calm_scores(model, labour):
    monitor = Monitor(ModelFile(build_monitor(model, AlarmRule(raise_after=4, clear_after=7))))
    events = monitor.push(*labour)
    over = [event.risk is not None and event.risk > model.threshold_ for event in events]
    standing = np.flatnonzero(["high_risk" in event.findings for event in events])
    assert over[standing[0] - 4 : standing[0] + 1] == [False] + [True] * 4
    assert over[standing[-1] - 6 : standing[-1] + 2] == [True] + [False] * 7


def test_a_rule_that_could_not_work_is_refused():
    with pytest.raises(FewriskError, match="--clear-after must be 1 to 1000, not 0"):
        AlarmRule(clear_after=0)


def test_a_model_that_saw_only_decelerations_calls_a_quiet_trace_clear(study):
    features, outcome = study
    decelerating = features.filter(like="deceleration_depth").min(axis=1) > 0
    model = RiskClassifier(random_state=0).fit(features[decelerating], outcome[decelerating])
    event = Monitor(ModelFile(build_monitor(model))).push(*trace(31))[-1]
    assert (event.decision, event.reasons) == ("clear", ())


def test_a_model_of_real_labours_calls_a_normal_trace_clear(data_dir):
    table = tabulate([data_dir / "ctu-uhb"], Definition(), Outcome.parse("pH<=7.05"))
    features = pd.DataFrame(table.rows).drop(columns="record")
    outcome = features.pop("outcome").astype(int)
    model = RiskClassifier(random_state=0).fit(features, outcome)
    monitor = Monitor(ModelFile(build_monitor(with_false_alarms(model))))
    for channels in (1, 2):
        monitor.reset()
        events = monitor.push(*trace(720)[:channels])
        assert {event.priority for event in events} == {"none"}
        assert np.mean([event.decision == "clear" for event in events[29:]]) > 0.9
