"""One style's share of the step: warp the history, run the generator, and blend the two."""

from dataclasses import dataclass

import torch
from torch import Tensor

from engines.layout import Layout
from engines.networks.generator import Generator, Past, Shapes, Tensors
from engines.resample import Resampler
from engines.step.pixels import recolour
from engines.step.ports import WARPED
from engines.step.stylizing import Passes
from engines.temporal.warp import occlusion_mask, warp

FULL_LIGHT = 0.15  # the RMS of RGB below which the stylized frame dims with its source
# An inbetween follows changes in the source's luma. Where the history is valid they may be only
# sensor noise, so this share of them is left out.
OVERLOOKED_CHANGE = 0.9


@dataclass(frozen=True)
class Scene:
    """What the layers of one frame share."""

    yuv: list[Tensor]  # the source at the stylized size, in 8-bit levels; an inbetween has only Y
    matrices: Tensor  # [2, 3, 4]: RGB to YUV, and back
    flow: Tensor
    cut: Tensor
    noise: Tensor
    interval: Tensor | None  # [1]: frames to the next keyframe, where there are inbetweens


class Layer:
    """Keeps the `history`, [1, 4, H, W] in 8-bit levels: stylized Y, U and V, and the source's Y.

    With inbetweens it also keeps the `increment`, [1, 3, H, W], which each adds to Y, U and V.
    """

    def __init__(
        self, network: Generator, layout: Layout, resample: Resampler, dtype: torch.dtype
    ) -> None:
        self.passes = Passes(network, layout, resample, dtype)
        self._layout, self._resample = layout, resample

    def state_shapes(self) -> Shapes:
        channels = {"history": 4} | ({"increment": 3} if self._layout.has_inbetweens else {})
        return {name: (1, n, *self._layout.stylized_size) for name, n in channels.items()}

    def _warped(self, name: str, inputs: Tensors, flow: Tensor) -> list[Tensor]:
        if WARPED + name in inputs:
            return list(inputs[WARPED + name].split(1, 1))
        picture, flow = inputs[name], self._resample(flow, self._layout.stylized_size)
        if name != "history":
            return list(warp(picture, flow).split(1, 1))
        # Bilinear sampling would blur the strokes a little more each frame; chroma can bear that.
        return [warp(picture[:, :1], flow, "bicubic"), *warp(picture[:, 1:], flow).split(1, 1)]

    def _validity(self, luma: Tensor, warped_luma: Tensor) -> Tensor:
        return self._resample.like(occlusion_mask(luma, warped_luma), luma)

    def keyframe(self, scene: Scene, inputs: Tensors) -> tuple[list[Tensor], Tensors]:
        """Return the stylized Y, U and V, and the layer's new state.

            history = new + weight × valid × (warp(history) - new)

        `new` is the generator's picture, `valid` the occlusion mask, and `weight` the history
        weight, or 0 at a cut. The source's luma is blended too, so a slow change leaves no ghost.
        """
        old = self._warped("history", inputs, scene.flow)
        valid = self._validity(scene.yuv[0], old[3])
        weight, (to_yuv, to_rgb) = inputs["history_weight"] * (1 - scene.cut), scene.matrices

        def rgb_of(yuv: list[Tensor]) -> Tensor:
            return torch.cat([plane.clamp(0, 1) for plane in recolour(yuv, to_rgb)], 1)

        def previous() -> Tensor:
            shown = valid * (weight > 0).float()
            return torch.cat([rgb_of(old[:3]) * shown, shown], 1)

        rgb, past = rgb_of(scene.yuv), Past(previous, weight, inputs)
        stylized, state = self.passes(rgb, scene.noise, inputs["style"], past)
        # A generator gives a black frame its style's colours, so a fade to black is put back here.
        light = ((rgb * rgb).mean().sqrt() / FULL_LIGHT).clamp(max=1)
        dimmed = torch.cat([to_yuv[:, :3] * light, to_yuv[:, 3:]], 1)
        new = [*recolour(stylized.split(1, 1), dimmed), scene.yuv[0]]

        changes = [ours - theirs for ours, theirs in zip(new, old, strict=True)]
        kept = [valid * weight] * 4
        if (interval := scene.interval) is not None:
            # The new picture comes in equal steps, or strokes would pulse; at once where occluded.
            occluded = (1 - valid).square()
            step = (
                (1 - kept[0]) * (1 - occluded * occluded) * ((interval - 1).clamp(max=1) / interval)
            )
            kept[:3] = [kept[0] + step * (interval - 1)] * 3
            state["increment"] = torch.cat([step * change for change in changes[:3]], 1)
        blended = [x - share * change for x, share, change in zip(new, kept, changes, strict=True)]
        return blended[:3], state | {"history": torch.cat(blended, 1)}

    def inbetween(self, scene: Scene, inputs: Tensors) -> tuple[list[Tensor], Tensors]:
        """As `keyframe`, without the generator.

        history = warp(history) + warp(increment) + the change in the source's luma
        """
        luma, blue, red, source = self._warped("history", inputs, scene.flow)
        increments, now = self._warped("increment", inputs, scene.flow), scene.yuv[0]
        change = (1 - OVERLOOKED_CHANGE * self._validity(now, source)) * (now - source)
        yuv = [x + step for x, step in zip((luma + change, blue, red), increments, strict=True)]
        history = torch.cat([*yuv, source + change], 1)
        return yuv, {"history": history, "increment": torch.cat(increments, 1)}
