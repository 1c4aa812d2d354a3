"""Choosing an engine: the fastest that works, or the one that is named."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import chain

from engines.architectures import TORCH_ONLY, needs_torch
from engines.compile.candidate import Candidate, as_engine_error
from engines.compile.race import fastest_first, needs_race
from engines.errors import EngineError, UsageError
from engines.layout import BEST, FAST, QUALITIES, Layout, Pixels, nearest_brush
from engines.runtimes import Engine, Runtime, Stream, nvidia
from engines.runtimes.cuda import CudaRuntime
from engines.runtimes.inductor_gpu import InductorRuntime
from engines.runtimes.numpy_cpu import NumpyRuntime
from engines.runtimes.onnx_runtime import OnnxRuntime
from engines.runtimes.openvino_cpu import OpenVinoRuntime
from engines.runtimes.openvino_devices import OpenVinoGpuRuntime, OpenVinoNpuRuntime
from engines.runtimes.reference import TorchRuntime
from engines.runtimes.tensorrt_gpu import TensorRtRuntime
from engines.runtimes.torch_tensorrt_gpu import TorchTensorRtRuntime
from engines.step.spec import MaskSource, StepSpec
from engines.styles.file import Style

log = logging.getLogger(__name__)


AUTO, REFERENCE, NUMPY = "auto", "torch", "numpy"
RUNTIMES: dict[str, type[Runtime]] = {  # in order of preference
    "tensorrt": TensorRtRuntime,
    "torch-tensorrt": TorchTensorRtRuntime,
    "inductor": InductorRuntime,
    "cuda": CudaRuntime,
    "openvino": OpenVinoRuntime,
    "openvino-gpu": OpenVinoGpuRuntime,
    "openvino-npu": OpenVinoNpuRuntime,
    "onnxruntime": OnnxRuntime,
    NUMPY: NumpyRuntime,
    REFERENCE: TorchRuntime,
}
PRECISIONS = ("int8", "fp16", "bf16", "fp32")
DEFAULT_MIN_PSNR_DB = 35.0
NAMED_MIN_PSNR_DB = 25.0  # a precision asked for by name may be rougher, but not broken


@dataclass(frozen=True)
class EngineConfig:
    """The settings that need another engine when they change."""

    engine: str = AUTO
    precision: str = AUTO
    quality: str = AUTO
    brush: float = 1.0
    threads: int = 0  # of the CPU; 0 for all

    def __post_init__(self) -> None:
        nearest_brush(self.brush)
        for kind, known in ("engine", RUNTIMES), ("precision", PRECISIONS), ("quality", QUALITIES):
            if (name := getattr(self, kind)) not in (AUTO, *known):
                raise UsageError(f"unknown {kind} '{name}': choose {', '.join([AUTO, *known])}")

    def layout(self, runtime: Runtime, width: int, height: int, pixels: Pixels) -> Layout:
        usual = BEST if runtime.on_gpu else FAST
        quality = usual if self.quality == AUTO else self.quality
        return Layout(width, height, pixels, nearest_brush(self.brush), quality, not runtime.on_gpu)


def without_compiling(config: EngineConfig, styles: Iterable[Style], frames: int) -> EngineConfig:
    """For so few frames that compiling would take longer than stylizing them."""
    if not config.engine == config.precision == AUTO:
        return config
    # torch is the faster, but takes longer to import than NumPy takes for one frame.
    repays = sys.modules.get("torch") or (frames > 1 and find_spec("torch"))
    needed = any(needs_torch(style.network.architecture) for style in styles)
    return replace(config, engine=REFERENCE if repays or needed else NUMPY)


@dataclass(frozen=True)
class Wanted:
    """What an engine is asked for, before the runtime is known."""

    styles: tuple[Style, ...]
    frame: tuple[int, int, Pixels]  # width, height and kind
    config: EngineConfig = field(default_factory=EngineConfig)
    mask: MaskSource | None = None


def _check_support(name: str, runtime: Runtime, style: Style, precision: str) -> None:
    if name != REFERENCE and (architecture := style.network.architecture) in TORCH_ONLY:
        raise EngineError(f"{architecture} cannot be exported, and runs only on {REFERENCE}")
    if precision not in runtime.precisions:
        raise EngineError(f"no {precision} here, only {', '.join(runtime.precisions)}")
    if precision == "int8" and style.network.weights and not style.network.int8_ranges:
        raise EngineError(f"style '{style.name}' is not calibrated for {precision}")


def _candidates(name: str, wanted: Wanted, refusals: dict[str, None]) -> Iterator[Candidate]:
    """One for each precision that the engine might be built in. `refusals` gets why not others."""
    config, kind = wanted.config, RUNTIMES[name]
    named = config.engine == name
    try:
        with as_engine_error():
            runtime = kind()
    except EngineError as error:
        if named or not kind.optional:
            refusals[f"{name}: {error}"] = None
        return
    if not (named or runtime.automatic):
        return
    runtime.threads = config.threads
    spec = StepSpec(wanted.styles, config.layout(runtime, *wanted.frame), wanted.mask).proxy
    offered = runtime.precisions if spec.has_weights else ("fp32",)
    min_psnr_db = DEFAULT_MIN_PSNR_DB if config.precision == AUTO else NAMED_MIN_PSNR_DB
    for precision in offered if config.precision == AUTO else [config.precision]:
        try:
            for style in spec.styles:
                _check_support(name, runtime, style, precision)
        except EngineError as error:
            if named or not kind.optional:
                refusals[f"{name}: {error}"] = None
        else:
            yield Candidate(name, runtime, spec, precision, min_psnr_db)


def _tiers(wanted: Wanted, refusals: dict[str, None]) -> Iterator[list[Candidate]]:
    """In order of preference. Within a tier, only a timing can give the order."""
    if wanted.config.engine != AUTO:
        tiers = [[wanted.config.engine]]
    else:
        tiers = [[name] for name, kind in RUNTIMES.items() if kind.on_gpu and nvidia.has_gpu()]
        others = [name for name, kind in RUNTIMES.items() if not kind.on_gpu and name != REFERENCE]
        tiers += [others, [REFERENCE]]
    for names in tiers:
        yield [candidate for name in names for candidate in _candidates(name, wanted, refusals)]


def _refused(refusals: dict[str, None]) -> EngineError:
    return EngineError("; ".join(refusals))


def first_that_works[Result](attempt: Callable[[Candidate], Result], wanted: Wanted) -> Result:
    """Try the engines and precisions, fastest first. Whatever is named never falls back."""
    refusals: dict[str, None] = {}  # in order, without repeats
    for candidate in chain.from_iterable(map(fastest_first, _tiers(wanted, refusals))):
        try:
            result = attempt(candidate)
        except EngineError as error:
            refusals[f"{candidate.name}: {error}"] = None
            continue
        if refusals:
            log.warning("using %s %s (%s)", candidate.name, candidate.precision, _refused(refusals))
        return result
    raise _refused(refusals)


def is_compiled(wanted: Wanted) -> bool:
    """Whether the first engine that `start_stream` would try needs no building."""
    refusals: dict[str, None] = {}
    for tier in filter(None, _tiers(wanted, refusals)):
        if needs_race(tier):
            return False
        first = fastest_first(tier)[0]
        return not first.runtime.compiles or first.path.is_file()
    raise _refused(refusals)


def start_stream(wanted: Wanted) -> tuple[Engine, Stream]:
    """The fastest engine that passes its check, and a new stream of it."""

    def start(candidate: Candidate) -> tuple[Engine, Stream]:
        engine = candidate.checked_engine()
        return engine, engine.open_stream()  # where a GPU finds out if it has the memory

    return first_that_works(start, wanted)
