"""DINOv2-small (Oquab et al., 2023), whose patch features say what a picture shows."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from calibration.hardware import constant, fast_dtype
from calibration.pretrained.hub import download_weights
from calibration.pretrained.vgg import IMAGENET_DEVIATION, IMAGENET_MEAN
from engines.errors import UsageError

REPOSITORY = "facebook/dinov2-small"
PATCH, HEAD_WIDTH = 14, 64
POSITIONS = "embeddings.position_embeddings"


def read_dino_weights(path: Path | None = None) -> dict[str, Tensor]:
    """From a file, or else from Hugging Face."""
    weights = load_file(path or download_weights(REPOSITORY))
    if POSITIONS not in weights:
        raise UsageError(f"{path} does not hold the weights of {REPOSITORY}")
    return weights


class Dino:
    """The frozen vision transformer, run straight from its published tensors."""

    def __init__(self, weights: dict[str, Tensor], device: torch.device) -> None:
        self.device, self._dtype = device, fast_dtype(device)
        self._weights = {name: w.to(device, self._dtype) for name, w in weights.items()}
        self._depth = sum(name.endswith("norm1.weight") for name in weights)
        self._positions: dict[torch.Size, Tensor] = {}

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _normalised(self, tokens: Tensor, name: str) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[2:], *self._layer(name), eps=1e-6)

    def _position_embedding(self, grid: torch.Size) -> Tensor:
        """[1, 1 + rows × columns, C]: the learned square grid, resized to this one."""
        if grid not in self._positions:
            first, patches = self._weights[POSITIONS].float().tensor_split([1], 1)
            side = round(patches.shape[1] ** 0.5)
            resized = F.interpolate(patches.mT.unflatten(2, (side, side)), grid, mode="bicubic")
            self._positions[grid] = torch.cat([first, resized.flatten(2).mT], 1).to(self._dtype)
        return self._positions[grid]

    def _embedded(self, rgb: Tensor) -> Tensor:
        mean, deviation = (
            constant(values, rgb.device).view(3, 1, 1)
            for values in (IMAGENET_MEAN, IMAGENET_DEVIATION)
        )
        pixels = ((rgb - mean) / deviation).to(self._dtype)
        # A matrix product, whose gradient is much faster than a strided convolution's.
        cells = pixels.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).movedim(1, 3).flatten(3)
        filters, bias = self._layer("embeddings.patch_embeddings.projection")
        patches = F.linear(cells.flatten(1, 2), filters.flatten(1), bias)
        first = self._weights["embeddings.cls_token"].expand(len(rgb), -1, -1)
        return torch.cat([first, patches], 1) + self._position_embedding(cells.shape[1:3])

    def _block(self, tokens: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """The next tokens, and the attention [N, heads, T, T] that mixed them."""
        normalised = self._normalised(tokens, f"{name}.norm1")
        query, key, value = (
            F.linear(normalised, *self._layer(f"{name}.attention.attention.{part}"))
            .unflatten(2, (-1, HEAD_WIDTH))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attention = (query * HEAD_WIDTH**-0.5 @ key.mT).softmax(3)
        update = (attention @ value).transpose(1, 2).flatten(2)
        update = F.linear(update, *self._layer(f"{name}.attention.output.dense"))
        tokens = tokens.addcmul(update, self._weights[f"{name}.layer_scale1.lambda1"])
        update = self._normalised(tokens, f"{name}.norm2")
        update = F.gelu(F.linear(update, *self._layer(f"{name}.mlp.fc1")))
        update = F.linear(update, *self._layer(f"{name}.mlp.fc2"))
        return tokens.addcmul(update, self._weights[f"{name}.layer_scale2.lambda1"]), attention

    def __call__(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """Describe [N, 3, H, W] in 0..1, whose sides are multiples of `PATCH`.

        Returns each patch's feature [N, P, C], and its share [N, P] of the class token's
        attention in the last layer, which is high on the subject.
        """
        tokens = self._embedded(rgb)
        for number in range(self._depth):
            tokens, attention = self._block(tokens, f"encoder.layer.{number}")
        shares = F.normalize(attention[:, :, 0, 1:].float(), p=1, dim=2).mean(1)
        return self._normalised(tokens, "layernorm")[:, 1:].float(), shares
