"""What a user can tell the reader, and the reader's limits."""

import codecs
from dataclasses import dataclass

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import DecimalMark, quoted

# For a table held whole, as in training. Scoring reads any number of rows.
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
MAX_BYTES = 2 << 30
# Twice what a spreadsheet can leave below a table.
MAX_EMPTY_ROWS = 2_000_000
TOO_EMPTY = "millions of empty rows or cells follow one another; remove them"
# A workbook cannot be read piecemeal.
MAX_WORKBOOK_BYTES = 1 << 30
# The memory that a packed file may take as it is opened. A sheet of zeros and ones, which packs
# very well, takes about 35 times its size.
SPARE_BYTES = 200 << 20
UNPACKING_RATIO = 64
MAX_UNPACKED_BYTES = 4 << 30


@dataclass(frozen=True)
class ReadOptions:
    """Each option settles something that the reader otherwise works out from the file."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    header_row: int | None = None
    no_header: bool = False

    def __post_init__(self) -> None:
        if self.separator is not None and (
            len(self.separator) != 1 or not self.separator.isascii() or self.separator in '"\r\n\0'
        ):
            raise FewriskError(
                f"--separator takes one ASCII character or 'tab', not {quoted(self.separator)}"
            )
        if self.decimal not in (None, ".", ","):
            raise FewriskError(f"--decimal takes '.' or ',', not {quoted(self.decimal)}")
        if self.header_row is not None and (self.no_header or self.header_row < 1):
            raise FewriskError("--header-row counts from 1, and cannot go with --no-header")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError, ValueError:
                raise FewriskError(
                    f"no encoding is named {quoted(self.encoding)}; try one such as cp1251"
                ) from None


AUTOMATIC = ReadOptions()
