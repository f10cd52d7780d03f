"""The training table: one row a recording, from the window that ends its signal."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from fewrisk.fhr.definition import Definition
from fewrisk.fhr.extractor import FeatureExtractor
from fewrisk.fhr.outcome import Outcome
from fewrisk.fhr.recordings import NotATrace, read_recording
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import quoted
from fewrisk.tables.options import AUTOMATIC, ReadOptions
from fewrisk.tables.scores import as_text

Row = dict[str, str | float]


@dataclass(frozen=True)
class FeatureTable:
    """Quality is a table of its own, so that no use of `rows` can make it a predictor."""

    rows: list[Row]
    quality: list[Row]
    remarks: dict[str, list[str]]  # The records that each remark is about.
    sources: dict[str, Path]


def tabulate(
    paths: Sequence[Path],
    definition: Definition,
    outcome: Outcome | None = None,
    *,
    named: Collection[Path] = (),
    rate: float | None = None,
    options: ReadOptions = AUTOMATIC,
) -> FeatureTable:
    """A table that is no trace is passed over, unless the user `named` it."""
    extractor = FeatureExtractor(definition)
    table = FeatureTable([], [], {}, {})
    comments: tuple[str, ...] = ()
    for path in paths:
        try:
            recording = read_recording(path, rate=rate, options=options)
        except NotATrace:
            if path in named or path.suffix == ".hea":
                raise
            table.remarks.setdefault("left out, for having no FHR column", []).append(path.name)
            continue
        if (first := table.sources.setdefault(recording.name, path)) != path:
            raise FewriskError(f"{first} and {path} would be one record; rename either")
        comments = recording.comments or comments
        trace, remarks = recording.trimmed, list(recording.remarks)
        features, quality = extractor.measure(trace)
        if math.isnan(features["baseline"]):
            remarks.append("left out, for having no usable heart rate")
        else:
            row: Row = {"record": recording.name}
            table.quality.append(row | quality)
            row |= {definition.column(name): value for name, value in features.items()}
            if trace.shape[1] < definition.samples:
                remarks.append(
                    f"shorter than {definition.minutes} minutes, so counts are scaled up"
                )
            if quality["toco_loss"] > 0.75:
                remarks.append("little or no contraction signal, so the usual rate is assumed")
            if outcome:
                try:
                    label = outcome.of(recording.comments)
                except FewriskError as error:
                    raise FewriskError(f"{path}: {error}") from None
                row["outcome"] = "" if label is None else str(int(label))
                if label is None:
                    remarks.append(f"no {quoted(outcome.field)} in the header, so no outcome")
            table.rows.append(row)
        for remark in remarks:
            table.remarks.setdefault(remark, []).append(recording.name)
    if not table.rows:
        raise FewriskError(
            "no recording has a usable heart rate; it must be named FHR and be in bpm"
        )
    if outcome and not any(row["outcome"] for row in table.rows):
        fields = [line.rsplit(None, 1)[0] for line in comments if line[-1:].isdigit()]
        raise FewriskError(
            f"no header gives {quoted(outcome.field)}; "
            + (
                f"the fields are {listing(fields, 40)}"
                if fields
                else "only WFDB headers hold outcomes"
            )
        )
    return table


def as_csv(rows: Sequence[Row]) -> bytes:
    """Numbers keep every digit of the graph's float32, so that training sees what a device does."""

    def text(cell: str | float) -> str:
        if isinstance(cell, str):
            return cell
        return "" if math.isnan(cell) else str(np.float32(cell))

    columns = [[name, *(text(row[name]) for row in rows)] for name in rows[0]]
    lines = zip(*(as_text(pa.array(column)).to_pylist() for column in columns), strict=True)
    return "".join(",".join(line) + "\n" for line in lines).encode()
