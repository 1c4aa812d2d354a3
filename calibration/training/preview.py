"""Pictures of what a network paints, for looking at while it trains."""

from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from calibration.data.crops import noise_for
from calibration.methods.method import painter
from calibration.training.trainer import Trainer
from engines.layout import MARGIN
from engines.networks.generator import Generator
from engines.tensors import to_batch, to_pictures

SIZE = 480, 360
COLUMNS, MAX_ROWS = 3, 6


@torch.no_grad()
def paint_pictures(
    network: Generator, vector: Tensor, photos: Mapping[str, np.ndarray]
) -> np.ndarray:
    """A few of the photographs, painted, side by side."""
    chosen = list(photos.values())[:: max(len(photos) // COLUMNS, 1)][:COLUMNS]
    fitted = [np.asarray(ImageOps.fit(Image.fromarray(photo), SIZE)) for photo in chosen]
    padded = F.pad(to_batch(fitted).to(vector.device) / 255, [MARGIN] * 4, "reflect")
    paint = painter(network, vector[None])
    painted = torch.cat([paint(photo, noise_for(photo)) for photo in padded.split(1)])
    painted = painted[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    return np.hstack(list(to_pictures(painted)))


@torch.no_grad()
def preview(trainer: Trainer) -> Image.Image:
    """A row for each style."""
    method, student = trainer.method, trainer.average.eval()
    vectors = [method.vector(student, style) for style in trainer.recipe.styles[:MAX_ROWS]]
    rows = [paint_pictures(student.network, v, method.shown()) for v in vectors]
    return Image.fromarray(np.vstack(rows))
