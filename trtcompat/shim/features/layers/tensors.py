"""`ITensor`: an assignable type, dynamic ranges, and a shape without the implicit batch axis."""

from __future__ import annotations

from typing import Sequence

from trtcompat.backends.native import Member, Tensor
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.weak_typing import precision, tensor_formats, tensor_types

_OWNER = "ITensor"


def apply(shim: Shim) -> None:
    _override_dtype(shim)
    _override_name(shim)
    _override_shape(shim)
    _restore_dynamic_range(shim)
    if shim.lacks(_OWNER, "location"):  # TensorRT-RTX has none, and converters assign it
        device = shim.library.trt.TensorLocation.DEVICE
        shim.override(_OWNER, "location", property(lambda self: device, _set_location))


def _set_location(tensor: Tensor, location: Member) -> None:
    if location.name != "DEVICE":
        raise ValueError(f"{tensor.name!r} cannot move: TensorRT-RTX keeps tensors on the device.")


def _override_dtype(shim: Shim) -> None:
    library, types = shim.library, shim.library.trt.DataType

    def get_dtype(self: Tensor) -> object:
        net = shim.records.homes.get(self)
        return library.unpatched(self).dtype if net is None else tensor_types.read(net, self)

    def set_dtype(self: Tensor, dtype: Member) -> None:
        if not library.can.strongly_typed:
            library.unpatched(self).dtype = dtype
            net = shim.records.homes.get(self)
        else:
            precision.checked_type(types, dtype)
            report.hit(_OWNER, "dtype")
            net = shim.records.homes.of(self)
        if net is not None:
            tensor_types.assign(net, self, dtype)

    shim.override(_OWNER, "dtype", property(get_dtype, set_dtype))


def _override_name(shim: Shim) -> None:
    unpatched = shim.unpatched

    def set_name(self: Tensor, name: str) -> None:
        net, before = shim.records.homes.get(self), unpatched(self).name
        unpatched(self).name = name
        if net is not None and name != before:
            net.note_edit()
            net.follow_renaming(before, name)

    def get_formats(self: Tensor) -> int:
        net = shim.records.homes.get(self)
        return unpatched(self).allowed_formats if net is None else tensor_formats.read(net, self)

    def set_formats(self: Tensor, formats: int) -> None:
        net = shim.records.homes.get(self)
        if net is None:
            unpatched(self).allowed_formats = formats
        else:
            tensor_formats.assign(net, self, formats)

    shim.override(_OWNER, "name", property(lambda self: unpatched(self).name, set_name))
    shim.override(_OWNER, "allowed_formats", property(get_formats, set_formats))


def _override_shape(shim: Shim) -> None:
    unpatched = shim.unpatched

    def get_shape(self: Tensor) -> object:
        net, shape = shim.records.homes.get(self), unpatched(self).shape
        if net is None:
            return shape
        tensor_types.infer(net, self)
        hides_batch = net.implicit and shape.__len__() >= 0
        return shim.patched.Dims(tuple(shape)[1:]) if hides_batch else shape

    def set_shape(self: Tensor, shape: Sequence[int]) -> None:
        net = shim.records.homes.get(self)
        if net is None:
            unpatched(self).shape = shape
            return
        before = net.shape_of(self)
        unpatched(self).shape = (before[0], *shape) if net.implicit else shape
        if net.shape_of(self) != before:
            net.note_edit()
            net.outdate_types()

    shim.override(_OWNER, "shape", property(get_shape, set_shape))


def _restore_dynamic_range(shim: Shim) -> None:
    """A range has no effect without the INT8 flag. With it, it overrules the calibrator."""

    def set_dynamic_range(self: Tensor, min: float, max: float) -> bool:
        if min <= max:
            shim.records.homes.of(self).dynamic_ranges[self.name] = (float(min), float(max))
        return min <= max

    def reset_dynamic_range(self: Tensor) -> None:
        shim.records.homes.of(self).dynamic_ranges.pop(self.name, None)

    def get_dynamic_range(self: Tensor) -> float:
        return max(map(abs, self.dynamic_range or (0.0,)))

    def assign(self: Tensor, bounds: tuple[float, float]) -> None:
        if not set_dynamic_range(self, *bounds):
            raise ValueError(
                f"A dynamic range is (min, max), but {self.name!r} was given {bounds}."
            )

    dynamic_range = property(
        lambda self: shim.records.homes.of(self).dynamic_ranges.get(self.name), assign
    )
    shim.restore(_OWNER, "dynamic_range", dynamic_range)
    shim.restore_all(_OWNER, set_dynamic_range, reset_dynamic_range, get_dynamic_range)
