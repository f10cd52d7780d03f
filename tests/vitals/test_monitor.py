"""The exported monitor, as a bedside host uses it."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from fewrisk.runtime import FewriskError, Scorer, VitalsMonitor
from fewrisk.runtime.events import Event
from fewrisk.training import RiskClassifier
from tests.vitals.ward import ADMISSION, WELL, features, fewrisk, stay_well, ward

HOUR = 3600
ILL = {"HR": 122.0, "SBP": 90.0, "RespRate": 27.0, "SpO2": 90.0, "Temp": 38.2, "Lactate": 4.4}


def test_a_streamed_patient_gets_the_risk_of_the_tables_row(trained, monitor, tmp_path):
    """Raw rows go in one at a time, with corrections at the same time and idle pushes between."""
    chart, _ = ward(6, seed=1)
    slips = chart[chart.name == "SBP"][::5].assign(value=12.0)
    chart = pd.concat([slips, chart])
    at = [0.5, 7, 30.25, 60]
    options = [part for hour in at for part in ("--at", hour)]
    table = features(tmp_path, chart, *options, "--dictionary", trained / "signals.toml")
    expected = RiskClassifier.load(trained / "ward.fewrisk").predict_proba(table)[:, 1]
    risks = []
    for _, stay in chart.groupby("stay"):
        monitor.reset()
        idle = pd.DataFrame({"hours": [*at, *np.arange(0.1, 60, 2.3)], "name": ""})
        for row in pd.concat([stay, idle]).sort_values("hours", kind="stable").itertuples():
            event = monitor.push(round(HOUR * row.hours), {row.name: row.value} if row.name else {})
            if row.hours in at and not row.name:
                risks.append(event.risk)
    np.testing.assert_allclose(risks, expected, rtol=0, atol=1e-5)
    assert np.ptp(expected) > 0.3


def test_a_well_patient_is_clear(monitor):
    event = stay_well(monitor)
    assert (event.decision, event.status, event.priority) == ("clear", "scoring", "none")
    assert event.measures == {**WELL, "Age": 50, "Lactate": 1.3, "GCS": 15}
    assert event == Event(**{each.name: getattr(event, each.name) for each in fields(Event)})


def test_a_feed_far_denser_than_the_chart_is_no_reason_for_doubt(monitor):
    monitor.push(0, ADMISSION)
    assert [monitor.push(at, WELL) for at in range(0, 24 * HOUR, 60)][-1].decision == "clear"


def test_a_critical_value_alarms_at_once_and_a_second_sounds_again(monitor):
    stay_well(monitor)
    event = monitor.push(12 * HOUR + 1, {"HR": 39})
    assert (event.decision, event.priority, event.findings[0]) == ("alert", "high", "critical_HR")
    assert event.changes == ("alarm_raised",)
    assert event.sounding
    monitor.acknowledge()
    event = monitor.push(12 * HOUR + 2, {})
    assert (event.alarm, event.sounding) == (True, False)
    event = monitor.push(12 * HOUR + 3, {"SpO2": 84})
    assert (event.sounding, event.changes) == (True, ("alarm_worsened",))
    assert monitor.push(40 * HOUR, {}).priority == "high"  # Silence ends no alarm.
    assert monitor.push(40 * HOUR, WELL).priority != "high"


@pytest.mark.parametrize(("first", "then"), [(20, 200), (200, 20)])
def test_a_jump_to_the_other_critical_extreme_sounds_again(monitor, first, then):
    monitor.push(0, {"HR": first})
    monitor.acknowledge()
    assert not monitor.push(1, {"HR": first}).sounding
    event = monitor.push(2, {"HR": then})
    assert (event.sounding, event.changes) == (True, ("alarm_worsened",))
    assert event.findings.count("critical_HR") == 1


def test_a_critical_value_alarms_as_the_very_first_push(monitor):
    assert monitor.push(0, {"HR": 20.0}).priority == "high"


@pytest.mark.parametrize(
    ("name", "value"),
    [("Temp", 45), ("Temp", 28), ("SBP", 40), ("RespRate", 3), ("RespRate", 0), ("Lactate", 15)],
)
def test_a_lethal_value_is_never_clear_with_no_limit_stated(monitor, name, value):
    stay_well(monitor)
    others = {other: usual for other, usual in WELL.items() if other != name}
    events = [monitor.push(12 * HOUR + 1, {name: value})]
    events += [monitor.push(hour * HOUR, others) for hour in range(13, 48)]
    assert all(e.decision != "clear" and f"unusual_{name}" in e.findings for e in events)


def test_a_dangerous_value_is_never_clear_though_many_survivors_had_it(trained, monitor):
    model = RiskClassifier.load(trained / "ward.fewrisk").model_.frozen
    assert model.safeguards.profiles[model.schema.names.index("GCS.last")].low <= 3
    stay_well(monitor)
    event = monitor.push(12 * HOUR + 1, {"GCS": 3})
    assert event.decision != "clear"
    assert ("out_of_range" in event.reasons, event.findings) == (True, ("unusual_GCS",))


def test_a_high_risk_alarms_once_it_lasts_and_ends_only_when_seen_to(monitor):
    stay_well(monitor)
    events = [monitor.push(12 * HOUR + 600 * step, ILL) for step in range(1, 60)]
    over = next(e for e in events if e.risk > monitor.metadata["vitals"]["alarm_threshold"])
    raised = next(event for event in events if event.alarm)
    assert (raised.seconds - over.seconds, raised.findings[0]) == (1200, "high_risk")
    better = {**WELL, "Lactate": 1.2}
    del better["SpO2"]
    assert monitor.push(27 * HOUR, {**ILL, "SpO2": None}).technical == ("silent_SpO2",)
    saved = monitor.save()
    assert [monitor.push(hour * HOUR, better) for hour in range(28, 52)][-1].alarm
    monitor.restore(saved)
    assert not [monitor.push(hour * HOUR, WELL | better) for hour in range(28, 52)][-1].alarm


@pytest.mark.parametrize(("name", "soonest", "latest"), [("HR", 3, 5), ("Temp", 12, 18)])
def test_a_silent_sensor_is_unsure_at_its_own_pace(monitor, name, soonest, latest):
    stay_well(monitor)
    others = {other: usual for other, usual in WELL.items() if other != name}
    events = [monitor.push(hour * HOUR, others) for hour in range(13, 32)]
    first = next(event for event in events if event.technical)
    assert soonest <= first.seconds / HOUR - 12 <= latest
    assert (first.technical, first.status) == ((f"silent_{name}",), "signal_lost")
    assert (first.technical_sounding, first.alarm) == (True, False)
    assert first.decision == "unsure"
    assert "stale_value" in first.reasons
    assert not monitor.push(32 * HOUR, WELL).technical


def test_a_sensor_that_was_never_attached_is_missed(monitor):
    monitor.push(0, ADMISSION)
    assert "silent_SpO2" in monitor.push(5 * HOUR, {**WELL, "SpO2": None}).technical


def test_a_required_value_is_needed(monitor):
    monitor.push(0, {**ADMISSION, "Age": np.nan})
    event = [monitor.push(hour * HOUR, WELL) for hour in range(13)][-1]
    assert event.decision != "clear"
    assert "missing_input" in event.reasons


def test_a_signal_that_a_source_requires_is_watched_at_the_next_site(trained, tmp_path):
    table = pd.read_csv(trained / "f.csv")
    outcome, groups = table.pop("outcome"), table.pop("patient")
    stated = {"columns": {"Lactate.last": {"required": True}}}
    source = RiskClassifier(method="gp-ensemble", dictionary=stated)
    source.fit(table[:400], outcome[:400], groups[:400]).save(tmp_path / "source")
    adapted = RiskClassifier(method="gp-ensemble", start_from=tmp_path / "source")
    adapted.fit(table[400:], outcome[400:], groups[400:])
    plain = RiskClassifier.load(trained / "ward.fewrisk")
    watched = [
        {w.signal for w in m.model_.record.charting.watches} for m in (plain, source, adapted)
    ]
    assert ["Lactate" in signals for signals in watched] == [False, True, True]


def test_outside_the_hours_of_training_nobody_is_clear_and_alarms_go_on(monitor):
    first = stay_well(monitor, 0)
    assert (first.status, "untrained_time" in first.reasons) == ("warming_up", True)
    assert "untrained_time" not in stay_well(monitor, 48).reasons
    late = stay_well(monitor, 24 * 30)
    assert (late.decision, "untrained_time" in late.reasons) == ("unsure", True)
    assert [monitor.push((720 + hour) * HOUR, ILL) for hour in range(1, 24)][-1].alarm


@pytest.mark.parametrize(
    ("hours", "values", "message"),
    [
        (13, {"SBP": 99.0, "Pulse": 80.0}, "no signal named 'Pulse'"),
        (13, {"SBP": 99.0, "HR": 400.0}, "'HR' must be a number from 0 to 350, not '400.0'"),
        (13, {"HR": 999.0, "Temp": "warm"}, "'Temp' must be a number"),
        (13, {"Temp": np.inf}, "'Temp' must be a number"),
        (13, {"Temp": 1e300}, "'Temp' must be a number"),
        (13, {"Temp": 10**400}, "'Temp' must be a number"),
        (13, {"Temp": [37.0]}, "'Temp' must be a number"),
        (13, {"HR": 80.0, "hr": 20.0}, "twice"),
        (13, [("HR", 80.0)], "a mapping"),
        (11, {"HR": 80.0}, "cannot run backwards"),
        (np.nan, {}, "seconds count from admission"),
        (500_000, {}, "seconds count from admission"),
    ],
)
def test_a_refused_push_leaves_the_state_whole(monitor, hours, values, message):
    stay_well(monitor)
    before = monitor.save()
    with pytest.raises(FewriskError, match=message):
        monitor.push(hours * HOUR, values)
    assert (monitor.save(), monitor.latest) == (before, None)
    event = monitor.push(12 * HOUR, {})
    assert (event.decision, event.changes) == ("clear", ())


def test_other_spellings_gaps_and_unused_signals(monitor):
    stay_well(monitor)
    event = monitor.push(13 * HOUR, {"hr": "82", "SBP": np.nan, "Bed": 4, "Unit": "Surgical"})
    assert (event.measures["HR"], event.measures["SBP"], event.decision) == (82, 124, "clear")
    assert monitor.push(13 * HOUR, {"HR": 999}).measures["HR"] == 82
    assert "unseen_category" in monitor.push(13 * HOUR, {"Unit": "burns"}).reasons


def test_a_restored_monitor_goes_on_as_the_first_would(trained, monitor):
    stay_well(monitor)
    monitor.push(13 * HOUR, {"HR": 160.0})
    monitor.acknowledge()
    saved, other = monitor.save(), VitalsMonitor(trained / "ward.onnx")
    with pytest.raises(FewriskError, match="damaged"):
        other.restore(saved[:-9] + b"x" + saved[-8:])
    other.restore(saved)
    assert (other.alarm, other.alarms.sounding) == (True, False)
    for each in (monitor, other):
        each.push(14 * HOUR, {"SBP": 100.0})
    assert other.push(15 * HOUR, WELL) == monitor.push(15 * HOUR, WELL)


def test_the_alarm_is_set_for_a_burden_unless_a_threshold_is_asked_for(trained, monitor, tmp_path):
    settings = monitor.metadata["vitals"]
    assert settings["alarm_burden"] == pytest.approx(0.05, abs=0.003)
    assert settings["alarm_threshold"] > monitor.metadata["threshold"]
    fewrisk(
        "export", trained / "ward.fewrisk", "--vitals", "--sensitivity", 0.8, "-o", tmp_path / "m"
    )
    other = VitalsMonitor(tmp_path / "m")
    assert other.metadata["vitals"]["alarm_threshold"] == pytest.approx(other.metadata["threshold"])
    with pytest.raises(FewriskError, match="another model"):
        other.restore(monitor.save())


def test_the_wrong_kind_of_model_is_refused(trained, ward_model, ward_onnx, tmp_path):
    ward_model.save(tmp_path / "m")
    said = fewrisk("export", tmp_path / "m", "--vitals", "-o", tmp_path / "o", succeeds=False)
    assert "fewrisk vitals features" in said
    with pytest.raises(FewriskError, match="use Scorer"):
        VitalsMonitor(ward_onnx)
    with pytest.raises(FewriskError, match="use VitalsMonitor"):
        Scorer(trained / "ward.onnx")


def test_train_does_not_list_the_dictionary_as_a_column(trained):
    said = (trained / "trained.txt").read_text()
    assert ("'HR.age'" in said, "signal dictionary" in said) == (True, False)


def test_the_other_commands_take_a_monitor(trained):
    assert "9 signals" in fewrisk("inspect", trained / "ward.onnx")
    assert "is sound" in fewrisk("verify", trained / "ward.onnx")
    assert "Latency" in fewrisk("bench", trained / "ward.onnx", "--seconds", 0.01)


def test_replay_finds_the_columns_and_notices_silence(trained, tmp_path):
    hours = [*range(6), *range(12, 16)]
    wide = pd.DataFrame([WELL] * len(hours)).assign(Age=50, Colour=3)
    wide = wide.assign(**{"Patient ID": "$x$", "Hour": hours})
    wide.loc[8, "HR"] = 170
    wide["SpO2"] = ["<85" if hour == 4 else WELL["SpO2"] for hour in hours]
    wide.to_csv(tmp_path / "c.csv", index=False)
    replay = "vitals", "replay", trained / "ward.onnx", tmp_path / "c.csv", "-o", tmp_path / "p.svg"
    said = fewrisk(*replay, "--id", "$x$")
    assert "does not take 'Colour'" in said
    assert any(line.startswith("  8:") and "silent_HR" in line for line in said.splitlines())
    assert any(line.startswith(" 14:00") and "critical_HR" in line for line in said.splitlines())
    assert any(line.startswith("  4:00") and "critical_SpO2" in line for line in said.splitlines())
    assert "critical HR (high)" in (tmp_path / "p.svg").read_text()
    assert "has no patient 'y'" in fewrisk(*replay, "--id", "y", succeeds=False)


def test_the_demo_runs_the_whole_path(tmp_path):
    said = fewrisk("demo", "--vitals", "--out", tmp_path)
    assert all(part in said for part in ("SIMULATED", "silent_SpO2", "high_risk", "critical_HR"))
    assert (tmp_path / "simulated-stay.png").read_bytes().startswith(b"\x89PNG")
