"""Tell code for several versions from a test that skips an old call and puts nothing there."""

from __future__ import annotations

import ast

from trtcompat import catalog
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.uses import Use

ADVICE = " The script skips this on the target, and this file has no newer call for it."

_EXECUTES = frozenset({"execute", "execute_async", "execute_async_v2"})
_LOOKUPS = frozenset(
    {"num_bindings", "binding_is_input", "get_binding_index", "get_binding_name"}
).union(*catalog.BY_NAME.values()) - {"set_binding_shape", "is_shape_binding"}

#: The old members that a script cannot do without, and the names that do their job.
_JOBS = (
    (_EXECUTES, {"execute_v2", "execute_async_v3"}),
    ({"set_binding_shape"}, {"set_input_shape"}),
    (_LOOKUPS, api.NEW_NAMES),
)


def is_missing(module: Module, skipped: Use) -> bool:
    """Whether the job of a guarded use is done neither by a new name nor by one to be ported."""
    if module.facts[Fact.OUT_OF_REACH]:
        return False  # Another module takes this one's place.
    for old, new in _JOBS:
        if skipped.change.name in old:
            ported = any(use.change.name in old for use in module.live_uses)
            return not ported and not any(n.attr in new for n in module.tree.all(ast.Attribute))
    return False
