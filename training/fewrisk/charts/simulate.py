"""Charts from a formula, for the demo and the tests. They are no patient's."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class _Vital(NamedTuple):
    usual: float
    between_patients: float
    noise: float
    when_worst: float  # The shift in a patient who is as ill as can be.
    every_hours: float
    decimals: int = 0


_VITALS = {
    "HR": _Vital(80, 9, 4, 38, 1),
    "SBP": _Vital(124, 12, 7, -34, 1),
    "RespRate": _Vital(16, 2, 1.5, 11, 1),
    "SpO2": _Vital(96.5, 1, 0.8, -7, 1),
    "Temp": _Vital(36.9, 0.25, 0.15, 1.3, 4, 1),
    "Lactate": _Vital(1.4, 0.25, 0.15, 3, 20, 1),
}
HOURS = 48


def simulate_stay(random: np.random.Generator, decline: float) -> pd.DataFrame:
    """Hours, name and value of a patient who worsens by `decline`, from 0 to 1, during the stay."""
    onset = random.uniform(0, 0.6 * HOURS)
    age = np.clip(random.normal(62 + 12 * decline, 13), 18, 95).round()
    parts = [(np.zeros(1), "Age", np.array([age]))]
    for name, vital in _VITALS.items():
        gaps = vital.every_hours * random.uniform(0.7, 1.3, int(2 * HOURS / vital.every_hours))
        hours = (random.uniform(0, 0.4) + gaps.cumsum() - gaps[0]).round(2)
        hours = hours[hours <= HOURS]
        illness = decline * (0.25 + 0.75 * np.clip((hours - onset) / (0.4 * HOURS), 0, 1))
        values = random.normal(vital.usual, vital.between_patients) + vital.when_worst * illness
        values += random.normal(0, vital.noise, len(hours))
        parts.append(
            (hours, name, values.clip(max=100 if name == "SpO2" else np.inf).round(vital.decimals))
        )
    rows = [
        (at, name, value)
        for hours, name, values in parts
        for at, value in zip(hours, values, strict=True)
    ]
    return pd.DataFrame(sorted(rows), columns=["hours", "name", "value"])


def simulate_ward(random: np.random.Generator, stays: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A long chart, and who died."""
    died = np.arange(stays) % 6 == 0
    declines = np.where(died, random.beta(3, 2, stays), random.beta(1, 6, stays))
    charts = [simulate_stay(random, decline) for decline in declines]
    ids = [f"S{number:04}" for number in range(stays)]
    chart = pd.concat(charts, keys=ids, names=["stay"]).reset_index(level=0)
    return chart.reset_index(drop=True), pd.DataFrame({"stay": ids, "died": died.astype(int)})
