"""One input column of a model, and how model files describe it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import Unit, number_text, quoted

MAX_CATEGORIES = 10_000
LARGEST_NUMBER = 3.4028234663852886e38  # Of float32.

Effect = Literal["rises", "falls"]
Bounds = tuple[float, float]

_UNIT_NOTES = {None: "", "days": " days", "%": ", where 1 is 100%"}


@dataclass(frozen=True)
class Column:
    """A number column, or a category column when it has `categories`.

    Attributes:
        flag: A number column that held only 0 and 1, where `yes` and `no` can stand for them.
        unit: What every training cell had written after its number, and a cell may have again.
        other: The last category stands for every one that is not listed.
        exact: Leading zeros and letter case tell short codes apart, as in `042` or `Aa`.
        aliases: Pairs of a code and the category that it stands for, as an SPSS file has them.
        display_unit: The unit that the dictionary states. It is shown, and changes no value.
        missing_codes: Numbers that stand for a gap. In a category column they are cells as the
            user writes them, and never category indices.
        valid: A number outside these bounds is an error. The bounds are inside, and may be
            infinite.
        critical: A number outside these bounds alerts whatever the risk.
        required: Whether a row needs this value to be `clear`.
        effect: The only way in which the risk may move as the number grows.
    """

    name: str
    categories: tuple[str, ...] | None = None
    flag: bool = False
    unit: Unit | None = None
    other: bool = False
    exact: bool = False
    aliases: tuple[tuple[str, str], ...] = ()
    display_unit: str | None = None
    missing_codes: tuple[float, ...] = ()
    valid: Bounds | None = None
    critical: Bounds | None = None
    required: bool = False
    effect: Effect | None = None

    def described(self, low: float | None, high: float | None) -> list[str]:
        """In words: a number's accepted range and its unit, then whatever else is stated."""
        unit = f" {self.display_unit}" if self.display_unit else _UNIT_NOTES[self.unit]
        if self.display_unit and self.unit == "%":
            unit += _UNIT_NOTES["%"]
        span = "a number" if low is None or high is None else f"{low:.6g} to {high:.6g}"
        codes = ", ".join(number_text(float(code)) for code in self.missing_codes)
        clauses = [
            self.categories is None and span + unit,
            self.valid and f"an error {_outside(self.valid)}",
            self.critical and f"critical {_outside(self.critical)}",
            codes and f"missing if {codes}",
            self.required and "required",
            self.effect and f"risk {self.effect} with it",
        ]
        return [clause for clause in clauses if isinstance(clause, str) and clause]

    def to_json(self) -> dict[str, Any]:
        """Only what differs from the defaults. JSON has no infinity, so an open end is null."""
        stated = {
            field.name: _plain(value)
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        }
        return {"name": self.name, "categories": None} | stated

    @classmethod
    def from_json(cls, entry: object) -> Column:
        """Keys that are no field, such as an exported file's summaries, are passed over."""
        if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
            raise FewriskError("each column in a model's schema must have a name")
        stated = {}
        for key, read in _READERS.items():
            if entry.get(key) is not None:
                try:
                    stated[key] = read(entry[key])
                except ValueError as error:
                    raise FewriskError(f"the {key} of {quoted(entry['name'])} {error}") from None
        if stated.get("other") and "categories" not in stated:
            raise FewriskError(f"{quoted(entry['name'])} has an other level, but no categories")
        return cls(entry["name"], **stated)


def _outside(bounds: Bounds) -> str:
    sides = zip(("below", "above"), map(float, bounds), strict=True)
    return " or ".join(f"{side} {number_text(end)}" for side, end in sides if math.isfinite(end))


def read_numbers(value: object) -> tuple[float, ...]:
    if not isinstance(value, list | tuple) or not all(map(_is_number, value)):
        raise ValueError("must be a list of numbers, such as [-9, 999]")
    return tuple(map(float, value))


def read_bounds(value: object) -> Bounds:
    """An open end is null or infinite."""
    if isinstance(value, list | tuple) and len(value) == 2:
        low = -math.inf if value[0] is None else value[0]
        high = math.inf if value[1] is None else value[1]
        are_ends = (low == -math.inf or _is_number(low)) and (high == math.inf or _is_number(high))
        if are_ends and low <= high:
            return float(low), float(high)
    raise ValueError("must be a low and a high number, such as [40, 150] or [90, inf]")


def read_truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def read_unit(value: object) -> str:
    if not isinstance(value, str) or not value.isprintable() or len(value) > 40:
        raise ValueError("must be one line of text, of 40 characters at most")
    return value


def one_of(*choices: str, remedy: str = "") -> Callable[[object], object]:
    def read(value: object) -> object:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"must be {' or '.join(map(repr, choices))}{remedy}")
        return value

    return read


def _read_categories(value: object) -> tuple[str, ...]:
    if not (
        isinstance(value, list)
        and 0 < len(value) <= MAX_CATEGORIES
        and all(isinstance(category, str) for category in value)
        and len(set(value)) == len(value)
    ):
        raise ValueError(f"must be 1 to {MAX_CATEGORIES:,} different texts")
    return tuple(value)


def _read_aliases(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, list) or not all(
        isinstance(pair, list) and list(map(type, pair)) == [str, str] for pair in value
    ):
        raise ValueError("must be pairs of a code and a category")
    return tuple((code, category) for code, category in value)


def _is_number(value: object) -> bool:
    return (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and abs(value) <= LARGEST_NUMBER
    )


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return None if value in (-math.inf, math.inf) else value


_READERS: dict[str, Callable[[object], Any]] = {
    "categories": _read_categories,
    "flag": read_truth,
    "unit": one_of(*get_args(Unit), remedy="; upgrade fewrisk"),
    "other": read_truth,
    "exact": read_truth,
    "aliases": _read_aliases,
    "display_unit": read_unit,
    "missing_codes": read_numbers,
    "valid": read_bounds,
    "critical": read_bounds,
    "required": read_truth,
    "effect": one_of(*get_args(Effect)),
}
