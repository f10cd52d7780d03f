"""What a monitor of vital signs would have shown during one charted stay."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from fewrisk.charts.cells import Layout, read_cells
from fewrisk.charts.chart import Chart, clean_chart
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.events import Event
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import fold, quoted, tidy
from fewrisk.runtime.vitals_monitor import VitalsMonitor
from fewrisk.tables.chart_roles import guess_roles
from fewrisk.tables.dictionary import Dictionary, Entry
from fewrisk.tables.options import ReadOptions
from fewrisk.tables.source import open_source

# A device lets time pass between observations, which is how it notices a silent sensor.
_TICK_SECONDS = 300


def find_layout(
    path: StrPath, monitor: VitalsMonitor, given: Mapping[str, str | None], options: ReadOptions
) -> Layout:
    """The columns that the user named, and for the others those whose names say what they are."""
    stated = {role: name for role, name in given.items() if name is not None}
    with open_source(path, options) as source:
        signals = {fold(signal.name) for signal in monitor.signals}
        others = [name for name in source.names if fold(name) not in signals]
        roles = guess_roles([name for name in others if name not in stated.values()]) | stated
        is_long = len(others) == len(source.names) or roles.keys() >= {"name", "value"}
        needed = ("patient", "time", "name", "value") if is_long else ("patient", "time")
        if unknown := [f"--{role}" for role in needed if role not in roles]:
            raise FewriskError(f"name the columns for {', '.join(unknown)}: {listing(others)}")
    return Layout(**{role: roles[role] for role in needed}, time_format=stated.get("time_format"))


def read_stay(
    paths: Sequence[StrPath],
    layout: Layout,
    patient: str,
    monitor: VitalsMonitor,
    options: ReadOptions,
) -> Chart:
    """One patient's observations of the monitor's signals, read by the monitor's rules."""
    remarks: list[str] = []
    cells = read_cells(paths, layout, options, remarks)
    ids = cells.patient.texts
    own = np.isin(cells.patient.codes, [at for at, text in enumerate(ids) if text == tidy(patient)])
    if not own.any():
        raise FewriskError(
            f"{quoted(layout.patient)} has no patient {quoted(patient)}; it has {listing(ids, 3)}"
        )
    cells = cells.where(own)
    known = {fold(signal.name): signal for signal in monitor.signals}
    names, entries = [cells.name.texts[at] for at in np.unique(cells.name.codes)], {}
    for key, name in {fold(name): name for name in names}.items():
        if (signal := known.get(key)) is None:
            entries[name] = Entry(use=False)
        else:
            kind: Any = "category" if signal.categories else "number"
            entries[name] = Entry(
                type=kind,
                valid=signal.valid,
                critical=signal.critical,
                missing=signal.missing_codes,
            )
    if unknown := [name for name, entry in entries.items() if entry.use is False]:
        remarks.append(f"the monitor does not take {listing(unknown)}")
    return clean_chart(cells, layout, Dictionary(entries), remarks)


def pushes(chart: Chart, patient: int = 0) -> Iterator[tuple[float, dict[str, float | str]]]:
    """A patient's observations in order, as the arguments of `VitalsMonitor.push`."""
    own = slice(*np.searchsorted(chart.patient, np.array([patient, patient + 1], np.int32)))
    columns = (column[own].tolist() for column in (chart.seconds, chart.signal, chart.value))
    for seconds, rows in groupby(sorted(zip(*columns, strict=True)), key=lambda row: row[0]):
        signals = ((chart.signals[at], value) for _, at, value in rows)
        yield seconds, {s.name: s.levels[int(value)] if s.levels else value for s, value in signals}


def replay_stay(monitor: VitalsMonitor, chart: Chart, patient: int = 0) -> list[Event]:
    observed = dict(pushes(chart, patient))
    ticks = range(0, int(max(observed, default=0)), _TICK_SECONDS)
    monitor.reset()
    return [monitor.push(at, observed.get(at, {})) for at in sorted({*observed, *ticks})]


def describe_stay(events: Sequence[Event], *, everything: bool) -> Iterator[str]:
    """A line for each change of the decision or the alarms, and then a summary."""
    before = None
    for event in events:
        shown = event.decision, event.reasons, event.findings, event.technical
        if everything or shown != before:
            yield _describe(event)
        before = shown
    hours = np.diff([event.seconds for event in events]) / 3600
    alarms = sum("alarm_raised" in event.changes for event in events)
    in_alarm = hours @ [event.alarm for event in events[:-1]]
    technical = hours @ [bool(event.technical) for event in events[:-1]]
    yield (
        f"{alarms} patient alarm{'s' * (alarms != 1)}, standing for {in_alarm:.1f} of "
        f"{hours.sum():.1f} hours; a technical alarm for {technical:.1f}"
    )


def _describe(event: Event) -> str:
    hours, minutes = divmod(int(event.seconds // 60), 60)
    notes = ["no risk" if event.risk is None else f"risk {event.risk:.1%}"]
    notes += [reason.replace("_", " ") for reason in event.reasons]
    if event.findings:
        title = f"{event.priority.upper()} ALARM" if event.alarm else "low priority"
        notes.append(f"{title}: {', '.join(event.findings)}")
    if event.technical:
        notes.append(f"technical alarm: {', '.join(event.technical)}")
    return f"{hours:>3}:{minutes:02}  {event.decision:<6}  {'; '.join(notes)}"
