"""Networks and engines without a batch axis, which only the shim can keep."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import guards
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing import syntax

rule = Rule("TRT201", "implicit-batch", "A network or a call that counts on an implicit batch")

_CREATE = "Builder.create_network"
_NO_FLAGS = "`create_network()` without flags meant implicit batch before TensorRT 10"
_ADD_AN_AXIS = "Give each input a batch axis, and shift the axis numbers of the layers by one."


def network_flags(module: Module, call: ast.Call) -> object:
    """What a `create_network` call is given, as far as the source shows it."""
    flags = syntax.argument(call, 0, "flags")
    if flags is None:
        return None if syntax.unpacks(call) else 0
    return module.constants.get(flags)


def may_be_by_hand(module: Module) -> bool:
    """Whether a module's networks could be implicit-batch ones that the shim can build."""
    return not (_is_parsed(module) or _has_lost_parser(module))


def _is_parsed(module: Module) -> bool:
    """Whether a module's networks come from ONNX models."""
    return not _adds_inputs(module) and bool(module.facts[Fact.PARSES_ONNX])


def _has_lost_parser(module: Module) -> bool:
    """No shim has these, and the ONNX model that replaces theirs has the batch axis."""
    return bool(module.uses_of("trt.UffParser", "trt.CaffeParser")) and not _adds_inputs(module)


@rule.tells
def tell(module: Module) -> None:
    if any(network_flags(module, call) != 0 for call in module.calls_of(_CREATE)):
        module.facts.tell(Fact.MAKES_EXPLICIT_BATCH, "create_network")


@rule.inspects
def networks(module: Module) -> Iterator[Finding]:
    if _has_lost_parser(module) or _has_unusable_option(module):
        return
    for call in module.calls_of(_CREATE):
        if network_flags(module, call) != 0:
            if module.has_old_names and _may_have_no_flags(module, call):
                yield _doubt(call, f"These flags can be 0. For that case: {_ADD_AN_AXIS}")
            continue
        # A 0 that is spelled out may be from `port`, in a project that still pins the old version.
        is_bare = not (call.args or call.keywords)
        is_old = module.has_old_names or (is_bare and module.predates_10)
        if not (is_old or is_bare):
            continue
        # From 7.0 the ONNX parser refused implicit batch, so its users are for 5, 6 or 10.
        parsed = _is_parsed(module)
        if parsed and not is_bare:
            continue
        if is_old and (not parsed or _is_for_early_parser(module)):
            yield rule.found(call.func, _NO_FLAGS, _ADD_AN_AXIS, Remedy.SHIM, holds_file=True)
        elif module.has_old_names:
            yield _doubt(call, "The ONNX parser refused such a network then, and takes it now.")
        elif not parsed and module.predates_10 is None:
            help = f"If this is for 10 or later, pass 0 to say so. If not: {_ADD_AN_AXIS}"
            yield rule.found(call.func, _NO_FLAGS, help, Remedy.REVIEW)


def _has_unusable_option(module: Module) -> bool:
    """Whether explicit batch is a choice, without which the ONNX parser refused to work."""
    is_offered = Fact.MAKES_EXPLICIT_BATCH in module.facts.told
    return is_offered and not _is_for_early_parser(module) and _is_parsed(module)


def _doubt(call: ast.Call, help: str) -> Finding:
    finding = rule.found(call.func, _NO_FLAGS, help, Remedy.REVIEW)
    finding.is_marked = finding.is_kept_by_shim = True
    return finding


@rule.inspects
def batch_sizes(module: Module) -> Iterator[Finding]:
    for call in module.calls_of("IExecutionContext.execute", "IExecutionContext.execute_async"):
        size = syntax.argument(call, 0, "batch_size")
        if size and _may_exceed_one(module, size) and not _is_for_implicit_only(module, call):
            sets_shapes = module.uses_of("IExecutionContext.set_binding_shape")
            if sets_shapes or module.facts[Fact.MAKES_EXPLICIT_BATCH]:
                return  # Its engines are explicit-batch, and those ignored the size.
            message = "A batch size is passed, which only an implicit-batch engine heeds"
            help = "Rebuild the engine with a batch axis, and give the size to `set_input_shape`."
            yield rule.found(size, message, help, Remedy.SHIM, holds_file=True)


def _may_have_no_flags(module: Module, call: ast.Call) -> bool:
    flags = syntax.argument(call, 0, "flags")
    origins = module.flow.origins(flags) if flags else []
    return any(module.constants.get(node) == 0 and not module.is_guarded(node) for node in origins)


def _adds_inputs(module: Module) -> bool:
    return bool(module.flow.calls_named("add_input"))


def _is_for_early_parser(module: Module) -> bool:
    return module.written_for.major < 8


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
