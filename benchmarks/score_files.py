"""Time the ways of scoring that start from users' values: a CSV file, JSON lines and `encode`.

python -m benchmarks.score_files DATA_DIR
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer
from fewrisk.tables import read_study
from fewrisk.training import RiskClassifier

TABLES = ("ctg", "framingham", "thyroid_sick")

# A process reports its own peak: the figure that its parent is given includes the parent's.
REPORT = """
import sys, time
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time(), int(peak.split()[1]) / 1024, file=sys.stderr)
"""
FEWRISK = "from fewrisk.cli import main; main(standalone_mode=False)"
# The table library alone, with its defaults: read the input, write as many scores.
ARROW = """
import sys, numpy, pyarrow, pyarrow.csv
rows = len(pyarrow.csv.read_csv(sys.argv[1]))
risk = numpy.random.default_rng(0).random(rows, dtype=numpy.float32)
decision, reasons = pyarrow.repeat("clear", rows), pyarrow.nulls(rows, pyarrow.string())
names = ["risk", "low", "high", "decision", "reasons"]
pyarrow.csv.write_csv(pyarrow.table([risk, risk, risk, decision, reasons], names), sys.argv[2])
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def run(program: str, *arguments: object, stdin: bytes = b"") -> Cost:
    """The cost of a whole Python process, start-up included."""
    command = [sys.executable, "-c", program + REPORT, *map(str, arguments)]
    # pyarrow would obey this limit, and so lose the threads that it has by default.
    variables = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    start = time.perf_counter()
    done = subprocess.run(command, input=stdin, env=variables, capture_output=True, check=True)
    return Cost(time.perf_counter() - start, *map(float, done.stderr.splitlines()[-1].split()))


def median(costs: tuple[Cost, ...]) -> Cost:
    return Cost(*np.median([(cost.wall, cost.cpu, cost.megabytes) for cost in costs], axis=0))


def export_model(data: Path, name: str, model: Path) -> pd.DataFrame:
    """Train and export the default model, and return the table's features."""
    entry = json.loads((data / "tables" / "index.json").read_text())[name]
    study = read_study(
        data / "tables" / f"{name}.csv",
        label=entry["target"],
        positive=[str(entry["positive"])],
        drop=entry["drop"],
    )
    classifier = RiskClassifier(categorical=entry["categorical"], random_state=0)
    to_onnx(classifier.fit(study.features, study.outcome), model)
    return study.features


def time_csv(source: Path, model: Path, rows: int, repeats: int) -> None:
    header, *lines = source.read_text().splitlines(keepends=True)
    table, output = model.with_name("table.csv"), model.with_name("scores.csv")
    for count in (rows // 4, rows):
        table.write_text(header + "".join(lines[at % len(lines)] for at in range(count)))
        pairs = [
            (run(FEWRISK, "score", model, table, "-o", output), run(ARROW, table, output))
            for _ in range(repeats)
        ]
        ours, arrow = map(median, zip(*pairs, strict=True))
        print(
            f"  CSV, {count:,} rows: {ours.wall:.2f} s ({ours.wall / arrow.wall:.2f}x pyarrow), "
            f"{ours.cpu:.2f} s of CPU ({ours.cpu / arrow.cpu:.2f}x), "
            f"{ours.megabytes:.0f} MB (pyarrow {arrow.megabytes:.0f} MB)"
        )


def time_json_lines(features: pd.DataFrame, model: Path) -> None:
    text = features.to_json(orient="records", lines=True).encode()
    copies = 100_000 // len(features)
    many = run(FEWRISK, "score", model, "-", stdin=text * copies)
    none = run(FEWRISK, "score", model, "-")
    piped = (many.cpu - none.cpu) / (copies * len(features))

    waits = []
    command = [sys.executable, "-c", FEWRISK, "score", str(model), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin is not None
        assert child.stdout is not None
        for line in text.splitlines(keepends=True)[:2000]:
            start = time.perf_counter()
            child.stdin.write(line)
            child.stdin.flush()
            child.stdout.readline()
            waits.append(time.perf_counter() - start)
    print(
        f"  JSON lines: {piped * 1e6:.1f} us of CPU a line when piped, "
        f"{statistics.median(waits) * 1e6:.0f} us from question to answer"
    )


def time_encoding(features: pd.DataFrame, model: Path, rows: int) -> None:
    scorer = Scorer(model)
    many = features.iloc[np.arange(rows) % len(features)]
    encode = min(timeit.repeat(lambda: scorer.encode(many), number=1, repeat=3))
    records = json.loads(features[:200].to_json(orient="records"))
    vectors = list(scorer.encode(features[:200]))

    def seconds_a_row(inputs: list[dict[str, object]]) -> float:
        return timeit.timeit(lambda: list(map(scorer.score, inputs)), number=1) / len(inputs)

    pairs = [(seconds_a_row(records), seconds_a_row(vectors)) for _ in range(50)]
    by_name, by_vector = np.median(pairs, axis=0) * 1e6
    print(f"  encode, {rows:,} rows: {encode:.2f} s")
    print(f"  score(dict): {by_name:.1f} us, {by_name / by_vector:.2f}x score(vector)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in TABLES:
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "model.onnx"
            features = export_model(arguments.data, name, model)
            source = arguments.data / "tables" / f"{name}.csv"
            time_csv(source, model, arguments.rows, arguments.repeats)
            time_json_lines(features, model)
            time_encoding(features, model, arguments.rows)


if __name__ == "__main__":
    main()
