"""Made-up subtitles, to lay over training scenes."""

import string

import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from calibration.data.crops import Tiles, sometimes, uniform

SIDE, SHEETS = 256, 200
OVERSAMPLING = 2  # captions are drawn on the full frame, and shrunk with it
FONT_SIZES = 10, 26  # in working pixels
LETTERS = list(string.ascii_lowercase * 5 + string.ascii_uppercase + string.digits + ".,?!'-")


def _line(random: np.random.Generator) -> str:
    words = ("".join(random.choice(LETTERS, random.integers(1, 9))) for _ in range(7))
    line = " ".join(list(words)[: random.integers(2, 8)])
    return line.upper() if random.random() < 0.15 else line


def _sheet(random: np.random.Generator) -> np.ndarray:
    """[SIDE, SIDE, 3] bytes: the letters, the dark outline or box behind them, and their matte."""
    side = SIDE * OVERSAMPLING
    layers = [Image.new("L", (side, side)) for _ in range(3)]
    letters, backing, matte = map(ImageDraw.Draw, layers)
    size = int(OVERSAMPLING * FONT_SIZES[0] * np.divide(*FONT_SIZES[::-1]) ** random.random())
    font, weight = ImageFont.load_default(size), float(random.choice([0, 0, size / 40]))
    outline, boxed = weight + size * float(random.choice([0, 0.05, 0.1])), random.random() < 0.15
    for row in range(3):
        place = random.uniform(-side / 4, side / 2), (row + random.uniform(0, 0.7)) * side / 3
        text = _line(random)
        for layer, spread in (letters, weight), (backing, outline), (matte, outline + 5):
            layer.text(place, text, 255, font, stroke_width=spread)
        if boxed:
            backing.rectangle(backing.textbbox(place, text, font, stroke_width=size / 5), 200)
    return cv2.resize(
        np.array(Image.merge("RGB", layers)), (SIDE, SIDE), interpolation=cv2.INTER_AREA
    )


class Captions:
    """White or yellow lines of text, bare, outlined or in a box."""

    def __init__(self, device: torch.device) -> None:
        random = np.random.default_rng(0)
        self._sheets = Tiles([_sheet(random) for _ in range(SHEETS)], device)

    def over(self, photos: Tensor, chance: float) -> tuple[Tensor, Tensor]:
        """Square [N, 3, S, S] photographs, some now with captions, and a matte of those."""
        side = photos.shape[2]
        sheets = self._sheets.crops(len(photos), side, (0.9 * side / SIDE, 1.1 * side / SIDE), 0)
        letters, backing, matte = sometimes(chance, sheets, 0 * sheets).split(1, 1)
        white = uniform(0.85, 1, photos).expand(-1, 3, 1, 1)
        yellow = torch.cat([white[:, :2], uniform(0, 0.4, photos)], 1)
        return (photos * (1 - backing)).lerp(sometimes(0.25, yellow, white), letters), matte
