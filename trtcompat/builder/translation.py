"""Building a network so that what was asked of an older TensorRT holds on the installed one."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Any, Callable, Mapping

from trtcompat.backends.library import Library
from trtcompat.builder.editor import NetworkEditor, has_layer
from trtcompat.builder.half import convert_to_half
from trtcompat.builder.half_choice import loop_layers
from trtcompat.builder.io_types import retype_inputs, retyping_outputs
from trtcompat.builder.output_order import outputs_in_old_order

Notify = Callable[[str], None]

_log = logging.getLogger("trtcompat")
_NOTHING_IN_HALF = (
    "FP16 was asked for, but the network has no convolution or matrix product that may use it, so "
    "no layer runs in FP16."
)


@dataclass(frozen=True)
class Translation:
    """What a build should mean. The mappings hold `trt.DataType` members."""

    half: bool = False
    layer_precisions: Mapping[str, Any] = field(default_factory=dict)
    """From `layer.precision`, by the layer's name."""
    output_types: Mapping[str, Any] = field(default_factory=dict)
    """From `layer.set_output_type`, by the tensor's name."""
    io_types: Mapping[str, Any] = field(default_factory=dict)
    """From assigning the `dtype` of a network's input or output, by its name."""
    int32_io: bool = False
    old_output_order: bool = False
    relax_workspace: bool = False
    """Whether to try again without the workspace limit, should the build fail."""


def build_network(
    library: Library,
    builder: Any,
    network: Any,
    config: Any,
    translation: Translation,
    notify: Notify = _log.warning,
) -> Any:
    """The serialized plan, or None if TensorRT refused and told its logger why.

    The network and the config are left meaning what they did, ready for another build.
    """
    quantized = is_quantized(library, network)
    converts = translation.half and library.can.strongly_typed

    def attempt(half_in_loops: bool) -> Any:
        with NetworkEditor(library, network) as editor:
            if not library.can.strongly_typed:
                _set_precision_flags(editor, config, translation.half, quantized)
            has_half = _edit(editor, translation, half_in_loops)
            if converts and not has_half and not quantized:
                if not half_in_loops:
                    return None
                notify(_NOTHING_IN_HALF)
            plan = library.own(builder).build_serialized_network(network, config)
            if plan is None and translation.relax_workspace:
                plan = _build_without_limit(library, builder, network, config, notify)
            return plan

    plan = attempt(half_in_loops=True)
    if plan is None and converts and has_layer(library, network, "RECURRENCE"):
        plan = attempt(half_in_loops=False)
        if plan is not None:
            notify(f"{library} cannot build this network's loops in FP16, so they run in FP32.")
    return plan


def is_quantized(library: Library, network: Any) -> bool:
    return has_layer(library, network, "DEQUANTIZE")


def _set_precision_flags(editor: NetworkEditor, config: Any, half: bool, int8: bool) -> None:
    flags, own = editor.library.trt.BuilderFlag, editor.own(config)
    for flag, wanted in ((flags.FP16, half), (flags.INT8, int8)):
        if wanted and not own.get_flag(flag):
            own.set_flag(flag)
            editor.callback(own.clear_flag, flag)


def _edit(editor: NetworkEditor, translation: Translation, half_in_loops: bool) -> bool:
    """Apply the passes, and say whether they left any layer in FP16."""
    library = editor.library
    converts = translation.half and library.can.strongly_typed
    narrows = translation.int32_io and library.can.int64
    if not (converts or narrows or translation.io_types or translation.old_output_order):
        return False
    outputs = outputs_in_old_order(editor) if translation.old_output_order else editor.outputs()
    dtypes = _io_types(editor, translation)
    retype_inputs(editor, dtypes)
    with retyping_outputs(editor, outputs, dtypes):
        return converts and convert_to_half(editor, _pins(editor, translation, half_in_loops))


def _io_types(editor: NetworkEditor, translation: Translation) -> dict[str, Any]:
    """The type that each input and output must have in the engine."""
    dtypes = {}
    for tensor in map(editor.own, editor.inputs() + editor.outputs()):
        narrow = translation.int32_io and tensor.dtype.name == "INT64"
        dtypes[tensor.name] = editor.types.INT32 if narrow else tensor.dtype
    if editor.library.can.strongly_typed:
        dtypes.update(translation.io_types)
    return dtypes


def _pins(editor: NetworkEditor, translation: Translation, half_in_loops: bool) -> dict[str, Any]:
    """Each pinned layer's precision. An FP32 output, pinned to avoid overflow, pins its layer."""
    floats = (editor.types.FLOAT, editor.types.HALF)
    pins = {name: dtype for name, dtype in translation.layer_precisions.items() if dtype in floats}
    if translation.output_types:
        for layer in editor.layers():
            for tensor in layer.outputs:
                dtype = translation.output_types.get(editor.own(tensor).name)
                if dtype is not None and dtype == editor.types.FLOAT:
                    pins[layer.name] = dtype
    if not half_in_loops:
        pins.update((layer.name, editor.types.FLOAT) for layer in loop_layers(editor.layers()))
    return pins


def _build_without_limit(
    library: Library, builder: Any, network: Any, config: Any, notify: Notify
) -> Any:
    pool, own = library.trt.MemoryPoolType.WORKSPACE, library.own(config)
    limit = own.get_memory_pool_limit(pool)
    default = library.own(library.own(builder).create_builder_config()).get_memory_pool_limit(pool)
    if limit >= default:
        return None
    own.set_memory_pool_limit(pool, default)
    try:
        plan = library.own(builder).build_serialized_network(network, config)
    finally:
        own.set_memory_pool_limit(pool, limit)
    if plan is not None:
        notify(
            f"The workspace limit of {limit} bytes is too small for {library}, so the network was "
            "built again without it. The errors above are from the first try."
        )
    return plan
