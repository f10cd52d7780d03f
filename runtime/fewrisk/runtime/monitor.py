"""Scores a fetal heart rate as it arrives. The alarm logic is in the file; this only buffers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewrisk.runtime.decisions import DECISIONS, Decision, reason_names
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.model_file import ModelFile

Status = Literal["warming_up", "signal_lost", "scoring"]

STATUSES: tuple[Status, ...] = ("warming_up", "signal_lost", "scoring")  # By code.
STATE = ("alarm", "alerts", "calm", "seconds")  # All 0 for a new patient.
OUTPUTS = ("score", "status", "next_state")


@dataclass(frozen=True)
class Event:
    """What to show from `seconds` after the last reset, until the next event.

    Unless `status` is `scoring`, the decision is `unsure` and there is no risk. `alarm` is the
    patient alarm, which stands through those states. `changes` names what is new since the event
    before: a status, `alarm_raised` or `alarm_cleared`.
    """

    seconds: float
    status: Status
    alarm: bool
    changes: tuple[str, ...]
    decision: Decision = "unsure"
    risk: float | None = None
    low: float | None = None
    high: float | None = None
    reasons: tuple[str, ...] = ()


class Monitor:
    """One patient's trace, in constant memory. Use it from one thread at a time."""

    def __init__(self, source: StrPath | ModelFile) -> None:
        self.file = source if isinstance(source, ModelFile) else ModelFile.open(source, kind="fhr")
        self.metadata = self.file.metadata
        settings = self.metadata["fhr"]
        self.sample_rate: int = settings["sample_rate"]
        self._interval: int = settings["alarm"]["interval"] * self.sample_rate
        self._window = np.zeros((1, 2, settings["samples"]), np.float32)
        self.reset()

    @property
    def alarm(self) -> bool:
        return bool(self._state[0, STATE.index("alarm")])

    def reset(self) -> None:
        """Start a new patient: forget the trace and the alarm."""
        self._window[:] = 0
        self._state = np.zeros((1, len(STATE)), np.float32)
        self._samples = 0
        self.latest: Event | None = None

    def push(self, fhr: ArrayLike, uc: ArrayLike | None = None) -> list[Event]:
        """Add one sample or many, and return one event for each interval that they complete.

        Time passes only through samples, so keep pushing 0 (or NaN) while there is no signal.
        """
        rate = _samples(fhr, "fhr")
        toco = np.broadcast_to(np.float32(0), rate.shape) if uc is None else _samples(uc, "uc")
        if len(toco) != len(rate):
            raise FewriskError(f"fhr and uc must be equally long, not {len(rate)} and {len(toco)}")
        events, done = [], 0
        while done < len(rate):
            # The window ends in the interval being filled, and moves on after each step.
            room = self._interval - self._samples % self._interval
            count = min(room, len(rate) - done)
            self._window[0, 0, -room:][:count] = rate[done : done + count]
            self._window[0, 1, -room:][:count] = toco[done : done + count]
            done += count
            self._samples += count
            if count == room:
                events.append(self._step())
        return events

    def _step(self) -> Event:
        inputs = {"window": self._window, "state": self._state}
        had_alarm = self.alarm
        score, code, self._state = self.file.session.run(OUTPUTS, inputs)
        self._window[..., : -self._interval] = self._window[..., self._interval :]

        status = STATUSES[int(code[0, 0])]
        changes: list[str] = [] if self.latest and self.latest.status == status else [status]
        if self.alarm != had_alarm:
            changes.append("alarm_raised" if self.alarm else "alarm_cleared")
        shown = (self._samples / self.sample_rate, status, self.alarm, tuple(changes))
        if status == "scoring":
            risk, low, high, decision, bits = score[0].tolist()
            self.latest = Event(
                *shown, DECISIONS[int(decision)], risk, low, high, reason_names(bits)
            )
        else:
            self.latest = Event(*shown)
        return self.latest


def _samples(values: ArrayLike, name: str) -> NDArray[np.float32]:
    try:
        with np.errstate(over="ignore"):
            samples = np.atleast_1d(np.ma.filled(np.asanyarray(values, np.float32), 0))
    except (TypeError, ValueError, OverflowError) as error:
        raise FewriskError(f"{name} must hold numbers, with 0 for no signal ({error})") from error
    if samples.ndim > 1:
        raise FewriskError(f"{name} must be one sample or a list of them, not {samples.shape}")
    return samples
