"""A labelled table, split into features, outcome and patients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.values import category_key, natural_order, quoted, tidy, truth_letters
from fewrisk.tables.block import Block
from fewrisk.tables.frame import to_frame, whole_table
from fewrisk.tables.numbers import Marks, distinct_texts
from fewrisk.tables.options import AUTOMATIC, ReadOptions
from fewrisk.tables.source import open_source


@dataclass(frozen=True)
class Study:
    """The labelled rows of a table. Names and labels are spelt as the file spells them.

    `features` is indexed by the file's row numbers. `groups` holds one integer a patient.
    `unlabelled` counts the rows left out for want of a label, and `remarks` tell of others.
    """

    features: pd.DataFrame
    outcome: NDArray[np.int64]
    groups: NDArray[np.int64] | None
    categorical: tuple[str, ...]
    label: str
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    unlabelled: int
    dropped: tuple[str, ...]
    remarks: tuple[str, ...] = ()


def read_study(
    path: StrPath,
    *,
    label: str,
    positive: Sequence[str] = (),
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    options: ReadOptions = AUTOMATIC,
) -> Study:
    """Without `positive`, the labels must be 0/1, -1/1, true/false or yes/no."""
    with open_source(path, options, label=label) as source:
        table = whole_table(source)
        names = table.cells.column_names
        [label] = _resolve("--label", [label], names)
        if group is not None:
            [group] = _resolve("--group", [group], names)
            if group == label:
                raise FewriskError(f"{quoted(label)} cannot be both --label and --group")
        dropped = [name for name in _resolve("--drop", drop, names) if name != label]
        aside = {label, group, *dropped}
        kept = [name for name in names if name not in aside]
        if not kept:
            raise FewriskError("no column is left to learn from; drop fewer")
        declared = [n for n in _resolve("--categorical", categorical, names) if n not in aside]

        codes, labels = _coded(table.cells[label])
        events = _events(label, labels, Counter(codes.tolist()), positive)
        labelled = table.where(codes >= 0)
        features = Block(labelled.cells.select(kept), labelled.rows)
        marks = Marks.of(table.cells, source.separator, options.decimal)
        return Study(
            features=to_frame(features, marks, source, set(declared)),
            outcome=np.isin(codes[codes >= 0], events).astype(np.int64),
            groups=None if group is None else _groups(labelled, group),
            categorical=tuple(declared),
            label=label,
            positive=tuple(labels[at] for at in events),
            negative=tuple(text for at, text in enumerate(labels) if at not in events),
            unlabelled=len(table) - len(labelled),
            dropped=tuple(dropped),
            remarks=tuple(source.remarks),
        )


def _resolve(option: str, wanted: Sequence[str], names: list[str]) -> list[str]:
    try:
        return list(dict.fromkeys(names[find_columns([name], names)[0]] for name in wanted))
    except FewriskError as error:
        raise FewriskError(f"{option}: {error}") from None


def _coded(column: pa.ChunkedArray) -> tuple[NDArray[np.int64], list[str]]:
    """Each cell's category, or -1 for a gap, and one spelling of each category."""
    positions, texts = distinct_texts(column)
    keys = [category_key(text) for text in texts]
    spellings = dict(zip(keys[::-1], texts[::-1], strict=True))
    # In sorted order, so that neither the spelling nor the file's format changes the folds.
    ordered = sorted((key for key in spellings if key is not None), key=natural_order)
    codes: dict[str | None, int] = {key: code for code, key in enumerate(ordered)}
    cells = np.array([codes.get(key, -1) for key in keys], np.int64)[positions]
    return cells, [tidy(spellings[key]) for key in ordered]


def _events(
    name: str, labels: list[str], counts: Counter[int], positive: Sequence[str]
) -> list[int]:
    """The codes of the labels that count as events."""
    if not labels:
        raise FewriskError(f"the label column {quoted(name)} is empty")
    commonest = sorted(sorted(range(len(labels)), key=lambda at: -counts[at])[:12])
    found = ", ".join(f"{quoted(labels[at])} ({counts[at]})" for at in commonest)
    found += f" and {len(labels) - 12} more" if len(labels) > 12 else ""
    if len(labels) == 1:
        raise FewriskError(f"two outcomes are needed, but {quoted(name)} has only {found}")
    keys = [category_key(label) or "" for label in labels]
    if not positive:
        if set(keys) not in ({"0", "1"}, {"-1", "1"}):
            raise FewriskError(
                f"the labels in {quoted(name)} and their counts are {found}; "
                "name the event with --positive"
            )
        return [keys.index("1")]
    letters = truth_letters(name, keys)
    keys = [letters.get(key, key) for key in keys]
    wanted = set()
    for value in positive:
        key = category_key(value) or ""
        if letters.get(key, key) not in keys:
            raise FewriskError(
                f"no row has the --positive label {quoted(value)}; {quoted(name)} has {found}"
            )
        wanted.add(letters.get(key, key))
    if wanted == set(keys):
        raise FewriskError(f"two outcomes are needed, but --positive names every label: {found}")
    return [at for at, key in enumerate(keys) if key in wanted]


def _groups(table: Block, name: str) -> NDArray[np.int64]:
    codes, _ = _coded(table.cells[name])
    if (codes < 0).any():
        raise FewriskError(
            f"--group needs a patient in every row, but {quoted(name)} is empty in row "
            f"{table.rows[np.argmin(codes)]}; fill it in, or remove the row"
        )
    return codes
