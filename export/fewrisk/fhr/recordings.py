"""Recordings in WFDB or table files, as traces at 4 Hz."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewrisk.fhr.definition import SAMPLE_RATE, Definition, Floats
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import fold, natural_order
from fewrisk.tables.options import AUTOMATIC, ReadOptions

Numbers = NDArray[np.float64]

LOWEST_RATE = 2.0
LONGEST_HOURS = 72
_ENDINGS = (".hea", ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_CHANNELS = {
    "FHR": re.compile(r"(?:fhr ?\d?|f(?:o?etal)? heart ?rate)(?: bpm)?"),
    "UC": re.compile(r"(?:u[ca]|toco|iup|(?:uterine )?contractions?|uterine activity)(?: \w+)?"),
}


class NotATrace(FewriskError):
    """A file with no heart rate channel, such as a table of outcomes beside the recordings."""


@dataclass(frozen=True)
class Recording:
    """`trace` is float32 [2, samples]: FHR and UC at 4 Hz, with 0 for no signal."""

    name: str
    trace: Floats
    comments: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def trimmed(self) -> Floats:
        """The trace up to its last heart rate. How long the padding is gives the delivery away."""
        present = np.flatnonzero(_is_heart_rate(self.trace[0]))
        return self.trace[:, : present[-1] + 1 if len(present) else 0]


def find_recordings(places: Iterable[Path]) -> list[Path]:
    """The recordings that these files, folders and WFDB record names stand for, each once."""
    found: dict[Path, Path] = {}
    for place in places:
        if place.is_dir():
            paths = [p for p in place.iterdir() if p.name.lower().endswith(_ENDINGS)]
            paths = [p for p in paths if not p.name.startswith(".")]
            if not paths:
                raise FewriskError(f"the folder {place} holds no .hea, .csv or .tsv file")
        else:
            paths = [_header_or_table(place)]
        for path in sorted(paths, key=lambda path: natural_order(path.name)):
            found.setdefault(path.resolve(), path)
    return list(found.values())


def files_of(path: Path) -> list[Path]:
    """The files that an output must not overwrite."""
    return [path, path.with_suffix(".dat")] if path.suffix == ".hea" else [path]


def record_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def read_recording(
    place: Path, *, rate: float | None = None, options: ReadOptions = AUTOMATIC
) -> Recording:
    """`rate` and `options` are for tables; a WFDB header states its own."""
    path = _header_or_table(place)
    if path.suffix != ".hea":
        from fewrisk.fhr.trace_table import read_trace_table  # WFDB needs no table reader.

        return read_trace_table(path, rate, options)
    import wfdb

    try:
        # An absolute path is never taken for an address on the network.
        record = wfdb.read_record(path.absolute(), layout="uniform")
    except (OSError, MemoryError):
        raise
    except Exception as error:  # wfdb has no error class of its own for damaged files.
        cause = " ".join(str(error).split())[:120]
        raise FewriskError(f"{path}: not a readable WFDB record ({cause})") from error
    try:
        values, header = record.signals.values, record.metadata
        channels = find_channels([signal.name or "" for signal in header.signals])
        columns = {channel: values[:, at] for channel, at in channels.items()}
        if rate not in (None, header.fs):
            raise FewriskError(f"its header says {header.fs:g} Hz, not {rate:g}; leave out --rate")
        check_rate(float(header.fs))
        trace = to_trace(columns, np.arange(len(values)) / header.fs, float(header.fs))
    except FewriskError as error:
        raise type(error)(f"{path}: {error}") from None
    return Recording(
        record_name(path), trace, tuple(header.comments), conversion_remarks(header.fs)
    )


def words(name: str) -> str:
    """`FHR (bpm)` and `fhr_bpm` both as `fhr bpm`."""
    return " ".join(re.findall(r"[^\W_]+", fold(name)))


def find_channels(names: Sequence[str]) -> dict[str, int]:
    positions = {}
    for channel, pattern in _CHANNELS.items():
        matches = [at for at, name in enumerate(names) if pattern.fullmatch(words(name))]
        if len(matches) > 1:
            alike = listing([names[at] for at in matches])
            raise FewriskError(
                f"{alike} could each be the {channel} channel; keep or name only one"
            )
        if matches:
            positions[channel] = matches[0]
    if "FHR" not in positions:
        raise NotATrace(
            f"the heart rate must be named FHR, but the names here are {listing(names)}"
        )
    return positions


def check_rate(rate: float, remedy: str = "") -> None:
    if not LOWEST_RATE * 0.99 <= rate < np.inf:
        raise FewriskError(
            f"the sampling rate must be at least {LOWEST_RATE:g} Hz, or the short-term features "
            f"are wrong, but it is {rate:.4g} Hz{remedy}"
        )


def conversion_remarks(rate: float) -> tuple[str, ...]:
    return () if abs(rate - SAMPLE_RATE) < 0.01 else (f"converted from {rate:.3g} Hz to 4 Hz",)


def to_trace(columns: Mapping[str, Numbers], seconds: Numbers, rate: float) -> Floats:
    """Hold each sample until the next is due. Interpolating would blend a gap's 0 into a rate."""
    if not len(seconds):
        raise FewriskError("the recording has no samples")
    duration = seconds[-1] + 1 / rate
    if duration > LONGEST_HOURS * 3600:
        raise FewriskError(
            f"the limit is {LONGEST_HOURS} hours, but this recording spans {duration / 3600:.4g}"
        )
    signal = columns["FHR"][np.nan_to_num(columns["FHR"]) > 0]
    if len(signal) and _is_heart_rate(signal).mean() < 0.5:
        raise FewriskError(
            f"FHR must be in bpm ({Definition.lowest_bpm:g} to {Definition.highest_bpm:g}), "
            f"but its median is {np.median(signal):.4g}; convert it"
        )
    # Looking half a step ahead lets a time stamp be a little late.
    ticks = np.arange(max(1, round(duration * SAMPLE_RATE))) / SAMPLE_RATE
    ticks += 0.49 / max(rate, SAMPLE_RATE)
    latest = np.searchsorted(seconds, ticks, side="right") - 1
    fresh = ticks - seconds[latest] < 1.2 / rate
    both = np.stack([columns["FHR"], columns.get("UC", np.zeros(len(seconds)))])[:, latest]
    return np.where(fresh & (np.abs(both) < 1e6), both, 0).astype(np.float32)


def _is_heart_rate(values: NDArray[np.floating]) -> NDArray[np.bool_]:
    return (values >= Definition.lowest_bpm) & (values <= Definition.highest_bpm)


def _header_or_table(place: Path) -> Path:
    header = place.with_suffix(".hea") if place.suffix == ".dat" else Path(f"{place}.hea")
    if header.is_file():
        return header
    if not place.is_file():
        cause = "is a folder; name one recording" if place.is_dir() else "does not exist"
        raise FewriskError(f"the recording {place} {cause}")
    return place
