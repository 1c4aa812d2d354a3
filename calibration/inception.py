"""Inception v3's pooled features, on which FID is measured."""

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.utils.fusion import fuse_conv_bn_weights

from calibration.hardware import fast_dtype
from calibration.hub import download_weights

REPOSITORY = "timm/inception_v3.tv_in1k"
SIDE = 299
_STEM = ("1a_3x3", "2a_3x3", "2b_3x3", "pool", "3b_1x1", "4a_3x3", "pool")
_BLOCKS = ("5b", "5c", "5d", "6a", "6b", "6c", "6d", "6e", "7a", "7b", "7c")
_HALVING_BLOCKS = ("6a", "7a")
_BRANCHES = ("1x1", "5x5", "3x3", "3x3dbl", "7x7", "7x7dbl", "7x7x3")  # as they are joined


class Inception:
    """The layers are found by their names in the weights file."""

    def __init__(self, device: torch.device) -> None:
        stored = load_file(download_weights(REPOSITORY))
        self._device, self._dtype = device, fast_dtype(device)
        self._layers: dict[str, list[Tensor]] = {}
        for name in sorted(key[: -len(".conv.weight")] for key in stored if ".conv." in key):
            parts = ("running_mean", "running_var", "weight", "bias")
            mean, variance, gain, bias = (stored[f"{name}.bn.{part}"] for part in parts)
            kernel = stored[f"{name}.conv.weight"]
            fused = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-3, gain, bias)
            self._layers[name] = [part.detach().to(device, self._dtype) for part in fused]

    def _layer(self, name: str, x: Tensor, stride: int = 1, padded: bool = True) -> Tensor:
        kernel, bias = self._layers[name]
        padding = [side // 2 * padded for side in kernel.shape[2:]]
        return F.conv2d(x, kernel, bias, stride, padding).relu_()

    def _branch(self, names: list[str], x: Tensor, halving: bool) -> Tensor:
        forks = [name for name in names if name.endswith(("a", "b"))]
        for name in names[: len(names) - len(forks)]:
            last = halving and name == names[-1]
            x = self._layer(name, x, 2 if last else 1, padded=not last)
        return torch.cat([self._layer(name, x) for name in forks], 1) if forks else x

    def _block(self, block: str, x: Tensor) -> Tensor:
        halving, results = block in _HALVING_BLOCKS, []
        for branch in _BRANCHES:
            prefix = f"Mixed_{block}.branch{branch}"
            if names := [name for name in self._layers if f"{name}_".startswith(f"{prefix}_")]:
                results.append(self._branch(names, x, halving))
        if halving:
            results.append(F.max_pool2d(x, 3, 2))
        else:
            results.append(self._layer(f"Mixed_{block}.branch_pool", F.avg_pool2d(x, 3, 1, 1)))
        return torch.cat(results, 1)

    @torch.no_grad()
    def __call__(self, rgb: Tensor) -> Tensor:
        """2,048 numbers for each picture, given as RGB in 0..1 at any size."""
        x = F.interpolate(rgb.to(self._device), (SIDE, SIDE), mode="bilinear", antialias=True)
        x = (x * 2 - 1).to(self._dtype, memory_format=torch.channels_last)
        for name in _STEM:
            if name == "pool":
                x = F.max_pool2d(x, 3, 2)
            else:
                x = self._layer(f"Conv2d_{name}", x, 2 if name == _STEM[0] else 1, name == "2b_3x3")
        for block in _BLOCKS:
            x = self._block(block, x)
        return x.float().mean((2, 3)).cpu()
