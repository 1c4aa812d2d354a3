"""VGG16's features, the measure of texture in the style losses."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from calibration.hardware import fast_dtype
from calibration.hub import download_weights
from engines.errors import UsageError
from engines.networks.vgg_coders import VggEncoder

REPOSITORY = "timm/vgg16.tv_in1k"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21))  # torchvision's layer numbers


def read_vgg_weights(path: Path | None = None) -> dict[str, Tensor]:
    """The layers we use, from a file or else from Hugging Face."""
    path = path or download_weights(REPOSITORY)
    names = [f"features.{n}.{kind}" for s in STAGES for n in s for kind in ("weight", "bias")]
    with safe_open(path, "pt") as file:
        if missing := set(names) - set(file.keys()):
            raise UsageError(
                f"{path} lacks VGG16's {min(missing)}: if it is from a pack, pack again"
            )
        return {name: file.get_tensor(name) for name in names}


class Vgg16(nn.Module):
    """Gives the features of RGB in 0..1, by the names of their layers, such as relu3_1."""

    def __init__(self, weights: dict[str, Tensor], device: torch.device) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for numbers in STAGES:
            stage = nn.Sequential()
            for number in numbers:
                state = {kind: weights[f"features.{number}.{kind}"] for kind in ("weight", "bias")}
                outputs, inputs = state["weight"].shape[:2]
                conv = nn.Conv2d(inputs, outputs, 3, padding=1)
                conv.load_state_dict(state)
                stage.append(nn.Sequential(conv, nn.ReLU(inplace=True)))
            self.stages.append(stage)
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.deviation = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        self.requires_grad_(False)
        self.to(device, fast_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def lend_weights(self, encoder: VggEncoder) -> None:
        """So that a generator that is built on VGG can carry it in its style file."""
        encoder.entry.weight.copy_(torch.diag(1 / self.deviation.flatten())[..., None, None])
        encoder.entry.get_parameter("bias").copy_(-(self.mean / self.deviation).flatten())
        ours, theirs = (
            [layer for layer in stages.modules() if isinstance(layer, nn.Conv2d)]
            for stages in (self.stages, encoder.stages)
        )
        for layer, copy in zip(ours, theirs, strict=False):
            copy.load_state_dict(layer.state_dict())

    def forward(self, rgb: Tensor, last: str) -> dict[str, Tensor]:
        x = (rgb - self.mean) / self.deviation
        x = x.to(self.mean.dtype, memory_format=torch.channels_last)
        features: dict[str, Tensor] = {}
        for major, stage in enumerate(self.stages, 1):
            for minor, layer in enumerate(stage.children(), 1):
                features[f"relu{major}_{minor}"] = x = layer(x)
                if last in features:
                    return features
            x = F.max_pool2d(x, 2)
        raise UsageError(f"VGG16 has no {last} here: choose {', '.join(features)}")
