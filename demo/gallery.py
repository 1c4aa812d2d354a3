"""Makes the gallery, the README's pictures and the studio's thumbnails: python demo/gallery.py"""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from engines.compile.probe import PHOTOGRAPH
from engines.styles.catalogue import built_in_styles
from streamer import Stylizer, stylize
from streamer.live.menu import THUMBNAIL_FOLDER
from streamer.media.reading.samples import DEMO_CLIP

DOCS = Path(__file__).parents[1] / "docs"
HEIGHT, SHOWN_FRAME = 360, 60
SPOTS = (450, 340), (510, 380), (460, 420)  # on the rabbit
FACE = 80, 20, 370, 310  # in the portrait
MOVING_STYLES, MOVING_FRAMES = ("starry-night", "cartoon", "the-scream"), (20, 50)
BLEND = "starry-night:0.7,udnie:0.3"
INTRODUCTION = """# Gallery

`python demo/gallery.py` makes this page, with the default settings on a CPU.
No style was trained on these pictures. See the [credits](../CREDITS.md).
"""


def read_sources() -> list[Image.Image]:
    with av.open(DEMO_CLIP) as clip:
        frame = next(islice(clip.decode(video=0), SHOWN_FRAME, None)).to_image()
    return [Image.open(PHOTOGRAPH), Image.open(Path(__file__).with_name("rocket.jpg")), frame]


def paint(picture: Image.Image, style: str, **options) -> Image.Image:
    return Image.fromarray(Stylizer(style, engine="torch", **options)(np.asarray(picture)))


def row(pictures: list[Image.Image], height: int = HEIGHT) -> np.ndarray:
    return np.hstack(
        [ImageOps.contain(picture, (9999, height), Image.LANCZOS) for picture in pictures]
    )


def section(title: str, text: str, name: str, picture: np.ndarray) -> str:
    Image.fromarray(picture).save(DOCS / "gallery" / f"{name}.jpg", quality=82)
    return f"## {title}\n\n{text}\n\n![{name}](gallery/{name}.jpg)\n"


def write_moving_picture() -> None:
    """The bundled clip beside three styles of it, as an animation for the README."""
    stylizers = [Stylizer(name) for name in MOVING_STYLES]
    tiles = []
    with av.open(DEMO_CLIP) as clip:
        rate = clip.streams.video[0].average_rate
        for frame in islice(clip.decode(video=0), *MOVING_FRAMES):
            rgb = frame.to_ndarray(format="rgb24")
            four = [Image.fromarray(x) for x in (rgb, *(each(rgb) for each in stylizers))]
            tiles.append(Image.fromarray(np.vstack([row(four[:2], 234), row(four[2:], 234)])))
    options = {"append_images": tiles[1:], "duration": round(1000 / rate), "loop": 0, "quality": 45}
    tiles[0].save(DOCS / "moving.webp", save_all=True, **options)


def keyed_frames(frame: Image.Image) -> np.ndarray:
    key = paint(frame, "pastel")
    for x, y in SPOTS:
        ImageDraw.Draw(key).circle((x, y), 13, "#2050c0")
    with TemporaryDirectory() as folder:
        key.save(picture := Path(folder, "key.png"))
        stylize(DEMO_CLIP, output := Path(folder, "out.mp4"), keyframes={SHOWN_FRAME / 25: picture})
        with av.open(output) as clip:
            frames = [frame.to_image() for frame in clip.decode(video=0)]
    return row([frames[SHOWN_FRAME + later] for later in (0, 20, 50)])


def main() -> None:
    for folder in DOCS / "gallery", THUMBNAIL_FOLDER:
        folder.mkdir(exist_ok=True)
    write_moving_picture()
    portrait, _, frame = sources = read_sources()
    page, faces = (
        [INTRODUCTION, section("Sources", "Before painting.", "sources", row(sources))],
        [],
    )
    for name, style in built_in_styles().items():
        painted = [paint(source, name) for source in sources]
        about = f"after {style.credit}" if style.network.weights else style.credit.lower()
        page.append(section(f"`{name}`", f"`{style.family}`, {about}.", name, row(painted)))
        faces.append(painted[0])
        painted[0].crop(FACE).resize((160, 160)).save(THUMBNAIL_FOLDER / f"{name}.jpg", quality=85)

    blends = row(
        [paint(portrait, name) for name in ("starry-night", BLEND, "starry-night,udnie", "udnie")]
    )
    page.append(
        section("Blends", f"`starry-night`, `{BLEND}`, half of each, `udnie`.", "blends", blends)
    )
    brushes = row(
        [paint(portrait, "mosaic", brush=brush) for brush in (0.5, 1, 2)], portrait.height
    )
    page.append(section("Brush", "`--brush` 0.5, 1 and 2.", "brush", brushes))
    close = [
        paint(frame, "composition-vii", quality=q).crop((200, 100, 900, 620))
        for q in ("fast", "best")
    ]
    text = "`--quality fast` and `best`: part of a 720p frame, at full size."
    page.append(section("Quality", text, "quality", np.hstack(close)))
    text = "A `pastel` frame with three spots, as a [`--keyframe`](keyframes.md); and two others."
    page.append(section("Keyframe", text, "keyframe", keyed_frames(frame)))
    (DOCS / "gallery.md").write_text("\n".join(page), encoding="utf-8")
    sheet = np.vstack([row(faces[first : first + 7], 240) for first in range(0, len(faces), 7)])
    Image.fromarray(sheet).save(DOCS / "styles.jpg", quality=85)


if __name__ == "__main__":
    main()
