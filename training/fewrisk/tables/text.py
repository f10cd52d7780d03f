"""Text files, plain or gzipped, as lines of bounded length."""

import gzip
import io
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import MAX_LINE_LENGTH

CHUNK = 1 << 22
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


class Lines:
    """Hands out a text by the line or by the chunk, and lets a parser look ahead."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._ahead: deque[str] = deque()
        self.taken = 0
        if (first := self.peek(0)) is not None:
            self._ahead[0] = first.removeprefix("\ufeff")

    def __iter__(self) -> Iterator[str]:
        while (line := self.peek(0)) is not None:
            self.skip(1)
            yield line

    def peek(self, offset: int) -> str | None:
        while len(self._ahead) <= offset:
            if not (line := self._finish_line("")):
                return None
            self._ahead.append(line)
        return self._ahead[offset]

    def skip(self, count: int) -> None:
        for _ in range(count):
            if self.peek(0) is None:
                return
            self._ahead.popleft()
            self.taken += 1

    def chunk(self) -> str:
        """Some megabytes of whole lines. The caller adds them to `taken`, or puts them back."""
        text = "".join(self._ahead) + self._text.read(CHUNK)
        self._ahead.clear()
        unfinished = text[text.rfind("\n") + 1 :]
        return text + self._finish_line(unfinished)[len(unfinished) :] if unfinished else text

    def put_back(self, chunk: str) -> None:
        self._ahead.extend(io.StringIO(chunk))

    def _finish_line(self, start: str) -> str:
        line = start + self._text.readline(MAX_LINE_LENGTH + 1)
        if len(line.removesuffix("\n")) > MAX_LINE_LENGTH:
            raise FewriskError(
                f"the limit is {MAX_LINE_LENGTH:,} characters a line, and one is longer; "
                "check that this file is a table"
            )
        return line if not line or line.endswith("\n") else line + "\n"
