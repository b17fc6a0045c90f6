"""A layer's precision and output types, where TensorRT is strongly typed. The build obeys them."""

from __future__ import annotations

from trtcompat.backends.native import Layer, Member
from trtcompat.shim.core import Shim
from trtcompat.shim.features.layers import wiring
from trtcompat.shim.features.weak_typing import tensor_types, weak_types
from trtcompat.shim.records import LayerRecord

#: The layers on which TensorRT 8.5.3 had set these by itself.
_PRESET_PRECISIONS = {"SHAPE": "INT32", "DEQUANTIZE": "INT8"}
_PRESET_OUTPUTS = ("SHAPE", "QUANTIZE")


def apply(shim: Shim) -> None:
    # Not `restore`: TensorRT-RTX 1.4 has these names, and they do nothing there.
    _override_precision(shim)
    _override_output_types(shim)


def _override_precision(shim: Shim) -> None:
    types = shim.library.trt.DataType

    def get_precision(self: Layer) -> object:
        record = shim.records.layers.of(self)
        preset = _PRESET_PRECISIONS.get(record.unpatched.type.name, "FLOAT")
        return record.assigned.get("precision", getattr(types, preset))

    def is_set(self: Layer) -> bool:
        record = shim.records.layers.of(self)
        return "precision" in record.assigned or record.unpatched.type.name in _PRESET_PRECISIONS

    def set_precision(self: Layer, dtype: Member) -> None:
        shim.records.layers.of(self).assigned["precision"] = checked_type(types, dtype)

    def reset_precision(self: Layer) -> None:
        shim.records.layers.of(self).assigned.pop("precision", None)

    precision = property(get_precision, set_precision)
    shim.override("ILayer", "precision", precision, report_uses=True)
    shim.override("ILayer", "precision_is_set", property(is_set), report_uses=True)
    shim.override("ILayer", "reset_precision", reset_precision, report_uses=True)
    if shim.library.has("INormalizationLayer"):
        shim.override("INormalizationLayer", "compute_precision", precision, report_uses=True)


def _override_output_types(shim: Shim) -> None:
    unpatched, types = shim.unpatched, shim.library.trt.DataType

    def set_output_type(self: Layer, index: int, dtype: Member) -> None:
        record = shim.records.layers.of(self)
        record.output_types[range(self.num_outputs)[index]] = checked_type(types, dtype)
        _convert_if_identity(record, dtype)
        if record.unpatched.type.name == "FILL" and dtype != types.HALF:
            self.to_type = dtype

    def reset_output_type(self: Layer, index: int) -> None:
        record = shim.records.layers.of(self)
        record.output_types.pop(index, None)
        if record.assigned.pop(weak_types.CONVERTS_TO, None) is not None:
            wiring.connect(record, 0, record.input(0))

    def get_output_type(self: Layer, index: int) -> object:
        record = shim.records.layers.get(self)
        if record is None:
            return unpatched(self).get_output_type(index)
        # TensorRT-RTX's own method gives a number that is no type.
        tensor = self.get_output(index) if index < self.num_outputs else None
        inferred = types.FLOAT if tensor is None else unpatched(tensor).dtype
        narrowed = record.net.narrows_int64 and inferred == types.INT64
        return record.output_types.get(index, types.INT32 if narrowed else inferred)

    def output_type_is_set(self: Layer, index: int) -> bool:
        record = shim.records.layers.of(self)
        return index in record.output_types or record.unpatched.type.name in _PRESET_OUTPUTS

    shim.override_all(
        "ILayer", set_output_type, reset_output_type, output_type_is_set, report_uses=True
    )
    shim.override("ILayer", "get_output_type", get_output_type)


def checked_type(types: type, dtype: Member) -> Member:
    if not isinstance(dtype, types):
        raise TypeError(f"Expected a trt.DataType, such as trt.float16, but got {dtype!r}.")
    return dtype


def _convert_if_identity(layer: LayerRecord, dtype: Member) -> None:
    """Before `add_cast`, an identity layer with an output type was the way to convert."""
    if (
        layer.unpatched.type.name != "IDENTITY" or dtype.name == "INT8"
    ):  # INT8 is a pin, with a scale
        return
    layer.assigned[weak_types.CONVERTS_TO] = dtype
    if layer.net.library.unpatched(layer.unpatched.get_output(0)).dtype != dtype:
        if layer.net.mixes_types and dtype.name in ("FLOAT", "HALF"):
            tensor_types.before_converting(layer)
        layer.net.note_edit()
        wiring.connect(layer, 0, layer.input(0))
