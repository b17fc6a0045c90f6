"""Flags written as numbers. The bits moved in TensorRT 10, and again in 11."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT205", "flag-mask", "Flags written as a number")

_MESSAGE = "Flags are written as a number, and their bits moved in TensorRT 10 and 11"
_HELP = "Make the mask from the enum's members, as in `1 << int(trt.BuilderFlag.REFIT)`."
_RENUMBERED = ("BuilderFlag", "TacticSource", "PreviewFeature", "LayerType")
_EXPLICIT_BATCH = 1


@rule.inspects
def network_flags(module: Module) -> Iterator[Finding]:
    for call in module.calls_of("Builder.create_network"):
        flags = syntax.argument(call, 0, "flags")
        for number in _numbers(module, flags) if flags else ():
            write = functools.partial(_name_the_bit, number, number is flags)
            help = "Make the mask from the members of `NetworkDefinitionCreationFlag`."
            yield rule.fixable(module, number, _MESSAGE, help, write, _remedy(module))


@rule.inspects
def builder_flags(module: Module) -> Iterator[Finding]:
    masks: list[ast.expr | None] = []
    for use in module.uses_of("IBuilderConfig.flags"):
        parent = module.tree.parent(use.node)
        if isinstance(parent, (ast.Assign, ast.AugAssign)) and syntax.is_assigned(use):
            masks.append(parent.value)
    for call in module.flow.calls_named("set_tactic_sources", *_RENUMBERED):
        on_config = api.CONFIG in module.types.classes(getattr(call.func, "value", call.func))
        if on_config or module.types.path(call.func) == f"tensorrt.{last_name(call.func)}":
            masks.append(syntax.argument(call, 0, "tactic_sources"))
    for mask in filter(None, masks):
        for number in _numbers(module, mask):
            if not module.is_guarded(number):
                yield rule.found(number, _MESSAGE, _HELP, _remedy(module), holds_file=True)


def _remedy(module: Module) -> Remedy:
    """The shim can translate a number only if the script shows whose numbering it is."""
    return Remedy.SHIM if module.predates_10 else Remedy.PERSON


def _numbers(module: Module, mask: ast.expr) -> Iterator[ast.expr]:
    """The parts of a mask that are plain numbers other than 0."""
    value = module.constants.get(mask)
    if isinstance(value, int):
        if value:
            yield mask
    elif isinstance(mask, ast.UnaryOp):
        yield from _numbers(module, mask.operand)
    elif isinstance(mask, ast.BinOp) and isinstance(mask.op, (ast.BitOr, ast.BitAnd)):
        yield from _numbers(module, mask.left)
        yield from _numbers(module, mask.right)


def _name_the_bit(number: ast.expr, is_whole_mask: bool, fix: Fix) -> None:
    module = fix.module
    if module.constants.get(number) != _EXPLICIT_BATCH:
        raise CannotRewriteError("Bit 1 has meant three different things.", holds_file=True)
    if not is_whole_mask:
        raise CannotRewriteError("Bit 0 was `EXPLICIT_BATCH`.")
    fix.changes_meaning_under_shim = module.target >= 11
    flag = "NetworkDefinitionCreationFlag.EXPLICIT_BATCH"
    fix.replace(number, "0" if module.target >= 11 else f"1 << int({fix.tensorrt()}.{flag})")
