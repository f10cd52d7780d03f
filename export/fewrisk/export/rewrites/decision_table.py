"""The decision as one look-up, in a table that the plain logic fills for every mix of findings."""

from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto

from fewrisk.export.tracing import Truth
from fewrisk.frozen.calibration import probability
from fewrisk.frozen.decision import Findings, decide


def look_up_decision(log_odds: Any, findings: Findings) -> str:
    """The score [N, 5], from what `FrozenModel.assess` traced.

    A row of the table is the score of risks of 0. Adding the risks leaves NaN where none is due.
    """
    named: dict[str, Any] = findings._asdict()
    varying = {name: found for name, found in named.items() if _varies(found)}
    mixes = np.array(list(product((False, True), repeat=len(varying))))
    cases = {name: np.full((len(mixes), 1), _fixed(found)) for name, found in named.items()}
    cases |= dict(zip(varying, mixes.T[:, :, None], strict=True))
    table = decide(np.zeros((len(mixes), 3)), Findings(**cases))

    recorder = log_odds.recorder
    passed: Any = np.hstack(list(varying.values()))
    bits = recorder.op("Cast", passed.tensor(), to=TensorProto.FLOAT)
    number = recorder.op("MatMul", 2.0 ** np.arange(len(varying))[::-1], bits)
    row = recorder.op("Gather", table, recorder.op("Cast", number, to=TensorProto.INT64), axis=0)
    risks: Any = probability(log_odds)
    return str(recorder.op("Gemm", risks.tensor(), np.eye(3, 5), row, transA=1))


def _varies(found: Any) -> bool:
    return isinstance(found, Truth) and bool(found.form.parts)


def _fixed(found: Any) -> bool:
    return bool(found.form.bias.item() > 0 if isinstance(found, Truth) else found.item())
