"""Errors whose message is one line, fit to show to a user."""

LEFT_OUT_OF_LIGHT_INSTALL = "torch", "huggingface_hub", "matplotlib"
FULL_INSTALL = "in the checkout, run `pip install .`"
INTERRUPTED = 130  # the exit status after Ctrl-C


class StreamerError(Exception):
    """The job failed."""


class UsageError(StreamerError, ValueError):
    """The request itself is wrong."""


class EngineError(StreamerError):
    """An engine cannot run here, or its pictures are wrong."""


class UnfitEngineError(EngineError):
    """What was built will not load here, as when a virtual machine's instruction sets change."""


class GpuMemoryError(EngineError):
    """The GPU has too little memory free."""

    def __init__(self, free_bytes: int) -> None:
        super().__init__(f"out of GPU memory, with {free_bytes // 2**20} MiB free")
        self.free_bytes = free_bytes
