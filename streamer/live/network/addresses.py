"""Addresses whose secret parts are kept off the command line, where `ps` would show them."""

import os
import re
from pathlib import Path

from engines.errors import UsageError
from streamer.failures import explained

_PLACEHOLDER = re.compile(r"\{(env|file):([^{}]+)\}")


def _secret(placeholder: re.Match[str]) -> str:
    kind, name = placeholder.groups()
    if kind == "env":
        value = os.environ.get(name, "")
    else:
        with explained(f"cannot read {name}"):
            value = Path(name).expanduser().read_text("utf-8-sig", "replace")
    if not (value := value.strip()):
        raise UsageError(f"{placeholder[0]} is empty or not set")
    if not value.isprintable() or "\ufffd" in value:
        raise UsageError(f"{placeholder[0]} must be one line of UTF-8 text")
    return value


def with_secrets(text: str) -> str:
    """Fill in `{env:NAME}` and `{file:PATH}`, which may be a part of a URL or the whole."""
    filled = _PLACEHOLDER.sub(_secret, text)
    # Messages hide the path of a URL, but would quote anything else.
    if filled != text and not re.fullmatch(r"\s*\w+://\S+\s*", filled):
        raise UsageError(f"{text} must give a URL with no spaces, such as rtmp://SERVER/app/KEY")
    return filled
