"""Maps with a label for each pixel, and the colours in which people draw them."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

UNKNOWN = 255
# What a child would pick, so that a doodle from any program means what it looks like.
CRAYONS = {
    "sky": (150, 210, 250),
    "tree": (20, 100, 40),
    "road": (130, 130, 130),
    "grass": (110, 200, 70),
    "water": (30, 90, 210),
    "building": (210, 60, 50),
    "mountain": (130, 90, 55),
}


def label_colours(names: Sequence[str]) -> dict[str, list[int]]:
    """Other labels take the colours that are farthest from those in use."""
    colours = {name: CRAYONS[name.lower()] for name in names if name.lower() in CRAYONS}
    hues = np.linspace(0, 1, 48, endpoint=False)
    spare = np.array(
        [colorsys.hsv_to_rgb(h, s, v) for h in hues for s in (1, 0.6) for v in (255, 190, 125)], int
    )
    for name in names:
        if name not in colours:
            taken = np.array([(255, 255, 255), (0, 0, 0), *colours.values()])
            colours[name] = spare[np.linalg.norm(spare[:, None] - taken, axis=2).min(1).argmax()]
    return {name: [int(level) for level in colours[name]] for name in names}


def with_unknown_filled(labels: np.ndarray) -> np.ndarray:
    """Each takes the label of the nearest pixel that has one."""
    if not (unknown := labels == UNKNOWN).any():
        return labels
    _, nearest = cv2.distanceTransformWithLabels(
        unknown.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return labels[~unknown][nearest - 1]


def labels_of(rgb: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """From a map of numbers, or of colours that are near the labels' own."""
    grey = rgb[..., 0]
    if (
        not np.ptp(rgb, 2).any()
        and ((grey < len(colours)) | (grey == UNKNOWN)).all()
        and grey.min() < UNKNOWN
    ):
        return with_unknown_filled(grey)
    pixels, wanted = rgb.astype(np.float32), colours.astype(np.float32)
    labels = (pixels @ (2 * wanted.T) - (wanted * wanted).sum(1)).argmax(2).astype(np.uint8)
    # Two colours that are blended along an edge can be nearest to a third, so thin lines go.
    square = np.ones((3, 3), np.uint8)
    solid = cv2.erode(labels, square) == cv2.dilate(labels, square)
    sure = cv2.dilate(solid.astype(np.uint8), square).astype(bool)
    return (
        with_unknown_filled(np.where(sure, labels, UNKNOWN).astype(np.uint8))
        if sure.any()
        else labels
    )
