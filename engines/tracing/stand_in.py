"""The `torch` module itself, as far as the step uses it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import NormalDist
from types import ModuleType, SimpleNamespace
from typing import IO, Any

import numpy as np

from engines.tracing import creation, functional, modules
from engines.tracing.graph import Port, Recording
from engines.tracing.tensor import FLOAT32, Axes, Tensor, promoted, recorded


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joined along an axis that they have."""
    parts = promoted(*tensors)
    return recorded("Concat", parts, np.concatenate([x.value for x in parts], dim), axis=dim)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joined along a new axis."""
    return cat([x[(*[slice(None)] * (dim % (x.ndim + 1)), None)] for x in tensors], dim)


def var_mean(x: Tensor, dim: Axes, correction: int) -> tuple[Tensor, Tensor]:
    """Only the plain variance, which holds no count that would fix the size."""
    if correction:
        raise NotImplementedError
    return (x - x.mean(dim, True)).square().mean(dim), x.mean(dim)


def ndtri(chances: Tensor) -> Tensor:
    """The quantiles of a standard Gaussian."""
    return Tensor(np.vectorize(NormalDist().inv_cdf)(chances.numpy()).astype(chances.dtype))


@contextmanager
def _as_usual() -> Iterator[None]:
    yield


class Function:
    """`forward` gives the value, and `symbolic` the one ONNX node that stands for it."""

    @classmethod
    def apply(cls: Any, *arguments: Any) -> Tensor:
        value = cls.forward(
            None, *(Tensor(x.value) if isinstance(x, Tensor) else x for x in arguments)
        )

        def op(operator: str, *inputs: Tensor, **typed: Any) -> Tensor:
            attributes = {name.rpartition("_")[0]: x for name, x in typed.items()}
            return recorded(operator, inputs, value.value, **attributes)

        return cls.symbolic(SimpleNamespace(op=op), *arguments)


def export(
    module: modules.Module,
    example: Sequence[Tensor],
    file: IO[bytes],
    *,
    input_names: Sequence[str],
    output_names: Sequence[str],
    opset_version: int,
    dynamo: bool,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
) -> None:
    """As `torch.onnx.export`. A free side holds only if the module never asks for its length."""

    def port(name: str, tensor: Tensor) -> Port:
        free = (dynamic_axes or {}).get(name, {})
        return tensor.dtype, [free.get(axis, side) for axis, side in enumerate(tensor.shape)]

    recording = Recording({name: x.value for name, x in module.state_dict().items()})
    inputs = [Tensor(x.value, recording, n) for x, n in zip(example, input_names, strict=True)]
    ports = {x.name: port(x.name, x) for x in inputs}
    results = module(*inputs)
    named = zip(output_names, [results] if isinstance(results, Tensor) else results, strict=True)
    outputs = {name: (x.name_in(recording), port(name, x)) for name, x in named}
    file.write(recording.model(ports, outputs, opset_version).SerializeToString())


def install() -> None:
    """From now on, `import torch` gives this process the stand-in."""
    torch = ModuleType("torch")
    vars(torch).update(
        {name: getattr(Tensor, name) for name in ("minimum", "rsqrt", "sin", "cos")},
        **{
            name: getattr(creation, name)
            for name in ("tensor", "arange", "linspace", "full_like", "ones_like")
        },
        **dict.fromkeys(("zeros", "empty", "rand", "randn"), creation.zeros),
        **{name: np.dtype(name) for name in ("uint8", "float16", "float64")},
        float32=FLOAT32,
        ones=creation.ones,
        Tensor=Tensor,
        from_numpy=Tensor,
        clone=Tensor.detach,
        dtype=np.dtype,
        device=str,
        channels_last=None,
        cat=cat,
        stack=stack,
        var_mean=var_mean,
        no_grad=_as_usual,
        inference_mode=_as_usual,
        nn=modules,
        special=SimpleNamespace(ndtri=ndtri),
        autograd=SimpleNamespace(Function=Function),
        onnx=SimpleNamespace(export=export),
    )
    vars(modules)["functional"] = functional
    parts = {"": torch, ".nn": modules, ".nn.functional": functional, ".overrides": creation}
    sys.modules.update({f"torch{name}": module for name, module in parts.items()})
