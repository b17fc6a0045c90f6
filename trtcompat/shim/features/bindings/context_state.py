"""What TensorRT 8 kept in an execution context and later versions do not."""

from __future__ import annotations

import math

from trtcompat.backends.native import Context
from trtcompat.backends.protocol import Range
from trtcompat.dtypes import Array, numpy_dtype
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.int32 import aligned_zeros
from trtcompat.shim.features.bindings.numbering import bindings_of


class ContextState:
    def __init__(self, shim: Shim, context: Context) -> None:
        engine = shim.unpatched(context).engine
        self.bindings = bindings_of(shim, engine)
        #: Inputs whose shape is left over from another profile. TensorRT 8 forgot those.
        self.stale: set[str] = set()
        #: Whether a list of bindings can go to TensorRT as it is. The first call finds out.
        self.is_plain = False
        #: The values of shape tensors, by name.
        self.host_values: dict[str, Array] = {}
        self.select(max(0, shim.unpatched(context).active_optimization_profile))
        for tensor in self.bindings.on_host.difference(self.bindings.inputs):
            self.hold_on_host(shim, context, tensor)

    def select(self, profile: int) -> None:
        """Work out, ahead of the calls, which part of a list of bindings a profile reads."""
        tensors = self.bindings.tensors
        self.profile = profile
        #: The range of shapes of the inputs that have been asked about.
        self.limits: dict[str, Range] = {}
        self.length_needed = (profile + 1) * len(tensors)
        self.slots = tuple(
            (tensor, index)
            for index, tensor in enumerate(tensors, profile * len(tensors))
            if tensor not in self.bindings.on_host
        )

    def hold_on_host(self, shim: Shim, context: Context, tensor: str) -> Array:
        """Return the array that holds a shape tensor's values, having bound it."""
        unpatched = shim.unpatched(context)
        if tensor not in self.host_values:
            engine = shim.unpatched(unpatched.engine)
            dtype = numpy_dtype(engine.get_tensor_dtype(tensor))
            count = math.prod(engine.get_tensor_shape(tensor))
            self.host_values[tensor] = aligned_zeros(count, dtype)
        unpatched.set_tensor_address(tensor, self.host_values[tensor].ctypes.data)
        return self.host_values[tensor]


def state_of(shim: Shim, context: Context) -> ContextState:
    record = shim.records.contexts.of(context)
    if record.by_binding is None:
        record.by_binding = ContextState(shim, context)
    return record.by_binding


def goes_by_binding(shim: Shim, context: Context) -> bool:
    """An engine that other code loaded counts as old once the old API is used on its context."""
    is_used_so = shim.records.contexts.of(context).by_binding is not None
    return is_used_so or shim.records.is_old(shim.unpatched(context).engine)
