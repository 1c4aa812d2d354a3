"""Each known checkpoint's keys, and where they go in our generators."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engines.networks import make_generator
from engines.networks.generator import Generator
from engines.styles.foreign.tensors import Tensors

Parts = Mapping[str, Tensors]
Converted = tuple[str, Generator, Tensor]  # an architecture, its network and a style vector


@dataclass(frozen=True)
class Format:
    """One project's checkpoints: how their parts are recognised, and how they are converted."""

    name: str
    family: str
    parts: dict[str, str]  # a word for each of its files, and a key that only that file has
    convert: Callable[[Parts], Converted]


def _layers(tensors: Tensors, dimensions: int) -> list[str]:
    """Convolutions, of 4 dimensions, or normalisations, of 1, by the numbers in their names."""

    def order(name: str) -> list[str]:
        return [part.zfill(4) if part.isdigit() else part for part in re.split(r"(\d+)", name)]

    weights = (n for n, t in tensors.items() if n.endswith(".weight") and t.ndim == dimensions)
    return sorted((name.removesuffix(".weight") for name in weights), key=order)


@torch.no_grad()
def _fill(parts: Iterable[nn.Module], tensors: Tensors, names: Sequence[str]) -> None:
    kinds = nn.Conv2d, nn.ConvTranspose2d
    layers = [layer for part in parts for layer in part.modules() if isinstance(layer, kinds)]
    for layer, name in zip(layers, names, strict=True):
        bias = tensors.get(f"{name}.bias", torch.zeros(layer.out_channels))
        layer.load_state_dict({"weight": tensors[f"{name}.weight"], "bias": bias})


def _vector(network: Generator, tensors: Tensors, names: Sequence[str]) -> Tensor:
    """Running statistics are left behind: these networks were trained without using them."""
    rows = (torch.cat([tensors[f"{name}.{kind}"] for name in names]) for kind in ("weight", "bias"))
    return torch.stack(list(rows)).view_as(network.neutral_style())


def _johnson(tensors: Tensors, convs: list[str], norms: list[str]) -> Converted:
    first, last = f"{convs[0]}.weight", f"{convs[-1]}."
    network = make_generator(
        "johnson", {"width": len(tensors[first]), "blocks": len(convs) // 2 - 3}
    )
    # Their pixels run to 255.
    scaled = {name: t / 255 if name.startswith(last) else t for name, t in tensors.items()}
    _fill([network], scaled | {first: tensors[first] * 255}, convs)
    return "johnson", network, _vector(network, tensors, norms)


def _fast_neural_style(parts: Parts) -> Converted:
    [tensors] = parts.values()
    convs, norms = _layers(tensors, 4), _layers(tensors, 1)
    convs = [
        name for start in ("conv", "res", "deconv") for name in convs if name.startswith(start)
    ]
    return _johnson(tensors, convs, norms[:3] + norms[5:] + norms[3:5])  # in4 and in5 come last


def _onnx_zoo(parts: Parts) -> Converted:
    [tensors] = parts.values()
    return _johnson(tensors, _layers(tensors, 4), _layers(tensors, 1))


def _cyclegan(parts: Parts) -> Converted:
    [tensors] = parts.values()
    if _layers(tensors, 1):
        raise ValueError("trained with batch normalisation")
    convs = _layers(tensors, 4)
    settings = {"width": len(tensors["model.1.weight"]), "blocks": len(convs) // 2 - 3}
    _fill([network := make_generator("resnet", settings)], tensors, convs)
    return "resnet", network, network.neutral_style()


def _animegan(parts: Parts) -> Converted:
    [tensors] = parts.values()
    _fill([network := make_generator("animegan", {})], tensors, _layers(tensors, 4))
    return "animegan", network, _vector(network, tensors, _layers(tensors, 1))


def _adain(parts: Parts) -> Converted:
    network = make_generator("vgg-adain", {"vgg19": True})
    _fill([network.get_submodule("vgg")], parts["vgg"], _layers(parts["vgg"], 4)[:10])
    _fill([network.get_submodule("decoder")], parts["decoder"], _layers(parts["decoder"], 4))
    return "vgg-adain", network, network.neutral_style()


def _microast(parts: Parts) -> Converted:
    network = make_generator("microast", {})
    decoder = [network.get_submodule(name) for name in ("blocks", "up", "head")]
    _fill(decoder, parts["decoder"], _layers(parts["decoder"], 4))
    for encoder in ("content", "style"):
        _fill([network.get_submodule(encoder)], parts[encoder], _layers(parts[encoder], 4))
    signals = [f"{kind}{level}.0.conv_layer" for level in (1, 2) for kind in ("weight", "bias")]
    _fill([network.get_submodule("modulators")], parts["modulator"], signals)
    return "microast", network, network.neutral_style()


_MICROAST_PARTS = {
    "content": "enc1.0.conv_layer.weight",
    "style": "enc1.0.conv_layer.weight",
    "modulator": "weight1.0.conv_layer.weight",
    "decoder": "dec1.conv1.conv_layer.weight",
}
FORMATS = (
    Format("fast_neural_style", "johnson", {"": "res1.conv1.conv2d.weight"}, _fast_neural_style),
    Format("the ONNX model zoo", "johnson", {"": "onnx.InstanceNormalization.14.bias"}, _onnx_zoo),
    Format("pytorch-AdaIN", "adain", {"vgg": "29.weight", "decoder": "28.weight"}, _adain),
    Format("CycleGAN", "cyclegan", {"": "model.10.conv_block.1.weight"}, _cyclegan),
    Format("AnimeGANv2", "animegan", {"": "block_a.0.1.weight"}, _animegan),
    Format("MicroAST", "adain", _MICROAST_PARTS, _microast),
)
