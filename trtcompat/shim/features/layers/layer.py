"""`ILayer` and its subclasses: their tensors, their edits, and their removed properties."""

from __future__ import annotations

from typing import cast

from trtcompat import catalog
from trtcompat.backends.native import Layer, Tensor
from trtcompat.shim.core import Shim
from trtcompat.shim.features.implicit_batch import batch_axis
from trtcompat.shim.features.layers import caffe_padding, naming, resize, wiring
from trtcompat.shim.features.weak_typing import weak_types

_OWNER = "ILayer"
#: Any other assignment would be lost if the model were parsed again. Pins go by the layer's name.
_NOT_EDITS = frozenset({"__class__", "precision", "compute_precision"})
_TWO_DIMENSIONAL = ("IConvolutionLayer", "IDeconvolutionLayer", "IPoolingLayer", "IPaddingLayer")


def apply(shim: Shim) -> None:
    _override_tensors(shim)
    _override_assigning(shim)
    for change in catalog.CHANGES:
        if change.owner in _TWO_DIMENSIONAL and change.renamed_to:
            shim.restore(change.owner, change.name, _height_and_width(shim, change.renamed_to))

    for member in ("FULLY_CONNECTED", "RNN_V2"):
        shim.restore_member("LayerType", member)
    for index in (0, 1):
        shim.restore("IMatrixMultiplyLayer", f"transpose{index}", _transposes(shim, f"op{index}"))


def _override_tensors(shim: Shim) -> None:
    unpatched = shim.unpatched

    def get_input(self: Layer, index: int) -> Tensor:
        record = shim.records.layers.get(self)
        return (
            unpatched(self).get_input(index)
            if record is None
            else record.net.tag(record.input(index))
        )

    def get_output(self: Layer, index: int) -> Tensor:
        record = shim.records.layers.get(self)
        if record is None:
            return unpatched(self).get_output(index)
        source = (
            unpatched(self) if record.stand_in is None else record.net.own_layer(record.stand_in)
        )
        return record.net.tag(source.get_output(index))

    def set_input(self: Layer, index: int, tensor: Tensor) -> None:
        record = shim.records.layers.get(self)
        if record is None:
            unpatched(self).set_input(index, tensor)
            return
        if record.net.implicit:
            batch_axis.check_input(record, index)
        record.net.note_edit()
        record.net.outdate_types()
        wiring.connect(record, index, tensor)
        if record.net.mixes_types and index == 1:
            weak_types.follow_start_value(record, self)

    shim.override(_OWNER, "get_input", get_input)
    shim.override(_OWNER, "get_output", get_output)
    # Several subclasses repeat `set_input`, only to document their inputs.
    for name, cls in list(vars(shim.patched).items()):
        is_layer = isinstance(cls, type) and issubclass(cls, shim.library.trt.ILayer)
        if is_layer and "set_input" in vars(cls):
            shim.override(name, "set_input", set_input)


def _override_assigning(shim: Shim) -> None:
    def __setattr__(self: Layer, name: str, value: object) -> None:
        record = shim.records.layers.get(self)
        if name == "__class__" and value is getattr(shim.patched, "IFullyConnectedLayer", None):
            value = shim.library.trt.IConvolutionLayer
        if record is None or name in _NOT_EDITS:
            object.__setattr__(self, name, value)
            return
        net = record.net
        net.note_edit()
        if name == "name":
            naming.rename_layer(net, record.index, cast(str, value))
            return
        net.outdate_types(record.index)
        if net.mixes_types and name in weak_types.WEIGHT_NAMES:
            value = weak_types.widened(value)
        if name in (*weak_types.WEIGHT_NAMES, "weights"):
            net.weights.append(value)  # TensorRT ties them only to this Python object
        resize.note_assignment(record, name)
        with caffe_padding.following(record, self):
            object.__setattr__(self, name, value)

    shim.override(_OWNER, "__setattr__", __setattr__)


def _height_and_width(shim: Shim, name: str) -> property:
    """An `_nd` property as a `DimsHW`, which has `h` and `w`. Both were 0 in three dimensions."""

    def get(layer: Layer) -> object:
        dims = getattr(layer, name)
        return shim.patched.DimsHW(*(dims if len(dims) == 2 else (0, 0)))

    return property(get, lambda layer, value: setattr(layer, name, value))


def _transposes(shim: Shim, name: str) -> property:
    """A `MatrixOperation` as the bool that it used to be."""

    def member(wanted: bool) -> object:
        return getattr(shim.patched.MatrixOperation, "TRANSPOSE" if wanted else "NONE")

    return property(
        lambda layer: getattr(layer, name) == member(True),
        lambda layer, wanted: setattr(layer, name, member(wanted)),
    )
