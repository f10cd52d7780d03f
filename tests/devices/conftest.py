from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewrisk.export.c_target import CModel, build_c, write_c
from fewrisk.export.onnx_file import build_onnx
from fewrisk.runtime import Scorer
from fewrisk.training import RiskClassifier
from tests.devices.targets import HERE, build, run

WILD = (np.nan, np.inf, -np.inf, 1e30, -1e30, 3.4e38, 1e-42, -0.0, -1, 2.5, 3, 20, 2.0**31, 2.0**63)


@dataclass
class Exported:
    """One model in every form. `rows` are its training rows, then each wild value in each place."""

    model: RiskClassifier
    table: pd.DataFrame
    code: CModel
    folder: Path
    scorer: Scorer
    rows: np.ndarray

    @classmethod
    def of(cls, model, table, folder):
        content = build_onnx(model)
        (folder / "model.onnx").write_bytes(content)
        model.save(folder / "model.fewrisk")
        code, scorer = build_c(content), Scorer(folder / "model.onnx")
        write_c(code, folder)
        ordinary = scorer.encode(table)
        width = ordinary.shape[1]
        calm = np.nan_to_num(ordinary[np.nanargmin(scorer.score_batch(ordinary).risk)])
        places = np.vstack([np.eye(width), np.ones(width)]) > 0
        wild = [np.where(places, value, calm) for value in WILD]
        bits = np.random.default_rng(0).integers(2**32, size=(200, width), dtype=np.uint32)
        rows = np.vstack([ordinary, np.vstack(wild, dtype=np.float32), bits.view(np.float32)])
        return cls(model, table, code, folder, scorer, rows)

    def run_c(self, folder, *flags, profile=None, source=None):
        """The scores of `rows`, the self-test's result and, on bare metal, the deepest stack."""
        sources = [HERE / "score_rows.c", source or self.folder / "model.c"]
        command = build(folder, sources, f"-I{self.folder}", *flags, profile=profile)
        self.rows.tofile(folder / "rows.bin")
        status, stack = map(int, run(command, cwd=folder).split())
        return np.fromfile(folder / "scores.bin", np.float32).reshape(-1, 5), status, stack

    def assert_agrees(self, scores):
        expected = self.scorer.score_batch(self.rows).raw
        np.testing.assert_allclose(scores[:, :3], expected[:, :3], rtol=0, atol=1e-5)
        np.testing.assert_array_equal(scores[:, 3:], expected[:, 3:])


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    def fit_and_export(table, outcome, groups=None, **parameters):
        model = RiskClassifier(random_state=0, **parameters).fit(table, outcome, groups)
        return Exported.of(model, table, tmp_path_factory.mktemp("model"))

    return fit_and_export


@pytest.fixture(scope="session")
def patients():
    """Odd scales, gaps, and categories with few and with many levels."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(300, 4))
    table = pd.DataFrame(
        {
            "age": np.round(60 + 10 * hidden[:, 0]),
            "tiny": 1e-3 * hidden[:, 1],
            "huge": 1e6 * np.exp(hidden[:, 2] / 2),
            "narrow": 1e4 + 0.1 * hidden[:, 3],
            "ward": random.choice(["icu", "medical", "surgical"], 300),
            "site": random.choice([f"site {letter}" for letter in "abcdefghijklmnopqrst"], 300),
        }
    )
    table.loc[random.random(300) < 0.1, "tiny"] = np.nan
    odds = hidden @ [1, 1, 0.5, 1] + hidden[:, 0] * hidden[:, 1] + (table.ward == "icu") - 2.5
    return table, np.asarray(odds + random.logistic(size=300) > 0)


@pytest.fixture(scope="session")
def exported(export, patients):
    return export(*patients)
