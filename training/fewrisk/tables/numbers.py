"""Reading columns of numbers, where `1,234` and `1.234` depend on the rest of the file."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewrisk.runtime.values import (
    NUMBER_WITH,
    DecimalMark,
    fold,
    number_text,
    parse_number,
    read_number,
    tidy,
)

# Both marks fit it, and give different numbers. It may be a limit, as in >1,000.
_AMBIGUOUS = re.compile(r"([<>=\u2264\u2265]* ?)([+-]?[1-9]\d{0,2})([.,])(\d{3})")
_EVIDENCE_CELLS = 200_000
_COMMON_GAPS = ["", "?", "NA", "N/A", "n/a", "NULL", "null", "."]


def is_number(folded: str) -> bool:
    return parse_number(folded) is not None or bool(_AMBIGUOUS.fullmatch(folded))


def typed_text(value: object) -> str:
    """A value from a format that has types, as text that reads back as the same value."""
    if isinstance(value, float):
        text = number_text(value)
        return text + "0" if _AMBIGUOUS.fullmatch(text) else text
    text = value if isinstance(value, str) else tidy(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


@dataclass(frozen=True)
class Marks:
    """The decimal mark by which to read `1.234` (`point`) and `1,234` (`comma`), if it is clear."""

    point: DecimalMark | None
    comma: DecimalMark | None
    stated: bool = False

    @classmethod
    def of(cls, cells: pa.Table, separator: str | None, stated: DecimalMark | None) -> Marks:
        """Go by the numbers that can be read in only one way."""
        if stated:
            return cls(stated, stated, stated=True)
        head = cells.slice(0, max(100, _EVIDENCE_CELLS // max(1, cells.num_columns)))
        chunks = [part for text in head.columns if text.type == pa.string() for part in text.chunks]
        texts = pa.chunked_array(chunks, pa.string()).unique()
        patterns = (rf"^\s*{each.pattern}\s*$" for each in NUMBER_WITH.values())
        point, comma = (pc.match_substring_regex(texts, pattern) for pattern in patterns)
        points, commas = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
        if commas and not points:
            return cls("," if commas > 1 and separator != "," else None, ",")
        if points and not commas:
            return cls(".", ".")
        return cls("." if points > commas or not (commas or separator == ";") else None, None)


def plain_numbers(column: pa.ChunkedArray, marks: Marks) -> NDArray[np.float64] | None:
    """The column's values, if Arrow can read them all; otherwise each text needs a closer look."""
    if column.type != pa.string():
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
    if marks.point == "." and (values := _cast(column)) is not None:
        return values
    column = pc.ascii_trim_whitespace(column)
    column = pc.if_else(pc.is_in(column, pa.array(_COMMON_GAPS)), None, column)
    if marks.point != "." and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    return _cast(pc.replace_substring(column, ",", ".") if marks.comma == "," else column)


def numbers_in(column: pa.ChunkedArray, marks: Marks) -> NDArray[np.float64]:
    """The column's values, with NaN for each cell that is no number."""
    if (values := plain_numbers(column, marks)) is not None:
        return values
    positions, texts = distinct_texts(column)
    return np.asarray(np.array([*map(read_number, settle(texts, marks)[0])], float)[positions])


def _cast(column: pa.ChunkedArray) -> NDArray[np.float64] | None:
    try:
        column.slice(0, 100).cast(pa.float64())  # Arrow is slow to fail on a long column of words.
        return np.asarray(column.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None


def distinct_texts(column: pa.ChunkedArray) -> tuple[NDArray[np.integer], list[str]]:
    """The different texts of a column, and for each cell the position of its own."""
    texts = column.cast(pa.string()).combine_chunks()
    if (letters := _single_letters(texts)) is not None:
        present = np.zeros(256, bool)
        present[letters] = True
        positions = (np.cumsum(present) - 1).astype(np.uint8).take(letters)
        return positions, [chr(letter) for letter in np.flatnonzero(present)]
    coded = texts.dictionary_encode(null_encoding="encode")
    return coded.indices.to_numpy(), [text or "" for text in coded.dictionary.to_pylist()]


def _single_letters(texts: pa.Array) -> NDArray[np.uint8] | None:
    """The bytes of a column such as t/f, in which each cell is one byte and needs no hashing."""
    if texts.null_count or not len(texts):
        return None
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    if ends[-1] - ends[0] != len(texts) or (ends[1:] == ends[:-1]).any():
        return None
    return np.frombuffer(data, np.uint8, len(texts), int(ends[0]))


def settle(texts: list[str], marks: Marks) -> tuple[list[str], dict[int, str]]:
    """One column's texts with `1,234` and its like rewritten, and the question on any other."""
    matches = ((at, _AMBIGUOUS.fullmatch(fold(t))) for at, t in enumerate(texts) if len(t) >= 5)
    ambiguous = {at: match.groups() for at, match in matches if match}
    if not ambiguous:
        return texts, {}
    others = (read_number(text) for at, text in enumerate(texts) if at not in ambiguous)
    sizes = [abs(number) for number in others if number and number == number]
    # Among 0.9 and 1.4, a lone 1,234 is likelier a slip of the hand than a thousand.
    thousands_fit = marks.stated or max(sizes, default=100) >= 100
    settled, unclear = list(texts), {}
    for at, (limit, whole, written, rest) in ambiguous.items():
        mark = marks.comma if written == "," else marks.point
        if mark == written or (mark and thousands_fit):
            settled[at] = limit + typed_text(float(whole + "." * (mark == written) + rest))
        else:
            unclear[at] = (
                f"{texts[at].strip()!r} could be {limit}{whole}{rest} or {limit}{whole}.{rest}; "
                "name the decimal mark with --decimal"
            )
    return settled, unclear
