"""Latency and memory of an exported file, on the machine that runs this."""

import platform
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from fewrisk.runtime.files import StrPath
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.scorer import INPUT, Scorer

_MOST_SAMPLES = 100_000
_BATCH_VALUES = 100_000


@dataclass(frozen=True)
class Timing:
    machine: str
    file_bytes: int
    load_ms: float
    scores: int
    median_us: float
    p99_us: float
    slowest_us: float
    batch_us_per_row: float | None
    peak_memory_mib: float | None

    def __str__(self) -> str:
        lines = [
            f"Machine      {self.machine}, one thread",
            f"Load         {self.load_ms:.1f} ms for {self.file_bytes / 1000:.0f} KB, with checks",
            f"Latency      median {self.median_us:.1f} us, p99 {self.p99_us:.1f} us, "
            f"slowest {self.slowest_us:.0f} us, over {self.scores:,} scores",
        ]
        if self.batch_us_per_row is not None:
            lines.append(f"In batches   {self.batch_us_per_row:.2f} us a row")
        if self.peak_memory_mib is not None:
            lines.append(f"Peak memory  {self.peak_memory_mib:.0f} MiB, Python included")
        return "\n".join(lines)


def measure(path: StrPath, seconds: float) -> Timing:
    """Score the file's own synthetic inputs in turn, as a host would, for `seconds`."""
    start = time.perf_counter()
    file = ModelFile.open(path)
    load = time.perf_counter() - start

    inputs = file.known_inputs
    calls: list[Callable[[], object]]
    if file.kind == "features":
        scorer, rows = Scorer(path), inputs[INPUT]
        calls = [partial(scorer.score, row) for row in rows]
    else:
        count = len(next(iter(inputs.values())))
        feeds = [{name: values[[at]] for name, values in inputs.items()} for at in range(count)]
        calls = [partial(file.session.run, None, feed) for feed in feeds]
    micros, scores, slowest = _time(calls, seconds)
    memory = _peak_memory()  # Before the batch, which a bedside host never holds.

    per_row = None
    if file.kind == "features":
        batch = np.tile(rows, (_BATCH_VALUES // rows.size + 1, 1))
        batches, _, _ = _time([partial(scorer.score_batch, batch)], min(seconds / 5, 1))
        per_row = float(np.median(batches)) / len(batch)
    median, p99 = np.percentile(micros, [50, 99]).tolist()
    machine = f"{platform.system()} {platform.machine()}"
    return Timing(
        machine, len(file.content), load * 1e3, scores, median, p99, slowest, per_row, memory
    )


def _time(calls: list[Callable[[], object]], seconds: float) -> tuple[np.ndarray, int, float]:
    """The latest calls' microseconds, how many calls there were, and the slowest of all."""
    for call in calls:
        call()
    micros, slowest, count = np.empty(_MOST_SAMPLES, np.float32), 0.0, 0
    end = time.perf_counter() + seconds
    for count, call in enumerate(cycle(calls), 1):
        start = time.perf_counter()
        call()
        now = time.perf_counter()
        micros[(count - 1) % _MOST_SAMPLES] = (now - start) * 1e6
        slowest = max(slowest, now - start)
        if now >= end:
            break
    return micros[:count], count, slowest * 1e6


def _peak_memory() -> float | None:
    if sys.platform == "linux":
        # getrusage would also count the peak of the program that started this one.
        with Path("/proc/self/status").open("rb") as status:
            return next(int(line.split()[1]) for line in status if b"VmHWM" in line) / 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return None
