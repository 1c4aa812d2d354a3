"""torch's functions that make tensors."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from engines.tracing.tensor import FLOAT32, Tensor, listed


class TorchFunctionMode:
    """While one is entered, it is handed each call that allocates."""

    entered: ClassVar[list[Any]] = []

    def __enter__(self) -> None:
        self.entered.append(self)

    def __exit__(self, *_: object) -> None:
        self.entered.pop()


def _allocator(number: float) -> Callable[..., Tensor]:
    def allocate(*shape: Any, device: str = "cpu") -> Tensor:
        if not (entered := TorchFunctionMode.entered):
            return Tensor(np.broadcast_to(np.float32(number), listed(shape)))
        mode = entered.pop()  # or its own calls would come back to it
        try:
            return mode.__torch_function__(allocate, (), shape)
        finally:
            entered.append(mode)

    return allocate


zeros, ones = _allocator(0), _allocator(1)


def tensor(data: Any, dtype: np.dtype | None = None, device: str = "cpu") -> Tensor:
    """An array keeps its type, but Python's floats become FP32."""
    value = np.array(data, dtype)
    plain = dtype is None and not isinstance(data, np.ndarray) and value.dtype.kind == "f"
    return Tensor(value.astype(FLOAT32) if plain else value)


def arange(*bounds: Any, device: str = "cpu") -> Tensor:
    """In INT64, or in FP32 if any bound is a float."""
    return tensor(np.arange(*(int(x) if isinstance(x, Tensor) else x for x in bounds)).tolist())


def linspace(first: float, last: float, count: int, device: str = "cpu") -> Tensor:
    """In FP32."""
    return Tensor(np.linspace(first, last, count, dtype=FLOAT32))


def full_like(like: Tensor, number: float) -> Tensor:
    """A constant, even where `like` is recorded."""
    return Tensor(np.full_like(like.value, number))


def ones_like(like: Tensor) -> Tensor:
    """Likewise."""
    return full_like(like, 1)
