"""Living with other releases of onnxruntime."""

import pytest

from fewrisk.runtime import Scorer
from tests.cohorts import patients


class PublicOnly:
    """A session as a release would be that renamed everything private."""

    def __init__(self, session):
        self.session = session

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.session, name)


def test_scoring_needs_no_private_attribute(ward_onnx):
    scorer = Scorer(ward_onnx)
    rows = scorer.encode(patients(20)[0])
    expected = scorer.score_batch(rows).risk
    scorer = Scorer(ward_onnx)
    scorer.file.session = PublicOnly(scorer.file.session)
    assert [scorer.score(row).risk for row in rows] == pytest.approx(expected, abs=1e-6)
