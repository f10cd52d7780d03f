"""What a model takes of a device, for either target, and whether a profile allows it."""

import math
from dataclasses import dataclass

import onnx

from fewrisk.devices.linking import has_toolchain, link
from fewrisk.devices.profile import KIB, Profile
from fewrisk.export.c_graph import for_one_row, shape_of
from fewrisk.export.c_operators import MOVES
from fewrisk.export.c_target import CModel
from fewrisk.export.c_values import Shape
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.network import Perceptron, Rbf, Trees
from fewrisk.runtime.errors import FewriskError

# Without a compiler, these stand for the code. Tests hold them above the linked figures.
_LIBRARY_BYTES, _BYTES_A_NODE, _BYTES_A_NAME = 12 * KIB, 256, 48
_FRAME_BYTES, _FRAME_BYTES_A_NODE = 2 * KIB, 16

_COPIES = MOVES | {"Concat", "Pad"}
_LEAST_CENTRES = 8  # Fewer save little, since the C fills them up to one vector.
# Each new fit decides on these anew, so fewer centres alone could give a larger model.
_NO_EXTRAS = "--trees never --embedding never"


@dataclass(frozen=True)
class Footprint:
    flash_bytes: int
    ram_bytes: int
    operations: int
    basis: str

    def __str__(self) -> str:
        return (
            f"{self.flash_bytes / KIB:.1f} KiB of flash, {self.ram_bytes / KIB:.1f} KiB of RAM and "
            f"{self.operations:,} operations a score ({self.basis})"
        )


def c_footprint(code: CModel, profile: Profile) -> Footprint:
    graph, file = code.graph, code.file
    if has_toolchain(profile):
        linked = link(code.source, code.header, profile)
        flash, ram = linked.flash_bytes, linked.static_bytes + linked.stack_bytes
        basis = f"linked with {profile.compiler}"
    else:
        known = sum(v.nbytes for v in (*file.known_inputs.values(), *file.known_outputs.values()))
        columns = file.metadata.get("columns", [])
        names = [text for c in columns for text in (c["name"], *(c.get("categories") or ()))]
        flash = graph.weight_bytes + known + _LIBRARY_BYTES + _BYTES_A_NODE * len(graph.calls)
        flash += sum(len(text.encode(errors="replace")) + _BYTES_A_NAME for text in names)
        ram = graph.stack_bytes + _FRAME_BYTES + _FRAME_BYTES_A_NODE * len(graph.calls)
        ram += 8 * len(names) * ("-fPIC" in profile.link_flags)  # Pointers set at load.
        basis = f"estimated on the high side, since {profile.compiler} is not installed"
    ram += code.state_bytes
    return Footprint(flash, ram, graph.operations, basis)


def onnx_footprint(content: bytes) -> Footprint:
    """RAM is the file, its weights as parsed and as packed, and every intermediate."""
    model = for_one_row(content)
    weights = sum(onnx.numpy_helper.to_array(each).nbytes for each in model.graph.initializer)
    shapes = _shapes(model)
    values = sum(math.prod(shapes[name]) for node in model.graph.node for name in node.output)
    ram = len(content) + 2 * weights + 4 * values
    basis = "estimated, without onnxruntime itself; `fewrisk bench` measures the whole"
    return Footprint(len(content), ram, _operations(model), basis)


def check_budget(
    footprint: Footprint, profile: Profile, model: FrozenModel, *, monitor: bool = False
) -> None:
    flash_over = footprint.flash_bytes - profile.flash_kib * KIB
    if flash_over > 0:
        need, allowed = f"{footprint.flash_bytes / KIB:.1f} KiB of flash", profile.flash_kib
    elif footprint.ram_bytes > profile.ram_kib * KIB:
        need, allowed = f"{footprint.ram_bytes / KIB:.1f} KiB of RAM", profile.ram_kib
    else:
        return
    if monitor:
        remedy = "use a larger profile, or a shorter `fewrisk fhr features --window`"
    else:
        remedy = f"train it again with {_smaller_by(model, flash_over)}"
    raise FewriskError(
        f"the model needs {need}, but the profile {profile.name} allows {allowed:g} KiB, so "
        f"nothing was written; {remedy}"
    )


def _smaller_by(model: FrozenModel, flash_over: float) -> str:
    """What to change in training."""
    terms, fewer_columns = model.network.terms, "fewer columns (--drop)"
    rbfs = [term for term in terms if isinstance(term, Rbf)]
    if flash_over <= 0 or not rbfs:
        return fewer_columns
    if any(isinstance(term, Trees | Perceptron) for term in terms):
        return f"{_NO_EXTRAS}, and if that is not enough, with fewer --centres or {fewer_columns}"
    if (centres := _centres_that_fit(rbfs, flash_over)) < _LEAST_CENTRES:
        return f"{fewer_columns}, fewer --centres, and {_NO_EXTRAS}"
    return f"--centres {centres} {_NO_EXTRAS}, or with {fewer_columns}"


def _centres_that_fit(terms: list[Rbf], bytes_over: float) -> int:
    """A centre has at least a weight for each feature and each head."""
    bytes_each = 4 * sum(term.centres.shape[1] + term.weights.shape[1] for term in terms)
    # One more than the arithmetic asks, since a new fit differs a little in everything.
    return len(terms[0].centres) - math.ceil(bytes_over / bytes_each) - 1


def _shapes(model: onnx.ModelProto) -> dict[str, Shape]:
    graph = model.graph
    computed = (*graph.input, *graph.value_info, *graph.output)
    weights = {each.name: tuple(each.dims) for each in graph.initializer}
    return {each.name: shape_of(each) for each in computed} | weights


def _operations(model: onnx.ModelProto) -> int:
    """Two for a multiply-add, none for a copy, and one for each value of anything else."""
    shapes = _shapes(model)

    def count(node: onnx.NodeProto) -> int:
        taken, made = math.prod(shapes[node.input[0]]), math.prod(shapes[node.output[0]])
        if node.op_type in ("Gemm", "MatMul"):
            transposed = any(each.name == "transA" and each.i for each in node.attribute)
            return 2 * made * shapes[node.input[0]][0 if transposed else -1]
        if node.op_type in ("Conv", "ConvTranspose"):
            kernel = math.prod(shapes[node.input[1]][1:])
            return 2 * kernel * (made if node.op_type == "Conv" else taken)
        window = math.prod(n for a in node.attribute if a.name == "kernel_shape" for n in a.ints)
        return 0 if node.op_type in _COPIES else max(taken, made * window)

    return sum(map(count, model.graph.node))
