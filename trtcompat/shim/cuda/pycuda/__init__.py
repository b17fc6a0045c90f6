"""pycuda's memory, stream and context calls, served by cuda-python's driver API."""

from __future__ import annotations

from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any


def make_pycuda(cuda_driver: Any, *, private_context: bool = False) -> ModuleType:
    """Return a package to register as `sys.modules["pycuda"]`. It makes no CUDA call.

    Its submodules are the files of `modules/`, which Python then imports as usual.
    `pycuda.autoinit` makes a context of its own if `private_context`, as the real one does, and
    otherwise uses the primary one, which other threads and libraries share.
    """
    spec = spec_from_file_location("pycuda", Path(__file__).parent / "modules" / "__init__.py")
    assert spec
    assert spec.loader
    package = module_from_spec(spec)
    spec.loader.exec_module(package)
    vars(package).update(_cuda=cuda_driver, _private_context=private_context)
    return package
