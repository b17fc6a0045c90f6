"""Networks and engines without a batch axis, which only the shim can keep."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.era import network_flags
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import guards
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing import syntax

rule = Rule("TRT201", "implicit-batch", "A network or a call that counts on an implicit batch")

_CREATE = "Builder.create_network"
_NO_FLAGS = "`create_network()` without flags meant implicit batch before TensorRT 10"
_ADD_AN_AXIS = "Give each input a batch axis, and shift the axis numbers of the layers by one."


@rule.inspects
def networks(module: Module) -> Iterator[Finding]:
    for call in module.calls_of(_CREATE):
        if network_flags(module, call) != 0:
            if module.predates_10 and _may_have_no_flags(module, call):
                help = f"These flags can be 0. For that case: {_ADD_AN_AXIS}"
                yield rule.found(call.func, _NO_FLAGS, help, Remedy.REVIEW)
            continue
        # From 7.0 the ONNX parser refused implicit batch, so its users are for 5, 6 or 10.
        parsed = bool(module.flow.calls_named("OnnxParser")) and not _reads_other_formats(module)
        if module.predates_10 and (not parsed or _is_for_early_parser(module)):
            yield rule.found(call.func, _NO_FLAGS, _ADD_AN_AXIS, Remedy.SHIM, holds_file=True)
        elif module.predates_10:
            help = "The ONNX parser refused such a network then, and takes it now."
            yield rule.found(call.func, _NO_FLAGS, help, Remedy.REVIEW)
        elif not (parsed or call.args or call.keywords or _is_for_10(module)):
            help = f"If this is for 10 or later, pass 0 to say so. If not: {_ADD_AN_AXIS}"
            yield rule.found(call.func, _NO_FLAGS, help, Remedy.REVIEW)


@rule.inspects
def batch_sizes(module: Module) -> Iterator[Finding]:
    if any(network_flags(module, call) != 0 for call in module.calls_of(_CREATE)):
        return  # It builds its own explicit-batch engine, which ignored the batch size.
    for call in module.calls_of("IExecutionContext.execute", "IExecutionContext.execute_async"):
        size = syntax.argument(call, 0, "batch_size")
        if size and _may_exceed_one(module, size) and not _is_for_implicit_only(module, call):
            message = "A batch size is passed, which only an implicit-batch engine heeds"
            help = "Rebuild the engine with a batch axis, and give the size to `set_input_shape`."
            yield rule.found(size, message, help, Remedy.SHIM, holds_file=True)


def _may_have_no_flags(module: Module, call: ast.Call) -> bool:
    flags = syntax.argument(call, 0, "flags")
    origins = module.flow.origins(flags) if flags else []
    return any(module.constants.get(node) == 0 and not module.is_guarded(node) for node in origins)


def _reads_other_formats(module: Module) -> bool:
    return bool(module.uses_of("trt.UffParser", "trt.CaffeParser"))


def _is_for_early_parser(module: Module) -> bool:
    return (module.newest_possible or 10) < 8


def _is_for_10(module: Module) -> bool:
    return module.oldest_possible >= (10, 0)


def _may_exceed_one(module: Module, size: ast.expr) -> bool:
    """False if the size is 1, or the engine's own maximum, wherever it is seen to come from."""
    return any(
        module.constants.get(origin) != 1
        and not any(use.node is origin for use in module.uses_of("ICudaEngine.max_batch_size"))
        for origin in module.flow.origins(size)
    )


def _is_for_implicit_only(module: Module, call: ast.Call) -> bool:
    """Whether the script asks first, and so never gets here with an engine of today."""
    return any(
        taken and last_name(test) == "has_implicit_batch_dimension"
        for test, taken in guards.conditions(module.tree, call)
    )
