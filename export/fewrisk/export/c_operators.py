"""Each ONNX operator of our graphs in C, as opset 14 defines it.

To add one that works element by element, give its formula. To add one that only moves elements,
name it in MOVES. Any other is a function of the program, the inputs and the attributes; an
attribute that it does not take is refused, never ignored. Then give it a case in the tests.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from fewrisk.export import c_windows
from fewrisk.export.c_products import matrix_product
from fewrisk.export.c_program import Program
from fewrisk.export.c_sums import MAX, MIN, SUM, Reduction, reduce_last_axis
from fewrisk.export.c_values import Address, Stored, Value, array_of, as_float, constant

_NUMBERS = {
    "Abs": "fabsf({0})",
    "Add": "{0} + {1}",
    "Ceil": "ceilf({0})",
    "Div": "{0} / {1}",
    "Floor": "rounded_down({0})",
    "Mul": "{0} * {1}",
    "Neg": "-{0}",
    "Sqrt": "sqrtf({0})",
    "Sub": "{0} - {1}",
    "Where": "{0} != 0 ? {1} : {2}",
}
_MASKS = {
    "And": "({0} != 0) & ({1} != 0)",
    "Equal": "{0} == {1}",
    "Greater": "{0} > {1}",
    "IsInf": "fabsf({0}) == INFINITY",
    "IsNaN": "{0} != {0}",
    "Less": "{0} < {1}",
    "Not": "{0} == 0",
    "Or": "({0} != 0) | ({1} != 0)",
    "Xor": "({0} != 0) ^ ({1} != 0)",
}
# With every input but the first known at export, these cost no loop of their own.
MOVES = {
    "Expand",
    "Flatten",
    "Gather",
    "Identity",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
}


def _elementwise(text: str, kind: str, program: Program, *operands: Value) -> Value:
    return program.formula(text, *operands, kind=kind)


def _of_all(reduction: Reduction, program: Program, *operands: Value) -> Value:
    return reduce(partial(program.formula, reduction.formula), operands)


def cast(program: Program, x: Value, *, to: int) -> Value:
    if to == TensorProto.BOOL:
        return program.formula("{0} != 0", x, kind="int")
    if to == TensorProto.FLOAT:
        return as_float(x)
    # From 2^23 on, every float is whole already.
    return program.formula("fabsf({0}) < 8388608.0f ? (float)(int32_t){0} : {0}", x)


def clip(program: Program, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if low is not None:
        x = program.formula("{0} < {1} ? {1} : {0}", x, low)
    return x if high is None else program.formula("{0} > {1} ? {1} : {0}", x, high)


def exp(program: Program, x: Value) -> Value:
    """Beyond these bounds, the answer is 0 or infinity."""
    return program.formula("exponential({0})", clip(program, x, constant(-87.5), constant(89.0)))


def sigmoid(program: Program, x: Value) -> Value:
    return program.formula("1.0f / (1.0f + {0})", exp(program, program.formula("-{0}", x)))


def hard_sigmoid(program: Program, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    ramp = program.formula("{0} * {1} + {2}", x, constant(alpha), constant(beta))
    return clip(program, ramp, constant(0.0), constant(1.0))


def gemm(
    program: Program,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    product = matrix_product(program, a.move_axis(0, transA), b.move_axis(0, transB))
    return product if c is None else program.formula("{0} + {1}", product, c)


def _reduced(
    reduction: Reduction,
    program: Program,
    x: Value,
    axes_input: Value | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
) -> Value:
    rank = len(x.shape)
    listed = axes if axes_input is None else array_of(axes_input).tolist()
    gone = sorted(axis % rank for axis in listed or range(rank))
    kept = [axis for axis in range(rank) if axis not in gone]
    rows = x.moved(lambda array: array.transpose(*kept, *gone))
    result = reduce_last_axis(program, reduction, rows.reshape(*rows.shape[: len(kept)], -1))
    return result.moved(lambda array: np.expand_dims(array, gone)) if keepdims else result


def cum_sum(
    program: Program, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0
) -> Value:
    result = program.new(x.shape)
    along, direction = array_of(axis).item(), -1 if reverse else 1
    totals = result.move_axis(along, -1)[..., ::direction]
    terms = x.move_axis(along, -1)[..., ::direction]
    program.assign(totals[..., :1], constant(0.0) if exclusive else terms[..., :1])
    added = terms[..., :-1] if exclusive else terms[..., 1:]
    program.loop("{0} = {1} + {2};", totals[..., 1:], totals[..., :-1], added)
    return result


def concat(program: Program, *parts: Value, axis: int) -> Value:
    ends = np.cumsum([part.shape[axis] for part in parts])
    shape = list(parts[0].shape)
    shape[axis] = int(ends[-1])
    result = program.new(tuple(shape))
    for part, places in zip(parts, np.split(result.places, ends[:-1], axis), strict=True):
        program.assign(Stored(result.buffer, places), part)
    return result


def pad(program: Program, x: Value, pads: Value, fill: Value | None = None) -> Value:
    for axis, widths in enumerate(array_of(pads).reshape(2, -1).T.tolist()):
        x = c_windows.padded(program, x.move_axis(axis, -1), widths, fill or constant(0.0))
        x = x.move_axis(-1, axis)
    return x


def gather(program: Program, data: Value, indices: Value, *, axis: int = 0) -> Value:
    axis %= len(data.shape)
    first, offset = _along(program.stored(data), axis)
    first = first.reshape(*data.shape[:axis], *[1] * len(indices.shape), *data.shape[axis + 1 :])
    indices = indices.reshape(*indices.shape, *[1] * (len(data.shape) - axis - 1))
    return program.formula(f"{{0}}[{offset}]", first, indices)


def gather_elements(program: Program, data: Value, indices: Value, *, axis: int = 0) -> Value:
    first, offset = _along(program.stored(data), axis)
    return program.formula(f"{{0}}[{offset}]", first[tuple(map(slice, indices.shape))], indices)


def scatter_elements(
    program: Program, data: Value, indices: Value, updates: Value, *, axis: int = 0
) -> Value:
    result = program.copy(data)
    first, offset = _along(result, axis)
    targets = first[tuple(map(slice, indices.shape))]
    program.loop(f"{{0}}[{offset}] = {{2}};", targets, indices, updates)
    return result


def _along(data: Stored, axis: int) -> tuple[Address, str]:
    """Where each line along an axis starts, and how far from there the index `{1}` lies."""
    stride = math.prod(data.shape[axis:][1:])
    offset = f"{stride} * within({{1}}, {data.shape[axis]})".removeprefix("1 * ")
    return Address(data.buffer, data.places.take([0], axis)), offset


OPERATORS: dict[str, Callable[..., Value]] = {
    **{name: partial(_elementwise, text, "float") for name, text in _NUMBERS.items()},
    **{name: partial(_elementwise, text, "int") for name, text in _MASKS.items()},
    "AveragePool": c_windows.average_pool,
    "Cast": cast,
    "Clip": clip,
    "Concat": concat,
    "Conv": c_windows.conv,
    "ConvTranspose": c_windows.conv_transpose,
    "CumSum": cum_sum,
    "Exp": exp,
    "Gather": gather,
    "GatherElements": gather_elements,
    "Gemm": gemm,
    "HardSigmoid": hard_sigmoid,
    "MatMul": matrix_product,
    "Max": partial(_of_all, MAX),
    "MaxPool": c_windows.max_pool,
    "Min": partial(_of_all, MIN),
    "Pad": pad,
    "ReduceMax": partial(_reduced, MAX),
    "ReduceMin": partial(_reduced, MIN),
    "ReduceSum": partial(_reduced, SUM),
    "Relu": partial(clip, low=constant(0.0)),
    "ScatterElements": scatter_elements,
    "Sigmoid": sigmoid,
}
