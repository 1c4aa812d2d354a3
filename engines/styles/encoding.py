"""From a style image to a style, for the networks that take any."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from engines.architectures import COMPILED_ENCODERS
from engines.compile.small_models import Model, small_model
from engines.styles.file import Style

if TYPE_CHECKING:
    import onnx

LONGEST_SHAPE = 8  # of a scroll or a panorama, only so many times its height is read


def _on_torch(style: Style) -> Model:
    from engines.networks import load_network
    from engines.tensors import to_batch

    network = load_network(style)
    return lambda rgb: network.encode(to_batch([rgb]) / 255)[0].numpy()  # type: ignore[operator]


def _exported(style: Style) -> "onnx.ModelProto":
    from engines.compile.export import export_encoder

    return export_encoder(style)


def encoder_of(style: Style) -> Model:
    """What turns a style image, [H, W, 3] bytes, into a vector for this style's network."""
    if style.network.architecture not in COMPILED_ENCODERS:
        return _on_torch(style)
    return small_model(style, _exported)


def as_read(painting: Image.Image, short_side: int) -> np.ndarray:
    """A style image as an encoder reads it: [H, W, 3] bytes, with this short side."""
    shape = (min(length / min(painting.size), LONGEST_SHAPE) for length in painting.size)
    width, height = (round(length * short_side) for length in shape)
    return np.asarray(ImageOps.fit(painting, (width, height), Image.Resampling.LANCZOS))


def style_of(painting: Image.Image, name: str, base: Style) -> Style:
    """`base` is any style of the network that is to paint it."""
    vector = encoder_of(base)(as_read(painting, base.network.painting_side))
    return replace(base, name=name, credit="", vector=vector)
