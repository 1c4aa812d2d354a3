"""A stand-in for PyCUDA and for TensorRT's runtime, as late as a real GPU is allowed to be.

Queued work is done only when something waits for it. Any two uses of a buffer, one of them a write,
that no wait has put in order fail the test. TensorRT's parser is the real one.
"""

import sys
import threading
from ctypes import CFUNCTYPE, POINTER, c_int, c_ulonglong, c_void_p
from types import SimpleNamespace

import numpy as np
import tensorrt_rtx
from vendor_signatures import real

pycuda, tensorrt = real("pycuda"), real("tensorrt_rtx_bindings")
UNWRITTEN = 0xFF  # a NaN in every float
gpu = None


class Error(Exception):
    pass


class MemoryError(Error):
    pass


class Gpu:
    def __init__(self, free_bytes):
        self.free_bytes, self.pushed, self.kernel_builds = free_bytes, 0, 0
        self.memories, self.pinned, self.copies, self.launches = [], [], [], 0
        self.issued, self.done, self.host_has_seen = [], set(), set()
        self.most_in_flight, self.streams = 0, {}
        self.graphs, self.replays, self.leaked = {}, 0, 0
        self.paint = None  # what an engine computes, from its inputs to its outputs

    def need_context(self):
        assert self.pushed, "no current context"

    def issue(self, stream, action, reads=(), writes=()):
        self.need_context()
        stream.after |= self.host_has_seen
        for number, (_, read, written) in enumerate(self.issued):
            clash = set(writes) & (read | written) or set(reads) & written
            assert not clash or number in stream.after, "a buffer is used by two queues at once"
        stream.after.add(len(self.issued))
        self.issued.append((action, set(reads), set(writes)))

    def finish(self, numbers):
        self.need_context()
        self.most_in_flight = max(self.most_in_flight, (len(self.issued) - len(self.done)) // 3)
        for number in sorted(numbers - self.done):
            self.issued[number][0]()
        self.done |= numbers
        self.host_has_seen |= numbers

    def find(self, address):
        [memory] = [m for m in self.memories if 0 <= address - int(m) < len(m.bytes)]
        return memory, memory.bytes[address - int(memory) :]


class Context:
    @pycuda
    def push(self):
        if gpu is None:  # a stream that outlived its test
            raise Error("the context has been destroyed")
        gpu.pushed += 1

    @staticmethod
    @pycuda
    def pop():
        gpu.need_context()
        gpu.pushed -= 1


class Device:
    @pycuda
    def __init__(self, number):
        assert number == 0

    @pycuda
    def name(self):
        return "Stand-in"

    @pycuda
    def retain_primary_context(self):
        return Context()


class DeviceAllocation:
    def __init__(self, size):
        self.bytes, self._address = np.full(size, UNWRITTEN, np.uint8), len(gpu.memories) + 1 << 32

    @pycuda
    def __int__(self):
        return self._address


class Stream:
    @pycuda
    def __init__(self):
        gpu.need_context()
        self.after, self.handle, self.captured = set(), id(self), None
        gpu.streams[self.handle] = self

    @pycuda
    def wait_for_event(self, event):
        self.after |= event.after


class Event:
    @pycuda
    def __init__(self, flags):
        gpu.need_context()
        self.after, self._gpu, self._thread = set(), gpu, threading.get_ident()

    def __del__(self):
        """PyCUDA can push a context by itself only on the thread that made it."""
        self._gpu.leaked += not self._gpu.pushed and self._thread != threading.get_ident()

    @pycuda
    def record(self, stream):
        self.after = set(stream.after)

    @pycuda
    def synchronize(self):
        gpu.finish(self.after)


class Driver:
    Error, MemoryError, Device, Stream, Event = Error, MemoryError, Device, Stream, Event
    event_flags = SimpleNamespace(DISABLE_TIMING=2)

    @pycuda
    def init():
        pass

    @pycuda
    def mem_get_info():
        gpu.need_context()
        return gpu.free_bytes, 2**33

    @pycuda
    def mem_alloc(size):
        gpu.need_context()
        if size > gpu.free_bytes:
            raise MemoryError("cuMemAlloc failed: out of memory")
        gpu.memories.append(DeviceAllocation(size))
        return gpu.memories[-1]

    @pycuda
    def pagelocked_empty(shape, dtype):
        gpu.need_context()
        gpu.pinned.append(np.full(shape, UNWRITTEN, dtype))
        return gpu.pinned[-1]

    @pycuda
    def memcpy_htod_async(memory, host, stream):
        assert any(host is pinned for pinned in gpu.pinned)
        at_issue = host.copy()

        def copy():
            assert np.array_equal(host, at_issue), "a buffer was refilled during its upload"
            memory.bytes[:] = host

        gpu.issue(stream, copy, [id(host)], [memory])
        gpu.copies.append(memory)

    @pycuda
    def memcpy_dtoh_async(host, memory, stream):
        assert any(host is pinned for pinned in gpu.pinned)
        host[:] = UNWRITTEN  # so reading it too early gives a wrong picture
        gpu.issue(stream, lambda: np.copyto(host, memory.bytes), [memory], [id(host)])
        gpu.copies.append(memory)


class Builder(tensorrt_rtx.Builder):
    """An engine cannot be opened without a card, so its tensors are noted as it is built."""

    built = {}  # noqa: RUF012

    def _plan(self, network, config):
        return super().build_serialized_network(network, config)

    def build_serialized_network(self, network, config):
        plan = self._plan(network, config)
        inputs = map(network.get_input, range(network.num_inputs))
        outputs = map(network.get_output, range(network.num_outputs))
        if plan is not None:
            self.built[bytes(plan)] = [
                {t.name: (tuple(t.shape), np.dtype(tensorrt_rtx.nptype(t.dtype))) for t in tensors}
                for tensors in (inputs, outputs)
            ]
        return plan


class QuickBuilder(Builder):
    """For tests of the runner, which need the engine's tensors and not its seconds of building."""

    def _plan(self, network, config):
        return repr([network.get_input(n).name for n in range(network.num_inputs)]).encode()


class Runtime:
    @tensorrt
    def __init__(self, logger):
        gpu.need_context()

    @tensorrt
    def deserialize_cuda_engine(self, plan):
        gpu.need_context()
        return ICudaEngine(*Builder.built[plan])


class ICudaEngine:
    def __init__(self, inputs, outputs):
        self.inputs, self.outputs = inputs, outputs
        self.num_io_tensors = len(inputs | outputs)

    @tensorrt
    def get_tensor_name(self, number):
        return list(self.inputs | self.outputs)[number]

    @tensorrt
    def get_tensor_shape(self, name):
        return tensorrt_rtx.Dims((self.inputs | self.outputs)[name][0])

    @tensorrt
    def create_runtime_config(self):
        return IRuntimeConfig()

    @tensorrt
    def create_execution_context(self, config=None):
        gpu.need_context()
        if config and not config.cache.kernels:
            config.cache.kernels, gpu.kernel_builds = b"compiled", gpu.kernel_builds + 1
        return IExecutionContext(self)


class IRuntimeConfig:
    @tensorrt
    def create_runtime_cache(self):
        return IRuntimeCache()

    @tensorrt
    def set_runtime_cache(self, cache):
        self.cache = cache


class IRuntimeCache:
    kernels = b""

    @tensorrt
    def serialize(self):
        return self.kernels

    @tensorrt
    def deserialize(self, kernels):
        gpu.need_context()
        self.kernels = kernels
        return True


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses, self._has_run = engine, {}, False

    @tensorrt
    def set_tensor_address(self, name, address):
        assert not self._has_run, "a graph that was captured from this context is now undefined"
        self._addresses[name] = address
        return address % 256 == 0 and name in self._engine.inputs | self._engine.outputs

    def _bound(self, tensors):
        places = {name: gpu.find(self._addresses[name]) for name in tensors}
        arrays = {name: np.ndarray(*tensors[name], raw) for name, (_, raw) in places.items()}
        return arrays, [memory for memory, _ in places.values()]

    @tensorrt
    def execute_async_v3(self, handle):
        inputs, reads = self._bound(self._engine.inputs)
        outputs, writes = self._bound(self._engine.outputs)
        assert not set(reads) & set(writes)

        def run():
            results = gpu.paint(inputs)
            for name, output in outputs.items():
                output[...] = results[name]

        def launch(stream):
            gpu.issue(stream, run, reads, writes)
            gpu.launches += 1

        if (stream := gpu.streams[handle]).captured is None:
            launch(stream)
        else:
            assert self._has_run, "a context's first run cannot be captured"
            stream.captured.append(launch)
        self._has_run = True
        return True


def _c_function(*parameters):
    """Through a real C function pointer, with the parameters that cuda.h gives it."""
    return lambda function: CFUNCTYPE(c_int, *parameters)(lambda *a: function(*a) or 0)


def _new_graph(place, launches):
    place[0] = max(gpu.graphs, default=2**40) + 1  # so that a 32-bit handle would show
    gpu.graphs[place[0]] = launches


class DriverLibrary:
    @_c_function(c_void_p, c_int)
    def cuStreamBeginCapture_v2(stream, mode):
        gpu.streams[stream].captured = []
        return not gpu.pushed or mode not in range(3)

    @_c_function(c_void_p, POINTER(c_void_p))
    def cuStreamEndCapture(stream, graph):
        _new_graph(graph, gpu.streams[stream].captured)
        gpu.streams[stream].captured = None

    @_c_function(POINTER(c_void_p), c_void_p, c_ulonglong)
    def cuGraphInstantiateWithFlags(executable, graph, flags):
        _new_graph(executable, gpu.graphs[graph])

    @_c_function(c_void_p, c_void_p)
    def cuGraphLaunch(executable, stream):
        for launch in gpu.graphs[executable]:
            launch(gpu.streams[stream])
        gpu.replays += 1

    @_c_function(c_void_p)
    def cuGraphDestroy(graph):
        del gpu.graphs[graph]

    @_c_function(c_void_p)
    def cuGraphExecDestroy(executable):
        pass


def plug_in(monkeypatch, paint):
    new = Gpu(free_bytes=2**32)
    new.paint = paint
    monkeypatch.setattr(sys.modules[__name__], "gpu", new)
    monkeypatch.setattr("engines.runtimes.nvidia.has_gpu", lambda: True)
    monkeypatch.setattr("engines.runtimes.nvidia.driver", lambda: DriverLibrary)
    monkeypatch.setitem(sys.modules, "pycuda.driver", Driver)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(tensorrt_rtx, "Builder", QuickBuilder)
    monkeypatch.setattr(tensorrt_rtx, "Runtime", Runtime)
    return new
