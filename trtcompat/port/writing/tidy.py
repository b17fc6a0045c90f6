"""Clear away what the fixes leave behind, such as `x = x` or an `if` with equal arms."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from typing import AbstractSet, Callable, Hashable, Iterator

from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span, split_lines
from trtcompat.port.reading.tree import bound_name, last_name, literal
from trtcompat.port.writing import syntax
from trtcompat.port.writing.edits import Edit
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import MODULE_NAME

Write = Callable[[Fix], None]

_NEUTRAL = {ast.BitOr: 0, ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.BitAnd: True}
_TIGHT = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.ListComp)
#: Calls that a version test makes. They only ask, so a test of them can go.
_QUESTIONS = frozenset(
    {"hasattr", "int", "float", "map", "split", "tuple", "parse", "Version", "LooseVersion"}
)


def blemishes(module: Module) -> set[str]:
    """Those of the author's own making, which stay."""
    return {key for key, _, _ in _find(module)}


def fixes(module: Module, own: Callable[[], AbstractSet[str]]) -> Iterator[Fix]:
    """One round. What lies in a statement that changes as a whole waits for the next."""
    taken: set[ast.AST] = set()
    for key, node, write in _find(module):
        if key in own() or any(child in taken for child, _ in module.tree.ancestors(node)):
            continue
        fix = Fix(module, node)
        try:
            write(fix)
        except CannotRewriteError:
            continue
        taken.add(node)
        yield fix


def _find(module: Module) -> Iterator[tuple[str, ast.AST, Write]]:
    for finder in (_idle_code, _empty_masks, _unused_imports):
        yield from finder(module)


def _idle_code(module: Module) -> Iterator[tuple[str, ast.AST, Write]]:
    tree = module.tree
    for branch in tree.all(ast.If):
        kept = _surviving_arm(branch)
        if kept is not None:
            yield f"if {ast.dump(branch.test)}", branch, functools.partial(_keep_arm, branch, kept)
        elif _is_empty(branch.orelse):
            yield f"else {ast.dump(branch.test)}", branch, functools.partial(_drop_else, branch)
    assignments: list[ast.Assign | ast.AugAssign] = [
        *tree.all(ast.Assign),
        *tree.all(ast.AugAssign),
    ]
    for statement in assignments:
        if _does_nothing(statement):
            yield ast.dump(statement), statement, functools.partial(Fix.remove, statement=statement)
    for claim in tree.all(ast.Assert):
        if _truth(claim.test):
            yield ast.dump(claim), claim, functools.partial(Fix.remove, statement=claim)
    for kind in (ast.IfExp, ast.BoolOp, ast.BinOp):
        for node in tree.all(kind):
            parts = _surviving_operands(module, node)
            if parts:
                yield ast.dump(node), node, functools.partial(_keep_operands, node, parts)


def _unused_imports(module: Module) -> Iterator[tuple[str, ast.AST, Write]]:
    tree = module.tree
    ours = [alias for alias in tree.all(ast.alias) if alias.name == MODULE_NAME]
    idle = [a for a in imports.aliases_under(tree, "tensorrt") if not _has_effect(module, a)]
    for alias in (*ours, *imports.aliases_under(tree, "polygraphy"), *idle):
        name, statement = bound_name(alias), tree.statement(alias)
        if name != "*" and not tree.names(name):
            yield f"import {name}", statement, functools.partial(_drop_alias, alias)


def _has_effect(module: Module, alias: ast.alias) -> bool:
    """Whether an import of TensorRT may test for it, load it for a plugin or serve other files."""
    statement = module.tree.statement(alias)
    return bool(
        any(isinstance(parent, ast.Try) for _, parent in module.tree.ancestors(alias))
        or module.text.rest_of_line(statement).strip()
        or module.file_name.endswith(".ipynb")
        or module.flow.calls_named("CDLL", "LoadLibrary", "install")
        or module.is_public(module.tree.scope(alias), bound_name(alias))
    )


def _drop_alias(alias: ast.alias, fix: Fix) -> None:
    statement = fix.module.tree.statement(alias)
    assert isinstance(statement, (ast.Import, ast.ImportFrom))
    at, spans = statement.names.index(alias), list(map(fix.module.span, statement.names))
    if len(spans) == 1:
        fix.remove(statement)
    elif spans[at + 1 :]:
        fix.replace_span(Span(spans[at].start, spans[at + 1].start), "")
    else:
        fix.replace_span(Span(spans[at - 1].end, spans[at].end), "")


def _empty_masks(module: Module) -> Iterator[tuple[str, ast.AST, Write]]:
    """What is left of `EXPLICIT_BATCH = 1 << ...`, and of the call that takes it."""
    tree = module.tree
    given: set[ast.expr] = set()
    for call in module.flow.calls_named("create_network"):
        given |= {flags.value if isinstance(flags, ast.Starred) else flags for flags in call.args}
        given |= {keyword.value for keyword in call.keywords}
        if len(call.args) == 1 and _is_zero(call.args[0]) and call.args[0].lineno > call.lineno:
            join = functools.partial(Fix.set_arguments, call=call, arguments=["0"])
            yield ast.dump(call), call, join
    passed = sorted(map(last_name, given))
    mentions: dict[Hashable, list[ast.Name]] = defaultdict(list)
    for name in tree.names(*passed, "EXPLICIT_BATCH"):
        mentions[module.flow.place(name)].append(name)
    for names in mentions.values():
        target, *reads = sorted(names, key=lambda name: isinstance(name.ctx, ast.Load))
        statement, scope = tree.parent(target), tree.scope(target)
        if not _is_empty_mask(statement, target) or tree.defined_in(scope, target.id) != [target]:
            continue
        is_mask = reads or target.id == "EXPLICIT_BATCH"
        if is_mask and given.issuperset(reads) and not module.is_public(scope, target.id):
            yield target.id, statement, functools.partial(_inline_zero, target, reads)
        elif target.id == "EXPLICIT_BATCH" and not module.text.rest_of_line(statement):
            yield target.id, statement, functools.partial(_explain_zero, statement)


def _is_empty_mask(statement: ast.AST, target: ast.Name) -> bool:
    """`flags = 0`, or the `flags = [0]` that scripts for several versions unpack."""
    if not isinstance(statement, ast.Assign) or statement.targets != [target]:
        return False
    masks = statement.value.elts if isinstance(statement.value, ast.List) else [statement.value]
    return len(masks) == 1 and _is_zero(masks[0])


def _is_zero(node: ast.expr) -> bool:
    return _is_neutral(ast.BitOr(), node)


def _inline_zero(target: ast.Name, reads: list[ast.Name], fix: Fix) -> None:
    fix.remove(fix.module.tree.statement(target))
    for read in reads:
        parent = fix.module.tree.parent(read)
        fix.replace(parent if isinstance(parent, ast.Starred) else read, "0")


def _explain_zero(statement: ast.AST, fix: Fix) -> None:
    fix.replace(statement, f"{fix.quote(statement)}  # no flag is needed from TensorRT 10")


def _truth(test: ast.expr) -> bool | None:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = _truth(test.operand)
        return None if inner is None else not inner
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.Is)):
        sides = {_truth(side) for side in (test.left, *test.comparators)}
        return None if None in sides else len(sides) == 1
    return literal(test) if isinstance(literal(test), bool) else None


def _only_asks(test: ast.expr) -> bool:
    nodes = list(ast.walk(test))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    acts = any(isinstance(node, (ast.NamedExpr, ast.Await, ast.Yield)) for node in nodes)
    return not acts and all(last_name(call.func) in _QUESTIONS for call in calls)


def _is_empty(block: list[ast.stmt]) -> bool:
    return len(block) == 1 and isinstance(block[0], ast.Pass)


def _are_equal(
    first: list[ast.stmt] | list[ast.expr], second: list[ast.stmt] | list[ast.expr]
) -> bool:
    if list(map(type, first)) != list(map(type, second)):
        return False
    return all(ast.dump(one) == ast.dump(other) for one, other in zip(first, second))


def _surviving_arm(branch: ast.If) -> list[ast.stmt] | None:
    truth = _truth(branch.test)
    if truth is not None:
        return branch.body if truth else branch.orelse
    if _is_empty(branch.body) and not branch.orelse and _only_asks(branch.test):
        return []
    is_moot = _are_equal(branch.body, branch.orelse) and _only_asks(branch.test)
    return branch.body if is_moot else None


def _does_nothing(statement: ast.Assign | ast.AugAssign) -> bool:
    if isinstance(statement, ast.AugAssign):
        return _is_neutral(statement.op, statement.value)
    (target, *others), value = statement.targets, statement.value
    if others or type(target) is not type(value) or last_name(target) != (last_name(value) or None):
        return False
    return ast.dump(target).replace("Store()", "Load()") == ast.dump(value)


def _is_neutral(op: ast.operator, operand: ast.expr) -> bool:
    value = literal(operand)
    return type(op) in _NEUTRAL and value is _NEUTRAL[type(op)]


def _surviving_operands(module: Module, node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and type(node.op) in _NEUTRAL:
        pairs = (node.right, node.left), (node.left, node.right)
        for operand, other in pairs[: 1 if isinstance(node.op, ast.Sub) else 2]:
            # `[x] * 1` is as good as `[x]`, but `items * 1` is a copy.
            is_copy = isinstance(node.op, ast.Mult) and isinstance(other, (ast.Name, ast.Attribute))
            is_stored_back = isinstance(module.tree.parent(node), ast.Assign) and any(
                last_name(target) == last_name(other)
                for target in module.tree.parent(node).targets  # type: ignore[attr-defined]
            )
            if _is_neutral(node.op, operand) and (not is_copy or is_stored_back):
                return [other]
    elif isinstance(node, ast.IfExp):
        truth = _truth(node.test)
        if truth is not None:
            return [node.body if truth else node.orelse]
        if _are_equal([node.body], [node.orelse]) and _only_asks(node.test):
            return [node.body]
    elif isinstance(node, ast.BoolOp):
        skipped = isinstance(node.op, ast.And)
        # Any operand may be the value, unless only its truth is asked for.
        is_test = getattr(module.tree.parent(node), "test", None) is node
        for value in node.values if is_test and _only_asks(node) else node.values[:1]:
            if _truth(value) is (not skipped):
                return [value]
        last = node.values[-1]
        kept = [v for v in node.values if _truth(v) is not skipped or (v is last and not is_test)]
        return (kept or [last]) if len(kept) < len(node.values) else []
    return []


def _keep_operands(node: ast.expr, parts: list[ast.expr], fix: Fix) -> None:
    if len(parts) > 1:
        word = " and " if isinstance(getattr(node, "op", None), ast.And) else " or "
        texts = (fix.quote(p) if _binds(p) else f"({fix.quote(p)})" for p in parts)
        fix.replace(node, word.join(texts))
    elif _is_zero(parts[0]):
        fix.replace_with_atom(node, "0")
    elif isinstance(parts[0], _TIGHT):
        fix.replace(node, syntax.standalone(fix, parts[0]))
    elif _binds(parts[0]):
        fix.replace_loosely(node, fix.quote(parts[0]))
    else:
        fix.replace(node, f"({fix.quote(parts[0])})")


def _binds(operand: ast.expr) -> bool:
    """Whether an expression can stand beside `and` without parentheses."""
    is_firm = isinstance(operand, (*_TIGHT, ast.BinOp, ast.Compare, ast.UnaryOp))
    return is_firm and operand.lineno == operand.end_lineno


def _keep_arm(branch: ast.If, kept: list[ast.stmt], fix: Fix) -> None:
    """Replace an `if` with the lines of one arm, moved out by one level."""
    text = fix.module.text
    outer = text.indentation(branch)
    if outer is None or text.code.startswith("elif", text.span(branch).start):
        raise CannotRewriteError("It is part of a longer chain.")
    if not kept or _is_empty(kept):
        fix.remove(branch)
        return
    inner = text.indentation(kept[0])
    if inner is None or _has_text_over_lines(kept):
        raise CannotRewriteError("Its lines cannot be moved.")
    lines = Span(text.first_line_start(kept[0]), text.line_end(text.span(kept[-1]).end).start)
    moved = "".join(
        outer + line[len(inner) :] if line.startswith(inner) else line
        for line in split_lines(text.code[slice(*lines)])
    )
    whole = Span(text.first_line_start(branch), text.line_end(text.span(branch).end).start)
    fix.rescue_comments(whole, [lines])
    fix.edits.append(Edit(whole, moved.replace("elif", "if", inner == outer)))


def _has_text_over_lines(block: list[ast.stmt]) -> bool:
    nodes = (node for statement in block for node in ast.walk(statement))
    return any(
        isinstance(n, (ast.Constant, ast.JoinedStr)) and n.lineno != n.end_lineno for n in nodes
    )


def _drop_else(branch: ast.If, fix: Fix) -> None:
    text = fix.module.text
    ends = (text.line_end(text.span(arm[-1]).end).start for arm in (branch.body, branch.orelse))
    span = Span(*ends)
    if "#" in text.code[slice(*span)]:
        raise CannotRewriteError("A comment explains it.")
    fix.edits.append(Edit(span, ""))
