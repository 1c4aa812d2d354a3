"""Reading named tensors from a pickle, safetensors or ONNX file, without running its code."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from engines.errors import UsageError
from engines.styles.foreign.legacy import HoldsCodeError, read_legacy

Tensors = dict[str, Tensor]

ZIP = b"PK\x03\x04"
WRAPPERS = ("state_dict", "model_state_dict", "model", "generator", "params", "net")
PREFIXES = ("module.", "_orig_mod.")  # left by DataParallel and torch.compile


def _from_onnx(path: Path) -> Tensors:
    """Exporters rename the weights, so they are named here by the order of their layers."""
    import onnx

    graph = onnx.load(path, "protobuf", load_external_data=False).graph
    stored = {t.name: t for t in graph.initializer if t.data_location != t.EXTERNAL}
    if len(stored) < len(graph.initializer):
        raise UsageError(f"{path} keeps its weights in another file: export it as one")
    for node in graph.node:  # some exporters keep weights in nodes
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            stored[node.output[0]] = node.attribute[0].t
    tensors = {}
    for kind in ("Conv", "InstanceNormalization"):
        for number, node in enumerate(node for node in graph.node if node.op_type == kind):
            for role, name in zip(("weight", "bias"), node.input[1:], strict=False):
                if name in stored:
                    array = onnx.numpy_helper.to_array(stored[name])
                    tensors[f"onnx.{kind}.{number}.{role}"] = torch.tensor(array)
    return tensors


def _load(path: Path) -> object:
    if path.suffix.lower() == ".onnx":
        return _from_onnx(path)
    if path.suffix.lower() == ".safetensors":
        return load_file(path)
    with path.open("rb") as file:
        if file.read(len(ZIP)) != ZIP:
            return read_legacy(path.read_bytes())
    with warnings.catch_warnings(action="ignore"):
        return torch.load(path, "cpu", weights_only=True)


def read_tensors(path: Path) -> Tensors:
    """A checkpoint's tensors by name. A pickle that holds code is refused."""
    try:
        content = _load(path)
    except (UsageError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # each library has several kinds for a bad file
        holds_code = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
        if holds_code or isinstance(error, HoldsCodeError) or "TorchScript" in str(error):
            raise UsageError(
                f"{path} holds code, which is never run: save its state_dict"
            ) from error
        raise UsageError(f"{path} is not a checkpoint, or is damaged or cut short") from error
    while isinstance(content, Mapping):
        inner = [content[key] for key in WRAPPERS if isinstance(content.get(key), Mapping)]
        if not inner:
            break
        content = inner[0]
    tensors = {}
    for name, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(name, str) and isinstance(value, Tensor):
            for prefix in PREFIXES:
                name = name.removeprefix(prefix)
            tensors[name] = value.detach().float()
    return tensors
