"""What `streamer train` trains: a recipe and a starting point, made from a user's pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from calibration.data.reading import COLLECTION_SHORT_SIDE, Pictures, prepared, shrunk
from calibration.hardware import training_device
from calibration.methods import method_named
from calibration.methods.conversion import without_grading, without_outlines
from calibration.methods.method import Materials, Method
from calibration.pretrained.vgg import has_vgg19
from calibration.recipe import Recipe, make_recipe, merged
from calibration.training.preview import paint_pictures
from engines.errors import UsageError
from engines.layout import Layout
from engines.networks import load_network
from engines.pictures.reading import with_short_side
from engines.styles.catalogue import any_painting_style, find_style
from engines.styles.file import Network, Style
from engines.tensors import to_batch

PHOTO_FOLDER = Path(__file__).parents[1] / "data" / "photos"
# The contrast makes up for what smoothing and enlarging take away.
FINE_TUNING = {"learning_rate": 6e-4, "short_side": 480, "billows": 0.25, "contrast": 1.15}
# The grade looks after skin, and DINOv2 after the subject, so the other losses can ask for less.
GRADED_WEIGHTS = {"subject": 0.5, "complexion": 3, "blotch": 0, "face": 0.3, "anchor": 0.03}
GRADED_WEIGHTS |= {"content": 0.06, "structure": 0.15}
# In a fingerprint, it stands for whichever AdaIN network ships, so that saved work outlives that.
SHIPPED_START = "cbeed8fecd1d2632973afd955353249a8155ae223584147ac8266a192fdc238e"
MAX_STYLES = 32  # each has a discriminator, and a share of the time
AVERAGED_PAINTINGS = 48
VECTOR_ONLY = {"learning_rate": 3e-3, "frozen": True}
PAIRS_START = "woman-with-a-hat"  # its colours are near the scene's own

Pair = tuple[np.ndarray, np.ndarray]  # a photograph and its repainting, as RGB of one size


def _shipped_painter() -> Network:
    """The built-in AdaIN network, without its encoder."""
    base = any_painting_style().network
    weights = {k: w for k, w in base.weights.items() if not k.startswith("encoder.")}
    return Network("painter", base.settings | {"versatile": True, "recolours": True}, weights)


def _encoded(paintings: Pictures) -> list[Style]:
    """The style images as the built-in AdaIN network sees them."""
    generator, network = load_network(any_painting_style()), _shipped_painter()
    vectors = {name: generator.encode(to_batch([p]) / 255)[0] for name, p in paintings.items()}  # type: ignore[operator]
    return [Style(name, "cin", "", network, vector.numpy()) for name, vector in vectors.items()]


def _added_to(family: Sequence[Style], paintings: Pictures) -> list[Style]:
    if taken := {style.name for style in family} & set(paintings):
        raise UsageError(f"there is already a style called '{min(taken)}': rename the painting")
    guesses = [s for s in _encoded(paintings) if s.vector.shape == family[0].vector.shape]
    return [*family, *(replace(guess, network=family[0].network) for guess in guesses)]


def _recipe(kind: type[Method], names: Sequence[str], settings: Mapping[str, Any]) -> Recipe:
    table = dict(kind.usual_recipe)
    if kind.prefers_vgg19 and "vgg19" not in settings:
        table["vgg19"] = has_vgg19()
    if training_device().type == "cuda":
        table |= kind.gpu_recipe
    elif len(names) > 1:
        table["styles_per_step"] = min(torch.get_num_threads(), len(names))
    return make_recipe(merged(table, settings), {name: {} for name in names})


def own_materials(
    name: str,
    paintings: Pictures,
    photos: Pictures,
    settings: Mapping[str, Any],
    *,
    teacher: Style | None = None,
    family: Sequence[Style] = (),
    small: bool = False,
) -> Materials:
    """`name` is for a style that is made from many style images. `family` is styles to add to."""
    chosen_weights = settings.get("weights", {})
    kind, device = method_named(settings["method"]), training_device()
    if small:
        settings = merged(kind.small_recipe, settings)
    if len(paintings) > MAX_STYLES and not kind.learns_collection:
        raise UsageError(f"one run learns at most {MAX_STYLES} paintings; for more, use adain")
    tuned = kind.shipped_start and "network" not in settings
    settings = merged(
        (FINE_TUNING | kind.usual_recipe if tuned else {}) | (VECTOR_ONLY if family else {}),
        settings,
    )
    collection = []
    if teacher:
        examples = paint_pictures(load_network(teacher), torch.tensor(teacher.vector), photos)
        paintings = {name: examples}
    elif kind.learns_collection:
        collection = [shrunk(painting, COLLECTION_SHORT_SIDE) for painting in paintings.values()]
        paintings = {name: collection[0]}
    elif len(paintings) > 1 and not kind.several_styles:
        raise UsageError(f"the {settings['method']} method learns one painting at a time")
    recipe = _recipe(kind, list(paintings), settings)
    if teacher:  # each crop has its own example
        recipe = replace(recipe, groups=recipe.batch)
    else:
        paintings = {s.name: prepared(Image.fromarray(paintings[s.name]), s) for s in recipe.styles}
    start: Sequence[Style] = ()
    if family:
        start = _added_to(family, paintings)
    elif tuned and collection:
        side = recipe.styles[0].short_side
        some = collection[:: len(collection) // AVERAGED_PAINTINGS + 1]
        each = _encoded(
            {
                str(n): np.asarray(with_short_side(Image.fromarray(p), side))
                for n, p in enumerate(some)
            }
        )
        start = [replace(each[0], name=name, vector=np.mean([s.vector for s in each], 0))]
    elif tuned:
        start = _encoded(paintings)
    if teacher:  # whose faces and nights are to be as they are
        start = [without_grading(style) for style in start]
    materials = Materials(recipe, photos, device, paintings, collection, start, teacher)
    if not (start and "graded" in start[0].network.settings):
        return materials
    styles = (
        replace(s, weights=s.weights | GRADED_WEIGHTS | chosen_weights) for s in recipe.styles
    )
    return replace(materials, recipe=replace(recipe, styles=tuple(styles)), asked=recipe)


def pair_materials(
    pairs: Mapping[str, Pair],
    others: Pictures,
    names: Sequence[str],
    settings: Mapping[str, Any],
    brush: float = 1,
) -> Materials:
    """`names` are the styles to make: one for all the pairs, or one named as each.

    `others` are photographs that only widen the INT8 ranges, so that it can paint other scenes.
    """
    photos, labels = dict(others), dict[str, np.ndarray]()
    for name, pair in pairs.items():
        height, width, _ = pair[0].shape
        rows, columns = Layout(width, height, "rgb", brush).working_size
        photos[name], labels[name] = (
            np.array(Image.fromarray(x).resize((columns, rows), Image.Resampling.LANCZOS))
            for x in pair
        )
    table = {**settings, "method": "pairs", "styles_per_step": 1, "network": {"local": True}}
    start = [without_grading(find_style(PAIRS_START))]  # an artist may well paint a face green
    recipe = _recipe(method_named("pairs"), names, table)
    return Materials(recipe, photos, training_device(), start=start, labels=labels)


def fingerprint_parts(materials: Materials) -> list[object]:
    """All that a checkpoint depends on. More time or more steps only carry it further."""
    pictures = [*materials.photos.values(), *materials.paintings.values(), *materials.collection]
    pictures += materials.labels.values()
    # Outlines never learn, so a run that began before there were any can go on with them.
    styles = map(without_outlines, [*materials.start, *filter(None, [materials.teacher])])
    graded = without_outlines(replace(any_painting_style(), network=_shipped_painter()))
    shipped = [style.network.weights_digest for style in (graded, without_grading(graded))]
    return [
        replace(materials.asked or materials.recipe, steps=1, minutes=1),
        [(picture.shape, int(np.sum(picture, dtype=np.int64))) for picture in pictures],
        [
            (
                s.name,
                SHIPPED_START if s.network.weights_digest in shipped else s.network.weights_digest,
            )
            for s in styles
        ],
    ]
