"""Simulated patients whose true risk is known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def patients(rows, seed=0):
    """A table with text, gaps and a useless column; the outcome; and the true risk."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(60, 12, rows).round(),
            "glucose": random.lognormal(4.5, 0.25, rows).round(),
            "sex": random.choice(["F", "M"], rows),
            "ward": random.choice(["cardiac", "medical", "surgical"], rows),
            "noise": random.normal(size=rows),
        }
    )
    odds = (frame.age - 60) / 9 + 3 * np.log(frame.glucose / 90) + (frame.ward == "cardiac") - 3
    risk = expit(odds.to_numpy())
    frame.loc[random.random(rows) < 0.1, "noise"] = np.nan
    return frame, (random.random(rows) < risk).astype(int), risk
