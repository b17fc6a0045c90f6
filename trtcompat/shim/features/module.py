"""Names at the top of `tensorrt`: its version, its helpers and its extension module."""

from __future__ import annotations

import sys
import warnings
from typing import Any, Iterable

from trtcompat import catalog
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import TrtCompatError
from trtcompat.shim import eras, scope
from trtcompat.shim.core import Shim
from trtcompat.shim.messages import say_once


def install(shim: Shim) -> None:
    library = shim.library
    if any(version.version_on(library) != library.version for version in shim.written_for):
        shim.once(_show_covered_code_its_version)
    if eras.has_bindings(shim.oldest) and not library.can.bindings:
        shim.once(_expose_extension_module)
    shim.once(_mend_nptype)


def _show_covered_code_its_version(shim: Shim) -> None:
    def version(module: Any) -> Any:
        written_for = scope.caller_written_for()
        real = vars(module)["__version__"]
        return real if written_for is None else written_for.version_on(shim.library)

    def set_version(module: Any, value: str) -> None:
        vars(module)["__version__"] = value

    shim.add_module_descriptor("__version__", property(version, set_version))


def _expose_extension_module(shim: Shim) -> None:
    """Old code imports from `tensorrt.tensorrt`, which the split wheels and RTX keep elsewhere."""
    trt = shim.trt
    extension = sys.modules.get(trt.ICudaEngine.__module__, trt)
    if extension is not trt:
        shim.patcher.set(extension, "__getattr__", lambda name: _public(trt, name))
    if "tensorrt" not in vars(trt):
        shim.patcher.set(trt, "tensorrt", extension)
    shim.add_submodule("tensorrt", extension)


def _public(module: Any, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(module, name)


def _mend_nptype(shim: Shim) -> None:
    """Before 8.6 it reads `np.bool`, and so fails for every type on NumPy 1.24 to 1.26."""

    def nptype(trt_type: Any) -> Any:
        if not isinstance(trt_type, shim.trt.DataType):
            raise TypeError(f"nptype() takes a trt.DataType, not {trt_type!r}")
        try:
            return numpy_dtype(trt_type).type
        except TrtCompatError as error:
            raise TypeError(str(error)) from None

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            shim.trt.nptype(shim.trt.float32)
    except AttributeError:
        shim.override_all(catalog.MODULE, nptype)


def explain_dynamic_volumes(shim: Shim) -> None:
    """Only here can two unknown axes be seen: their product is a plausible size."""
    multiply = shim.library.trt.volume

    def volume(iterable: Iterable[int]) -> Any:
        shape = tuple(iterable)
        product = multiply(shape)
        if any(isinstance(n, int) and n < 0 for n in shape) and scope.caller_era() is not None:
            say_once(
                f"trt.volume({shape}) is {product}, which is not a size: -1 stands for a dynamic "
                "axis. Set the input shapes on the context, and size buffers from its shapes."
            )
        return product

    shim.override_all(catalog.MODULE, volume)
