"""A trial run of a library on a packed file, in a process of its own under a memory cap.

A few kilobytes can unpack to gigabytes, in more ways than a look at the file could find, and the
libraries cannot be stopped halfway. A crash on a damaged file also ends only the trial.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from fewrisk.runtime.errors import FewriskError
from fewrisk.tables.options import MAX_UNPACKED_BYTES, SPARE_BYTES, UNPACKING_RATIO
from fewrisk.tables.text import open_bytes

_SECONDS_BETWEEN_LOOKS = 0.005
# A sheet is laid out whole, so one cell far from the table can exhaust the memory.
_REMEDY = "remove long texts and stray cells far from the table, or save it as CSV"


def check_unpacking(file: Path, kind: str) -> None:
    """`kind` is `workbook`, `parquet`, or the extension of a statistical package's file."""
    cap = min(SPARE_BYTES + UNPACKING_RATIO * file.stat().st_size, MAX_UNPACKED_BYTES)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, kind, file],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as trial:
        try:
            _watch(trial, cap)
        finally:
            trial.kill()
    if trial.returncode:
        raise FewriskError(f"damaged, or too large to unpack; {_REMEDY}")


def _watch(trial: subprocess.Popen[bytes], cap: int) -> None:
    assert trial.stdout is not None
    with suppress(psutil.NoSuchProcess):
        # On Windows, the process that was started may be only a launcher.
        reader = psutil.Process(int(trial.stdout.readline() or trial.pid))
        while trial.poll() is None:
            if reader.memory_info().rss > cap:
                raise FewriskError(
                    f"too large: the limit for a file of this size is {cap >> 20:,} MB once "
                    f"unpacked; {_REMEDY}"
                )
            with suppress(subprocess.TimeoutExpired):
                trial.wait(_SECONDS_BETWEEN_LOOKS)
    trial.wait()


def _unpack(kind: str, stream: IO[bytes]) -> None:
    """Hold in memory what the real reader will hold at one time."""
    if kind == "workbook":
        from python_calamine import CalamineError, CalamineWorkbook

        workbook = CalamineWorkbook.from_filelike(stream)
        for name in workbook.sheet_names:
            try:
                workbook.get_sheet_by_name(name, load_merged_cells=False)
            except CalamineError as error:  # One damaged sheet must not excuse the others.
                if "Cell limit" in str(error):
                    raise MemoryError from error
    elif kind == "parquet":
        from fewrisk.tables.parquet import unpack_text

        unpack_text(stream)
    else:
        import pyreadstat

        # Any bytes are valid Latin-1, so the trial cannot end early over an encoding.
        getattr(pyreadstat, f"read_{kind}")(stream, output_format="dict", encoding="latin1")


if __name__ == "__main__":
    print(os.getpid(), flush=True)
    try:
        _unpack(sys.argv[1], open_bytes(Path(sys.argv[2])))
    except Exception as error:
        # The real reader meets any other error too, and has better words for it.
        sys.exit(isinstance(error, MemoryError))
