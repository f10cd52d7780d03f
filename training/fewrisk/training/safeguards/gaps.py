"""What the loss of each input costs, found by blanking it."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from fewrisk.frozen.arrays import Array

LogOdds = Callable[[Array], Array]  # Encoded rows [N, columns] to [N].

# Where many rows lacked a column, its gaps are free, or much of a ward would be unsure.
# "Many" is the last of these shares, or an earlier one while it takes `clear` from few rows.
_ORDINARY_GAPS, _PRICE = (0.1, 0.075, 0.05), 0.02
# A gap that can hide this many log odds can hide a dying patient, and is worth a higher price.
_DECISIVE_COST, _DECISIVE_PRICE = 3.0, 0.09
_TELLING_EVENTS = 3
_SAFE_SHARE = 1 / 3  # Of the prevalence. A test that only well patients skip has fewer events.
# The work is rows times columns, so a wide table gets fewer rows.
_TRIED_CELLS, _FEWEST_TRIED, _MOST_TRIED = 20_000, 64, 500


def gap_costs(
    log_odds: LogOdds, rows: Array, outcome: Array, threshold: float, missing: Array
) -> Array:
    """For each column, the greatest fall in log odds that a gap causes in a row that alerts."""
    odds = log_odds(rows)
    # A high threshold leaves few alerts to try, so the riskiest tenth of the rows count as such.
    alerts = rows[odds >= min(threshold, np.quantile(odds, 0.9))]
    costs = np.array([falls.max(initial=0) for falls in _falls(log_odds, alerts)])

    def doubted(charged: Array) -> Array:
        at_worst = odds + np.isnan(rows) @ (costs * charged)
        return np.asarray((odds <= threshold) & (at_worst > threshold))

    for most in _ORDINARY_GAPS:
        if doubted(charged := missing <= most).mean() <= _PRICE:
            break
    for column in np.argsort(-costs, kind="stable")[: np.sum(costs >= _DECISIVE_COST)]:
        with_it = charged | (np.arange(len(costs)) == column)
        # The outcomes of the rows that are clear only because its gaps are free.
        passed = outcome[doubted(with_it) & ~doubted(charged)]
        did_badly = passed.sum() >= max(_TELLING_EVENTS, expit(threshold) * len(passed))
        did_well = passed.sum() + _TELLING_EVENTS < _SAFE_SHARE * outcome.mean() * len(passed)
        if did_badly or (not did_well and doubted(with_it).mean() <= _DECISIVE_PRICE):
            charged = with_it
    return np.where(charged, costs, 0)


def gap_variances(log_odds: LogOdds, rows: Array) -> Array:
    """For each column, the mean square of what a gap does to the log odds."""
    return np.array([np.mean(falls**2) if len(falls) else 0 for falls in _falls(log_odds, rows)])


def _falls(log_odds: LogOdds, rows: Array) -> list[Array]:
    """For each column, how far blanking it lowers the log odds of the rows that have it."""
    count = int(np.clip(_TRIED_CELLS // rows.shape[1], _FEWEST_TRIED, _MOST_TRIED))
    if len(rows) > count:  # Spread over the risks, so that the order of the rows does not matter.
        by_risk = np.argsort(log_odds(rows), kind="stable")
        rows = rows[by_risk[np.linspace(0, len(rows) - 1, count, dtype=int)]]
    whole, falls = log_odds(rows), []
    for column in range(rows.shape[1]):
        has_it = ~np.isnan(rows[:, column])
        blanked = rows[has_it]
        blanked[:, column] = np.nan
        falls.append(whole[has_it] - log_odds(blanked))
    return falls
