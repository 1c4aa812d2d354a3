"""One style's share of the step: warp the history, run the generator, and blend the two."""

from dataclasses import dataclass

import torch
from torch import Tensor

from engines.layout import Layout
from engines.networks.generator import Generator, Past, Shapes, Tensors
from engines.resample import Resampler, local_mean
from engines.step.pixels import recolour, rgb_of
from engines.step.ports import WARPED, is_keyframe
from engines.step.stylizing import Passes
from engines.step.upsample import GuidedUpsampler
from engines.temporal.motion import CUBIC_SHARE
from engines.temporal.warp import in_view, occlusion_mask, warp

FULL_LIGHT = 0.15  # the RMS of RGB below which the stylized frame dims with its source
# An inbetween follows changes in the source's luma. Where the history is valid they may be only
# sensor noise, so this share of them is left out.
OVERLOOKED_CHANGE = 0.9
# Fine strokes that do not line up from frame to frame average away. So the new picture's fine
# detail is added again, so many times the share of its contrast that the blend has lost.
DETAIL_BOOST, MOST_DETAIL = 5.0, 1.25
DETAIL_FLOOR = 2.0  # in levels²; fainter detail is not missed


@dataclass(frozen=True)
class Scene:
    """What the layers of one frame share."""

    yuv: list[Tensor]  # the source at the stylized size, in 8-bit levels; an inbetween has only Y
    source: list[Tensor]  # its Y, U and V at their own sizes
    strengths: Tensor  # [2]: for luma, and for chroma
    matrices: Tensor  # [2, 3, 4]: RGB to YUV, and back
    flow: Tensor
    cut: Tensor
    reset: Tensor  # [1]: the share of the way that all patterns go back to how a shot starts
    noise: Tensor
    offset: Tensor  # [2]: the x and y of the lattice, in whole working pixels
    interval: Tensor | None  # [1]: frames to the next keyframe, where there are inbetweens
    share: Tensor | None = None  # [1, 1, H, W]: the first style's, if one layer paints two


def dimming(source: Tensor) -> Tensor:
    """A style gives even a black frame its colours, so this factor puts a fade to black back."""
    return ((source * source).mean().sqrt() / FULL_LIGHT).clamp(max=1)


class History:
    """Brings a layer's state from the previous frame to this one."""

    def __init__(self, layout: Layout, resample: Resampler) -> None:
        self._layout, self._resample = layout, resample

    def warped(self, name: str, inputs: Tensors, flow: Tensor) -> list[Tensor]:
        """The planes of that state tensor, moved along the flow."""
        if WARPED + name in inputs:
            return list(inputs[WARPED + name].split(1, 1))
        picture, flow = inputs[name], self._resample(flow, self._layout.stylized_size)
        first, *rest = warp(picture, flow).split(1, 1)
        if name == "history":  # chroma can bear some blur, and the strokes cannot
            first = first + CUBIC_SHARE * (warp(picture[:, :1], flow, "bicubic") - first)
        return [first, *rest]

    def validity(self, scene: Scene, warped_luma: Tensor) -> Tensor:
        """The occlusion mask at the history's size, with 0 for what came in over the edge."""
        like, valid = self._resample.like, occlusion_mask(scene.yuv[0], warped_luma)
        return like(valid * like(in_view(scene.flow), valid), warped_luma)


class Layer:
    """Keeps the `history`, [1, 4, H, W] in 8-bit levels: stylized Y, U and V, and the source's Y.

    With inbetweens it also keeps the `increment`, [1, 3, H, W], which each adds to Y, U and V.
    """

    def __init__(
        self,
        network: Generator,
        layout: Layout,
        resample: Resampler,
        frames: Resampler,
        dtype: torch.dtype,
        styles: int,
    ) -> None:
        """`frames` resizes the pictures that are to have the frame's size."""
        self._passes, self._history = (
            Passes(network, layout, resample, dtype),
            History(layout, resample),
        )
        self._layout, self._resample, self._styles = layout, resample, styles
        self._upsample = GuidedUpsampler(resample, frames)

    def state_shapes(self, *, inbetween: bool = False) -> Shapes:
        channels = {"history": 4} | ({"increment": 3} if self._layout.has_inbetweens else {})
        own: Shapes = {name: (1, n, *self._layout.stylized_size) for name, n in channels.items()}
        return own | ({} if inbetween else self._passes.state_shapes(self._styles))

    def __call__(self, scene: Scene, inputs: Tensors) -> tuple[list[Tensor], Tensors]:
        """Return Y, U and V at the frame's sizes, and the layer's new state."""
        stylized, state = (self._keyframe if is_keyframe(inputs) else self._inbetween)(
            scene, inputs
        )
        return self._upsample(stylized, scene.yuv[0], scene.source, scene.strengths), state

    def _lost_detail(self, blended: Tensor, new: Tensor) -> Tensor:
        """The new luma's fine detail, as strongly as the blended luma lacks it. All [1, 1, H, W].

        Sharpening the history itself, frame after frame, would grow a pattern like a fingerprint.
        """
        ours, wanted = (x - local_mean(x, 3) for x in (blended, new))
        energy, aim = (local_mean(x * x, 3, cell=4) + DETAIL_FLOOR for x in (ours, wanted))
        gain = (DETAIL_BOOST * (1 - (energy / aim).sqrt())).clamp(0, MOST_DETAIL)
        return self._resample.like(gain, new) * wanted

    def _keyframe(self, scene: Scene, inputs: Tensors) -> tuple[list[Tensor], Tensors]:
        """Return the stylized Y, U and V, and the layer's new state.

            history = kept × warp(history) + (1 - kept) × (new + lost detail)
            kept = weight × valid

        `new` is the generator's picture, `valid` the occlusion mask, and `weight` the history
        weight, or 0 at a cut. The source's luma is blended too, so a slow change leaves no ghost.
        """
        old = self._history.warped("history", inputs, scene.flow)
        valid = self._history.validity(scene, old[3])
        weight, to_yuv = inputs["history_weight"] * (1 - scene.cut), scene.matrices[0]

        def previous() -> Tensor:
            shown = valid * (weight > 0).float()
            return torch.cat([rgb_of(old[:3], scene.matrices) * shown, shown], 1)

        rgb, past = rgb_of(scene.yuv, scene.matrices), Past(previous, weight, inputs)
        stylized, state = self._passes(
            rgb, scene.noise, scene.offset, inputs["style"], past, scene.share
        )
        dimmed = torch.cat([to_yuv[:, :3] * dimming(rgb), to_yuv[:, 3:]], 1)
        new = [*recolour(stylized.split(1, 1), dimmed), scene.yuv[0]]

        kept = valid * weight
        blended = [ours + kept * (theirs - ours) for ours, theirs in zip(new, old, strict=True)]
        blended[0] = blended[0] + (1 - kept) * self._lost_detail(blended[0], new[0])
        if (interval := scene.interval) is not None:
            # The new picture comes in equal steps, or strokes would pulse; at once where occluded.
            occluded = (1 - valid).square()
            share = (1 - occluded * occluded) * ((interval - 1).clamp(max=1) / interval)
            steps = [
                share * (ours - theirs) for ours, theirs in zip(blended[:3], old, strict=False)
            ]
            blended[:3] = [
                x - step * (interval - 1) for x, step in zip(blended, steps, strict=False)
            ]
            state["increment"] = torch.cat(steps, 1)
        return blended[:3], state | {"history": torch.cat(blended, 1)}

    def _inbetween(self, scene: Scene, inputs: Tensors) -> tuple[list[Tensor], Tensors]:
        """As a keyframe, without the generator.

        history = warp(history) + warp(increment) + the change in the source's luma
        """
        luma, blue, red, source = self._history.warped("history", inputs, scene.flow)
        increments, now = self._history.warped("increment", inputs, scene.flow), scene.yuv[0]
        valid = self._resample.like(occlusion_mask(now, source), now)
        change = (1 - OVERLOOKED_CHANGE * valid) * (now - source)
        yuv = [x + step for x, step in zip((luma + change, blue, red), increments, strict=True)]
        history = torch.cat([*yuv, source + change], 1)
        return yuv, {"history": history, "increment": torch.cat(increments, 1)}
