"""A recipe: everything that decides what a training run makes, read from TOML."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engines.errors import UsageError

# What TOML may give for a setting whose default is of each type.
ALIKE: dict[type, Any] = {float: (int, float), tuple: (list, tuple), type(None): list}


@dataclass(frozen=True)
class StyleRecipe:
    """One `[styles.NAME]` table: a style image, how it is prepared, and the losses' weights."""

    name: str
    painting: str = ""  # a file in the folder of style images
    credit: str = ""
    region: tuple[float, float, float, float] = (0, 0, 1, 1)  # left, top, right, bottom
    short_side: int = 480  # the region's, in working pixels; larger gives bolder strokes
    tilt: float = 20.0  # degrees by which strokes may turn; hard-edged styles want none
    facets: float = 0.0  # how deeply the scene is broken into flat shards, as in cubism
    billows: float = 0.0  # likewise, into rounded masses such as waves or mist
    skin: tuple[int, int, int] | None = None  # a colour of the style image that suits faces
    saturation: float = 1.0
    contrast: float = 1.0
    brightness: float = 1.0
    soften: float = 0.0  # a blur, in pixels, that takes out canvas weave and JPEG noise
    weights: dict[str, float] = field(default_factory=dict)  # where not the method's own


@dataclass(frozen=True)
class Recipe:
    """The settings of a whole run."""

    styles: tuple[StyleRecipe, ...]  # these share one network
    method: str = "cin"
    steps: int = 15000
    minutes: float = math.inf  # the run ends at its steps or its minutes, whichever is first
    learning_rate: float = 1.5e-3
    styles_per_step: int = 1  # each on a thread of its own
    batch: int = 2  # crops for each of those styles
    groups: int = 1  # parts of the batch, each of which must show the whole style
    crop: int = 232
    close_up: int = 104  # the side of the part of a crop that VGG sees at full size
    seed: int = 0
    frozen: bool = False  # only the vectors learn, and the network stays as it started
    members: int = 4  # of a council
    vgg19: bool = False  # instead of VGG16
    portraits: tuple[str, ...] = ()  # photographs of faces, named without their extensions
    collection: tuple[str, ...] = ()  # patterns of style images, for methods that learn from many
    held_out: tuple[str, ...] = ()  # patterns of those to leave out
    network: dict[str, Any] = field(default_factory=dict)
    critic: dict[str, Any] = field(default_factory=dict)
    # How much of the starting weights is mixed back in at the end. No checkpoint depends on it.
    start_share: float = field(default=0.0, repr=False)
    replay: bool = field(default=False, repr=False)  # each step as a CUDA graph, on a GPU

    def __post_init__(self) -> None:
        if self.groups < 1 or self.batch % self.groups or self.crop % 8:
            raise UsageError("batch must be a multiple of groups, and crop a multiple of 8")
        if min(self.steps, self.minutes, self.batch, self.styles_per_step, self.crop - 63) <= 0:
            raise UsageError("steps, minutes and batch must be above 0, and crop at least 64")

    @property
    def group(self) -> int:
        return self.batch // self.groups

    def weighs(self, loss: str) -> bool:
        """Whether any style gives a weight of its own to that loss."""
        return any(style.weights.get(loss) for style in self.styles)


def merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`table` with the `changes`, where tables within them are merged too."""
    both = {
        key: merged(table[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(table.get(key), dict)
    }
    return {**table, **changes, **both}


def _checked(kind: type[Recipe | StyleRecipe], table: Mapping[str, Any]) -> Mapping[str, Any]:
    usual = vars(kind(""))  # type: ignore[arg-type]
    for key, value in table.items():
        if key not in usual:
            raise UsageError(f"there is no setting called '{key}'")
        wanted = type(usual[key])
        if not isinstance(value, ALIKE.get(wanted, wanted)):
            raise UsageError(f"{key} cannot be {value!r}")
    return table


def make_recipe(table: Mapping[str, Any], styles: Mapping[str, Mapping[str, Any]]) -> Recipe:
    """A style's setting in `table` is for all of them."""
    shared = {key: value for key, value in table.items() if key in StyleRecipe.__annotations__}
    own = {key: value for key, value in table.items() if key not in shared}
    made = (StyleRecipe(n, **_checked(StyleRecipe, merged(shared, s))) for n, s in styles.items())
    return Recipe(tuple(made), **_checked(Recipe, own))


def read_recipe(path: Path) -> Recipe:
    """Read and check a recipe file."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(listed := table.get("portraits"), str):  # a file, with a name on each line
            table["portraits"] = (path.parent / listed).read_text("utf-8-sig").splitlines()
        styles = table.pop("styles", {})
        recipe = make_recipe(table, styles)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a valid recipe: {error}") from error
    if not styles:
        raise UsageError(f"{path} has no [styles.NAME] table")
    return recipe
