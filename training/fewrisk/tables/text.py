"""Text files, plain or gzipped, as lines of bounded length."""

import gzip
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import MAX_LINE_LENGTH

CHUNK = 1 << 22
MOST_LINES_A_CELL = 500
# In order of trust: nearly any bytes are valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def open_text(stream: IO[bytes], encoding: str | None) -> IO[str]:
    """Decode a stream, turning every kind of line end into a newline."""
    if encoding is None:
        # A file's first accent can come after a million plain rows.
        while (sample := stream.read(1 << 16)) and sample.isascii():
            if not any(end in sample for end in b"\r\n") and stream.tell() > MAX_LINE_LENGTH:
                break
        if len(sample) == 1 << 16 and sample[:2] not in (b"\xff\xfe", b"\xfe\xff"):
            sample = (sample + stream.read(4)).rstrip(bytes(range(128, 256))) or sample
        stream.seek(0)
        matches = from_bytes(
            sample, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False
        )
        fitting = {name for match in matches for name in match.could_be_from_charset}
        encoding = min(fitting & set(_ENCODINGS), key=_ENCODINGS.index, default="utf_8")
    return io.TextIOWrapper(stream, encoding)


def lines_of(text: IO[str], skipped: int = 0) -> Iterator[str]:
    """From the file's start. Each line ends in a newline, and has no byte-order mark."""
    text.seek(0)
    return islice(iter(lambda: _finished("", text).removeprefix("\ufeff"), ""), skipped, None)


def first_lines(lines: Iterator[str], most: int = MOST_LINES_A_CELL) -> Iterator[str]:
    """So many lines, or fewer if they are long."""
    return up_to(MAX_LINE_LENGTH, len, islice(lines, most))


def next_chunk(start: Iterable[str], text: IO[str]) -> str:
    """The lines of `start` and some megabytes of whole lines more, copied only once."""
    body = text.read(CHUNK)
    rest = body[body.rfind("\n") + 1 :]
    return "".join([*start, body, _finished(rest, text)[len(rest) :]])


def up_to[T](budget: int, size: Callable[[T], int], items: Iterable[T]) -> Iterator[T]:
    """The first items, as far as the one whose size uses up the budget."""
    for item in items:
        yield item
        if (budget := budget - size(item)) <= 0:
            return


def _finished(start: str, text: IO[str]) -> str:
    line = start + text.readline(MAX_LINE_LENGTH + 1)
    if len(line.removesuffix("\n")) > MAX_LINE_LENGTH:
        raise FewriskError(
            f"the limit is {MAX_LINE_LENGTH:,} characters a line, and one is longer; "
            "check that this file is a table"
        )
    return line if not line or line.endswith("\n") else line + "\n"
