"""The data dictionary: what a clinician states about columns. It wins over every guess."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Literal, get_args

from fewrisk.runtime.column import (
    Bounds,
    Column,
    Effect,
    one_of,
    read_bounds,
    read_numbers,
    read_truth,
    read_unit,
)
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath, read_limited
from fewrisk.runtime.names import find_columns, listing
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import quoted

MAX_DICTIONARY_BYTES = 32 * 2**20

ColumnType = Literal["number", "category"]

_READERS: dict[str, Callable[[object], Any]] = {
    "type": one_of(*get_args(ColumnType)),
    "unit": read_unit,
    "valid": read_bounds,
    "critical": read_bounds,
    "missing": read_numbers,
    "effect": one_of(*get_args(Effect)),
    "required": read_truth,
    "use": read_truth,
}


@dataclass(frozen=True)
class Entry:
    """What is stated about one column. None is not stated; `missing=()` says there is no code."""

    type: ColumnType | None = None
    unit: str | None = None
    valid: Bounds | None = None
    critical: Bounds | None = None
    missing: tuple[float, ...] | None = None
    effect: Effect | None = None
    required: bool | None = None
    use: bool | None = None

    @property
    def is_number(self) -> bool:
        """Whether it says so, or says something that only a number can satisfy."""
        return self.type == "number" or bool(self.valid or self.critical or self.effect)

    @property
    def is_wanted(self) -> bool:
        """Whether it says that the column is a feature, however much it looks like an id."""
        return bool(self.use or self.type or self.required or self.is_number)

    def applied_to(self, column: Column) -> Column:
        return replace(
            column,
            display_unit=self.unit or None,
            missing_codes=column.missing_codes if self.missing is None else self.missing,
            valid=self.valid,
            critical=self.critical,
            required=bool(self.required),
            effect=self.effect,
        )


@dataclass(frozen=True)
class Dictionary:
    """`dictionary[name]` is that column's entry, or one that states nothing."""

    entries: Mapping[str, Entry] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Entry:
        return self.entries.get(name, _UNSTATED)

    def matched(self, names: Sequence[str]) -> Dictionary:
        """The same entries under the table's own spellings. A column that it lacks is an error."""
        try:
            positions = find_columns(list(self.entries), names)
        except FewriskError as error:
            raise FewriskError(f"the dictionary does not fit the table: {error}") from None
        entries = zip(positions, self.entries.values(), strict=True)
        return Dictionary({names[at]: entry for at, entry in entries})

    def restricted(self, names: Iterable[str]) -> Dictionary:
        """The entries of these columns alone."""
        return Dictionary({name: self.entries[name] for name in names if name in self.entries})

    def without(self, label: object, names: Sequence[str]) -> Dictionary:
        """Less the label's entry, for features that have been parted from their label."""
        return self.restricted(name for name in self.entries if name != label or name in names)

    def stating(self, names: Iterable[str], **facts: Any) -> Dictionary:
        """A copy that also states these facts of each named column."""
        return Dictionary({**self.entries, **{n: replace(self[n], **facts) for n in names}})

    def to_mapping(self) -> dict[str, Any]:
        """What `read_dictionary` takes."""
        return {
            "columns": {
                name: {key: value for key, value in asdict(entry).items() if value is not None}
                for name, entry in self.entries.items()
            }
        }


_UNSTATED = Entry()

DictionarySource = StrPath | Mapping[str, Any] | Dictionary | None


def read_dictionary(source: DictionarySource) -> Dictionary:
    """From a TOML file, or a mapping of the same shape. None states nothing."""
    if source is None or isinstance(source, Dictionary):
        return source or Dictionary()
    if isinstance(source, Mapping):
        return _from_mapping(source, "the dictionary")
    if not isinstance(source, str | os.PathLike):
        raise FewriskError(f"a dictionary is a path or a mapping, not {type(source).__name__}")
    try:
        content = tomllib.loads(read_limited(source, MAX_DICTIONARY_BYTES).decode("utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise FewriskError(f"{source} is not TOML in UTF-8: {error!s:.200}") from None
    return _from_mapping(content, os.fspath(source))


def stated_in(schema: Schema) -> dict[str, Any] | None:
    """A dictionary with the facts that a trained model's columns carry, if they carry any."""
    entries = {
        column.name: Entry(
            unit=column.display_unit,
            valid=column.valid,
            critical=column.critical,
            missing=column.missing_codes or None,
            effect=column.effect,
            required=column.required or None,
        )
        for column in schema.columns
    }
    stated = {name: entry for name, entry in entries.items() if entry != _UNSTATED}
    return Dictionary(stated).to_mapping() if stated else None


def _from_mapping(content: Mapping[str, Any], origin: str) -> Dictionary:
    for key in content:
        if key != "columns":
            raise FewriskError(
                f"{origin}: {quoted(key)} is unknown; each column goes under [columns.NAME]"
            )
    columns = content.get("columns", {})
    if not isinstance(columns, Mapping):
        raise FewriskError(f"{origin}: each column goes under [columns.NAME]")
    entries = {}
    for name, stated in columns.items():
        try:
            entries[str(name)] = _entry(stated)
        except ValueError as error:
            raise FewriskError(f"{origin}, column {quoted(name)}: {error}") from None
    return Dictionary(entries)


def _entry(stated: object) -> Entry:
    if not isinstance(stated, Mapping):
        raise ValueError(f"it must be a table of the keys {listing(list(_READERS))}")
    facts = {}
    for key, value in stated.items():
        if key not in _READERS:
            raise ValueError(f"the key {quoted(key)} is unknown; {_advice(str(key), value)}")
        try:
            facts[key] = _READERS[key](value)
        except ValueError as error:
            raise ValueError(f"{quoted(key)} {error}, not {quoted(value)}") from None
    entry = Entry(**facts)
    if entry.type == "category" and entry.valid:
        raise ValueError("`valid` bounds a number, and this is a category")
    if entry.required and entry.use is False:
        raise ValueError("it cannot be both required and left out")
    if entry.valid and entry.critical:
        (least, most), (low, high) = entry.valid, entry.critical
        if high < least or low > most:
            raise ValueError("every valid value would be critical; `critical` bounds the safe ones")
    return entry


def _advice(key: str, value: object) -> str:
    if isinstance(value, Mapping):
        return 'a name with a dot in it needs quotes, as in [columns."temp.max"]'
    if near := get_close_matches(key.lower()[:100], _READERS, n=1):
        return f"is it {quoted(near[0])}?"
    return f"the keys are {listing(list(_READERS))}"
