"""The step: all that happens to a frame, written once for every engine."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from engines.arrays import Arrays
from engines.masks.region import MaskRefiner, PersonSegmenter, steadied
from engines.networks import load_network
from engines.networks.drawn.flat import Flat
from engines.networks.drawn.medium import Medium
from engines.networks.generator import Generator, Shapes, Tensors
from engines.resample import Resampler
from engines.step.drawn_layer import DrawnLayer, FlatLayer
from engines.step.layer import Layer, Scene
from engines.step.pixels import ADAPTERS, rgb_of
from engines.step.ports import LAYERS, NEW, is_keyframe
from engines.step.spec import MaskSource, StepSpec
from engines.step.stylizing import under
from engines.step.upsample import detail_gain
from engines.temporal.advection import NoiseAdvection
from engines.temporal.flow import estimate_motion
from engines.temporal.warp import warp


class Graph(nn.Module):
    """What an engine runs: from named inputs and state, to the new planes and the new state."""

    def __init__(self, spec: StepSpec, dtype: torch.dtype | None = None) -> None:
        """`dtype` is the generators'. Pixels, flow and state are always FP32."""
        super().__init__()
        self.spec, self.dtype, self.adapter = (
            spec,
            dtype or torch.float32,
            ADAPTERS[spec.layout.pixels],
        )
        styles = {style.network.digest: style for style in spec.styles}
        loaded = {digest: load_network(style).to(self.dtype) for digest, style in styles.items()}
        self._networks = [loaded[style.network.digest] for style in spec.styles]
        self.generators = nn.ModuleList(self._networks)

    def state_shapes(self, *, inbetween: bool = False) -> Shapes:
        """Of all the state, or of the part that an inbetween reads and returns."""
        return {}

    def blank_state(self, *, inbetween: bool = False) -> Arrays:
        """The state before the first frame, which is all zeros."""
        shapes = self.state_shapes(inbetween=inbetween)
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


class Positional(nn.Module):
    """A graph with positional tensors, as exporters need. Its outputs are sorted by name."""

    def __init__(self, graph: Graph, input_names: list[str]) -> None:
        super().__init__()
        self.step, self._input_names = graph, input_names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.step(dict(zip(self._input_names, inputs, strict=True)))
        return tuple(outputs[name] for name in sorted(outputs))


class Step(Graph):
    """shrink → flow, cut → warp, occlusion → generator → blend → upsample → mask."""

    def __init__(
        self, spec: StepSpec, dtype: torch.dtype | None = None, frames: Resampler | None = None
    ) -> None:
        """`frames` resizes the pictures that have the frame's size, or are to have it."""
        super().__init__(spec, dtype)
        layout, self._resample = spec.layout, Resampler()
        self._frames = frames or self._resample
        self.advection = NoiseAdvection(layout.working_size, moving_lattice=not layout.drawn)
        first, *others = self._networks
        # Two styles of one network need only one pass of it, and one history.
        self._paired = (
            others == [first] and first.takes_two_styles and spec.mask == MaskSource.PERSON
        )
        self._layers = list(map(self._layer_for, [first] if self._paired else self._networks))
        self.segmenter = PersonSegmenter(layout) if spec.mask == MaskSource.PERSON else None
        self._refiner = MaskRefiner(self._resample, self._frames)

    def _layer_for(self, network: Generator) -> Layer | DrawnLayer | FlatLayer:
        if isinstance(network, Flat):
            return FlatLayer()
        if isinstance(network, Medium):
            return DrawnLayer(network, self.spec.layout, self._resample, self._frames)
        styles = 2 if self._paired else 1
        return Layer(network, self.spec.layout, self._resample, self._frames, self.dtype, styles)

    def state_shapes(self, *, inbetween: bool = False) -> Shapes:
        layout = self.spec.layout
        shapes: Shapes = {"age": (1,), "phase": (2,), "noise": tuple(self.advection.first.shape)}
        if not layout.assisted:
            shapes["previous_luma"] = (1, 1, *layout.flow_size)
        if self.spec.mask in (MaskSource.PERSON, MaskSource.PROBABILITY):
            shapes["probability"] = (1, 1, *layout.flow_size)
        for prefix, layer in zip(LAYERS, self._layers, strict=False):
            own = layer.state_shapes(inbetween=inbetween)
            shapes |= {prefix + name: shape for name, shape in own.items()}
        return shapes

    def forward(self, inputs: Tensors) -> Tensors:
        layout, matrices, keyframe = self.spec.layout, inputs["matrices"], is_keyframe(inputs)
        channels = self.adapter.unpack([inputs[name] for name in layout.plane_shapes])
        source = self.adapter.to_yuv(channels, matrices)
        needed = source if keyframe else source[:1]
        small = [self._frames(plane, layout.stylized_size, "lanczos") for plane in needed]

        flow, cut, state = self._motion(small[0], inputs)
        noise, age, phase = self.advection(
            inputs["noise"], inputs["age"], inputs["phase"], flow, cut, inputs["settle"]
        )
        state |= {"noise": noise, "age": age, "phase": phase}
        scene = Scene(
            yuv=small,
            source=source,
            strengths=inputs["strengths"],
            matrices=matrices,
            flow=flow,
            cut=cut,
            reset=cut.maximum(inputs["settle"]),
            noise=noise,
            offset=phase.round(),
            interval=inputs.get("interval"),
        )
        if self._paired and keyframe:
            (mask,), own = self._masks(scene, inputs, [small[0]])
            scene, state = replace(scene, share=_shares([mask], inputs)[0]), state | own
            inputs = inputs | _both_styles(inputs)
        elif self._paired:  # the history already shows where each style is
            state["probability"] = warp(inputs["probability"], flow)
        pictures = []
        for prefix, layer in zip(LAYERS, self._layers, strict=False):
            yuv, own = layer(scene, under(prefix, inputs))
            state |= {prefix + name: tensor for name, tensor in own.items()}
            pictures.append(self.adapter.from_yuv(yuv, matrices))
            if layout.proxied and not prefix:
                state["detail"] = (255 * detail_gain(yuv[0], small[0])).to(torch.uint8)

        result, outside, *_ = *pictures, channels
        if self.spec.mask and not self._paired:
            masks, own = self._masks(scene, inputs, source[: 2 if layout.subsampled else 1])
            result, state = _composite(result, outside, _shares(masks, inputs)), state | own
        planes = dict(zip(layout.plane_shapes, self.adapter.pack(result), strict=True))
        return {NEW + name: tensor for name, tensor in (planes | state).items()}

    def _motion(self, luma: Tensor, inputs: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        """The flow, the cut flag, and the state that they need next time."""
        cut = inputs["cut"].maximum((inputs["age"] < 1).float())  # a blank state has no past
        if self.spec.layout.assisted:
            return inputs["flow"], cut, {}
        current = self._resample(luma, self.spec.layout.flow_size, "area")
        flow, detected = estimate_motion(inputs["previous_luma"], current)
        return flow, cut.maximum(detected), {"previous_luma": current}

    def _masks(
        self, scene: Scene, inputs: Tensors, planes: list[Tensor]
    ) -> tuple[list[Tensor], Tensors]:
        """One at the size of each of the `planes`, and the state that they need next time."""
        luma, source = scene.yuv[0], scene.source
        if self.spec.mask == MaskSource.PICTURE:
            return self._refiner.feathered(
                inputs["mask"].float() / 255, scene.flow, luma, planes
            ), {}
        if self.segmenter:
            yuv = [self._frames(x, self.segmenter.size, "area") for x in (luma, *source[1:])]
            rgb = rgb_of(yuv, scene.matrices)
            found = self._resample.like(self.segmenter.network(rgb), scene.flow)
        else:
            found = inputs["mask"]
        found = steadied(found, inputs["probability"], scene.flow, scene.cut)
        return self._refiner.of_probability(found, luma, planes), {"probability": found}


def _both_styles(inputs: Tensors) -> Tensors:
    """The inputs of one layer that paints them both."""
    other = under(LAYERS[1], inputs)
    return {
        "style": torch.cat([inputs["style"], other["style"]]),
        "history_weight": inputs["history_weight"].minimum(other["history_weight"]),
    }


def _shares(masks: list[Tensor], inputs: Tensors) -> list[Tensor]:
    """The main style's share of each pixel."""
    offset, gain = inputs["region"].split(1)
    return [offset + gain * mask for mask in masks]


def _composite(inside: list[Tensor], outside: list[Tensor], shares: list[Tensor]) -> list[Tensor]:
    """Where the share is 0 or 1, each pixel is exactly the one picture's."""
    planes = zip(inside, outside, (shares[0], shares[-1], shares[-1]), strict=True)
    return [share * ours + (1 - share) * theirs for ours, theirs, share in planes]
