"""A digest of the code that an engine is built from, so that no edit can meet a stale engine."""

import hashlib
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Those inside functions too. Importing the modules to ask them would load torch.
IMPORT = re.compile(rb"^ *from (engines[\w.]*) import ([\w, ]+)", re.MULTILINE)


@cache
def _source(module: str) -> bytes:
    stem = ROOT.joinpath(*module.split("."))
    found = [path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]
    return found[0].read_bytes() if found else b""


def imported_by(*modules: str) -> list[str]:
    """These modules, and all of `engines` that they import, directly or not."""
    reached, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in reached and (source := _source(module)):
            reached.add(module)
            for package, names in IMPORT.findall(source):
                parts = (b".".join([package, name]) for name in re.findall(rb"\w+", names))
                waiting += map(bytes.decode, [package, *parts])
    return sorted(reached)


@cache
def code_digest(*modules: str) -> str:
    """It changes with any of `imported_by(*modules)`."""
    return hashlib.sha256(b"".join(map(_source, imported_by(*modules)))).hexdigest()
