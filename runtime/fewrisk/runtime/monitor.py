"""Watches a fetal heart rate as it arrives. The alarm logic is in the file; this only buffers."""

import math
from dataclasses import asdict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewrisk.runtime.alarms import PRIORITIES, AlarmPanel, Cause
from fewrisk.runtime.decisions import DECISIONS, reason_names
from fewrisk.runtime.engine import bind
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.events import CATEGORIES, STATUSES, Event
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.saved_state import pack_state, unpack_state

Floats = NDArray[np.float32]

MEMORY = ("seconds", "baseline", "status")  # What follows the alarms in the state.
RISK_FINDING = "high_risk"  # The model's own alarm. All others are the guideline's.


class Monitor:
    """One patient's trace, in constant memory. Use it from one thread at a time."""

    def __init__(self, source: StrPath | ModelFile) -> None:
        self.file = source if isinstance(source, ModelFile) else ModelFile.open(source, kind="fhr")
        self.metadata = self.file.metadata
        settings = self.metadata["fhr"]
        self.sample_rate: int = settings["sample_rate"]
        self._interval: int = settings["alarm"]["interval"] * self.sample_rate
        self._graph = (_Format1Graph if self.metadata["format"] == 1 else _Graph)(self.file)
        self._panel = self._graph.panel
        # As the C monitor's struct, so that either can restore what the other saved.
        self._memory = np.zeros(
            (),
            [
                ("window", "<f4", (2, settings["samples"])),
                ("pulse", "<f4", (self._graph.pulse_samples,)),
                ("state", "<f4", (self._graph.state_size,)),
                ("samples", "<u4"),
            ],
        )
        self._window, self._pulse, self._state = (
            self._memory[name] for name in ("window", "pulse", "state")
        )
        self.reset()

    @property
    def alarm(self) -> bool:
        return self._panel.read(self._state).alarm

    @property
    def sounding(self) -> bool:
        """Whether a patient alarm has yet to be acknowledged."""
        return self._panel.read(self._state).sounding

    @property
    def standing(self) -> list[Cause]:
        """Each cause that stands, with its own priority."""
        return self._panel.standing(self._state)

    def reset(self) -> None:
        """Start a new patient: forget the trace and the alarms."""
        self._memory[()] = 0
        self._samples = 0
        self.latest: Event | None = None

    def acknowledge(self) -> None:
        """Silence the alarms that stand. They are still shown, and any new cause sounds."""
        self._panel.acknowledge(self._state)

    def save(self) -> bytes:
        """All that the monitor knows, for `restore` after a restart."""
        self._memory["samples"] = self._samples
        return pack_state(self.file, self._memory.tobytes())

    def restore(self, saved: bytes) -> None:
        """Go on from `save`. Another model's bytes, or damaged ones, change nothing."""
        memory = unpack_state(self.file, saved, self._memory.nbytes)
        self._memory[()] = np.frombuffer(memory, self._memory.dtype)[0]
        self._samples = int(self._memory["samples"])
        self.latest = None

    def push(
        self, fhr: ArrayLike, uc: ArrayLike | None = None, mhr: ArrayLike | None = None
    ) -> list[Event]:
        """Add one sample or many, and return one event for each interval that they complete.

        `mhr` is the mother's pulse. Time passes only through samples, so keep pushing 0 (or NaN)
        while there is no signal.
        """
        rate = _samples(fhr, "fhr")
        channels = rate, _beside(rate, uc, "uc"), _beside(rate, mhr, "mhr")
        buffers = self._window[0], self._window[1], self._pulse
        events, done = [], 0
        while done < len(rate):
            # Each buffer ends in the interval being filled, and moves on after each step.
            room = self._interval - self._samples % self._interval
            count = min(room, len(rate) - done)
            for buffer, channel in zip(buffers, channels, strict=True):
                buffer[-room:][:count] = channel[done : done + count]
            done += count
            self._samples += count
            if count == room:
                events.append(self._step())
                for buffer in buffers:
                    buffer[: -self._interval] = buffer[self._interval :]
        return events

    def _step(self) -> Event:
        before, earlier_status = self._panel.read(self._state), self._state[-1]
        score, category, measures = self._graph.run(self._window, self._pulse, self._state)
        alarms, status = self._panel.read(self._state), STATUSES[int(self._state[-1])]
        is_new = self._samples == self._interval or self._state[-1] != earlier_status
        risk, low, high, decision, bits = score
        scored = not math.isnan(risk)
        self.latest = Event(
            seconds=self._samples / self.sample_rate,
            status=status,
            changes=(status,) * bool(is_new) + alarms.changes_since(before),
            decision=DECISIONS[int(decision)],
            risk=risk if scored else None,
            low=low if scored else None,
            high=high if scored else None,
            reasons=reason_names(bits) if scored else (),
            measures=measures,
            category=CATEGORIES[category],
            **alarms._asdict(),
        )
        return self.latest


_Answer = tuple[list[float], int, dict[str, float]]  # The score, category and measures.


class _Graph:
    def __init__(self, file: ModelFile) -> None:
        self.panel = AlarmPanel(file.metadata["causes"])
        self.pulse_samples: int = file.known_inputs["pulse"].shape[1]
        self.state_size = self.panel.layout.size + len(MEMORY)
        self._names = file.metadata["fhr"]["measures"]
        self._buffers, self._run = bind(file.session)

    def run(self, window: Floats, pulse: Floats, state: Floats) -> _Answer:
        """Take one step, and update `state`."""
        buffers = self._buffers
        buffers["window"][:], buffers["pulse"][:], buffers["state"][:] = window, pulse, state
        self._run()
        state[:] = buffers["next_state"]
        named = zip(self._names, buffers["measures"].tolist(), strict=True)
        known = {name: value for name, value in named if not math.isnan(value)}
        return buffers["score"].tolist(), int(buffers["category"][0]), known


class _Format1Graph:
    """A file of format 1 has only the model's alarm, as the first of four numbers in its state."""

    def __init__(self, file: ModelFile) -> None:
        self.panel = AlarmPanel([asdict(Cause(RISK_FINDING, "medium"))])
        self.pulse_samples: int = file.metadata["fhr"]["samples"]
        self.state_size = self.panel.layout.size + 4 + 1  # Its own state, then the status.
        self._session = file.session

    def run(self, window: Floats, pulse: Floats, state: Floats) -> _Answer:
        layout = self.panel.layout
        own = state[None, layout.size : -1]
        score, state[None, -1:], own[:] = self._session.run(
            ("score", "status", "next_state"), {"window": window[None], "state": own}
        )
        state[layout.standing] = alarm = own[0, 0]
        state[layout.acknowledged] *= alarm
        state[layout.priority] = alarm * PRIORITIES.index("medium")
        state[layout.sounding] = alarm - state[layout.acknowledged.start]
        return score[0].tolist(), 0, {}


def _beside(rate: Floats, values: ArrayLike | None, name: str) -> Floats:
    if values is None:
        return np.zeros(len(rate), np.float32)
    samples = _samples(values, name)
    if len(samples) != len(rate):
        raise FewriskError(
            f"fhr and {name} must be equally long, not {len(rate)} and {len(samples)}"
        )
    return samples


def _samples(values: ArrayLike, name: str) -> Floats:
    if type(values) is np.ndarray and values.dtype == np.float32 and values.ndim == 1:
        return values
    try:
        with np.errstate(over="ignore"):
            samples = np.atleast_1d(np.ma.filled(np.asanyarray(values, np.float32), 0))
    except (TypeError, ValueError, OverflowError) as error:
        raise FewriskError(f"{name} must hold numbers, with 0 for no signal ({error})") from error
    if samples.ndim > 1:
        raise FewriskError(f"{name} must be one sample or a list of them, not {samples.shape}")
    return samples
