"""`ITensor`: an assignable type, dynamic ranges, and a shape without the implicit batch axis."""

from __future__ import annotations

from typing import Any

from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.weak_typing import precision, tensor_types
from trtcompat.shim.records import GRAPHS, tagged

_OWNER = "ITensor"


def install(shim: Shim) -> None:
    for step in (_override_dtype, _override_name, _override_shape):
        shim.once(step)
    _restore_dynamic_range(shim)
    if shim.lacks(_OWNER, "location"):  # TensorRT-RTX has none, and converters assign it
        device = shim.library.trt.TensorLocation.DEVICE
        shim.override(_OWNER, "location", property(lambda self: device, _set_location))


def _set_location(tensor: Any, location: Any) -> None:
    if location.name != "DEVICE":
        raise ValueError(f"{tensor.name!r} cannot move: TensorRT-RTX keeps tensors on the device.")


def _override_dtype(shim: Shim) -> None:
    library, types = shim.library, shim.library.trt.DataType

    def get_dtype(self: Any) -> Any:
        graph = GRAPHS.get(self)
        return library.own(self).dtype if graph is None else tensor_types.read(graph, self)

    def set_dtype(self: Any, dtype: Any) -> None:
        if not library.can.strongly_typed:
            library.own(self).dtype = dtype
            return
        precision.checked_type(types, dtype)
        report.hit(_OWNER, "dtype")
        tagged(GRAPHS, self).tensor_types[self.name] = dtype

    shim.override(_OWNER, "dtype", property(get_dtype, set_dtype))


def _override_name(shim: Shim) -> None:
    own = shim.library.own

    def set_name(self: Any, name: str) -> None:
        graph, before = GRAPHS.get(self), own(self).name
        own(self).name = name
        if graph is not None and name != before:
            graph.note_edit()
            graph.follow_renaming(before, name)

    def set_formats(self: Any, formats: int) -> None:
        graph, before = GRAPHS.get(self), own(self).allowed_formats
        own(self).allowed_formats = formats
        if graph is not None and own(self).allowed_formats != before:
            graph.note_edit()

    formats = property(lambda self: own(self).allowed_formats, set_formats)
    shim.override(_OWNER, "name", property(lambda self: own(self).name, set_name))
    shim.override(_OWNER, "allowed_formats", formats)


def _override_shape(shim: Shim) -> None:
    own = shim.library.own

    def get_shape(self: Any) -> Any:
        graph, shape = GRAPHS.get(self), own(self).shape
        if graph is None:
            return shape
        tensor_types.infer(graph, self)
        hides_batch = graph.implicit and shape.__len__() >= 0
        return shim.trt.Dims(tuple(shape)[1:]) if hides_batch else shape

    def set_shape(self: Any, shape: Any) -> None:
        graph = GRAPHS.get(self)
        if graph is None:
            own(self).shape = shape
            return
        before = graph.shape_of(self)
        own(self).shape = (before[0], *shape) if graph.implicit else shape
        if graph.shape_of(self) != before:
            graph.note_edit()
            graph.outdate_types()

    shim.override(_OWNER, "shape", property(get_shape, set_shape))


def _restore_dynamic_range(shim: Shim) -> None:
    """A range has no effect without the INT8 flag. With it, it overrules the calibrator."""

    def set_dynamic_range(self: Any, min: float, max: float) -> bool:
        if min <= max:
            tagged(GRAPHS, self).dynamic_ranges[self.name] = (float(min), float(max))
        return min <= max

    def reset_dynamic_range(self: Any) -> None:
        tagged(GRAPHS, self).dynamic_ranges.pop(self.name, None)

    def get_dynamic_range(self: Any) -> float:
        return max(map(abs, self.dynamic_range or (0.0,)))

    def assign(self: Any, bounds: Any) -> None:
        if not set_dynamic_range(self, *bounds):
            raise ValueError(
                f"A dynamic range is (min, max), but {self.name!r} was given {bounds}."
            )

    dynamic_range = property(
        lambda self: tagged(GRAPHS, self).dynamic_ranges.get(self.name), assign
    )
    shim.restore(_OWNER, "dynamic_range", dynamic_range)
    shim.restore_all(_OWNER, set_dynamic_range, reset_dynamic_range, get_dynamic_range)
