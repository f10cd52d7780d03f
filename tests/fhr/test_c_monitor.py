"""The monitor as C, against `Monitor`: here, under the sanitizers and on emulated ARM."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from fewrisk.cli import main
from fewrisk.devices import load_profile
from fewrisk.export.c_budget import c_footprint
from fewrisk.export.c_target import write_c
from fewrisk.fhr.c_monitor import build_monitor_c
from fewrisk.runtime import Monitor
from fewrisk.runtime.decisions import DECISIONS
from fewrisk.runtime.monitor import STATUSES
from tests.devices.targets import EXAMPLES, SANITIZERS, build, run


@pytest.fixture(scope="module")
def code(monitor_path):
    return build_monitor_c(monitor_path.read_bytes())


@pytest.fixture
def replay(code, monitor_path, labour, tmp_path):
    """Check three patients in C, and return the monitor's size and the deepest stack."""
    random = np.random.default_rng(0)
    spoilt = labour[:, 10000:18500].copy()
    wild = [np.nan, -np.inf, 1e30, 1e-42, -1, 50, 220]
    spoilt[0, ::9], spoilt[1, 1::9] = random.choice(wild, (2, spoilt[0, ::9].size))
    bits = random.integers(2**32, size=(2, 1000), dtype=np.uint32).view(np.float32)
    patients = spoilt, bits, labour
    events = [event for trace in patients for event in Monitor(monitor_path).push(*trace)]
    expected = [
        (e.risk, e.low, e.high, DECISIONS.index(e.decision), STATUSES.index(e.status), e.alarm)
        for e in events
    ]
    reset = np.full((2, 1), np.inf, np.float32)
    np.hstack([part for trace in patients for part in (trace, reset)]).T.tofile(
        tmp_path / "trace.bin"
    )

    def check(*flags, profile=None):
        write_c(code, tmp_path)
        sources = [Path(__file__).with_name("replay_trace.c"), tmp_path / "model.c"]
        printed = run(build(tmp_path, sources, *flags, profile=profile), cwd=tmp_path)
        status, size, stack = map(int, printed.split())
        assert status == 0
        actual = np.fromfile(tmp_path / "events.bin", np.float32).reshape(-1, 6)
        np.testing.assert_allclose(actual, np.array(expected, float), rtol=0, atol=1e-5)
        return size, stack

    return check


def test_it_is_clean_under_the_sanitizers(replay):
    replay(*SANITIZERS, "-O0")


def test_it_runs_on_32_bit_linux(replay):
    replay(profile="cortex-a7")


def test_it_runs_on_a_cortex_m7_in_under_256_kb(replay, code):
    size, stack = replay(profile="cortex-m7")
    assert size == code.state_bytes
    assert code.graph.stack_bytes < stack
    assert size + stack <= c_footprint(code, load_profile("cortex-m7")).ram_bytes < 256_000


def test_the_example_host_runs_what_export_writes(model, monitor_path, labour, tmp_path):
    model.save(tmp_path / "model")
    arguments = ["export", tmp_path / "model", "--fhr", "--target", "c", "-o", tmp_path]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    command = build(tmp_path, [EXAMPLES / "fhr_host.c", tmp_path / "model.c"], "-O3")
    lines = run(command, input="".join(f"{rate} {toco}\n" for rate, toco in labour.T)).splitlines()
    assert [line.split()[:3] for line in lines] == [
        [event.status, "ALARM" if event.alarm else "-", event.decision]
        for event in Monitor(monitor_path).push(*labour)
    ]
