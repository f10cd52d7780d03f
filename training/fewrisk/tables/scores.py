"""A table's scores, as CSV unless another writer is given."""

from collections import Counter
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewrisk.runtime.decisions import DECISIONS, FIELDS, reason_names
from fewrisk.runtime.shift import RowSample
from fewrisk.tables.batches import Batch, Batches

if TYPE_CHECKING:
    from fewrisk.runtime.scorer import Scorer
    from fewrisk.runtime.stream import Writer

# A spreadsheet runs a cell that starts with one of these, unless it is a plain number.
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_NUMBER = r"^-\d+(\.\d+)?$"


def write_scores(
    scorer: Scorer,
    batches: Batches,
    out: BinaryIO,
    explain: bool = False,
    writer: Writer | None = None,
) -> tuple[Counter[str], str | None]:
    """Write one line for each row. Returns how often each decision was made, and any shift."""
    names = [*([] if batches.id_name is None else [batches.id_name]), *FIELDS]
    names += ["typical_risk", "explanation"] if explain else []
    header = (",".join(as_text(pa.array(names)).to_pylist()) + "\n").encode()
    counts: Counter[str] = Counter()
    sample = RowSample(len(scorer.schema.columns))
    for batch in batches:
        sample.add(batch.matrix)
        raw = scorer.score_batch(batch.matrix).raw
        notes = scorer.notes(batch.matrix, raw, batch.notes)
        if writer is not None:
            ids = (
                [None] * len(raw) if batch.ids is None else batch.ids.cast(pa.string()).to_pylist()
            )
            out.write(writer(raw, batch.matrix, ids, notes))
        else:
            out.write(header)  # Not before now, so that a refused table prints nothing.
            header = b""
            line_ends = _explanations(scorer, batch) if explain else None
            out.write(_csv_rows(raw, batch, notes, line_ends))
        counts.update(
            dict(zip(DECISIONS, np.bincount(raw[:, 3].astype(int)).tolist(), strict=False))
        )
    return counts, sample.warning(scorer.metadata)


def _explanations(scorer: Scorer, batch: Batch) -> pa.Array:
    pairs = [(each.typical_risk, each.text()) for each in map(scorer.explain, batch.matrix)]
    typical = pa.array([risk for risk, _ in pairs], pa.float32()).cast(pa.string())
    texts = as_text(pa.array([text for _, text in pairs], pa.string()))
    return pc.binary_join_element_wise(typical, pc.binary_join_element_wise(texts, "\n", ""), ",")


def _csv_rows(
    raw: NDArray[np.float32], batch: Batch, notes: dict[int, str], line_ends: pa.Array | None
) -> memoryview:
    # Most rows share a few endings, and a row with a note has its own.
    coded = pa.array((raw[:, 4] * 4 + raw[:, 3]).astype(np.int32)).dictionary_encode()
    codes, positions = coded.dictionary.to_numpy(), coded.indices.to_numpy().copy()
    reasons, noted = [reason_names(code // 4) for code in codes.tolist()], list(notes)
    own = zip(positions[noted].tolist(), notes.values(), strict=True)
    texts = [*map("; ".join, reasons), *("; ".join((*reasons[at], note)) for at, note in own)]
    decisions = pa.array(DECISIONS).take(np.append(codes, codes[positions[noted]]) % 4)
    positions[noted] = np.arange(len(codes), len(texts))
    words = pc.binary_join_element_wise(decisions, as_text(pa.array(texts, pa.string())), ",")

    numbers = [pa.array(raw[:, at], mask=np.isnan(raw[:, at])).cast(pa.string()) for at in range(3)]
    ids = [] if batch.ids is None else [as_text(batch.ids)]
    if line_ends is None:
        cells = [*ids, *numbers, pc.binary_join_element_wise(words, "\n", "").take(positions)]
    else:
        cells = [*ids, *numbers, words.take(positions), line_ends]
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    _, offsets, text = lines.buffers()
    return memoryview(text)[: np.frombuffer(offsets, np.int32)[len(lines)]]


def as_text(cells: pa.Array) -> pa.Array:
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
