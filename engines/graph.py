"""The frame graph: all that happens to a frame's pixels, written once for every engine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.layout import MARGIN, Layout
from engines.networks import load_network
from engines.pixels import ADAPTERS, recolour
from engines.resample import resample, size_of
from engines.style import Style

# The past is trusted while the source under it has changed by less than the first of these
# levels, and dropped beyond the second.
TRUSTED_CHANGE, DISTRUSTED_CHANGE = 2.0, 10.0
FULL_LIGHT = 0.15  # the RMS of RGB below which the painting dims with its source
EDGE_VARIANCE = 60.0  # in levels²; weaker detail is noise, which the upsample must not bring back


def _neighbourhood(picture: Tensor, cell: int) -> Tensor:
    """The mean over each cell and the eight around it."""
    return F.avg_pool2d(F.avg_pool2d(picture, cell), 3, 1, 1, count_include_pad=False)


class FrameGraph(nn.Module):
    """(planes, controls, state) to (planes, state). `engines.ports` names them, in order."""

    def __init__(self, style: Style, layout: Layout) -> None:
        super().__init__()
        self.network = load_network(style)
        self._adapter = ADAPTERS[layout.pixels]
        self._working_size = layout.working_size
        shape = [1, 1, *layout.working_size]
        grid = F.affine_grid(torch.eye(2, 3)[None], shape, align_corners=False)
        self.grid = nn.Buffer(grid.permute(0, 3, 1, 2).contiguous())

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        *planes, matrices, style, strengths, carry, grain, flow, history, statistics = inputs
        source = self._adapter.split(planes, matrices)
        small = [resample(plane, self._working_size, "lanczos") for plane in source]

        rgb = recolour(torch.cat(small, 1), matrices[1]).clamp(0, 1)
        painted, statistics = self.network(
            F.pad(rgb, [MARGIN] * 4, "reflect"), grain, style, statistics, carry
        )
        # Normalisation makes the generator blind to exposure, so a fade to black is put back here.
        light = ((rgb * rgb).mean().sqrt() / FULL_LIGHT).clamp(max=1)
        dimmed = torch.cat([matrices[0, :, :3] * light, matrices[0, :, 3:]], 1)
        painted = recolour(painted[..., MARGIN:-MARGIN, MARGIN:-MARGIN], dimmed)

        history = self._smooth(torch.cat([painted, small[0]], 1), history, flow, carry)
        luma, blue, red, _ = history.split(1, 1)
        luma_strength, chroma_strength = strengths.split(1)
        result = [self._guided_upsample(luma, small[0], source[0], luma_strength)]
        for ours, theirs in zip((blue, red), source[1:], strict=True):
            result.append(theirs + chroma_strength * (resample(ours, size_of(theirs)) - theirs))
        return *self._adapter.join(result, matrices), history, statistics

    def _smooth(self, present: Tensor, history: Tensor, flow: Tensor, carry: Tensor) -> Tensor:
        """Blend in the past, moved along the flow, wherever it still shows the same thing.

        The source's luma is blended like the paint, so a slow change adds up and leaves no ghost.
        """
        grid = (self.grid + resample(flow, self._working_size)).permute(0, 2, 3, 1)
        # Bilinear sampling would blur the strokes a little more each frame; chroma can bear that.
        parts = (history[:, :1], "bicubic"), (history[:, 1:], "bilinear")
        past = torch.cat([F.grid_sample(x, grid, mode, "border", False) for x, mode in parts], 1)
        change = _neighbourhood((past[:, 3:] - present[:, 3:]).abs(), 2)
        trust = ((DISTRUSTED_CHANGE - change) / (DISTRUSTED_CHANGE - TRUSTED_CHANGE)).clamp(0, 1)
        return present + resample(trust * carry, self._working_size) * (past - present)

    @staticmethod
    def _guided_upsample(painted: Tensor, small: Tensor, full: Tensor, strength: Tensor) -> Tensor:
        """Enlarge painted luma, add the source's finer detail where the paint follows an edge,
        and mix with the source."""
        small_mean, painted_mean = _neighbourhood(small, 4), _neighbourhood(painted, 4)
        variance = _neighbourhood(small * small, 4) - small_mean * small_mean
        covariance = _neighbourhood(small * painted, 4) - small_mean * painted_mean
        gain = (covariance / (variance + EDGE_VARIANCE)).clamp(0, 1)
        rest = strength * (painted - resample(gain, size_of(small)) * small)
        source_share = resample(1 + strength * (gain - 1), size_of(full))
        return resample(rest, size_of(full), "lanczos") + source_share * full
