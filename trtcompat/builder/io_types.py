"""Giving a live network's tensors the types that a weakly typed TensorRT let scripts assign."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from trtcompat.builder.editor import NetworkEditor, readers, spare_name
from trtcompat.builder.int8.qdq import dequantize, quantize
from trtcompat.errors import BuildError
from trtcompat.extras import install_command


class _Settings(NamedTuple):
    dtype: Any
    formats: int


def retype_inputs(editor: NetworkEditor, dtypes: Mapping[str, Any]) -> None:
    """Make each input arrive in its type, and cast it to what its readers expect."""
    for position in range(editor.network.num_inputs):
        tensor = editor.inputs()[position]
        view = editor.unpatched(tensor)
        declared, wanted = view.dtype, dtypes[view.name]
        if declared == wanted:
            continue
        with contextlib.suppress(AttributeError):  # TensorRT 11 and RTX 1.5 dropped the setter
            editor.assign(view, "dtype", wanted)
        if view.dtype == wanted:
            for layer, index in readers(editor.layers(), tensor):
                editor.set_input(layer, index, editor.cast(tensor, declared))
        else:
            _replace_inputs_from(editor, position, wanted)


def _replace_inputs_from(editor: NetworkEditor, position: int, dtype: Any) -> None:
    """A new input goes last, so the later ones are replaced too. This cannot be undone."""
    first, *later = editor.inputs()[position:]
    # Removing a dynamic input corrupts the network: the build then fails an internal assertion.
    if any(-1 in tuple(editor.unpatched(tensor).shape) for tensor in (first, *later)):
        raise BuildError(
            f"{editor.library} cannot change the input {editor.unpatched(first).name!r} to "
            f"{dtype.name} in a finished network with dynamic shapes. Give it that type in "
            "add_input or in the ONNX model. int64 inputs are narrowed while parsing if onnx is "
            f"installed: {install_command('onnx')}"
        )
    _replace_input(editor, first, dtype)
    for tensor in later:
        _replace_input(editor, tensor, editor.unpatched(tensor).dtype)


def _replace_input(editor: NetworkEditor, tensor: Any, dtype: Any) -> None:
    old = editor.unpatched(tensor)
    name, declared = old.name, old.dtype
    old.name = spare_name(name)
    new = editor.network.add_input(name, dtype, old.shape)
    _allow_formats(editor.unpatched(new), old.allowed_formats)
    for layer, index in readers(editor.layers(), tensor):
        source = new if dtype == declared else editor.cast(new, declared)
        editor.unpatched(layer.native).set_input(index, source)
    editor.network.remove_tensor(tensor)


def dequantize_inputs(editor: NetworkEditor, scales: Mapping[str, float]) -> None:
    """An INT8 input that has a scale stands for its integers times that, also where it is cast."""
    for tensor in editor.inputs():
        view = editor.unpatched(tensor)
        if view.dtype == editor.types.INT8 and view.name in scales:
            for layer, index in readers(editor.layers(), tensor):
                if layer.kind not in ("DEQUANTIZE", "SHAPE"):
                    values = dequantize(editor, tensor, editor.types.FLOAT, scales[view.name])
                    editor.set_input(layer, index, values)


@contextlib.contextmanager
def retyping_outputs(
    editor: NetworkEditor, dtypes: Mapping[str, Any], scales: Mapping[str, float]
) -> Iterator[list[Any]]:
    """Yields the outputs. After the block each has its place, its name and its type in `dtypes`.

    Inside it there are none, and one whose type changed there is replaced by a cast even if it
    needs none: TensorRT-RTX 1.4 holds a tensor to its declared type for as long as it is an output.
    """
    outputs = editor.outputs()
    views = [editor.unpatched(tensor) for tensor in outputs]
    before = _settings(editor, outputs)
    wanted = [old._replace(dtype=dtypes[view.name]) for old, view in zip(before, views)]
    set_outputs(editor, [])
    yield outputs
    # All read first, since TensorRT infers the types again after each edit. Where it is weakly
    # typed, an unmarked tensor does not show the type that was assigned to it.
    inferred = [view.dtype if editor.strongly_typed else o.dtype for view, o in zip(views, before)]
    finals = list(outputs)
    for position, (old, now, new) in enumerate(zip(before, inferred, wanted)):
        if not old.dtype == now == new.dtype:
            finals[position] = _converted(editor, outputs[position], new.dtype, scales)
            editor.pass_name(outputs[position], finals[position])
    _mark(editor, finals, wanted)


def _converted(editor: NetworkEditor, tensor: Any, dtype: Any, scales: Mapping[str, float]) -> Any:
    name, float32 = editor.unpatched(tensor).name, editor.types.FLOAT
    if dtype != editor.types.INT8 or name not in scales:
        return editor.cast(tensor, dtype)
    return quantize(editor, editor.cast(tensor, float32), float32, scales[name])


def bypass_copies_of_bytes(editor: NetworkEditor) -> None:
    """Only an input or an output may be uint8, so an identity layer's cannot be an inner tensor."""
    inputs = {x for x in editor.inputs() if editor.unpatched(x).dtype.name == "UINT8"}
    layers = editor.layers() if inputs and editor.strongly_typed else []
    for layer in layers:
        is_copy = layer.kind == "IDENTITY" and layer.inputs[0] in inputs
        if is_copy and layer.outputs[0] not in editor.outputs():
            for reader, index in readers(layers, layer.outputs[0]):
                editor.set_input(reader, index, layer.inputs[0])
            editor.set_input(layer, 0, editor.cast(layer.inputs[0], editor.types.FLOAT))


def replace_outputs(editor: NetworkEditor, replacements: Mapping[Any, Any]) -> None:
    """Each replacement that stands for an output takes over its place, type and formats."""
    outputs = editor.outputs()
    if any(tensor in replacements for tensor in outputs):
        settings = _settings(editor, outputs)
        set_outputs(editor, [])
        _mark(editor, [replacements.get(tensor, tensor) for tensor in outputs], settings)


def reorder_outputs(editor: NetworkEditor, order: Sequence[Any]) -> None:
    if list(order) != editor.outputs():
        settings = _settings(editor, order)
        set_outputs(editor, [])
        _mark(editor, order, settings)


def _settings(editor: NetworkEditor, tensors: Sequence[Any]) -> list[_Settings]:
    return [_Settings(view.dtype, view.allowed_formats) for view in map(editor.unpatched, tensors)]


def set_outputs(editor: NetworkEditor, tensors: Sequence[Any]) -> None:
    """As `editor.set_outputs`, but its undoing restores what TensorRT forgets on unmarking."""
    for view in map(editor.unpatched, editor.outputs()):
        editor.callback(_allow_formats, view, view.allowed_formats)
        allow_linear(editor, view)  # or TensorRT-RTX fails on the tensor once it is unmarked
        if not editor.strongly_typed:
            editor.assign(view, "dtype", view.dtype)
    editor.set_outputs(tensors)


def _mark(editor: NetworkEditor, tensors: Sequence[Any], settings: Sequence[_Settings]) -> None:
    editor.set_outputs(tensors)
    for view, (dtype, formats) in zip(map(editor.unpatched, tensors), settings):
        _allow_formats(view, formats)
        if not editor.strongly_typed:  # there an output's type is not inferred
            editor.assign(view, "dtype", dtype)


def allow_linear(editor: NetworkEditor, view: Any) -> None:
    linear = 1 << int(editor.library.trt.TensorFormat.LINEAR)
    if not view.allowed_formats & linear:
        editor.assign(view, "allowed_formats", linear)


def _allow_formats(tensor: Any, formats: int) -> None:
    if tensor.allowed_formats != formats:  # assigning the default back makes the build fail
        tensor.allowed_formats = formats
