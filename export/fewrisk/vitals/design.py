"""What a monitor of vital signs is made from, and how its state is laid out."""

from dataclasses import dataclass
from math import inf

from fewrisk.charts.charting import Charting
from fewrisk.frozen.model import FrozenModel
from fewrisk.runtime.alarms import AlarmLayout, Cause
from fewrisk.runtime.column import Column
from fewrisk.vitals.features import Memory, memory_lengths

# The risk must stay over the alarm's threshold for a quarter of an hour, and then well under it
# for a whole one.
HIGH_RISK = Cause("high_risk", "medium", raise_after=900.0, clear_after=3600.0)


@dataclass(frozen=True)
class Design:
    """All that the graph is made from. `ranges` has the values that the model accepts."""

    model: FrozenModel
    signals: tuple[Column, ...]
    ranges: dict[str, tuple[float, float]]
    charting: Charting
    alarm_threshold: float

    @property
    def names(self) -> list[str]:
        return [signal.name for signal in self.signals]

    @property
    def value_limits(self) -> list[tuple[Cause, str, tuple[float, float]]]:
        """The causes that a signal's latest value raises, and the bounds outside which it does."""
        critical = []
        for signal in self.signals:
            # Acknowledging a slow heart must not silence one that then races.
            name, (low, high) = f"critical_{signal.name}", signal.critical or (-inf, inf)
            if low > -inf:
                critical.append((Cause(name, "high", side="below"), signal.name, (low, inf)))
            if high < inf:
                critical.append((Cause(name, "high", side="above"), signal.name, (-inf, high)))
        unusual = [(Cause(f"unusual_{s}", "low"), s, ends) for s, ends in self.ranges.items()]
        return [*critical, *unusual]

    @property
    def causes(self) -> list[Cause]:
        silent = [
            Cause(f"silent_{watch.signal}", "medium", technical=True)
            for watch in self.charting.watches
        ]
        return [HIGH_RISK, *(cause for cause, _, _ in self.value_limits), *silent]

    @property
    def clock_at(self) -> int:
        """The state is the alarms, the time of the last step, and then the signals' memory."""
        return AlarmLayout(len(self.causes)).size

    def memory_at(self, field: str) -> int:
        before = memory_lengths(len(self.signals))[: Memory._fields.index(field)]
        return self.clock_at + 1 + sum(before)

    @property
    def state_size(self) -> int:
        return self.clock_at + 1 + sum(memory_lengths(len(self.signals)))
