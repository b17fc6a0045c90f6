"""Where the imports, helpers, markers and the shim's line go in a module."""

from __future__ import annotations

import ast
import textwrap
from typing import Iterator, Sequence

from trtcompat.port.reading import imports
from trtcompat.port.reading.comments import CONTINUED, MARKER
from trtcompat.port.reading.guards import is_for_type_checking
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import FUNCTIONS, end, last_name, start
from trtcompat.port.writing.edits import Edit
from trtcompat.port.writing.fix import must_stay_first

IMPORTS = (ast.Import, ast.ImportFrom)
_IMPORT_LIBRARY = "import trtcompat"
_MARKER_COLUMNS = 79


def end_of_imports(module: Module, users: Sequence[ast.AST], *, below_code: bool = False) -> int:
    """The start of the line after the opening imports, and before any of the nodes.

    With `below_code`, an import that follows a def or a class is one of them.
    """
    text, body = module.text, module.tree.root.body
    first_use = min(start(module.tree.statement(node)) for node in users)
    offset = text.first_line_start(body[0])
    for statement, following in zip(body, body[1:]):
        is_code = isinstance(statement, (*FUNCTIONS, ast.ClassDef))
        if start(following) > first_use or (is_code and not below_code):
            break
        opens = must_stay_first(statement) or (
            not is_code and any(isinstance(node, IMPORTS) for node in ast.walk(statement))
        )
        if opens and text.indentation(following) is not None:
            offset = text.line_end(text.span(statement).end).end
    return offset


def at_top(module: Module, offset: int, line: str) -> Edit:
    return Edit(Span(offset, offset), line + module.text.newline)


def marker(module: Module, node: ast.AST, code: str, message: str, help: str) -> Edit:
    """A comment above the line on which a node's statement begins."""
    tree, text = module.tree, module.text
    statement = tree.statement(node)
    while text.indentation(statement) is None:
        earlier = tree.block(statement)[: tree.block(statement).index(statement)]
        statement = earlier[-1] if earlier else tree.statement(tree.parent(statement))
    width = max(60, _MARKER_COLUMNS - len(text.indentation(statement) or ""))
    said = _plain(f"{MARKER} {code}: {message}. {help}")
    return _above(module, statement, textwrap.wrap(said, width, subsequent_indent=CONTINUED))


def _plain(text: str) -> str:
    """A file's name may hold line breaks, or letters that the module's encoding lacks."""
    return text.encode("unicode_escape").decode()


def library_import(module: Module, users: Sequence[ast.AST]) -> Iterator[Edit]:
    """Import trtcompat where TensorRT is, so that whoever can do without one needs neither."""
    tree = module.tree
    by_scope: dict[ast.AST | None, list[ast.AST]] = {}
    for node in users:
        if not tree.home("trtcompat", node):
            name = module.tensorrt_name(node)
            by_scope.setdefault(tree.home(name, node) if name else None, []).append(node)
    if tree.root in by_scope or None in by_scope:
        at_root = by_scope.pop(tree.root, [])
        by_scope = {None: at_root + by_scope[None]} if None in by_scope else {tree.root: at_root}
    for scope, nodes in by_scope.items():
        statements = [s for s in _tensorrt_imports(module) if tree.scope(s) is scope]
        if not statements:
            yield at_top(module, end_of_imports(module, nodes), _IMPORT_LIBRARY)
        for statement in _leading(module, statements):
            yield from _with_tensorrt(module, statement, [_IMPORT_LIBRARY], nodes)


def install(module: Module, line: str, causes: Sequence[ast.AST]) -> Iterator[Edit]:
    """Install the shim where TensorRT is imported, so that a lazy import stays lazy."""
    # An import that only the shim can serve may come before TensorRT's.
    served = (s for s in map(module.tree.statement, causes) if isinstance(s, IMPORTS))
    statements = _leading(module, sorted({*_tensorrt_imports(module), *served}, key=start))
    for statement in statements:
        yield from _with_tensorrt(module, statement, [_IMPORT_LIBRARY, line], causes)
    if not statements:
        first = next(s for s in module.tree.root.body if not must_stay_first(s))
        yield _above(module, first, [_IMPORT_LIBRARY, line])


def _tensorrt_imports(module: Module) -> list[ast.stmt]:
    tree = module.tree
    statements = {tree.statement(alias) for alias in imports.aliases_under(tree, "tensorrt")}
    return sorted((s for s in statements if not is_for_type_checking(tree, s)), key=start)


def _leading(module: Module, statements: list[ast.stmt]) -> list[ast.stmt]:
    """Without those that one of the others always precedes."""
    kept: list[ast.stmt] = []
    for statement in statements:
        if not any(start(statement) < end(module.tree.block(other)[-1]) for other in kept):
            kept.append(statement)
    return kept


def _with_tensorrt(
    module: Module, statement: ast.stmt, lines: list[str], users: Sequence[ast.AST]
) -> Iterator[Edit]:
    """Run lines once TensorRT is there, but not where a failure would be taken for TensorRT's."""
    tree = module.tree
    attempt = _attempt_around(module, statement)
    needs_them = isinstance(statement, ast.ImportFrom) or statement in map(tree.statement, users)
    if attempt is None:
        goes_first = needs_them or statement in tree.root.body
        yield (_above if goes_first and lines[1:] else _below)(module, statement, lines)
    elif any(start(attempt) < start(tree.statement(node)) < end(attempt) for node in users):
        yield _above(module, attempt, lines[:1])
        if lines[1:]:
            yield (_above if needs_them else _below)(module, statement, lines[1:])
    elif all(_ends_with_tensorrt(handler.body) for handler in attempt.handlers) or (
        _tries_again(module, attempt) and not lines[1:]
    ):
        yield _below(module, attempt, lines)
    elif not _is_in_body(attempt, statement):
        yield _below(module, statement, lines)
    elif attempt.orelse:
        yield _above(module, attempt.orelse[0], lines)
    else:
        offset = module.text.line_end(module.text.span(attempt.handlers[-1]).end).start
        block = ["else:", *(module.indent_unit + line for line in lines)]
        margin = module.text.newline + (module.text.indentation(attempt) or "")
        yield Edit(Span(offset, offset), "".join(margin + line for line in block))


def _attempt_around(module: Module, statement: ast.stmt) -> ast.Try | None:
    found = None
    for _, parent in module.tree.ancestors(statement):
        if isinstance(parent, FUNCTIONS):
            break
        if isinstance(parent, ast.Try) and parent.handlers:
            found = parent
    return found


def _is_in_body(attempt: ast.Try, statement: ast.stmt) -> bool:
    return start(statement) < end(attempt.body[-1])


def _tries_again(module: Module, attempt: ast.Try) -> bool:
    """Whether a handler may get TensorRT after all, and so come past an `else`."""
    inside = (s for s in _tensorrt_imports(module) if start(s) < end(attempt.handlers[-1]))
    return any(not _is_in_body(attempt, statement) for statement in inside)


def _ends_with_tensorrt(block: list[ast.stmt]) -> bool:
    """Whether a handler's block leaves, or gets TensorRT in another way."""
    last = block[-1]
    if isinstance(last, ast.If):
        return bool(last.orelse) and all(map(_ends_with_tensorrt, (last.body, last.orelse)))
    if isinstance(last, ast.Import):
        return any(imports.normalize(alias.name) == "tensorrt" for alias in last.names)
    exits = last_name(getattr(getattr(last, "value", None), "func", None)) == "exit"
    return exits or isinstance(last, (ast.Raise, ast.Return))


def _above(module: Module, statement: ast.stmt, lines: Sequence[str]) -> Edit:
    text = module.text
    indentation = text.indentation(statement)
    if indentation is None:
        offset, code = text.span(statement).start, f"{_on_one_line(lines)}; "
    else:
        offset = text.first_line_start(statement)
        code = "".join(indentation + line + text.newline for line in lines)
    return Edit(Span(offset, offset), code)


def _below(module: Module, statement: ast.stmt, lines: Sequence[str]) -> Edit:
    text = module.text
    offset, rest = text.span(statement).end, text.rest_of_line(statement)
    indentation = text.indentation(statement)
    if indentation is None or rest.lstrip().startswith(";"):
        return Edit(Span(offset, offset), f"; {_on_one_line(lines)}")
    offset += len(rest)
    return Edit(Span(offset, offset), "".join(text.newline + indentation + line for line in lines))


def _on_one_line(lines: Sequence[str]) -> str:
    return "; ".join(line.partition("  #")[0] for line in lines)
