"""Building a network so that what was asked of an older TensorRT holds on the installed one."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, Sequence

from trtcompat.backends.library import Library
from trtcompat.builder import io_record
from trtcompat.builder.attention import prepare_attention
from trtcompat.builder.editor import NetworkEditor, has_layer
from trtcompat.builder.flow import live_layers
from trtcompat.builder.half import constrain_layers, narrow_layers
from trtcompat.builder.half_choice import loop_layers
from trtcompat.builder.half_formats import BF16, FP16, HalfFormat
from trtcompat.builder.half_refit import expose_weights
from trtcompat.builder.int8.conversion import convert_to_int8, explain_int8_failure, find_scale
from trtcompat.builder.io_types import (
    bypass_copies_of_bytes,
    dequantize_inputs,
    reorder_outputs,
    retype_inputs,
    retyping_outputs,
)
from trtcompat.builder.mending import rtx_faults
from trtcompat.builder.output_order import outputs_in_old_order
from trtcompat.builder.typing_mode import is_strongly_typed, needs_strong_typing
from trtcompat.errors import BuildError

Notify = Callable[[str], None]

_log = logging.getLogger("trtcompat")
_QDQ = ("QUANTIZE", "DEQUANTIZE")
_UNUSED = (
    "{0} was asked for, but the network has no convolution or matrix product that may use it, so "
    "no layer runs in {0}."
)


@dataclass(frozen=True)
class Translation:
    """What a build should mean. The mappings hold `trt.DataType` members."""

    half: bool = False
    bfloat16: bool = False
    int8: bool = False
    """Whether to add Q/DQ layers, unless the network has some."""
    scales: Mapping[str, float] = field(default_factory=dict)
    """The size of an INT8 step, by the tensor's name. INT8 inputs and outputs need one too."""
    layer_precisions: Mapping[str, Any] = field(default_factory=dict)
    """From `layer.precision`, by the layer's name."""
    output_types: Mapping[str, Any] = field(default_factory=dict)
    """From `layer.set_output_type`, by the tensor's name."""
    io_types: Mapping[str, Any] = field(default_factory=dict)
    """From assigning the `dtype` of a network's input or output, by its name."""
    int32_io: bool = False
    old_output_order: bool = False
    binding_order: Sequence[str] = ()
    """TensorRT 8's order of the inputs and outputs, if the network does not show it."""
    relax_workspace: bool = False
    """Whether to try again without the workspace limit, should the build fail."""

    @property
    def half_format(self) -> HalfFormat | None:
        """Of the two, FP16 has more digits."""
        return FP16 if self.half else BF16 if self.bfloat16 else None


def build_network(
    library: Library,
    builder: Any,
    network: Any,
    config: Any,
    translation: Translation,
    notify: Notify = _log.warning,
    more: Sequence[object] = (),
) -> Any:
    """The serialized plan, or None if TensorRT refused and told its logger why.

    The network and the config are left meaning what they did, ready for another build. `more` holds
    further arguments for TensorRT's `build_serialized_network`.
    """
    quantized = is_quantized(library, network)
    half = translation.half_format if is_strongly_typed(library, network) else None
    notes: list[str] = []

    def serialize() -> Any:
        return library.unpatched(builder).build_serialized_network(network, config, *more)

    def attempt(half_in_loops: bool) -> Any:
        notes.clear()
        with NetworkEditor(library, network) as editor:
            narrows = translation.int32_io and library.can.int64
            io_record.attach(editor, narrows=narrows, old_order=translation.binding_order)
            has_half, has_int8 = _edit(
                editor, config, translation, quantized, half_in_loops, notes.append
            )
            if not editor.strongly_typed:
                # Q/DQ layers of FP8 or INT4 have flags of their own, which INT8 may clash with.
                int8 = has_int8 and not needs_strong_typing(library, network)
                _set_precision_flags(editor, config, translation, int8)
            if half and not has_half and not has_int8:
                if not half_in_loops:
                    return None
                notes.append(_UNUSED.format(half.name))
            plan = serialize()
            if plan is None and translation.relax_workspace:
                plan = _build_without_limit(library, builder, config, serialize, notes.append)
            if plan is None:
                notes.extend(explain_int8_failure(editor) + rtx_faults.explain_failure(editor))
            return plan

    plan = attempt(half_in_loops=True)
    if plan is None and half and has_layer(library, network, "RECURRENCE"):
        plan = attempt(half_in_loops=False)
        if plan is not None:
            notes.append(
                f"{library} cannot build this network's loops in {half.name}, so they run in FP32."
            )
    for note in notes:
        notify(note)
    return plan


def is_quantized(library: Library, network: Any) -> bool:
    """Whether it has Q/DQ layers of its own. Those that a build added are left unused."""
    if not has_layer(library, network, *_QDQ):
        return False
    return any(layer.kind in _QDQ for layer in live_layers(NetworkEditor(library, network)))


def _set_precision_flags(
    editor: NetworkEditor, config: Any, translation: Translation, int8: bool
) -> None:
    if translation.bfloat16 and not editor.library.has("BuilderFlag.BF16"):
        raise BuildError(f"{editor.library} has no BF16, which came with 9. Ask for FP16.")
    flags = {"FP16": translation.half, "BF16": translation.bfloat16, "INT8": int8}
    for flag, wanted in flags.items():
        if wanted:
            editor.set_flag(config, flag)
    if translation.half_format:
        constrain_layers(editor, config, translation.layer_precisions)


def _edit(
    editor: NetworkEditor,
    config: Any,
    translation: Translation,
    quantized: bool,
    half_in_loops: bool,
    notify: Notify,
) -> tuple[bool, bool]:
    """Apply the passes, and say whether they left any layer in FP16, and any in INT8."""
    has_half, has_int8 = False, quantized
    half = translation.half_format if editor.strongly_typed else None
    dtypes = _io_types(editor, translation, quantized)
    scales = {name: scale for name in dtypes if (scale := find_scale(translation.scales, [name]))}
    if translation.old_output_order:
        reorder_outputs(editor, outputs_in_old_order(editor))
    retype_inputs(editor, dtypes)
    dequantize_inputs(editor, scales)
    if half or (translation.int8 and editor.strongly_typed and not quantized):
        expose_weights(editor, config)
    if translation.int8 and not has_int8:
        pinned = _pins(editor, translation, half_in_loops=True)
        has_int8 = convert_to_int8(editor, translation.scales, pinned, notify)
        if not has_int8 and editor.types.INT8 not in dtypes.values():
            notify(_UNUSED.format("INT8"))
    prepare_attention(editor)
    if half or any(
        dtypes[view.name] != view.dtype for view in map(editor.unpatched, editor.outputs())
    ):
        with retyping_outputs(editor, dtypes, scales) as outputs:
            if half:
                pins = _pins(editor, translation, half_in_loops)
                has_half = narrow_layers(editor, outputs, config, pins, half)
    bypass_copies_of_bytes(editor)
    return has_half, has_int8


def _io_types(editor: NetworkEditor, translation: Translation, quantized: bool) -> dict[str, Any]:
    """The type that each input and output must have in the engine."""
    types, dtypes = editor.types, {}
    for tensor in map(editor.unpatched, editor.inputs() + editor.outputs()):
        name, declared = tensor.name, tensor.dtype
        assigned = translation.io_types.get(name) if editor.strongly_typed else None
        narrows = translation.int32_io and declared.name == "INT64"
        dtypes[name] = assigned if assigned is not None else types.INT32 if narrows else declared
        has_scale = find_scale(translation.scales, [name]) or (quantized and declared == types.INT8)
        if assigned is not None and assigned == types.INT8 and not has_scale:
            raise BuildError(
                f"{name!r} cannot be made INT8 without a scale for its values. Give it a dynamic "
                "range, or ask for INT8 with a calibrator."
            )
    return dtypes


def _pins(editor: NetworkEditor, translation: Translation, half_in_loops: bool) -> dict[str, Any]:
    """Each pinned layer's precision. An FP32 output, pinned to avoid overflow, pins its layer."""
    asked = translation.layer_precisions.items()
    pins = {name: dtype for name, dtype in asked if dtype.name in ("FLOAT", "HALF", "BF16")}
    if translation.output_types:
        for layer in editor.layers():
            for tensor in layer.outputs:
                dtype = translation.output_types.get(editor.unpatched(tensor).name)
                if dtype is not None and dtype == editor.types.FLOAT:
                    pins[layer.name] = dtype
    if not half_in_loops:
        pins.update((layer.name, editor.types.FLOAT) for layer in loop_layers(editor.layers()))
    return pins


def _build_without_limit(
    library: Library, builder: Any, config: Any, serialize: Callable[[], Any], notify: Notify
) -> Any:
    pool, unpatched = library.trt.MemoryPoolType.WORKSPACE, library.unpatched(config)
    limit = unpatched.get_memory_pool_limit(pool)
    default = library.unpatched(
        library.unpatched(builder).create_builder_config()
    ).get_memory_pool_limit(pool)
    if limit >= default:
        return None
    unpatched.set_memory_pool_limit(pool, default)
    try:
        plan = serialize()
    finally:
        unpatched.set_memory_pool_limit(pool, limit)
    if plan is not None:
        notify(
            f"The workspace limit of {limit} bytes is too small for {library}, so the network was "
            "built again without it. The errors above are from the first try."
        )
    return plan
