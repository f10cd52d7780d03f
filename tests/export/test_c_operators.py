"""Each operator as C, under the sanitizers, against onnxruntime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from fewrisk.export.builder import GraphBuilder
from fewrisk.export.c_graph import translate
from fewrisk.export.c_operators import MOVES, OPERATORS
from fewrisk.export.c_target import environment
from fewrisk.runtime.engine import open_session
from fewrisk.runtime.errors import FewriskError
from tests.devices.targets import SANITIZERS, build, run

SHAPE = (1, 4, 37)
SPECIAL = [np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, 1.5, 2.5, -2.5, 1e30, -1e30, 100, -100]
random = np.random.default_rng(0)
INPUTS = {
    "x": random.normal(size=SHAPE).round(1),
    "y": random.normal(size=SHAPE).round(1),
    "wild": random.choice(SPECIAL, SHAPE),
    "other_wild": random.choice(SPECIAL, SHAPE),
    "column": random.normal(size=(1, 4, 1)).round(1),
    "places": random.integers(-4, 4, SHAPE),
}
INPUTS = {name: values.astype(np.float32) for name, values in INPUTS.items()}


def weights(*shape):
    return random.normal(size=shape)


class Op:
    def __init__(self, kind, *inputs, **attributes):
        self.kind, self.inputs, self.attributes = kind, inputs, attributes

    def add_to(self, graph):
        inputs = [each.add_to(graph) if isinstance(each, Op) else each for each in self.inputs]
        return graph.op(self.kind, *inputs, **self.attributes)


HIGH, LOW = Op("Greater", "x", 0.0), Op("Less", "y", "column")
PLACES = Op("Cast", "places", to=TensorProto.INT64)
TREES = np.kron([1.0, 2, 4, 8], np.eye(37))
SCATTERED = weights(30, 148) * (random.random((30, 148)) < 0.02)
COUNTS = np.vstack([np.kron(np.eye(4), weights(37)), np.zeros(148)])
# Each input weighs as one of 20 features does, scaled and shifted. One weighs nothing.
ALIKE = weights(32, 20)[:, np.arange(148) % 20] * weights(148) / 4 + weights(148) / 4
ALIKE[:, 5] = 0
MATRIX, VECTOR = Op("Flatten", "x", axis=2), Op("Reshape", "y", [-1, 1])
UNARY = "Abs Ceil Exp Floor Identity IsInf IsNaN Neg Relu Sigmoid Sqrt"
BINARY = "Add Div Equal Greater Less Mul Sub"
CASES = [
    *(Op(kind, value) for kind in UNARY.split() for value in ("x", "wild")),
    *(Op(kind, "wild", "other_wild") for kind in BINARY.split()),
    *(Op(kind, "column", weights(37).round(1)) for kind in BINARY.split()),
    *(Op(kind, HIGH, LOW) for kind in ("And", "Or", "Xor", "Equal")),
    *(Op(kind, "x", "column", 0.3) for kind in ("Max", "Min")),
    *(
        Op(kind, "x", **attributes)
        for kind in ("ReduceMax", "ReduceMin")
        for attributes in ({}, {"axes": [1]}, {"axes": [-1, 0], "keepdims": 0})
    ),
    Op("ReduceSum", Op("Mul", "x", "column"), [2]),
    Op("ReduceSum", Op("Mul", "x", "column")),
    Op("ReduceSum", "wild", [1], keepdims=0),
    Op("Not", HIGH),
    Op("Where", LOW, "wild", np.nan),
    Op("Where", Op("IsNaN", "wild"), weights(4, 1), "wild"),
    Op("Cast", Op("Mul", "x", 3.0), to=TensorProto.INT64),
    Op("Cast", "x", to=TensorProto.BOOL),
    Op("Div", *(Op("Cast", mask, to=TensorProto.FLOAT) for mask in (HIGH, LOW))),
    Op("Add", Op("Gemm", 0 * COUNTS, VECTOR), 1.0),
    Op("Clip", "x", -0.5, 0.7),
    Op("Clip", "x", "", 0.7),
    Op("HardSigmoid", "x", alpha=0.7, beta=0.2),
    Op("HardSigmoid", "x", alpha=-(2.0**60), beta=2.0**59),
    Op("Concat", "x", Op("Neg", "column"), weights(1, 4, 2), axis=-1),
    Op("Pad", Op("Abs", "x"), [0, 1, 2, 0, 0, 3], 7.0),
    Op("Slice", Op("Add", "x", weights(37)), [30, 1], [2, 3], [2, 1], [-3, 1]),
    Op("Reshape", Op("Transpose", Op("Add", "x", "column"), perm=[2, 0, 1]), [2, -1]),
    Op("Squeeze", Op("Unsqueeze", Op("Abs", "x"), [1, 4]), [0]),
    Op("Expand", Op("Exp", "column"), list(SHAPE)),
    Op("Tile", "column", [1, 2, 3]),
    Op("Add", "x", Op("Exp", weights(37))),
    Op("Gather", Op("Abs", "x"), [[5, -1, 5], [0, 9, 2]], axis=2),
    Op("Gather", "x", np.int64(2), axis=1),
    Op("Gather", weights(4, 3), PLACES),
    Op("Gather", "x", Op("Slice", PLACES, [0], [2], [2]), axis=-2),
    Op("Gather", Op("Transpose", "x"), Op("Slice", PLACES, [0, 0], [1, 1], [1, 2]), axis=1),
    Op("GatherElements", "x", PLACES, axis=2),
    Op("GatherElements", weights(1, 4, 40), PLACES, axis=1),
    Op("GatherElements", "x", random.integers(37, size=(1, 4, 5)), axis=2),
    Op("ScatterElements", "x", PLACES, "y", axis=2),
    Op("ScatterElements", "x", PLACES, "y", axis=1),
    *(Op("CumSum", "x", np.int64(2), exclusive=e, reverse=r) for e in (0, 1) for r in (0, 1)),
    Op("CumSum", Op("Abs", "x"), np.int64(1)),
    *(Op("Gemm", weights(rows, 148), VECTOR, weights(rows, 1)) for rows in (1, 5, 16, 27, 70)),
    *(Op("Gemm", sparse, VECTOR) for sparse in (TREES, SCATTERED, COUNTS, 0 * COUNTS, ALIKE)),
    Op("MatMul", Op("Flatten", "x", axis=1), COUNTS.T),
    Op("Gemm", weights(4, 3), MATRIX, weights(37), transA=1),
    Op("Gemm", MATRIX, Op("Abs", MATRIX), transB=1),
    Op("MatMul", "x", weights(37, 5)),
    Op("MatMul", weights(4), "x"),
    Op("MatMul", "x", weights(37)),
    Op("MatMul", weights(37), Op("Gather", MATRIX, np.int64(0))),
    Op("MatMul", weights(3, 2, 4), "x"),
    Op("Conv", "x", weights(3, 4, 5), weights(3), pads=[4, 1], strides=[2]),
    Op("Conv", Op("Abs", "x"), weights(4, 2, 3), group=2, dilations=[3]),
    Op("ConvTranspose", Op("Abs", "x"), weights(4, 2, 6), weights(2), pads=[4, 1], strides=[3]),
    Op("MaxPool", "x", kernel_shape=[5], pads=[4, 0]),
    Op("MaxPool", "x", kernel_shape=[4], strides=[4]),
    Op("AveragePool", "x", kernel_shape=[4], strides=[4]),
    Op("AveragePool", "x", kernel_shape=[5], pads=[2, 3]),
    Op("AveragePool", "x", kernel_shape=[5], pads=[2, 3], count_include_pad=1),
]


def model_of(cases):
    """One graph with an output for each case."""
    graph = GraphBuilder()
    for name, values in INPUTS.items():
        graph.input(name, values.shape)
    floats = [graph.op("Cast", case.add_to(graph), to=TensorProto.FLOAT) for case in cases]
    rows = [graph.op("Flatten", graph.op("Unsqueeze", value, [0]), axis=1) for value in floats]
    model = graph.finish({f"case{at}": (row, [1, None]) for at, row in enumerate(rows)})
    model.opset_import[0].version = 14
    return model


def run_as_c(model, folder, inputs=INPUTS):
    graph = translate(model.SerializeToString())
    source = environment().from_string(_PROGRAM).render(graph=graph, inputs=inputs)
    (folder / "graph.c").write_text(source)
    flags = [*SANITIZERS, "-O0", "-Wno-unused-parameter"]
    lines = run(build(folder, [folder / "graph.c"], *flags)).splitlines()
    return [np.array(line.split(), np.float32) for line in lines]


_PROGRAM = """
#include <stdio.h>
{% include "graph.c.j2" %}
int main(void) {
{% for name in graph.inputs %}
    const float {{ name }}[] = { {{ inputs[name] | c_numbers }} };
{% endfor %}
{% for name, size in graph.outputs.items() %}
    float {{ name }}[{{ size }}];
{% endfor %}
    run_graph({{ (graph.inputs | list + graph.outputs | list) | join(", ") }});
{% for name, size in graph.outputs.items() %}
    for (int at = 0; at < {{ size }}; ++at) printf("%.9g ", {{ name }}[at]);
    puts("");
{% endfor %}
    return 0;
}
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    model = model_of(CASES)
    expected = open_session(model.SerializeToString()).run(None, INPUTS)
    return list(zip(run_as_c(model, tmp_path_factory.mktemp("c")), expected, strict=True))


@pytest.mark.parametrize("at", range(len(CASES)), ids=[case.kind for case in CASES])
def test_it_agrees_with_onnxruntime(answers, at):
    actual, (expected,) = answers[at]
    np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=1e-5)


def random_graph(seed, steps=25):
    """Operators that keep the shape, reading any earlier value: fused, shared and moved at will."""
    draw, graph = np.random.default_rng(seed), GraphBuilder()
    op, values = graph.op, [graph.input(name, SHAPE) for name in ("x", "y")]
    layers = [
        lambda a, b: op(str(draw.choice(["Add", "Sub", "Max", "Min"])), a, b),
        lambda a, b: op("Mul", op("Sigmoid", a), draw.normal(size=(4, 1))),
        lambda a, b: op("Where", op("Greater", "x", draw.normal()), a, b),
        lambda a, b: op("Sub", a, op("ReduceMax", b, axes=[int(draw.integers(3))])),
        lambda a, b: op("Reshape", op("Transpose", a), SHAPE),
        lambda a, b: op("Gather", a, draw.integers(37, size=37), axis=2),
        lambda a, b: op("Slice", a, [-1], [-99], [draw.integers(1, 3)], [-1]),
        lambda a, b: op("Slice", op("Concat", a, b, axis=1), [1], [5], [1]),
        lambda a, b: op("MatMul", draw.normal(size=(4, 4)) / 2, a),
        lambda a, b: op("Conv", a, draw.normal(size=(4, 1, 3)) / 2, group=4, pads=[2, 0]),
        lambda a, b: op("Reshape", op("MatMul", op("Flatten", a), TREES.T @ TREES / 99), SHAPE),
        lambda a, b: op("CumSum", op("Mul", a, 0.3), np.int64(1)),
    ]
    for _ in range(steps):
        values.append(draw.choice(layers)(values[-1], str(draw.choice(values))))
    return graph.finish({"result": (values[-1], SHAPE)})


@pytest.mark.parametrize("seed", range(4))
def test_operators_agree_in_any_order(seed, tmp_path):
    model, inputs = random_graph(seed), {name: INPUTS[name] for name in "xy"}
    (expected,) = open_session(model.SerializeToString()).run(None, inputs)
    np.testing.assert_allclose(*run_as_c(model, tmp_path), expected.ravel(), rtol=1e-5, atol=1e-5)


def test_inputs_that_weigh_alike_share_their_weights():
    def weight_bytes(matrix):
        return translate(model_of([Op("Gemm", matrix, VECTOR)]).SerializeToString()).weight_bytes

    nearly_alike = ALIKE + 1e-5 * weights(*ALIKE.shape)
    assert 4 * weight_bytes(ALIKE) < 4 * ALIKE.size <= weight_bytes(nearly_alike)


def test_every_operator_has_a_case():
    tested = {node.op_type for node in model_of(CASES).graph.node}
    assert OPERATORS.keys() | MOVES == tested | {"Split"}


def test_split_gives_each_part(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 7, opset_import: ["" : 14]>
        parts (float[1, 4, 37] x) => (float[1, 1, 37] top, float[1, 3, 37] rest)
        <int64[2] sizes = {1, 3}> { top, rest = Split <axis = 1> (x, sizes) }"""
    )
    top, rest = run_as_c(model, tmp_path)
    np.testing.assert_array_equal(top, INPUTS["x"][0, 0])
    np.testing.assert_array_equal(rest, INPUTS["x"][0, 1:].ravel())


def test_no_index_leaves_its_array(tmp_path):
    """onnxruntime stops at such an index. C cannot, and takes the nearest end."""
    wild, table = Op("Cast", "wild", to=TensorProto.INT64), np.arange(10.0, 15)
    cases = [Op("Gather", table, wild), Op("ScatterElements", "x", wild, "y", axis=1)]
    picked, _ = run_as_c(model_of(cases), tmp_path)
    index = np.trunc(np.nan_to_num(INPUTS["wild"].ravel())).clip(-5, 4).astype(int)
    np.testing.assert_array_equal(picked, table[index])


def test_no_limit_or_extreme_hides_a_nan(tmp_path):
    cases = [Op(kind, *pair) for kind in ("Max", "Min") for pair in (("wild", "x"), ("x", "wild"))]
    cases += [Op("Clip", "wild", 0.0, 1.0), Op("Relu", "wild")]
    *each, highest = run_as_c(model_of([*cases, Op("ReduceMax", "wild", axes=[1])]), tmp_path)
    gaps = np.isnan(INPUTS["wild"])
    assert all((np.isnan(values) == gaps.ravel()).all() for values in each)
    assert (np.isnan(highest) == gaps.any(axis=1).ravel()).all()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Op("Erf", "x"), "no Erf operator"),
        (Op("MaxPool", "x", kernel_shape=[2], ceil_mode=1), "with the attribute ceil_mode"),
        (Op("Div", PLACES, 2), "no Div for INT64"),
        (Op("Cast", "x", to=TensorProto.DOUBLE), "no Cast for DOUBLE"),
    ],
)
def test_what_it_cannot_do_is_refused(case, message):
    with pytest.raises(FewriskError, match=message):
        translate(model_of([case]).SerializeToString())


@pytest.mark.parametrize("sparse", [TREES, SCATTERED, COUNTS], ids=["trees", "scattered", "counts"])
def test_weights_of_zero_cost_little(sparse):
    graph = translate(model_of([Op("Gemm", sparse, VECTOR)]).SerializeToString())
    assert graph.weight_bytes < 4 * sparse.size / 3
    assert graph.operations < 2 * sparse.size / 3


def test_our_own_exp_and_floor_match_numpy_over_their_whole_range(tmp_path):
    powers = np.linspace(-86.9, 88.7, 148).reshape(SHAPE)
    numbers = random.choice([-1, 1], SHAPE) * 2 ** np.linspace(-3, 34, 148).reshape(SHAPE)
    inputs = {**INPUTS, "x": np.float32(powers), "y": np.float32(numbers)}
    cases = [Op("Exp", "x"), Op("Floor", "y"), Op("Cast", "y", to=TensorProto.INT64)]
    exp, floor, whole = run_as_c(model_of(cases), tmp_path, inputs)
    np.testing.assert_allclose(exp, np.exp(inputs["x"].ravel().astype(float)), rtol=2e-7)
    np.testing.assert_array_equal(floor, np.floor(inputs["y"]).ravel())
    np.testing.assert_array_equal(whole, np.trunc(inputs["y"]).ravel())


def test_moves_and_a_chain_of_formulas_make_one_loop():
    chain = Op("Transpose", Op("Relu", Op("Add", Op("Mul", MATRIX, weights(37)), 2.0)))
    graph = translate(model_of([Op("Slice", chain, [0], [1], [1])]).SerializeToString())
    assert (len(graph.calls), graph.stack_bytes, graph.operations) == (1, 0, 3 * 37)
