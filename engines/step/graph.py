"""The frame graph: all that happens to a frame's pixels, written once for every engine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.layout import BARE, HISTORY_CHANNELS, MARGIN, STEP_CHANNELS, Layout
from engines.networks import load_network
from engines.step.pixels import Adapter, Deep, Rgb, Yuv420, recolour
from engines.step.resample import Resampler, size_of
from engines.styles.file import Style
from engines.temporal.noise import NOISE_CELL

# The past is trusted while the source under it has changed by less than the first of these
# levels, and dropped beyond the second.
TRUSTED_CHANGE, DISTRUSTED_CHANGE = 2.0, 10.0
FULL_LIGHT = 0.15  # the RMS of RGB below which the painting dims with its source
EDGE_VARIANCE = 60.0  # in levels²; weaker detail is noise, which the upsample must not bring back
SOURCE_SHOWING = 0.4  # through the first pass, in what the second one sees
OVERLOOKED_CHANGE = 0.9  # of the source's luma, by reused paint, where it may be only noise
FINE_MARKS = 0.8  # the share of the second pass's marks that is kept


def _neighbourhood(picture: Tensor, cell: int) -> Tensor:
    """The mean over each cell and the eight around it."""
    return F.avg_pool2d(F.avg_pool2d(picture, cell), 3, 1, 1, count_include_pad=False)


class FrameGraph(nn.Module):
    """(planes, controls, state) to (planes, state). `engines.step.ports` names them, in order."""

    _rgb = Rgb()

    def __init__(self, style: Style, layout: Layout, dtype: torch.dtype = torch.float32) -> None:
        """`dtype` is the generator's. Pixels, flow and statistics are always FP32."""
        super().__init__()
        self.network = load_network(style).to(dtype)
        adapters: dict[str, Adapter] = {"yuv420": Yuv420(), "rgb": self._rgb, "deep": Deep()}
        self._adapter, self._layout, self._dtype = adapters[layout.pixels], layout, dtype
        self._resample = Resampler()
        shape = [1, 1, *layout.stylized_size]
        grid = F.affine_grid(torch.eye(2, 3)[None], shape, align_corners=False)
        self.grid = nn.Buffer(grid.permute(0, 3, 1, 2).contiguous())

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self._layout.quality == BARE:
            return self._bare(*inputs)
        *planes, matrices, style, strengths, carry, noise, flow, history, statistics = inputs
        source = self._adapter.split(planes, matrices)
        small = [self._resample(plane, self._layout.stylized_size, "lanczos") for plane in source]

        rgb = torch.cat([plane.clamp(0, 1) for plane in recolour(small, matrices[1])], 1)
        paint = self._paint if self._layout.passes == 1 else self._paint_twice
        painted, statistics = paint(rgb, noise, style, statistics, carry[:1])
        # Normalisation makes the generator blind to exposure, so a fade to black is put back here.
        light = ((rgb * rgb).mean().sqrt() / FULL_LIGHT).clamp(max=1)
        dimmed = torch.cat([matrices[0, :, :3] * light, matrices[0, :, 3:]], 1)

        new = [*recolour(painted.split(1, 1), dimmed), small[0]]
        blended = self._blended(new, self._moved(history, flow)[:HISTORY_CHANNELS], carry)
        finished = self._finished(blended[:3], small[0], source, strengths, matrices)
        return *finished, torch.cat(blended, 1), statistics

    def reuse(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """A frame without the generator: the paint moves, takes a step, and follows the light."""
        *planes, matrices, strengths, flow, history = inputs
        source = self._adapter.split(planes, matrices)
        small = self._resample(source[0], self._layout.stylized_size, "lanczos")
        luma, blue, red, under, *steps = self._moved(history, flow)
        change = (1 - OVERLOOKED_CHANGE * self._trust(small, under)) * (small - under)
        paint = [luma + change, blue, red]
        paint = [plane + step for plane, step in zip(paint, steps, strict=True)]
        finished = self._finished(paint, small, source, strengths, matrices)
        return *finished, torch.cat([*paint, under + change, *steps], 1)

    def _blended(self, new: list[Tensor], old: list[Tensor], carry: Tensor) -> list[Tensor]:
        """The new history. The source's luma is blended too, so a slow change leaves no ghost."""
        trust = self._trust(new[3], old[3])
        kept = trust * carry[:1]
        changes = [ours - theirs for ours, theirs in zip(new, old, strict=True)]
        left, steps = [kept] * len(new), []
        if self._layout.reuses:
            # In equal steps, or strokes would pulse; but at once where the past is wrong.
            doubt, run = (1 - trust).square(), carry[1:]
            step = (1 - kept) * (1 - doubt * doubt) * ((run - 1).clamp(max=1) / run)
            left[:STEP_CHANNELS] = [kept + step * (run - 1)] * STEP_CHANNELS
            steps = [step * change for change in changes[:STEP_CHANNELS]]
        blend = zip(new, left, changes, strict=True)
        return [plane - share * change for plane, share, change in blend] + steps

    def _finished(
        self,
        paint: list[Tensor],
        small: Tensor,
        source: list[Tensor],
        strengths: Tensor,
        matrices: Tensor,
    ) -> list[Tensor]:
        """The frame's planes, from the paint's Y, U and V."""
        luma_strength, chroma_strength = strengths.split(1)
        yuv = [self._guided_upsample(paint[0], small, source[0], luma_strength)]
        for ours, theirs in zip(paint[1:], source[1:], strict=True):
            yuv.append(theirs + chroma_strength * (self._resample(ours, size_of(theirs)) - theirs))
        return self._adapter.join(yuv, matrices)

    def _bare(self, rgb: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        matrices, style, strengths, carry, noise, flow, history, statistics = inputs
        spare = MARGIN // NOISE_CELL
        pictures = (
            torch.cat(self._rgb.channels(rgb), 1) / 255,
            noise[..., spare:-spare, spare:-spare],
        )
        painted, statistics = self.network(
            *(x.to(self._dtype) for x in pictures), style, statistics, carry[:1]
        )
        unread = matrices[0, 0, 0] * strengths[0] * flow[0, 0, 0, 0]  # or exporting drops them
        return (
            self._rgb.packed((painted * 255).split(1, 1)),
            history * unread,
            statistics,
        )

    def _paint(self, rgb: Tensor, noise: Tensor, *conditions: Tensor) -> tuple[Tensor, Tensor]:
        padded = F.pad(rgb.to(self._dtype), [MARGIN] * 4, "reflect")
        painted, statistics = self.network(padded, noise.to(self._dtype), *conditions)
        return painted[..., MARGIN:-MARGIN, MARGIN:-MARGIN], statistics

    def _paint_twice(
        self, rgb: Tensor, noise: Tensor, style: Tensor, statistics: Tensor, carry: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Paint as usual, then go over that at twice the size, and keep only the fine marks."""
        canvas, resample = size_of(rgb), self._resample
        coarse = resample(rgb, self._layout.working_size, "lanczos").clamp(0, 1)
        coarse, first = self._paint(coarse, noise, style, statistics[:1], carry)
        coarse = resample(coarse, canvas, "lanczos")
        # The same noise, enlarged, so that the fine marks follow the coarse ones.
        spare = MARGIN // NOISE_CELL
        noise = F.interpolate(noise, scale_factor=2.0, mode="bilinear")
        noise = noise[..., spare:-spare, spare:-spare]
        underpainting = (coarse + SOURCE_SHOWING * (rgb - coarse)).clamp(0, 1)
        fine, second = self._paint(underpainting, noise, style, statistics[1:], carry)
        added = (fine - coarse).mean(1, keepdim=True)
        broad = resample(resample(added, self._layout.flow_size, "lanczos"), canvas, "lanczos")
        return coarse + FINE_MARKS * (added - broad), torch.cat([first, second])

    def _moved(self, history: Tensor, flow: Tensor) -> list[Tensor]:
        grid = (self.grid + self._resample(flow, self._layout.stylized_size)).permute(0, 2, 3, 1)
        # Bilinear sampling would blur the strokes a little more each frame; chroma can bear that.
        parts = zip((history[:, :1], history[:, 1:]), ("bicubic", "bilinear"), strict=True)
        luma, others = (F.grid_sample(x, grid, mode, "border", False) for x, mode in parts)
        return [luma, *others.split(1, 1)]

    def _trust(self, luma: Tensor, past_luma: Tensor) -> Tensor:
        """From 0 to 1, wherever the past still shows the same thing."""
        change = _neighbourhood((past_luma - luma).abs(), 2)
        trust = ((DISTRUSTED_CHANGE - change) / (DISTRUSTED_CHANGE - TRUSTED_CHANGE)).clamp(0, 1)
        return self._resample(trust, self._layout.stylized_size)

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
