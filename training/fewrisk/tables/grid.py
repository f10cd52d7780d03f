"""The rows of a grid that are no patients, left out while it streams past."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fewrisk.runtime.errors import FewriskError
from fewrisk.tables.block import CELLS_PER_BLOCK, Block, joined
from fewrisk.tables.footer import HELD_ROWS, find_footer
from fewrisk.tables.options import MAX_CELLS, MAX_EMPTY_ROWS, TOO_EMPTY

_UNPROVED = "looks like a summary but does not add up; remove it, or give it an id"


def own_rows(
    blocks: Iterable[Block], remarks: list[str], *, scoring: bool, keep_empty: bool
) -> Iterator[Block]:
    """`blocks` may be read twice. `keep_empty` keeps empty rows that stand among the others."""
    held, skipped, is_whole = None, 0, True
    for block in blocks:
        if held is not None:
            empty, width = held.empty_rows(), held.cells.num_columns
            if empty.sum() > min(MAX_EMPTY_ROWS, MAX_CELLS // width):
                raise FewriskError(TOO_EMPTY)
            filled, kept = np.flatnonzero(~empty), np.clip(CELLS_PER_BLOCK // width, 60, HELD_ROWS)
            if len(filled) > kept:
                cut = int(filled[-kept])
                yield held.slice(0, cut).where(~empty[:cut] | keep_empty)
                held, skipped, is_whole = held.slice(cut), skipped + int(empty[:cut].sum()), False
            block = joined([held, block])
        held = block
    if held is None or (empty := held.empty_rows()).all():
        return
    filled = np.flatnonzero(~empty)
    length, unproved = find_footer(held.where(~empty), None if is_whole else blocks, not scoring)
    if length:
        remarks.append(f"left out the footer, from row {held.rows[filled[-length]]}")
    end = int(filled[-length - 1]) + 1
    if keep_empty and not length and len(held) == end + 1:
        end += 1  # A spreadsheet leaves many empty rows behind; a single one is a record.
    if (skipped := skipped + int(empty[:end].sum())) and not keep_empty:
        remarks.append(f"left out {skipped:,} empty row{'s' * (skipped > 1)}")
    if scoring:
        held = replace(held, problems=dict.fromkeys(unproved, _UNPROVED) | dict(held.problems))
    yield held.slice(0, end).where(~empty[:end] | keep_empty)
