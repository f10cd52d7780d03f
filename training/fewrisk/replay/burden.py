"""A fetal monitor's alarms over many labours: how often, how long and how early."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewrisk.fhr.extractor import spans_of
from fewrisk.recordings.outcome import Outcome
from fewrisk.recordings.reader import TraceOptions, files_of, read_each
from fewrisk.recordings.recording import SAMPLE_RATE, Recording
from fewrisk.replay.labour import replay_labour
from fewrisk.runtime.alarms import Cause
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.monitor import RISK_FINDING, Monitor
from fewrisk.training.wilson import wilson_interval

# Each column of the summary, and the audible causes that it counts.
KINDS: dict[str, Callable[[Cause], bool]] = {
    "patient": lambda cause: not cause.technical,
    "rules": lambda cause: not cause.technical and cause.name != RISK_FINDING,
    "model": lambda cause: cause.name == RISK_FINDING,
    "high": lambda cause: not cause.technical and cause.priority == "high",
    "technical": lambda cause: cause.technical,
}
_HEADINGS = ("all patient alarms", "rules", "model", "high priority", "technical")


@dataclass(frozen=True)
class Episodes:
    count: int
    minutes: float
    lead_minutes: float  # From the first to the last heart rate; NaN with none.


@dataclass(frozen=True)
class LabourBurden:
    record: str
    outcome: bool | None
    minutes: float
    episodes: dict[str, Episodes]  # By kind.
    findings: tuple[str, ...]  # Those that sounded.

    def as_row(self) -> dict[str, str | float]:
        row: dict[str, str | float] = {
            "record": self.record,
            "outcome": "" if self.outcome is None else str(int(self.outcome)),
            "minutes": round(self.minutes, 1),
        }
        for kind, episodes in self.episodes.items():
            row[f"{kind}_alarms"] = str(episodes.count)
            row[f"{kind}_minutes"] = round(episodes.minutes, 1)
            row[f"{kind}_lead_minutes"] = round(episodes.lead_minutes, 1)
        return row | {"findings": " ".join(self.findings)}


@dataclass(frozen=True)
class Ward:
    labours: list[LabourBurden]
    remarks: dict[str, list[str]]  # The records that each remark is about.
    sources: list[Path]


def replay_ward(
    monitor: Monitor, places: Sequence[Path], outcome: Outcome | None, options: TraceOptions | None
) -> Ward:
    ward = Ward([], defaultdict(list), [])
    comments: tuple[str, ...] = ()

    def note(remark: str, record: str) -> None:
        ward.remarks[remark].append(record)

    for path, recording in read_each(places, options, note):
        ward.sources.extend(files_of(path))
        comments = recording.comments or comments
        label = outcome.of_recording(recording) if outcome else None
        if not recording.trimmed.size:
            note("no heart rate, so counted as a labour with no alarm", recording.name)
        if outcome and label is None:
            note("no outcome, so counted only among all labours", recording.name)
        ward.labours.append(labour_burden(monitor, recording, label))
    if not any(labour.minutes for labour in ward.labours):
        raise FewriskError("no recording has a heart rate; it must be named FHR and be in bpm")
    if outcome and all(labour.outcome is None for labour in ward.labours):
        raise outcome.never_found(comments)
    return ward


def labour_burden(monitor: Monitor, recording: Recording, outcome: bool | None) -> LabourBurden:
    """Up to the last heart rate, since what follows is the delivery and not the labour."""
    samples = recording.trimmed.shape[1]
    labour, minutes = replay_labour(monitor, recording, samples), samples / SAMPLE_RATE / 60
    edges = np.array([*(event.seconds / 60 for event in labour.events), minutes])
    audible = [[cause for cause in causes if cause.audible] for causes in labour.standing]
    episodes = {}
    for kind, counts in KINDS.items():
        spans = edges[spans_of([any(map(counts, causes)) for causes in audible])]
        lead = minutes - spans[0, 0] if len(spans) else np.nan
        episodes[kind] = Episodes(len(spans), float(np.diff(spans).sum()), float(lead))
    findings = dict.fromkeys(c.name for causes in audible for c in causes if not c.technical)
    return LabourBurden(recording.name, outcome, minutes, episodes, tuple(findings))


def describe_burden(labours: Sequence[LabourBurden]) -> str:
    """A table with a column for each kind of alarm."""
    cases = [labour for labour in labours if labour.outcome]
    others = [labour for labour in labours if labour.outcome is False]
    figures: list[tuple[str, Callable[[Sequence[LabourBurden], str], str], Sequence[LabourBurden]]]
    figures = [
        ("Labours with an alarm", _share_alarmed, labours),
        ("Alarms an hour", _hourly, labours),
        ("Time in alarm", _time_share, labours),
        (f"Sensitivity, of {len(cases)} cases", _share_alarmed, cases),
        ("Lead time, median (quartiles)", _lead, cases),
        (f"False alarms, of {len(others)} others", _share_alarmed, others),
        ("Their time in alarm", _time_share, others),
    ]
    rows: list[tuple[str, ...]] = [("", *_HEADINGS)]
    rows += [(name, *(cell(part, k) for k in KINDS)) for name, cell, part in figures if part]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    hours = sum(labour.minutes for labour in labours) / 60
    return "\n".join(
        [
            f"{len(labours)} labour{'s' * (len(labours) != 1)}, {hours:.1f} hours",
            *lines,
            "Brackets after a share hold its 95% interval. Labours that the model was trained on "
            "flatter it.",
        ]
    )


def _share_alarmed(labours: Sequence[LabourBurden], kind: str) -> str:
    share = float(np.mean([labour.episodes[kind].count > 0 for labour in labours]))
    low, high = wilson_interval(share, len(labours))
    return f"{share:.1%} ({100 * low:.0f} to {100 * high:.0f})"


def _hourly(labours: Sequence[LabourBurden], kind: str) -> str:
    return f"{60 * sum(labour.episodes[kind].count for labour in labours) / _minutes(labours):.2f}"


def _time_share(labours: Sequence[LabourBurden], kind: str) -> str:
    return f"{sum(labour.episodes[kind].minutes for labour in labours) / _minutes(labours):.1%}"


def _minutes(labours: Sequence[LabourBurden]) -> float:
    return sum(labour.minutes for labour in labours) or 1.0


def _lead(labours: Sequence[LabourBurden], kind: str) -> str:
    found = [labour.episodes[kind] for labour in labours]
    leads = [episodes.lead_minutes for episodes in found if episodes.count]
    if not leads:
        return "none"
    low, median, high = np.quantile(leads, [0.25, 0.5, 0.75])
    return f"{median:.0f} min ({low:.0f} to {high:.0f})"
