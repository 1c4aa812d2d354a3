"""From a painting to a style, for the networks that take any."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from engines.small_models import Model, small_model
from engines.style import Style

if TYPE_CHECKING:
    import onnx

LONGEST_SHAPE = 8  # of a scroll or a panorama, only so many times its height is read


def encoder_of(style: Style) -> Model:
    def export() -> "onnx.ModelProto":
        from engines.export import export_encoder

        return export_encoder(style)

    return small_model(style.network.weights_digest, export)


def style_of(painting: Image.Image, name: str, base: Style) -> Style:
    """`base` is any style of the network that is to paint it."""
    side = base.network.painting_side
    sides = (min(length / min(painting.size), LONGEST_SHAPE) * side for length in painting.size)
    width, height = map(round, sides)
    pixels = np.asarray(ImageOps.fit(painting, (width, height), Image.Resampling.LANCZOS))
    return replace(base, name=name, credit="", vector=encoder_of(base)(pixels))
