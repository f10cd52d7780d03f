"""Reading within a limit, and writing so that a failure never costs an existing file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fewrisk.runtime.errors import FewriskError

StrPath = str | os.PathLike[str]


def check_output(output: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any slow work, an output that cannot be written or is one of the inputs."""
    path = Path(output)
    if path.is_dir():
        raise FewriskError(f"the output {path} is a folder; name a file")
    if not path.parent.is_dir():
        raise FewriskError(f"the folder {path.parent} does not exist; create it first")
    for source in inputs:
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise FewriskError(f"the output {path} is also an input; choose another name")


@contextmanager
def atomic_writer(output: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that replaces `output` only once it is whole and on the disk."""
    path = Path(output)
    if path.exists() and not path.is_file():
        # Renaming over a pipe or a device such as /dev/null would destroy it.
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f".fewrisk-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)  # Private patient scores stay private.
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(output)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(output: StrPath, content: bytes) -> None:
    with atomic_writer(output) as stream:
        stream.write(content)


def read_limited(source: StrPath, limit: int) -> bytes:
    """A whole model file, unless it is larger than any that fewrisk writes."""
    with Path(source).open("rb") as stream:
        content = stream.read(limit + 1)
    if len(content) > limit:
        raise FewriskError(f"{source} is over the {limit // 2**20} MB limit for a model file")
    return content


@contextmanager
def temporary_font_cache() -> Iterator[None]:
    """Import and use matplotlib in here, or it leaves its font cache in the home folder."""
    from tempfile import TemporaryDirectory  # Scoring alone should not pay for this import.

    with TemporaryDirectory() as cache:
        os.environ.setdefault("MPLCONFIGDIR", cache)
        try:
            yield
        finally:
            if os.environ["MPLCONFIGDIR"] == cache:
                del os.environ["MPLCONFIGDIR"]
