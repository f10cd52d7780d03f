"""What the local columns take over from the sources: stated facts, types and levels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.runtime.column import MAX_CATEGORIES, Bounds, Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import quoted
from fewrisk.tables.dictionary import Dictionary, Entry
from fewrisk.tables.levels import spells_flag
from fewrisk.training.priors.source import Link, Source


def with_inherited_facts(
    dictionary: Dictionary, sources: Sequence[Source], matrix: Array
) -> Dictionary:
    """The local dictionary wins, and then the sources in their order.

    A critical value or a promised direction must not be lost because a model moved. So a value
    that is critical to any source is critical here.
    """
    links = [link for source in sources for link in source.links]
    for name in dict.fromkeys(link.local.name for link in links):
        own = [link for link in links if link.local.name == name]
        entry = dictionary[name]
        facts = dict[str, Any](required=any(link.column.required for link in own) or None)
        if numbers := [link for link in own if link.is_number or _is_yes_or_no(link)]:
            facts |= _number_facts(entry, numbers)
        elif not entry.is_number and any(
            _holds_its_codes(link, matrix[:, link.local_at]) for link in own
        ):
            facts["type"] = "category"
        unstated = {key: fact for key, fact in facts.items() if getattr(entry, key) is None}
        dictionary = dictionary.stating([name], **unstated)
    return dictionary


def with_inherited_levels(schema: Schema, source: Source) -> Schema:
    """Add the levels that the source has learned, but that too few local patients have."""
    columns = list(schema.columns)
    for link in source.links:
        local, theirs = link.local, link.column
        if not (local.categories and theirs.categories) or local.exact != theirs.exact:
            continue
        named = len(local.categories) - local.other
        if np.isnan(link.level_codes[:named]).all():  # The two sites code it differently.
            continue
        added = [
            level
            for code, level in enumerate(theirs.categories[: len(theirs.categories) - theirs.other])
            if code not in link.level_codes and not level.startswith("(withheld ")
        ]
        levels = *local.categories[:named], *added, *local.categories[named:]
        if len(levels) <= MAX_CATEGORIES:
            columns[link.local_at] = replace(local, categories=levels)
    return Schema(tuple(columns))


def _holds_its_codes(link: Link, local: Array) -> bool:
    """Whether a local number column is what the source has as a category of several levels."""
    if link.local.categories or link.local.flag:
        return False
    return bool(np.mean(~np.isnan(link.values(local[~np.isnan(local)]))) > 0.5)


def _is_yes_or_no(link: Link) -> bool:
    return link.column.flag and spells_flag(link.local.name, link.local.categories or ())


def _number_facts(entry: Entry, links: Sequence[Link]) -> dict[str, Any]:
    """Of one local column, which `entry` describes."""
    columns, local = [link.column for link in links], links[0].local
    facts = {
        key: next(filter(None, (getattr(column, field) for column in columns)), None)
        for key, field in (("valid", "valid"), ("effect", "effect"), ("unit", "display_unit"))
    }
    facts["critical"] = critical = entry.critical or _strictest_limits(local.name, columns)
    valid = entry.valid or facts["valid"]

    def would_alert(code: float) -> bool:
        """A negative code is no measurement, but 999 may be the sickest patient's glucose."""
        return bool(critical and code > max(critical[1], 0) and not (valid and code > valid[1]))

    if any(column.missing_codes or column.valid or column.critical for column in columns):
        # Only beside stated bounds is a code sure to have been stated too, and not guessed.
        codes = {
            code
            for column in (local, *columns)
            for code in column.missing_codes
            if column.valid or column.critical or not would_alert(code)
        }
        facts["missing"] = tuple(sorted(codes))
    return facts


def _strictest_limits(name: str, columns: Sequence[Column]) -> Bounds | None:
    if not (limits := [column.critical for column in columns if column.critical]):
        return None
    low, high = max(low for low, _ in limits), min(high for _, high in limits)
    if low > high:
        raise FewriskError(
            f"every value of {quoted(name)} is critical to one of the models to start from; "
            "state this site's own `critical` for it in a dictionary"
        )
    return low, high
