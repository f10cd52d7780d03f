"""Scores vital signs as they arrive. The features and alarms are in the file, which this feeds."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fewrisk.runtime.alarms import AlarmPanel, Alarms
from fewrisk.runtime.column import Column
from fewrisk.runtime.decisions import DECISIONS, reason_names
from fewrisk.runtime.engine import bind
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.events import STATUSES, Event
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.names import listing
from fewrisk.runtime.saved_state import pack_state, unpack_state
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import fold, quoted
from fewrisk.runtime.vitals_limits import BAD_TIME, LARGEST_VALUE, LONGEST_STAY, valid_bounds

OUTPUTS = ("score", "status", "next_state")

_PLAIN_NUMBERS = frozenset({float, np.float64, np.float32})


class VitalsMonitor:
    """One patient's stay, in constant memory. Use it from one thread at a time."""

    def __init__(self, source: StrPath | ModelFile) -> None:
        self.file = (
            source if isinstance(source, ModelFile) else ModelFile.open(source, kind="vitals")
        )
        self.metadata = self.file.metadata
        settings = self.metadata["vitals"]
        self.signals = tuple(map(Column.from_json, settings["signals"]))
        self._places = {signal.name: at for at, signal in enumerate(self.signals)}
        self._number_places = {
            s.name: self._places[s.name] for s in self.signals if not s.categories
        }
        self._folded: dict[str, int | None] = dict.fromkeys(map(fold, settings["unused"]))
        self._folded |= {fold(name): at for name, at in self._places.items()}
        self._readers = [Schema((signal,)) for signal in self.signals]
        self._panel = AlarmPanel(self.metadata["causes"])
        self._layout: dict[str, int] = settings["state"]

        buffers, self._run = bind(self.file.session)
        self._state = buffers["state"]
        self._state_bytes = self._state.data.cast("B")
        self._alarm_bytes = self._state.itemsize * self._panel.layout.standing.stop
        self._values, self._seconds, self._score, self._status, self._next_state = (
            buffers[name].data for name in ("values", "seconds", *OUTPUTS)
        )
        self._no_values = np.full(len(self.signals), np.nan, np.float32).data
        self.reset()

    @property
    def alarms(self) -> Alarms:
        """The alarms as they stand now, such as after `acknowledge` or `restore`."""
        return self._panel.read(self._state)

    @property
    def alarm(self) -> bool:
        return self.alarms.alarm

    def reset(self) -> None:
        """Start a new patient: forget every value and alarm."""
        self._state[:] = 0
        self._shown = Alarms()
        self._words: dict[str, Any] = {}
        self._codes: tuple[object, ...] = ()  # Those that `_words` stands for.
        self.latest: Event | None = None

    def push(self, seconds: float, values: Mapping[str, Any]) -> Event:
        """Take what was observed `seconds` after admission. An empty mapping lets time pass.

        NaN, None and a signal's missing-value codes are no observation. A refused push leaves the
        state as it was, so none of its values is taken, and `latest` is None until the next push.
        """
        self.latest = None  # An old `clear` must not outlive pushes that are refused.
        given, numbers = self._values, self._number_places
        given[:] = self._no_values
        try:
            self._seconds[0] = seconds
            observed = values.items()
        except TypeError, ValueError, OverflowError, AttributeError:
            raise FewriskError(
                "push takes the seconds since admission and a mapping from names to values, "
                f"not {quoted(seconds)} and {type(values).__name__}"
            ) from None
        for name, value in observed:
            if type(value) in _PLAIN_NUMBERS and name in numbers:
                given[numbers[name]] = value
            else:
                self._take(name, value, values)
        self._run()
        code, fault = self._status.tolist()
        if fault:
            raise FewriskError(self._bad_time(seconds) if fault == BAD_TIME else self._bad(values))
        self._state_bytes[:] = state = self._next_state.tobytes()

        risk, low, high, decision, bits = self._score.tolist()
        if risk != risk:
            risk = low = high = None
        # A frozen dataclass sets its fields one by one, which would take longer than all the rest.
        event = object.__new__(Event)
        fields = event.__dict__
        fields.update(self._words)
        # Most pushes change only numbers.
        if (codes := (code, decision, bits, state[: self._alarm_bytes])) != self._codes:
            self._codes, changes = codes, self._reword(code, decision, bits)
            fields.update(self._words, changes=changes)
        fields["seconds"], fields["risk"], fields["low"], fields["high"] = seconds, risk, low, high
        fields["measures"] = _LatestValues(numbers, self._layout, state)
        self.latest = event
        return event

    def acknowledge(self) -> None:
        """Silence the alarms that stand. They are still shown, and any new cause sounds."""
        self._panel.acknowledge(self._state)
        self._shown, self._codes = self.alarms, ()

    def save(self) -> bytes:
        """All that the monitor knows of this patient, for `restore` here or in C."""
        return pack_state(self.file, self._state.astype("<f4").tobytes())

    def restore(self, saved: bytes) -> None:
        """Go on from `save`. Another model's or a damaged state is refused, and changes nothing."""
        self._state[:] = np.frombuffer(unpack_state(self.file, saved, self._state.nbytes), "<f4")
        self._shown, self._words, self._codes, self.latest = self.alarms, {}, (), None

    def _reword(self, code: float, decision: float, bits: float) -> tuple[str, ...]:
        """Put the codes into an event's words, and return what has changed."""
        status, alarms = STATUSES[int(code)], self.alarms
        changes: tuple[str, ...] = () if self._words.get("status") == status else (status,)
        changes += alarms.changes_since(self._shown)
        self._shown, self._words = alarms, alarms._asdict()
        self._words.update(
            status=status, changes=(), decision=DECISIONS[int(decision)], reasons=reason_names(bits)
        )
        return changes

    def _take(self, name: object, value: object, values: Mapping[str, Any]) -> None:
        """Any other spelling of a name or a value."""
        at = self._place(name)
        if at is not None:
            if name not in self._places and list(map(self._place, values)).count(at) > 1:
                raise FewriskError(f"this push names {quoted(name)} twice; nothing was taken")
            signal = self.signals[at]
            if not (type(value) is int and abs(value) < LARGEST_VALUE) or signal.categories:
                value = self._readers[at].encode_row({signal.name: value})[0, 0]
            self._values[at] = value

    def _place(self, name: object) -> int | None:
        if name in self._places:
            return self._places[name]
        if fold(name) not in self._folded:
            raise FewriskError(
                f"this monitor has no signal named {quoted(name)}, so nothing was taken; its "
                f"signals are {listing(list(self._places), 60)}"
            )
        return self._folded[fold(name)]

    def _bad_time(self, seconds: float) -> str:
        before = self._state[self._layout["clock"]]
        if 0 <= seconds < before:
            return f"time cannot run backwards, but {seconds:.10g} s follows {before:.10g} s"
        return f"seconds count from admission, 0 to {LONGEST_STAY:,}, but this is {seconds:.10g}"

    def _bad(self, values: Mapping[str, Any]) -> str:
        for name, value in values.items():
            if (at := self._place(name)) is not None:
                signal, number = self.signals[at], self._values[at]
                low, high = np.array(valid_bounds(signal.valid), np.float32)
                is_code = number in np.array(signal.missing_codes, np.float32)
                if (number < low or number > high) and not is_code:
                    rule = f"a number from {low:g} to {high:g}"
                    return f"{quoted(name)} must be {rule}, not {quoted(value)}; nothing was taken"
        raise AssertionError("the graph refused a value that is valid")


class _LatestValues(Mapping[str, float]):
    """The latest number of each signal that has one. It is read from the state only if asked."""

    __slots__ = ("_layout", "_places", "_state")

    def __init__(self, places: dict[str, int], layout: dict[str, int], state: bytes) -> None:
        self._places, self._layout, self._state = places, layout, state

    def __getitem__(self, name: str) -> float:
        state, at = np.frombuffer(self._state, np.float32), self._places[name]
        if not state[self._layout["seen"] + at]:
            raise KeyError(name)
        return float(str(state[self._layout["last"] + at]))  # 37.2, and not 37.20000076.

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._places if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
