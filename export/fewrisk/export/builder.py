"""A small builder of ONNX graphs, fixed to an opset that old runtimes load."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

# onnxruntime 1.15, the oldest supported, refuses newer IR versions.
OPSET = 14
IR_VERSION = 7

Shape = Sequence[int | str]


class GraphBuilder:
    """Collects nodes. A value is its name; any other input becomes a constant.

    Floats are stored as float32 with subnormals flushed, since those are very slow on some CPUs.
    """

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[str, tuple[int, ...], bytes], onnx.TensorProto] = {}

    def input(self, name: str, shape: Shape) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add the standard operator `kind` and return its output."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind.lower()}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def split(self, value: str, lengths: Sequence[int], axis: int) -> list[str]:
        """Cut a value into parts. Each must then be read, for `_drop_unread_values`'s reason."""
        parts = [f"split{len(self._nodes)}_{at}" for at in range(len(lengths))]
        inputs = [value, self._constant(lengths)]
        self._nodes.append(helper.make_node("Split", inputs, parts, axis=axis))
        return parts

    def finish(self, outputs: Mapping[str, tuple[str, Shape]]) -> onnx.ModelProto:
        """Make a checked model whose float outputs are `name: (value, shape)`."""
        renamed = {value: name for name, (value, _) in outputs.items()}
        declared = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, (_, shape) in outputs.items()
        ]
        constants = list(self._constants.values())
        graph = helper.make_graph(self._nodes, "fewrisk", self._inputs, declared, constants)
        for node in graph.node:
            for names in (node.input, node.output):
                names[:] = [renamed.get(name, name) for name in names]
        _drop_unread_values(graph)
        model = helper.make_model(
            graph,
            producer_name="fewrisk",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        onnx.checker.check_model(model, full_check=True)
        return model

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
            array[np.abs(array) < np.finfo(np.float32).tiny] = 0
        elif array.dtype.kind in "iu":
            array = array.astype(np.int64)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"w{len(self._constants)}")
        return self._constants[key].name


def _drop_unread_values(graph: onnx.GraphProto) -> None:
    """Remove the nodes and weights that no output needs.

    This is more than a saving. Given a value that nothing reads, onnxruntime 1.15 can lay out its
    memory wrongly, and then every call after the first gives wrong answers.
    """
    needed = {output.name for output in graph.output}
    for at, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[at]
        else:
            needed.update(node.input)
    for at, weight in reversed(list(enumerate(graph.initializer))):
        if weight.name not in needed:
            del graph.initializer[at]
