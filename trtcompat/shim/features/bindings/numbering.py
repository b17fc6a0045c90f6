"""An engine's named tensors, seen as TensorRT 8's numbered bindings.

With n tensors and K optimization profiles there are n * K bindings. Profile k owns the indices
from k * n, and from the second profile on their names end in " [profile k]".
"""

from __future__ import annotations

import operator
from typing import NamedTuple

from trtcompat.backends.native import (
    Engine,
)
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import order
from trtcompat.shim.messages import say_once


class Binding(NamedTuple):
    tensor: str
    profile: int


#: TensorRT answers for an unknown tensor as it did for an unknown binding, and logs it likewise.
UNKNOWN = Binding("(no such binding)", 0)


class Bindings:
    def __init__(self, shim: Shim, engine: Engine) -> None:
        own, trt = shim.own(engine), shim.library.trt
        #: The tensors in TensorRT's order, and in the order that the script sees.
        self.native = tuple(map(own.get_tensor_name, range(own.num_io_tensors)))
        pinned = order.arrange(self.native, shim.state.binding_orders)
        self.tensors = pinned or self.native
        self.profiles = range(max(1, own.num_optimization_profiles))
        self.names = tuple(
            f"{tensor} [profile {profile}]" if profile else tensor
            for profile in self.profiles
            for tensor in self.tensors
        )
        self.indices = {name: index for index, name in enumerate(self.names)}
        self.inputs = [t for t in self.tensors if own.get_tensor_mode(t) == trt.TensorIOMode.INPUT]
        self.dynamic_inputs = [t for t in self.inputs if -1 in tuple(own.get_tensor_shape(t))]
        #: Shape tensors, whose values now live in host memory.
        self.on_host = {
            t for t in self.tensors if own.get_tensor_location(t) == trt.TensorLocation.HOST
        }
        self.shape_inputs = [tensor for tensor in self.inputs if tensor in self.on_host]
        #: By profile, as `profile_shapes` comes to need them.
        self.output_shapes: dict[int, dict[str, tuple[int, ...]]] = {}
        if shim.records.engines.of(engine).ready_made or not shim.records.is_old(engine):
            self._warn_of_widths(own)
            if pinned is None:
                self._warn_of_order()

    def find(self, binding: int | str) -> Binding:
        """Look up an index or a name. -1, the index of an unknown name, is not the last."""
        index = (
            self.indices.get(binding, -1) if isinstance(binding, str) else operator.index(binding)
        )
        if not 0 <= index < len(self.names):
            say_once(f"The engine has no binding {binding!r}. It has {list(self.names)}.")
            return UNKNOWN
        profile, position = divmod(index, len(self.tensors))
        return Binding(self.tensors[position], profile)

    def _warn_of_widths(self, own: Engine) -> None:
        on_device = (tensor for tensor in self.tensors if tensor not in self.on_host)
        wide = [tensor for tensor in on_device if own.get_tensor_dtype(tensor).name == "INT64"]
        if wide:
            say_once(
                f"This plan's tensors {wide} are int64, where TensorRT 8 had int32. Buffers that "
                "assume four bytes an element will be overrun or misread. Use the type that "
                "get_binding_dtype gives, or build the plan again through trtcompat's shim."
            )

    def _warn_of_order(self) -> None:
        outputs = [tensor for tensor in self.tensors if tensor not in self.inputs]
        if len(outputs) > 1:
            say_once(
                f"This plan lists its outputs as {outputs}. Unless it was built through "
                "trtcompat's shim, TensorRT 8 may have listed them in another order. If the code "
                "takes outputs by position, pin the order that it expects with --binding-order, "
                "or with binding_order= in install()."
            )


def bindings_of(shim: Shim, engine: Engine) -> Bindings:
    record = shim.records.engines.of(engine)
    if record.bindings is None:
        record.bindings = Bindings(shim, engine)
    return record.bindings
