"""A model on the FHR features as a monitor: window and state in, decision and state out."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fewrisk.export.builder import GraphBuilder
from fewrisk.export.onnx_file import TOLERANCE, describe, exportable
from fewrisk.export.score_graph import add_score
from fewrisk.export.sealing import seal
from fewrisk.fhr.definition import VERSION, Definition
from fewrisk.fhr.extractor import FeatureExtractor
from fewrisk.fhr.step import AlarmRule, add_step
from fewrisk.frozen.model import FrozenModel
from fewrisk.recordings.recording import SAMPLE_RATE, Floats
from fewrisk.recordings.simulate import simulate_labour
from fewrisk.runtime.engine import open_session
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.signals.series import stack

if TYPE_CHECKING:
    from fewrisk.training import RiskClassifier

_CHECKED_WINDOWS = 16
_WORSE_WHEN_LOW = ("baseline", "short_term_variation", "long_term_variation")


def build_monitor(estimator: RiskClassifier, rule: AlarmRule | None = None) -> bytes:
    """The sealed file, once it has scored traces as the model scores their rows of a table."""
    model, rule = exportable(estimator), rule or AlarmRule()
    definition = Definition.of_columns(model.schema.names)
    extractor = FeatureExtractor(definition)
    feature_of = {definition.column(name): name for name in extractor.names}
    foreign = [c.name for c in model.schema.columns if c.name not in feature_of or c.categories]
    if foreign:
        raise FewriskError(
            f"a monitor has only the numbers that `fewrisk fhr features` writes, but this model "
            f"also takes {listing(foreign)}; train it again with --drop for each"
        )
    used = [feature_of[name] for name in model.schema.names]
    model = replace(model, frozen=_accepting_quiet_traces(model.frozen))
    graph = GraphBuilder()
    step = add_step(graph, partial(add_score, graph, model.frozen), used, definition, rule)
    widths = {name: sum(part.length for part in parts) for name, parts in step.outputs.items()}
    outputs = {name: (stack(graph, step.outputs[name]), ("N", widths[name])) for name in widths}
    monitor = graph.finish(outputs)

    windows = _synthetic_windows(definition)
    rows = [[found[name] for name in used] for found, _ in map(extractor.measure, windows)]
    expected = model.frozen(np.array(rows, np.float32))
    inputs = {
        "window": windows,
        "pulse": np.zeros((len(windows), rule.pulse_samples), np.float32),
        "state": np.zeros((len(windows), widths["next_state"]), np.float32),
    }
    inputs["pulse"][::2] = windows[::2, 0, -rule.pulse_samples :]
    answers = open_session(monitor.SerializeToString()).run(list(widths), inputs)
    if not np.allclose(answers[0][:, :3], expected[:, :3], rtol=0, atol=TOLERANCE, equal_nan=True):
        raise FewriskError(
            f"the exported monitor differs from the model by over {TOLERANCE:.0e}, so it was not "
            "written; train with another seed, and report this"
        )
    # A window is large, so only two are kept: those furthest from the threshold on either side.
    known = np.argsort(expected[:, 0])[[0, -1]]
    settings = {
        "version": VERSION,
        "sample_rate": SAMPLE_RATE,
        "samples": definition.samples,
        "definition": asdict(definition),
        "alarm": asdict(rule),
        "measures": step.measures,
    }
    causes = [asdict(cause) for cause in step.causes]
    return seal(
        monitor,
        {"kind": "fhr", **describe(model), "causes": causes, "fhr": settings},
        {name: values[known] for name, values in inputs.items()},
        {name: values[known] for name, values in zip(widths, answers, strict=True)},
    )


def _accepting_quiet_traces(frozen: FrozenModel) -> FrozenModel:
    """Training sees the end of each labour, when nearly every trace decelerates.

    Its ranges would doubt the healthiest trace of all, the one with no deceleration.
    """
    profiles = tuple(
        profile if name.startswith(_WORSE_WHEN_LOW) else replace(profile, low=0.0)
        for name, profile in zip(frozen.schema.names, frozen.safeguards.profiles, strict=True)
    )
    return replace(frozen, safeguards=replace(frozen.safeguards, profiles=profiles))


def _synthetic_windows(definition: Definition) -> Floats:
    random = np.random.default_rng(0)
    severities = np.linspace(0, 1, _CHECKED_WINDOWS)
    windows = np.stack([simulate_labour(random, definition.minutes, s) for s in severities])
    windows[1::4, 1] = 0
    return np.round(windows)  # Whole numbers take less room in the file.
