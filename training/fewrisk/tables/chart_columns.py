"""The columns that `vitals features` writes, from which `train` and `export` know the chart."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.vitals_limits import valid_bounds
from fewrisk.tables.dictionary import Dictionary, Entry, read_dictionary

PATIENT, HOURS, OUTCOME = "patient", "hours", "outcome"
FEATURES = ("last", "mean", "trend", "rate", "total")
# These set the pace at which values go stale. As features, they would let a silent sensor pass for
# a patient who needs no watching.
PACE = ("age", "gap")
# Times within this ratio count as one: a chart that stops at 47:30 has lasted its 48 hours.
NEARLY = 0.9

# An empty column whose heading is the dictionary. A heading outlasts any filtering of the rows.
_DICTIONARY = "signal dictionary "


def column_name(signal: str, statistic: str) -> str:
    return f"{signal}.{statistic}"


def signals_of(names: Iterable[str]) -> list[str]:
    """The signals behind a feature table's columns; none if it is another kind of table."""
    parts = [name.rpartition(".") for name in names]
    found = {statistic for signal, _, statistic in parts if signal}
    if ("", "", HOURS) not in parts or not found >= {"last", *PACE}:
        return []
    signals = (signal for signal, _, statistic in parts if signal and statistic in FEATURES + PACE)
    return list(dict.fromkeys(signals))


def dictionary_heading(dictionary: Dictionary) -> str | None:
    def plain(fact: object) -> object:
        if isinstance(fact, tuple):
            return [None if math.isinf(number) else number for number in fact]
        return fact

    stated = {
        name: {key: plain(fact) for key, fact in entry.items()}
        for name, entry in sorted(dictionary.to_mapping()["columns"].items())
    }
    return _DICTIONARY + json.dumps(stated, separators=(",", ":")) if stated else None


def signal_dictionary(names: Iterable[str]) -> Dictionary:
    """What was stated of the raw signals, read back from a table's headings."""
    for name in filter(is_dictionary_heading, names):
        try:
            return read_dictionary({"columns": json.loads(name.removeprefix(_DICTIONARY))})
        except ValueError, RecursionError:
            raise FewriskError(
                "the heading of the column 'signal dictionary' has been changed, and the limits "
                "that it held are lost; write the table again with `fewrisk vitals features`"
            ) from None
    return Dictionary()


def with_chart_facts(dictionary: Dictionary, names: Sequence[str]) -> Dictionary:
    """Adds what follows for a feature table's own columns, and nothing for any other table."""
    signals = signals_of(names)
    if not signals:
        return dictionary
    raw = signal_dictionary(names)
    entries = {name: Entry(use=False) for name in filter(is_dictionary_heading, names)}
    entries[HOURS] = Entry(type="number", missing=(), use=True)  # Known at the time: no hindsight.
    for signal in signals:
        stated = raw[signal]
        # The chart's codes are gone, so a mean of -1 is a mean.
        number = Entry(type="number", missing=())
        level = replace(number, unit=stated.unit, effect=stated.effect)
        # Stated bounds keep a column in the model however weak it is, and so its range is checked.
        last = replace(stated, missing=(), use=None, valid=valid_bounds(stated.valid))
        if stated.type == "category":
            last = replace(stated, use=None)
        by_statistic = {"last": last, "mean": level, "trend": replace(number, unit=stated.unit)}
        by_statistic |= {"rate": number, "total": number}
        by_statistic |= dict.fromkeys(PACE, Entry(use=False))
        entries |= {column_name(signal, key): entry for key, entry in by_statistic.items()}
    stated_here = dictionary.to_mapping()["columns"]
    for name, facts in stated_here.items():
        known = Entry() if facts.get("type") == "category" else entries.get(name, Entry())
        entries[name] = replace(known, **facts)
    return Dictionary(entries).restricted(names)


def is_dictionary_heading(name: str) -> bool:
    return name.replace(".", " ").replace("_", " ").startswith(_DICTIONARY)
