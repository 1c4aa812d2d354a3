"""Running a generator at the working size: its margin, its state, and the second pass."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.layout import MARGIN, Layout
from engines.networks.generator import Generator, Past, Shapes, Tensors
from engines.resample import Resampler
from engines.temporal.lattice import off_lattice, onto_lattice
from engines.temporal.noise import NOISE_CELL

FINE = "fine_"  # before the names of the second pass's state
SOURCE_SHOWING = 0.4  # through the first pass, in what the second one sees
FINE_MARKS = 0.8  # the share of the second pass's marks that is kept


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """Those whose names begin with `prefix`, without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


class Passes:
    """One pass of the generator, or at best quality two."""

    def __init__(
        self, network: Generator, layout: Layout, resample: Resampler, dtype: torch.dtype
    ) -> None:
        self.network, self._layout, self._resample, self._dtype = network, layout, resample, dtype

    def state_shapes(self, styles: int) -> Shapes:
        """Those that the architecture declares, for each pass and for so many styles."""
        sizes = [("", self._layout.working_size), (FINE, self._layout.stylized_size)]
        return {
            prefix + name: (styles * shape[0], *shape[1:])
            for prefix, (rows, columns) in sizes[: self._layout.passes]
            for name, shape in self.network.state_shapes(
                (rows + 2 * MARGIN, columns + 2 * MARGIN)
            ).items()
        }

    def _once(
        self,
        rgb: Tensor,
        noise: Tensor,
        offset: Tensor,
        style: Tensor,
        past: Past,
        share: Tensor | None,
    ) -> tuple[Tensor, Tensors]:
        def padded(picture: Tensor) -> Tensor:
            return onto_lattice(picture.to(self._dtype), offset)

        def previous() -> Tensor:
            return padded(self._resample.like(past.previous(), rgb))

        share = None if share is None else padded(self._resample.like(share, rgb))
        own = Past(previous, past.weight, past.state)
        stylized, state = self.network.recur(padded(rgb), noise.to(self._dtype), style, own, share)
        return off_lattice(stylized, offset), state

    def __call__(
        self,
        rgb: Tensor,
        noise: Tensor,
        offset: Tensor,
        style: Tensor,
        past: Past,
        share: Tensor | None,
    ) -> tuple[Tensor, Tensors]:
        """Stylize [1, 3, H, W] in 0..1, and return the generator's new state too.

        The second pass goes over the first at twice the size, and only its fine marks are kept.
        """
        if self._layout.passes == 1:
            return self._once(rgb, noise, offset, style, past, share)
        resample = self._resample
        size = self._layout.stylized_size
        coarse = resample(rgb, self._layout.working_size, "lanczos").clamp(0, 1)
        coarse, state = self._once(coarse, noise, offset, style, past, share)
        coarse = resample(coarse, size, "lanczos")
        # The same noise, enlarged, so that the fine marks follow the coarse ones.
        spare = MARGIN // NOISE_CELL
        noise = F.interpolate(noise, scale_factor=2.0, mode="bilinear")
        noise = noise[..., spare:-spare, spare:-spare]
        mixed = (coarse + SOURCE_SHOWING * (rgb - coarse)).clamp(0, 1)
        fine_past = Past(past.previous, past.weight, under(FINE, past.state))
        fine, fine_state = self._once(mixed, noise, 2 * offset, style, fine_past, share)
        added = (fine - coarse).mean(1, keepdim=True)
        broad = resample(resample(added, self._layout.flow_size, "lanczos"), size, "lanczos")
        state |= {FINE + name: tensor for name, tensor in fine_state.items()}
        return coarse + FINE_MARKS * (added - broad), state
