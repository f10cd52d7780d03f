"""The alarm state machine of both monitors, inside the graph. All causes advance together."""

from collections.abc import Sequence

import numpy as np

from fewrisk.runtime.alarms import PRIORITIES, AlarmLayout, Cause
from fewrisk.signals.series import Operand, Series, joined

PRESENT, UNKNOWN, ABSENT = 1.0, 0.5, 0.0  # So a mask's `ones` are evidence too.


def advance_alarms(
    causes: Sequence[Cause], seen: Series, state: Series, seconds: Operand
) -> Series:
    """The next alarm state, from what is `seen` of each cause `seconds` after the last step.

    `state` starts with an `AlarmLayout`, and what follows that is ignored. A cause stands once it
    has been present for its `raise_after`, and until it has been absent for its `clear_after`.
    Both times run from the first step that saw it so. `UNKNOWN` pauses the time to raise and
    restarts the time to clear: a signal is most often lost when the patient is worst.
    """
    layout, count = AlarmLayout(len(causes)), len(causes)
    stood, acknowledged, clock = state.part(layout.standing.start, layout.size).split(*[count] * 3)
    # NaN fails every comparison, so a spoilt state stands, is not acknowledged, and has no clock.
    quiet = stood < 0.5
    opposite = quiet.ones()  # The evidence for a change.
    runs = seen.equals(opposite).ones()
    goes_on = seen.op("Ceil").equals(opposite) & (clock > 0.0)  # Here `UNKNOWN` is `PRESENT`.
    # A clock at 0 is stopped, so one that has just started shows a second.
    clock = goes_on.choose(clock + runs * seconds, runs)

    raise_after, clear_after = np.array([(c.raise_after, c.clear_after) for c in causes], float).T
    stays = clock < opposite * (raise_after - clear_after) + (clear_after + 0.5)
    stands = quiet.op("Xor", stays)
    standing = stands.ones()
    # Acknowledging silences only the causes that stood then, so a worse one sounds again.
    acknowledged = (stands & (acknowledged > 0.5)).ones()

    ranks = [0.0 if cause.technical else PRIORITIES.index(cause.priority) for cause in causes]
    sounds = [(c.audible and not c.technical, c.audible and c.technical) for c in causes]
    return joined(
        (standing * np.array(ranks, float)).highest(),
        (standing - acknowledged).op("MatMul", np.array(sounds, float), length=2).at_most(1.0),
        standing,
        acknowledged,
        stays.choose(clock, 0.0),
    )
