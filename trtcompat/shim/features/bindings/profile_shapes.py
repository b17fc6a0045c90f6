"""An engine's shapes as TensorRT 8 gave them: for each profile, with -1 only where it varies.

Later versions give one shape for an input, and for an output that of the first profile.
"""

from __future__ import annotations

from typing import Any, Iterable, Sequence, Tuple

from trtcompat.backends.library import Library
from trtcompat.shim.cuda import default_stream
from trtcompat.shim.features.bindings.context_state import ContextState
from trtcompat.shim.features.bindings.numbering import UNKNOWN, Binding, bindings_of

Shape = Tuple[int, ...]

_SMALLEST_BEST_LARGEST = range(3)


def dims_in_profile(library: Library, engine: Any, binding: Binding) -> Any:
    bindings, own = bindings_of(library, engine), library.own(engine)
    if binding.tensor in bindings.dynamic_inputs:
        return library.trt.Dims(input_shape(library, engine, binding))
    is_output = binding is not UNKNOWN and binding.tensor not in bindings.inputs
    if not (is_output and binding.profile and _profiles_differ(library, engine, binding.profile)):
        return own.get_tensor_shape(binding.tensor)
    if binding.profile not in bindings.output_shapes:
        bindings.output_shapes[binding.profile] = _output_shapes(library, engine, binding.profile)
    return library.trt.Dims(bindings.output_shapes[binding.profile][binding.tensor])


def input_shape(library: Library, engine: Any, binding: Binding) -> Shape:
    return _common_lengths(library.own(engine).get_tensor_profile_shape(*binding))


def _common_lengths(shapes: Iterable[Sequence[int]]) -> Shape:
    return tuple(lengths[0] if len(set(lengths)) == 1 else -1 for lengths in zip(*shapes))


def _profiles_differ(library: Library, engine: Any, profile: int) -> bool:
    """Whether a profile and the first fix different lengths, or may through a shape input."""
    bindings = bindings_of(library, engine)
    return bool(bindings.shape_inputs) or any(
        input_shape(library, engine, Binding(tensor, 0))
        != input_shape(library, engine, Binding(tensor, profile))
        for tensor in bindings.dynamic_inputs
    )


def _output_shapes(library: Library, engine: Any, profile: int) -> dict[str, Shape]:
    """Only a context can work them out. This one has no memory, and never runs."""
    bindings, own = bindings_of(library, engine), library.own(engine)
    context = own.create_execution_context(
        library.trt.ExecutionContextAllocationStrategy.USER_MANAGED
    )
    scratch, state = library.own(context), ContextState(library, context)
    scratch.set_optimization_profile_async(profile, 0)
    default_stream.synchronize()
    seen: dict[str, list[Shape]] = {t: [] for t in bindings.tensors if t not in bindings.inputs}
    for which in _SMALLEST_BEST_LARGEST:
        for tensor in bindings.dynamic_inputs:
            scratch.set_input_shape(tensor, own.get_tensor_profile_shape(tensor, profile)[which])
        for tensor in bindings.shape_inputs:
            values = own.get_tensor_profile_values(profile, tensor)[which]
            state.hold_on_host(library, context, tensor)[:] = values
        for tensor, shapes in seen.items():
            shapes.append(tuple(scratch.get_tensor_shape(tensor)))
    return {tensor: _common_lengths(shapes) for tensor, shapes in seen.items()}
