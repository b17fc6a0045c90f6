"""An engine's shapes as TensorRT 8 gave them: for each profile, with -1 only where it varies.

Later versions give one shape for an input, and for an output that of the first profile.
"""

from __future__ import annotations

from typing import Callable

from trtcompat.backends.native import Dims, Engine
from trtcompat.backends.protocol import Shape, common_shape
from trtcompat.shim.core import Shim
from trtcompat.shim.cuda import default_stream
from trtcompat.shim.features.bindings.context_state import ContextState
from trtcompat.shim.features.bindings.numbering import UNKNOWN, Binding, bindings_of

_SMALLEST_BEST_LARGEST = range(3)


def dims_in_profile(shim: Shim, engine: Engine, binding: Binding) -> Dims:
    bindings, unpatched = bindings_of(shim, engine), shim.unpatched(engine)
    make_dims: Callable[[Shape], Dims] = shim.library.trt.Dims
    if binding.tensor in bindings.dynamic_inputs:
        return make_dims(input_shape(shim, engine, binding))
    is_output = binding is not UNKNOWN and binding.tensor not in bindings.inputs
    if not (is_output and binding.profile and _profiles_differ(shim, engine, binding.profile)):
        return unpatched.get_tensor_shape(binding.tensor)
    if binding.profile not in bindings.output_shapes:
        bindings.output_shapes[binding.profile] = _output_shapes(shim, engine, binding.profile)
    return make_dims(bindings.output_shapes[binding.profile][binding.tensor])


def input_shape(shim: Shim, engine: Engine, binding: Binding) -> Shape:
    return common_shape(shim.unpatched(engine).get_tensor_profile_shape(*binding))


def _profiles_differ(shim: Shim, engine: Engine, profile: int) -> bool:
    """Whether a profile and the first fix different lengths, or may through a shape input."""
    bindings = bindings_of(shim, engine)
    return bool(bindings.shape_inputs) or any(
        input_shape(shim, engine, Binding(tensor, 0))
        != input_shape(shim, engine, Binding(tensor, profile))
        for tensor in bindings.dynamic_inputs
    )


def _output_shapes(shim: Shim, engine: Engine, profile: int) -> dict[str, Shape]:
    """Only a context can work them out. This one has no memory, and never runs."""
    bindings, unpatched = bindings_of(shim, engine), shim.unpatched(engine)
    context = unpatched.create_execution_context(
        shim.library.trt.ExecutionContextAllocationStrategy.USER_MANAGED
    )
    scratch, state = shim.unpatched(context), ContextState(shim, context)
    scratch.set_optimization_profile_async(profile, 0)
    default_stream.synchronize()
    seen: dict[str, list[Shape]] = {t: [] for t in bindings.tensors if t not in bindings.inputs}
    for which in _SMALLEST_BEST_LARGEST:
        for tensor in bindings.dynamic_inputs:
            scratch.set_input_shape(
                tensor, unpatched.get_tensor_profile_shape(tensor, profile)[which]
            )
        for tensor in bindings.shape_inputs:
            values = unpatched.get_tensor_profile_values(profile, tensor)[which]
            state.hold_on_host(shim, context, tensor)[:] = values
        for tensor, shapes in seen.items():
            shapes.append(tuple(scratch.get_tensor_shape(tensor)))
    return {tensor: common_shape(shapes) for tensor, shapes in seen.items()}
