"""Put a module's fixes, their helpers and the shim's line into its text."""

from __future__ import annotations

import ast
from typing import Iterator, Sequence

from trtcompat.port.reading import imports
from trtcompat.port.reading.guards import is_for_type_checking
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import FUNCTIONS, start
from trtcompat.port.writing import edits
from trtcompat.port.writing.edits import Edit
from trtcompat.port.writing.fix import Fix, must_stay_first

_IMPORTS = (ast.Import, ast.ImportFrom)


def rewrite(module: Module, code: str, fixes: Sequence[Fix], install: str | None) -> str:
    """Return `code`, which is the module's text or one with the same offsets, rewritten."""
    changes = [
        *(_install_edits(module, install) if install else ()),
        *(edit for fix in fixes for edit in fix.edits),
        *_removal_edits(module, {statement for fix in fixes for statement in fix.removals}),
    ]
    # A fix that lay in text which another one dropped has no use for its helpers.
    body = edits.apply(code, changes)
    users = [fix for fix in fixes if fix.helpers and fix.helpers[-1].name_in(module) in body]
    return edits.apply(code, [*_helper_edits(module, users), *changes]) if users else body


def _removal_edits(module: Module, removed: set[ast.stmt]) -> Iterator[Edit]:
    text = module.text
    for statement in removed:
        span = text.span(statement)
        block = module.tree.block(statement)
        after = text.rest_of_line(statement)
        shares_line = text.indentation(statement) is None or after.lstrip()[:1] not in ("", "#")
        if shares_line or (statement is block[-1] and removed.issuperset(block)):
            yield Edit(span, "pass")
        elif after.strip():
            yield Edit(Span(span.start, span.end + after.index("#")), "")
        else:
            yield Edit(Span(text.line_start(span.start), text.line_end(span.end).end), "")


def _helper_edits(module: Module, users: Sequence[Fix]) -> Iterator[Edit]:
    wanted = dict.fromkeys(helper for fix in users for helper in fix.helpers)
    helpers = [helper for helper in wanted if not helper.is_in(module)]
    if not helpers:
        return
    tree, text = module.tree, module.text
    first_use = min(start(tree.statement(fix.at)) for fix in users)
    tensorrt = module.tensorrt_name(tree.root)
    present = {
        text.of(statement) for statement in tree.root.body if isinstance(statement, _IMPORTS)
    }
    missing = {line for helper in helpers for line in helper.imports} - present
    lines = sorted(missing, key=lambda line: (line.startswith("from"), line))
    code = "".join(f"{line}\n" for line in lines)
    code += "".join(f"\n\n{helper.code(module, tensorrt)}\n" for helper in helpers)
    offset = _end_of_imports(module, first_use)
    following = text.code[offset:]
    blank_lines = following[: len(following) - len(following.lstrip())].count(text.newline)
    code = (code if offset else code.lstrip()) + "\n" * max(0, 2 - blank_lines)
    yield Edit(Span(offset, offset), code.replace("\n", text.newline))


def _end_of_imports(module: Module, first_use: tuple[int, int]) -> int:
    """The start of the line after the opening imports, and before any use of a helper."""
    text, body = module.text, module.tree.root.body
    offset = text.first_line_start(body[0])
    for statement, following in zip(body, body[1:]):
        if start(following) > first_use or isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            break
        opens = must_stay_first(statement) or any(
            isinstance(n, _IMPORTS) for n in ast.walk(statement)
        )
        if opens and text.indentation(following) is not None:
            offset = text.line_end(text.span(statement).end).end
    return offset


def _install_edits(module: Module, install: str) -> Iterator[Edit]:
    """Install the shim where TensorRT is imported, so that a lazy import stays lazy."""
    tree, text = module.tree, module.text
    statements = sorted(
        {tree.statement(a) for a in imports.aliases_under(tree, "tensorrt")}, key=start
    )
    statements = [s for s in statements if not is_for_type_checking(tree, s)]
    at_top = [statement for statement in statements if tree.parent(statement) is tree.root]
    if at_top and at_top[0] is statements[0]:
        statements = at_top[:1]
    for statement in statements or [next(s for s in tree.root.body if not must_stay_first(s))]:
        span, indentation = text.span(statement), text.indentation(statement)
        # Where the script is ready for `import tensorrt` to fail, that has to be what fails.
        after = isinstance(statement, ast.Import) and statement not in tree.root.body
        rest = text.rest_of_line(statement)
        if indentation is None or (after and rest.lstrip().startswith(";")):
            inline = f"import trtcompat; {install.partition('  #')[0]}"
            offset, code = (span.end, f"; {inline}") if after else (span.start, f"{inline}; ")
            yield Edit(Span(offset, offset), code)
        elif after:
            code = "".join(
                text.newline + indentation + line for line in ("import trtcompat", install)
            )
            yield Edit(Span(span.end + len(rest), span.end + len(rest)), code)
        else:
            fix = Fix(module, statement)
            fix.insert_before(statement, "import trtcompat", install)
            yield from fix.edits
