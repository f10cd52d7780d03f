"""A recording, and how the signals of any file become one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import fold, quoted

Floats = NDArray[np.float32]
Numbers = NDArray[np.float64]

SAMPLE_RATE = 4
LOWEST_BPM, HIGHEST_BPM = 30.0, 250.0  # Monitors report 30 to 240.
LOWEST_RATE = 2.0
LONGEST_HOURS = 72
_CHANNELS = {
    "FHR": re.compile(r"(?:fhr|f(?:o?etal)? (?:heart ?rate|hr)) ?\d?(?: bpm)?"),
    "UC": re.compile(r"(?:u[ca]|toco|iup|(?:uterine )?contractions?|uterine activity)(?: \w+)?"),
    "MHR": re.compile(r"(?:mhr|(?:mat(?:ernal)?|mother) ?(?:heart ?rate|hr|pulse))(?: bpm)?"),
}
# To mmHg, on whose scale a toco's own units are drawn, and to beats a minute.
_UNITS = {"kpa": 7.50062, "hpa": 0.750062, "pa": 0.00750062, "cmh2o": 0.735559, "hz": 60.0}


class NotATrace(FewriskError):
    """A file with no heart rate channel, such as a table of outcomes beside the recordings."""


@dataclass(frozen=True)
class Signal:
    """One channel as its file holds it."""

    values: Numbers
    rate: float
    unit: str = ""
    seconds: Numbers | None = None  # When each value was taken, if not evenly from 0.

    @property
    def times(self) -> Numbers:
        return np.arange(len(self.values)) / self.rate if self.seconds is None else self.seconds


@dataclass(frozen=True)
class Contents:
    """What the reader of one format gives: signals under the names FHR, UC and MHR."""

    signals: Mapping[str, Signal]
    comments: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recording:
    """Samples at 4 Hz, with 0 for no signal."""

    name: str
    trace: Floats  # [2, samples]: FHR and UC.
    pulse: Floats  # The mother's.
    comments: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def trimmed(self) -> Floats:
        """The trace up to its last heart rate. How long the padding is gives the delivery away."""
        return self.up_to_last_rate(LOWEST_BPM, HIGHEST_BPM)

    def up_to_last_rate(self, lowest_bpm: float, highest_bpm: float) -> Floats:
        present = np.flatnonzero((self.trace[0] >= lowest_bpm) & (self.trace[0] <= highest_bpm))
        return self.trace[:, : present[-1] + 1 if len(present) else 0]

    @classmethod
    def of(cls, name: str, contents: Contents) -> Recording:
        heart = contents.signals["FHR"]
        samples = _samples_spanned(heart)
        held = {channel: _held(signal, samples) for channel, signal in contents.signals.items()}
        given = held["FHR"][held["FHR"] > 0]
        if len(given) and np.mean((given >= LOWEST_BPM) & (given <= HIGHEST_BPM)) < 0.5:
            raise FewriskError(
                f"FHR must be in bpm ({LOWEST_BPM:g} to {HIGHEST_BPM:g}), "
                f"but its median is {np.median(given):.4g}; convert it"
            )
        remarks = contents.remarks
        if abs(heart.rate - SAMPLE_RATE) >= 0.01:
            remarks += (f"converted from {heart.rate:.3g} Hz to 4 Hz",)
        rate, toco, pulse = (held.get(key, np.zeros(samples, np.float32)) for key in _CHANNELS)
        return cls(name, np.stack([rate, toco]), pulse, contents.comments, remarks)


def words(name: str) -> str:
    """`FHR (bpm)` and `fhr_bpm` both as `fhr bpm`."""
    return " ".join(re.findall(r"[^\W_]+", fold(name)))


def find_channels(names: Sequence[str], chosen: str | None) -> dict[str, int]:
    """The positions of FHR, and of UC and MHR if they are there. `chosen` names the FHR."""
    patterns = dict(_CHANNELS)
    if chosen is not None:
        spelt = " ?".join(map(re.escape, words(chosen).replace(" ", "")))
        patterns["FHR"] = re.compile(rf"(?:fhr ?)?{spelt}(?: bpm)?")
    positions = {}
    for channel, pattern in patterns.items():
        matches = [at for at, name in enumerate(names) if pattern.fullmatch(words(name))]
        if len(matches) > 1:
            alike = listing([names[at] for at in matches])
            remedy = "choose one with --channel" if channel == "FHR" else "keep or name only one"
            raise FewriskError(f"{alike} could each be the {channel} channel; {remedy}")
        if matches:
            positions[channel] = matches[0]
    if "FHR" not in positions:
        rule = (
            "the heart rate must be named FHR, or by --channel"
            if chosen is None
            else f"--channel is {quoted(chosen)}"
        )
        raise NotATrace(f"{rule}, but the names here are {listing(names)}")
    return positions


def check_rate(rate: float, remedy: str = "") -> None:
    if not LOWEST_RATE * 0.99 <= rate < np.inf:
        raise FewriskError(
            f"the sampling rate must be at least {LOWEST_RATE:g} Hz, or the short-term features "
            f"are wrong, but it is {rate:.4g} Hz{remedy}"
        )


def check_duration(seconds: float) -> None:
    if seconds > LONGEST_HOURS * 3600:
        raise FewriskError(
            f"the limit is {LONGEST_HOURS} hours, but this recording spans {seconds / 3600:.4g}"
        )


def _samples_spanned(heart: Signal) -> int:
    check_rate(heart.rate)
    if not len(heart.values):
        raise FewriskError("the recording has no samples")
    seconds = float(heart.times[-1] + 1 / heart.rate)
    check_duration(seconds)
    return max(1, round(seconds * SAMPLE_RATE))


def _held(signal: Signal, samples: int) -> Floats:
    """Hold each sample until the next is due. Interpolating would blend a gap's 0 into a rate."""
    seconds = signal.times
    # Looking half a step ahead lets a time stamp be a little late.
    ticks = np.arange(samples) / SAMPLE_RATE + 0.49 / max(signal.rate, SAMPLE_RATE)
    latest = np.searchsorted(seconds, ticks, side="right") - 1
    fresh = ticks - seconds[latest] < 1.2 / signal.rate
    values = signal.values[latest] * _UNITS.get(words(signal.unit), 1.0)
    return np.where(fresh & (np.abs(values) < 1e6), values, 0).astype(np.float32)


@contextmanager
def refusing_damage(form: str) -> Iterator[None]:
    """The libraries that read recordings have no error class of their own for damaged files."""
    try:
        yield
    except FewriskError, OSError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120]
        raise FewriskError(f"not a readable {form} ({cause})") from error
