"""Running a plan whose name marks axis 0 of every tensor as an implicit batch.

This wraps the binding API, be it TensorRT 8's own or the shim's.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from trtcompat.backends.native import Context, Dims, Engine
from trtcompat.builder import marker
from trtcompat.shim.core import Shim
from trtcompat.shim.messages import say_once


class BatchLimits(NamedTuple):
    #: 0 for a plan that is not marked.
    max_batch_size: int
    #: The shape of one item of each input, by binding index.
    item_shapes: dict[int, tuple[int, ...]]


def apply(shim: Shim) -> None:
    _wrap_engine(shim)
    _wrap_shapes(shim)
    _wrap_execution(shim)


def marker_of(shim: Shim, engine: Engine) -> marker.Marker | None:
    return marker.read(shim.unpatched(engine).name)


def _wrap_engine(shim: Shim) -> None:
    plain_limit = shim.to_wrap("ICudaEngine", "max_batch_size")
    plain_name = shim.to_wrap("ICudaEngine", "name")

    def max_batch_size(self: Engine) -> object:
        mark = marker_of(shim, self)
        return plain_limit.__get__(self) if mark is None else mark.max_batch_size

    def has_implicit_batch_dimension(self: Engine) -> bool:
        if shim.records.is_old(self) and marker_of(shim, self):
            return True
        return shim.library.can.implicit_batch and bool(
            shim.unpatched(self).has_implicit_batch_dimension
        )

    def name(self: Engine) -> object:
        mark = marker_of(shim, self) if shim.records.is_old(self) else None
        return plain_name.__get__(self) if mark is None else mark.name

    for getter in (max_batch_size, has_implicit_batch_dimension):
        shim.override("ICudaEngine", getter.__name__, property(getter), report_uses=True)
    shim.override("ICudaEngine", "name", property(name))


def _wrap_shapes(shim: Shim) -> None:
    trt = shim.patched

    def hide_batch_axis(owner: str, name: str) -> None:
        with_axis = shim.to_wrap(owner, name)

        def method(self: Any, *args: object, **kwargs: object) -> object:
            answer = with_axis(self, *args, **kwargs)
            if not marker_of(shim, self if owner == "ICudaEngine" else self.engine):
                return answer
            return [*map(one_item, answer)] if isinstance(answer, list) else one_item(answer)

        method.__name__ = name
        shim.override(owner, name, method, report_uses=True)

    def one_item(dims: Dims) -> object:
        # The answer for an unknown binding has rank -1, which `len` refuses.
        return trt.Dims(tuple(dims)[1:]) if 0 < dims.__len__() <= dims.MAX_DIMS else dims

    hide_batch_axis("ICudaEngine", "get_binding_shape")
    hide_batch_axis("ICudaEngine", "get_profile_shape")
    hide_batch_axis("IExecutionContext", "get_binding_shape")
    hide_batch_axis("IExecutionContext", "get_strides")


def _wrap_execution(shim: Shim) -> None:
    plain = {name: shim.to_wrap("IExecutionContext", name) for name in ("execute", "execute_async")}
    create_context = shim.to_wrap("ICudaEngine", "create_execution_context")

    def set_batch(context: Context, batch_size: int) -> bool:
        limit, item_shapes = _limits_of(shim, context)
        if not 1 <= batch_size <= limit:
            say_once(
                f"The engine did not run, and its outputs were not written: batch_size is "
                f"{batch_size}, and the engine was built with max_batch_size = {limit}."
            )
            return False
        return all(
            context.set_binding_shape(i, (batch_size, *shape)) for i, shape in item_shapes.items()
        )

    def execute(self: Context, batch_size: int = 1, *args: object, **kwargs: object) -> object:
        if not _limits_of(shim, self).max_batch_size:
            return plain["execute"](self, batch_size, *args, **kwargs)
        return set_batch(self, batch_size) and self.execute_v2(*args, **kwargs)

    def execute_async(
        self: Context, batch_size: int = 1, *args: object, **kwargs: object
    ) -> object:
        if not _limits_of(shim, self).max_batch_size:
            return plain["execute_async"](self, batch_size, *args, **kwargs)
        return set_batch(self, batch_size) and self.execute_async_v2(*args, **kwargs)

    def create_execution_context(self: Engine, *args: object, **kwargs: object) -> object:
        context = create_context(self, *args, **kwargs)
        if context is not None and shim.records.is_old(self) and marker_of(shim, self):
            set_batch(context, 1)  # an implicit-batch context was ready to run from the start
        return context

    shim.override_all("IExecutionContext", execute, execute_async, report_uses=True)
    shim.override_all("ICudaEngine", create_execution_context)


def _limits_of(shim: Shim, context: Context) -> BatchLimits:
    record = shim.records.contexts.of(context)
    if record.implicit_batch is None:
        engine = context.engine
        mark = marker_of(shim, engine)
        inputs = filter(engine.binding_is_input, range(engine.num_bindings)) if mark else ()
        shapes = {index: tuple(engine.get_binding_shape(index)) for index in inputs}
        record.implicit_batch = BatchLimits(mark.max_batch_size if mark else 0, shapes)
    return record.implicit_batch
