"""A frozen model as nodes of a graph."""

from collections.abc import Callable, Sequence
from typing import Any

from fewrisk.export.builder import GraphBuilder
from fewrisk.export.rewrites.decision_table import look_up_decision
from fewrisk.export.rewrites.folded_fusion import fold_fusion
from fewrisk.export.rewrites.shared_questions import share_questions
from fewrisk.export.rewrites.squared_ramps import square_ramps
from fewrisk.export.rewrites.stepped_checks import step_checks
from fewrisk.export.tracing import Affine, Recorder, Tensor, Traced
from fewrisk.frozen.model import FrozenModel

Rewrite = Callable[[FrozenModel], FrozenModel]

REWRITES: tuple[Rewrite, ...] = (fold_fusion, square_ramps, share_questions, step_checks)


def add_score(
    graph: GraphBuilder,
    model: FrozenModel,
    features: str,
    *,
    rewrites: Sequence[Rewrite] = REWRITES,
    decision_table: bool = True,
) -> str:
    """Add the nodes from features [N, d] to the score [N, 5], and return its name."""
    for rewrite in rewrites:
        model = rewrite(model)
    columns = Tensor(graph.op("Transpose", features), len(model.schema.columns), raw=True)
    values: Any = Traced(Recorder(graph), Affine.of(columns))
    if decision_table:
        assessed: Any = model.assess(values)
        return look_up_decision(*assessed)
    score: Any = model.score(values)
    return graph.op("Transpose", score.tensor().name)
