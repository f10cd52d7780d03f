"""A simulated ward, and the commands that take it to a monitor."""

import numpy as np
import pandas as pd
from click.testing import CliRunner

from fewrisk.charts.simulate import simulate_ward
from fewrisk.cli import main

LONG = ("--patient", "stay", "--time", "hours", "--name", "name", "--value", "value")
WELL = {"HR": 80.0, "SBP": 124.0, "RespRate": 16.0, "SpO2": 97.0, "Temp": 36.9}
ADMISSION = {"Age": 50, "Unit": "medical", "Lactate": 1.3, "GCS": 15}
DICTIONARY = """
[columns.HR]
unit = "bpm"
valid = [0, 350]
critical = [40, 150]
missing = [999, -9]
[columns.SpO2]
critical = [85, inf]
[columns.Age]
required = true
[columns.Bed]
use = false
"""


def fewrisk(*arguments, succeeds=True):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def features(folder, chart, *options, layout=LONG):
    """The table for a chart given as a frame or as text."""
    text = chart if isinstance(chart, str) else chart.to_csv(index=False)
    (folder / "chart.csv").write_text(text)
    fewrisk("vitals", "features", folder / "chart.csv", *layout, *options, "-o", folder / "f.csv")
    return pd.read_csv(folder / "f.csv")


def ward(stays, seed=0):
    """Besides the numbers, a category, an unused signal, a missing-value code and a coma scale."""
    random = np.random.default_rng(seed)
    chart, outcomes = simulate_ward(random, stays)
    chart.loc[(chart.name == "HR") & (random.random(len(chart)) < 0.01), "value"] = 999
    fixed = outcomes[["stay"]].assign(hours=0.0)
    unit = fixed.assign(name="Unit", value=random.choice(["medical", "surgical"], stays))
    # One survivor in five is sedated, and has the same GCS of 3 as half of those who die.
    is_deep = np.arange(stays) // 6 % np.where(outcomes.died, 2, 5) == 0
    awake = fixed.assign(name="GCS", value=random.integers(13, 16, stays))
    later = awake.assign(hours=20.0, value=np.where(is_deep, 3, random.integers(13, 16, stays)))
    bed = fixed.assign(name="Bed", value=7)
    return pd.concat([chart, unit, bed, awake, later], ignore_index=True), outcomes


def stay_well(monitor, hours=12):
    monitor.reset()
    monitor.push(0, ADMISSION)
    return [monitor.push(3600 * hour, WELL) for hour in range(hours + 1)][-1]
