"""Scoring JSON lines: one answer for each line that is not blank, in order."""

import json
import math
from collections.abc import Iterator
from functools import lru_cache
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any

import numpy as np

from fewrisk.runtime.decisions import DECISIONS, reason_names
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import MAX_LINE_LENGTH, parse_line
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.schema import UNREADABLE
from fewrisk.runtime.values import tidy

if TYPE_CHECKING:
    from fewrisk.runtime.scorer import Scorer


def answer_lines(
    scorer: "Scorer", stream: BufferedIOBase, id_column: str | None = None, explain: bool = False
) -> Iterator[bytes]:
    """Yield the answers to whatever lines have arrived, never waiting for more."""
    for lines in _arrivals(stream):
        # Short bad lines for a wide model must not make a huge matrix.
        step = max(1, 100_000 // len(scorer.schema.columns))
        for start in range(0, len(lines), step):
            yield _answer(scorer, lines[start : start + step], id_column, explain)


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


def _answer(scorer: "Scorer", lines: list[bytes], id_column: str | None, explain: bool) -> bytes:
    schema = scorer.schema
    matrix = np.full((len(lines), len(schema.columns)), UNREADABLE, np.float32)
    records: dict[int, dict[str, Any]] = {}
    ids: dict[int, object] = {}
    faults = {}
    for at, line in enumerate(lines):
        try:
            record = parse_line(_decoded(line))
            if id_column is not None:
                ids[at] = _value(record, id_column)
            matrix[at] = schema.encode_row(record)
            records[at] = record
        except FewriskError as error:
            faults[at] = str(error)
    good = list(records)
    notes = schema.bad_cells(
        matrix[good] if faults else matrix,
        lambda row, column: _value(records[good[row]], schema.names[column]),
    )
    notes = {good[row]: note for row, note in notes.items()} | faults

    answers = []
    for at, (risk, low, high, code, bits) in enumerate(scorer.score_batch(matrix).raw.tolist()):
        start = "" if id_column is None else f"{json.dumps(id_column)}: {_id_json(ids.get(at))}, "
        # Nine digits give back the same float32.
        numbers = f'"risk": {risk:.9g}, "low": {low:.9g}, "high": {high:.9g}'.replace("nan", "null")
        why = f", {json.dumps(scorer.explain(matrix[at]).to_json())[1:-1]}" if explain else ""
        answers.append(f"{{{start}{numbers}, {_verdict(code, bits, notes.get(at))}{why}}}\n")
    return "".join(answers).encode()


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


def _id_json(value: object) -> str:
    is_plain = isinstance(value, str | int | None) or (
        isinstance(value, float) and math.isfinite(value)
    )
    return json.dumps(value if is_plain else tidy(value))


@lru_cache(256)
def _verdict(code: float, bits: float, note: str | None) -> str:
    reasons = [*reason_names(bits), *([note] if note else [])]
    return f'"decision": "{DECISIONS[int(code)]}", "reasons": {json.dumps(reasons)}'
