"""Take apart the calls and assignments that rules rewrite."""

from __future__ import annotations

import ast

from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import last_name, literal
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing.fix import CannotRewriteError, Fix

_HARMLESS_CALLS = frozenset({"int", "len", "max", "min", "GiB", "MiB"})
_ITERATING_CALLS = frozenset({"filter", "filterfalse", "map", "sorted", "min", "max"})
_LOOPS = (ast.For, ast.While, ast.comprehension)


def attribute(use: Use) -> ast.Attribute:
    if not isinstance(use.node, ast.Attribute):
        raise CannotRewriteError("`port` rewrites it only as a plain attribute.")
    return use.node


def member(use: Use, fix: Fix) -> ast.Attribute:
    """The use, which has to be a read from an instance rather than from the class."""
    node = attribute(use)
    if not isinstance(node.ctx, ast.Load) or fix.module.types.path(node.value):
        raise CannotRewriteError("`port` rewrites it only where it is read from an object.")
    return node


def called(use: Use, fix: Fix) -> tuple[ast.Attribute, ast.Call]:
    method = member(use, fix)
    call = fix.module.tree.call_of(method)
    if call is None:
        raise CannotRewriteError("`port` rewrites it only where it is called.")
    return method, call


def captured(fix: Fix, method: ast.Attribute, *, takes_keywords: bool = False) -> str:
    """The object, for a lambda that replaces its method and looks it up only when it is called."""
    tree, flow = fix.module.tree, fix.module.flow
    parent = tree.parent(method)
    is_used_at_once = isinstance(parent, ast.Call) and last_name(parent.func) in _ITERATING_CALLS
    if not is_used_at_once and _may_be_rebound(fix, method.value):
        raise CannotRewriteError("The method is kept while its variable takes other values.")
    calls = () if takes_keywords else tree.all(ast.Call)
    if any(call.keywords and method in flow.origins(call.func) for call in calls):
        raise CannotRewriteError("The method is kept, and then called with keywords.")
    return fix.copy(method.value)


def _may_be_rebound(fix: Fix, holder: ast.expr) -> bool:
    tree, flow = fix.module.tree, fix.module.flow
    while True:
        nodes = tree.all(type(holder))
        stores = [n for n in nodes if not isinstance(getattr(n, "ctx", ast.Load()), ast.Load)]
        stores = [node for node in stores if flow.place(node) == flow.place(holder)]
        around = (parent for node in stores for _, parent in tree.ancestors(node))
        if len(stores) > 1 or any(isinstance(parent, _LOOPS) for parent in around):
            return True
        if not isinstance(holder, (ast.Attribute, ast.Subscript)):
            return False
        holder = holder.value


def argument(call: ast.Call, position: int, *keywords: str) -> ast.expr | None:
    """The argument given by position or by one of the keywords, as far as can be seen."""
    if any(isinstance(value, ast.Starred) for value in call.args[: position + 1]):
        return None
    by_keyword = [given.value for given in call.keywords if given.arg in keywords]
    return next(iter(call.args[position : position + 1] + by_keyword), None)


def required(call: ast.Call, position: int, *keywords: str) -> ast.expr:
    value = argument(call, position, *keywords)
    if value is None:
        raise CannotRewriteError("Spell out the arguments first.")
    return value


def unpacks(call: ast.Call) -> bool:
    """Whether a call has `*args` or `**kwargs`."""
    starred = any(isinstance(value, ast.Starred) for value in call.args)
    return starred or any(given.arg is None for given in call.keywords)


def all_arguments(fix: Fix, call: ast.Call) -> list[str]:
    """Quote all of a call's arguments as they are."""
    return [*map(fix.quote, call.args), *(keyword(fix, given) for given in call.keywords)]


def to_function(fix: Fix, method: ast.Attribute, call: ast.Call, function: str) -> None:
    """Turn `a.method(b)` into `function(a, b)`, and leave the arguments on their lines."""
    text, (start, _) = fix.module.text, fix.module.span(call)
    inside = text.code.index("(", fix.module.span(method).end) + 1
    gap = "" if text.code[inside].isspace() else " "
    fix.replace_span(Span(start, inside), f"{function}({fix.quote(method.value)},{gap}")


def keyword(fix: Fix, given: ast.keyword) -> str:
    return (f"{given.arg}=" if given.arg else "**") + fix.quote(given.value)


def assignment(use: Use, fix: Fix) -> ast.Assign:
    """The statement, which has to assign to the use and to nothing else."""
    statement = fix.module.tree.parent(attribute(use))
    if not isinstance(statement, ast.Assign) or statement.targets != [use.node]:
        raise CannotRewriteError("`port` rewrites it only in a plain assignment.")
    return statement


def statement_of(call: ast.expr, fix: Fix) -> ast.Expr:
    """The statement, which has to be the call and nothing else."""
    statement = fix.module.tree.parent(call)
    if not isinstance(statement, ast.Expr):
        raise CannotRewriteError("The call is part of a larger expression.")
    return statement


def bit_of(member: ast.expr, fix: Fix) -> ast.BinOp | None:
    """The expression `1 << int(member)`, if the member is in one."""
    tree = fix.module.tree
    number = tree.parent(member)
    if last_name(getattr(number, "func", None)) != "int" and last_name(number) != "value":
        return None
    shift = tree.parent(number)
    is_shift = isinstance(shift, ast.BinOp) and isinstance(shift.op, ast.LShift)
    return shift if isinstance(shift, ast.BinOp) and is_shift and literal(shift.left) == 1 else None


def is_assigned(use: Use) -> bool:
    return isinstance(getattr(use.node, "ctx", None), ast.Store)


def drop_assignment(use: Use, fix: Fix) -> None:
    """Remove an assignment, but keep a right-hand side that may do something."""
    statement = assignment(use, fix)
    nodes = list(ast.walk(statement.value))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    acts = any(isinstance(node, (ast.NamedExpr, ast.Await, ast.Yield)) for node in nodes)
    if acts or any(last_name(call.func) not in _HARMLESS_CALLS for call in calls):
        fix.replace(statement, standalone(fix, statement.value))
    else:
        fix.remove(statement)


def standalone(fix: Fix, value: ast.expr) -> str:
    """Quote an expression for a place where it has no brackets round it."""
    bare = value.lineno == value.end_lineno and not isinstance(value, ast.NamedExpr)
    return fix.quote(value) if bare else f"({fix.quote(value)})"
