"""Whether the findings of Tu, Gao and Sang's survey hold among the times that were measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engines.compile.selection import REFERENCE
from streamer.offline.bench.subjects import GATYS
from streamer.offline.bench.trials import NETWORK, Row

QUICK, SLOW = ("adain-paper", "sanet", "artflow"), ("wct", "avatar-net")
TRANSLATORS = "cyclegan-paper", "unit", "u-gat-it", "council-gan", "spatchgan"

Times = dict[str, float]


@dataclass(frozen=True)
class Finding:
    """One claim. `holds` is None if the methods that it compares were not timed."""

    claim: str
    holds: bool | None  # None if what it needs was not timed
    evidence: str


def _orders(times: Times) -> tuple[bool, str]:
    ratios = [times[GATYS] / times[name] for name in QUICK + SLOW]
    return min(ratios) >= 100, f"{min(ratios):.0f} to {max(ratios):.0f} times"


def _ranking(times: Times) -> tuple[bool, str]:
    names = sorted(QUICK + SLOW, key=times.__getitem__)
    return set(names[: len(QUICK)]) == set(QUICK), ", ".join(
        f"{n} {times[n] * 1000:.0f} ms" for n in names
    )


def _one_order(times: Times) -> tuple[bool, str]:
    spread = max(times.values()) / min(times.values())
    return spread < 10, f"the slowest takes {spread:.1f} times the fastest"


CLAIMS: list[tuple[str, Sequence[str], Callable[[Times], tuple[bool, str]]]] = [
    (
        "Feed-forward methods are at least two orders of magnitude faster than optimisation",
        (GATYS, *QUICK, *SLOW),
        _orders,
    ),
    ("AdaIN, SANet and ArtFlow are faster than WCT and Avatar-Net", QUICK + SLOW, _ranking),
    ("The unpaired translators' run times are of one order", TRANSLATORS, _one_order),
]


def findings(rows: Sequence[Row]) -> list[Finding]:
    """On the one engine that runs them all, at the largest size with the fewest extrapolated."""
    found = []
    for claim, methods, judge in CLAIMS:
        by_size: dict[tuple[int, int], list[Row]] = {}
        for row in rows:
            if (row.engine, row.part) == (REFERENCE, NETWORK) and row.method in methods:
                by_size.setdefault((row.width, row.height), []).append(row)
        if not (whole := [group for group in by_size.values() if len(group) == len(methods)]):
            found.append(Finding(claim, None, f"it needs {', '.join(methods)} on {REFERENCE}"))
            continue
        group = min(
            whole, key=lambda g: (sum(r.extrapolated for r in g), -g[0].width * g[0].height)
        )
        holds, evidence = judge({row.method: row.timing.median for row in group})
        found.append(
            Finding(
                claim, holds, f"{evidence}, on {REFERENCE} at {group[0].width}×{group[0].height}"
            )
        )
    return found
