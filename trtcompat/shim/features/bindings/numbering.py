"""An engine's named tensors, seen as TensorRT 8's numbered bindings.

With n tensors and K optimization profiles there are n * K bindings. Profile k owns the indices
from k * n, and from the second profile on their names end in " [profile k]".
"""

from __future__ import annotations

import operator
from typing import NamedTuple

from trtcompat.backends.native import Engine
from trtcompat.errors import SetupError
from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import order
from trtcompat.shim.features.bindings.loaded import facts_of, version_for
from trtcompat.shim.messages import say_once

_GIVE_ORDER = (
    "give --binding-order the plan's ONNX model, or the names in the script's order "
    "(binding_order= in install()). A plan from `trtcompat build` needs neither."
)


class Binding(NamedTuple):
    tensor: str
    profile: int


#: TensorRT answers for an unknown tensor as it did for an unknown binding, and logs it likewise.
UNKNOWN = Binding("(no such binding)", 0)


class Bindings:
    def __init__(self, shim: Shim, engine: Engine, era: int | None) -> None:
        unpatched = shim.unpatched(engine)
        self.facts = facts = facts_of(shim, engine)
        #: In the order that the script sees.
        self.tensors, self.is_in_expected_order = facts.tensors, True
        if eras.has_bindings(era):
            listed = facts.old_order or facts.tensors
            pinned = order.arrange(listed, shim.state.binding_orders)
            self.tensors = pinned or listed
            self.is_in_expected_order = bool(pinned or facts.old_order)
        #: The int64 tensors on the device for which the script has int32 buffers.
        self.narrowed = frozenset(facts.int64 if eras.lacks_int64(era) else ()) - facts.on_host
        self.profiles = range(max(1, unpatched.num_optimization_profiles))
        self.names = tuple(
            f"{tensor} [profile {profile}]" if profile else tensor
            for profile in self.profiles
            for tensor in self.tensors
        )
        self.indices = {name: index for index, name in enumerate(self.names)}
        self.inputs = [t for t in self.tensors if t not in facts.outputs]
        self.dynamic_inputs = [t for t in self.inputs if -1 in tuple(unpatched.get_tensor_shape(t))]
        self.on_host = facts.on_host
        self.shape_inputs = [tensor for tensor in self.inputs if tensor in self.on_host]
        #: By profile, as `profile_shapes` comes to need them.
        self.output_shapes: dict[int, dict[str, tuple[int, ...]]] = {}

    def find(self, binding: int | str) -> Binding:
        """Look up an index or a name. -1, the index of an unknown name, is not the last."""
        index = (
            self.indices.get(binding, -1) if isinstance(binding, str) else operator.index(binding)
        )
        if not 0 <= index < len(self.names):
            say_once(f"The engine has no binding {binding!r}. It has {list(self.names)}.")
            return UNKNOWN
        profile, position = divmod(index, len(self.tensors))
        return Binding(self.tensors[position], profile)

    def index_of(self, name: str) -> int:
        index = self.indices.get(name, -1)
        if index >= 0:
            self.ask(name)
        return index

    def ask(self, binding: int | str) -> Binding:
        """`find`, for a question whose answer tells the script which tensor is at an index."""
        found = self.find(binding)
        self.facts.placed.add(found.tensor)
        is_by_position = not isinstance(binding, str) and found.tensor in self.facts.outputs
        if is_by_position and not self.is_in_expected_order:
            say_once(
                f"This plan lists its outputs as {self.facts.outputs}, and TensorRT 8 may have "
                f"listed them otherwise. If the script takes them by position, {_GIVE_ORDER}"
            )
        return found

    def refuse_unknown_order(self) -> None:
        outputs = self.facts.unplaced_outputs
        if outputs and not self.is_in_expected_order:
            raise SetupError(
                f"The engine did not run. The script binds the outputs {outputs} by position, and "
                f"the plan does not say in which order TensorRT 8 had them. To go on, {_GIVE_ORDER}"
            )


def bindings_of(shim: Shim, engine: Engine) -> Bindings:
    """Code for a later version may probe for the old calls. It keeps its own order and widths."""
    record = shim.records.engines.of(engine)
    if record.bindings is None or record.era is None:
        facts = facts_of(shim, engine)
        written_for = version_for(shim, facts)
        era = None if written_for is None else written_for.major
        if era not in facts.bindings_by_era:
            facts.bindings_by_era[era] = Bindings(shim, engine, era)
        record.bindings = facts.bindings_by_era[era]
    return record.bindings
