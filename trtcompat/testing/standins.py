"""Making stand-in modules, and swapping them into `sys.modules`."""

from __future__ import annotations

import contextlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, Collection, Iterable, Iterator

from trtcompat.errors import TrtCompatError


class NotSimulatedError(TrtCompatError, NotImplementedError):
    """The real library has this, and the simulator does not."""


def make_module(module_name: str, /, **members: Any) -> ModuleType:
    spec = ModuleSpec(module_name, None, origin="simulated", is_package="__path__" in members)
    module = module_from_spec(spec)
    if hasattr(module, "__file__"):  # a package's is None, which `inspect` cannot always take
        module.__file__ = f"<simulated {module_name}>"
    vars(module).update(members)
    return module


@contextlib.contextmanager
def swapped_in(modules: Iterable[ModuleType], packages: Collection[str]) -> Iterator[None]:
    """While this lasts, `modules` are all that can be imported of the top-level `packages`."""
    saved = _take(packages)
    try:
        hidden: dict[str, Any] = dict.fromkeys(packages)  # None makes an import fail
        sys.modules.update(hidden)
        for module in modules:
            sys.modules[module.__name__] = module
            parent, _, child = module.__name__.rpartition(".")
            if parent:
                setattr(sys.modules[parent], child, module)
        yield
    finally:
        _take(packages)
        sys.modules.update(saved)


def _take(packages: Collection[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
