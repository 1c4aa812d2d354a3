"""A style image's palette as 30 numbers, and colouring a picture with them.

They are the style image's mean colour at eight lightnesses, and two directions in which its colours
stray from those. All are in logits. A painter then has only to say how light each pixel is, and how
far it strays, so a palette that it never saw comes out right.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.resample import size_of

KNOTS, STRAYS = 8, 2
PALETTE_WIDTH = 3 * (KNOTS + STRAYS) // 2  # columns of the style vector
REACH = 2.1  # of the knots, in deviations of lightness
SAMPLED_SIDE = 72
FAINT_COLOUR = 0.06  # a grey drawing's JPEG noise must not be magnified into colour


def logits_of(rgb: Tensor) -> Tensor:
    """The inverse sigmoid of RGB in 0..1, kept finite at black and white."""
    levels = 0.02 + 0.96 * rgb
    return (levels / (1 - levels)).log()


def whitened(logits: Tensor) -> Tensor:
    """Lightness and two chroma planes, uncorrelated and of unit variance."""
    red, green, blue = (logits - logits.mean((2, 3), keepdim=True)).split(1, 1)
    planes: list[Tensor] = []
    for plane in (0.3 * red + 0.6 * green + 0.1 * blue, red - blue, green - (red + blue) / 2):
        for earlier in planes:
            plane = plane - earlier * (plane * earlier).mean((2, 3), keepdim=True)
        planes.append(plane * (plane.square().mean((2, 3), keepdim=True) + FAINT_COLOUR**2).rsqrt())
    return torch.cat(planes, 1)


def _knot_shares(lightness: Tensor) -> Tensor:
    """How much each knot counts for each pixel, along a new second dimension."""
    place = (lightness.clamp(-REACH, REACH) + REACH) * ((KNOTS - 1) / (2 * REACH))
    knots = torch.arange(KNOTS, device=lightness.device).view(1, -1, 1)
    return (1 - (place - knots).abs()).relu()


def coloured(planes: Tensor, palette: Tensor) -> Tensor:
    """From a painter's whitened planes to the logits of RGB."""
    flat = planes.flatten(2)
    parts = torch.cat([_knot_shares(flat[:, :1]), flat[:, 1:]], 1)
    return (palette.reshape(-1, 3, KNOTS + STRAYS) @ parts).float().unflatten(2, size_of(planes))


class PaletteReader(nn.Module):
    """From a style image's logits, [N, 3, H, W], to its palette, [N, 2, PALETTE_WIDTH]."""

    def __init__(self) -> None:
        super().__init__()
        count = SAMPLED_SIDE**2
        normal = torch.special.ndtri((torch.arange(count) + 0.5) / count)
        shares = _knot_shares(normal[None, None])[0]  # for pixels in order of lightness
        self.shares = nn.Buffer(shares, persistent=False)
        self.means = nn.Buffer((shares / shares.sum(1, keepdim=True)).T, persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        pixels = F.interpolate(logits, (SAMPLED_SIDE, SAMPLED_SIDE)).flatten(2)
        lightness = 0.3 * pixels[:, :1] + 0.6 * pixels[:, 1:2] + 0.1 * pixels[:, 2:]
        order = lightness.topk(SAMPLED_SIDE**2, 2, largest=False).indices
        pixels = pixels.gather(2, torch.cat([order] * 3, 1))
        knots = (pixels @ self.means).float()
        strays = (pixels - knots @ self.shares).float()
        directions = strays @ whitened(strays[..., None])[:, 1:, :, 0].transpose(1, 2)
        return torch.cat([knots, directions.float() / SAMPLED_SIDE**2], 2).reshape(
            -1, 2, PALETTE_WIDTH
        )
