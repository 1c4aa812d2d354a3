"""Checkpoints from before torch 1.6, which torch itself now opens only by running their code.

Such a file is five pickles (a magic number, a version, facts about the machine, the content, and a
list of keys) and then, for each key, the length and the numbers of a storage.
"""

import pickle
import struct
from collections import OrderedDict
from io import BytesIO
from typing import Any

import torch
from torch import Tensor

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
STORAGES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class HoldsCodeError(pickle.UnpicklingError):
    """The pickle names something that is no part of a tensor or a table."""


class _Unpickler(pickle.Unpickler):
    """It can build only tables and tensors. Without `storages`, each tensor is None."""

    def __init__(self, file: BytesIO, storages: dict[str, Tensor] | None = None) -> None:
        super().__init__(file, encoding="utf-8")
        self._storages, self.dtypes = storages, dict[str, torch.dtype]()

    def find_class(self, module: str, name: str) -> Any:
        def tensor(storage: Tensor | None, offset: int, size: Any, stride: Any, *_: Any) -> Any:
            if storage is None:
                return None
            return storage.as_strided(size, stride, storage.storage_offset() + offset)

        if module in ("torch", "torch.cuda") and name in STORAGES:
            return STORAGES[name]
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return tensor
            case "torch._utils", "_rebuild_parameter":
                return lambda values, *_: values
        raise HoldsCodeError(f"{module}.{name}")

    def persistent_load(self, saved: Any) -> Tensor | None:
        _, dtype, key, _, _, view = saved
        self.dtypes[key] = dtype
        return None if self._storages is None else self._storages[key][view[1] if view else 0 :]


def read_legacy(content: bytes) -> object:
    """What `torch.save` was given."""
    file = BytesIO(content)
    if _Unpickler(file).load() != MAGIC_NUMBER:
        raise pickle.UnpicklingError("it is not a checkpoint")
    for _ in range(2):
        _Unpickler(file).load()
    # The numbers come after the content, which is therefore read twice.
    start, survey, storages = file.tell(), _Unpickler(file), {}
    survey.load()
    for key in _Unpickler(file).load():
        dtype = survey.dtypes[key]
        size = struct.unpack("<Q", file.read(8))[0] * dtype.itemsize
        if len(raw := bytearray(file.read(size))) < size:
            raise EOFError
        storages[key] = torch.frombuffer(raw, dtype=dtype) if raw else torch.empty(0, dtype=dtype)
    file.seek(start)
    return _Unpickler(file, storages).load()
