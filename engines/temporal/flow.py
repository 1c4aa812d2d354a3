"""Optical flow and cut detection in tensor operations, by pyramidal Lucas-Kanade with propagation.

`engines.temporal.motion` gives the units, and the rules that are shared with the CPU's stand-in.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.resample import local_mean, size_of
from engines.temporal import motion
from engines.temporal.warp import centres, warp

LEVELS = 5  # of the pyramid
REACHES = 14, 6  # in pixels: how far away the neighbours are, for each iteration at a level
MATCH_WINDOW, MATCH_FLOOR, MATCH_POWER = 5, 0.2, 16  # pixels; 8-bit levels; how hard the choice is
WINDOWS = 3, 5  # of two box filters, in pixels
OUTLIER_LEVELS = 1.25  # a residual of this size counts half
PULL = 0.5  # towards the neighbours' flow, in (levels a pixel)²; it decides on a bare wall
ERROR_CELL = 4  # errors are compared in cells of so many pixels
CAMERA_TOLERANCES = (4.0, 1.0, 0.25, 0.1)  # in pixels, for each round of the robust fit


def _resized(picture: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(picture, size, mode="bilinear", align_corners=False)


def _pyramid(picture: Tensor) -> list[Tensor]:
    """From the coarsest level to the picture itself."""
    levels = [picture]
    for _ in range(LEVELS - 1):
        rows, columns = size_of(levels[0])
        levels.insert(
            0, _resized(local_mean(levels[0], 3), (max(rows // 2, 2), max(columns // 2, 2)))
        )
    return levels


def gradients(picture: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences of [N, C, H, W], across and down, for each pixel."""
    padded = F.pad(picture, [1, 1, 1, 1], "replicate")
    across, down = padded[:, :, 1:-1], padded[..., 1:-1]
    return (across[..., 2:] - across[..., :-2]) / 2, (down[:, :, 2:] - down[:, :, :-2]) / 2


def in_pixels(flow: Tensor) -> tuple[Tensor, Tensor]:
    """A flow's x and y, each [N, 1, H, W], in pixels of its own size."""
    rows, columns = size_of(flow)
    return flow[:, :1] * (columns / 2), flow[:, 1:] * (rows / 2)


def _refined(flow: Tensor, previous: Tensor, current: Tensor) -> Tensor:
    """One iteration: for each pixel, the flow that best fits its window, by a 2×2 system."""
    warped, (u, v) = warp(previous, flow), in_pixels(flow)
    slopes, residual = torch.cat(gradients((warped + current) / 2), 1), warped - current
    # Whole stacks of planes at once, because a GPU takes longer to launch each step than to run it.
    pixels = torch.cat([u, v], 1)
    weighted = slopes / (1 + (residual / OUTLIER_LEVELS).square())
    aim = (slopes * pixels).sum(1, keepdim=True) - residual
    terms = (
        weighted * slopes + PULL,
        weighted[:, :1] * slopes[:, 1:],
        weighted * aim + PULL * pixels,
    )
    means = local_mean(local_mean(torch.cat(terms, 1), WINDOWS[0]), WINDOWS[1])
    xx, yy, xy, bx, by = means.split(1, 1)
    (rows, columns), scale = size_of(flow), 2 / (xx * yy - xy * xy)
    return torch.cat([(yy * bx - xy * by) / columns, (xx * by - xy * bx) / rows], 1) * scale


def _propagated(flow: Tensor, previous: Tensor, current: Tensor, far: int) -> Tensor:
    """Let each pixel take a neighbour's flow where that fits better, as PatchMatch does.

    Coarse levels smear a moving thing's flow over its surroundings, too far for `_refined` to undo.
    """
    rows, columns = size_of(flow)
    padded = F.pad(flow, [far] * 4, "replicate")
    corners = (far, far), (0, far), (2 * far, far), (far, 0), (far, 2 * far)
    flows = torch.cat([padded[..., y : y + rows, x : x + columns] for y, x in corners])
    errors = (warp(previous.expand(len(corners), -1, -1, -1), flows) - current).abs()
    errors = local_mean(errors, MATCH_WINDOW) + MATCH_FLOOR
    # A soft choice, so that rounding cannot make two engines disagree.
    shares = (errors.amin(0, keepdim=True) / errors) ** MATCH_POWER
    return (shares * flows).sum(0, keepdim=True) / shares.sum(0, keepdim=True)


def _solved(matrix: Tensor, values: Tensor) -> Tensor:
    """The x of `x @ matrix = values`, for a symmetric 3×3, by cofactors: ONNX has no solver."""
    wrapped = torch.cat([matrix, matrix], 0)
    wrapped = torch.cat([wrapped, wrapped], 1)
    cofactors = wrapped[1:4, 1:4] * wrapped[2:5, 2:5] - wrapped[1:4, 2:5] * wrapped[2:5, 1:4]
    return (values[:, :, None] * cofactors).sum(1) / (matrix[0] * cofactors[0]).sum()


def _affine_basis(picture: Tensor) -> Tensor:
    """[3, H × W]: each pixel's x, its y, and 1."""
    x, y = centres(picture)
    ones = torch.ones(size_of(picture), device=picture.device)
    return torch.stack([x * ones, y * ones, ones]).flatten(1)


def _camera_flow(flow: Tensor, texture: Tensor) -> Tensor:
    """The affine flow that most of the picture shares, by reweighted least squares.

    `texture` is [1, 1, H/4, W/4], from 0 to 1: how well each cell shows its own motion.
    """
    cells = F.avg_pool2d(flow, ERROR_CELL)
    basis, moves, prior = _affine_basis(cells), cells[0].flatten(1), texture.flatten()
    weight, ridge = prior, torch.eye(3, device=flow.device) * 1e-5
    for tolerance in (*CAMERA_TOLERANCES, None):
        weighted = basis * (weight / weight.sum())
        # Sums and not matrix products, which a GPU may round to ten bits.
        normal = (weighted[:, None] * basis).sum(2) + ridge
        affine = _solved(normal, (moves[:, None] * weighted).sum(2))[:, :, None]
        if tolerance:
            misses = (affine * basis).sum(1) - moves
            across, down = in_pixels(misses.reshape(1, 2, *size_of(cells)) * ERROR_CELL)
            weight = prior / (1 + (across * across + down * down).flatten() / tolerance**2).square()
    return (affine * _affine_basis(flow)).sum(1).reshape(1, 2, *size_of(flow))


def _error(guess: Tensor, truth: Tensor) -> Tensor:
    window = motion.ERROR_WINDOW // ERROR_CELL | 1
    return local_mean((guess - truth).abs(), window, ERROR_CELL) + motion.ERROR_FLOOR


def _variance(picture: Tensor) -> Tensor:
    return (picture - picture.mean()).square().mean()


def estimate_motion(previous: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
    """The backward flow [1, 2, H, W], and the cut flag [1], which is 0 or 1.

    Both frames are luma, [1, 1, H, W] in 8-bit levels, with sides that are multiples of 4.
    """
    levels = _pyramid(torch.cat([previous, current], 1))
    flow = torch.zeros(1, 2, *size_of(levels[0]), device=current.device)
    for level in levels:
        flow = _resized(flow, size_of(level))
        before, now = level.split(1, 1)
        for reach in REACHES:
            flow = _refined(_propagated(flow, before, now, reach), before, now)
    warped = warp(previous, flow)
    cut = motion.is_cut(*map(_variance, (warped, current, warped - current)))

    blur_error = _error(local_mean(current, motion.BLUR_WINDOW), current)
    error, still_error = _error(warped, current), _error(previous, current)
    camera = _camera_flow(flow, motion.confidence(error, blur_error) + 1e-3)
    camera_error = _error(panned := warp(previous, camera), current)
    better = camera_error < motion.BELIEVED_ERROR * still_error.minimum(blur_error)
    worse = still_error < motion.BELIEVED_ERROR * camera_error
    moving = motion.camera_moves(better.float().mean(), worse.float().mean()).float()
    camera, camera_error = moving * camera, still_error + moving * (camera_error - still_error)
    belief = _resized(motion.confidence(error, camera_error.minimum(blur_error)), size_of(flow))
    residuals = torch.cat([warped, previous + moving * (panned - previous)], 1) - current
    own, rival = (local_mean(residuals.abs(), motion.EDGE_WINDOW) + motion.ERROR_FLOOR).split(1, 1)
    belief = belief * motion.edge_confidence(own, rival)
    return camera + belief * (flow - camera), cut.float()[None]
