"""Each speed trick against the graph without it, and that graph against the NumPy equations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fewrisk.export.score_graph import REWRITES
from fewrisk.frozen.network import Network, Perceptron, Products, Rbf, Trees
from fewrisk.runtime.schema import Schema
from tests.cohorts import patients
from tests.graphs import score_graph, score_in_onnxruntime

PLAIN = {"rewrites": (), "decision_table": False}
TRICKS = {rewrite.__name__: PLAIN | {"rewrites": (rewrite,)} for rewrite in REWRITES}
TRICKS["decision_table"] = PLAIN | {"decision_table": True}


@pytest.fixture(scope="module")
def rows(ward_model):
    rows = ward_model.schema_.encode(patients(400, seed=1)[0])
    random = np.random.default_rng(0)
    odd = random.choice([np.nan, np.nan, np.nan, -1, 0.5, 1e30, np.inf], rows.shape)
    return np.where(random.random(rows.shape) < 0.1, odd, rows).astype(np.float32)


@pytest.fixture(scope="module")
def frozen(ward_model):
    """With a term of every kind."""
    frozen, random = ward_model.model_.frozen, np.random.default_rng(0)
    ramps, heads = len(frozen.ramps.source), len(frozen.network.bias)
    source = random.choice([0, 1, 3, 9], (3, 6))
    cuts = np.float32(np.append(frozen.ramps.fill, np.full(5, 0.5))[source])
    trees = Trees(source, cuts, random.normal(size=(6, 8)), np.full((1, heads), 0.1))
    hidden = Perceptron(*(0.3 * random.normal(size=size) for size in ((ramps, 4), 4, (4, heads))))
    products = Products(*(0.3 * random.normal(size=size) for size in ((ramps, 4), 4, (2, heads))))
    terms = (*frozen.network.terms, products, trees, hidden)
    return replace(frozen, network=Network(terms, frozen.network.bias))


def assert_same_scores(first, second):
    np.testing.assert_allclose(first, second, rtol=0, atol=2e-5)


def test_the_plain_graph_is_the_equations(frozen, rows):
    assert_same_scores(score_in_onnxruntime(frozen, rows, **PLAIN), frozen(rows))


@pytest.mark.parametrize("trick", TRICKS)
def test_a_rewrite_changes_the_graph_and_no_answer(frozen, rows, trick):
    assert score_graph(frozen, **TRICKS[trick]) != score_graph(frozen, **PLAIN)
    assert_same_scores(
        score_in_onnxruntime(frozen, rows, **TRICKS[trick]),
        score_in_onnxruntime(frozen, rows, **PLAIN),
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_stepped_checks_agree_on_both_sides_of_every_limit(frozen, rows, seed):
    random = np.random.default_rng(seed)
    bounds = [-np.inf, -3, 0, 0.1, 40, 90, 1e4, np.inf]

    def stated(column):
        valid, critical = (tuple(np.sort(random.choice(bounds, 2, replace=False))) for _ in "vc")
        return column if column.categories else replace(column, valid=valid, critical=critical)

    model = replace(frozen, schema=Schema(tuple(map(stated, frozen.schema.columns))))
    edges = model.limits.edges().ravel()
    with np.errstate(over="ignore"):
        beside = [np.nextafter(edges[edges != 0], np.float32(end)) for end in (-np.inf, np.inf)]
    tried = np.unique(np.concatenate([edges, *beside, [np.nan, -1e-30, 1e-30, 0.5, 1.5]]))
    changed = np.resize(rows, (len(tried), rows.shape[1], rows.shape[1]))
    changed[:, *np.diag_indices(rows.shape[1])] = tried[:, None]
    changed = changed.reshape(-1, rows.shape[1])
    assert_same_scores(score_in_onnxruntime(model, changed), model(changed))


def test_an_rbf_with_a_distant_centre_does_not_overflow(frozen, rows):
    count, heads = len(frozen.ramps.source), len(frozen.network.bias)
    projection, centres = 20 * np.eye(count)[:, :1], np.array([[0.0], [20.0]])
    term = Rbf(projection, np.zeros(1), centres, np.zeros(2), np.ones((2, heads)))
    distant = replace(frozen, network=Network((term,), frozen.network.bias))
    assert_same_scores(score_in_onnxruntime(distant, rows), distant(rows))


def test_an_rbf_whose_features_mix_columns_is_left_as_it_is(frozen, rows):
    random, count = np.random.default_rng(0), len(frozen.ramps.source)
    projection, centres = 0.3 * random.normal(size=(count, 3)), random.normal(size=(4, 3))
    term = Rbf(projection, np.ones(3), centres, np.zeros(4), np.ones((4, len(frozen.network.bias))))
    inputs = frozen.ramps(rows)
    kernel = np.exp(-cdist(inputs.ramps @ projection + 1, centres, "sqeuclidean") / 2)
    np.testing.assert_allclose(term(inputs)[:, 0], kernel.sum(axis=1))
    mixed = replace(frozen, network=Network((term,), frozen.network.bias))
    assert_same_scores(score_in_onnxruntime(mixed, rows), mixed(rows))


def test_trees_are_walked_one_question_at_a_time(frozen, rows):
    trees, inputs = frozen.network.terms[-2], frozen.ramps(rows[:30])
    for filled, found in zip(inputs.filled, trees(inputs)[:, 0], strict=True):
        total = 0
        for source, cuts, leaves in zip(trees.source.T, trees.cuts.T, trees.leaves, strict=True):
            for at, cut in zip(source, cuts, strict=True):
                leaves = leaves[1::2] if filled[at] > cut else leaves[::2]
            total += leaves.item()
        assert found == pytest.approx(0.1 * total)
