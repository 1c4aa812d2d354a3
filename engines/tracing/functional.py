"""`torch.nn.functional`, as far as the step uses it. Pictures are [N, C, H, W]."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engines.tracing.tensor import Tensor, integers, recorded

type Pair = int | Sequence[int]  # down, and across

CUBIC = -0.75  # the parameter of torch's and ONNX's cubic kernel
BAND_VALUES = 2**17

_cores = ThreadPoolExecutor(os.cpu_count())

relu = Tensor.relu


def pair(sides: Pair) -> tuple[int, ...]:
    """One number stands for both."""
    return (sides, sides) if isinstance(sides, int) else tuple(sides)


def _windows(
    x: np.ndarray, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair = 1
) -> np.ndarray:
    """A view in FP32, [N, C, kernel rows, kernel columns, H, W], of what each tap meets."""
    x = x.astype(np.float32, copy=False)
    if any(pair(padding)):
        x = np.pad(x, [(n, n) for n in (0, 0, *pair(padding))])
    spans = [(size - 1) * gap + 1 for size, gap in zip(pair(kernel), pair(dilation), strict=True)]
    steps = (slice(None, None, step) for step in (*pair(stride), *pair(dilation)))
    return sliding_window_view(x, spans, (2, 3))[:, :, *steps].transpose(0, 1, 4, 5, 2, 3)


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """By im2col, in bands of rows that fit the processor's cache."""
    outputs, _, *kernel = weight.shape
    filters = weight.value.astype(np.float32).reshape(groups, outputs // groups, -1)
    windows = _windows(x.value, kernel, stride, padding, dilation)
    count, *_, rows, columns = windows.shape
    total = np.empty((count, groups, outputs // groups, rows * columns), np.float32)
    band = max(BAND_VALUES * rows // windows.size, 1)

    def fill(top: int) -> None:
        patches = windows[..., top : top + band, :].reshape(count, groups, filters.shape[2], -1)
        np.matmul(filters, patches, out=total[..., top * columns : (top + band) * columns])

    list(_cores.map(fill, range(0, rows, band)))
    if bias is not None:
        total += bias.value.reshape(groups, -1, 1)
    return recorded(
        "Conv",
        [x, weight] if bias is None else [x, weight, bias],
        total.reshape(count, outputs, rows, columns).astype(x.dtype, copy=False),
        kernel_shape=kernel,
        strides=pair(stride),
        pads=pair(padding) * 2,
        dilations=pair(dilation),
        group=groups,
    )


def unfolding_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A transposed convolution whose stride is its kernel's size."""
    cells = np.einsum("nchw,coij->nohiwj", x.value, weight.value)
    count, channels, rows, down, _, across = cells.shape
    value = cells.reshape(count, channels, rows * down, -1) + bias.value[:, None, None]
    return recorded("ConvTranspose", [x, weight, bias], value, strides=(down, across))


def avg_pool2d(
    x: Tensor,
    kernel: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean over each window."""

    def summed(planes: np.ndarray) -> np.ndarray:
        windows = _windows(planes, kernel, stride or kernel, padding)
        return np.asarray(sum(windows[:, :, *tap] for tap in np.ndindex(pair(kernel))))

    whole = count_include_pad or not any(pair(padding))
    counts = int(np.prod(pair(kernel))) if whole else summed(np.ones_like(x.value[:1, :1]))
    return recorded(
        "AveragePool",
        [x],
        (summed(x.value) / counts).astype(x.dtype, copy=False),
        kernel_shape=pair(kernel),
        strides=pair(stride or kernel),
        pads=pair(padding) * 2,
        count_include_pad=int(count_include_pad),
    )


def pad(x: Tensor, margins: Sequence[int], mode: str = "constant") -> Tensor:
    """`margins` are before and after, from the last axis backwards."""
    widths = np.zeros((x.ndim, 2), int)
    widths[::-1][: len(margins) // 2] = np.reshape(margins, (-1, 2))
    mode = {"replicate": "edge"}.get(mode, mode)
    value = np.pad(x.value, widths, mode)  # type: ignore[call-overload]
    return recorded("Pad", [x, integers(*widths.T.ravel())], value, mode=mode)


def _kernel(places: np.ndarray, side: int, mode: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pixels that are read for these places along one side, each with its weight."""
    whole = np.floor(places)
    part, taps = places - whole, []
    for offset in range(-1, 3) if mode == "bicubic" else range(2):
        far = np.abs(part - offset)
        if mode != "bicubic":
            weight = 1 - far
        elif offset in (0, 1):
            weight = ((CUBIC + 2) * far - (CUBIC + 3)) * far * far + 1
        else:
            weight = CUBIC * (((far - 5) * far + 8) * far - 4)
        taps.append(((whole + offset).clip(0, side - 1).astype(np.intp), weight))
    return taps


def interpolate(
    x: Tensor, size: Pair | None = None, scale_factor: float = 0, mode: str = "nearest"
) -> Tensor:
    """To a `size`, or by a whole `scale_factor`; nearest or bilinear."""
    value, nearest = x.value, mode == "nearest"
    sides = pair(size) if size else [int(side * scale_factor) for side in x.shape[2:]]
    for axis, new in enumerate(sides, 2):
        old, places = x.shape[axis], np.arange(new, dtype=np.float32)
        if nearest:
            value = value.take((places * np.float32(old / new)).astype(np.intp), axis)
        else:
            taps = _kernel((places + 0.5) * (old / new) - 0.5, old, mode)
            shape = -1, *[1] * (3 - axis)
            value = np.asarray(sum(value.take(at, axis) * w.reshape(shape) for at, w in taps))
    scales = Tensor(np.array([1, 1, scale_factor, scale_factor], np.float32))
    return recorded(
        "Resize",
        [x, None, None, integers(*value.shape)] if size else [x, None, scales],
        value.astype(x.dtype, copy=False),
        mode="nearest" if nearest else "linear",
        coordinate_transformation_mode="asymmetric" if nearest else "half_pixel",
        nearest_mode="floor",
    )


def grid_sample(
    x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    """Only with the border repeated, and with -1 and 1 at the picture's edges."""
    if padding_mode != "border" or align_corners:
        raise NotImplementedError
    (rows, columns), pictures = x.shape[2:], []
    for picture, places in zip(x.value, grid.value, strict=True):
        if not picture.any():  # as a still's history is
            pictures.append(np.zeros((len(picture), *places.shape[:2]), x.dtype))
            continue
        across, down = (
            _kernel(((places[..., axis] + 1) * side - 1) / 2, side, mode)
            for axis, side in enumerate((columns, rows))
        )
        flat = picture.reshape(len(picture), -1)
        taps = product(down, across)
        parts = (flat.take(i * columns + j, 1) * (u * v) for (i, u), (j, v) in taps)
        pictures.append(np.asarray(sum(parts)))
    settings = {"mode": mode, "padding_mode": padding_mode, "align_corners": 0}
    return recorded("GridSample", [x, grid], np.array(pictures), **settings)


def pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    """From channels to cells of pixels."""
    count, _, rows, columns = x.shape
    cells = x.value.reshape(count, -1, factor, factor, rows, columns).transpose(0, 1, 4, 2, 5, 3)
    value = cells.reshape(count, -1, rows * factor, columns * factor)
    return recorded("DepthToSpace", [x], value, blocksize=factor, mode="CRD")


def pixel_unshuffle(x: Tensor, factor: int) -> Tensor:
    """From cells of pixels to channels."""
    count, channels, rows, columns = x.shape
    cells = x.reshape(count, channels, rows // factor, factor, columns // factor, factor)
    return cells.permute(0, 1, 3, 5, 2, 4).reshape(count, -1, rows // factor, columns // factor)


def hardswish(x: Tensor) -> Tensor:
    """MobileNetV3's activation."""
    return recorded("HardSwish", [x], x.value * (x.value / 6 + 0.5).clip(0, 1))
