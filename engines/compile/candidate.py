"""One engine that could serve: building it, caching it, and checking it against the reference."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from engines.compile.cache import Entry, entry_path, read_entry, write_entry
from engines.compile.check import check_stream, reference_pictures
from engines.compile.memory import what_would_fit
from engines.compile.sources import code_digest
from engines.errors import EngineError, GpuMemoryError, StreamerError, UnfitEngineError
from engines.layout import Layout
from engines.runtimes import Engine, Runtime, Stream
from engines.step.spec import StepSpec
from engines.tracing import without_torch

log = logging.getLogger(__name__)


@contextmanager
def as_engine_error() -> Iterator[None]:
    """Vendors' libraries fail with any exception at all, and `auto` must then go on."""
    try:
        yield
    except (StreamerError, MemoryError):
        raise
    except Exception as error:
        log.debug("an engine failed", exc_info=True)
        cause = str(error).strip().splitlines()[:1]
        raise EngineError(": ".join([type(error).__name__, *cause])) from error


@dataclass(frozen=True)
class Candidate:
    """An engine that could be built: one runtime, in one precision."""

    name: str
    runtime: Runtime
    spec: StepSpec
    precision: str
    min_psnr_db: float

    @property
    def path(self) -> Path:
        runtime = self.runtime
        device = None if runtime.portable else runtime.device
        made_by = self.name, runtime.library, device, runtime.precisions
        code = code_digest(type(runtime).__module__, "engines.tracing.stand_in", *self.spec.modules)
        return entry_path(self.spec.key, code, self.precision, made_by)

    @property
    def layout(self) -> Layout:
        return self.spec.layout

    @contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            with as_engine_error():
                yield
        except GpuMemoryError as error:
            raise EngineError(
                f"{error}; {what_would_fit(self.layout, error.free_bytes)}"
            ) from error

    def build(self, *, anew: bool = False) -> Entry:
        """From the cache, or else into it, unchecked."""
        if anew or (entry := read_entry(self.path)) is None:
            log.info("compiling, once")
            with self._advising():
                entry = Entry(self.runtime.build(self.spec, self.precision), {})
            write_entry(self.path, entry)
        return entry

    def _load(self, built: bytes) -> Engine:
        with self._advising():
            opener = self.runtime.load(built, self.spec, self.precision)

        def open_stream() -> Stream:
            with self._advising():
                return opener()

        return Engine(self.name, self.precision, self.spec, open_stream)

    def checked_engine(self) -> Engine:
        if self.runtime.obstacle:
            raise EngineError(self.runtime.obstacle)
        if self.runtime.eager:
            return self._load(b"")
        entry, device = read_entry(self.path), self.runtime.device
        extremes, wanted = self.precision == "fp16", None
        with ThreadPoolExecutor() as pool:
            if not self.spec.needs_torch and not (entry and device in entry.psnr_db):
                # Meanwhile, because compiling keeps only one core busy.
                wanted = pool.submit(without_torch, reference_pictures, self.spec, extremes)
            entry = entry or self.build()
            try:
                engine = self._load(entry.built)
            except UnfitEngineError:
                engine = self._load((entry := self.build(anew=True)).built)
        if (psnr_db := entry.psnr_db.get(device)) is None:
            with self._advising():
                stream, pictures = engine.open_stream(), wanted.result() if wanted else None
                psnr_db = check_stream(stream, self.spec, extremes=extremes, wanted=pictures)
            write_entry(self.path, replace(entry, psnr_db=entry.psnr_db | {device: psnr_db}))
        if psnr_db < self.min_psnr_db:
            needs = f"and needs {self.min_psnr_db:.0f}"
            raise EngineError(f"{self.precision} is {psnr_db:.1f} dB from the reference, {needs}")
        return engine
