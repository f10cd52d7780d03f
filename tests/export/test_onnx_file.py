import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx import numpy_helper
from sklearn.pipeline import make_pipeline

from fewrisk.export import to_onnx
from fewrisk.export.builder import GraphBuilder
from fewrisk.export.onnx_file import build_onnx
from fewrisk.runtime import FewriskError, Scorer
from fewrisk.runtime.decisions import DECISIONS, Reason
from fewrisk.training import RiskClassifier
from tests.cohorts import patients


def assert_export_agrees(model, frame, folder):
    """Stock onnxruntime against the estimator, and each row alone against the batch."""
    to_onnx(model, folder / "model.onnx")
    scorer = Scorer(folder / "model.onnx")
    matrix = scorer.encode(frame)
    (stock,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"features": matrix})
    np.testing.assert_allclose(stock[:, 0], model.predict_proba(frame)[:, 1], rtol=0, atol=1e-5)
    np.testing.assert_allclose(stock[:, 1:3], model.predict_interval(frame), rtol=0, atol=2e-5)
    alone = [scorer.score(row)[:3] for row in matrix[:100]]
    np.testing.assert_allclose(alone, stock[:100, :3], rtol=0, atol=1e-5)
    usable = stock[~np.isnan(stock[:, 0])]
    assert len(usable) > len(stock) / 2
    assert ((usable[:, 1] <= usable[:, 0]) & (usable[:, 0] <= usable[:, 2])).all()
    for constant in onnx.load(folder / "model.onnx").graph.initializer:
        sizes = np.abs(numpy_helper.to_array(constant))
        assert not ((sizes > 0) & (sizes < np.finfo(np.float32).tiny)).any()
    return stock


@pytest.mark.parametrize(
    "options",
    [
        {"embedding": "always"},
        {"method": "gp-ensemble", "fusion": "average", "n_centres": 4},
        *({"method": "idem", "distance": name} for name in ("cosine", "euclidean", "manhattan")),
    ],
)
def test_every_method_exports(options, tmp_path):
    model = RiskClassifier(**options).fit(*patients(200)[:2])
    assert_export_agrees(model, patients(500, seed=1)[0], tmp_path)


@pytest.mark.parametrize(("rows", "width"), [(20, 1), (20, 50), (150, 7), (1000, 2), (1000, 50)])
def test_any_shape_and_scale_exports(rows, width, tmp_path):
    random = np.random.default_rng(rows + width)
    plain = random.normal(size=(rows, width))
    score = plain[:, :2].sum(axis=1)  # Separable, which makes the steepest models.
    scales, shifts = np.resize([0.1, 1e-3, 1e6, 1e-12], width), np.resize([1e4, 0, 0, 0], width)
    frame = pd.DataFrame(plain * scales + shifts).add_prefix("column ")
    outcome = score > np.quantile(score, 0.75)
    stock = assert_export_agrees(RiskClassifier().fit(frame, outcome), frame, tmp_path)
    assert stock[outcome, 0].mean() > stock[~outcome, 0].mean()
    reasons = stock[~outcome, 4].astype(int) & ~Reason.UNPROVEN_MODEL
    # With more columns than rows most patients alert, and a tight range costs an alert nothing.
    counted = (stock[~outcome, 3] == DECISIONS.index("unsure")) | (rows > width)
    assert ((reasons > 0) & counted).mean() < 0.1


def odd_tables():
    frame, outcome, _ = patients(100)
    order = np.argsort(-frame.age.to_numpy())
    for events in (3, 5, 6):
        yield f"{events} events", frame, np.isin(np.arange(100), order[:events])
    yield "all categorical", frame[["sex", "ward"]], outcome
    yield "one flag", frame[["sex"]], outcome
    yield "constant and empty", frame.assign(constant=3, empty=np.nan), outcome
    yield "one value or a gap", frame.assign(seen=np.where(outcome, 1.0, np.nan)), outcome
    yield "a single value", frame.assign(rare=[2.5] + [np.nan] * 99), outcome
    # Every centre among the events is then the same point, and each event lies exactly on it.
    copies = frame.iloc[np.where(outcome, order[0], np.arange(100))]
    yield "identical events", copies, outcome
    frame, outcome, _ = patients(400)
    codes = [f"c{code}" for code in np.random.default_rng(0).integers(60, size=400)]
    yield "many levels", frame.assign(diagnosis=codes), outcome


@pytest.mark.parametrize(
    ("frame", "outcome"), [pytest.param(*t[1:], id=t[0]) for t in odd_tables()]
)
def test_odd_tables_train_and_export(frame, outcome, tmp_path):
    stock = assert_export_agrees(RiskClassifier().fit(frame, outcome), frame, tmp_path)
    assert stock[:, 0].mean() == pytest.approx(outcome.mean(), rel=0.5)


def test_the_file_is_plain_standard_onnx_with_no_row_or_path(ward_model, ward_onnx):
    model, content = onnx.load(ward_onnx), ward_onnx.read_bytes()
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (
        7,
        [("", 14)],
    )
    assert [each.name for each in model.graph.input] == ["features"]
    assert len(model.graph.node) <= 38
    assert content == build_onnx(ward_model)
    assert b".py" not in content
    assert str(ward_onnx.parent).encode() not in content
    noise = np.sort(patients(400)[0].noise.dropna().to_numpy(np.float32))
    found = np.array(
        [value.tobytes() in content or (-value).tobytes() in content for value in noise]
    )
    # The median and the knots are quantiles, with at least five patients on either side.
    assert found.sum() <= 2 + np.sum(ward_model.model_.frozen.ramps.source == 4)
    assert not found[[*range(5), *range(-5, 0)]].any()


def test_export_works_where_a_library_has_made_numpy_strict(ward_model, ward_onnx):
    with np.errstate(all="raise"):
        assert build_onnx(ward_model) == ward_onnx.read_bytes()


def test_the_file_does_not_grow_with_the_rows():
    small, large = (RiskClassifier(embedding="never").fit(*patients(n)[:2]) for n in (800, 8000))
    assert len(build_onnx(large)) < 1.1 * len(build_onnx(small))


def test_test_set_fusion_is_refused(tmp_path):
    model = RiskClassifier(fusion="test-set", n_branches=2).fit(*patients(100)[:2])
    with pytest.raises(FewriskError, match="test-set fusion cannot be exported"):
        to_onnx(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_disagrees_is_not_written(ward_model, tmp_path, monkeypatch):
    record = GraphBuilder.op

    def faulty(graph, kind, *inputs, **attributes):
        value = record(graph, kind, *inputs, **attributes)
        return record(graph, "Mul", value, 1.0001) if kind == "Sigmoid" else value

    monkeypatch.setattr(GraphBuilder, "op", faulty)
    (tmp_path / "model.onnx").write_text("old")
    with pytest.raises(FewriskError, match="differs from the model"):
        to_onnx(ward_model, tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_text() == "old"


def test_a_pipeline_is_refused_for_what_it_is(ward_model, tmp_path):
    with pytest.raises(FewriskError, match="Pipeline cannot be exported"):
        to_onnx(make_pipeline(ward_model), tmp_path / "model.onnx")


@pytest.mark.parametrize("seed", [2, 8, 10])
def test_a_nearly_separable_table_exports_as_exactly(data_dir, tmp_path, seed):
    frame = pd.read_csv(data_dir / "tables" / "ctg.csv").drop(columns="recording")
    outcome = frame.pop("NSP") == 3  # CLASS stays, and gives it away.
    model = RiskClassifier(random_state=seed).fit(frame, outcome)
    to_onnx(model, tmp_path / "model.onnx")
    risk = Scorer(tmp_path / "model.onnx").score_batch(frame).risk
    np.testing.assert_allclose(risk, model.predict_proba(frame)[:, 1], rtol=0, atol=1e-5)
