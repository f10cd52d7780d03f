"""What a monitor showed during one labour, in words and as pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from fewrisk.fhr.definition import VERSION, Definition
from fewrisk.fhr.extractor import FeatureExtractor
from fewrisk.recordings.recording import Recording
from fewrisk.runtime.alarms import Cause
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.events import Event
from fewrisk.runtime.files import temporary_font_cache
from fewrisk.runtime.monitor import Monitor


@dataclass(frozen=True)
class Labour:
    recording: Recording
    events: list[Event]
    standing: list[list[Cause]]  # At each event.


def replay_labour(monitor: Monitor, recording: Recording, samples: int | None = None) -> Labour:
    """All of the recording, or its first `samples`."""
    monitor.reset()
    labour = Labour(recording, [], [])
    interval = monitor.metadata["fhr"]["alarm"]["interval"] * monitor.sample_rate
    channels = [channel[:samples] for channel in (*recording.trace, recording.pulse)]
    for start in range(0, len(channels[0]), interval):
        for event in monitor.push(*(channel[start : start + interval] for channel in channels)):
            labour.events.append(event)
            labour.standing.append(monitor.standing)
    return labour


def describe_steps(events: Sequence[Event], everything: bool) -> Iterator[str]:
    """A line for each step, or for each at which anything but a number or the decision changed."""
    before = None
    for event in events:
        shown = event.findings, event.priority, event.category, event.technical
        if everything or event.changes or shown != before:
            yield _describe(event)
        before = shown


def _describe(event: Event) -> str:
    urgent = ("alarm_raised", "alarm_worsened")
    changes = ", ".join(c.upper() if c in urgent else c for c in event.changes)
    if event.risk is None:
        notes = ["alert, no score" if event.decision == "alert" else "no score"]
    else:
        notes = [f"{event.decision}, risk {event.risk:.1%} ({event.low:.1%} to {event.high:.1%})"]
    if event.alarm and "alarm_raised" not in event.changes:
        notes.append("the alarm stands")
    if event.category:
        notes.append(event.category)
    if event.findings:
        notes.append(f"{event.priority} priority: {', '.join(event.findings)}")
    elif event.decision == "unsure":
        notes += event.reasons
    if event.technical:
        notes.append(f"technical: {', '.join(event.technical)}")
    return f"{timedelta(seconds=event.seconds)}  {changes:<14} {'; '.join(notes)}".replace("_", " ")


def summarise(events: Sequence[Event]) -> str:
    alarms = sum("alarm_raised" in event.changes for event in events)
    standing = ", standing at the end" if events and events[-1].alarm else ""
    counted = f"{alarms} alarm{'s' * (alarms != 1)}{standing}"
    if scored := sum(event.risk is not None for event in events):
        return f"{counted}; a score at {scored} of {len(events)} steps"
    return f"{counted}. No score at all: it is shorter than the window, or has too little signal"


def draw(labour: Labour, monitor: Monitor, form: str) -> list[bytes]:
    """One file for a PDF, and otherwise one for each page."""
    settings = monitor.metadata["fhr"]
    if settings["version"] != VERSION:
        raise FewriskError(
            f"this monitor has version {settings['version']} of the features, and this fewrisk "
            f"draws version {VERSION}; use the release that exported it"
        )
    extractor = FeatureExtractor(Definition(settings["definition"]["minutes"]))
    marks = extractor.annotate(labour.recording.trace)
    with temporary_font_cache():
        from fewrisk.replay.labour_plot import Strip

        threshold = monitor.metadata["threshold"]
        strip = Strip(labour.recording, marks, labour.events, labour.standing, threshold)
        return strip.files(form)
