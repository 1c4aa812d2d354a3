"""Style files: one generator's weights and a vector for each of its styles, as safetensors."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from engines.errors import UsageError
from engines.files import MALFORMED, check_format_version, write_whole

FORMAT_VERSION = 2
SUFFIX = ".safetensors"
CHECKPOINT_SUFFIXES = (".pth", ".pt", ".tar", ".model", ".ckpt", ".onnx", ".bin", SUFFIX)
NO_PAINTING = ""  # the name of the one style in a file whose network still needs a style image
# The layers that read the picture and the noise are cheap, and their errors are amplified most.
MIN_LOWERED_CHANNELS = 8
LARGEST_STYLE_NUMBER = 1e6  # far above any trained vector's, and too small to overflow FP32
PAINTING_SIDES = range(8, 4097)

# For each convolution that may run in INT8: the lows, then the highs, of its input channels.
Ranges = dict[str, list[list[float]]]


@dataclass(frozen=True, eq=False)
class Network:
    """A generator as it is stored: enough to make it again, and to run it in INT8."""

    architecture: str
    settings: dict[str, Any]
    weights: dict[str, np.ndarray]
    int8_ranges: Ranges = field(default_factory=dict)
    painting_side: int = 0  # the short side at which it reads any style image, if it can

    @cached_property
    def weights_digest(self) -> str:
        """The same for styles that can be blended."""
        return hashlib.sha256(self.architecture.encode() + save(_stored(self))).hexdigest()

    @cached_property
    def digest(self) -> str:
        """The same for styles that one engine can paint."""
        described = json.dumps(
            [self.weights_digest, self.settings, self.int8_ranges], sort_keys=True
        )
        return hashlib.sha256(described.encode()).hexdigest()

    def covering(self, others: Sequence[Ranges]) -> "Network":
        """This network, with ranges wide enough for each of `others`."""
        if all(ranges == self.int8_ranges for ranges in others):
            return self
        widest = {}
        for layer in set.intersection(*map(set, others)):
            lows, highs = np.stack([ranges[layer] for ranges in others], 1)
            widest[layer] = [lows.min(0).tolist(), highs.max(0).tolist()]
        return replace(self, int8_ranges=widest)


@dataclass(frozen=True, eq=False)
class Style:
    """A network, and the [2, columns] vector that chooses one of its looks."""

    name: str
    family: str
    credit: str
    network: Network
    vector: np.ndarray
    files: tuple[Path, ...] = ()  # that it was read from, which no output may replace


def _stored(network: Network) -> dict[str, np.ndarray]:
    return {f"network.{name}": np.asarray(w, order="C") for name, w in network.weights.items()}


def write_styles(path: Path, styles: Sequence[Style]) -> None:
    """Save styles that share a network."""
    network = styles[0].network
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "family": styles[0].family,
        "credits": json.dumps({style.name: style.credit for style in styles}),
        "architecture": network.architecture,
        "settings": json.dumps(network.settings),
        "int8_ranges": json.dumps(network.int8_ranges),
        "painting_side": str(network.painting_side),
    }
    vectors = {f"vector.{style.name}": np.ascontiguousarray(style.vector) for style in styles}
    write_whole(path, save(_stored(network) | vectors, metadata))


def is_style_file(path: Path) -> bool:
    """Whole or not. Other projects' safetensors files are checkpoints."""
    try:
        with safe_open(path, "np") as file:
            return "format_version" in (file.metadata() or {})
    except SafetensorError:
        return path.suffix.lower() == SUFFIX


def _ranges_fit(network: Network) -> bool:
    def fits(layer: str, ranges: object) -> bool:
        bounds, weight = np.array(ranges, np.float64), network.weights[f"{layer}.weight"]
        return bounds.shape == (2, *weight.shape[1:2]) and float(abs(bounds).max()) < 1e30

    return all(fits(*item) for item in network.int8_ranges.items())


def _fault_of(styles: Sequence[Style]) -> str | None:
    """What is wrong with a file's styles, as far as can be told without making their network."""
    if not styles:
        return "it holds no style"
    network = styles[0].network
    if not all(np.isfinite(weight).all() for weight in network.weights.values()):
        return "its weights hold NaN or infinity"
    for style in styles:
        if style.vector.dtype != np.float32 or style.vector.shape != styles[0].vector.shape:
            return "its style vectors are not of one shape, in FP32"
        if not np.abs(style.vector).max() < LARGEST_STYLE_NUMBER:
            return "a style vector holds NaN or a huge number"
        if not isinstance(style.credit, str):
            return "a credit is not text"
    if not isinstance(network.settings, dict) or network.painting_side not in (0, *PAINTING_SIDES):
        return "its settings are not valid"
    return None if _ranges_fit(network) else "its INT8 ranges do not fit its layers"


def read_styles(path: Path) -> list[Style]:
    """All the styles of a file of any format version. A damaged file is refused."""
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            check_format_version(path, metadata, FORMAT_VERSION)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        if metadata["format_version"] == "1":  # one style, named by its file
            metadata["credits"] = json.dumps({path.stem: metadata["credit"]})
            tensors[f"vector.{path.stem}"] = tensors.pop("vector")
        credits = json.loads(metadata["credits"])
        vectors = {name: tensors.pop(f"vector.{name}") for name in credits}
        network = Network(
            metadata["architecture"],
            json.loads(metadata["settings"]),
            {name.removeprefix("network."): tensor for name, tensor in tensors.items()},
            json.loads(metadata["int8_ranges"]),
            int(metadata.get("painting_side", 0)),
        )
        family = metadata["family"]
        styles = [Style(n, family, credits[n], network, vectors[n], (path,)) for n in credits]
        if fault := _fault_of(styles):
            raise UsageError(f"{path} is damaged: {fault}")
        return styles
    except UsageError:
        raise
    except (SafetensorError, *MALFORMED) as error:
        raise UsageError(f"{path} is not a style file, or is damaged") from error
