"""A speed trick: many rules about single numbers, decided together.

A runtime spends longer starting a node than comparing two numbers, and a monitor's rules have
hundreds of comparisons, ands and ors. Here they all take the same dozen nodes. The rules' own nodes
are then unread, so the builder drops them.
"""

from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fewrisk.signals.series import Series, gathered


class _Test(NamedTuple):
    """It passes if `sign * value > limit` comes out as `wanted`."""

    value: Series
    sign: float
    limit: float
    wanted: bool


_Clauses = list[list[_Test]]  # A rule holds if all the tests of any one clause pass.


def decided(*groups: Collection[Series]) -> list[Series]:
    """The same as `joined(*group).ones()` for each group of masks of length 1."""
    written = [_clauses(rule, wanted=True) for group in groups for rule in group]
    clauses = [clause for rule in written for clause in rule]
    values, signs, limits, wanted = zip(*(test for each in clauses for test in each), strict=True)
    failed = (gathered(values) * np.array(signs) > np.array(limits)).op("Xor", np.array(wanted))
    met = _totals(failed.ones(), clauses).under(0.5)
    return _totals(met, written).over(0.5).split(*map(len, groups))


def _totals(values: Series, groups: Sequence[Sequence[object]]) -> Series:
    """A sum for each group, whose members have a value each, in order."""
    ends = np.cumsum([len(group) for group in groups]) - 1
    return values.running_total().taken(ends).steps()


def _clauses(mask: Series, wanted: bool) -> _Clauses:
    """When `mask` comes out as `wanted`, in disjunctive normal form."""
    match mask.origin:
        case "Not", inner:
            return _clauses(inner, not wanted)
        case ("And" | "Or") as kind, Series() as one, Series() as other:
            left, right = _clauses(one, wanted), _clauses(other, wanted)
            needs_both = (kind == "And") == wanted
            return [a + b for a, b in product(left, right)] if needs_both else left + right
        case ("Greater" | "Less") as kind, value, (int() | float()) as limit:
            sign = 1.0 if kind == "Greater" else -1.0
            return [[_Test(value, sign, sign * limit, wanted)]]
        case _:
            return [[_Test(mask.ones(), 1.0, 0.5, wanted)]]
