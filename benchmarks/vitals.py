"""PhysioNet 2012 from chart to monitor: trained on set A, with set B streamed through the file.

python -m benchmarks.vitals DATA_DIR WORK_DIR train     # The three commands; the others need it.
python -m benchmarks.vitals DATA_DIR WORK_DIR accuracy
python -m benchmarks.vitals DATA_DIR WORK_DIR peers
python -m benchmarks.vitals DATA_DIR WORK_DIR speed
python -m benchmarks.vitals DATA_DIR WORK_DIR scale
"""

import ctypes
import gzip
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from fewrisk.charts.cells import Layout
from fewrisk.charts.chart import Chart, read_chart
from fewrisk.export.c_target import write_c
from fewrisk.replay.stay import pushes
from fewrisk.runtime import VitalsMonitor
from fewrisk.runtime.events import Event
from fewrisk.vitals.export import build_monitor_c

LAYOUT = Layout("RecordID", "Time", "Parameter", "Value")
LABEL = "In-hospital_death"
HOURS = (1, 3, 6, 12, 18, 24, 30, 36, 42, 48)
# The charts lack SpO2, and give the level of consciousness only as GCS. Each pair is the bands'
# upper ends and their points (Royal College of Physicians, NEWS2, 2017).
NEWS2 = {
    "RespRate": ([8, 11, 20, 24], [3, 1, 0, 2, 3]),
    "SaO2": ([91, 93, 95], [3, 2, 1, 0]),
    "FiO2": ([0.21], [0, 2]),
    "Systolic": ([90, 100, 110, 219], [3, 2, 1, 0, 3]),
    "HR": ([40, 50, 90, 110, 130], [3, 1, 0, 1, 2, 3]),
    "GCS": ([14], [3, 0]),
    "Temp": ([35, 36, 38, 39], [3, 1, 0, 1, 2]),
}
_C_LOOP = """
#include "model.c"
__attribute__((visibility("default")))
void push_all(const float *seconds, const float *values, size_t count, float *risks) {
    fewrisk_monitor_t monitor;
    fewrisk_event_t event;
    for (size_t at = 0; at < count; ++at) {
        if (at == 0 || seconds[at] <= seconds[at - 1]) fewrisk_monitor_reset(&monitor);
        fewrisk_monitor_push(&monitor, seconds[at], values + at * FEWRISK_SIGNALS, &event);
        risks[at] = event.score.risk;
    }
}
"""


def fewrisk(*arguments: object) -> tuple[float, float]:
    """Run a command, and return its CPU seconds and its peak memory in MB."""
    program = [sys.executable, "-c", "from fewrisk.cli import main; main()"]
    process = subprocess.Popen([*program, *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def features(chart: Path, output: Path, *more: object) -> tuple[float, float]:
    columns = "--patient", "RecordID", "--time", "Time", "--name", "Parameter", "--value", "Value"
    return fewrisk("vitals", "features", chart, *columns, *more, "-o", output)


def train(data: Path, work: Path) -> None:
    outcomes = "--outcomes", data / "outcomes-a.csv", "--label", LABEL
    features(data / "chart-a.csv.gz", work / "a.csv", *outcomes)
    features(data / "chart-b.csv.gz", work / "b.csv", "--at", 12, "--at", 48)
    model = work / "ward.fewrisk"
    fewrisk("train", work / "a.csv", "--label", "outcome", "--group", "patient", "-o", model)
    fewrisk("export", model, "--vitals", "--target", "onnx", "-o", work / "ward.onnx")


def figures(name: str, died: ArrayLike, score: ArrayLike) -> None:
    """The last is the 2012 challenge's score, at the threshold that is best on these stays."""
    precision, recall, _ = precision_recall_curve(died, score)
    print(
        f"{name:<22} AUROC {roc_auc_score(died, score):.4f}  "
        f"AP {average_precision_score(died, score):.4f}  "
        f"min(sensitivity, PPV) {np.minimum(precision, recall).max():.4f}"
    )


def stream(monitor: VitalsMonitor, chart: Chart, patient: int) -> list[Event]:
    observed = dict(pushes(chart, patient))
    monitor.reset()
    times = sorted({*observed, *(3600.0 * hour for hour in HOURS)})
    return [monitor.push(seconds, observed.get(seconds, {})) for seconds in times]


def accuracy(data: Path, work: Path) -> None:
    from fewrisk.training import RiskClassifier

    chart = read_chart([data / "chart-b.csv.gz"], LAYOUT)
    monitor = VitalsMonitor(work / "ward.onnx")
    died = _outcomes(data).loc[list(map(int, chart.patients)), LABEL].to_numpy() == 1
    risks, stays = np.empty((len(died), len(HOURS))), []
    for patient in range(len(died)):
        events = stream(monitor, chart, patient)
        at = {event.seconds / 3600: event.risk for event in events}
        risks[patient] = [at[hour] for hour in HOURS]
        share = np.diff([event.seconds for event in events]) / events[-1].seconds
        held = [
            (e.alarm, bool(e.technical), e.decision == "clear", e.decision == "unsure")
            for e in events[:-1]
        ]
        alarms = sum("alarm_raised" in event.changes for event in events)
        stays.append((*(share @ held), alarms > 0, alarms, events[-1].decision == "clear"))
    for hour, risk in zip(HOURS, risks.T, strict=True):
        slope = LogisticRegression(C=1e6).fit(logit(risk)[:, None], died).coef_.item()
        figures(f"{hour:>2} h, mean risk {risk.mean():.3f}, slope {slope:.2f}", died, risk)
    print(f"{died.sum()} of {len(died)} died: {died.mean():.3f}")
    names = ["in alarm", "technical", "clear", "unsure", "ever alarmed", "alarms", "clear at 48 h"]
    print(pd.DataFrame(stays, columns=names).groupby(died).mean().rename_axis("died").round(3))
    rows = RiskClassifier.load(work / "ward.fewrisk").predict_proba(pd.read_csv(work / "b.csv"))
    streamed = risks[:, [HOURS.index(12), HOURS.index(48)]].ravel()
    print(f"Streamed risks differ from the table's by {np.abs(streamed - rows[:, 1]).max():.1e}")


def peers(data: Path, work: Path) -> None:
    from benchmarks.peers import classifier

    train_rows, test_rows = pd.read_csv(work / "a.csv"), pd.read_csv(work / "b.csv")
    used = [column["name"] for column in VitalsMonitor(work / "ward.onnx").metadata["columns"]]
    catboost = classifier("catboost").fit(train_rows[used], train_rows.outcome)
    for hour, rows in test_rows.groupby("hours"):
        known = _outcomes(data).loc[rows.patient]
        figures(f"CatBoost, {hour} h", known[LABEL], catboost.predict_proba(rows[used])[:, 1])
        figures(f"NEWS2, {hour} h", known[LABEL], news2(rows))
    for name in ("SAPS-I", "SOFA"):  # An unknown score is given the median.
        score = known[name].where(known[name] >= 0)
        figures(name, known[LABEL], score.fillna(score.median()))


def news2(rows: pd.DataFrame) -> NDArray[Any]:
    """From the latest values. One that was never charted scores 0."""
    cuff_is_newer = rows["NISysABP.age"].fillna(np.inf) <= rows["SysABP.age"].fillna(np.inf)
    rows = rows.assign(
        **{"Systolic.last": rows["NISysABP.last"].where(cuff_is_newer, rows["SysABP.last"])}
    )
    latest = {name: rows[f"{name}.last"].to_numpy() for name in NEWS2}
    return np.sum(
        [
            np.where(
                np.isnan(latest[name]), 0, np.take(points, np.searchsorted(ends, latest[name]))
            )
            for name, (ends, points) in NEWS2.items()
        ],
        axis=0,
    )


def speed(data: Path, work: Path) -> None:
    chart = read_chart([data / "chart-b.csv.gz"], LAYOUT)
    monitor = VitalsMonitor(work / "ward.onnx")
    stays = [list(pushes(chart, patient)) for patient in range(200)]
    micros, expected = [], []
    for stay in stays:
        monitor.reset()
        start = time.thread_time()
        risks = [monitor.push(*arguments).risk for arguments in stay]
        micros.append(1e6 * (time.thread_time() - start) / len(stay))
        expected += risks
    print(f"A push from Python: {np.median(micros):.1f} us")

    write_c(build_monitor_c(monitor.file.content), work)
    (work / "loop.c").write_text(_C_LOOP)
    seconds = np.array([at for stay in stays for at, _ in stay], np.float32)
    frame = pd.DataFrame([values for stay in stays for _, values in stay])
    values = np.ascontiguousarray(
        frame.reindex(columns=[s.name for s in monitor.signals]), np.float32
    )
    for number, flags in enumerate((["-O3", "-march=native"], ["-O2"])):
        library = (work / f"loop{number}.so").resolve()
        build = ["gcc", *flags, "-shared", "-fPIC", "-fvisibility=hidden", work / "loop.c", "-lm"]
        subprocess.run([*map(str, build), "-o", str(library)], check=True)
        push_all, floats = ctypes.CDLL(str(library)).push_all, np.ctypeslib.ndpointer(np.float32)
        push_all.argtypes = [floats, floats, ctypes.c_size_t, floats]
        actual, micros = np.empty_like(seconds), []
        for _ in range(9):
            start = time.thread_time()
            push_all(seconds, values, len(seconds), actual)
            micros.append(1e6 * (time.thread_time() - start) / len(seconds))
        gap = np.abs(actual - expected).max()
        print(f"A push in C, {' '.join(flags)}: {np.median(micros):.2f} us; risks within {gap:.0e}")
    options = "--vitals", "--target", "c", "--profile", "cortex-m4f"
    fewrisk("export", work / "ward.fewrisk", *options, "-o", work)


def scale(data: Path, work: Path) -> None:
    """A child's peak memory is at least its parent's, so the chart is never held here."""
    small, large = data / "chart-a.csv.gz", work / "large.csv.gz"
    with gzip.open(large, "wb", compresslevel=1) as out:
        for copy in range(10):
            with gzip.open(small) as lines:
                out.write(next(lines) * (copy == 0))
                while some := lines.readlines(2**20):
                    out.write(b"".join(b"%d%s" % (copy + 1, line) for line in some))
    for chart in (small, large):
        seconds, megabytes = features(chart, work / "scale.csv")
        print(f"{chart.name}: {seconds:.1f} CPU seconds, {megabytes:.0f} MB")


def _outcomes(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "outcomes-b.csv", index_col="RecordID")


STEPS = {step.__name__: step for step in (train, accuracy, peers, speed, scale)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.argument("step", type=click.Choice(list(STEPS)))
def main(data: Path, work: Path, step: str) -> None:
    work.mkdir(parents=True, exist_ok=True)
    STEPS[step](data / "physionet2012", work)


if __name__ == "__main__":
    main()
