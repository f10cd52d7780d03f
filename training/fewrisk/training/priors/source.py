"""Another site's model, read through the local table's columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.safeguards import Profile
from fewrisk.runtime.column import Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import fold, quoted, read_number
from fewrisk.tables.levels import OTHER
from fewrisk.training import tuned
from fewrisk.training.model import Model
from fewrisk.training.safeguards.fitting import log_odds

FEWEST_FOR_A_SCALE = 5
_OTHER_UNIT_RATIO = 3.0  # Of two medians. No case mix moves a measurement that far.


@dataclass(frozen=True)
class Link:
    """A local column, and the same column in a source."""

    local_at: int
    source_at: int
    local: Column
    column: Column
    profile: Profile

    @cached_property
    def level_codes(self) -> Array:
        """The source's value for each local level, or NaN where it has none."""
        levels = self.local.categories or ()
        listed = replace(self.column, other=False)
        codes = _encoded(listed, list(levels))
        spare = {
            code: level for code, level in enumerate(listed.categories or ()) if code not in codes
        }
        for at in np.flatnonzero(np.isnan(codes)):
            fitting = [code for code, level in spare.items() if _is_spelling(level, levels[at])]
            if len(fitting) == 1 and sum(_is_spelling(spare[fitting[0]], x) for x in levels) == 1:
                codes[at] = fitting[0]
        return codes

    def guessed_levels(self) -> Iterator[str]:
        """The local levels that were matched by their first letters alone."""
        for level, code in zip(self.local.categories or (), self.level_codes, strict=True):
            if self.column.categories and not np.isnan(code):
                theirs = self.column.categories[int(code)]
                if _is_stem(level, theirs):
                    yield f"{self.local.name} = {level} as {theirs}"

    @property
    def is_number(self) -> bool:
        """Whether both sites have a number here, so that values pass as they are."""
        return not (self.local.categories or self.column.categories)

    def values(self, local: Array) -> Array:
        """Encoded local values as the source encodes them. What it cannot read is a gap."""
        if self.is_number:
            return local
        if not self.local.categories:
            return _encoded(self.column, local)
        unlisted = len(self.column.categories or ()) - 1 if self.column.other else np.nan
        codes = np.array([*np.nan_to_num(self.level_codes, nan=unlisted), np.nan])
        return np.asarray(codes[np.nan_to_num(local, nan=-1).astype(np.intp)])

    def local_levels(self) -> Array:
        """The encoded local values that stand for levels, where either site has a category."""
        if self.local.categories:
            return np.arange(len(self.local.categories), dtype=float)
        local = np.array([0, 1, *map(read_number, self.column.categories or ())], float)
        return np.unique(local[~np.isnan(local)])

    def is_on_another_scale(self, local: Array) -> bool:
        """Whether the local numbers are evidently in another unit."""
        units = {fold(one.display_unit) for one in (self.local, self.column) if one.display_unit}
        present = local[~np.isnan(local)]
        if not self.is_number or self.column.flag or len(present) < FEWEST_FOR_A_SCALE:
            return False
        lowest, low, middle, high, highest = self.profile.quantiles
        first, median, third = np.quantile(present, [0.25, 0.5, 0.75])
        if len(units) > 1:  # One unit has many spellings, so the values must differ too.
            return not low <= median <= high
        is_far = median < lowest - (highest - lowest) or median > highest + (highest - lowest)
        is_multiple = min(median, middle) > 0 and (
            max(median / middle, middle / median) > _OTHER_UNIT_RATIO
        )
        return bool((third < lowest or first > highest) and (is_far or is_multiple))


@dataclass(frozen=True)
class Source:
    name: str
    model: Model
    links: tuple[Link, ...]
    rescaled: tuple[str, ...]  # Local columns that it has too, but in another unit.

    @classmethod
    def linked(cls, name: str, model: Model, schema: Schema, matrix: Array) -> Source:
        """`schema` and `matrix` are the local table."""
        links, rescaled = [], []
        for source_at, local_at in _same_names(model.schema.names, schema.names):
            known = model.schema.columns[source_at], model.frozen.safeguards.profiles[source_at]
            link = Link(local_at, source_at, schema.columns[local_at], *known)
            if link.is_on_another_scale(matrix[:, local_at]):
                rescaled.append(link.local.name)
            else:
                links.append(link)
        if not (links or rescaled):
            raise FewriskError(
                f"the table has none of the columns of {quoted(name)}, which are "
                f"{listing(model.schema.names)}; give the local columns those names"
            )
        return cls(name, model, tuple(links), tuple(rescaled))

    def log_odds(self, matrix: Array) -> Array:
        """Of local rows. A column that they lack is a gap."""
        rows = np.full((len(matrix), len(self.model.schema.columns)), np.nan, np.float32)
        for link in self.links:
            rows[:, link.source_at] = link.values(matrix[:, link.local_at])
        return log_odds(self.model.frozen, rows)

    def knots(self, link: Link) -> Array:
        """[ramps, 2]: where each of a column's ramps starts and ends, in the source's values."""
        ramps = self.model.frozen.ramps
        own = ramps.source == link.source_at
        return np.column_stack([ramps.start[own], ramps.end[own]])

    def telling_levels(self, link: Link) -> Array:
        """The local levels at which the source's curve steps. It treats the rest alike."""
        levels = link.local_levels()
        is_few = len(levels) <= tuned.COMMON_LEVELS
        return np.asarray(levels[is_few | np.isin(link.values(levels), self.knots(link))])

    def doubts(self) -> Iterator[str]:
        """What did not carry over."""
        name, model = quoted(self.name), self.model
        linked = {link.source_at for link in self.links}
        if unseen := [at for at in np.argsort(-model.attention, kind="stable") if at not in linked]:
            columns = [model.schema.columns[at] for at in unseen]
            checked = listing([one.name for one in columns if one.required or one.critical])
            yield (
                f"{name} gets no usable value for {listing([one.name for one in columns])}, which "
                f"had {model.attention[unseen].sum():.0%} of its attention. If the table has such "
                "a column under another name, rename it."
            ) + (f" Its checks of {checked} are lost." if checked else "")
        if self.rescaled:
            yield (
                f"The values of {listing(self.rescaled)} are far from those in {name}, so they are "
                "learned from the local rows alone. If the unit differs, convert them."
            )
        if guessed := [guess for link in self.links for guess in link.guessed_levels()]:
            yield f"{name} reads {listing(guessed)}. If that is wrong, rename the local level."
        unknown = [
            f"{link.local.name} = {level}"
            for link in self.links
            for level, code in zip(link.local.categories or (), link.level_codes, strict=True)
            if np.isnan(code) and level != OTHER
        ]
        if unknown:
            yield (
                f"{name} does not know the levels {listing(unknown)}, so they are learned from the "
                "local rows alone. If it has them under another name, spell them as it does."
            )


def _same_names(wanted: Sequence[str], present: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of positions: equal names first, then those that differ in case or punctuation."""
    pairs: dict[int, int] = {}
    for form in (str, fold, _letters_and_digits):
        taken = set(pairs.values())
        sides: tuple[dict[str, list[int]], ...] = {}, {}
        for side, names, done in zip(sides, (wanted, present), (pairs, taken), strict=True):
            for at, name in enumerate(names):
                if at not in done:
                    side.setdefault(form(name), []).append(at)
        for key, [first, *rivals] in sides[0].items():
            if not rivals and len(sides[1].get(key, ())) == 1:
                pairs[first] = sides[1][key][0]
    return sorted(pairs.items())


def _letters_and_digits(text: str) -> str:
    """Signs such as +, % and <, and the point of 1.5, change a meaning, and stay."""
    return re.sub(r"[\s_()\[\]]|[-.](?=[^\W\d])|(?<=[^\W\d])[-.](?=\d)", "", fold(text))


def _is_spelling(first: str, second: str) -> bool:
    """Whether two levels differ only in punctuation, or one is the other's initial or stem."""
    return "" != _letters_and_digits(first) == _letters_and_digits(second) or _is_stem(
        first, second
    )


def _is_stem(first: str, second: str) -> bool:
    short, long = sorted(map(_letters_and_digits, (first, second)), key=len)
    # An ending of under three letters makes another level: stage I and II, or blood group A and AB.
    return bool(short) and long.isalpha() and long.startswith(short) and len(long) >= len(short) + 3


def _encoded(column: Column, cells: object) -> Array:
    codes = Schema((column,)).encode({column.name: cells})[:, 0]
    return np.where(np.isinf(codes) | (bool(column.categories) & (codes < 0)), np.nan, codes)
