"""The monitor's own feature graph, run over many stays at once."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from fewrisk.export.builder import GraphBuilder
from fewrisk.runtime.engine import open_session
from fewrisk.signals.series import Series, joined
from fewrisk.tables.chart_columns import FEATURES, PACE
from fewrisk.vitals.features import Memory, memory_lengths, observe, summarise

Floats = NDArray[np.float32]

_LENGTHS = memory_lengths(1)


class Extractor:
    """Signals do not meet in the graph, so each patient's signal is one row of a large batch."""

    def __init__(self) -> None:
        self._observe = _compiled(
            2, lambda memory, hour, value: observe(memory, value, value.equals(value), hour)
        )
        self._summarise = _compiled(1, lambda memory, hour: summarise(memory, hour).values())

    def __call__(
        self,
        track: NDArray[np.integer],
        seconds: Floats,
        values: Floats,
        asked_track: NDArray[np.intp],
        asked_seconds: Floats,
    ) -> dict[str, Floats]:
        """Each statistic of the asked tracks at the asked times, from sorted observations."""
        # A first observation that belongs to no track stands for "nothing yet".
        track, seconds = np.append(-1, track), np.append(np.float32(np.nan), seconds)
        values = np.append(np.float32(np.nan), values)
        found = np.searchsorted(_key(track, seconds), _key(asked_track, asked_seconds), "right") - 1
        latest = np.where(track[found] == asked_track, found, 0)
        needed, slot = np.unique(latest, return_inverse=True)
        memory = self._memory_after(needed, track, seconds, values)[slot.ravel()]
        now = np.broadcast_to(asked_seconds, latest.shape)
        features = self._summarise(memory, now.ravel()).T.reshape(-1, *latest.shape)
        before = np.where(track[latest - 1] == track[latest], latest - 1, 0)
        pace = (now - seconds[latest]) / 3600, (seconds[latest] - seconds[before]) / 3600
        return dict(zip(FEATURES + PACE, (*features, *pace), strict=True))

    def _memory_after(
        self, needed: NDArray[np.intp], track: NDArray[np.integer], seconds: Floats, values: Floats
    ) -> Floats:
        """Step all tracks together, the longest first, and keep the memory where it is needed."""
        starts = np.flatnonzero(np.diff(track)) + 1
        lengths = np.diff(starts, append=len(track))
        starts, lengths = starts[np.argsort(-lengths)], np.sort(lengths)
        slots = np.full(len(track), -1)
        slots[needed] = np.arange(len(needed))
        kept = np.zeros((len(needed), sum(_LENGTHS)), np.float32)
        memory = np.zeros((len(starts), sum(_LENGTHS)), np.float32)
        for step in range(lengths.max(initial=0)):
            active = len(starts) - np.searchsorted(lengths, step, "right")
            at = starts[:active] + step
            memory = self._observe(memory[:active], seconds[at], values[at])
            is_needed = slots[at] >= 0
            kept[slots[at[is_needed]]] = memory[is_needed]
        return kept


def _key(track: NDArray[np.integer], seconds: Floats) -> NDArray[np.int64]:
    """Sorts by track and then by time. The bits of floats from 0 up are in the floats' order."""
    return np.asarray((track.astype(np.int64) << 32) + np.abs(seconds).view(np.int32))


def _compiled(count: int, build: Callable[..., Iterable[Series]]) -> Callable[..., Floats]:
    """`build(memory, hour, ...)` as a function of a matrix and `count` vectors, the first seconds.

    The matrix and the result have a row for each track.
    """
    graph, lengths = GraphBuilder(), [*_LENGTHS, *[1] * count]
    parts = Series(graph, graph.input("given", ["N", sum(lengths)]), sum(lengths)).split(*lengths)
    memory, (seconds, *others) = Memory(*parts[:-count]), parts[-count:]
    result = joined(*build(memory, seconds / 3600.0, *others))
    model = graph.finish({"result": (result.name, ["N", result.length])})
    session = open_session(model.SerializeToString())
    return lambda *given: session.run(None, {"given": np.column_stack(given)})[0]
