"""Print the public names and enum values of the TensorRT in a wheel, as JSON. Needs no GPU.

    python -m tests.real_bindings.dump_surface WHEEL > trtcompat/testing/surfaces/VERSION.json

Run it with the Python that the wheel was built for.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from tests.real_bindings import wheels

_DUNDERS = {"__len__", "__getitem__", "__setitem__", "__iter__", "__enter__", "__exit__", "__del__"}
#: Variables and helpers that NVIDIA's `__init__.py` leaves behind.
_LITTER = {"attr", "value", "lib", "CURDIR", "try_load", "find_lib", "common_enter", "common_exit"}


def surface_of(module):
    names = [
        name
        for name in dir(module)
        if not (name.startswith("_") or name in _LITTER)
        and not isinstance(getattr(module, name), ModuleType)
    ]
    surface = {"version": module.__version__, "module": names, "classes": {}, "enums": {}}
    for name in names:
        _add_class(surface, name, getattr(module, name))
    return surface


def _add_class(surface, name, cls):
    if not isinstance(cls, type):
        return
    if hasattr(cls, "__members__"):
        surface["enums"][name] = {key: int(member) for key, member in cls.__members__.items()}
        return
    members = [member for member in dir(cls) if not member.startswith("_") or member in _DUNDERS]
    surface["classes"][name] = members
    for member in members:
        _add_class(surface, f"{name}.{member}", getattr(cls, member, None))


def dump(name, environment):
    """In a new process, as the loader reads its search path only at start-up."""
    command = [sys.executable, "-m", __spec__.name, "--imported", name]
    root = Path(__file__).parents[2]
    return subprocess.check_output(command, env=environment, cwd=root, text=True)


def main(arguments):
    if arguments[0] == "--imported":
        print(json.dumps(surface_of(importlib.import_module(arguments[1])), separators=(",", ":")))
        return
    with tempfile.TemporaryDirectory() as folder:
        print(dump(*wheels.unpack(arguments[0], Path(folder))), end="")


if __name__ == "__main__":
    main(sys.argv[1:])
