"""A tensor with torch's methods, which computes in NumPy and records itself as ONNX.

Only what descends from a graph's inputs is recorded. All else is a constant.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from engines.tracing.graph import Recording

type Operand = Tensor | float
type Axes = int | Sequence[int] | None

FLOAT32 = np.dtype(np.float32)
KINDS = "buif"  # NumPy's letters, in the order in which torch promotes
END = np.iinfo(np.int64).max


def integers(*values: int) -> "Tensor":
    """A constant list of them, as ONNX takes shapes and axes."""
    return Tensor(np.array(values, np.int64))


def listed(sides: Sequence[Any]) -> list[Any]:
    """torch takes both `f(2, 3)` and `f((2, 3))`."""
    return list(sides[0] if sides and isinstance(sides[0], Sequence) else sides)


def recorded_all(
    operator: str, inputs: "Sequence[Tensor | None]", values: Sequence[Any], **attributes: Any
) -> "list[Tensor]":
    """The `values`, as the outputs of an ONNX operator. None leaves an optional input out."""
    recording = next((x.recording for x in inputs if x is not None and x.recording), None)
    if recording is None:
        return [Tensor(value) for value in values]
    names = ["" if x is None else x.name_in(recording) for x in inputs]
    outputs = recording.add(operator, names, len(values), **attributes)
    return [Tensor(value, recording, name) for value, name in zip(values, outputs, strict=True)]


def recorded(
    operator: str, inputs: "Sequence[Tensor | None]", value: Any, **attributes: Any
) -> "Tensor":
    """As `recorded_all`, for one output."""
    return recorded_all(operator, inputs, [value], **attributes)[0]


def promoted(*operands: Operand) -> "list[Tensor]":
    """In one type, by torch's rule: within a kind, a lone number does not widen a picture."""

    def rank(x: Operand) -> tuple[int, int, int, np.dtype]:
        if isinstance(x, Tensor):
            return KINDS.index(x.dtype.kind), 1 + bool(x.ndim), x.dtype.itemsize, x.dtype
        dtype = FLOAT32 if isinstance(x, float) else np.dtype(np.int64)
        return KINDS.index("f" if isinstance(x, float) else "u"), 0, 0, dtype

    dtype = max(map(rank, operands), key=lambda ranks: ranks[:3])[3]
    return [x.to(dtype) if isinstance(x, Tensor) else Tensor(np.array(x, dtype)) for x in operands]


def _unary(operator: str, function: Callable[..., Any]) -> "Callable[[Tensor], Tensor]":
    return lambda x: recorded(operator, [x], function(x.value))


def _binary(
    operator: str, function: Callable[..., Any], order: int = 1
) -> "Callable[[Tensor, Operand], Tensor]":
    def method(ours: "Tensor", theirs: Operand) -> "Tensor":
        first, second = promoted(ours, theirs)[::order]
        if operator == "Div" and first.dtype.kind != "f":
            first, second = first.float(), second.float()
        return recorded(operator, [first, second], function(first.value, second.value))

    return method


def _in_place(method: "Callable[..., Tensor]") -> "Callable[..., Tensor]":
    """The tensor takes its new value. Unlike torch's, views that were made of it do not."""

    def changed(x: "Tensor", *arguments: Any) -> "Tensor":
        vars(x).update(vars(method(x, *arguments).to(x.dtype)))
        return x

    return changed


class Ranked(NamedTuple):
    """What `topk` returns."""

    values: "Tensor"
    indices: "Tensor"


class Tensor:
    """Its methods are torch's, as far as the step uses them."""

    device = "cpu"

    def __init__(self, value: Any, recording: Recording | None = None, name: str = "") -> None:
        self.value: Any = np.asarray(value)
        self.recording, self.name = recording, name

    def name_in(self, recording: Recording) -> str:
        return self.name or recording.constant(self.value)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def dtype(self) -> np.dtype:
        return self.value.dtype

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def T(self) -> "Tensor":
        return self.transpose(0, 1)

    def numel(self) -> int:
        return self.value.size

    def numpy(self) -> np.ndarray:
        if self.recording:
            raise TypeError("the graph would hold this value for every input")
        return self.value

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> "Iterator[Tensor]":
        return (self[number] for number in range(len(self)))

    def __index__(self) -> int:
        return int(self.numpy())

    def __bool__(self) -> bool:
        return bool(self.numpy())

    __add__, __radd__ = _binary("Add", np.add), _binary("Add", np.add)
    __sub__, __rsub__ = _binary("Sub", np.subtract), _binary("Sub", np.subtract, -1)
    __mul__, __rmul__ = _binary("Mul", np.multiply), _binary("Mul", np.multiply)
    __truediv__, __rtruediv__ = _binary("Div", np.divide), _binary("Div", np.divide, -1)
    __pow__, __matmul__ = _binary("Pow", np.power), _binary("MatMul", np.matmul)
    __lt__, __gt__ = _binary("Less", np.less), _binary("Greater", np.greater)
    __ge__ = _binary("GreaterOrEqual", np.greater_equal)
    minimum, maximum = _binary("Min", np.minimum), _binary("Max", np.maximum)
    __neg__, abs = _unary("Neg", np.negative), _unary("Abs", np.abs)
    floor, ceil = _unary("Floor", np.floor), _unary("Ceil", np.ceil)
    round, sqrt = _unary("Round", np.rint), _unary("Sqrt", np.sqrt)
    exp, log = _unary("Exp", np.exp), _unary("Log", np.log)
    sin, cos = _unary("Sin", np.sin), _unary("Cos", np.cos)
    relu = _unary("Relu", lambda x: np.maximum(x, 0))
    tanh = _unary("Tanh", np.tanh)
    sigmoid = _unary("Sigmoid", lambda x: 0.5 + 0.5 * np.tanh(x / 2))  # exp would overflow

    def square(self) -> "Tensor":
        return self * self

    def rsqrt(self) -> "Tensor":
        return self.sqrt().reciprocal()

    def reciprocal(self) -> "Tensor":
        return 1 / self

    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> "Tensor":
        bounds = [None if x is None else np.array(x, self.dtype) for x in (min, max)]
        inputs = [self, *(None if x is None else Tensor(x) for x in bounds)]
        return recorded("Clip", inputs, self.value.clip(bounds[0], bounds[1]))

    def softmax(self, dim: int) -> "Tensor":
        return recorded("Softmax", [self], np.exp(self.log_softmax(dim).value), axis=dim)

    def log_softmax(self, dim: int) -> "Tensor":
        lowered = self.value - self.value.max(dim, keepdims=True)
        value = lowered - np.log(np.exp(lowered).sum(dim, keepdims=True))
        return recorded("LogSoftmax", [self], value, axis=dim)

    add_, sub_, mul_ = _in_place(__add__), _in_place(__sub__), _in_place(__mul__)
    clamp_, addcmul_ = _in_place(clamp), _in_place(lambda x, first, second: x + first * second)
    copy_ = _in_place(lambda x, new: new.expand_as(x))

    def _axes(self, dim: Axes) -> tuple[int, ...]:
        return tuple(range(self.ndim) if dim is None else listed([dim]))

    def sum(self, dim: Axes = None, keepdim: bool = False) -> "Tensor":
        value = self.value.sum(axes := self._axes(dim), keepdims=keepdim)
        return recorded("ReduceSum", [self, integers(*axes)], value, keepdims=int(keepdim))

    def mean(self, dim: Axes = None, keepdim: bool = False) -> "Tensor":
        value = self.value.mean(axes := self._axes(dim), keepdims=keepdim)
        return recorded("ReduceMean", [self], value, axes=axes, keepdims=int(keepdim))

    def argmin(self, dim: int) -> "Tensor":
        return recorded("ArgMin", [self], self.value.argmin(dim), axis=dim, keepdims=0)

    def topk(self, k: int, dim: int, largest: bool = True) -> Ranked:
        order = (-self.value if largest else self.value).argsort(dim, "stable").take(range(k), dim)
        values = np.take_along_axis(self.value, order, dim), order
        inputs = self, integers(k)
        return Ranked(*recorded_all("TopK", inputs, values, axis=dim, largest=int(largest)))

    def __getitem__(self, index: Any) -> "Tensor":
        parts = list(index) if isinstance(index, tuple) else [index]
        result, axis = self, 0
        for number, part in enumerate(parts):
            if part is ...:
                axis = result.ndim - sum(rest is not None for rest in parts[number + 1 :])
            elif part is None:
                value = np.expand_dims(result.value, axis)
                result, axis = recorded("Unsqueeze", [result, integers(axis)], value), axis + 1
            elif isinstance(part, slice):
                result, axis = result._sliced(axis, part), axis + 1
            else:
                result = result.index_select(axis, Tensor(np.int64(part % result.shape[axis])))
        return result

    def narrow(self, dim: int, start: int, length: int) -> "Tensor":
        return self._sliced(dim, slice(start, start + length))

    def _sliced(self, axis: int, part: slice) -> "Tensor":
        if part == slice(None):
            return self
        bounds = part.start or 0, END if part.stop is None else part.stop, axis, part.step or 1
        value = self.value[(*[slice(None)] * axis, part)]
        return recorded("Slice", [self, *map(integers, bounds)], value)

    def __setitem__(self, index: Any, number: Operand) -> None:
        self.value = self.numpy().copy()
        self.value[index] = number

    def index_select(self, dim: int, index: "Tensor") -> "Tensor":
        return recorded("Gather", [self, index], self.value.take(index.value, dim), axis=dim)

    def gather(self, dim: int, index: "Tensor") -> "Tensor":
        value = np.take_along_axis(self.value, index.value, dim)
        return recorded("GatherElements", [self, index], value, axis=dim)

    def split(self, size: int | Sequence[int], dim: int = 0) -> "tuple[Tensor, ...]":
        length = self.shape[dim]
        ends = [*range(size, length, size), length] if isinstance(size, int) else np.cumsum(size)
        sizes, parts = integers(*np.diff(ends, prepend=0)), np.split(self.value, ends[:-1], dim)
        return tuple(recorded_all("Split", [self, sizes], parts, axis=dim))

    def unbind(self, dim: int = 0) -> "tuple[Tensor, ...]":
        parts = self.split(1, dim)
        return tuple(recorded("Squeeze", [x, integers(dim)], x.value.squeeze(dim)) for x in parts)

    def reshape(self, *shape: Any) -> "Tensor":
        sides = listed(shape)
        return recorded("Reshape", [self, integers(*sides)], self.value.reshape(sides))

    view = reshape

    def view_as(self, other: "Tensor") -> "Tensor":
        return self.reshape(other.shape)

    def flatten(self, start: int = 0) -> "Tensor":
        return self.reshape(*self.shape[:start], -1)

    def unflatten(self, dim: int, sizes: Sequence[int]) -> "Tensor":
        return self.reshape(*self.shape[:dim], *sizes, *self.shape[dim + 1 :])

    def permute(self, *order: int) -> "Tensor":
        return recorded("Transpose", [self], self.value.transpose(order), perm=order)

    def transpose(self, first: int, second: int) -> "Tensor":
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.permute(*order)

    def expand_as(self, other: "Tensor") -> "Tensor":
        value = np.broadcast_to(self.value, other.shape)
        return recorded("Expand", [self, integers(*other.shape)], value)

    def repeat(self, *times: int) -> "Tensor":
        return recorded("Tile", [self, integers(*times)], np.tile(self.value, times))

    def repeat_interleave(self, times: int, dim: int) -> "Tensor":
        return self.index_select(dim, Tensor(np.arange(self.shape[dim]).repeat(times)))

    def to(self, target: np.dtype | str) -> "Tensor":
        """A type, or a device."""
        if isinstance(target, str) or target == self.dtype:
            return self
        code = helper.np_dtype_to_tensor_dtype(target)
        return recorded("Cast", [self], self.value.astype(target), to=code)

    def detach(self) -> "Tensor":
        return self

    contiguous = detach

    def long(self) -> "Tensor":
        return self.to(np.dtype(np.int64))

    def half(self) -> "Tensor":
        return self.to(np.dtype(np.float16))

    def float(self) -> "Tensor":
        return self.to(FLOAT32)
