"""`torch.nn`, as far as the step uses it. Weights start as zeros, since a file fills them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from engines.tracing import functional as F
from engines.tracing.creation import zeros
from engines.tracing.tensor import Tensor

init = SimpleNamespace(kaiming_normal_=Tensor.detach, zeros_=Tensor.detach)


class Buffer(Tensor):
    """A tensor that belongs to a module. It is in the module's file if it is `persistent`."""

    def __init__(self, tensor: Tensor, persistent: bool = True) -> None:
        super().__init__(tensor.value)
        self.persistent = persistent


class Parameter(Buffer):
    """One that was learnt."""


class Module:
    """Its attributes that are modules, buffers or parameters make a tree of names."""

    training = False

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.forward(*arguments, **options)  # type: ignore[attr-defined]

    def _members(self) -> Iterable[tuple[str, object]]:
        return vars(self).items()

    def _tree(self, prefix: str = "") -> Iterator[tuple[str, object]]:
        for name, member in self._members():
            yield prefix + name, member
            if isinstance(member, Module):
                yield from member._tree(f"{prefix}{name}.")

    def modules(self) -> "list[Module]":
        return [self, *(x for _, x in self._tree() if isinstance(x, Module))]

    def parameters(self) -> list[Parameter]:
        return [x for _, x in self._tree() if isinstance(x, Parameter)]

    def named_modules(self) -> "list[tuple[str, Module]]":
        return [(name, x) for name, x in self._tree() if isinstance(x, Module)]

    def state_dict(self) -> dict[str, Buffer]:
        return {name: x for name, x in self._tree() if isinstance(x, Buffer) and x.persistent}

    def load_state_dict(self, given: Mapping[str, Tensor]) -> None:
        own = self.state_dict()
        if {k: x.shape for k, x in own.items()} != {k: x.shape for k, x in given.items()}:
            raise RuntimeError("the weights are those of another network")
        for name, tensor in own.items():
            tensor.value = given[name].value.astype(tensor.dtype)

    def to(self, dtype: np.dtype | None = None, memory_format: object = None) -> Self:
        for _, member in self._tree():
            if dtype is not None and isinstance(member, Buffer) and member.dtype.kind == "f":
                member.value = member.value.astype(dtype, copy=False)
        return self

    def eval(self) -> Self:
        return self

    def requires_grad_(self, wanted: bool) -> Self:
        return self


class ModuleList(Module, list[Module]):
    """Its modules are named by their places."""

    def _members(self) -> Iterable[tuple[str, object]]:
        return ((str(number), module) for number, module in enumerate(self))


class Sequential(ModuleList):
    """Each module takes the result of the one before."""

    def __init__(self, *layers: Module) -> None:
        super().__init__(layers)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x)
        return x


class Conv2d(Module):
    """A square kernel, padded with zeros."""

    padding_mode = "zeros"

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        padding: int = 0,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        self.weight = Parameter(zeros(outputs, inputs // groups, kernel, kernel))
        self.bias, self.groups = Parameter(zeros(outputs)), groups
        self.kernel_size, self.stride = F.pair(kernel), F.pair(stride)
        self.padding, self.dilation = F.pair(padding), F.pair(dilation)

    def forward(self, x: Tensor) -> Tensor:
        geometry = self.stride, self.padding, self.dilation, self.groups
        return F.conv2d(x, self.weight, self.bias, *geometry)


class ConvTranspose2d(Module):
    """Only with a stride of the kernel's size."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        if stride != kernel:
            raise NotImplementedError
        self.weight = Parameter(zeros(inputs, outputs, kernel, kernel))
        self.bias = Parameter(zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.unfolding_conv(x, self.weight, self.bias)


class Linear(Module):
    """From [N, inputs] to [N, outputs]."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        self.weight = Parameter(zeros(outputs, inputs))
        self.bias = Parameter(zeros(outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight.T if self.bias is None else x @ self.weight.T + self.bias


class LayerNorm(Module):
    """Over the last axis."""

    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.weight, self.bias, self._eps = Parameter(zeros(width)), Parameter(zeros(width)), eps

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean(-1, True)
        return x * (x.square().mean(-1, True) + self._eps).rsqrt() * self.weight + self.bias


class _Activation(Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.forward = function


def ReLU() -> Module:
    """max(x, 0)."""
    return _Activation(Tensor.relu)


def SiLU() -> Module:
    """x × sigmoid(x)."""
    return _Activation(lambda x: x * x.sigmoid())
