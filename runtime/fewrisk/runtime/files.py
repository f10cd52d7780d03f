"""Reading within a limit, and writing so that a failure never costs an existing file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fewrisk.runtime.errors import FewriskError

StrPath = str | os.PathLike[str]

_MOST_LINKS = 40  # Links can form a circle.


def check_output(output: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any slow work, an output that cannot be written or is one of the inputs."""
    path = Path(output)
    if path.is_dir():
        raise FewriskError(f"the output {path} is a folder; name a file")
    if not path.parent.is_dir():
        raise FewriskError(f"the folder {path.parent} does not exist; create it first")
    # A file is replaced by renaming another, which its folder must allow.
    if not (_is_stream(path) or os.access(path.resolve().parent, os.W_OK | os.X_OK)):
        raise FewriskError(f"the folder of {path} cannot be written to; choose another")
    for source in inputs:
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise FewriskError(f"the output {path} is also an input; choose another name")


@contextmanager
def atomic_writer(output: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that replaces `output` only once it is whole and on the disk."""
    from tempfile import TemporaryFile  # Scoring alone should not pay for this import.

    path = Path(output)
    if _is_stream(path):
        descriptor = _descriptor_named_by(path)
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as out:
            yield out
        return
    path = path.resolve()
    # The draft has no name, so the system removes it even if this process is killed.
    with _blaming(output):
        draft = TemporaryFile(dir=path.parent)  # noqa: SIM115
    with draft:
        yield draft
        draft.seek(0)
        with _blaming(output):
            _replace(path, draft)


def _is_stream(path: Path) -> bool:
    """Renaming would destroy a pipe, a device, or the log that a descriptor appends to."""
    return _descriptor_named_by(path) is not None or (path.exists() and not path.is_file())


def _descriptor_named_by(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/3 leads to."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _replace(path: Path, content: BinaryIO) -> None:
    partial = path.with_name(f".fewrisk-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)  # Private patient scores stay private.
            stream.writelines(iter(lambda: content.read(1 << 20), b""))
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _blaming(output: StrPath) -> Iterator[None]:
    """Report a failure under the name that the user gave, and not a temporary one."""
    try:
        yield
    except OSError as error:
        error.filename = str(output)
        raise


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


def picture_format(output: Path) -> str:
    """matplotlib's name for the format that this file's name asks for."""
    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FewriskError(f"the picture's name must end in .png, .svg or .pdf, not {output.name}")
    return output.suffix[1:].lower()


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
