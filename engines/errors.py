"""Errors whose message is one line, fit to show to a user."""


class StreamerError(Exception):
    """The job failed."""


class UsageError(StreamerError, ValueError):
    """The request itself is wrong."""


class EngineError(StreamerError):
    """An engine cannot run here, or its pictures are wrong."""
