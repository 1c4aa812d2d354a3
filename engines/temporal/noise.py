"""Noise: the noise from which a generator makes strokes where the picture is flat."""

import cv2
import numpy as np

NOISE_CELL = 4  # working pixels per noise cell
NOISE_CHANNELS = 4
FACET_CHANNEL, BILLOW_CHANNEL = 2, 3
FACET_CELLS = 7.0  # the spread of a facet's corners
# The share of variance renewed in a frame, per unit of strain and per cell travelled.
STRAIN_WEAR, TRAVEL_WEAR = 0.25, 0.04


def _clouds(rows: int, columns: int, blur: float, random: np.random.Generator) -> np.ndarray:
    """Smooth, so that it survives being moved, and tiling without a seam."""
    reach = round(3 * blur)
    white = np.pad(random.standard_normal((rows, columns), np.float32), reach, "wrap")
    smooth = cv2.GaussianBlur(white, (2 * reach + 1,) * 2, blur)[reach:-reach, reach:-reach]
    return smooth * np.float32(2 * blur * np.sqrt(np.pi))


def _facets(rows: int, columns: int, random: np.random.Generator) -> np.ndarray:
    """Overlapping triangles. From clouds alone, a generator makes blobs and no straight edge."""
    count = round(rows * columns * 2 / FACET_CELLS**2)
    centres = random.uniform(0, (columns, rows), (count, 1, 2))
    triangles = (centres + random.normal(0, FACET_CELLS, (count, 3, 2))) * NOISE_CELL
    canvas = np.zeros((rows * NOISE_CELL, columns * NOISE_CELL), np.float32)
    for corners, shade in zip(triangles, random.uniform(-1.9, 1.9, count), strict=True):
        cv2.fillConvexPoly(canvas, corners.astype(np.int32), (shade,))
    smooth = cv2.blur(canvas, (3, 3))
    return cv2.resize(smooth, (columns, rows), interpolation=cv2.INTER_AREA)


def make_noise(rows: int, columns: int, random: np.random.Generator) -> np.ndarray:
    """Return rows × columns × channels of noise with unit variance."""
    channels = [_clouds(rows, columns, blur, random) for blur in (1, 1, 4)]
    channels.insert(FACET_CHANNEL, _facets(rows, columns, random))
    return np.dstack(channels)


def pixel_positions(rows: int, columns: int) -> np.ndarray:
    """Each pixel's own x and y. With a flow added, this is a map for `cv2.remap`."""
    return np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype("f")


def _sample(noise: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Nearly Catmull-Rom, which can be applied for ever without blurring or amplifying.

    OpenCV's cubic sharpens, and makes the noise explode during a long pan. Mixing it with a
    smoothstep takes its parameter from -0.75 to -0.5.
    """
    whole = np.floor(positions)
    part = positions - whole
    eased = whole + part * part * (3 - 2 * part)
    sharp = cv2.remap(noise, positions, None, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
    soft = cv2.remap(noise, eased, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    return cv2.addWeighted(sharp, 2 / 3, soft, 1 / 3, 0)


class AdvectedNoise:
    """Noise that travels with the picture, so that strokes stick to what they paint."""

    def __init__(self, rows: int, columns: int) -> None:
        self._first = make_noise(rows, columns, np.random.default_rng(0))
        self._positions = pixel_positions(rows, columns)
        self.reset()

    def reset(self) -> np.ndarray:
        self._noise, self.age = self._first, 0  # in frames
        return self._noise

    def settle(self, share: float, target: np.ndarray | None = None) -> np.ndarray:
        """Go so far towards `target`, or else towards the noise that every stream starts with."""
        target = self._first if target is None else target
        mixed = self._noise + np.float32(share) * (target - self._noise)
        self._noise = target if share == 1 else mixed * (target.std((0, 1)) / mixed.std((0, 1)))
        return self._noise

    def move(self, flow: np.ndarray) -> np.ndarray:
        """Follow a backward flow, given in cells."""
        moved = _sample(self._noise, self._positions + flow)
        # Stretching and resampling wear the noise out, so new noise is mixed in as they do.
        slopes = (cv2.Sobel(flow, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1))
        strain = np.add(*cv2.split(np.add(*map(np.abs, slopes))))
        travel = np.minimum(np.hypot(*cv2.split(flow)), 0.5)
        wear = cv2.blur(STRAIN_WEAR * strain + TRAVEL_WEAR * travel, (3, 3)).clip(0, 1)
        # Seeded by a count. A seed made of the pixels would turn any rounding into other noise.
        self.age += 1
        random = np.random.default_rng(self.age)
        fresh = np.roll(self._first, random.integers(self._first.shape[:2]), (0, 1))
        fresh *= random.choice([-1, 1])  # or its mean would pile up
        kept, added = (cv2.merge([np.sqrt(share)] * NOISE_CHANNELS) for share in (1 - wear, wear))
        self._noise = kept * moved + added * fresh
        return self._noise
