"""VGG's features, the measure of texture in the style losses."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from calibration.hardware import fast_dtype
from calibration.pretrained.hub import download_weights
from engines.errors import StreamerError, UsageError
from engines.networks.published.vgg_coders import VGG16, VGG19, WIDTHS, VggEncoder

REPOSITORIES = {VGG16: "timm/vgg16.tv_in1k", VGG19: "timm/vgg19.tv_in1k"}
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RAREST = 0.1  # of the mean power: a channel that seldom fires is not magnified beyond this
TRAINING_STAGES = 4  # the real-time styles' losses go no deeper


def layer_numbers(depths: Sequence[int]) -> list[range]:
    """torchvision's, for each stage. A rectifier and a pooling count as layers too."""
    ends = accumulate(2 * depth + 1 for depth in depths)
    return [range(end - 2 * depth - 1, end - 1, 2) for end, depth in zip(ends, depths, strict=True)]


@cache
def has_vgg19() -> bool:
    """Whether its weights can be had. Finding out downloads them."""
    try:
        return bool(download_weights(REPOSITORIES[VGG19]))
    except StreamerError:
        return False


def read_vgg_weights(
    path: Path | None = None, vgg19: bool = False, stages: int = 5
) -> dict[str, Tensor]:
    """The convolutions, from a file or else from Hugging Face. A file may lack the last stage."""
    depths = VGG19 if vgg19 else VGG16
    path = path or download_weights(REPOSITORIES[depths])
    names = [
        [f"features.{n}.{kind}" for n in stage for kind in ("weight", "bias")]
        for stage in layer_numbers(depths)[:stages]
    ]
    with safe_open(path, "pt") as file:
        held = set(file.keys())
        if missing := set(chain(*names[:TRAINING_STAGES])) - held:
            raise UsageError(f"{path} lacks VGG's {min(missing)}: if it is from a pack, pack again")
        return {name: file.get_tensor(name) for name in chain(*names) if name in held}


def random_vgg_weights(vgg19: bool = False, widths: Sequence[int] = WIDTHS) -> dict[str, Tensor]:
    """For timings and tests, which need no download."""
    weights, inputs, random = {}, 3, torch.Generator().manual_seed(0)
    for numbers, width in zip(layer_numbers(VGG19 if vgg19 else VGG16), widths, strict=False):
        for number in numbers:
            filters = torch.randn(width, inputs, 3, 3, generator=random) / (4.5 * inputs) ** 0.5
            weights[f"features.{number}.weight"] = filters
            weights[f"features.{number}.bias"] = torch.zeros(inputs := width)
    return weights


class Vgg(nn.Module):
    """Gives the features of RGB in 0..1, by the names of their layers, such as relu3_1."""

    def __init__(self, weights: dict[str, Tensor], device: torch.device) -> None:
        super().__init__()
        depths = VGG19 if "features.16.weight" in weights else VGG16
        self.name, self.stages = "VGG19" if depths is VGG19 else "VGG16", nn.ModuleList()
        for numbers in layer_numbers(depths):
            if f"features.{numbers[0]}.weight" not in weights:
                break
            stage = nn.Sequential()
            for number in numbers:
                state = {kind: weights[f"features.{number}.{kind}"] for kind in ("weight", "bias")}
                outputs, inputs = state["weight"].shape[:2]
                conv = nn.Conv2d(inputs, outputs, 3, padding=1)
                conv.load_state_dict(state)
                stage.append(nn.Sequential(conv, nn.ReLU(inplace=True)))
            self.stages.append(stage)
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.deviation = nn.Buffer(torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1))
        self.requires_grad_(False)
        self.to(device, fast_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def lend_weights(self, encoder: VggEncoder, sample: Tensor) -> None:
        """So that a generator that is built on VGG can carry it in its style file.

        The papers' VGG is rescaled so that its channels are alike in size. So is this, on `sample`.
        """
        encoder.entry.weight.copy_(torch.diag(1 / self.deviation.flatten())[..., None, None])
        encoder.entry.get_parameter("bias").copy_(-(self.mean / self.deviation).flatten())
        ours, theirs = (
            [layer for layer in stages.modules() if isinstance(layer, nn.Conv2d)]
            for stages in (self.stages, encoder.stages)
        )
        if len(ours) < len(theirs):
            raise UsageError("this method needs VGG's fifth stage, which a pack lacks")
        features, before = list(self(sample, None).values()), torch.ones(3)
        for layer, copy, x in zip(ours, theirs, features, strict=False):
            power = x.float().square().mean((0, 2, 3)).cpu()
            size = (power + RAREST * power.mean() + 1e-8).sqrt()
            copy.weight.copy_(layer.weight.cpu() * (before / size[:, None])[..., None, None])
            copy.get_parameter("bias").copy_(layer.get_parameter("bias").cpu() / size)
            before = size

    def forward(self, rgb: Tensor, last: str | None) -> dict[str, Tensor]:
        x = (rgb - self.mean) / self.deviation
        x = x.to(self.mean.dtype, memory_format=torch.channels_last)
        features: dict[str, Tensor] = {}
        for major, stage in enumerate(self.stages, 1):
            for minor, layer in enumerate(stage.children(), 1):
                features[f"relu{major}_{minor}"] = x = layer(x)
                if last in features:
                    return features
            x = F.max_pool2d(x, 2)
        if last is None:
            return features
        raise UsageError(f"{self.name} has no {last} here: choose {', '.join(features)}")
