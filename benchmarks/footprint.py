"""What the runtime costs a device beyond the call itself: start-up, memory and idle CPU."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.suite import data_argument, load_table
from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer

ROUNDS, MILLION = 15, 1_000_000
_PEAK = "print([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
_STARTS = {
    "fewrisk --help": "from fewrisk.cli import main; main(['--help'], standalone_mode=False)",
    "Scorer": "import sys, numpy; from fewrisk.runtime import Scorer; "
    "Scorer(sys.argv[1]).score(numpy.ones(21, 'f4'))",
    "bare onnxruntime": "import sys, numpy, onnxruntime; "
    "onnxruntime.InferenceSession(sys.argv[1]).run(None, {'features': numpy.ones((1, 21), 'f4')})",
}


def start_ups(path: Path) -> None:
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in _STARTS}
    for _ in range(ROUNDS):
        for name, code in _STARTS.items():
            start = time.perf_counter()
            printed = subprocess.check_output([sys.executable, "-c", f"{code}; {_PEAK}", path])
            runs[name].append((time.perf_counter() - start, int(printed.split()[-1]) / 1024))
    for name, costs in runs.items():
        seconds, megabytes = np.median(costs, axis=0)
        click.echo(f"{name}: {seconds:.3f} s, {megabytes:.1f} MB")


def resident_kb() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024


@click.command()
@data_argument
def main(data: Path) -> None:
    """Measure these with the ctg model, on Linux."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    table = load_table(data, "ctg")
    model = table.fit()
    with tempfile.TemporaryDirectory() as folder:
        to_onnx(model, Path(folder, "model.onnx"))
        start_ups(Path(folder, "model.onnx"))
        scorer = Scorer(Path(folder, "model.onnx"))
    rows = list(scorer.encode(table.features))

    scorer.score(rows[0])
    before = resident_kb()
    for at in range(MILLION):
        scorer.score(rows[at % len(rows)])
    click.echo(f"growth over a million calls: {resident_kb() - before} KB")

    cpu, wall = time.process_time(), time.perf_counter()
    for row in rows[:500]:
        scorer.score(row)
        time.sleep(0.02)
    click.echo(
        f"at 50 Hz: {(time.process_time() - cpu) / (time.perf_counter() - wall):.2%} of a core"
    )

    frame = table.features.sample(MILLION, replace=True, random_state=0)
    for name, call in (("predict_proba", model.predict_proba), ("score_batch", scorer.score_batch)):
        start = time.perf_counter()
        call(frame)
        click.echo(f"{name} on a DataFrame of a million rows: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
