"""The whole path from traces to an alarm, on simulated labours."""

from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from fewrisk.recordings.recording import SAMPLE_RATE, Floats
from fewrisk.recordings.simulate import simulate_labour
from fewrisk.runtime.files import write_atomically

_LABOURS, _CASES = 150, 18


def run(out: Path, run_command: Callable[..., None]) -> None:
    click.echo(
        "SIMULATED DATA: these traces and their pH values come from a formula, not from patients.\n"
        "The figures below show how the commands work, and say nothing of clinical accuracy."
    )
    random = np.random.default_rng(0)
    folder = out / "simulated"
    folder.mkdir(exist_ok=True)
    for number in range(_LABOURS):
        severity = random.uniform(0.5, 1) if number < _CASES else random.beta(1, 5)
        ph = 7.3 - 0.36 * severity + random.normal(0, 0.08)
        _write(folder, f"simulated{number:03}", simulate_labour(random, 60, severity), ph)
    labour = simulate_labour(random, 100, 0.95)
    for start, end in ((38, 41), (88, 92)):  # The sensor slips, before and during the alarm.
        labour[0, start * 60 * SAMPLE_RATE : end * 60 * SAMPLE_RATE] = 0
    _write(out, "simulated-labour", labour, 6.98)

    table, model, monitor, record, picture = (
        str(out / f"simulated-{name}")
        for name in ("features.csv", "model.fewrisk", "monitor.onnx", "labour", "replay.png")
    )
    run_command("fhr", "features", str(folder), "--outcome", "pH<=7.05", "-o", table)
    run_command("train", table, "--label", "outcome", "-o", model)
    run_command(
        "export", model, "--target", "onnx", "--fhr", "--false-alarms", "0.03", "-o", monitor
    )
    run_command("fhr", "replay", monitor, record, "-o", picture)


def _write(folder: Path, name: str, trace: Floats, ph: float) -> None:
    """A WFDB record of two 16-bit signals in quarters."""
    signals = [
        f"{name}.dat 16 4/{unit} 16 0 0 0 0 {signal}"
        for signal, unit in (("FHR", "bpm"), ("UC", "nd"))
    ]
    header = [
        f"{name} 2 {SAMPLE_RATE} {trace.shape[1]}",
        *signals,
        "# Simulated",
        f"# pH {ph:.2f}\n",
    ]
    write_atomically(folder / f"{name}.dat", (trace.T * 4).astype("<i2").tobytes())
    write_atomically(folder / f"{name}.hea", "\n".join(header).encode())
