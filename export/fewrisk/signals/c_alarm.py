"""What the C templates of the alarms, alarms.h.j2 and alarms.c.j2, need to know."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fewrisk.export import c_text
from fewrisk.runtime import saved_state
from fewrisk.runtime.alarms import PRIORITIES, AlarmPanel
from fewrisk.runtime.events import STATUSES


def alarm_context(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for `build_c`, from a monitor's metadata."""
    panel = AlarmPanel(metadata["causes"])
    counts = Counter(cause.name for cause in panel.causes)
    words = c_text.identifiers(
        [
            c.name if counts[c.name] == 1 else f"{c.name} {c.side or c.priority}"
            for c in panel.causes
        ]
    )
    return {
        "causes": list(zip(words, panel.causes, strict=True)),
        "layout": panel.layout,
        "priorities": PRIORITIES,
        "statuses": STATUSES,
        "saved_state": saved_state,
    }
