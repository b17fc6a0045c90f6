"""`ICudaEngine`'s binding API, over named tensors."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable

from trtcompat import catalog
from trtcompat.shim import eras, objects, report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.numbering import UNKNOWN, Binding, bindings_of, forget_engines
from trtcompat.shim.features.bindings.profile_shapes import dims_in_profile
from trtcompat.shim.messages import say

OWNER = "ICudaEngine"

_TAKE_NO_PROFILE = {
    "get_tensor_shape",
    "get_tensor_dtype",
    "get_tensor_location",
    "is_shape_inference_io",
}


def install(shim: Shim) -> None:
    shim.patcher.on_undo(forget_engines)
    _restore_lookups(shim)
    _restore_descriptions(shim)
    _restore_profile_queries(shim)
    _override_subscript(shim)


def is_old(engine: Any) -> bool:
    """Whether code that thinks in bindings created this engine."""
    return eras.has_bindings(objects.era_of(engine))


def _restore_lookups(shim: Shim) -> None:
    library = shim.library

    def count(self: Any) -> int:
        # Not `bindings_of`, which warns: `list(engine)` in modern code asks for the length too.
        own = library.own(self)
        return int(own.num_io_tensors * max(1, own.num_optimization_profiles))

    def get_binding_index(self: Any, name: str) -> int:
        if not isinstance(name, str):
            raise TypeError(f"get_binding_index() takes a name, not {name!r}")
        return bindings_of(library, self).indices.get(name, -1)

    def get_binding_name(self: Any, index: int) -> str | None:
        bindings = bindings_of(library, self)
        return None if bindings.find(index) is UNKNOWN else bindings.names[index]

    shim.restore(OWNER, "num_bindings", property(count))
    shim.restore(OWNER, "__len__", count)
    shim.restore(OWNER, "max_batch_size", property(lambda self: 1))
    shim.restore_all(OWNER, get_binding_index, get_binding_name)


def _restore_descriptions(shim: Shim) -> None:
    library, trt = shim.library, shim.library.trt

    def restore(name: str, describe: Callable[[Any, Binding], Any]) -> None:
        def method(self: Any, index: Any = None, *, name: Any = None, binding: Any = None) -> Any:
            given = [key for key in (index, name, binding) if key is not None]
            if len(given) != 1:
                raise TypeError(f"{method.__name__}() takes one binding, as an index or a name")
            return describe(self, bindings_of(library, self).find(given[0]))

        method.__name__ = name
        shim.restore(OWNER, name, method)

    def by_name(new: str) -> Callable[[Any, Binding], Any]:
        native = getattr(library.own(trt.ICudaEngine), new)
        if new in _TAKE_NO_PROFILE:
            return lambda engine, binding: native(engine, binding.tensor)
        return lambda engine, binding: native(engine, *binding)

    def dtype(engine: Any, binding: Binding) -> Any:
        # The shim holds a shape tensor's values itself, in whichever width TensorRT wants.
        if binding.tensor in bindings_of(library, engine).on_host:
            return trt.int32
        return library.own(engine).get_tensor_dtype(binding.tensor)

    describers = {old: by_name(new) for old, new in catalog.BY_NAME[OWNER].items()}
    describers.update(
        get_binding_dtype=dtype,
        get_binding_shape=functools.partial(dims_in_profile, library),
        get_location=lambda engine, binding: trt.TensorLocation.DEVICE,
        binding_is_input=lambda engine, binding: (
            binding.tensor in bindings_of(library, engine).inputs
        ),
        is_shape_binding=by_name("is_shape_inference_io"),
        is_execution_binding=lambda engine, binding: binding is not UNKNOWN,
    )
    for name, describe in describers.items():
        restore(name, describe)


def _restore_profile_queries(shim: Shim) -> None:
    library = shim.library

    def get_profile_shape(self: Any, profile_index: int, binding: Any) -> Any:
        tensor = bindings_of(library, self).find(binding).tensor
        return library.own(self).get_tensor_profile_shape(tensor, profile_index)

    def get_profile_shape_input(self: Any, profile_index: int, binding: Any) -> Any:
        bindings = bindings_of(library, self)
        tensor = bindings.find(binding).tensor
        if tensor not in bindings.shape_inputs:
            raise RuntimeError(f"Binding {binding!r} is not an input shape tensor.")
        # By position: TensorRT has the two keywords the wrong way round.
        return library.own(self).get_tensor_profile_values(profile_index, tensor)

    shim.restore_all(OWNER, get_profile_shape, get_profile_shape_input)


def _override_subscript(shim: Shim) -> None:
    library = shim.library
    native = library.own(library.trt.ICudaEngine).__getattr__("__getitem__")

    def subscript(self: Any, key: Any) -> Any:
        if isinstance(key, str):
            report.hit(OWNER, "__getitem__")
            return bindings_of(library, self).indices.get(key, -1)
        if not is_old(self):
            return native(self, key)
        return bindings_of(library, self).names[operator.index(key)]

    shim.override(OWNER, "__getitem__", subscript)


def follow_pinned_order(shim: Shim) -> None:
    """Scripts for 8.5 fill a list of bindings in the order of `get_tensor_name`."""
    library = shim.library
    if library.can.bindings:
        say(f"{library} numbers its bindings itself, so the pinned order is not applied.")
        return
    native = library.own(library.trt.ICudaEngine).get_tensor_name

    def get_tensor_name(self: Any, index: int) -> Any:
        if is_old(self):
            tensors = bindings_of(library, self).tensors
            if 0 <= index < len(tensors):
                return tensors[index]
        return native(self, index)

    shim.override(OWNER, "get_tensor_name", get_tensor_name)
