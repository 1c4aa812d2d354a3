"""A recipe: everything that decides what a training run makes, read from TOML."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from engines.errors import UsageError


@dataclass(frozen=True)
class LossWeights:
    shapes: float = 1.5
    texture: float = 0.6
    gram: float = 0.5
    motif: float = 4.0
    palette: float = 2.0
    critic: float = 0.12
    blotch: float = 10.0
    content: float = 0.18
    structure: float = 0.4
    face: float = 1.6
    tone: float = 0.5
    hue: float = 0.03
    steadiness: float = 1.9
    anchor: float = 0.15


@dataclass(frozen=True)
class StyleRecipe:
    name: str
    painting: str  # a file in the folder of paintings
    credit: str = ""
    region: tuple[float, float, float, float] = (0, 0, 1, 1)  # left, top, right, bottom
    short_side: int = 480  # the region's, in working pixels; larger gives bolder strokes
    tilt: float = 20.0  # degrees by which strokes may turn; hard-edged styles want none
    facets: float = 0.0  # how deeply the scene is broken into flat shards, as in cubism
    billows: float = 0.0  # likewise, into rounded masses such as waves or mist
    skin: tuple[int, int, int] | None = None  # a colour of the painting that suits faces
    saturation: float = 1.0
    contrast: float = 1.0
    soften: float = 0.0  # a blur, in pixels, that takes out canvas weave and JPEG noise
    weights: LossWeights = field(default_factory=LossWeights)


@dataclass(frozen=True)
class Recipe:
    styles: tuple[StyleRecipe, ...]  # these share one network
    steps: int = 15000
    learning_rate: float = 1.5e-3
    styles_per_step: int = 1  # each on a thread of its own
    batch: int = 2  # crops for each of those styles
    crop: int = 232
    seed: int = 0
    portraits: tuple[str, ...] = ()  # photographs of faces, named without their extensions
    network: dict[str, int] = field(default_factory=dict)


def read_recipe(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        styles = tuple(
            StyleRecipe(name, **style | {"weights": LossWeights(**style.get("weights", {}))})
            for name, style in table.pop("styles", {}).items()
        )
        recipe = Recipe(styles, **table)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a valid recipe: {error}") from error
    if not styles:
        raise UsageError(f"{path} has no [styles.NAME] table")
    return recipe
