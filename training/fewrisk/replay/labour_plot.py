"""A replay drawn as a cardiotocogram: heart rate, contractions, risk, and what was shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MultipleLocator, PercentFormatter
from numpy.typing import NDArray

from fewrisk.fhr.extractor import Annotation, spans_of
from fewrisk.recordings.recording import HIGHEST_BPM, LOWEST_BPM, SAMPLE_RATE, Recording
from fewrisk.replay.colours import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED
from fewrisk.runtime.alarms import Cause
from fewrisk.runtime.events import Event
from fewrisk.runtime.values import tidy

SAMPLES_A_MINUTE = 60 * SAMPLE_RATE
PAGE_MINUTES = 120
# Each is told apart by its height as well as by its colour, and a technical state by hatching.
_STYLES: dict[str, tuple[float, dict[str, Any]]] = {
    "normal or clear": (0.25, {"facecolor": GREEN}),
    "low or suspicious": (0.45, {"facecolor": BLUE}),
    "medium or alert": (0.65, {"facecolor": ORANGE}),
    "high or pathological": (0.9, {"facecolor": RED}),
    "unsure": (0.08, {"facecolor": GREY}),
    "technical": (0.65, {"facecolor": "white", "edgecolor": INK, "hatch": "////", "lw": 0.5}),
}
_STYLE_OF = {word: label for label in _STYLES for word in label.split(" or ")}

Lane = list[str | None]  # A word of `_STYLES` at each event.


@dataclass(frozen=True)
class Strip:
    recording: Recording
    marks: Annotation
    events: Sequence[Event]
    standing: Sequence[Sequence[Cause]]
    threshold: float

    def files(self, form: str) -> list[bytes]:
        pages = map(self._page, range(self._pages))
        if form != "pdf":
            return [_saved(page, form) for page in pages]
        document = BytesIO()
        with PdfPages(document) as pdf:
            for page in pages:
                pdf.savefig(page)
        return [document.getvalue()]

    @property
    def _minutes(self) -> float:
        return len(self.recording.pulse) / SAMPLES_A_MINUTE

    @property
    def _pages(self) -> int:
        return math.ceil(self._minutes / PAGE_MINUTES)

    @cached_property
    def _edges(self) -> NDArray[np.float64]:
        """Each event holds until the next: that is what a bedside display would have shown."""
        times = [event.seconds / 60 for event in self.events]
        return np.array([*times, max([self._minutes, *(time + 0.5 for time in times[-1:])])])

    @cached_property
    def _baseline(self) -> NDArray[np.floating]:
        """At each sample, the monitor's latest. One of format 1 gives none."""
        shown = np.array([np.nan, *(e.measures.get("baseline", np.nan) for e in self.events)])
        if np.isnan(shown).all():
            return self.marks.baseline
        minutes = np.arange(len(self.recording.pulse)) / SAMPLES_A_MINUTE
        return shown[np.searchsorted(self._edges[:-1], minutes, side="right")]

    def _page(self, number: int) -> Figure:
        # Pages are equally long, so that all have one scale and the last is no stub.
        length = max(self._edges[-1] / self._pages, 1)
        start, end = number * length, (number + 1) * length
        heights = (4.2, 1.3, 1.6, 0.25 * len(self._lanes) + 0.2)
        figure = Figure(figsize=(max(12, length / 6), sum(heights) + 1.8), layout="constrained")
        heart, toco, risk, lanes = figure.subplots(4, sharex=True, height_ratios=heights)
        page = f", page {number + 1} of {self._pages}" if self._pages > 1 else ""
        figure.suptitle(f"Replay of {tidy(self.recording.name)}{page}", parse_math=False)

        part = slice(int(start * SAMPLES_A_MINUTE), int(end * SAMPLES_A_MINUTE))
        minutes = np.arange(len(self.recording.pulse))[part] / SAMPLES_A_MINUTE
        self._draw_heart(heart, minutes, part)
        self._draw_toco(toco, minutes, part)
        self._draw_risk(risk)
        self._draw_lanes(lanes)
        lanes.set(xlim=(start, end), xlabel="Minutes from the start of the recording")
        lanes.xaxis.set_major_locator(MultipleLocator(10))
        lanes.xaxis.set_minor_locator(MultipleLocator(1))
        key = [Patch(label=label, **style) for label, (_, style) in _STYLES.items()]
        for axes in figure.axes:
            axes.grid(which="major", color="#d0d0d0", lw=0.6)
            axes.grid(which="minor", color="#ebebeb", lw=0.4)
            axes.set_axisbelow(True)
            if handles := key if axes is lanes else axes.get_legend_handles_labels()[0]:
                place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1)}
                axes.legend(handles=handles, ncols=8, frameon=False, borderpad=0, **place)
        return figure

    def _draw_heart(self, axes: Axes, minutes: NDArray[np.floating], part: slice) -> None:
        axes.axhspan(110, 160, color="#f1f1e8", zorder=0)
        rates = (self.recording.pulse, PURPLE, "mother"), (self.recording.trace[0], INK, "FHR")
        for rate, colour, label in rates:
            if rate.any():
                shown = np.where(rate[part] > 0, rate[part], np.nan)
                axes.plot(minutes, shown, color=colour, lw=0.5, label=label)
        axes.plot(minutes, self._baseline[part], color=BLUE, lw=1.5, label="baseline")
        _shade(axes, self.marks.decelerations, "deceleration", ORANGE)
        # The features' baseline sinks with a long fall, and then a recovery looks like a rise.
        above = self.recording.trace[0] - np.nan_to_num(self._baseline)
        rises = self.marks.accelerations
        _shade(axes, rises[[np.median(above[a:b]) > 0 for a, b in rises]], "acceleration", GREEN)
        top = HIGHEST_BPM if np.percentile(self.recording.trace[0], 99) > 210 else 210
        axes.set(ylim=(LOWEST_BPM, top), ylabel="Heart rate (bpm)")
        axes.yaxis.set_major_locator(MultipleLocator(30))
        axes.yaxis.set_minor_locator(MultipleLocator(10))

    def _draw_toco(self, axes: Axes, minutes: NDArray[np.floating], part: slice) -> None:
        toco = self.recording.trace[1]
        if toco.any():
            axes.plot(minutes, toco[part], color=INK, lw=0.5, label="toco")
            _shade(axes, self.marks.contractions, "contraction", PURPLE)
        else:
            axes.text(0.5, 0.5, "no contraction signal", ha="center", transform=axes.transAxes)
        axes.set(ylim=(0, max(100, np.percentile(toco, 99.9))), ylabel="Contractions")

    def _draw_risk(self, axes: Axes) -> None:
        scores = [(event.risk, event.low, event.high) for event in self.events]
        risk, low, high = np.array(scores, float).reshape(-1, 3).T
        if np.isfinite(risk).any():
            axes.stairs(risk, self._edges, baseline=None, color=BLUE, lw=1.8, label="risk")
            band: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": 0.15, "label": "interval"}
            axes.stairs(high, self._edges, baseline=np.nan_to_num(low), **band)
        axes.axhline(self.threshold, color=RED, lw=1, ls="--", label="threshold")
        top = 1.15 * np.nan_to_num(high).max(initial=2 * self.threshold)
        axes.set(ylim=(0, min(top, 1.03)), ylabel="Risk")
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    def _draw_lanes(self, axes: Axes) -> None:
        for row, lane in enumerate(self._lanes.values()):
            for word in set(filter(None, lane)):
                height, style = _STYLES[_STYLE_OF[word]]
                spans = self._edges[spans_of([shown == word for shown in lane])]
                bars = [(start, end - start) for start, end in spans]
                axes.broken_barh(bars, (row - height / 2, height), **style)
        axes.set_yticks(range(len(self._lanes)), [name.replace("_", " ") for name in self._lanes])
        axes.set_ylim(len(self._lanes) - 0.4, -0.6)

    @cached_property
    def _lanes(self) -> dict[str, Lane]:
        """The verdicts, then each finding that ever stood, then the technical states."""
        events = self.events
        verdicts: dict[str, Lane] = {
            "PATIENT ALARM": [event.priority if event.alarm else None for event in events],
            "category": [event.category for event in events],
            "decision": [event.decision for event in events],
        }
        findings: dict[str, Lane] = {}
        technical: dict[str, Lane] = {}
        for at, (event, causes) in enumerate(zip(events, self.standing, strict=True)):
            for name in {event.status, *event.technical} - {"scoring"}:
                technical.setdefault(name, [None] * len(events))[at] = "technical"
            for cause in reversed(causes):  # The most urgent of one name is written last.
                if not cause.technical:
                    findings.setdefault(cause.name, [None] * len(events))[at] = cause.priority
        return verdicts | findings | dict(sorted(technical.items()))


def _shade(axes: Axes, spans: NDArray[np.int64], label: str, colour: str) -> None:
    if len(spans):
        bars = [(start, end - start) for start, end in spans / SAMPLES_A_MINUTE]
        place = axes.get_xaxis_transform()
        axes.broken_barh(bars, (0, 1), transform=place, alpha=0.25, lw=0, label=label, color=colour)


def _saved(figure: Figure, form: str) -> bytes:
    picture = BytesIO()
    figure.savefig(picture, format=form, dpi=110)
    return picture.getvalue()
