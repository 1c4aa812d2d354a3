"""VGG16's features, the measure of texture in the style losses."""

import os
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from calibration.hardware import fast_dtype

REPOSITORY = "timm/vgg16.tv_in1k"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17,))  # torchvision's layer numbers, up to relu4_1


def read_vgg_weights(path: Path | None = None) -> dict[str, Tensor]:
    """The layers we use, from a file or else from Hugging Face."""
    if path is None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read on import
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(REPOSITORY, "model.safetensors"))
    names = [f"features.{n}.{kind}" for s in STAGES for n in s for kind in ("weight", "bias")]
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name) for name in names}


class Vgg16(nn.Module):
    """Gives relu1_1, relu2_1, relu3_1 and relu4_1 for RGB in 0..1."""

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

    def forward(self, rgb: Tensor, depth: int = len(STAGES)) -> list[Tensor]:
        x = (rgb - self.mean) / self.deviation
        x = x.to(self.mean.dtype, memory_format=torch.channels_last)
        features: list[Tensor] = []
        for stage in self.stages:
            first, *rest = stage.children()
            x = first(x)
            features.append(x)
            if len(features) == depth:
                break
            for layer in rest:
                x = layer(x)
            x = F.max_pool2d(x, 2)
        return features
