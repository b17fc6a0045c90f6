"""`ICudaEngine`'s binding API, over named tensors."""

from __future__ import annotations

import functools
import operator
from typing import Callable

from trtcompat import catalog
from trtcompat.backends.native import Engine
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.numbering import UNKNOWN, Binding, bindings_of
from trtcompat.shim.features.bindings.profile_shapes import dims_in_profile

OWNER = "ICudaEngine"

_TAKE_NO_PROFILE = {
    "get_tensor_shape",
    "get_tensor_dtype",
    "get_tensor_location",
    "is_shape_inference_io",
}


def apply(shim: Shim) -> None:
    _restore_lookups(shim)
    _restore_descriptions(shim)
    _restore_profile_queries(shim)
    _override_subscript(shim)


def _restore_lookups(shim: Shim) -> None:
    def count(self: Engine) -> int:
        # Not `bindings_of`: `list(engine)` in modern code asks for the length too.
        unpatched = shim.unpatched(self)
        return int(unpatched.num_io_tensors * max(1, unpatched.num_optimization_profiles))

    def get_binding_index(self: Engine, name: str) -> int:
        if not isinstance(name, str):
            raise TypeError(f"get_binding_index() takes a name, not {name!r}")
        return bindings_of(shim, self).index_of(name)

    def get_binding_name(self: Engine, index: int) -> str | None:
        bindings = bindings_of(shim, self)
        return None if bindings.ask(index) is UNKNOWN else bindings.names[index]

    shim.restore(OWNER, "num_bindings", property(count))
    shim.restore(OWNER, "__len__", count)
    shim.restore(OWNER, "max_batch_size", property(lambda self: 1))
    shim.restore_all(OWNER, get_binding_index, get_binding_name)


def _restore_descriptions(shim: Shim) -> None:
    trt = shim.library.trt

    def restore(name: str, describe: Callable[[Engine, Binding], object]) -> None:
        tells_apart = name in ("get_binding_shape", "get_binding_dtype")

        def method(
            self: Engine,
            index: int | str | None = None,
            *,
            name: str | None = None,
            binding: int | str | None = None,
        ) -> object:
            given = [key for key in (index, name, binding) if key is not None]
            if len(given) != 1:
                raise TypeError(f"{method.__name__}() takes one binding, as an index or a name")
            bindings = bindings_of(shim, self)
            return describe(self, (bindings.ask if tells_apart else bindings.find)(given[0]))

        method.__name__ = name
        shim.restore(OWNER, name, method)

    def by_name(new: str) -> Callable[[Engine, Binding], object]:
        native = getattr(shim.unpatched(trt.ICudaEngine), new)
        if new in _TAKE_NO_PROFILE:
            return lambda engine, binding: native(engine, binding.tensor)
        return lambda engine, binding: native(engine, *binding)

    def dtype(engine: Engine, binding: Binding) -> object:
        bindings = bindings_of(shim, engine)
        bindings.facts.typed.add(binding.tensor)
        # The shim holds a shape tensor's values itself, in whichever width TensorRT wants.
        if binding.tensor in bindings.on_host or binding.tensor in bindings.narrowed:
            return trt.int32
        return shim.unpatched(engine).get_tensor_dtype(binding.tensor)

    describers = {old: by_name(new) for old, new in catalog.BY_NAME[OWNER].items()}
    describers.update(
        get_binding_dtype=dtype,
        get_binding_shape=functools.partial(dims_in_profile, shim),
        get_location=lambda engine, binding: trt.TensorLocation.DEVICE,
        binding_is_input=lambda engine, binding: binding.tensor in bindings_of(shim, engine).inputs,
        is_execution_binding=lambda engine, binding: binding is not UNKNOWN,
    )
    for name, describe in describers.items():
        restore(name, describe)


def _restore_profile_queries(shim: Shim) -> None:
    def get_profile_shape(self: Engine, profile_index: int, binding: int | str) -> object:
        tensor = bindings_of(shim, self).find(binding).tensor
        return shim.unpatched(self).get_tensor_profile_shape(tensor, profile_index)

    def get_profile_shape_input(self: Engine, profile_index: int, binding: int | str) -> object:
        bindings = bindings_of(shim, self)
        tensor = bindings.find(binding).tensor
        if tensor not in bindings.shape_inputs:
            raise RuntimeError(f"Binding {binding!r} is not an input shape tensor.")
        # By position: TensorRT has the two keywords the wrong way round.
        return shim.unpatched(self).get_tensor_profile_values(profile_index, tensor)

    shim.restore_all(OWNER, get_profile_shape, get_profile_shape_input)


def _override_subscript(shim: Shim) -> None:
    native = shim.to_wrap(OWNER, "__getitem__")

    def subscript(self: Engine, key: int | str) -> object:
        if isinstance(key, str):
            report.hit(OWNER, "__getitem__")
            return bindings_of(shim, self).index_of(key)
        if not shim.records.is_old(self):
            return native(self, key)
        bindings = bindings_of(shim, self)
        name = bindings.names[operator.index(key)]
        bindings.ask(operator.index(key) % len(bindings.names))
        return name

    shim.override(OWNER, "__getitem__", subscript)
