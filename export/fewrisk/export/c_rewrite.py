"""Rewrites that leave a graph's answers alone, and make its C smaller and faster."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Constants = dict[str, NDArray[Any]]
Shapes = dict[str, tuple[int, ...]]
Nodes = list[onnx.NodeProto]


def for_one_row(content: bytes) -> onnx.ModelProto:
    """The graph with a batch of one, so that every buffer has a fixed size."""
    model = onnx.load_from_string(content)
    del model.metadata_props[:]
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = 1
    return model


def constants_of(model: onnx.ModelProto) -> Constants:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def shapes_of(model: onnx.ModelProto) -> Shapes:
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph
    computed = {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    return computed | {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}


def rewrite(model: onnx.ModelProto) -> onnx.ModelProto:
    constants, shapes = constants_of(model), shapes_of(model)
    nodes: Nodes = []
    for node in model.graph.node:
        rule = _RULES.get(node.op_type)
        nodes += (rule and rule(node, constants, shapes)) or [node]
    used = dict.fromkeys(name for node in nodes for name in node.input if name in constants)
    weights = [numpy_helper.from_array(constants[name], name) for name in used]
    graph = helper.make_graph(nodes, "fewrisk", model.graph.input, model.graph.output, weights)
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)


def _multiply_and_add(node: onnx.NodeProto, constants: Constants, shapes: Shapes) -> Nodes:
    """BatchNormalization, without a root and a division for each value."""
    (value, *names), (output,) = node.input, node.output
    scale, shift, mean, variance = (constants[name].astype(np.float64) for name in names)
    gain = scale / np.sqrt(variance + _attributes(node).get("epsilon", 1e-5))
    by_channel = (-1, *[1] * (len(shapes[value]) - 2))
    constants[f"{output}_gain"] = gain.astype(np.float32).reshape(by_channel)
    constants[f"{output}_shift"] = (shift - mean * gain).astype(np.float32).reshape(by_channel)
    return [
        helper.make_node("Mul", [value, f"{output}_gain"], [f"{output}_scaled"]),
        helper.make_node("Add", [f"{output}_scaled", f"{output}_shift"], [output]),
    ]


def _with_weights_transposed(node: onnx.NodeProto, constants: Constants, shapes: Shapes) -> Nodes:
    """Gemm, with each input's weights side by side, where a compiler can vectorise over them."""
    (name, *others), (output,) = node.input, node.output
    if name not in constants or _attributes(node):
        return []
    constants[f"{output}_weights"] = np.ascontiguousarray(constants[name].T)
    return [helper.make_node("Gemm", [f"{output}_weights", *others], [output], transA=1)]


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}


# A rule returns the nodes that replace one, or none to leave it.
_RULES: dict[str, Callable[[onnx.NodeProto, Constants, Shapes], Nodes]] = {
    "BatchNormalization": _multiply_and_add,
    "Gemm": _with_weights_transposed,
}
