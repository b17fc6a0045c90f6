"""Giving a live network's tensors the types that a weakly typed TensorRT let scripts assign."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Mapping, Sequence

from trtcompat.builder.editor import NetworkEditor, readers, spare_name
from trtcompat.errors import BuildError
from trtcompat.extras import install_command


def retype_inputs(editor: NetworkEditor, dtypes: Mapping[str, Any]) -> None:
    """Make each input arrive in its type, and cast it to what its readers expect."""
    for position in range(editor.network.num_inputs):
        tensor = editor.inputs()[position]
        view = editor.own(tensor)
        declared, wanted = view.dtype, dtypes[view.name]
        if declared == wanted:
            continue
        _refuse_int8(editor, view.name, wanted)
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
    if any(-1 in tuple(editor.own(tensor).shape) for tensor in (first, *later)):
        raise BuildError(
            f"{editor.library} cannot change the input {editor.own(first).name!r} to {dtype.name} "
            "in a finished network with dynamic shapes. Give it that type in add_input or in the "
            "ONNX model. int64 inputs are narrowed while parsing if onnx is installed: "
            f"{install_command('onnx')}"
        )
    _replace_input(editor, first, dtype)
    for tensor in later:
        _replace_input(editor, tensor, editor.own(tensor).dtype)


def _replace_input(editor: NetworkEditor, tensor: Any, dtype: Any) -> None:
    old = editor.own(tensor)
    name, declared = old.name, old.dtype
    old.name = spare_name(name)
    new = editor.network.add_input(name, dtype, old.shape)
    _allow_formats(editor.own(new), old.allowed_formats)
    for layer, index in readers(editor.layers(), tensor):
        source = new if dtype == declared else editor.cast(new, declared)
        editor.own(layer.native).set_input(index, source)
    editor.network.remove_tensor(tensor)


@contextlib.contextmanager
def retyping_outputs(
    editor: NetworkEditor, outputs: Sequence[Any], dtypes: Mapping[str, Any]
) -> Iterator[None]:
    """After the block these are the outputs, in this order, each with its name and in its type.

    Inside it there are none, and one whose type changed there is replaced by a cast even if it
    needs none: TensorRT-RTX 1.4 holds a tensor to its declared type for as long as it is an output.
    """
    views = [editor.own(tensor) for tensor in outputs]
    formats = [view.allowed_formats for view in views]
    declared = [view.dtype for view in views]
    editor.set_outputs([])
    yield
    # All read first, since TensorRT infers the types again after each edit.
    changes = [not old == view.dtype == dtypes[view.name] for old, view in zip(declared, views)]
    finals = list(outputs)
    for position, view in enumerate(views):
        if changes[position]:
            _refuse_int8(editor, view.name, dtypes[view.name])
            finals[position] = editor.cast(outputs[position], dtypes[view.name])
            editor.pass_name(outputs[position], finals[position])
    editor.set_outputs(finals)
    for final, allowed in zip(finals, formats):
        view = editor.own(final)
        _allow_formats(view, allowed)
        if not editor.library.can.strongly_typed:  # there an output's type is not inferred
            editor.assign(view, "dtype", dtypes[view.name])


def _allow_formats(tensor: Any, formats: int) -> None:
    if tensor.allowed_formats != formats:  # assigning the default back makes the build fail
        tensor.allowed_formats = formats


def _refuse_int8(editor: NetworkEditor, name: str, dtype: Any) -> None:
    if dtype == editor.types.INT8:
        raise BuildError(
            f"{name!r} cannot be made INT8 on {editor.library}: its values would need the scale "
            "that a dynamic range gave them. Keep it in floating point, or put a QuantizeLinear "
            "or DequantizeLinear node at that end of the model."
        )
