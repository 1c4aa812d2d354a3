"""The frame graph: all that happens to a frame's pixels, written once for every engine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.grain import GRAIN_CELL
from engines.layout import BARE, MARGIN, Layout
from engines.networks import load_network
from engines.pixels import ADAPTERS, recolour
from engines.resample import Resampler, size_of
from engines.style import Style

# The past is trusted while the source under it has changed by less than the first of these
# levels, and dropped beyond the second.
TRUSTED_CHANGE, DISTRUSTED_CHANGE = 2.0, 10.0
FULL_LIGHT = 0.15  # the RMS of RGB below which the painting dims with its source
EDGE_VARIANCE = 60.0  # in levels²; weaker detail is noise, which the upsample must not bring back
SOURCE_SHOWING = 0.4  # through the first pass, in what the second one sees
FINE_MARKS = 0.8  # the share of the second pass's marks that is kept


def _neighbourhood(picture: Tensor, cell: int) -> Tensor:
    """The mean over each cell and the eight around it."""
    return F.avg_pool2d(F.avg_pool2d(picture, cell), 3, 1, 1, count_include_pad=False)


class FrameGraph(nn.Module):
    """(planes, controls, state) to (planes, state). `engines.ports` names them, in order."""

    def __init__(self, style: Style, layout: Layout, dtype: torch.dtype = torch.float32) -> None:
        """`dtype` is the generator's. Pixels, flow and statistics are always FP32."""
        super().__init__()
        self.network = load_network(style).to(dtype)
        self._adapter, self._layout, self._dtype = ADAPTERS[layout.pixels], layout, dtype
        self._resample = Resampler()
        shape = [1, 1, *layout.canvas_size]
        grid = F.affine_grid(torch.eye(2, 3)[None], shape, align_corners=False)
        self.grid = nn.Buffer(grid.permute(0, 3, 1, 2).contiguous())

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self._layout.quality == BARE:
            return self._bare(*inputs)
        *planes, matrices, style, strengths, carry, grain, flow, history, statistics = inputs
        source = self._adapter.split(planes, matrices)
        small = [self._resample(plane, self._layout.canvas_size, "lanczos") for plane in source]

        rgb = recolour(torch.cat(small, 1), matrices[1]).clamp(0, 1)
        paint = self._paint if self._layout.passes == 1 else self._paint_twice
        painted, statistics = paint(rgb, grain, style, statistics, carry)
        # Normalisation makes the generator blind to exposure, so a fade to black is put back here.
        light = ((rgb * rgb).mean().sqrt() / FULL_LIGHT).clamp(max=1)
        dimmed = torch.cat([matrices[0, :, :3] * light, matrices[0, :, 3:]], 1)
        painted = recolour(painted, dimmed)

        history = self._smooth(torch.cat([painted, small[0]], 1), history, flow, carry)
        luma, blue, red, _ = history.split(1, 1)
        luma_strength, chroma_strength = strengths.split(1)
        result = [self._guided_upsample(luma, small[0], source[0], luma_strength)]
        for ours, theirs in zip((blue, red), source[1:], strict=True):
            result.append(
                theirs + chroma_strength * (self._resample(ours, size_of(theirs)) - theirs)
            )
        return *self._adapter.join(result, matrices), history, statistics

    def _bare(self, rgb: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        matrices, style, strengths, carry, grain, flow, history, statistics = inputs
        spare = MARGIN // GRAIN_CELL
        pictures = rgb.permute(0, 3, 1, 2) / 255, grain[..., spare:-spare, spare:-spare]
        painted, statistics = self.network(
            *(x.to(self._dtype) for x in pictures), style, statistics, carry
        )
        unread = matrices[0, 0, 0] * strengths[0] * flow[0, 0, 0, 0]  # or exporting drops them
        return (painted * 255).to(torch.uint8).permute(0, 2, 3, 1), history * unread, statistics

    def _paint(self, rgb: Tensor, grain: Tensor, *conditions: Tensor) -> tuple[Tensor, Tensor]:
        padded = F.pad(rgb.to(self._dtype), [MARGIN] * 4, "reflect")
        painted, statistics = self.network(padded, grain.to(self._dtype), *conditions)
        return painted[..., MARGIN:-MARGIN, MARGIN:-MARGIN], statistics

    def _paint_twice(
        self, rgb: Tensor, grain: Tensor, style: Tensor, statistics: Tensor, carry: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Paint as usual, then go over that at twice the size, and keep only the fine marks."""
        canvas, resample = size_of(rgb), self._resample
        coarse = resample(rgb, self._layout.working_size, "lanczos").clamp(0, 1)
        coarse, first = self._paint(coarse, grain, style, statistics[:1], carry)
        coarse = resample(coarse, canvas, "lanczos")
        # The same grain, enlarged, so that the fine marks follow the coarse ones.
        spare = MARGIN // GRAIN_CELL
        grain = F.interpolate(grain, scale_factor=2.0, mode="bilinear")
        grain = grain[..., spare:-spare, spare:-spare]
        underpainting = (coarse + SOURCE_SHOWING * (rgb - coarse)).clamp(0, 1)
        fine, second = self._paint(underpainting, grain, style, statistics[1:], carry)
        added = (fine - coarse).mean(1, keepdim=True)
        broad = resample(resample(added, self._layout.flow_size, "lanczos"), canvas, "lanczos")
        return coarse + FINE_MARKS * (added - broad), torch.cat([first, second])

    def _smooth(self, present: Tensor, history: Tensor, flow: Tensor, carry: Tensor) -> Tensor:
        """Blend in the past, moved along the flow, wherever it still shows the same thing.

        The source's luma is blended like the paint, so a slow change adds up and leaves no ghost.
        """
        grid = (self.grid + self._resample(flow, self._layout.canvas_size)).permute(0, 2, 3, 1)
        # Bilinear sampling would blur the strokes a little more each frame; chroma can bear that.
        parts = (history[:, :1], "bicubic"), (history[:, 1:], "bilinear")
        past = torch.cat([F.grid_sample(x, grid, mode, "border", False) for x, mode in parts], 1)
        change = _neighbourhood((past[:, 3:] - present[:, 3:]).abs(), 2)
        trust = ((DISTRUSTED_CHANGE - change) / (DISTRUSTED_CHANGE - TRUSTED_CHANGE)).clamp(0, 1)
        return present + self._resample(trust * carry, self._layout.canvas_size) * (past - present)

    def _guided_upsample(
        self, painted: Tensor, small: Tensor, full: Tensor, strength: Tensor
    ) -> Tensor:
        """Enlarge painted luma, add the source's finer detail where the paint follows an edge,
        and mix with the source."""
        small_mean, painted_mean = _neighbourhood(small, 4), _neighbourhood(painted, 4)
        variance = _neighbourhood(small * small, 4) - small_mean * small_mean
        covariance = _neighbourhood(small * painted, 4) - small_mean * painted_mean
        gain = (covariance / (variance + EDGE_VARIANCE)).clamp(0, 1)
        rest = strength * (painted - self._resample(gain, size_of(small)) * small)
        source_share = self._resample(1 + strength * (gain - 1), size_of(full))
        return self._resample(rest, size_of(full), "lanczos") + source_share * full
