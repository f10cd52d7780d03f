"""Scoring JSON lines: one answer for each line that is not blank, in order."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.decisions import DECISIONS, reason_names
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import MAX_LINE_LENGTH, parse_line
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.schema import UNREADABLE, Schema
from fewrisk.runtime.shift import RowSample
from fewrisk.runtime.values import AT_LIMIT, is_at_limit, quoted, tidy

if TYPE_CHECKING:
    from fewrisk.runtime.scorer import Scorer

_MAY_HOLD_LIMIT = re.compile(rb"[<>\\\xe2]")  # Also escaped, or as a sign in UTF-8.

# Turns a batch into bytes, from its scores, encoded rows, ids, and notes by position.
Writer = Callable[
    [NDArray[np.float32], NDArray[np.float32], Sequence[object], Mapping[int, str]], bytes
]


def answer_lines(
    scorer: Scorer,
    stream: BufferedIOBase,
    id_column: str | None,
    writer: Writer,
    remark: Callable[[str], None] = lambda _: None,
) -> Iterator[bytes]:
    """Yield the answers to whatever lines have arrived, never waiting for more."""
    remark = cache(remark)  # Each is made once.
    sample = RowSample(len(scorer.schema.columns))
    for lines in _arrivals(stream):
        # Short bad lines for a wide model must not make a huge matrix.
        step = max(1, 100_000 // len(scorer.schema.columns))
        for start in range(0, len(lines), step):
            matrix, ids, notes = _encoded(
                scorer.schema, lines[start : start + step], id_column, remark
            )
            raw = scorer.score_batch(matrix).raw
            yield writer(raw, matrix, ids, scorer.notes(matrix, raw, notes))
            sample.add(matrix)
    if shift := sample.warning(scorer.metadata):
        remark(shift)


def json_writer(scorer: Scorer, id_column: str | None, explain: bool) -> Writer:
    def write(
        scores: NDArray[np.float32],
        matrix: NDArray[np.float32],
        ids: Sequence[object],
        notes: Mapping[int, str],
    ) -> bytes:
        answers = []
        for at, (risk, low, high, code, bits) in enumerate(scores.tolist()):
            start = "" if id_column is None else f"{json.dumps(id_column)}: {json.dumps(ids[at])}, "
            # Nine digits give back the same float32.
            numbers = f'"risk": {risk:.9g}, "low": {low:.9g}, "high": {high:.9g}'
            verdict = _verdict(code, bits, notes.get(at))
            why = f", {json.dumps(scorer.explain(matrix[at]).to_json())[1:-1]}" if explain else ""
            answers.append(f"{{{start}{numbers.replace('nan', 'null')}, {verdict}{why}}}\n")
        return "".join(answers).encode()

    return write


def _arrivals(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    """Whole lines as they come. Of one that is too long, just enough is kept to refuse it."""
    unfinished = bytearray()
    while chunk := stream.read1(1 << 16):
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if end:
            yield [line for line in (bytes(unfinished) + chunk[:end]).splitlines() if line.strip()]
            unfinished.clear()
        if len(unfinished) <= MAX_LINE_LENGTH:
            unfinished += chunk[end:]
    if unfinished.strip():
        yield [bytes(unfinished)]


def _encoded(
    schema: Schema, lines: list[bytes], id_column: str | None, remark: Callable[[str], None]
) -> tuple[NDArray[np.float32], list[object], dict[int, str]]:
    """The lines as a matrix, their ids, and what is wrong with those that have a fault."""
    matrix = np.full((len(lines), len(schema.columns)), UNREADABLE, np.float32)
    records: dict[int, dict[str, Any]] = {}
    ids: list[object] = [None] * len(lines)
    faults = {}
    for at, line in enumerate(lines):
        try:
            record = parse_line(_decoded(line))
            if id_column is not None:
                ids[at] = _plain_id(_value(record, id_column))
            matrix[at] = schema.encode_row(record)
            records[at] = record
            if _MAY_HOLD_LIMIT.search(line):
                for column in schema.columns:
                    cell = _value(record, column.name)
                    if column.categories is None and is_at_limit(cell, column.unit):
                        remark(f"{quoted(column.name)}: {AT_LIMIT}")
        except FewriskError as error:
            faults[at] = str(error)
    good = list(records)
    notes = schema.bad_cells(
        matrix[good] if faults else matrix,
        lambda row, column: _value(records[good[row]], schema.names[column]),
    )
    return matrix, ids, {good[row]: note for row, note in notes.items()} | faults


def _decoded(line: bytes) -> str:
    if len(line) > MAX_LINE_LENGTH:
        raise FewriskError(f"the limit is {MAX_LINE_LENGTH:,} bytes a line, and this one is longer")
    try:
        return line.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise FewriskError("JSON lines must be UTF-8, and this one is not") from None


def _value(record: dict[str, Any], name: str) -> object:
    if name in record:
        return record[name]
    keys = list(record)
    return record[keys[find_columns([name], keys)[0]]]


def _plain_id(value: object) -> object:
    is_plain = isinstance(value, str | int | None) or (
        isinstance(value, float) and math.isfinite(value)
    )
    return value if is_plain else tidy(value)


@lru_cache(256)
def _verdict(code: float, bits: float, note: str | None) -> str:
    reasons = [*reason_names(bits), *([note] if note else [])]
    return f'"decision": "{DECISIONS[int(code)]}", "reasons": {json.dumps(reasons)}'
