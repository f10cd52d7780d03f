"""All checks on single values as one comparison, whatever limits the columns have.

Each check is a step function of its column. The plain checks are run here on both sides of every
limit, and the graph keeps only the cuts at which an answer changes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewrisk.export.tracing import Truth
from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import FrozenModel
from fewrisk.runtime.limits import Cells, Limits, Values

_FLOAT = np.finfo(np.float32)


def step_checks(model: FrozenModel) -> FrozenModel:
    return _SteppedModel(**{name: getattr(model, name) for name in model.__dataclass_fields__})


@dataclass(frozen=True)
class _SteppedModel(FrozenModel):
    @cached_property
    def limits(self) -> Limits:
        return _SteppedLimits(super().limits)


class _SteppedLimits(Limits):
    def __init__(self, plain: Limits) -> None:
        vars(self).update(vars(plain))
        cuts = _cuts(plain.edges())
        # A cut is the greatest value under its step, so the next cut is a value above it.
        probes = np.vstack([cuts, np.full(cuts.shape[1], np.inf)])
        checks: dict[str, Callable[[Values], Cells]] = {
            "out_of_range": plain.out_of_range,
            "unseen_category": plain.unseen_category,
            "critical_value": plain.critical_value,
            # One test of its own finds infinity faster than two more cuts a column.
            "invalid_value": lambda values: plain.invalid_value(np.nan_to_num(values)),
        }
        answers = np.array([check(probes) for check in checks.values()], np.float64)
        rises = np.diff(answers, axis=1)
        self._columns, steps = np.nonzero(rises.any(axis=0).T)
        self._cuts = cuts[steps, self._columns]
        own_column = np.eye(cuts.shape[1])[self._columns]
        self._steps = {
            name: (answer[0], rise[steps, self._columns, None] * own_column)
            for name, answer, rise in zip(checks, answers, rises, strict=True)
        }

    def out_of_range(self, values: Values) -> Cells:
        return self._stepped("out_of_range", values)

    def unseen_category(self, values: Values) -> Cells:
        return self._stepped("unseen_category", values)

    def critical_value(self, values: Values) -> Cells:
        return self._stepped("critical_value", values)

    def invalid_value(self, values: Values) -> Cells:
        infinite: Cells = np.isinf(values)
        return infinite | self._stepped("invalid_value", values)

    def _stepped(self, check: str, values: Any) -> Cells:
        lowest, rises = self._steps[check]
        # A gap passes no cut, and must not get the answer of the lowest values.
        count = (1 - np.isnan(values)) * lowest + (values[:, self._columns] > self._cuts) @ rises
        found: Any = Truth(count.recorder, count.form, counts=True)
        cells: Cells = found
        return cells


def _cuts(edges: Array) -> Array:
    """In order, each edge and the float32 just under it, down each column."""
    with np.errstate(over="ignore", under="ignore"):
        under = np.nextafter(edges, np.float32(-np.inf))
    under[edges == 0] = -_FLOAT.tiny  # Some CPUs read a subnormal number as 0.
    return np.sort(np.vstack([under, edges]), axis=0)
