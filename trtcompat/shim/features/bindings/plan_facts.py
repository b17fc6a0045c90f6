"""What a loaded plan says of its tensors, and what the program has asked about them."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from trtcompat.backends.library import Library
from trtcompat.backends.native import Engine
from trtcompat.builder import io_record, marker
from trtcompat.written_for import Decision

if TYPE_CHECKING:
    from trtcompat.shim.features.bindings.numbering import Bindings


class PlanFacts:
    def __init__(self, library: Library, engine: Engine, written_for: Decision | None) -> None:
        unpatched = library.unpatched(engine)
        #: Of the code that loaded the plan. None if that was not covered.
        self.written_for = written_for
        self._name = unpatched.name
        self.tensors = tuple(map(unpatched.get_tensor_name, range(unpatched.num_io_tensors)))
        self.outputs = [t for t in self.tensors if unpatched.get_tensor_mode(t).name == "OUTPUT"]
        #: Shape tensors, whose values live in host memory.
        self.on_host = {t for t in self.tensors if unpatched.get_tensor_location(t).name == "HOST"}
        self.int64 = [t for t in self.tensors if unpatched.get_tensor_dtype(t).name == "INT64"]
        #: The tensors whose place in the list, and whose type, the program has asked for.
        self.placed: set[str] = set()
        self.typed: set[str] = set()
        self.bindings_by_era: dict[int | None, Bindings] = {}
        #: Whether a call has shown that no doubt about the program's version bears on this plan.
        self.is_checked = False

    @cached_property
    def record(self) -> io_record.IoRecord | None:
        return io_record.read(self._name, self.tensors)

    @property
    def narrowed(self) -> list[str]:
        return list(self.record.narrowed) if self.record else []

    @property
    def of_either_width(self) -> list[str]:
        """The tensors that are int32 on TensorRT 8, and int64 later."""
        return self.int64 + self.narrowed

    @cached_property
    def old_order(self) -> tuple[str, ...] | None:
        """The tensors as TensorRT 8 would list them. None if the plan does not show that."""
        if self.record is not None:
            return self.record.old
        # Only the shim builds plans with the implicit-batch marker, and in the old order.
        return self.tensors if len(self.outputs) < 2 or marker.read(self._name) else None

    @property
    def unplaced_outputs(self) -> list[str]:
        """Those that the program cannot tell apart. It can tell one by elimination."""
        unplaced = [tensor for tensor in self.outputs if tensor not in self.placed]
        return unplaced if len(unplaced) > 1 else []
