"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.backends.native import Context
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import open_version
from trtcompat.shim.features.loading import engine_memory, runtime, tensors


def applies(shim: Shim) -> bool:
    is_in_doubt = any(v.is_inferred or open_version.is_open(v) for v in shim.state.written_for)
    return is_in_doubt or shim.serves_other_versions


def apply(shim: Shim) -> None:
    runtime.apply(shim)
    engine_memory.apply(shim)
    if not shim.library.can.bindings:
        tensors.apply(shim)
    shim.restore("Refitter", "__enter__", lambda self: self)
    shim.restore("Refitter", "__exit__", lambda self, *error: None)
    _override_shape_inputs_specified(shim)


def _override_shape_inputs_specified(shim: Shim) -> None:
    """TensorRT 10 kept this name, but dropped the call that it asked about."""

    def getter(context: Context) -> bool:
        unpatched = shim.unpatched(context)
        engine = shim.unpatched(unpatched.engine)
        return all(
            unpatched.get_tensor_address(tensor)
            for tensor in map(engine.get_tensor_name, range(engine.num_io_tensors))
            if engine.get_tensor_location(tensor).name == "HOST"
            and engine.get_tensor_mode(tensor).name == "INPUT"
        )

    owner, name = "IExecutionContext", "all_shape_inputs_specified"
    if shim.wants(owner, name) and not shim.has(owner, "set_shape_input"):
        shim.override(owner, name, property(getter), report_uses=True)
