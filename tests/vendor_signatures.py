"""The signatures of NVIDIA's and PyCUDA's compiled functions, read from their docstrings.

PyCUDA cannot be imported without a driver, so its are kept in a file. To make that again, where it
can be: python tests/vendor_signatures.py
"""

import json
import re
from functools import cache, reduce
from importlib import import_module
from pathlib import Path

PYCUDA_FILE = Path(__file__).with_name("pycuda-signatures.json")
PYCUDA_NAMES = [
    *("init", "mem_alloc", "mem_get_info", "pagelocked_empty"),
    *("memcpy_htod_async", "memcpy_dtoh_async", "DeviceAllocation.__int__"),
    *("Device.__init__", "Device.name", "Device.retain_primary_context"),
    *("Context.push", "Context.pop", "Event.__init__", "Event.record", "Event.synchronize"),
    *("Stream.__init__", "Stream.wait_for_event"),
]


def _docstring(module, name):
    return reduce(getattr, name.split("."), import_module(module)).__doc__


def read_pycuda():
    """For each overload, its parameters' types. Boost.Python brackets the optional ones."""
    found = {}
    for name in PYCUDA_NAMES:
        lines = re.findall(r"^\w+\((.*)\) -> ", _docstring("pycuda.driver", name), re.MULTILINE)
        found[name] = [
            [re.findall(r"\((\w+)\)\w+", part) for part in line.partition("[")[::2]]
            for line in lines
        ]
    return found


@cache
def overloads(library, name):
    """Pairs of the required and the optional parameters' types."""
    if library == "pycuda":
        return json.loads(PYCUDA_FILE.read_text())[name]
    found = []
    for line in re.findall(r"^(?:\d\. )?\w+\((self.*)\) -> ", _docstring(library, name), re.M):
        parameters = re.findall(r"\w+: [\w.:]*?(\w+)( =)?(?=[, ]|$)", line)
        found.append([[kind for kind, d in parameters if bool(d) == opt] for opt in (False, True)])
    return found


def _is_a(value, kind):
    if kind in ("int", "SupportsInt"):
        return hasattr(value, "__int__")
    if kind == "Buffer":
        return isinstance(value, bytes)
    return kind == "object" or kind in (base.__name__ for base in type(value).__mro__)


def real(library):
    """Marks a stand-in's function, which then refuses what the real one would."""

    def decorate(function):
        name = function.__qualname__.removeprefix("Driver.")

        def checked(*arguments):
            assert any(
                len(required) <= len(arguments) <= len(required + optional)
                and all(map(_is_a, arguments, required + optional))
                for required, optional in overloads(library, name)
            ), f"{library} has no {name}{arguments}"
            return function(*arguments)

        return checked

    return decorate


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in read_pycuda().items())
    PYCUDA_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
