"""The report's pictures, as SVG. They hold none of the user's text: the page has the legend."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Pen = tuple[str, tuple[float, ...]]  # A colour, and dashes for print in black and white.

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "fewrisk",
}
_GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "zorder": 1}


def draw_charts(report: Mapping[str, Any], pens: Sequence[Pen]) -> dict[str, str]:
    """Each picture as a data URL."""
    with style.context(["default", _STYLE]):
        charts = _curves(report, pens) if report["curves"] else {}
        if report["embedding"]:
            charts["embedding"] = _embedding(report["embedding"])
        return {name: _data_url(axes) for name, axes in charts.items()}


def _curves(report: Mapping[str, Any], pens: Sequence[Pen]) -> dict[str, Axes]:
    roc = _axes("False-positive rate", "Sensitivity")
    recall = _axes("Sensitivity (recall)", "PPV (precision)")
    calibration = _axes("Predicted risk", "Observed share with the event")
    decision = _axes("Risk at which one would act", "Net benefit")
    for at, (own, (colour, dashes)) in enumerate(
        zip(report["curves"].values(), pens, strict=False)
    ):
        pen: dict[str, Any] = {"color": colour, "dashes": dashes, "zorder": 9 - at}
        pen["linewidth"] = 1.2 if at else 2
        roc.plot(*([0, *values] for values in own["roc"].values()), **pen)
        recall.plot(*own["precision_recall"].values(), **pen)
        decision.plot(own["decision"]["threshold"], own["decision"]["net_benefit"], **pen)
        risk, observed, low, high = (
            [point[name] for point in own["calibration"]]
            for name in ("risk", "observed", "low", "high")
        )
        calibration.plot(risk, observed, marker="o", markersize=3, **pen)
        if not at:
            calibration.vlines(risk, low, high, color=colour, linewidth=0.8)

    everyone = report["curves"][report["model"]]["decision"]
    prevalence = everyone["treat_all"][0]
    roc.plot([0, 1], [0, 1], **_GUIDE)
    recall.axhline(prevalence, **_GUIDE)
    recall.set_ylim(-0.02, 1.02)
    reach = min(1.0, max(calibration.get_xlim()[1], calibration.get_ylim()[1]))
    calibration.plot([0, reach], [0, reach], **_GUIDE)
    decision.plot(everyone["threshold"], everyone["treat_all"], **_GUIDE)
    decision.axhline(0, **_GUIDE)
    decision.set_ylim(-0.2 * prevalence, 1.05 * prevalence)
    return {"roc": roc, "recall": recall, "calibration": calibration, "decision": decision}


def _embedding(grid: Mapping[str, Any]) -> Axes:
    axes = _axes("First principal axis", "Second principal axis")
    rows, events = np.array(grid["rows"]), np.array(grid["events"])
    cells = np.nonzero(rows)
    discs = axes.scatter(
        cells[0],
        cells[1],
        s=6 + 130 * rows[cells] / rows.max(),
        c=events[cells] / rows[cells],
        cmap="YlOrRd",
        vmin=0,
        vmax=1,
        edgecolors="#555555",
        linewidths=0.4,
    )
    axes.set(xticks=[], yticks=[])
    axes.figure.colorbar(discs, label="Share with the event")
    return axes


def _axes(across: str, up: str) -> Axes:
    return Figure(figsize=(4.2, 3.2), layout="constrained").add_subplot(xlabel=across, ylabel=up)


def _data_url(axes: Axes) -> str:
    picture = BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(picture, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(picture.getvalue()).decode()}"
