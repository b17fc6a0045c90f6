"""What the `install` calls so far have said. `uninstall` drops it whole."""

from __future__ import annotations

from dataclasses import dataclass, field

from trtcompat.shim.eras import WrittenFor
from trtcompat.shim.scope import Scope


@dataclass
class State:
    scope: Scope = field(default_factory=Scope)
    written_for: set[WrittenFor] = field(default_factory=set)
    #: Tensor names in the order in which the code binds them, one tuple for each engine.
    binding_orders: list[tuple[str, ...]] = field(default_factory=list)
    #: The messages that have been printed.
    said: set[str] = field(default_factory=set)


current = State()
