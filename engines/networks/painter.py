"""The real-time generator: a small U-net with conditional instance normalisation (CIN).

Normalisation is confined to 1/4 and 1/8 size, where it is cheap. A `versatile` painter, which many
styles can share, also lets each style rescale the layers at 1/2 size and the colours, and decide
where the noise shows. If it also `recolours`, the style holds a whole palette.

A `local` painter uses no statistics of the whole frame, so a thing is stylized in the same way
whatever else is in view. It evens out contrast within a window, and its styles only rescale.

A `graded` one takes its statistics where the picture has detail, so plain ground does not change a
subject. It ends in colour grading, which spares skin, dark scenes and captions. If it is also
`outlined`, the grading draws the contours of small figures.
"""

from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.layout import Size
from engines.networks.generator import Generator, Normaliser, Shapes
from engines.networks.grading import GRADE_WIDTH, USUAL_SKIN, Grader, grade_for
from engines.networks.palette import PALETTE_WIDTH, PaletteReader, coloured
from engines.resample import local_mean, size_of
from engines.temporal.noise import NOISE_CHANNELS

CONTRAST_WINDOW = 9  # in cells of 8 pixels
MEAN_REMOVED = 0.6  # the rest tells the network how light the place is
CONTRAST_FLOOR = 0.15  # a variance; it bounds the gain on a bare wall
PLAIN_CONTRAST, PLAIN_EMPHASIS = 0.003, 0.012  # a deviation of green, and a weight
SKIN_CUE = 8  # scales the matte, so that its few weights learn as fast as the filters
SKIN_CALM = 0.7  # the share of the noise that is kept off skin, where its marks look like scars


def is_grading(weight_name: str) -> bool:
    """Whether only a graded painter has that weight."""
    return not {"grader", "skin_cue"}.isdisjoint(weight_name.split("."))


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def _halving_conv(inputs: int, outputs: int) -> nn.Conv2d:
    # An even kernel keeps the cells centred on those that doubling makes again.
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)


def _double_and_join(coarse: Tensor, skip: Tensor) -> Tensor:
    return torch.cat([F.interpolate(coarse, scale_factor=2.0), skip], 1)


def _contrast_normalised(features: Tensor) -> Tensor:
    """Local contrast normalisation of [N, C, H, W], with one gain for all the channels."""
    cells = F.avg_pool2d(features, 2).float()
    mean = local_mean(cells, CONTRAST_WINDOW)
    variance = local_mean((cells - mean).square().mean(1, keepdim=True), CONTRAST_WINDOW)
    gain = (variance + CONTRAST_FLOOR).rsqrt()
    mean, gain = (F.interpolate(x.to(features.dtype), scale_factor=2.0) for x in (mean, gain))
    return (features - MEAN_REMOVED * mean) * gain


def _emphasis(rgb: Tensor) -> Tensor:
    """[N, 1, H/8, W/8]: how much each place counts in the statistics. Plain ground hardly does.

    Otherwise a white wall would set the mean, and whatever stood before it would turn black.
    """
    green = local_mean(rgb[:, 1:2].float(), 1, cell=2)
    variance = (local_mean(green * green, 1, cell=4) - local_mean(green, 1, cell=4).square()).relu()
    detail = variance / (variance + PLAIN_CONTRAST**2)
    # A lone outline is half ground, so only detail among other detail counts.
    among = local_mean(detail, 3).square()
    return detail * among * among + PLAIN_EMPHASIS


def _tinted(colours: Tensor, saturation: Tensor, bias: Tensor) -> Tensor:
    """Scale the distance from grey of the logits of red, green and blue."""
    # As flat planes, because OpenVINO cannot vectorise three interleaved channels.
    red, green, blue = (planes := colours.flatten(2)).split(1, 1)
    grey = (red + green + blue) / 3
    tinted = grey + saturation[..., 0] * (planes - grey) + bias[..., 0]
    return tinted.unflatten(2, size_of(colours))


class Painter(Generator):
    """`width` is the number of channels at 1/8 size, where it has `blocks` residual blocks."""

    # Bounds the gain on a blank or black frame, where there is only sensor noise to amplify.
    variance_floor = 1e-3
    bounded = True

    def __init__(
        self,
        width: int = 80,
        blocks: int = 4,
        versatile: bool = False,
        recolours: bool = False,
        local: bool = False,
        graded: bool = False,
        outlined: bool = False,
    ) -> None:
        super().__init__()
        self.settings = {
            "width": width,
            "blocks": blocks,
            "versatile": versatile,
            "recolours": recolours,
        }
        options = {"local": local, "graded": graded, "outlined": outlined}
        self.settings |= {name: True for name, on in options.items() if on}
        if outlined and not graded:
            raise TypeError("only a graded painter can be outlined")
        if graded and not versatile:
            raise TypeError("only a versatile painter can be graded")
        self._local, self._graded, self.takes_two_styles = local, graded, graded
        self._versatile, self._recolours = versatile, recolours and versatile
        self.stem = _halving_conv(3, 16)
        self.down_quarter = _halving_conv(16, 32)
        # Style files know the noise's layers as `grain`.
        self.grain = _conv(NOISE_CHANNELS, 16)
        self.down_eighth = _halving_conv(48, width)
        self.block_entries = nn.ModuleList(_conv(width, width) for _ in range(blocks))
        self.block_exits = nn.ModuleList(_conv(width, width) for _ in range(blocks))
        self.narrow = _conv(width, 48, kernel=1)
        self.up_quarter = _conv(96, 48)
        self.strokes = _conv(48, 32)
        self.up_half = _conv(48, 32)
        self.head = _conv(32, 12)
        self.norm_widths = [32, width, *[width] * blocks, 48, 48, 32]
        if versatile:
            self.grain_gate = _conv(32, 16)
            self.norm_widths = [32, 16, *self.norm_widths[1:], 16, 32, 3]
            self.norm_widths += [PALETTE_WIDTH] * recolours
        if graded:
            self.grader, self.skin_cue = Grader(outlined), nn.Parameter(torch.zeros(32, 1, 1))
            self.norm_widths += [GRADE_WIDTH]
        with torch.no_grad():
            for layer in (self.stem, self.down_quarter, self.up_half):
                nn.init.kaiming_normal_(layer.weight)
            # Equal sub-pixel filters start without a checkerboard.
            for parameter in self.head.parameters():
                parameter.copy_(parameter[::4].repeat_interleave(4, 0))

    def neutral_style(self) -> Tensor:
        style = super().neutral_style()
        ending = [PaletteReader()(torch.randn(1, 3, 64, 64))[0]] if self._recolours else []
        ending += [grade_for(USUAL_SKIN)] * self._graded
        return torch.cat([style[:, : self.stroke_columns], *ending], 1)

    @property
    def stroke_columns(self) -> int:
        """How many of a style's columns come before its palette and its grade."""
        return sum(self.norm_widths) - PALETTE_WIDTH * self._recolours - GRADE_WIDTH * self._graded

    def state_shapes(self, size: Size) -> Shapes:
        return {} if self._local and not self._recolours else super().state_shapes(size)

    def normalised_layers(self) -> list[tuple[nn.Module, slice]]:
        """The convolutions that instance normalisation follows, with their style columns."""
        ends = list(accumulate(self.norm_widths))
        columns = [slice(end - n, end) for end, n in zip(ends, self.norm_widths, strict=True)]
        if self._versatile:
            del columns[1]  # the noise's gate
        rising = self.narrow, self.up_quarter, self.strokes
        layers = self.down_quarter, self.down_eighth, *self.block_entries, *rising
        return list(zip(layers, columns, strict=False))

    def _logits(self, rgb: Tensor, noise: Tensor, skin: Tensor | None, norm: Normaliser) -> Tensor:
        half = self.stem(rgb * 2 - 1).relu()
        scene, styled = self.down_quarter(half), norm.rescale if self._local else norm
        scene = styled(_contrast_normalised(scene) if self._local else scene)
        norm.part_regions()  # only now do the features depend on the style
        if skin is not None:
            scene, noise = scene + (SKIN_CUE * self.skin_cue) * skin, noise * (1 - SKIN_CALM * skin)
        scene, noise = scene.relu(), self.grain(noise).relu()
        if self._versatile:
            noise = noise * norm.rescale(self.grain_gate(scene)).sigmoid() * 2
        quarter = torch.cat([scene, noise], 1)
        body = styled(self.down_eighth(quarter)).relu()
        for entry, exit_ in zip(self.block_entries, self.block_exits, strict=True):
            body = body + exit_(styled(entry(body)).relu())
        rising = _double_and_join(styled(self.narrow(body)).relu(), quarter)
        rising = styled(self.strokes(styled(self.up_quarter(rising)).relu())).relu()
        if not self._versatile:
            colours = self.head(self.up_half(_double_and_join(rising, half)).relu()).float()
            return F.pixel_shuffle(colours, 2)
        rising = self.up_half(_double_and_join(rising, norm.rescale(half).relu()))
        colours = F.pixel_shuffle(self.head(norm.rescale(rising).relu()).float(), 2)
        if self._recolours:
            # Normalised first, or training wins steadiness by fading the style image's colours.
            colours = norm(colours)
            logits = coloured(colours, torch.stack(norm.gain_and_bias(colours.dtype), 1))
        else:
            logits = _tinted(colours, *norm.gain_and_bias(colours.dtype))
        return norm.spread(logits, colours)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        if not self._graded:
            return self._logits(rgb, noise, None, norm).sigmoid()
        keys, norm.emphasis = self.grader.key(rgb), _emphasis(rgb)
        logits = self._logits(rgb, noise, keys.skin.to(noise.dtype), norm)
        grade = tuple(norm.spread(x, keys.skin) for x in norm.gain_and_bias(logits.dtype))
        return self.grader(logits, rgb, keys, grade)
