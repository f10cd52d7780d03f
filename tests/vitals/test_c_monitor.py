"""The monitor as C, against `VitalsMonitor`: under the sanitizers and on an emulated Cortex-M4F."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from fewrisk.charts.simulate import simulate_stay
from fewrisk.runtime import FewriskError
from fewrisk.runtime.alarms import PRIORITIES
from fewrisk.runtime.decisions import DECISIONS
from tests.devices.targets import EXAMPLES, SANITIZERS, build, run
from tests.vitals.ward import ADMISSION, fewrisk


@pytest.fixture(scope="module")
def folder(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("c")
    options = "--vitals", "--target", "c", "--profile", "cortex-m4f"
    assert "Fits cortex-m4f" in fewrisk("export", trained / "ward.fewrisk", *options, "-o", out)
    return out


@pytest.fixture
def pushes():
    """A patient who worsens, with a silent night, wild values and a clock that slips."""
    random = np.random.default_rng(0)
    stay = simulate_stay(random, 0.9).query("not 10 < hours < 16")
    rows = [(round(3600 * row.hours), row.name, row.value) for row in stay.itertuples()]
    wild = [np.inf, -1e30, 1e-42, 999, 400, np.nan]
    for at, value in zip(range(20, 200, 30), wild, strict=True):
        rows.insert(at, (rows[at][0], "HR", value))
    rows.insert(100, (5, "SBP", 120))
    return rows


@pytest.mark.parametrize(("flags", "profile"), [(SANITIZERS, None), ((), "cortex-m4f")])
def test_c_goes_on_from_pythons_state_and_agrees(folder, monitor, pushes, flags, profile):
    monitor.push(0, {**ADMISSION, "SpO2": 80})
    (folder / "saved.bin").write_bytes(monitor.save())
    monitor.acknowledge()
    names = [signal.name for signal in monitor.signals]
    rows, expected = np.full((len(pushes), 1 + len(names)), np.nan, np.float32), []
    for row, (seconds, name, value) in zip(rows, pushes, strict=True):
        row[0], row[1 + names.index(name)] = seconds, value
        try:
            event = monitor.push(seconds, {name: value})
            score = 0, event.risk, DECISIONS.index(event.decision)
        except FewriskError as error:
            score = 2 if "backwards" in str(error) else 1, np.nan, DECISIONS.index("unsure")
        alarms = monitor.alarms
        expected.append(
            (*score, PRIORITIES.index(alarms.priority), alarms.sounding, alarms.technical_sounding)
        )
    rows.tofile(folder / "pushes.bin")
    assert all(len(set(column)) > 1 for column in zip(*expected, strict=True))

    sources = [Path(__file__).with_name("replay_pushes.c"), folder / "model.c"]
    printed = run(build(folder, sources, *flags, profile=profile), cwd=folder)
    assert printed.split() == ["0", "0", str(4 * monitor.metadata["vitals"]["state"]["size"])]
    actual = np.fromfile(folder / "events.bin", np.float32).reshape(-1, 6)
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=0, atol=1e-5)
    last = monitor.push(49 * 3600, {})
    monitor.restore((folder / "saved.bin").read_bytes())
    assert monitor.push(49 * 3600, {}).risk == pytest.approx(last.risk, abs=1e-5)


def test_the_example_host(folder, monitor):
    stay = simulate_stay(np.random.default_rng(0), 0.9)
    rows = [(round(3600 * row.hours), row.name, row.value) for row in stay.itertuples()]
    events = [monitor.push(seconds, {name: value}) for seconds, name, value in rows]
    events.append(monitor.push(200_000, {}))
    command = build(folder, [EXAMPLES / "vitals_host.c", folder / "model.c"], "-O1")
    text = "".join(f"{seconds} {name} {value}\n" for seconds, name, value in rows) + "200000\n"
    lines = [line.split() for line in run(command, input=text).splitlines()]
    assert [(line[0], line[2] == "ALARM", set(line[3:])) for line in lines] == [
        (event.decision, event.alarm, {*event.findings, *event.technical}) for event in events
    ]
    assert "silent_HR" in lines[-1]

    loose_probe = "0 HR 80\n" + "".join(f"{3600 * hour} HR 400\n" for hour in range(1, 7))
    done = subprocess.run(command, input=loose_probe, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("not valid")) == (1, 6)
    assert "silent_HR" in done.stdout.splitlines()[-1]
