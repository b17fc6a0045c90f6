"""With `--oldest`: code that the oldest version to be kept cannot run."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.catalog.model import qualify
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import guards
from trtcompat.port.reading.module import Module
from trtcompat.port.rules.implicit_batch import network_flags
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT113", "too-new", "Code that the oldest version to be kept cannot run")


@rule.inspects
def names(module: Module) -> Iterator[Finding]:
    if module.oldest is None or not module.uses_tensorrt:
        return
    release = ".".join(map(str, module.oldest))
    on_oldest = _guards_on_oldest(module)
    for node, owner, first in module.new_names:
        has_fallback = any(guards.fallbacks(module.tree, node, "AttributeError"))
        if first > module.oldest and not (has_fallback or on_oldest.is_unreachable(node)):
            message = f"TensorRT {release} has no `{qualify(owner, node.attr)}`"
            help = "Put it behind a version test, or raise `oldest`."
            yield rule.found(node, message, help, Remedy.PERSON)


@rule.inspects
def networks(module: Module) -> Iterator[Finding]:
    """Code for 10 means explicit batch by no flags, which the versions before it do not."""
    if not module.must_run_before(FIRST_WITHOUT_BINDINGS) or module.predates_10 is not False:
        return
    on_oldest = _guards_on_oldest(module)
    for call in module.calls_of("Builder.create_network"):
        is_spelled_out = all(isinstance(value, ast.Constant) for value in call.args)
        is_flagless = is_spelled_out and network_flags(module, call) == 0
        if is_flagless and not on_oldest.is_unreachable(call):
            message = "A network without flags is implicit-batch before TensorRT 10"
            write = functools.partial(_pass_flag, call)
            yield rule.fixable(module, call.func, message, "Pass `EXPLICIT_BATCH` there.", write)


def _pass_flag(call: ast.Call, fix: Fix) -> None:
    flag = f"1 << int({fix.tensorrt()}.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)"
    fix.set_arguments(call, [fix.by_version(FIRST_WITHOUT_BINDINGS, "0", flag)])


def _guards_on_oldest(module: Module) -> guards.Guards:
    return module.guards_on([".".join(map(str, (*(module.oldest or ()), 0)))], as_meant=False)
