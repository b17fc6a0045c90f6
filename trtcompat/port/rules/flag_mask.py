"""Flags written as numbers. The bits moved in TensorRT 10, and again in 11."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

# The shim cannot tell an old number from a new one, so these fixes apply with it too.
rule = Rule("TRT205", "flag-mask", "Flags written as a number", about_api=False)

_MESSAGE = "Flags are written as a number, and their bits moved in TensorRT 10 and 11"
_HELP = "Make the mask from the enum's members, as in `1 << int(trt.BuilderFlag.REFIT)`."
_WHOSE_BITS = "`port` cannot tell what these bits stood for."
_RENUMBERED = ("BuilderFlag", "TacticSource", "PreviewFeature", "LayerType")
_EXPLICIT_BATCH, _EXPLICIT_PRECISION = 1, 2
#: In the order of their bits, up to TensorRT 9.
_OLD_BUILDER_FLAGS = (
    *("FP16", "INT8", "DEBUG", "GPU_FALLBACK", "STRICT_TYPES", "REFIT"),
    *("DISABLE_TIMING_CACHE", "TF32", "SPARSE_WEIGHTS"),
)


@rule.inspects
def network_flags(module: Module) -> Iterator[Finding]:
    for call in module.calls_of("Builder.create_network"):
        flags = syntax.argument(call, 0, "flags")
        for number in _numbers(module, flags) if flags else ():
            write = functools.partial(_clear_network_flags, number, number is flags)
            help = "Pass 0 for explicit batch, or members of `NetworkDefinitionCreationFlag`."
            yield rule.fixable(module, number, _MESSAGE, help, write)


@rule.inspects
def builder_flags(module: Module) -> Iterator[Finding]:
    for use in module.uses_of("IBuilderConfig.flags"):
        parent = module.tree.parent(use.node)
        if isinstance(parent, (ast.Assign, ast.AugAssign)) and syntax.is_assigned(use):
            for number in _numbers(module, parent.value):
                write = functools.partial(_name_builder_flags, number)
                yield rule.fixable(module, number, _MESSAGE, _HELP, write)


@rule.inspects
def other_enums(module: Module) -> Iterator[Finding]:
    for call in module.flow.calls_named("set_tactic_sources", *_RENUMBERED):
        on_config = api.CONFIG in module.types.classes(getattr(call.func, "value", call.func))
        is_enum = module.types.path(call.func) == f"tensorrt.{last_name(call.func)}"
        mask = syntax.argument(call, 0, "tactic_sources")
        if mask and (on_config or is_enum) and not module.is_guarded(call):
            yield from (
                rule.found(n, _MESSAGE, _HELP, Remedy.PERSON) for n in _numbers(module, mask)
            )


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


def _clear_network_flags(number: ast.expr, is_whole_mask: bool, fix: Fix) -> None:
    module = fix.module
    value = module.constants.get(number)
    if module.predates_10:
        value &= ~_EXPLICIT_PRECISION
    if value != _EXPLICIT_BATCH or not is_whole_mask:
        raise CannotRewriteError(_WHOSE_BITS)
    fix.changes_meaning_under_shim = True
    if module.must_run_before(FIRST_WITHOUT_BINDINGS):
        fix.replace(number, fix.by_version(FIRST_WITHOUT_BINDINGS, "0", str(_EXPLICIT_BATCH)))
    else:
        fix.replace(number, "0")


def _name_builder_flags(number: ast.expr, fix: Fix) -> None:
    value = fix.module.constants.get(number)
    if not fix.module.predates_10 or value >> len(_OLD_BUILDER_FLAGS):
        raise CannotRewriteError(_WHOSE_BITS)
    names = [name for bit, name in enumerate(_OLD_BUILDER_FLAGS) if value >> bit & 1]
    bits = (f"1 << int({fix.tensorrt()}.BuilderFlag.{name})" for name in names)
    fix.replace_loosely(number, " | ".join(bits))
