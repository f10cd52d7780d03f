"""Why one row has its risk: Shapley values of the log odds, against a typical patient.

The typical patient has each column's training median or commonest category, and lacks what most
training rows lack. The exported graph itself scores mixtures of that patient and the row, so

    sum of contributions = logit(risk) - logit(typical_risk).
"""

import math
import random
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.decisions import Score
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import number_text

UNSEEN_TEXT = "(unseen category)"
_MIXTURES = 512  # Scored for one row. With up to 9 untypical columns, that is all there are.
_FEWEST_ORDERS = 4
_NAMED_IN_TEXT = 5

Cell = float | str | None
Floats = NDArray[np.float32]


class Contribution(NamedTuple):
    """Values are in the user's units, or None if missing. A positive `log_odds` adds risk."""

    name: str
    value: Cell
    typical: Cell
    log_odds: float


class Explanation(NamedTuple):
    """One contribution for each column, the largest first; none when the risk is NaN."""

    score: Score
    typical_risk: float
    contributions: tuple[Contribution, ...]
    units: Mapping[str, str]  # By column, where the dictionary states one.
    reason_columns: dict[str, tuple[str, ...]]  # The columns behind each of the score's reasons.

    def text(self) -> str:
        """The leading columns, then the rest as one term, so that the line still adds up."""
        moving = [each for each in self.contributions if each.log_odds]
        named, rest = moving[:_NAMED_IN_TEXT], moving[_NAMED_IN_TEXT:]
        terms = [f"{each.name} {self._stated(each)}: {each.log_odds:+.2f}" for each in named]
        if rest:
            terms.append(f"{len(rest)} more: {sum(each.log_odds for each in rest):+.2f}")
        return "; ".join(terms)

    def to_json(self) -> dict[str, Any]:
        return {
            "typical_risk": self.typical_risk,
            "contributions": [
                each._asdict()
                | ({"unit": self.units[each.name]} if each.name in self.units else {})
                for each in self.contributions
            ],
            "reason_columns": self.reason_columns,
        }

    def _stated(self, contribution: Contribution) -> str:
        name, value, *_ = contribution
        if value is None:
            return "missing"
        text = value if isinstance(value, str) else number_text(value)
        return f"= {text} {self.units[name]}" if name in self.units else f"= {text}"


class Explainer:
    def __init__(
        self, schema: Schema, metadata: Mapping[str, Any], risks: Callable[[Floats], Floats]
    ) -> None:
        self._schema, self._risks = schema, risks
        profiles = metadata["columns"]
        measured = np.array([_middle(profile) for profile in profiles], np.float32)
        usually_missing = [profile["missing"] > 0.5 for profile in profiles]
        self._references = [
            (vector, float(risks(vector[None])[0]), self._cells(vector))
            for vector in (np.where(usually_missing, np.float32("nan"), measured), measured)
        ]

    def __call__(self, row: Floats, own_risk: float) -> tuple[float, tuple[Contribution, ...]]:
        """The typical patient's risk, and the contributions."""
        gaps = np.isnan(row)
        # A mixture with nothing in it has no risk. Where one could arise, nothing is left missing.
        could_be_empty = bool((gaps | np.isnan(self._references[0][0])).all())
        typical, typical_risk, typical_cells = self._references[could_be_empty]
        if math.isnan(own_risk):
            return typical_risk, ()

        shares = np.zeros(len(row))
        differing = np.flatnonzero((row != typical) & ~(gaps & np.isnan(typical)))
        if len(differing):
            taken, gains, losses, weights = _plan(len(differing))
            columns = np.zeros((len(row), taken.shape[1]), bool)
            columns[differing] = taken
            mixtures = np.where(np.ascontiguousarray(columns.T), row, typical)
            risk = self._risks(mixtures).astype(np.float64)
            risk[0], risk[-1] = typical_risk, own_risk  # A batch may round them differently.
            odds = np.log(risk / (1 - risk))
            shares[differing] = ((odds[gains] - odds[losses]) * weights).sum(axis=1)
        names, cells = self._schema.names, self._cells(row)
        contributions = map(Contribution, names, cells, typical_cells, shares.tolist(), strict=True)
        ranked = sorted(contributions, key=lambda each: -abs(each.log_odds))
        return typical_risk, tuple(ranked)

    def _cells(self, vector: Floats) -> list[Cell]:
        cells: list[Cell] = []
        for column, code in zip(self._schema.columns, vector, strict=True):
            number = float(str(code))  # 0.1, as it was typed, and not 0.10000000149.
            if math.isnan(number):
                cells.append(None)
            elif column.categories is None:
                cells.append(number)
            elif number.is_integer() and 0 <= number < len(column.categories):
                cells.append(column.categories[int(number)])
            else:
                cells.append(UNSEEN_TEXT)
        return cells


def _middle(profile: dict[str, Any]) -> float:
    if profile["shares"]:
        return float(np.argmax(profile["shares"]))
    return float(profile["quantiles"][len(profile["quantiles"]) // 2])


class _Plan(NamedTuple):
    """Column i's value is the sum of weights[i] * (odds[gains[i]] - odds[losses[i]]).

    The first mixture takes nothing from the row, and the last takes everything.
    """

    taken: NDArray[np.bool_]  # [columns, mixtures]
    gains: NDArray[np.intp]
    losses: NDArray[np.intp]
    weights: NDArray[np.float64]


@lru_cache(64)
def _plan(count: int) -> _Plan:
    return _every_mixture(count) if 2**count <= _MIXTURES else _some_orders(count)


def _every_mixture(count: int) -> _Plan:
    """Shapley's formula: joining s others has the weight s! (n - 1 - s)! / n!."""
    bits = 1 << np.arange(count)[:, None]
    taken = np.arange(2**count) & bits > 0
    losses = np.nonzero(~taken)[1].reshape(count, -1)
    by_size = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    return _Plan(taken, losses | bits, losses, by_size[taken.sum(axis=0)[losses]])


def _some_orders(count: int) -> _Plan:
    """Move to the row one column at a time, in fixed orders and their reverses.

    Each walk adds up to the whole difference, and an order with its reverse is exact for
    interactions of two columns.
    """
    draw = random.Random(0).random  # Python promises this sequence in every version.
    pairs = max(_FEWEST_ORDERS, _MIXTURES // (2 * count))
    forward = np.argsort([[draw() for _ in range(pairs)] for _ in range(count)], axis=0)
    steps = np.hstack([forward, count - 1 - forward])  # When each column joins each walk.
    between = (steps[:, :, None] < np.arange(1, count)).reshape(count, -1)
    taken = np.column_stack([np.zeros(count, bool), between, np.ones(count, bool)])
    start = np.arange(2 * pairs) * (count - 1)
    losses = np.where(steps == 0, 0, start + steps)
    gains = np.where(steps == count - 1, taken.shape[1] - 1, start + steps + 1)
    return _Plan(taken, gains, losses, np.full(steps.shape, 1 / (2 * pairs)))
