"""Choosing an engine, and building and checking it if the cache lacks it."""

import logging
from collections.abc import Callable

from engines.cache import Entry, entry_path, read_entry, write_entry
from engines.check import check_stream
from engines.errors import EngineError, UsageError
from engines.layout import Layout
from engines.runtimes import Engine, Runtime
from engines.runtimes.openvino_cpu import OpenVinoRuntime
from engines.runtimes.reference import TorchRuntime
from engines.style import Style

log = logging.getLogger(__name__)

AUTO = "auto"
REFERENCE = "torch"
RUNTIMES: dict[str, Callable[[], Runtime]] = {  # fastest first
    "openvino": OpenVinoRuntime,
    REFERENCE: TorchRuntime,
}
PRECISIONS = ("int8", "bf16", "fp32")
DEFAULT_MIN_PSNR_DB = 35.0
NAMED_MIN_PSNR_DB = 25.0  # a precision asked for by name may be rougher, but not broken


def check_choice(engine: str, precision: str) -> None:
    for kind, name, known in (("engine", engine, RUNTIMES), ("precision", precision, PRECISIONS)):
        if name != AUTO and name not in known:
            raise UsageError(f"unknown {kind} '{name}': choose {', '.join([AUTO, *known])}")


def _checked_engine(
    name: str, runtime: Runtime, style: Style, layout: Layout, precision: str, min_psnr_db: float
) -> Engine:
    if precision not in runtime.precisions:
        raise EngineError(f"no {precision} here, only {', '.join(runtime.precisions)}")
    if precision != "fp32" and not style.int8_ranges:
        raise EngineError(f"style '{style.name}' is not calibrated for {precision}")
    if name == REFERENCE:
        return Engine(name, precision, runtime.load(b"", style, layout, precision))
    path = entry_path(style.digest, layout, runtime.description, runtime.precisions, precision)
    entry = read_entry(path)
    if entry is None:
        log.info("compiling %s for %dx%d, once", style.name, layout.width, layout.height)
        built = runtime.build(style, layout, precision)
        entry = Entry(
            built, check_stream(runtime.load(built, style, layout, precision)(), style, layout)
        )
        write_entry(path, entry)
    if entry.psnr_db < min_psnr_db:
        raise EngineError(
            f"{precision} is {entry.psnr_db:.1f} dB from the reference, and needs {min_psnr_db:.0f}"
        )
    return Engine(name, precision, runtime.load(entry.built, style, layout, precision))


def load_engine(style: Style, layout: Layout, engine: str = AUTO, precision: str = AUTO) -> Engine:
    """The fastest engine that passes its check. Whatever is named never falls back."""
    check_choice(engine, precision)
    min_psnr_db = DEFAULT_MIN_PSNR_DB if precision == AUTO else NAMED_MIN_PSNR_DB
    refusals: list[str] = []
    for name in RUNTIMES if engine == AUTO else [engine]:
        try:
            runtime = RUNTIMES[name]()
        except EngineError as error:
            refusals.append(f"{name}: {error}")
            continue
        for candidate in runtime.precisions if precision == AUTO else [precision]:
            try:
                chosen = _checked_engine(name, runtime, style, layout, candidate, min_psnr_db)
            except EngineError as error:
                refusals.append(f"{name}: {error}")
                continue
            if refusals:
                log.warning("using %s %s (%s)", name, candidate, "; ".join(refusals))
            return chosen
    raise EngineError("; ".join(refusals))
