"""Made-up artworks. Museums hold few line drawings, flat posters or dot paintings; users do."""

import cv2
import numpy as np

OVERSAMPLING = 2
KINDS = ("dab", "line", "disc", "polygon")


def _field(side: int, cells: int, random: np.random.Generator) -> np.ndarray:
    return cv2.resize(random.random((cells, cells)), (side, side), interpolation=cv2.INTER_CUBIC)


def _outline(
    kind: str, centre: np.ndarray, size: float, angle: float, random: np.random.Generator
) -> np.ndarray:
    if kind in ("dab", "line"):
        steps = np.linspace(-1, 1, 9)
        points = (steps + 1j * steps**2 * random.normal(0, 0.2)) * (4 if kind == "line" else 1.5)
    else:
        corners = 20 if kind == "disc" else random.choice([3, 4, 4, 4, 6])
        points = np.exp(2j * np.pi * (np.arange(corners) + 0.5) / corners)
    points = points * size * np.exp(1j * angle)
    return (np.stack([points.real, points.imag], 1) + centre).astype(np.int32)


def make_pattern(side: int, random: np.random.Generator) -> np.ndarray:
    """Marks of one kind, that follow one field of directions and one of colours."""
    large, kind = side * OVERSAMPLING, str(random.choice(KINDS))
    palette = random.integers(256, size=(random.integers(2, 8), 3))
    if on_paper := random.random() < (0.7 if kind == "line" else 0.25):
        palette = palette // random.integers(1, 8)
    ground = random.integers(215, 256, 3) if on_paper or random.random() < 0.5 else palette[0] // 4
    canvas = np.full((large, large, 3), ground, np.uint8)
    size, inked = (
        np.exp(random.uniform(1.8, 4 if kind == "polygon" else 3.2)),
        random.random() < 0.4,
    )
    angles = _field(large, 4, random) * random.choice([0, 1, 3, 6]) + random.choice([0, 0.8, 1.57])
    colours, density = _field(large, 5, random), _field(large, 5, random)
    disorder, variety = random.uniform(0, 0.3), random.uniform(0, 25)
    thickness = random.integers(1, 5) if kind == "line" else round(size * random.uniform(0.3, 0.9))
    for x, y in random.integers(
        large, size=(int(random.uniform(0.4, 1.5) * (large / size) ** 2), 2)
    ):
        if on_paper and random.random() > 2.2 * density[y, x] - 0.7:
            continue
        angle, scale = angles[y, x] + random.normal(0, disorder), random.uniform(0.6, 1.3)
        points = _outline(kind, np.array([x, y]), size * scale, angle, random)
        shade = int((colours[y, x] + random.normal(0, disorder)) * len(palette)) % len(palette)
        colour = (palette[shade] + random.normal(0, variety)).clip(0, 255).tolist()
        closed = kind in ("disc", "polygon")
        if inked and kind != "line":
            width = 6 if closed else int(thickness) + 4
            cv2.polylines(canvas, [points], closed, (15, 15, 20), width)
        if closed:
            cv2.fillPoly(canvas, [points], colour)
        else:
            cv2.polylines(canvas, [points], False, colour, int(thickness))
    return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)
