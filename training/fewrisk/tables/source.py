"""Opening a table file of any format, which is told from its content and not from its name."""

import errno
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import IO

import pyarrow as pa
from python_calamine import CalamineError

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.tables.arff import Arff
from fewrisk.tables.block import Block
from fewrisk.tables.delimited import Delimited
from fewrisk.tables.grid import own_rows
from fewrisk.tables.options import ReadOptions
from fewrisk.tables.records import json_blocks
from fewrisk.tables.statistical import read_statistical, statistical_kind
from fewrisk.tables.text import first_lines, lines_of, open_bytes, open_text
from fewrisk.tables.value_labels import ValueLabels
from fewrisk.tables.workbook import Sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BLANK_OR_COMMENT = re.compile(r"$|%(?!PDF)|#|//|```")
_DAMAGE = (
    CalamineError,
    EOFError,
    NotImplementedError,
    OSError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)
_FORMATS = "CSV, TSV, gzip, xlsx, xls, Parquet, SPSS, Stata, SAS, ARFF or JSON lines"


@dataclass
class Source:
    """An open table. `typed_by_hand` marks a grid, which may have empty rows and a footer.

    `value_labels` and `missing_codes` are what the file declares, by column. `weights` are those
    that it gives to rows, by their numbers.
    """

    names: Sequence[str]
    raw_blocks: Iterable[Block]
    typed_by_hand: bool = False
    separator: str | None = None
    nominal: Sequence[str] = ()
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    missing_codes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    weights: Mapping[int, float] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    file_bytes: int = 0

    def blocks(self, *, scoring: bool = False, keep_empty: bool = False) -> Iterator[Block]:
        """A row with a problem stops the reading, except in `scoring`."""
        blocks = self.raw_blocks
        if self.typed_by_hand:
            blocks = own_rows(blocks, self.remarks, scoring=scoring, keep_empty=keep_empty)
        for block in filter(len, blocks):
            for row, problem in () if scoring else block.problems.items():
                raise FewriskError(f"row {row} {problem}")
            yield block


@contextmanager
def open_source(
    path: StrPath, options: ReadOptions, required: Sequence[str] = (), label: str | None = None
) -> Iterator[Source]:
    """Any refusal raised while the table is open gets the file's name in front.

    `required` are the columns that scoring needs. They, or the `label`, help to find the header.
    """
    file, advice = Path(path), ""
    try:
        if not file.is_file():
            raise FewriskError(
                "not a regular file; save the table as one" if file.exists() else "no such file"
            )
        with open_bytes(file) as stream:
            source = _source(file, stream, options, required, [label] if label else required)
            source.file_bytes = file.stat().st_size
            if list(source.names[:1]) == ["column_1"] and not options.no_header:
                advice = " (no header was found; if there is one, pass --header-row)"
            yield source
    except FewriskError as error:
        raise FewriskError(f"{file}: {error}{advice}") from None
    except UnicodeError as error:
        raise FewriskError(
            f"{file}: not {options.encoding or 'UTF-8, UTF-16 or Windows-1252'} text; "
            f"name its encoding with --encoding, or save it as {_FORMATS}"
        ) from error
    except _DAMAGE as error:
        # Arrow and gzip report damage as an OSError with no number, and zipfile as a bad seek.
        number = getattr(error, "errno", None)
        if isinstance(error, MemoryError) or number not in (None, errno.EINVAL):
            raise
        cause = " ".join(str(error).split())[:100]
        raise FewriskError(f"{file}: damaged, or not {_FORMATS} ({cause})") from error


def _source(
    file: Path,
    stream: IO[bytes],
    options: ReadOptions,
    required: Sequence[str],
    expected: Sequence[str],
) -> Source:
    start = stream.read(32)
    stream.seek(0)
    if start.startswith(_WORKBOOKS):
        sheet = Sheet(file, stream, options, expected)
        return Source(sheet.names, sheet, typed_by_hand=True)
    if options.sheet is not None:
        raise FewriskError("only a workbook has sheets; leave out --sheet")
    if re.match(rb"PAR1[^\w,;\t| ]", start):
        from fewrisk.tables.parquet import parquet_blocks  # A CSV should not wait for its library.

        return Source(*parquet_blocks(file, stream))
    if kind := statistical_kind(start):
        names, blocks, labels, codes = read_statistical(file, stream, kind, options.encoding)
        return Source(names, blocks, value_labels=labels, missing_codes=codes)
    text = open_text(stream, options.encoding)
    lines = map(str.strip, first_lines(lines_of(text), 5000))
    first = next(filterfalse(_BLANK_OR_COMMENT.match, lines), "")
    if re.match(r"%PDF|<\?xml|<!doctype|<html|<table", first, re.I):
        raise FewriskError(f"a PDF, XML or web page, whatever its name; save it as {_FORMATS}")
    if "\0" in first.strip("\0\n"):
        raise FewriskError(f"not {_FORMATS}; for UTF-16 with no byte-order mark, pass --encoding")
    if re.match(r"\[\s*(\{|$)|\{$", first):
        raise FewriskError("one JSON document; save it as JSON lines, with one object on each line")
    if re.match(r'\{\s*["}]', first):
        return Source(required, json_blocks(lines_of(text), required))
    if first.lower().startswith("@relation"):
        arff = Arff(lines_of(text))
        return Source(arff.names, arff, nominal=arff.nominal, weights=arff.weights)
    table = Delimited(text, options, expected)
    return Source(table.names, table, typed_by_hand=True, separator=table.separator)
