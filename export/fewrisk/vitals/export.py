"""A model of a chart's features as a monitor, checked against the training table's own code."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from fewrisk.export.c_target import PREFIX, CModel, build_c, named_columns
from fewrisk.export.onnx_file import TOLERANCE, describe, exportable
from fewrisk.export.sealing import seal
from fewrisk.runtime.column import Column
from fewrisk.runtime.engine import open_session
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.metadata import QUANTILES
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.names import listing
from fewrisk.runtime.vitals_limits import BAD_TIME, BAD_VALUE, LONGEST_STAY
from fewrisk.runtime.vitals_monitor import OUTPUTS
from fewrisk.signals.c_alarm import alarm_context
from fewrisk.tables.chart_columns import FEATURES, HOURS, column_name, signal_dictionary, signals_of
from fewrisk.vitals.design import Design
from fewrisk.vitals.extractor import Extractor, Floats
from fewrisk.vitals.graph import monitor_graph
from fewrisk.vitals.ranges import with_bedside_ranges

if TYPE_CHECKING:
    from fewrisk.training import RiskClassifier
    from fewrisk.training.model import Model

# The share of their stays for which patients without the event are over the alarm's threshold.
BURDEN = 0.05

_CHECKED_STAYS, _CHECKED_STEPS = 32, 12


def build_monitor(estimator: RiskClassifier, *, alarm_on_alert: bool = False) -> bytes:
    """The sealed file. With `alarm_on_alert` the risk alarms at the model's own threshold."""
    model = exportable(estimator)
    design = _design(model, alarm_on_alert)
    graph = monitor_graph(design)
    session = open_session(graph.SerializeToString())

    values, seconds = _synthetic_stays(design)
    state = np.zeros((_CHECKED_STAYS, design.state_size), np.float32)
    for step in range(_CHECKED_STEPS):
        inputs = {"values": values[:, :, step], "seconds": seconds[:, [step]], "state": state}
        answers = dict(zip(OUTPUTS, session.run(OUTPUTS, inputs), strict=True))
        state = answers["next_state"]
    expected = model.frozen(_table_rows(design, values, seconds))[:, 0]
    if not np.allclose(answers["score"][:, 0], expected, rtol=0, atol=TOLERANCE, equal_nan=True):
        raise FewriskError(
            f"the exported monitor differs from the model by over {TOLERANCE:.0e}, so it was not "
            "written; train with another seed, and report this"
        )
    # A state is large, so only two are kept: those furthest from the threshold on either side.
    known = np.argsort(np.nan_to_num(expected))[[0, -1]]
    settings = {
        "signals": [signal.to_json() for signal in design.signals],
        "unused": _unused(model),
        **asdict(design.charting),
        "alarm_threshold": design.alarm_threshold,
        **_burden(model, design.alarm_threshold),
        "state": {
            "size": design.state_size,
            "clock": design.clock_at,
            **{field: design.memory_at(field) for field in ("seen", "last")},
        },
    }
    causes = [asdict(cause) for cause in design.causes]
    return seal(
        graph,
        {
            "kind": "vitals",
            **describe(replace(model, frozen=design.model)),
            "causes": causes,
            "vitals": settings,
        },
        {name: tensor[known] for name, tensor in inputs.items()},
        {name: tensor[known] for name, tensor in answers.items()},
    )


def build_monitor_c(content: bytes, prefix: str = PREFIX) -> CModel:
    metadata = ModelFile(content, kind="vitals").metadata
    code = build_c(
        content,
        prefix,
        wrapper=Path(__file__).with_name("c_templates") / "monitor",
        signals=named_columns(metadata["vitals"]["signals"]),
        faults={"BAD_VALUE": BAD_VALUE, "BAD_TIME": BAD_TIME},
        longest_stay=LONGEST_STAY,
        **alarm_context(metadata),
    )
    return replace(code, state_bytes=4 * metadata["vitals"]["state"]["size"])


def describe_monitor(content: bytes) -> str:
    """What the monitor will alarm on, for the user who exports it."""
    settings = ModelFile(content, kind="vitals").metadata["vitals"]
    critical = [signal["name"] for signal in settings["signals"] if "critical" in signal]
    stale = ", ".join(f"{w['signal']} {w['stale_hours']:g}" for w in settings["watches"])
    return "\n".join(
        (
            f"The risk alarms above {settings['alarm_threshold']:.1%}: in "
            f"{settings['alarm_sensitivity']:.0%} of held-out rows with the event, and "
            f"{settings['alarm_burden']:.1%} of the others",
            f"Critical values alarm at once for {listing(critical, 30)}"
            if critical
            else "No value alarms by itself; state `critical` in `vitals features --dictionary`",
            f"Hours of silence before a technical alarm: {stale}"
            if stale
            else "No signal is charted often enough for its silence to be noticed",
            f"Training covered hours {settings['first_hour']:g} to {settings['last_hour']:g} of a "
            "stay; outside them a patient is never clear",
        )
    )


def _design(model: Model, alarm_on_alert: bool) -> Design:
    charting = model.record.charting
    if charting is None:
        raise FewriskError(
            "--vitals takes a model of a table from `fewrisk vitals features`, with its `hours`, "
            "`.age` and `.gap` columns left in"
        )
    names, stated = signals_of(model.given_names), signal_dictionary(model.given_names)
    offered = {HOURS, *(column_name(signal, key) for signal in names for key in FEATURES)}
    if foreign := [name for name in model.schema.names if name not in offered]:
        raise FewriskError(
            f"a monitor has only the features that `fewrisk vitals features` writes, but this "
            f"model also takes {listing(foreign)}; train it again with --drop for each"
        )
    frozen = with_bedside_ranges(model.frozen, names, charting.dangers)
    profiles = dict(zip(model.schema.names, frozen.safeguards.profiles, strict=True))
    columns = dict(zip(model.schema.names, model.schema.columns, strict=True))
    signals, ranges = [], {}
    for name in names:
        entry, last = stated[name], column_name(name, "last")
        if last in columns:
            signals.append(replace(columns[last], name=name, missing_codes=entry.missing or ()))
            if columns[last].categories is None:
                ranges[name] = profiles[last].low, profiles[last].high
        elif entry.type == "category":  # Only its rate is used, so any text will do.
            signals.append(Column(name, ("any",), missing_codes=entry.missing or ()))
        else:
            signals.append(entry.applied_to(Column(name)))
    needed = [name for name, entry in stated.entries.items() if entry.critical or entry.required]
    if lost := [column for name in needed if (column := column_name(name, "last")) not in columns]:
        raise FewriskError(
            f"the dictionary makes {listing(lost)} critical or required, but the model was "
            "trained without; train it again with those columns"
        )
    threshold = frozen.threshold
    if not alarm_on_alert:
        threshold = max(threshold, float(np.quantile(_risks(model, events=False), 1 - BURDEN)))
    return Design(frozen, tuple(signals), ranges, charting, float(f"{threshold:.7g}"))


def _unused(model: Model) -> list[str]:
    """The signals that the dictionary leaves out. A feed may still send them."""
    entries = signal_dictionary(model.given_names).entries
    return [name for name, entry in entries.items() if entry.use is False]


def _risks(model: Model, *, events: bool) -> Floats:
    latent = model.held_out.events if events else model.held_out.others
    return np.asarray(expit(model.frozen.calibration.log_odds(latent)))


def _burden(model: Model, threshold: float) -> dict[str, float]:
    """The shares of held-out rows over the alarm's threshold."""
    return {
        name: round(float(np.mean(_risks(model, events=events) > threshold)), 4)
        for name, events in (("alarm_sensitivity", True), ("alarm_burden", False))
    }


def _synthetic_stays(design: Design) -> tuple[Floats, Floats]:
    """Values [stays, signals, steps] and seconds [stays, steps] that belong to no patient."""
    random, frozen = np.random.default_rng(0), design.model
    shape = (_CHECKED_STAYS, _CHECKED_STEPS)
    profiles = dict(zip(frozen.schema.names, frozen.safeguards.profiles, strict=True))
    tracks = []
    for signal in design.names:
        profile = profiles.get(column_name(signal, "last"))
        if profile is None:
            track = np.full(shape, np.nan)
        elif profile.quantiles:
            level = random.uniform(0.1, 0.9, (_CHECKED_STAYS, 1)) + random.normal(0, 0.05, shape)
            track = np.interp(level, QUANTILES, profile.quantiles)
        else:
            track = random.integers(len(profile.shares), size=shape).astype(float)
        tracks.append(np.where(random.random(shape) < 0.5, track, np.nan))
    steps = random.uniform(0.5, 1, shape).cumsum(axis=1) / _CHECKED_STEPS
    seconds = np.ceil(3600 * design.charting.last_hour * steps) + np.arange(_CHECKED_STEPS)
    return np.stack(tracks, axis=1).astype(np.float32), seconds.astype(np.float32)


def _table_rows(design: Design, values: Floats, seconds: Floats) -> Floats:
    """The rows that `vitals features` would write for the ends of these stays."""
    stays, width, _ = values.shape
    stay, signal, step = np.nonzero(~np.isnan(values))
    found = Extractor()(
        stay * width + signal,
        seconds[stay, step],
        values[stay, signal, step],
        np.arange(stays * width).reshape(stays, width),
        seconds[:, -1:],
    )
    table = {HOURS: np.asarray(seconds[:, -1] / 3600, np.float32)}
    for at, name in enumerate(design.names):
        table |= {column_name(name, key): found[key][:, at] for key in FEATURES}
    return np.column_stack([table[name] for name in design.model.schema.names])
