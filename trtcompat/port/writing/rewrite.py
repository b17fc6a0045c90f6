"""Put a module's fixes, and the helpers and imports that they need, into its text."""

from __future__ import annotations

import ast
import os
from typing import Iterable, Iterator, NamedTuple, Sequence

from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import bound_name
from trtcompat.port.writing import edits, placement
from trtcompat.port.writing.edits import Edit
from trtcompat.port.writing.fix import Fix
from trtcompat.port.writing.helpers import Helper, import_lines


class Rewritten(NamedTuple):
    code: str
    #: What it takes from the project's module of helpers.
    shared_helpers: list[Helper]


def rewrite(module: Module, code: str, fixes: Sequence[Fix], others: Iterable[Edit]) -> Rewritten:
    """Rewrite `code`, which is the module's text or one with the same offsets."""
    importing = [fix.at for fix in fixes if fix.needs_library]
    changes = [
        *placement.library_import(module, importing),
        *others,
        *(edit for fix in fixes for edit in fix.edits),
        *_removal_edits(module, {statement for fix in fixes for statement in fix.removals}),
    ]
    # A fix that lay in text which another one dropped has no use for its helpers.
    body = edits.apply(code, changes)
    users = [fix for fix in fixes if any(h.name_in(module) in body for h in fix.helpers)]
    wanted = dict.fromkeys(helper for fix in users for helper in fix.helpers)
    shared = [helper for helper in wanted if helper.is_shared_by(module)]
    own = [helper for helper in wanted if helper not in shared and not helper.is_in(module)]
    nodes = [fix.at for fix in users]
    additions = [
        *(_import_edits(module, nodes) if shared else ()),
        *_helper_edits(module, own, nodes),
    ]
    return Rewritten(edits.apply(code, [*additions, *changes]) if additions else body, shared)


def _removal_edits(module: Module, removed: set[ast.stmt]) -> Iterator[Edit]:
    text = module.text
    for statement in removed:
        span = text.span(statement)
        block = module.tree.block(statement)
        after = text.rest_of_line(statement)
        shares_line = text.indentation(statement) is None or after.lstrip()[:1] not in ("", "#")
        is_needed = block is not module.tree.root.body and statement is block[-1]
        if shares_line or (is_needed and removed.issuperset(block)):
            yield Edit(span, "pass")
        elif after.strip():
            yield Edit(Span(span.start, span.end + after.index("#")), "")
        else:
            start, end = text.line_start(span.start), text.line_end(span.end).end
            is_paragraph = text.code.endswith(text.newline * 2, 0, start) and span.start > start
            if (
                is_paragraph
                and statement is not block[-1]
                and text.code.startswith(text.newline, end)
            ):
                end += len(text.newline)
            yield Edit(Span(start, end), "")


def _import_edits(module: Module, users: Sequence[ast.AST]) -> Iterator[Edit]:
    home = module.situation.helper_module
    if home and home.name not in module.identifiers:
        offset = placement.end_of_imports(module, users, below_code=True)
        lines = [*_path_lines(module, home.way, offset), home.statement]
        yield placement.at_top(module, offset, module.text.newline.join(lines))


def _path_lines(module: Module, way: str, offset: int) -> Iterator[str]:
    if not way:
        return
    above = (s for s in module.tree.root.body if module.text.span(s).end <= offset)
    present = {bound_name(alias) for s in above if isinstance(s, ast.Import) for alias in s.names}
    yield from (f"import {name}" for name in ("os", "sys") if name not in present)
    here = "os.path.dirname(os.path.realpath(__file__))"
    yield f"sys.path.append({here if way == os.curdir else f'os.path.join({here}, {way!a})'})"


def _helper_edits(
    module: Module, helpers: Sequence[Helper], users: Sequence[ast.AST]
) -> Iterator[Edit]:
    if not helpers:
        return
    tree, text = module.tree, module.text
    tensorrt = module.tensorrt_name(tree.root)
    present = {text.of(s) for s in tree.root.body if isinstance(s, placement.IMPORTS)}
    code = "".join(f"{line}\n" for line in import_lines(helpers) if line not in present)
    code += "".join(f"\n\n{helper.code(module, tensorrt)}\n" for helper in helpers)
    offset = placement.end_of_imports(module, users)
    following = text.code[offset:]
    blank_lines = following[: len(following) - len(following.lstrip())].count(text.newline)
    code = (code if offset else code.lstrip()) + "\n" * max(0, 2 - blank_lines)
    yield Edit(Span(offset, offset), code.replace("\n", text.newline))
