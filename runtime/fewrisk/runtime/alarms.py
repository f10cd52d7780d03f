"""What a monitor's alarm state means. The graph, the C and both monitors follow this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Priority = Literal["none", "low", "medium", "high"]

PRIORITIES: tuple[Priority, ...] = ("none", "low", "medium", "high")  # By code.
AUDIBLE = ("medium", "high")  # A low priority is shown, and makes no sound.


@dataclass(frozen=True)
class Cause:
    """One reason to alarm. A finding is one cause for each of its priorities and sides."""

    name: str
    priority: Priority
    raise_after: float = 0.0  # Seconds, as is the next.
    clear_after: float = 0.0
    technical: bool = False  # About the sensors, and not the patient.
    side: Literal["below", "above"] | None = None  # Of a range that a value has left.

    @property
    def audible(self) -> bool:
        return self.priority in AUDIBLE


class AlarmLayout:
    """Where the alarms lie at the start of a monitor's state. All are 0 for a new patient."""

    priority, sounding, technical_sounding = range(3)

    def __init__(self, causes: int) -> None:
        self.standing = slice(3, 3 + causes)
        self.acknowledged = slice(3 + causes, 3 + 2 * causes)
        self.clocks = slice(3 + 2 * causes, 3 + 3 * causes)
        self.size: int = self.clocks.stop


class Alarms(NamedTuple):
    """The fields that an `Event` takes from the alarm state."""

    alarm: bool = False
    priority: Priority = "none"
    findings: tuple[str, ...] = ()
    sounding: bool = False
    technical: tuple[str, ...] = ()
    technical_sounding: bool = False

    def changes_since(self, before: Alarms) -> tuple[str, ...]:
        if self.alarm != before.alarm:
            return ("alarm_raised" if self.alarm else "alarm_cleared",)
        rose = PRIORITIES.index(self.priority) > PRIORITIES.index(before.priority)
        sounds_again = self.sounding and not before.sounding
        return ("alarm_worsened",) if self.alarm and (rose or sounds_again) else ()


class AlarmPanel:
    """Reads and acknowledges the alarms in a state, which is one flat array."""

    def __init__(self, causes: Iterable[Mapping[str, Any]]) -> None:
        """`causes` is the list of that name in the file's metadata."""
        self.causes = tuple(Cause(**cause) for cause in causes)
        self.layout = AlarmLayout(len(self.causes))
        self._flags, self._alarms = b"", Alarms()

    def read(self, state: NDArray[np.float32]) -> Alarms:
        """The very object of the call before, unless an alarm has changed."""
        flags = state[: self.layout.standing.stop].tobytes()
        if flags != self._flags:
            self._flags, self._alarms = flags, self._decode(state)
        return self._alarms

    def acknowledge(self, state: NDArray[np.float32]) -> None:
        layout = self.layout
        state[layout.acknowledged] = state[layout.standing]
        state[layout.sounding] = state[layout.technical_sounding] = 0

    def standing(self, state: NDArray[np.float32]) -> list[Cause]:
        """The most urgent first."""
        standing = [self.causes[at] for at in np.flatnonzero(state[self.layout.standing])]
        return sorted(standing, key=lambda cause: -PRIORITIES.index(cause.priority))

    def _decode(self, state: NDArray[np.float32]) -> Alarms:
        layout, standing = self.layout, self.standing(state)
        priority = PRIORITIES[int(state[layout.priority])]
        return Alarms(
            alarm=priority in AUDIBLE,
            priority=priority,
            findings=tuple(dict.fromkeys(c.name for c in standing if not c.technical)),
            sounding=bool(state[layout.sounding]),
            technical=tuple(dict.fromkeys(c.name for c in standing if c.technical)),
            technical_sounding=bool(state[layout.technical_sounding]),
        )
