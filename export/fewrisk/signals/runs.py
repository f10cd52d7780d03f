"""Sums and extremes over the unbroken runs of a mask, with no loop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewrisk.signals.series import TIME, Series


@dataclass(frozen=True)
class Runs:
    """A table gives each run's last step under the run's number, counted from 1.

    Running sums picked at those steps differ by each run's own sum. Slot 0 stands for no run.
    """

    inside: Series  # 1 at every step of a run.
    starts: Series  # 1 at its first step.
    count: Series  # The runs that have started so far.

    @classmethod
    def of(cls, inside: Series) -> Runs:
        starts = inside.steps().positive()
        return cls(inside, starts, starts.running_total())

    def channel(self, number: int) -> Runs:
        return Runs(*(each.channel(number) for each in (self.inside, self.starts, self.count)))

    def sums(self, values: Series) -> Series:
        """Each run's sum, by its number. `values` must be 0 between the runs."""
        return self._up_to_ends(values.running_total()).steps()

    def spread(self, by_run: Series) -> Series:
        """Each run's value at all its steps. Between runs is slot 0, where every sum is 0."""
        return by_run.picked(self._numbers)

    def max_ahead(self, values: Series, *reaches: int) -> list[Series]:
        """For each reach, the largest of `values` (0 to 255) that far ahead in the same run."""
        handicap = self.count * 256.0
        ranked = values * self.inside - handicap
        return [ranked.moving_max(0, reach) + handicap for reach in reaches]

    def max_behind(self, values: Series, reach: int) -> Series:
        """As `max_ahead`, but looking back."""
        advantage = self.count * 256.0
        return (values * self.inside + advantage).moving_max(reach, 0) - advantage

    def middles(self, weights: Series) -> Series:
        """1 at the step by which half a run's `weights` have passed. They are 0 between runs."""
        running = weights.running_total()
        halfway = self._up_to_ends(running).filtered([0.5, 0.5], after=0)
        passed = self.inside * (running - self.spread(halfway)).over(0.0)
        return passed.steps().positive()

    def _up_to_ends(self, running: Series) -> Series:
        return running.picked(self._ends) * np.arange(self._ends.length).clip(max=1.0)

    @cached_property
    def _numbers(self) -> Series:
        return (self.count * self.inside).indices()

    @cached_property
    def _ends(self) -> Series:
        length = self.inside.length
        ends = self.inside.filtered([1, -1], after=1).positive()
        empty = ends.part(0, (length + 1) // 2 + 1) * 0.0
        slots, steps = (self.count * ends).indices(), ends * np.arange(float(length))
        return empty.op("ScatterElements", slots, steps, length=empty.length, axis=TIME).indices()
