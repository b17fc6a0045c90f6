"""Outputs picked by position. TensorRT 8 listed them as computed, and 10 lists them as declared."""

from __future__ import annotations

import ast
import re
from typing import Hashable, Iterator

from trtcompat import catalog
from trtcompat.port.findings import Finding, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.guards import conditions
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import Position, last_name, literal, start
from trtcompat.port.rules import _builds, _running
from trtcompat.port.rules._bindings import KEYWORDS
from trtcompat.port.writing import syntax

rule = Rule("TRT203", "output-position", "An output that is picked by its position")

_MESSAGE = "An output is picked by position, and TensorRT 10 may list outputs in another order"
_HELP = "Unless the model has one output, look each up by name."
_OUTPUTS = re.compile(r"(?i)(outputs|_outs)$")
_SAME_ORDER = ("enumerate", "filter", "len", "list", "range")
_COUNTS = ("num_bindings", "num_io_tensors")
_GETTERS = (
    *(
        f"{owner}.{name}"
        for owner, names in catalog.BY_NAME.items()
        for name in names
        if name[0] == "g"
    ),
    "ICudaEngine.get_binding_name",
)


@rule.tells
def tell(module: Module) -> None:
    if not _marks_in_order(module):
        module.facts.tell(Fact.MARKS_OUT_OF_ORDER, "mark_output")
    if _running.expects_old_engines(module) and _order_shows(module) and not _several(module):
        module.facts.tell(Fact.READS_BY_POSITION, module.file_name)


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not module.uses_tensorrt or not _running.expects_old_engines(module):
        return
    several = _several(module)
    place = next(iter(several), None) or _order_shows(module)
    if place is None or _asserts_one_pair(module) or _builds.is_by_hand(module):
        return
    yield from _running.unkept(rule, module, _builds.model_changes(module).old_output_order)
    if not module.situation.models.unknown:
        return
    # Where nothing shows a second output, the program's own build is made to keep the order.
    if several or (module.predates_10 and not _builds_from_onnx(module)):
        yield _running.doubt(rule, module, place, _MESSAGE, _HELP)


def _builds_from_onnx(module: Module) -> bool:
    builds = module.facts[Fact.BUILDS] and module.facts[Fact.PARSES_ONNX]
    return bool(builds) and not module.situation.trtexec_user


def _several(module: Module) -> list[ast.expr]:
    """The places that pick among outputs by position."""
    found = (*_indices(module), *_lists(module), *_picks(module))
    live = sorted((node for node in found if not module.is_guarded(node)), key=start)
    # The first gets the marker, and `outputs` in another function may well be torch's.
    runners = set(map(module.tree.scope, _running.runs(module))) if live[1:] else ()
    return sorted(live, key=lambda node: module.tree.scope(node) not in runners)


def _order_shows(module: Module) -> ast.expr | None:
    """A place where the engine's order may become the program's, if there is one."""
    addresses = [_addresses(call) for call in _running.executes(module)]
    origins = [o for given in addresses if given for o in module.flow.origins(given)]
    lists = {module.flow.place(given) for given in addresses if given}
    if _binds_one_pair(module):
        return None
    tree = module.tree
    loops: list[ast.For | ast.comprehension] = [*tree.all(ast.For), *tree.all(ast.comprehension)]
    for loop in loops:
        if _goes_over_tensors(module, loop.iter) and _keeps_positions(module, loop, lists):
            return loop.iter
    within = {node for origin in origins for node in ast.walk(origin)}
    listing = next((node for node in _listed_tables(module, loops) if node not in within), None)
    if listing:
        return listing
    # A list that is not made here, tensor by tensor, has the order that its maker assumed.
    if not module.situation.is_imported:
        origins = [o for o in origins if not isinstance(o, (ast.Name, ast.Attribute))]
    return next((o for o in origins if not _is_filled_by_name(module, o)), None)


def _asserts_one_pair(module: Module) -> bool:
    """Whether the script makes sure that its engine has just an input and an output."""
    for use in module.uses_of("ICudaEngine.num_bindings", "ICudaEngine.__len__"):
        test = module.tree.parent(use.node)
        if isinstance(test, ast.Compare) and isinstance(module.tree.statement(test), ast.Assert):
            return isinstance(test.ops[0], ast.Eq) and literal(test.comparators[0]) == 2
    return False


def _binds_one_pair(module: Module) -> bool:
    """Whether each list of addresses is written out, with just an input and an output."""
    lists = filter(None, map(_addresses, _running.executes(module)))
    origins = [origin for given in lists for origin in module.flow.origins(given)]
    return bool(origins) and all(map(_is_one_pair, origins))


def _is_one_pair(addresses: ast.expr) -> bool:
    if not isinstance(addresses, (ast.List, ast.Tuple)) or len(addresses.elts) != 2:
        return False
    return not any(isinstance(element, ast.Starred) for element in addresses.elts)


def _goes_over_tensors(module: Module, items: ast.expr) -> bool:
    while isinstance(items, ast.Call) and last_name(items.func) in _SAME_ORDER and items.args:
        items = items.args[-1]
    if any(last_name(origin) in _COUNTS for origin in module.flow.origins(items)):
        return True
    return api.ENGINE in module.types.classes(items)


def _keeps_positions(module: Module, loop: ast.AST, addresses: set[Hashable]) -> bool:
    """Whether a loop fills a list, other than one of addresses or of inputs."""
    if isinstance(loop, ast.comprehension):
        made = module.tree.parent(loop)
        targets = getattr(module.tree.parent(made), "targets", ())
        is_addresses = any(module.flow.place(target) in addresses for target in targets)
        return not isinstance(made, (ast.DictComp, ast.SetComp)) and not (
            is_addresses or any(map(_asks_for_input, loop.ifs))
        )
    return any(
        module.flow.place(grown) not in addresses
        and not any(taken and _asks_for_input(t) for t, taken in conditions(module.tree, grown))
        for grown in filter(None, map(_grown, ast.walk(loop)))
    )


def _grown(node: ast.AST) -> ast.expr | None:
    """The sequence that a node adds to, if any."""
    if isinstance(node, ast.Attribute) and node.attr in ("append", "extend", "insert"):
        return node.value
    if isinstance(node, ast.AugAssign) and isinstance(node.value, (ast.List, ast.Tuple)):
        return node.target
    return node if isinstance(node, ast.Yield) else None


def _listed_tables(module: Module, loops: list[ast.For | ast.comprehension]) -> Iterator[ast.expr]:
    """Where a dict that was filled in the engine's order becomes a sequence."""
    tree, flow = module.tree, module.flow
    tables: list[ast.AST] = []
    for loop in (loop for loop in loops if _goes_over_tensors(module, loop.iter)):
        items = (node for node in ast.walk(loop) if isinstance(node, ast.Subscript))
        filled = [item.value for item in items if isinstance(item.ctx, ast.Store)]
        tables += [*filled, *(origin for table in filled for origin in flow.origins(table))]
        tables += [tree.parent(loop)] if isinstance(tree.parent(loop), ast.DictComp) else []
    places = set(map(flow.place, tables))
    for source in _sequenced(module) if places else ():
        method = getattr(source, "func", None)
        is_view = isinstance(method, ast.Attribute) and method.attr in ("values", "items", "keys")
        table = getattr(method, "value", source) if is_view else source
        if places.intersection(map(flow.place, (table, *flow.origins(table)))):
            yield source


def _sequenced(module: Module) -> Iterator[ast.expr]:
    """What is unpacked, or made into a list or a tuple that is kept."""
    tree = module.tree
    for call in module.flow.calls_named("list", "tuple"):
        yield from (
            a.generators[0].iter if isinstance(a, ast.GeneratorExp) else a for a in call.args
        )
    for made in tree.all(ast.ListComp):
        yield from [] if isinstance(tree.parent(made), ast.Expr) else [made.generators[0].iter]
    yield from (s.value for s in tree.all(ast.Assign) if isinstance(s.targets[0], ast.Tuple))


def _asks_for_input(test: ast.expr) -> bool:
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.Is)):
        return last_name(test.comparators[0]) == "INPUT"
    return isinstance(test, ast.Call) and last_name(test.func) == "binding_is_input"


def _is_filled_by_name(module: Module, addresses: ast.expr) -> bool:
    if any(last_name(node) == "values" for node in ast.walk(addresses)):
        return True
    if isinstance(addresses, ast.ListComp):
        return _goes_over_tensors(module, addresses.generators[0].iter)
    targets = getattr(module.tree.parent(addresses), "targets", ())
    added = [value for target in targets for value in module.flow.put_into(target)]
    return bool(added) and all(_is_looked_up(module, value) for value in added)


def _is_looked_up(module: Module, address: ast.expr) -> bool:
    """Whether an address is added in a loop over the tensors, or at an index found by name."""
    for _, parent in module.tree.ancestors(address):
        if isinstance(parent, ast.For) and _goes_over_tensors(module, parent.iter):
            return True
    slots = getattr(module.tree.statement(address), "targets", ())
    indices = [
        i for s in slots if isinstance(s, ast.Subscript) for i in module.flow.origins(s.slice)
    ]
    return bool(indices) and all(
        last_name(getattr(index, "func", None)) == "get_binding_index"
        or index in module.engine_subscripts
        for index in indices
    )


def _marks_in_order(module: Module) -> bool:
    """Whether the outputs are plainly marked in the order in which their layers are added."""
    tree, calls = module.tree, module.flow.calls_named("mark_output")
    calls = [c for c in calls if not _builds.IN_OLD_ORDER.holds(module, c)]
    if not calls:
        return True
    # Beside a parser's outputs, a new one is in order only if its layer is new too.
    is_extra = bool(module.flow.calls_named("OnnxParser"))
    by_scope: dict[ast.AST, list[tuple[Position, int] | None]] = {}
    for call in sorted(calls, key=start):
        made = _made_at(module, call)
        in_loop = any(isinstance(parent, ast.For) for _, parent in tree.ancestors(call))
        if made is None and (in_loop or is_extra):
            return False
        by_scope.setdefault(tree.scope(call), []).append(made)
    return all(
        len(marks) == 1 or (None not in marks and marks == sorted(filter(None, marks)))
        for marks in by_scope.values()
    )


def _made_at(module: Module, mark: ast.Call) -> tuple[Position, int] | None:
    """Where the layer of a marked tensor is added, and which of its outputs that is."""
    tensors = module.flow.origins(mark.args[0]) if mark.args else []
    tensor = tensors[0] if len(tensors) == 1 else None
    if not (
        isinstance(tensor, ast.Call) and isinstance(tensor.func, ast.Attribute) and tensor.args
    ):
        return None
    layers = module.flow.origins(tensor.func.value)
    if len(layers) != 1 or not last_name(getattr(layers[0], "func", None)).startswith("add_"):
        return None
    slot = literal(tensor.args[0])
    counts_up = any(
        last_name(getattr(getattr(module.tree.parent(d), "iter", None), "func", None)) == "range"
        for d in module.flow.definitions(tensor.args[0])
    )
    return (start(layers[0]), slot or 0) if isinstance(slot, int) or counts_up else None


def _addresses(call: ast.Call) -> ast.expr | None:
    return syntax.argument(call, 0 if last_name(call.func).endswith("v2") else 1, "bindings")


def _is_past_first(module: Module, index: ast.expr) -> bool:
    """Whether an index is a constant other than 0."""
    if isinstance(index, ast.UnaryOp):
        return _is_past_first(module, index.operand)
    value = module.constants.get(index)
    return isinstance(value, int) and value > 0


def _indices(module: Module) -> Iterator[ast.expr]:
    has_one_output = _binds_one_pair(module)
    for call in (*module.calls_of(*_GETTERS), *module.flow.calls_named("get_tensor_name")):
        index = syntax.argument(call, 0, *KEYWORDS)
        is_the_output = index and has_one_output and module.constants.get(index) == 1
        if index and _is_past_first(module, index) and not is_the_output:
            yield index


def _lists(module: Module) -> Iterator[ast.expr]:
    """Addresses written out for more than one input and one output."""
    for bindings in filter(None, map(_addresses, _running.executes(module))):
        for origin in module.flow.origins(bindings):
            if isinstance(origin, (ast.List, ast.Tuple)) and len(origin.elts) > 2:
                yield origin


def _picks(module: Module) -> Iterator[ast.expr]:
    """`engine[2]`, `outputs[1]` and `boxes, scores = outputs`."""
    for node in module.tree.all(ast.Subscript):
        if isinstance(index := literal(node.slice), int) and index > 0:
            listed = not isinstance(node.value, ast.Subscript) and _OUTPUTS.search(
                last_name(node.value)
            )
            if listed or node in module.engine_subscripts or _lists_names(module, node.value):
                yield node
    for statement in module.tree.all(ast.Assign):
        target, value = statement.targets[0], statement.value
        if isinstance(target, (ast.Tuple, ast.List)) and len(target.elts) > 1:
            if isinstance(value, ast.ListComp):
                value = value.generators[0].iter
            runs = isinstance(value, ast.Call) and _lists_outputs(module, value)
            runs = runs or (len(target.elts) > 2 and _goes_over_tensors(module, value))
            if runs or (not isinstance(value, ast.Subscript) and _OUTPUTS.search(last_name(value))):
                yield target


def _lists_names(module: Module, sequence: ast.expr) -> bool:
    calls = (origin for origin in module.flow.origins(sequence) if isinstance(origin, ast.Call))
    return any(last_name(c.func) == "list" and _goes_over_tensors(module, c) for c in calls)


def _lists_outputs(module: Module, call: ast.Call) -> bool:
    """Whether a call is of a function that runs the engine and returns a list that it built."""
    if last_name(call.func).startswith("do_inference"):
        return True
    tree, flow = module.tree, module.flow
    runners = set(map(tree.scope, _running.runs(module))).intersection(flow.definitions(call.func))
    return bool(runners) and any(
        isinstance(origin, ast.ListComp) or (isinstance(origin, ast.List) and not origin.elts)
        for node in tree.all(ast.Return)
        if node.value and tree.scope(node) in runners
        for origin in flow.origins(node.value)
    )
