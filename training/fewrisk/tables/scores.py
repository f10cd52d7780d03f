"""Scores as CSV."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

COLUMNS = ("risk", "low", "high", "decision", "reasons")

# A spreadsheet runs a cell that starts with one of these, unless it is a plain number.
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_NUMBER = r"^-\d+(\.\d+)?$"


def csv_line(cells: list[str]) -> bytes:
    return (",".join(_as_text(pa.array(cells)).to_pylist()) + "\n").encode()


def csv_rows(
    raw: NDArray[np.float32],
    verdict: Callable[[int, int], tuple[str, str]],
    notes: Mapping[int, str],
    before: pa.Array | None = None,
    after: pa.Array | None = None,
) -> memoryview:
    """One line for each row of the graph's output, with an optional text column at either end.

    `verdict` words a decision code and its reason bits. `notes` adds to the reasons, by position.
    """
    codes = raw[:, 4].astype(np.int64) * 4 + raw[:, 3].astype(np.int64)
    coded = pa.array(codes).dictionary_encode()
    verdicts = [verdict(code % 4, code // 4) for code in coded.dictionary.to_pylist()]
    positions = coded.indices.to_numpy().copy()
    for at, note in notes.items():
        decision, reasons = verdicts[positions[at]]
        positions[at] = len(verdicts)
        verdicts.append((decision, f"{reasons}; {note}" if reasons else note))
    decisions, reasons = (_as_text(pa.array(texts)) for texts in zip(*verdicts, strict=True))
    words = pc.binary_join_element_wise(decisions, reasons, ",")

    numbers = [pa.array(raw[:, at], mask=np.isnan(raw[:, at])).cast(pa.string()) for at in range(3)]
    if after is None:
        cells = [*numbers, _ended(words).take(positions)]
    else:
        cells = [*numbers, words.take(positions), _ended(_as_text(after))]
    if before is not None:
        cells.insert(0, _as_text(before))
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    _, offsets, text = lines.buffers()
    return memoryview(text)[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _ended(texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(texts, "", "\n", null_handling="replace")


def _as_text(cells: pa.Array) -> pa.Array:
    """Users' text as CSV cells that stay text, also where a spreadsheet splits at semicolons."""
    texts = pc.ascii_trim(cells.cast(pa.string()), " ")
    if not pc.match_substring_regex(texts, rf'{_FORMULA}|[",;\t\r\n]').true_count:
        return texts
    runs = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )
    texts = pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[",;\t\r\n]'), enclosed, texts)
