"""Code that counts on int32 tensors. TensorRT 8 narrowed ONNX's int64, and 10 keeps it."""

from __future__ import annotations

import ast
import functools
import re
from typing import Iterator

from trtcompat.catalog.releases import FIRST_WITH_INT64
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import passing
from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.links import Definition
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import Tree, arguments_of, last_name, literal, start
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules import _builds, _running
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import Fix
from trtcompat.port.writing.helpers import Helper

rule = Rule("TRT204", "int32-io", "An int32 buffer or dtype table where a tensor may be int64")

_WHY = "TensorRT 10 keeps ONNX's int64 where 8 made it int32"
_BUFFER_CALLS = (
    *("pagelocked_empty", "pagelocked_zeros", "mem_alloc", "to_device", "to_gpu", "copyto"),
    *("memcpy_htod", "memcpy_htod_async", "memcpy_dtoh", "memcpy_dtoh_async"),
    *("cudaMalloc", "cudaMemcpy", "cudaMemcpyAsync", "cuMemAlloc", "cuMemcpyHtoD", "cuMemcpyDtoH"),
    *("cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "data_ptr"),
    *("from_device", "frombuffer", "register_host_memory", "managed_empty", "managed_zeros"),
    *("pagelocked_empty_like", "pagelocked_zeros_like", "mem_alloc_like", "set_tensor_address"),
)
_SPELLINGS = frozenset({"int32", "uint32", "intc", "i4", "<i4", "inttensor"})
_INT32 = re.compile(r"[iI][nN][tT]32|intc|i4|IntTensor|\.int\b")
_RUNS = re.compile(r"execute|do_inference")
_MOST_STEPS = 200

_SHAPE_OF = Helper('''
    def _int32_shape(network, input):
        """Add the layers that give a tensor's shape as int32, as `add_shape` did by itself."""
        return network.add_cast(network.add_shape(input).get_output(0), trt.int32)
''')


@rule.inspects
def buffers(module: Module) -> Iterator[Finding]:
    if module.written_for.predates(FIRST_WITH_INT64) is False:
        return
    is_unknown = module.situation.models.unknown
    if is_unknown:
        _tell_feeds(module)
    if not module.uses_tensorrt or not _running.expects_old_engines(module):
        return
    yield from _running.unkept(rule, module, _builds.model_changes(module).int32_io)
    doubts = list(_doubts(module)) if is_unknown else []
    if doubts and not _builds.is_by_hand(module):
        yield from (_running.doubt(rule, module, *doubt) for doubt in doubts)


def _doubts(module: Module) -> Iterator[tuple[ast.AST, str, str]]:
    help = "Take the dtype from `engine.get_tensor_dtype`, or make the model's I/O int32."
    may_see = _sees_int32(module)
    fed = [*module.flow.calls_named(*_BUFFER_CALLS), *_host_buffers(module)] if may_see else []
    found = sorted(filter(None, {_int32_behind(module, value) for value in fed}), key=start)
    bound = (
        _int32_behind(module, *arguments_of(call)) for call in _running.runs(module) if may_see
    )
    found = found or _made_before_runs(module) or list(filter(None, bound))[:1]
    for node in found:
        yield node, f"A buffer is int32, but {_WHY}", help
    for call in _running.runs(module)[: not found]:
        if module.facts[Fact.FEEDS_INT32]:
            yield call.func, f"{module.facts[Fact.FEEDS_INT32]} passes int32, but {_WHY}", help
    for node in module.tree.all(ast.Attribute):
        is_choice = isinstance(module.tree.parent(node), (ast.Dict, ast.Compare))
        if is_choice and _is_dtype(module, node, "int32") and not _names_int64(module):
            yield node, f"This choice of dtypes has no int64, and {_WHY}", "Add `trt.int64`."


def _host_buffers(module: Module) -> Iterator[ast.expr]:
    """What takes a buffer's place, as in `inputs[0].host = ids`, and is then copied as it is."""
    for statement in module.tree.all(ast.Assign):
        target = statement.targets[0]
        key = literal(target.slice) if isinstance(target, ast.Subscript) else None
        if "host" in (key, getattr(target, "attr", None)):
            yield statement.value


def _made_before_runs(module: Module) -> list[ast.expr]:
    """The first int32 that a function makes before it runs an engine, wherever that goes."""
    tree = module.tree
    last_runs = {tree.scope(run): start(run) for run in _running.runs(module)}
    made: list[ast.expr] = [
        node
        for node in (tree.all(ast.Attribute) if _spells_int32(module.text.code) else ())
        if start(node) < last_runs.get(tree.scope(node), (0, 0))
        if not isinstance(tree.parent(node), (ast.Dict, ast.Compare)) and _is_int32(module, node)
    ]
    return sorted(made, key=start)[:1]


def _tell_feeds(module: Module) -> None:
    """Whether int32 is passed to one of the project's functions that feeds an engine."""
    if not _sees_int32(module):
        return
    types = module.types
    calls = [*passing.far_calls(types)]
    if _spells_int32(module.text.code) and _holders_of_runs(module.tree):
        near = (call for call in module.tree.all(ast.Call) if _may_be_near(module, call))
        calls += [(call, found) for call in near for found in types.callees(call)]
    given = [
        value
        for call, callee in calls
        if (callee.links is not module.types.links and callee.links.imports_project)
        or _copies_or_runs(callee)
        for value in arguments_of(call)
    ]
    if _int32_behind(module, *given, *_host_buffers(module)):
        module.facts.tell(Fact.FEEDS_INT32, module.file_name)


def _may_be_near(module: Module, call: ast.Call) -> bool:
    """A quick test that calls without arguments, of builtins and of other libraries fail."""
    is_own = bool(module.flow.definitions(call.func)) or passing.may_leave(module.types, call.func)
    return is_own and bool(call.args or call.keywords)


@functools.lru_cache(maxsize=1)
def _spells_int32(code: str) -> bool:
    return _INT32.search(code) is not None


def _sees_int32(module: Module) -> bool:
    """Whether a module spells int32, or gets it from another. Most do neither."""
    if _spells_int32(module.text.code):
        return True
    if not module.types.links.imports_project:
        return False
    tree = module.tree
    named = (
        n for n in (*tree.all(ast.Name), *tree.all(ast.Attribute)) if "type" in last_name(n).lower()
    )
    return any(_is_int32(module, node) for node in (*named, *tree.all(ast.Call)))


def _copies_or_runs(callee: Definition) -> bool:
    """By the names in the function, or in the class that it belongs to."""
    tree = callee.links.tree
    around = tree.scope(callee.node)
    holders = callee.links.view(_holders_of_runs, functools.partial(_holders_of_runs, tree))
    return (around if isinstance(around, ast.ClassDef) else callee.node) in holders


def _holders_of_runs(tree: Tree) -> set[ast.AST]:
    named = ((node, last_name(node)) for node in (*tree.all(ast.Name), *tree.all(ast.Attribute)))
    found = (node for node, name in named if name in _BUFFER_CALLS or _RUNS.match(name))
    return {parent for node in found for _, parent in tree.ancestors(node)}


@rule.inspects
def shapes(module: Module) -> Iterator[Finding]:
    was_int32 = module.written_for.predates(FIRST_WITH_INT64)
    for use in module.uses_of("INetworkDefinition.add_shape"):
        if was_int32 is False or _names_int64(module) or _SHAPE_OF.holds(module, use.node):
            continue
        change, write = use.change, functools.partial(_narrow_shape, use)
        if was_int32:
            yield rule.fixable(module, use.node, change.summary, change.cure, write, Remedy.SHIM)
        else:
            yield rule.asks_version(module, use.node, change.summary)


def _narrow_shape(use: Use, fix: Fix) -> None:
    syntax.to_function(fix, *syntax.called(use, fix), fix.helper(_SHAPE_OF))
    fix.yields_to_shim = True


def _is_dtype(module: Module, node: ast.Attribute, name: str) -> bool:
    return node.attr.lower() == name and module.types.path(node).startswith("tensorrt.")


def _names_int64(module: Module) -> bool:
    return any(_is_dtype(module, node, "int64") for node in module.tree.all(ast.Attribute))


def _int32_behind(module: Module, *values: ast.expr) -> ast.expr | None:
    """The `int32` that values or a call's arguments are made with, following variables back."""
    pending: list[ast.AST] = [*values]
    seen: set[ast.AST] = set()
    while pending and len(seen) < _MOST_STEPS * len(values):
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, ast.expr) and _is_int32(module, node):
            return node
        pending += _ingredients(module, node)
    return None


def _is_int32(module: Module, node: ast.expr) -> bool:
    """torch's `int` is 32 bits wide, and NumPy's was 64."""
    if isinstance(node, ast.Attribute) and node.attr == "int":
        return module.types.path(node.value) != "numpy"
    if isinstance(node, ast.Call):
        functions = module.types.callees(node) if passing.may_leave(module.types, node.func) else []
        return any(map(_returns_int32, functions))
    is_passed_on = "type" in last_name(node).lower() and module.types.path(node).endswith("int32")
    return is_passed_on or last_name(node).lower() in _SPELLINGS or literal(node) in _SPELLINGS


def _returns_int32(function: Definition) -> bool:
    links = function.links
    return function.node in links.view(_int32_makers, functools.partial(_int32_makers, links.flow))


def _int32_makers(flow: Flow) -> set[ast.AST]:
    tree = flow.tree
    named = (*tree.all(ast.Name), *tree.all(ast.Attribute))
    spelled = [node for node in named if last_name(node) == "int32"]
    made = {child for node in spelled for child, _ in tree.ancestors(node)}
    returns = tree.all(ast.Return) if made else []
    return {tree.scope(r) for r in returns if r.value and made.intersection(flow.origins(r.value))}


def _ingredients(module: Module, node: ast.AST) -> list[ast.AST]:
    """What decides the dtype of an expression."""
    if isinstance(node, ast.Call):
        dtypes: list[ast.AST] = [given.value for given in node.keywords if given.arg == "dtype"]
        if dtypes or last_name(node.func) == "astype":
            return [*dtypes] or [*node.args[:1]]
    if isinstance(node, ast.Dict) and "int64" in map(last_name, node.values):
        return []  # A table that knows both widths.
    definitions = module.flow.definitions(node)
    sources = [source for target in definitions for source in module.flow.sources(target)]
    loops = [module.tree.parent(target) for target in definitions]
    sources += [loop.iter for loop in loops if isinstance(loop, (ast.For, ast.comprehension))]
    sources += module.flow.put_into(node) if isinstance(node, (ast.Name, ast.Attribute)) else []
    return [*sources] or list(ast.iter_child_nodes(node))
