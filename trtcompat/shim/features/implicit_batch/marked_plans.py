"""Running a plan whose name marks axis 0 of every tensor as an implicit batch.

This wraps the binding API, be it TensorRT 8's own or the shim's.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from trtcompat.backends.library import Library
from trtcompat.builder import marker
from trtcompat.shim import objects
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.engine import OWNER as ENGINE
from trtcompat.shim.features.bindings.engine import is_old
from trtcompat.shim.features.bindings.shapes import OWNER as CONTEXT
from trtcompat.shim.messages import say_once


class _Layout(NamedTuple):
    #: 0 for a plan that is not marked.
    max_batch_size: int
    #: The shape of one item of each input, by binding index.
    item_shapes: dict[int, tuple[int, ...]]


_layouts: objects.SideTable[_Layout] = objects.SideTable()


def install(shim: Shim) -> None:
    _wrap_engine(shim)
    _wrap_shapes(shim)
    _wrap_execution(shim)


def marker_of(library: Library, engine: Any) -> marker.Marker | None:
    return marker.read(library.own(engine).name)


def _wrap_engine(shim: Shim) -> None:
    library, engine_class = shim.library, shim.trt.ICudaEngine
    plain_limit = engine_class.max_batch_size

    def max_batch_size(self: Any) -> Any:
        mark = marker_of(library, self)
        return plain_limit.__get__(self) if mark is None else mark.max_batch_size

    def has_implicit_batch_dimension(self: Any) -> bool:
        if is_old(self) and marker_of(library, self):
            return True
        return library.can.bindings and bool(library.own(self).has_implicit_batch_dimension)

    def name(self: Any) -> Any:
        mark = marker_of(library, self) if is_old(self) else None
        return library.own(self).name if mark is None else mark.name

    for getter in (max_batch_size, has_implicit_batch_dimension):
        shim.override(ENGINE, getter.__name__, property(getter), report_uses=True)
    shim.override(ENGINE, "name", property(name))


def _wrap_shapes(shim: Shim) -> None:
    library, trt = shim.library, shim.trt

    def hide_batch_axis(owner: str, name: str) -> None:
        with_axis = getattr(getattr(trt, owner), name)

        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            answer = with_axis(self, *args, **kwargs)
            if not marker_of(library, self if owner == ENGINE else self.engine):
                return answer
            return [*map(one_item, answer)] if isinstance(answer, list) else one_item(answer)

        method.__name__ = name
        shim.override(owner, name, method, report_uses=True)

    def one_item(dims: Any) -> Any:
        # The answer for an unknown binding has rank -1, which `len` refuses.
        return trt.Dims(tuple(dims)[1:]) if 0 < dims.__len__() <= dims.MAX_DIMS else dims

    hide_batch_axis(ENGINE, "get_binding_shape")
    hide_batch_axis(ENGINE, "get_profile_shape")
    hide_batch_axis(CONTEXT, "get_binding_shape")
    hide_batch_axis(CONTEXT, "get_strides")


def _wrap_execution(shim: Shim) -> None:
    library, trt = shim.library, shim.trt
    plain = {name: getattr(trt.IExecutionContext, name) for name in ("execute", "execute_async")}
    set_shape = trt.IExecutionContext.set_binding_shape
    create_context = trt.ICudaEngine.create_execution_context

    def set_batch(context: Any, batch_size: int) -> bool:
        limit, item_shapes = _layout_of(library, context)
        if not 1 <= batch_size <= limit:
            say_once(
                f"The engine did not run, and its outputs were not written: batch_size is "
                f"{batch_size}, and the engine was built with max_batch_size = {limit}."
            )
            return False
        return all(set_shape(context, i, (batch_size, *shape)) for i, shape in item_shapes.items())

    def execute(self: Any, batch_size: int = 1, *args: Any, **kwargs: Any) -> Any:
        if not _layout_of(library, self).max_batch_size:
            return plain["execute"](self, batch_size, *args, **kwargs)
        return set_batch(self, batch_size) and self.execute_v2(*args, **kwargs)

    def execute_async(self: Any, batch_size: int = 1, *args: Any, **kwargs: Any) -> Any:
        if not _layout_of(library, self).max_batch_size:
            return plain["execute_async"](self, batch_size, *args, **kwargs)
        return set_batch(self, batch_size) and self.execute_async_v2(*args, **kwargs)

    def create_execution_context(self: Any, *args: Any, **kwargs: Any) -> Any:
        context = create_context(self, *args, **kwargs)
        if context is not None and is_old(self) and marker_of(library, self):
            set_batch(context, 1)  # an implicit-batch context was ready to run from the start
        return context

    shim.override_all(CONTEXT, execute, execute_async, report_uses=True)
    shim.override_all(ENGINE, create_execution_context)


def _layout_of(library: Library, context: Any) -> _Layout:
    layout = _layouts.get(context)
    if layout is not None:
        return layout
    engine = context.engine
    mark = marker_of(library, engine)
    if mark is None:
        return _layouts.set(context, _Layout(0, {}))
    inputs = filter(engine.binding_is_input, range(engine.num_bindings))
    shapes = {index: tuple(engine.get_binding_shape(index)) for index in inputs}
    return _layouts.set(context, _Layout(mark.max_batch_size, shapes))
