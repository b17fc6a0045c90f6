"""`execute_async_v2`, `execute_async` and `execute`, which took a list of addresses."""

from __future__ import annotations

import ast

from trtcompat.port.findings import Rule
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import Helper

rule = Rule("TRT103", "execute", "An execute call that TensorRT 10 removed")

EXECUTE_ASYNC = Helper(
    '''
    def _execute_async(context, bindings, stream_handle, input_consumed=None):
        """Bind one address to each I/O tensor, in the engine's order, and enqueue the work."""
        for name, address in zip(context.engine, bindings):
            context.set_tensor_address(name, address)
        if input_consumed is not None:
            context.set_input_consumed_event(input_consumed)
        return context.execute_async_v3(stream_handle)
    ''',
    public="bind_and_enqueue",
)

_BATCH_CAVEAT = (
    "The batch size is no longer passed. An explicit-batch engine always ignored it; an "
    "implicit-batch engine has to be rebuilt with a batch axis."
)


@rule.rewrites("IExecutionContext.execute_async_v2")
def execute_async_v2(use: Use, fix: Fix) -> None:
    method = syntax.member(use, fix)
    call = fix.module.tree.call_of(method)
    if call is None:
        context = syntax.captured(fix, method, takes_keywords=True)
        forwarded = f"{fix.helper(EXECUTE_ASYNC)}({context}, *args, **kwargs)"
        fix.replace_loosely(method, f"lambda *args, **kwargs: {forwarded}")
    elif syntax.unpacks(call):
        _through_helper(fix, method, call, syntax.all_arguments(fix, call))
    else:
        _enqueue(fix, method, call, first=0)


@rule.rewrites("IExecutionContext.execute_async")
def execute_async(use: Use, fix: Fix) -> None:
    method, call = _without_batch_size(use, fix)
    _enqueue(fix, method, call, first=1)


@rule.rewrites("IExecutionContext.execute")
def execute(use: Use, fix: Fix) -> None:
    method, call = _without_batch_size(use, fix)
    bindings = syntax.required(call, 1, "bindings")
    fix.rename(method, "execute_v2")
    fix.set_arguments(call, [("" if bindings in call.args else "bindings=") + fix.quote(bindings)])


@rule.rewrites("IExecutionContext.set_shape_input", "IExecutionContext.get_shape")
def shape_input(use: Use, fix: Fix) -> None:
    raise CannotRewriteError("The shim keeps that array.", holds_file=True)


def _without_batch_size(use: Use, fix: Fix) -> tuple[ast.Attribute, ast.Call]:
    method, call = syntax.called(use, fix)
    if syntax.unpacks(call):
        raise CannotRewriteError("Its arguments may hold a batch size.", holds_file=True)
    batch_size = syntax.argument(call, 0, "batch_size")
    if batch_size and getattr(batch_size, "value", None) != 1:
        fix.caveat = _BATCH_CAVEAT
    return method, call


def _enqueue(fix: Fix, method: ast.Attribute, call: ast.Call, first: int) -> None:
    """Rewrite a call whose `bindings` parameter has the position `first`."""
    bindings = fix.quote(syntax.required(call, first, "bindings"))
    stream = syntax.required(call, first + 1, "stream_handle")
    consumed = syntax.argument(call, first + 2, "input_consumed")
    statement = fix.module.tree.parent(call)
    inline = fix.can_copy(method.value) and not consumed and not fix.hides("zip")
    if not (inline and isinstance(statement, ast.Expr) and fix.owns_line(statement)):
        arguments = [bindings, fix.quote(stream), *([fix.quote(consumed)] if consumed else [])]
        _through_helper(fix, method, call, arguments)
        return
    context = fix.copy(method.value)
    name = fix.fresh_name("name", "tensor_name", "io_name")
    address = fix.fresh_name("address", "tensor_address")
    keyword = "" if stream in call.args else "stream_handle="
    fix.replace_with_lines(
        statement,
        f"for {name}, {address} in zip({context}.engine, {bindings}):",
        f"\t{context}.set_tensor_address({name}, {address})",
        f"{context}.execute_async_v3({keyword}{fix.quote(stream)})",
    )


def _through_helper(fix: Fix, method: ast.Attribute, call: ast.Call, arguments: list[str]) -> None:
    listed = ", ".join([fix.quote(method.value), *arguments])
    fix.replace(call, f"{fix.helper(EXECUTE_ASYNC)}({listed})")
