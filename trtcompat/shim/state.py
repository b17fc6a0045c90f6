"""What the `install` calls so far have said. `uninstall` drops it whole."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from trtcompat.shim.scope import Scope
from trtcompat.written_for import Decision


@dataclass
class State:
    scope: Scope = field(default_factory=Scope)
    written_for: set[Decision] = field(default_factory=set)
    #: Tensor names in the order in which the code binds them, one tuple for each engine.
    binding_orders: list[tuple[str, ...]] = field(default_factory=list)
    #: The messages that have been printed.
    said: set[str] = field(default_factory=set)
    #: Patches that cost time on each call, and that some engine has turned out to need.
    needs: set[str] = field(default_factory=set)
    #: Brings TensorRT's patches up to date with all of the above.
    refresh: Callable[[], None] = lambda: None


current = State()
