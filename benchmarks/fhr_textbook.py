"""Textbook traces at many moments of a labour: how soon each alarms, and how soon that ends.

python -m benchmarks.fhr_textbook DATA_DIR

The traces are drawn at random, apart from those of the tests and of the demo.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from benchmarks.fhr_outcome import monitor_of, read_ctu
from fewrisk.runtime.events import Event
from fewrisk.runtime.monitor import Monitor

Numbers = NDArray[np.float64]

TRIALS, FALLS = 24, 400
RECOVERY_MINUTES = 42


@dataclass
class Labour:
    """Normal but for the `minutes` from `start`, in which a pattern takes over."""

    random: np.random.Generator
    start: float
    minutes: float
    after: float = RECOVERY_MINUTES

    def __post_init__(self) -> None:
        random = self.random
        self.time = np.arange(round((self.start + self.minutes + self.after) * 240)) / 240
        self.level, self.every = random.uniform(120, 150), random.uniform(2.2, 4)
        memory = random.uniform(0.93, 0.98)
        drift = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=self.time.size))
        waves = sum(self.wave(random.uniform(1, 6)) for _ in range(6)) / np.sqrt(3)
        self.variability = random.uniform(3, 4) * random.choice([drift, waves])
        self.accelerations = random.choice([0, 20]) * self.bumps(1.7, 3 * self.every, 0.7)

    def wave(self, cycles: float) -> Numbers:
        return np.sin(2 * np.pi * (cycles * self.time + self.random.random()))

    def bumps(self, first: float, every: float, width: float) -> Numbers:
        return np.sin(np.pi * np.minimum((self.time - first) % every / width, 1)) ** 2

    def samples(self, pattern: Numbers, slope_minutes: float = 0.001) -> Numbers:
        knots = self.start + np.array(
            [0, slope_minutes, self.minutes, self.minutes + slope_minutes]
        )
        share = np.interp(self.time, knots, [0, 1, 1, 0])
        normal = self.level + self.variability + self.accelerations
        toco = 10 + 55 * self.bumps(0, self.every, 1.2) + self.random.normal(0, 1, self.time.size)
        return np.round(4 * np.stack([normal + share * (pattern - normal), toco])) / 4


def fall(level: float, labour: Labour) -> Numbers:
    rate = level + labour.variability * labour.random.uniform(0.2, 1)
    return labour.samples(rate, labour.random.uniform(0.01, 1))


def baseline(level: float, labour: Labour) -> Numbers:
    return labour.samples(level + labour.variability)


def sinusoid(labour: Labour) -> Numbers:
    wave = labour.random.uniform(2.5, 15) * labour.wave(labour.random.uniform(3, 5))
    return labour.samples(labour.level + wave + labour.variability * labour.random.uniform(0, 0.2))


def flat(labour: Labour, depth: float = 0) -> Numbers:
    random = labour.random
    dips = depth * labour.bumps(random.uniform(0.35, 0.8), labour.every, random.uniform(1, 1.6))
    return labour.samples(labour.level + labour.variability * random.uniform(0.05, 0.25) - dips)


def flat_with_late_decelerations(labour: Labour) -> Numbers:
    return flat(labour, labour.random.uniform(6, 35))


def halved(labour: Labour) -> Numbers:
    return labour.samples((labour.level + labour.variability) / 2)


# Each pattern, the minutes that it lasts, and the priorities that count as its alarm.
HIGH, AUDIBLE = ("high",), ("medium", "high")
PATTERNS: dict[str, tuple[Callable[[Labour], Numbers], float, tuple[str, ...]]] = {
    **{f"a fall to {n}": (partial(fall, n), 4, HIGH) for n in (45, 60, 70, 80, 90)},
    **{f"a baseline of {n}": (partial(baseline, n), 15, AUDIBLE) for n in (95, 200, 235)},
    "a sinusoid": (sinusoid, 35, AUDIBLE),
    "flat, with late decelerations": (flat_with_late_decelerations, 35, AUDIBLE),
    "a flat trace": (flat, 55, AUDIBLE),
    "a halved rate": (halved, 1, HIGH),
}


def minutes_with(events: list[Event], priorities: tuple[str, ...]) -> Numbers:
    return np.array([event.seconds / 60 for event in events if event.priority in priorities])


def try_pattern(monitor: Monitor, name: str, trial: int) -> tuple[float, float, float]:
    """Minutes to the alarm, and from the recovery to the end of high and of any priority.

    A third of the trials start with the reset, a third while warming up, and a third later.
    """
    make, minutes, priorities = PATTERNS[name]
    random = np.random.default_rng([trial, *name.encode()])
    start = (0, random.uniform(0, 30), random.uniform(30, 70))[trial % 3]
    monitor.reset()
    events = monitor.push(*make(Labour(random, start, minutes)))
    alarmed, end = minutes_with(events, priorities), start + minutes
    ended = (minutes_with(events, each).max(initial=end - 1) + 1 - end for each in (HIGH, AUDIBLE))
    return alarmed[alarmed > start].min(initial=np.inf) - start, *ended


def report_falls(monitor: Monitor) -> None:
    """The mildest fall is the last to cross a limit, so it is tried in many more shapes."""
    shapes = {  # The slope's least and most minutes, the most variability, and gaps a minute.
        "a slope of up to a minute": (0.01, 1, 1, 0),
        "the same, with 1.6 times the variability": (0.01, 1, 1.6, 0),
        "the same, with a gap of up to 12 s a minute": (0.01, 1, 1, 1),
        "a slope of 1 to 1.5 minutes": (1, 1.5, 1, 0),
        "a slope of 1.5 to 2 minutes": (1.5, 2, 1, 0),
    }
    for name, (least, most, variability, gaps) in shapes.items():
        delays = []
        for trial in range(FALLS):
            random = np.random.default_rng([trial, *name.encode()])
            labour = Labour(random, random.uniform(0, (0, 4, 35)[trial % 3]), 6, after=0)
            rate = 90 + labour.variability * variability * random.uniform(0.5, 1)
            trace = labour.samples(rate, random.uniform(least, most))
            for at in random.integers(labour.time.size, size=round(gaps * labour.time[-1])):
                trace[0, at : at + random.integers(49)] = 0
            monitor.reset()
            delays.append(minutes_with(monitor.push(*trace), HIGH).min(initial=99) - labour.start)
        timely = sum(0 < delay <= 4 for delay in delays)
        print(f"A fall to 90, {name}: {timely} of {FALLS} in 4 minutes, slowest {max(delays):.1f}")


def report_normal(monitor: Monitor) -> None:
    alarms, clear = [], []
    for trial in range(TRIALS):
        labour = Labour(np.random.default_rng(trial), 720, 0.01, after=0)
        monitor.reset()
        events = monitor.push(*labour.samples(labour.level)[: 1 + trial % 2])
        alarms.append(any(event.alarm for event in events))
        clear.append(np.mean([event.decision == "clear" for event in events[29:]]))
    print(
        f"12 normal hours, half with no toco: an alarm in {sum(alarms)} of {TRIALS}; clear for "
        f"{np.mean(clear):.1%} of the time once warm, and {min(clear):.1%} in the worst"
    )


def report_faults(monitor: Monitor) -> None:
    kept = cleared = 0
    for trial in range(TRIALS):
        random = np.random.default_rng(trial)
        labour = Labour(random, random.uniform(0, 45), 4, after=20)
        lost = fall(60, labour)
        lost[0, labour.time > labour.start + 4] = 0
        monitor.reset()
        kept += monitor.push(*lost)[-1].priority == "high"

        faulty = labour.time > labour.start
        stuck, sparse = (labour.samples(labour.level + labour.variability) for _ in range(2))
        stuck[0, faulty], sparse[0, faulty & (labour.time % 1 > 0.05)] = 140, 0
        for trace in (stuck, sparse):
            monitor.reset()
            late = monitor.push(*trace)[int(labour.start) + 1 :]
            cleared += any(event.decision == "clear" for event in late)
    print(f"A fall, then 20 minutes of no signal: still high in {kept} of {TRIALS}")
    print(f"A stuck or sparse signal: clear after its first minute in {cleared} of {2 * TRIALS}")


def report(monitor: Monitor) -> None:
    print(f"Minutes, in {TRIALS} trials each")
    print("| trace | lasts | alarmed by then | median | slowest | high ends | any ends |")
    for name, (_, minutes, _) in PATTERNS.items():
        raised, high, any_alarm = np.array([try_pattern(monitor, name, n) for n in range(TRIALS)]).T
        times = np.median(raised), raised.max(), high.max(), any_alarm.max()
        print(
            f"| {name} | {minutes} | {(raised <= minutes).sum()} |", *(f"{t:.1f} |" for t in times)
        )
    report_falls(monitor)
    report_normal(monitor)
    report_faults(monitor)


if __name__ == "__main__":
    report(monitor_of(*read_ctu(Path(sys.argv[1]))[1:3]))
