"""A trained model as one ONNX file, checked against the model before anyone sees it."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fewrisk.export.builder import GraphBuilder
from fewrisk.export.score_graph import add_score
from fewrisk.export.sealing import seal
from fewrisk.frozen.model import FrozenModel
from fewrisk.runtime.decisions import FIELDS
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath, check_output, write_atomically
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.scorer import INPUT, OUTPUT

if TYPE_CHECKING:
    from fewrisk.training import RiskClassifier
    from fewrisk.training.model import Model

TOLERANCE = 1e-5  # On the risk. The interval's ends, which magnify rounding, get five times that.
_CHECKED_ROWS, _KNOWN_ROWS = 256, 4


def to_onnx(model: RiskClassifier, path: StrPath) -> None:
    """Write the file, once onnxruntime has scored with it as `model` does."""
    check_output(path)
    write_atomically(path, build_onnx(model))


def build_onnx(estimator: RiskClassifier) -> bytes:
    model = exportable(estimator)
    frozen, graph = model.frozen, GraphBuilder()
    score = add_score(graph, frozen, graph.input(INPUT, ["N", len(model.schema.columns)]))
    rows, known = _check_rows(frozen)
    expected = frozen(rows)
    content = seal(
        graph.finish({OUTPUT: (score, ["N", len(FIELDS)])}),
        {"kind": "features", **describe(model)},
        {INPUT: rows[known]},
        {OUTPUT: expected[known].round(7).astype(np.float32)},
    )
    (actual,) = ModelFile(content, "the exported file").session.run(None, {INPUT: rows})
    allowed = TOLERANCE * np.array([1, 5, 5, 0, 0])
    agrees = (np.abs(actual - expected) <= allowed) | (np.isnan(actual) & np.isnan(expected))
    if not agrees.all():
        gap = np.nanmax(np.abs(actual - expected))
        raise FewriskError(
            f"the exported file differs from the model by {gap:.1e}, so it was not written; "
            "train with another seed, and report this"
        )
    return content


def exportable(estimator: RiskClassifier) -> Model:
    """The estimator's trained model, if it can score one row at a time."""
    if hasattr(estimator, "steps"):
        raise FewriskError(
            "a Pipeline cannot be exported, since the file would lack its other steps; fit a "
            "RiskClassifier on the raw columns, which it scales and fills itself"
        )
    if not hasattr(estimator, "model_"):
        raise FewriskError("only a fitted RiskClassifier can be exported; call fit first")
    model = estimator.model_
    if model.settings.fusion == "test-set" and model.settings.method != "idem":
        raise FewriskError(
            "test-set fusion cannot be exported, since one patient's score would depend on the "
            "others; train with the fusion 'gplvm' or 'average'"
        )
    return model.anonymous()


def describe(model: Model) -> dict[str, Any]:
    """The metadata that every export of this model carries."""
    frozen = model.frozen
    columns = zip(model.schema.to_json(), frozen.safeguards.profiles, model.attention, strict=True)
    unsure = frozen.safeguards.unsure_rate
    training = asdict(model.record)
    # The names of thousands of unused genes would outweigh the model.
    training["left_out"] = dict(Counter(model.record.left_out.values()))
    return {
        "columns": [
            {**column, **asdict(profile), "attention": round(float(attention), 5)}
            for column, profile, attention in columns
        ],
        "most_missing": frozen.safeguards.most_missing,
        "unproven": frozen.safeguards.unproven,
        "threshold": frozen.threshold,
        "sensitivity": model.sensitivity,
        "prevalence": model.prevalence,
        "held_out": model.held_out_figures() | ({} if unsure is None else {"unsure_rate": unsure}),
        "training": training,
        "settings": {
            name: np.asarray(value).item() for name, value in vars(model.settings).items()
        },
    }


def _check_rows(frozen: FrozenModel) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Synthetic rows, ordinary and odd, and which of them go into the file."""
    ordinary = frozen.safeguards.synthetic_rows(_CHECKED_ROWS)
    ordinary[np.random.default_rng(0).random(ordinary.shape) < 0.05] = np.nan
    odd = np.repeat(ordinary[:1], 4, axis=0)
    odd[0], odd[1, 0], odd[2, -1], odd[3] = np.nan, np.inf, 1e30, -1
    rows = np.concatenate([ordinary, odd])
    # Rounding may fairly put a risk this close to the threshold on either side.
    risk = frozen(rows)[:, 0]
    settled = ~np.isclose(risk, frozen.threshold, rtol=1e-4, atol=2e-7)
    by_risk = np.argsort(np.nan_to_num(risk[:_CHECKED_ROWS][settled[:_CHECKED_ROWS]]))
    spread = by_risk[np.linspace(0, len(by_risk) - 1, min(_KNOWN_ROWS, len(by_risk)), dtype=int)]
    return rows[settled], np.append(spread, np.arange(len(by_risk), settled.sum()))
