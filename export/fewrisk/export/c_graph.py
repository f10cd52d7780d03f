"""Any graph with float inputs and outputs as C, by emx-onnx-cgen.

The generator writes a function for each node. Its weights and intermediates are then gathered
into one array for each element type, so that a checksum covers the first and the second overlap.
"""

import math
import re
import shutil
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import emx_onnx_cgen
import numpy as np
import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from numpy.typing import NDArray

from fewrisk.export.c_memory import Buffer, share
from fewrisk.export.c_rewrite import constants_of, for_one_row, rewrite, shapes_of

TEMPLATES = Path(__file__).with_name("c_templates")

_BYTES = {"float": 4, "int32_t": 4, "int64_t": 8, "bool": 1}
# These describe the output of the pinned generator.
_ENTRY = "_Bool model_load("
_WEIGHT = re.compile(r"^extern const (\w+) (weight\d+_(\w+))\[.*\n", re.MULTILINE)
_WEIGHT_VALUES = re.compile(r"^const EMX_UNUSED .*?^};\n", re.MULTILINE | re.DOTALL)
_COMMENT = re.compile(r"^/\*.*?\*/\n", re.MULTILINE | re.DOTALL)
_TEMPORARY = re.compile(r"^    (\w+) (tmp\d+_\w+)((?:\[\d+\])+);$", re.MULTILINE)
_CALL = re.compile(r"^    (node\d+_\w+)\((.*)\);$", re.MULTILINE)
_FUNCTION = re.compile(r"^(EMX_NODE_FN void \w+\((.*)\) \{\n)((?s:.*?)^}$)", re.MULTILINE)


@dataclass(frozen=True)
class CGraph:
    """The pieces of `run_graph`, which base.c.j2 puts together."""

    model: onnx.ModelProto  # As rewritten.
    inputs: dict[str, int]  # The number of floats in each, in the order of the parameters.
    outputs: dict[str, int]
    functions: str
    calls: list[str]
    weights: dict[str, NDArray[Any]]  # By C type, as is the next.
    pools: dict[str, int]

    @property
    def weight_bytes(self) -> int:
        return sum(values.nbytes for values in self.weights.values())

    @property
    def stack_bytes(self) -> int:
        return sum(_BYTES[kind] * size for kind, size in self.pools.items())

    @property
    def weights_crc(self) -> int:
        little = (values.astype(values.dtype.newbyteorder("<")) for values in self.weights.values())
        return zlib.crc32(b"".join(values.tobytes() for values in little))


def translate(content: bytes) -> CGraph:
    model = rewrite(for_one_row(content))
    constants, shapes = constants_of(model), shapes_of(model)
    functions, entry = _generate(model).split(_ENTRY)
    inputs, outputs = (
        {value.name: math.prod(shapes[value.name]) for value in values}
        for values in (model.graph.input, model.graph.output)
    )
    # Parameters are arrays of many shapes, to which C99 converts only a plain void pointer.
    places = {name: f"(void *){name}" for name in inputs | outputs}

    weights: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for kind, symbol, name in _WEIGHT.findall(functions):
        places[symbol] = f"(void *)&{kind}_in_flash[{sum(map(len, weights[kind]))}]"
        weights[kind].append(constants[name].ravel())

    calls = [(name, arguments.split(", ")) for name, arguments in _CALL.findall(entry)]
    buffers = {
        name: Buffer(kind, math.prod(map(int, re.findall(r"\d+", shape))))
        for kind, name, shape in _TEMPORARY.findall(entry)
    }
    pools = share(buffers, [arguments for _, arguments in calls])
    places |= {name: f"(void *)&{b.kind}_pool[{b.offset}]" for name, b in buffers.items()}

    for pattern in (_WEIGHT, _WEIGHT_VALUES, _COMMENT):
        functions = pattern.sub("", functions)
    return CGraph(
        model,
        inputs,
        outputs,
        re.sub(r"\n{3,}", "\n\n", _FUNCTION.sub(_marking_unused, functions)).strip(),
        [f"{name}({', '.join(map(places.__getitem__, arguments))});" for name, arguments in calls],
        {kind: np.concatenate(parts) for kind, parts in weights.items()},
        dict(pools),
    )


def _generate(model: onnx.ModelProto) -> str:
    """The generator's own C, with our loop order for a few operators."""
    theirs = Path(emx_onnx_cgen.__file__).with_name("templates").glob("*.j2")
    with TemporaryDirectory() as folder:
        for template in (*theirs, *(TEMPLATES / "operators").glob("*.j2")):
            # The generator parses all its 170 templates first, for two seconds. Behind an include,
            # only those in use are parsed.
            shutil.copyfile(template, Path(folder, f"{template.name}.body"))
            Path(folder, template.name).write_text(f'{{% include "{template.name}.body" %}}')
        # Thresholds of 0 keep the weights out of a file, and intermediates out of static memory.
        options = CompilerOptions(
            template_dir=Path(folder), large_temp_threshold_bytes=0, large_weight_threshold=0
        )
        return str(Compiler(options).compile(model))


def _marking_unused(function: re.Match[str]) -> str:
    """Some operators take a constant, such as their axes, that the generator has already read."""
    head, parameters, body = function.groups()
    words = set(re.findall(r"\w+", body))
    unused = [name for name in re.findall(r"(\w+)\[", parameters) if name not in words]
    return head + "".join(f"    (void){name};\n" for name in unused) + body
