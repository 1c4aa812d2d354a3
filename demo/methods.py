"""Makes docs/methods.jpg: each published method after a short run, on a photograph it never saw.

python demo/methods.py PAINTINGS PHOTOS FOLDER

PAINTINGS has the files named below, among others. What FOLDER already holds is not made again.
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from calibration.optimisation.style_losses import STYLE_LOSSES
from engines.compile.probe import PHOTOGRAPH
from streamer.cli.app import app

SIDE, COLUMNS = 288, 6
ONE, SEVERAL = ["starry-night.jpg"], ["great-wave.jpg", "starry-night.jpg", "udnie.jpg"]
# Each method's paintings (none for the whole folder), its minutes, and the style that is shown.
RUNS = {
    "johnson": (ONE, 2, "starry-night"),
    "texture-net": (ONE, 2, "starry-night"),
    "mgan-paper": (ONE, 2.5, "starry-night"),
    "cin-paper": (SEVERAL, 2.5, "great-wave"),
    "stylebank": (SEVERAL, 2, "udnie"),
    "msg-net": (SEVERAL, 3, "starry-night"),
    "diversified": (SEVERAL, 3, "great-wave"),
    "style-swap": ([], 2, "udnie"),
    "adain-paper": ([], 4, "starry-night"),
    "ghiasi": ([], 4, "starry-night"),
    "wct": ([], 3, "starry-night"),
    "avatar-net": ([], 3, "udnie"),
    "sanet": ([], 4, "starry-night"),
    "artflow": ([], 3, "starry-night"),
}


def make(output: Path, *arguments: object) -> Path:
    if not output.exists():
        app(list(map(str, arguments)), standalone_mode=False)
    return output


def main(paintings: Path, photos: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    ImageOps.fit(Image.open(PHOTOGRAPH), (SIDE, SIDE)).save(source := folder / "source.png")
    tiles = {"the photograph": source}
    for method in STYLE_LOSSES:
        tile = folder / f"{method}.png"
        tiles[method] = make(
            tile, "optimize", source, paintings / ONE[0], "--method", method, "-o", tile
        )
    for method, (names, minutes, shown) in RUNS.items():
        style, tile = folder / f"{method}.safetensors", folder / f"{method}.png"
        learnt = [paintings / name for name in names] or [paintings]
        options = ["--method", method, "--small", "--content", photos, "--minutes", minutes]
        make(style, "train", *learnt, "-o", style, *options)
        chosen = f"{style}#{shown if names else paintings / f'{shown}.jpg'}"
        tiles[f"{method}: {shown}"] = make(
            tile, "stylize", source, tile, "--style", chosen, "--brush", 1.7
        )
    sheet = Image.new("RGB", (COLUMNS * SIDE, -(-len(tiles) // COLUMNS) * SIDE), "white")
    for place, (name, path) in enumerate(tiles.items()):
        corner = place % COLUMNS * SIDE, place // COLUMNS * SIDE
        sheet.paste(Image.open(path), corner)
        ImageDraw.Draw(sheet).text(
            (corner[0] + 6, corner[1] + SIDE - 26),
            name,
            "white",
            stroke_width=2,
            stroke_fill="black",
            font_size=17,
        )
    sheet.save(Path(__file__).parents[1] / "docs/methods.jpg", quality=85)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
