"""How much nearer a style brings photographs to a set of paintings, by FID.

python -m benchmarks.fid STYLE PHOTOS PAINTING...
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from calibration.fid import features_of, frechet_distance
from calibration.hardware import training_device
from calibration.inception import Inception
from engines.pictures import pictures_in, read_opaque
from streamer import Stylizer

SIDE = 256


def square(path: Path) -> np.ndarray:
    return np.asarray(ImageOps.fit(read_opaque(path), (SIDE, SIDE), Image.Resampling.LANCZOS))


def main(style: str, folder: str, *paintings: str) -> None:
    inception, photos = Inception(training_device()), list(map(square, pictures_in(Path(folder))))
    with Stylizer(style, smoothing=0) as stylizer:
        painted = [stylizer(photo) for photo in photos]
    wanted = features_of([square(Path(painting)) for painting in paintings], inception)
    for name, pictures in ("untouched", photos), (style, painted):
        distance = frechet_distance(features_of(pictures, inception), wanted)
        print(f"{name}: FID {distance:.1f}, {len(pictures)} photographs, {len(wanted)} paintings")


if __name__ == "__main__":
    main(*sys.argv[1:])
