"""What a plan records of how its inputs and outputs differ between TensorRT 8 and later versions.

TensorRT copies a network's name into the plan, so a record at the end of the name survives saving
while the plan stays a plain one. Version 1 reads
``the name;trtcompat-io/1;old=2,1,0;declared=2,0,1;narrowed=0``. A name is limited to 4096 bytes,
so each tensor stands as its position among the sorted names of all inputs and outputs.
"""

from __future__ import annotations

import re
from typing import Any, Iterable, NamedTuple, Sequence

from trtcompat.builder.editor import NetworkEditor, readers
from trtcompat.builder.output_order import outputs_in_old_order
from trtcompat.errors import TrtCompatError

VERSION = 1

_RECORD = re.compile(r";trtcompat-io/([0-9]+);((?:(?!;trtcompat-io/).)*)\Z", re.DOTALL)
_BODY = re.compile(r"old=([0-9,]+);declared=([0-9,]+);narrowed=([0-9,]*)")
_MAX_NAME_BYTES = 4095


class IoRecord(NamedTuple):
    #: The inputs and outputs as TensorRT 8 would list them, and as later versions would.
    old: tuple[str, ...]
    declared: tuple[str, ...]
    #: Those that the model declares as int64, and that the build made int32.
    narrowed: tuple[str, ...] = ()


def attach(editor: NetworkEditor, *, narrows: bool, old_order: Sequence[str] = ()) -> None:
    """Record a network that is about to be translated and built, until the editor is left.

    `old_order` is for a network whose layers do not show it, as where an input was added late.
    """
    record = describe(editor, narrows=narrows, old_order=old_order)
    if editor.network.num_outputs > 1 or record.old != record.declared or record.narrowed:
        name = write(editor.network.name, record)
        if len(name.encode()) <= _MAX_NAME_BYTES:
            editor.assign(editor.network, "name", name)


def describe(editor: NetworkEditor, *, narrows: bool, old_order: Sequence[str] = ()) -> IoRecord:
    inputs, outputs = editor.inputs(), editor.outputs()

    def names(tensors: Iterable[Any]) -> tuple[str, ...]:
        return tuple(editor.unpatched(tensor).name for tensor in tensors)

    declared = names([*inputs, *map(editor.network.get_output, range(editor.network.num_outputs))])
    old = tuple(old_order) or names(inputs + outputs_in_old_order(editor))
    old += tuple(name for name in declared if name not in old)  # those marked only for shapes
    narrowed = names(t for t in inputs + outputs if narrows and _was_int64(editor, t))
    return IoRecord(old, declared, narrowed)


def _was_int64(editor: NetworkEditor, tensor: Any) -> bool:
    """An ONNX model's inputs are narrowed before it is parsed, and cast back at once."""
    view = editor.unpatched(tensor)
    if view.dtype.name != "INT32" or not view.is_network_input:
        return bool(view.dtype.name == "INT64")
    layers = [layer for layer, _ in readers(editor.layers(), tensor)]
    types = {editor.unpatched(output).dtype.name for layer in layers for output in layer.outputs}
    return [layer.kind for layer in layers] in (["CAST"], ["IDENTITY"]) and types == {"INT64"}


def write(name: str, record: IoRecord) -> str:
    """The network name that carries `record`."""
    positions = {tensor: str(position) for position, tensor in enumerate(sorted(record.declared))}
    old, declared, narrowed = (",".join(map(positions.__getitem__, part)) for part in record)
    return f"{name};trtcompat-io/{VERSION};old={old};declared={declared};narrowed={narrowed}"


def strip(name: str) -> str:
    """An engine's name without its record."""
    return _RECORD.sub("", name)


def read(name: str, tensors: Iterable[str]) -> IoRecord | None:
    """The record in an engine's name, given its inputs and outputs. None if it has none."""
    found = _RECORD.search(name)
    if found is None:
        return None
    if int(found[1]) > VERSION:
        raise TrtCompatError(
            f"This plan carries a version {found[1]} record of its bindings, and this trtcompat "
            f"reads up to version {VERSION}. Upgrade trtcompat, or build the plan again."
        )
    known = {str(position): tensor for position, tensor in enumerate(sorted(tensors))}
    body = _BODY.fullmatch(found[2])
    parts = [part.split(",") if part else [] for part in body.groups()] if body else []
    if not parts or sorted(parts[0]) != sorted(parts[1]) or not set(parts[2]) <= set(parts[0]):
        raise TrtCompatError(
            f"The record of bindings in this plan's name is damaged: {name!r}. Build it again."
        )
    if sorted(parts[0]) != sorted(known):  # TensorRT dropped a tensor, so the positions are off
        return None
    return IoRecord(*(tuple(map(known.__getitem__, part)) for part in parts))
