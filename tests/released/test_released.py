"""Files in a released format, fitted on simulated patients, must keep their answers."""

from pathlib import Path

import pytest

from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer
from fewrisk.training import RiskClassifier

HERE = Path(__file__).parent
PATIENT = {"age": 71, "glucose": 120, "sex": "M", "ward": "cardiac", "noise": None}


def test_format_1_scores_as_it_did(tmp_path):
    # The old ONNX file holds its own mathematics, so it is the record of the right answer.
    released = Scorer(HERE / "format1.onnx").score(PATIENT)
    to_onnx(RiskClassifier.load(HERE / "format1.fewrisk"), tmp_path / "model.onnx")
    score = Scorer(tmp_path / "model.onnx").score(PATIENT)
    assert score[:3] == pytest.approx(released[:3], abs=1e-5)
    assert score.decision == released.decision == "alert"
