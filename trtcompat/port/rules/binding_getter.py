"""`engine.get_binding_shape(i)` and its kin, which now take the tensor's name."""

from __future__ import annotations

import ast

from trtcompat import catalog
from trtcompat.port.findings import Rule
from trtcompat.port.reading import kinds
from trtcompat.port.reading.tree import last_name
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules._bindings import KEYWORDS, TENSOR_NAME, engine_of, pass_name, tensor_name
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT101", "binding-getter", "A method that takes a binding index")

_RENAMED = {
    f"{owner}.{old}": new for owner, pairs in catalog.BY_NAME.items() for old, new in pairs.items()
}

#: Questions that became a comparison: the method to call, and the answer that means yes.
_COMPARED = {
    "ICudaEngine.binding_is_input": ("get_tensor_mode", "TensorIOMode.INPUT"),
    "ICudaEngine.is_execution_binding": ("get_tensor_location", "TensorLocation.DEVICE"),
}
_MAPS = ("filter", "map")
BY_FIRST_ARGUMENT = (*_RENAMED, *_COMPARED)


@rule.rewrites(*_RENAMED)
def rename(use: Use, fix: Fix) -> None:
    _call_by_name(use, fix, _RENAMED[use.name])


@rule.rewrites(*_COMPARED)
def compare(use: Use, fix: Fix) -> None:
    new, yes = _COMPARED[use.name]
    answer = f"{fix.tensorrt()}.{yes}"
    call = _call_by_name(use, fix, new, f" == {answer}")
    if call is None:
        return
    parent = fix.module.tree.parent(call)
    if isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not):
        fix.replace_loosely(parent, f"{syntax.standalone(fix, call)} != {answer}")
    else:
        fix.replace_loosely(call, f"{fix.quote(call)} == {answer}")


@rule.rewrites("ICudaEngine.get_profile_shape")
def profile_shape(use: Use, fix: Fix) -> None:
    fix.rename(use.node, "get_tensor_profile_shape")
    call, profile, name = _profile_and_name(use, fix)
    fix.set_arguments(call, [name, profile])


@rule.rewrites("ICudaEngine.get_profile_shape_input")
def profile_values(use: Use, fix: Fix) -> None:
    fix.rename(use.node, "get_tensor_profile_values")
    call, profile, name = _profile_and_name(use, fix)
    fix.set_arguments(call, [profile, name])
    fix.caveat = "The old call cut each list of values down to the tensor's rank; this does not."


def _profile_and_name(use: Use, fix: Fix) -> tuple[ast.Call, str, str]:
    method, call = syntax.called(use, fix)
    profile = fix.quote(syntax.required(call, 0, "profile_index"))
    return call, profile, tensor_name(fix, method.value, syntax.required(call, 1, *KEYWORDS))


def _call_by_name(use: Use, fix: Fix, new: str, comparison: str = "") -> ast.Call | None:
    """Rewrite the call and return it. A method that is passed around becomes a lambda."""
    method = syntax.member(use, fix)
    call = fix.module.tree.call_of(method)
    if call:
        fix.rename(method, new)
        pass_name(fix, method, call)
        return call
    holder = syntax.captured(fix, method)
    binding = "binding_" if "binding" in holder else "binding"
    shape = ", shape" if new == "set_input_shape" else ""
    user = fix.module.tree.parent(method)
    items = user.args[1:] if isinstance(user, ast.Call) and last_name(user.func) in _MAPS else []
    if items and kinds.items(fix.module.types.kinds(items[0])) == kinds.NAME:
        name = binding
    else:
        name = f"{fix.helper(TENSOR_NAME)}({engine_of(fix, method.value)}, {binding})"
    body = f"{holder}.{new}({name}{shape}){comparison}"
    fix.replace_loosely(method, f"lambda {binding}{shape}: {body}")
    return None
