"""Turns video into moving paintings in real time."""

from engines.errors import StreamerError, UsageError
from streamer.jobs import stylize
from streamer.reports import Interrupted, Report
from streamer.stylizer import Stylizer

__all__ = ["Interrupted", "Report", "StreamerError", "Stylizer", "UsageError", "stylize"]
