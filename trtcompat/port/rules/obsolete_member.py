"""Members whose answer is now fixed, or that have a one-line replacement."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat import catalog
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT111", "obsolete-member", "A member with a fixed answer or a one-line replacement")

_IMPLICIT = "has_implicit_batch_dimension"


@rule.rewrites(*(change.qualified_name for change in catalog.CHANGES if change.constant))
def constant(use: Use, fix: Fix) -> None:
    fix.replace(syntax.member(use, fix), use.change.constant)
    fix.changes_meaning_under_shim = True


@rule.rewrites(*(change.qualified_name for change in catalog.named("destroy")))
def destroy(use: Use, fix: Fix) -> None:
    fix.remove(syntax.statement_of(syntax.called(use, fix)[1], fix))


@rule.rewrites("IBuilderConfig.min_timing_iterations")
def min_timing_iterations(use: Use, fix: Fix) -> None:
    if not all(map(syntax.is_assigned, fix.module.uses_of(use.name))):
        raise CannotRewriteError("The script reads the value back.")
    syntax.drop_assignment(use, fix)


@rule.rewrites("ICudaEngine.max_workspace_size")
def workspace_in_use(use: Use, fix: Fix) -> None:
    """For 11, the next pass renames this in turn."""
    fix.rename(syntax.member(use, fix), "device_memory_size")
    fix.caveat = "It also counts activation memory."


@rule.rewrites("ICudaEngine.create_execution_context_without_device_memory")
def context_without_memory(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    fix.rename(method, "create_execution_context")
    fix.set_arguments(call, [f"{fix.tensorrt()}.ExecutionContextAllocationStrategy.USER_MANAGED"])


@rule.rewrites("IExecutionContext.all_shape_inputs_specified")
def shapes_specified(use: Use, fix: Fix) -> None:
    node = syntax.member(use, fix)
    fix.replace_loosely(node, f"not {fix.copy(node.value)}.infer_shapes()")
    fix.caveat = "It is now also false while the shape of an ordinary input is unset."


@rule.rewrites("IExecutionContext.active_optimization_profile")
def select_profile(use: Use, fix: Fix) -> None:
    statement = syntax.assignment(use, fix)
    context = fix.copy(syntax.attribute(use).value)
    profile = fix.quote(statement.value)
    fix.replace(statement, f"{context}.set_optimization_profile_async({profile}, 0)")
    if fix.module.constants.get(statement.value) != 0:
        fix.caveat = "The switch is queued on the default stream: pass yours if it is non-blocking."


@rule.rewrites("IResizeLayer.align_corners")
def align_corners(use: Use, fix: Fix) -> None:
    """False was the default, which the rule on linear resizes sees to."""
    statement, layer = syntax.assignment(use, fix), syntax.attribute(use).value
    if fix.module.flow.stores_to(layer, "align_corners")[1:]:
        raise CannotRewriteError("It is assigned more than once.")
    if isinstance(statement.value, ast.Constant) and not statement.value.value:
        fix.remove(statement)
        return
    aligned = f"{fix.tensorrt()}.ResizeCoordinateTransformation.ALIGN_CORNERS"
    line = f"{fix.quote(layer)}.coordinate_transformation = {aligned}"
    if isinstance(statement.value, ast.Constant):
        fix.replace(statement, line)
    else:
        header = f"if {syntax.standalone(fix, statement.value)}:"
        fix.replace_with_lines(statement, header, f"\t{line}")


@rule.inspects
def network_batch(module: Module) -> Iterator[Finding]:
    """It outlived the engine's, but is always False, and TensorRT-RTX lacks it."""
    if _IMPLICIT not in module.text.code or not module.lacks(api.ENGINE, _IMPLICIT):
        return
    for node in module.tree.all(ast.Attribute) if module.predates_10 else ():
        is_read = node.attr == _IMPLICIT and isinstance(node.ctx, ast.Load)
        is_networks = is_read and module.types.classes(node.value) == {api.NETWORK}
        if is_networks and not module.is_guarded(node):
            message = f"A network's `{_IMPLICIT}` is always False from TensorRT 10"
            write = functools.partial(_never_implicit, node)
            yield rule.fixable(module, node, message, "Use False.", write, Remedy.SHIM)


def _never_implicit(node: ast.Attribute, fix: Fix) -> None:
    fix.replace(node, "False")
    fix.changes_meaning_under_shim = True


@rule.inspects
def plugin_factory(module: Module) -> Iterator[Finding]:
    for call in module.calls_of("Runtime.deserialize_cuda_engine"):
        factory = syntax.argument(call, 1, "plugin_factory")
        if factory:
            message = "`deserialize_cuda_engine` has taken no plugin factory since TensorRT 8"
            write = functools.partial(_drop_factory, call, factory)
            yield rule.fixable(module, call.func, message, "Pass only the plan.", write)


@rule.inspects
def quantized_type(module: Module) -> Iterator[Finding]:
    names = ("INetworkDefinition.add_quantize", "INetworkDefinition.add_dequantize")
    for call in (
        module.calls_of(*names) if module.lacks("INetworkDefinition", "add_quantize") else ()
    ):
        if not syntax.unpacks(call) and not syntax.argument(call, 2, "output_type"):
            message = "Quantizing layers need an `output_type` from TensorRT 11"
            help = "Pass `trt.int8` to quantize, or the type of the scale to dequantize."
            write = functools.partial(_add_output_type, call)
            yield rule.fixable(module, call.func, message, help, write, Remedy.SHIM)


@rule.inspects
def fill_type(module: Module) -> Iterator[Finding]:
    """It is FP32 by default wherever it may be left out."""
    is_due = module.predates_10 and not module.must_run_before(FIRST_WITHOUT_BINDINGS)
    is_due = is_due and module.lacks(api.NETWORK, "add_quantize")
    for call in module.flow.calls_named("add_fill") if is_due else ():
        is_ours = api.NETWORK in module.types.classes(getattr(call.func, "value", call))
        is_short = len(call.args) + len(call.keywords) == 2 and not syntax.unpacks(call)
        if is_ours and is_short and not module.is_guarded(call):
            message = "`add_fill` needs an `output_type` on TensorRT-RTX 1.4"
            write = functools.partial(_add_output_type, call)
            yield rule.fixable(
                module, call.func, message, "Pass `trt.float32`.", write, Remedy.SHIM
            )


def _add_output_type(call: ast.Call, fix: Fix) -> None:
    if fix.module.must_run_before(FIRST_WITHOUT_BINDINGS):
        raise CannotRewriteError("The oldest version does not take that argument.")
    dtype = f"{fix.tensorrt()}.{'int8' if last_name(call.func) == 'add_quantize' else 'float32'}"
    fix.set_arguments(
        call, [*syntax.all_arguments(fix, call), "output_type=" * bool(call.keywords) + dtype]
    )
    fix.yields_to_shim = True


def _drop_factory(call: ast.Call, factory: ast.expr, fix: Fix) -> None:
    if not isinstance(factory, ast.Constant):
        raise CannotRewriteError("Register the plugins' creators instead.")
    fix.set_arguments(call, [fix.quote(syntax.required(call, 0, "serialized_engine"))])
