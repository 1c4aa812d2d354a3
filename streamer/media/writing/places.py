"""Recognising text that says where a camera was, as drones and dashcams write in subtitles."""

import re

_DEGREES = r"[-+]?\d{1,3}[.,]\d{4,}"  # four decimals are about ten metres
_PLACE = re.compile(
    rf"""\b(gps|rtk|home|lat|latitude|lon|long|lng|longt?itude)[\s:=(\[]*[NSEW]?\s*[-+]?\d+\.\d\d
    | {_DEGREES}\W{{0,3}}[NSEW]?\W{{0,3}}[NSEW]?\W{{0,2}}(?<![\d.,]){_DEGREES}
    | {_DEGREES}°?\s*[NS]?\s*,{_DEGREES}
    | \$G[A-Z](RMC|GGA|GLL),
    | \d\s*(°|deg)\s*\d+(\.\d+)?\s*['\u2032]""",
    re.IGNORECASE | re.VERBOSE,
)


def names_a_place(text: str) -> bool:
    """Whether it holds what looks like coordinates."""
    return bool(_PLACE.search(text))
