"""What training looked like: the grounds on which a patient may be called `clear`."""

from dataclasses import dataclass

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.metadata import QUANTILES


@dataclass(frozen=True)
class Profile:
    """One column in training."""

    # Patients who did well have vouched for the values from `low` to `high`.
    low: float
    high: float
    missing: float  # The share of gaps.
    quantiles: tuple[float, ...]  # Of a number column, at QUANTILES.
    shares: tuple[float, ...]  # Of a category column, by code.
    # How far a gap can lower an alerting patient's log odds; 0 where gaps are ordinary.
    gap_cost: float = 0.0
    gap_variance: float = 0.0  # What a gap adds to the variance of the log odds.


@dataclass(frozen=True)
class Safeguards:
    profiles: tuple[Profile, ...]
    most_missing: int  # A row with more gaps than this is unlike any in training.
    unproven: bool  # Whether the model did no better than chance on held-out rows.
    unsure_rate: float | None = None  # To expect of new rows like the training rows.

    def hidden_log_odds(self, gaps: Array) -> Array:
        """How much higher the log odds could be with the gaps filled in [N, 1]."""
        hidden: Array = gaps @ np.array([[profile.gap_cost] for profile in self.profiles])
        return hidden

    def gap_variance(self, gaps: Array) -> Array:
        added: Array = gaps @ np.array([[profile.gap_variance] for profile in self.profiles])
        return added

    def synthetic_rows(self, count: int) -> Array:
        """Plausible rows, with no gaps, that belong to no patient: each column is drawn alone."""
        random = np.random.default_rng(0)
        columns = [
            random.integers(len(profile.shares), size=count)
            if profile.shares
            else np.interp(random.uniform(0.05, 0.95, count), QUANTILES, profile.quantiles)
            for profile in self.profiles
        ]
        return np.column_stack(columns).astype(np.float32)
