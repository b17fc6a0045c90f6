"""With `--memory cuda-python`: pycuda's usual calls. Joined files move together or not at all."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import bound_name, last_name
from trtcompat.port.rules import _cuda_helpers as helpers
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT304", "pycuda", "A pycuda call, with `--memory cuda-python`", about_api=False)

_REPLACEMENTS = {
    "pycuda.driver.Device": helpers.DEVICE,
    "pycuda.driver.DeviceAllocation": helpers.DEVICE_BUFFER,
    "pycuda.driver.Stream": helpers.STREAM,
    "pycuda.driver.mem_alloc": helpers.DEVICE_BUFFER,
    "pycuda.driver.memcpy_dtod": helpers.DEVICE_COPY,
    "pycuda.driver.memcpy_dtod_async": helpers.DEVICE_COPY,
    "pycuda.driver.memcpy_dtoh": helpers.DOWNLOAD,
    "pycuda.driver.memcpy_dtoh_async": helpers.DOWNLOAD,
    "pycuda.driver.memcpy_htod": helpers.UPLOAD,
    "pycuda.driver.memcpy_htod_async": helpers.UPLOAD,
    "pycuda.driver.pagelocked_empty": helpers.PINNED_EMPTY,
    "pycuda.driver.pagelocked_zeros": helpers.PINNED_ZEROS,
}
_CONTEXTS = ("pycuda.autoinit.context", "pycuda.autoprimaryctx.context")
_OF_A_CONTEXT = {"push", "pop", "detach", "synchronize"}
#: What the replacements have of pycuda's objects, by the last name in what makes each.
_KEPT_MEMBERS = {
    "Device": {"make_context"},
    "Stream": {"handle", "synchronize"},
    "mem_alloc": {"free", "__index__"},
    "make_context": _OF_A_CONTEXT,
    "context": _OF_A_CONTEXT,
}
#: Only pycuda's objects have these, so it does not matter how one got there.
_TELLING_MEMBERS = frozenset({"wait_for_event", "get_device_pointer", "as_buffer"})


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    aliases = imports.aliases_under(module.tree, "pycuda")
    statements = list(dict.fromkeys(map(module.tree.statement, aliases)))
    references = list(_references(module, aliases))
    if not references:
        if any(node.attr in _TELLING_MEMBERS for node in module.tree.all(ast.Attribute)):
            module.facts.tell(Fact.STAYS_ON_PYCUDA, module.file_name)
        return  # An import of `pycuda.autoinit` alone makes a context for some other file.
    findings = [
        rule.fixable(module, node, message, "Use cuda-python.", functools.partial(write, node))
        for node, message, write in (
            *((s, "pycuda is imported", _drop_import) for s in statements),
            *((n, f"`{module.types.path(n)}` is pycuda's", _replace) for n in references),
        )
    ]
    stuck = [finding for finding in findings if finding.remedy is not Remedy.PORT]
    stuck += [
        rule.found(node, f"`{node.attr}` has no rewrite", "Use cuda-python.", Remedy.PERSON)
        for node in module.tree.all(ast.Attribute)
        if _is_lost(module, node)
    ]
    for finding in stuck:
        finding.help += " Until then this file, and those that imports join to it, stay on pycuda."
    if stuck or not module.situation.is_given:
        module.facts.tell(Fact.STAYS_ON_PYCUDA, module.file_name)
        yield from stuck
    elif module.facts[Fact.STAYS_ON_PYCUDA]:
        other = module.facts[Fact.STAYS_ON_PYCUDA]
        message = f"This file stays on pycuda with {other}, since they may share buffers or streams"
        yield rule.found(statements[0], message, "Move both in one run.", Remedy.PERSON)
    else:
        module.facts.tell(Fact.LEAVES_PYCUDA, module.file_name)
        yield from findings


def _references(module: Module, aliases: list[ast.alias]) -> Iterator[ast.expr]:
    """Each longest dotted name that starts at one of the imports."""
    names = set(map(bound_name, aliases))
    for name in module.tree.all(ast.Name):
        if name.id in names and set(module.flow.definitions(name)).intersection(aliases):
            node: ast.expr = name
            while module.types.path(node) not in (*_REPLACEMENTS, *_CONTEXTS):
                parent = module.tree.parent(node)
                if not isinstance(parent, ast.Attribute):
                    break
                node = parent
            yield node


def _is_lost(module: Module, member: ast.Attribute) -> bool:
    """Whether an attribute is one that the replacement of a pycuda object lacks."""
    return member.attr in _TELLING_MEMBERS or any(
        member.attr not in _KEPT_MEMBERS[maker] for maker in _makers(module, member.value)
    )


def _makers(module: Module, value: ast.expr) -> Iterator[str]:
    for origin in module.flow.origins(value):
        maker = origin.func if isinstance(origin, ast.Call) else origin
        path, name = module.types.path(maker), last_name(maker)
        is_made = maker is not origin and (path in _REPLACEMENTS or name == "make_context")
        if name in _KEPT_MEMBERS and (is_made or path in _CONTEXTS):
            yield name


def _drop_import(statement: ast.AST, fix: Fix) -> None:
    assert isinstance(statement, (ast.Import, ast.ImportFrom))
    module = fix.module
    paths = [imports.imported_path(module.tree, alias) for alias in statement.names]
    if any(not path.startswith("pycuda") or path.endswith("*") for path in paths):
        raise CannotRewriteError("Import pycuda's names one by one, on lines of their own.")
    if "cudart" in module.identifiers and not helpers.CHECK.is_in(module):
        raise CannotRewriteError("The name `cudart` is taken.")
    fix.remove(statement)


def _replace(node: ast.AST, fix: Fix) -> None:
    tree = fix.module.tree
    path, call = fix.module.types.path(node), tree.call_of(node)
    if path in _CONTEXTS:
        fix.replace(node, f"{fix.helper(helpers.DEVICE)}()")
    elif path == "pycuda.driver.init" and call and isinstance(tree.parent(call), ast.Expr):
        fix.remove(tree.statement(call))
    elif path == "pycuda.driver.Context.synchronize" and call:
        fix.replace(node, f"{fix.helper(helpers.DEVICE)}().synchronize")
    elif path in _REPLACEMENTS and _has_usual_form(fix, node, call):
        fix.replace(node, fix.helper(_REPLACEMENTS[path]))
    else:
        raise CannotRewriteError("`port` has no rewrite for this use of it.")


def _has_usual_form(fix: Fix, node: ast.AST, call: ast.Call | None) -> bool:
    if call is None:
        return not isinstance(fix.module.tree.parent(node), (ast.Attribute, ast.ClassDef))
    keywords = {given.arg for given in call.keywords}
    if last_name(node).startswith("pagelocked"):
        return keywords <= {"shape", "dtype"} and len(call.args) <= 2
    return keywords <= {"dest", "src", "size", "stream", "flags"}
