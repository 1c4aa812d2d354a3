"""From what a user calls a style (a name, a file or a blend) to the style."""

import math
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from engines.errors import UsageError
from engines.style import SUFFIX, Style, read_styles

DEFAULT_STYLE = "starry-night"
BUILT_IN_FOLDER = Path(__file__).parent / "styles"
_WITH_SHARE = re.compile(r"(?P<name>.+):\s*(?P<share>-?(\d+\.?\d*|\.\d+))\s*(?P<percent>%?)")


@cache
def built_in_styles() -> dict[str, Style]:
    files = sorted(BUILT_IN_FOLDER.glob(f"*{SUFFIX}"))
    return {style.name: style for path in files for style in read_styles(path)}


def _plain(name: str) -> str:
    """So that "Starry Night" and "starry_night" will do."""
    return "-".join(name.lower().replace("_", " ").split())


def _from_file(text: str, name: str | None) -> Style | None:
    if not os.path.isfile(path := os.path.expanduser(text)):  # noqa: PTH111, PTH113 (these never raise)
        return None
    styles = {_plain(style.name): style for style in read_styles(Path(path))}
    if name is None and len(styles) == 1:
        [name] = styles
    if name is None or _plain(name) not in styles:
        raise UsageError(f"choose a style of {text} as {text}#NAME: it has {', '.join(styles)}")
    return styles[_plain(name)]


def _single(text: str) -> Style | None:
    file, _, name = text.rpartition("#")
    in_file = None if set(name) & set(",:") else _from_file(file, name)
    return built_in_styles().get(_plain(text)) or _from_file(text, None) or in_file


def _part(text: str) -> tuple[Style, float | None]:
    name, share = text.strip(), None
    if match := _WITH_SHARE.fullmatch(name):
        name, share = (
            match["name"].strip(),
            float(match["share"]) / (100 if match["percent"] else 1),
        )
    if (style := _single(name)) is None:
        known = ", ".join(built_in_styles())
        raise UsageError(f"unknown style '{name}': choose {known} or a style file")
    return style, share


def blend(styles: Sequence[Style], shares: Sequence[float]) -> Style:
    """Only the proportions of the shares count."""
    first = styles[0]
    if min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise UsageError("the shares of a blend cannot be negative, or all be 0")
    for style in styles:
        if style.network.weights_digest != first.network.weights_digest:
            raise UsageError(f"cannot blend {first.name} with {style.name}: their networks differ")
    vector = np.average([style.vector for style in styles], 0, shares).astype(np.float32)
    return Style(
        name=",".join(f"{s.name}:{share:g}" for s, share in zip(styles, shares, strict=True)),
        family=first.family,
        credit="; ".join(style.credit for style in styles),
        network=first.network.covering([style.network.int8_ranges for style in styles]),
        vector=vector,
    )


def find_style(wanted: str | Path) -> Style:
    """A built-in name, `FILE`, `FILE#NAME`, or a blend of those such as `udnie:0.7,mosaic:0.3`."""
    if style := _single(text := str(wanted)):
        return style
    if re.search(r":\s*\d+,\d+\s*(,|$)", text):
        raise UsageError(f"write the shares in '{text}' with a decimal point, as in 0.7")
    styles, shares = zip(*map(_part, text.rstrip(", ").split(",")), strict=True)
    if len(styles) == 1 and shares[0] not in (None, 1):
        raise UsageError(f"'{text}' blends with nothing: name a second style, or set the strength")
    if None in shares and set(shares) != {None}:
        raise UsageError(f"give every style in '{text}' a share, or none of them")
    return blend(styles, [1 if share is None else share for share in shares])
