"""Names at the top of `tensorrt`: its version, its helpers and its extension module."""

from __future__ import annotations

import sys
import warnings
from types import ModuleType
from typing import Iterable

from trtcompat import catalog
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import TrtCompatError
from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.messages import say_once


def applies(shim: Shim) -> bool:
    return True


def apply(shim: Shim) -> None:
    library = shim.library
    versions = (eras.version_shown(version, library) for version in shim.state.written_for)
    if any(shown != library.version for shown in versions):
        _show_covered_code_its_version(shim)
    is_older = shim.oldest < shim.installed and shim.installed >= FIRST_WITHOUT_BINDINGS
    if is_older or library.name != "tensorrt":
        _expose_extension_module(shim)
    if shim.serves_other_versions:
        _explain_dynamic_volumes(shim)
    _mend_nptype(shim)


def _show_covered_code_its_version(shim: Shim) -> None:
    def version(module: ModuleType) -> object:
        written_for = shim.state.scope.caller_written_for()
        real = vars(module)["__version__"]
        return real if written_for is None else eras.version_shown(written_for, shim.library)

    def set_version(module: ModuleType, value: str) -> None:
        vars(module)["__version__"] = value

    shim.add_module_descriptor("__version__", property(version, set_version))


def _expose_extension_module(shim: Shim) -> None:
    """Old code imports from `tensorrt.tensorrt`, which the split wheels and RTX keep elsewhere."""
    trt = shim.patched
    extension = sys.modules.get(trt.ICudaEngine.__module__, trt)
    if extension is not trt:
        shim.patcher.set(extension, "__getattr__", lambda name: _public(trt, name))
    if "tensorrt" not in vars(trt):
        shim.patcher.set(trt, "tensorrt", extension)
    shim.add_submodule("tensorrt", extension)


def _public(module: ModuleType, name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(module, name)


def _mend_nptype(shim: Shim) -> None:
    """Before 8.6 it reads `np.bool`, and so fails for every type on NumPy 1.24 to 1.26."""

    def nptype(trt_type: object) -> object:
        if not isinstance(trt_type, shim.patched.DataType):
            raise TypeError(f"nptype() takes a trt.DataType, not {trt_type!r}")
        try:
            return numpy_dtype(trt_type).type
        except TrtCompatError as error:
            raise TypeError(str(error)) from None

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            shim.patched.nptype(shim.patched.float32)
    except AttributeError:
        shim.override_all(catalog.MODULE, nptype)


def _explain_dynamic_volumes(shim: Shim) -> None:
    """Only here can two unknown axes be seen: their product is a plausible size."""
    multiply = shim.library.trt.volume

    def volume(iterable: Iterable[int]) -> object:
        shape = tuple(iterable)
        product = multiply(shape)
        if (
            any(isinstance(n, int) and n < 0 for n in shape)
            and shim.state.scope.caller_era() is not None
        ):
            say_once(
                f"trt.volume({shape}) is {product}, which is not a size: -1 stands for a dynamic "
                "axis. Set the input shapes on the context, and size buffers from its shapes."
            )
        return product

    shim.override_all(catalog.MODULE, volume)
