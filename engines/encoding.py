"""From a painting to a style, for the networks that take any. With a warm cache, needs no torch."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
from PIL import Image, ImageOps

from engines.cache import Entry, entry_path, read_entry, write_entry
from engines.runtimes.openvino_cpu import import_openvino
from engines.style import Network, Style

LONGEST_SHAPE = 8  # of a scroll or a panorama, only so many times its height is read


def _exported(style: Style) -> bytes:
    path = entry_path(style.network.weights_digest, suffix=".encoder")
    if (entry := read_entry(path)) is None:
        from engines.export import export_encoder

        write_entry(path, entry := Entry(export_encoder(style).SerializeToString(), {}))
    return entry.built


_Encode = Callable[[np.ndarray], np.ndarray]


@lru_cache(maxsize=2)
def _encoder(network: Network, shape: tuple[int, ...]) -> _Encode:
    core = import_openvino().Core()
    model = core.read_model(_exported(Style("", "", "", network, np.zeros(shape, np.float32))))
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda painting: compiled.create_infer_request().infer([painting])[0][0]


def prepare_encoder(style: Style) -> _Encode:
    return _encoder(style.network, style.vector.shape)


def style_of(painting: Image.Image, name: str, base: Style) -> Style:
    """`base` is any style of the network that is to paint it."""
    side = base.network.painting_side
    sides = (min(length / min(painting.size), LONGEST_SHAPE) * side for length in painting.size)
    width, height = map(round, sides)
    pixels = np.asarray(ImageOps.fit(painting, (width, height), Image.Resampling.LANCZOS))
    vector = prepare_encoder(base)(pixels.transpose(2, 0, 1)[None] / np.float32(255))
    return replace(base, name=name, credit="", vector=vector)
