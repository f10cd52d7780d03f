"""Stand-ins for NumPy matrices [N, k]: `Traced` for numbers, and `Truth` for booleans.

They know only the functions that the frozen model uses. Any other raises a TypeError.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto
from scipy.special import expit

from fewrisk.export.tracing.affine import Affine, Recorder, Tensor

# Of a tensor this narrow, computing on every column costs less than picking some first.
_NARROW = 8


class _StandIn(NDArrayOperatorsMixin):
    def __init__(self, recorder: Recorder, form: Affine) -> None:
        self.recorder, self.form = recorder, form

    @property
    def shape(self) -> tuple[None, int]:
        return None, self.form.width

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        return self.__array_function__(function, (), inputs, {})

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function not in _RULES:
            return NotImplemented
        return _RULES[function](self.recorder, *inputs, **options)


class Traced(_StandIn):
    def __getitem__(self, index: tuple[slice, Any]) -> Traced:
        return Traced(self.recorder, self.form.mapped(lambda x: x[..., index[1]]))

    def tensor(self) -> Tensor:
        return self.recorder.compute(self.form)


class Truth(_StandIn):
    """True where `form` is above 0.

    If it `counts` true booleans, then `or` and `any` are sums, and fold like any others.
    """

    def __init__(self, recorder: Recorder, form: Affine, *, counts: bool) -> None:
        super().__init__(recorder, form)
        self.counts = counts

    def tensor(self) -> Tensor:
        parts = self.form.parts.items()
        is_union = all(np.array_equal(each != 0, np.eye(self.form.width)) for _, each in parts)
        if self.counts and is_union and not self.form.bias.any():
            name = reduce(lambda *pair: self.recorder.op("Or", *pair), (t.name for t, _ in parts))
        else:
            name = self.recorder.op("Greater", self.recorder.compute(self.form), 0.0)
        return Tensor(name, self.form.width, boolean=True)


def computed_once(value: Any) -> Any:
    """Stop folding here, where several later steps share a value. An array passes through."""
    return Traced(value.recorder, Affine.of(value.tensor())) if isinstance(value, Traced) else value


def _is_constant(value: Any) -> bool:
    return not (isinstance(value, _StandIn) and value.form.parts)


def _number(value: Any) -> Affine:
    if isinstance(value, Truth):
        return (
            Affine.of(value.tensor()) if value.form.parts else Affine.constant(_count(value).bias)
        )
    return value.form if isinstance(value, Traced) else Affine.constant(value)


def _count(value: Any) -> Affine:
    """A form that is 0 where a truth is false, and at least 1 where it is true."""
    if _is_constant(value):
        return Affine.constant((value.form.bias if isinstance(value, Truth) else value) > 0)
    form: Affine = value.form if value.counts else Affine.of(value.tensor())
    return form


def _operand(value: Any, kind: type[np.generic] = np.float64) -> Any:
    """An input of a node: a tensor, or a constant as a column."""
    if not _is_constant(value):
        return value.tensor()
    column = _number(value).bias.astype(kind)
    return column[0] if (column == column[0]).all() else column[:, None]


def _node(recorder: Recorder, kind: str, *inputs: Any, boolean: bool = False) -> Affine:
    """An elementwise operator on operands."""
    tensors = [each for each in inputs if isinstance(each, Tensor)]
    width = max(each.width if isinstance(each, Tensor) else np.size(each) for each in inputs)
    raw = kind not in ("Clip", "Sigmoid") and not boolean and any(each.raw for each in tensors)
    return Affine.of(Tensor(recorder.op(kind, *inputs), width, boolean, raw))


def _on_columns(value: Traced, apply: Callable[[Tensor], Affine]) -> Traced:
    columns, [tensor, *others] = value.form.picks(), value.form.parts
    if columns is not None and not others and tensor.width <= _NARROW and not tensor.boolean:
        return Traced(value.recorder, apply(tensor))[:, columns]
    return Traced(value.recorder, apply(value.tensor()))


def _elementwise(kind: str) -> Callable[..., Traced]:
    def rule(recorder: Recorder, value: Traced, *constants: float) -> Traced:
        return Traced(recorder, _node(recorder, kind, value.tensor(), *map(float, constants)))

    return rule


def _test(kind: str) -> Callable[..., Truth]:
    def rule(recorder: Recorder, *values: Any) -> Truth:
        found = _node(recorder, kind, *map(_operand, values), boolean=True)
        return Truth(recorder, found, counts=True)

    return rule


def _add(recorder: Recorder, first: Any, second: Any) -> Traced:
    return Traced(recorder, _number(first).plus(_number(second)))


def _subtract(recorder: Recorder, first: Any, second: Any) -> Traced:
    return Traced(recorder, _number(first).plus(_number(second).mapped(np.negative)))


def _multiply(recorder: Recorder, first: Any, second: Any) -> Traced:
    if not isinstance(first, _StandIn):
        first, second = second, first
    if not isinstance(second, _StandIn):
        return Traced(recorder, _number(first).mapped(lambda x: x * second))
    operands = (recorder.compute(_number(each)) for each in (first, second))
    return Traced(recorder, _node(recorder, "Mul", *operands))


def _divide(recorder: Recorder, first: Traced, second: Any) -> Traced:
    if _is_constant(second):
        return _multiply(recorder, first, 1 / _number(second).bias)
    if second.form.width > 1:
        return Traced(recorder, _node(recorder, "Div", first.tensor(), second.tensor()))
    return _on_columns(first, lambda tensor: _node(recorder, "Div", tensor, second.tensor()))


def _power(recorder: Recorder, value: Traced, exponent: int) -> Traced:
    assert exponent == 2
    return _on_columns(value, lambda tensor: _node(recorder, "Mul", tensor, tensor))


def _sqrt(recorder: Recorder, value: Traced) -> Traced:
    if _is_constant(value):
        return Traced(recorder, Affine.constant(np.sqrt(value.form.bias)))
    return _elementwise("Sqrt")(recorder, value)


def _maximum(recorder: Recorder, value: Traced, least: float) -> Traced:
    assert least == 0
    return _elementwise("Relu")(recorder, value)


def _matmul(recorder: Recorder, value: Any, weights: Any) -> Traced:
    return Traced(recorder, _number(value).mapped(lambda x: x @ weights))


def _comparison(kind: str, sign: float) -> Callable[..., Truth]:
    def rule(recorder: Recorder, value: Traced, bound: Any) -> Truth:
        if _is_constant(bound) and (sign * _number(bound).bias == np.inf).all():
            return Truth(recorder, Affine.constant(np.zeros(value.form.width)), counts=True)
        if value.form.width > 1 or any(tensor.raw for tensor in value.form.parts):
            return _test(kind)(recorder, value, bound)
        margin = _subtract(recorder, value, bound).form.mapped(lambda x: sign * x)
        return Truth(recorder, margin, counts=False)

    return rule


def _or(recorder: Recorder, first: Any, second: Any) -> Truth:
    return Truth(recorder, _count(first).plus(_count(second)), counts=True)


def _and(recorder: Recorder, first: Any, second: Any) -> Truth:
    if _is_constant(first):
        first, second = second, first
    if _is_constant(second):
        return Truth(recorder, _count(first).mapped(lambda x: x * _count(second).bias), counts=True)
    return _test("And")(recorder, first, second)


def _not(recorder: Recorder, value: Truth) -> Truth:
    if _is_constant(value):
        return Truth(recorder, Affine.constant(_count(value).bias == 0), counts=True)
    return _test("Not")(recorder, value)


def _any(recorder: Recorder, value: Truth, *, axis: int, keepdims: bool) -> Truth:
    assert (axis, keepdims) == (1, True)
    return Truth(recorder, _count(value).mapped(lambda x: x.sum(-1, keepdims=True)), counts=True)


def _where(recorder: Recorder, condition: Truth, chosen: Any, otherwise: Any) -> Traced:
    operands = _operand(condition, np.bool_), _operand(chosen), _operand(otherwise)
    [tensor] = _node(recorder, "Where", *operands).parts
    has_nan = any(np.isnan(each).any() for each in operands[1:] if not isinstance(each, Tensor))
    return Traced(recorder, Affine.of(tensor._replace(raw=tensor.raw or has_nan)))


def _hstack(recorder: Recorder, values: list[Any]) -> Traced | Truth:
    if all(isinstance(value, Truth) for value in values):
        form = Affine.side_by_side([value.form for value in values])
        return Truth(recorder, form, counts=all(value.counts for value in values))
    forms = list(map(_number, values))
    if any(tensor.raw for form in forms for tensor in form.parts):  # No product may touch those.
        forms = [Affine.of(recorder.compute(form)) for form in forms]
    return Traced(recorder, Affine.side_by_side(forms))


def _take_along_axis(recorder: Recorder, table: Any, indices: Traced, *, axis: int) -> Traced:
    assert axis == 0
    whole = recorder.op("Cast", indices.tensor(), to=TensorProto.INT32)
    found = recorder.op("GatherElements", table.T, whole, axis=1)
    return Traced(recorder, Affine.of(Tensor(found, indices.form.width)))


_RULES: dict[Any, Callable[..., Any]] = {
    np.add: _add,
    np.subtract: _subtract,
    np.multiply: _multiply,
    np.divide: _divide,
    np.matmul: _matmul,
    np.power: _power,
    np.sqrt: _sqrt,
    np.maximum: _maximum,
    np.absolute: _elementwise("Abs"),
    np.clip: _elementwise("Clip"),
    np.exp: _elementwise("Exp"),
    np.floor: _elementwise("Floor"),
    expit: _elementwise("Sigmoid"),
    np.isnan: _test("IsNaN"),
    np.isinf: _test("IsInf"),
    np.equal: _test("Equal"),
    np.greater: _comparison("Greater", 1.0),
    np.less: _comparison("Less", -1.0),
    np.bitwise_or: _or,
    np.bitwise_and: _and,
    np.invert: _not,
    np.any: _any,
    np.take_along_axis: _take_along_axis,
    np.where: _where,
    np.hstack: _hstack,
}
