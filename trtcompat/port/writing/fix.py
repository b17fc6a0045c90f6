"""The edits that cure one finding."""

from __future__ import annotations

import ast
import re
from typing import Sequence

from trtcompat.port.reading import api, imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import FUNCTIONS, literal
from trtcompat.port.writing.edits import Edit, quotations, quote
from trtcompat.port.writing.helpers import Helper

_SHARES_LINE = "Put the statement on a line of its own first."
_OPENING = re.compile(r"[=|&+\-,(] ?(\(\s*)\Z")
_CLOSING = re.compile(r"\s*\)")
_LOOSE_SETTINGS = (
    *(ast.stmt, ast.keyword, ast.List, ast.Tuple, ast.Set, ast.Dict),
    *(ast.BoolOp, ast.IfExp, ast.comprehension, ast.ListComp, ast.GeneratorExp, ast.Lambda),
)


class CannotRewriteError(Exception):
    """The rule knows the name, but cannot safely rewrite this use of it."""

    def __init__(self, reason: str, *, holds_file: bool = False) -> None:
        super().__init__(reason)
        #: The shim can serve this use only if the calls around it also stay as they are.
        self.holds_file = holds_file


class Fix:
    def __init__(self, module: Module, at: ast.AST) -> None:
        self.module = module
        self.at = at
        self.edits: list[Edit] = []
        self.removals: list[ast.stmt] = []
        self.helpers: list[Helper] = []
        #: What the author should know about the result, in full sentences.
        self.caveat = ""
        self.needs_library = False
        #: Where the project needs the shim anyway, the shim does this job too.
        self.yields_to_shim = False
        #: The result is right for plain TensorRT, but the shim would read it another way.
        self.changes_meaning_under_shim = False
        self._chooses_by_version = False

    def quote(self, node: ast.AST) -> str:
        """A node's text, for use in a replacement. Other fixes inside it still apply."""
        return quote(self._span(node))

    def copy(self, node: ast.expr) -> str:
        """The text of an expression that the replacement is going to evaluate once more."""
        if not self.can_copy(node):
            raise CannotRewriteError("Assign the object to a variable first.")
        return self.module.text.code[slice(*self._span(node))]

    def can_copy(self, node: ast.expr) -> bool:
        plain = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.expr_context)
        return node.lineno == node.end_lineno and all(isinstance(n, plain) for n in ast.walk(node))

    def replace(self, node: ast.AST, text: str) -> None:
        self.replace_span(self._span(node), text)

    def replace_with_atom(self, node: ast.expr, text: str) -> None:
        """Replace an expression with a name or a number, which needs no parentheses."""
        code, (start, end) = self.module.text.code, self._span(node)
        opening = _OPENING.search(
            code, self.module.text.span(self.module.tree.statement(node)).start, start
        )
        closing = _CLOSING.match(code, end)
        if opening and closing:
            start, end = opening.start(1), closing.end()
        self.replace_span(Span(start, end), text)

    def replace_loosely(self, node: ast.expr, text: str) -> None:
        """Replace an operand with a comparison or the like, in parentheses where it needs them."""
        parent = self.module.tree.parent(node)
        is_argument = isinstance(parent, ast.Call) and node is not parent.func
        fits = is_argument or isinstance(parent, _LOOSE_SETTINGS)
        if text.startswith("lambda") or " else " in text:
            fits = is_argument or isinstance(parent, (ast.stmt, ast.keyword))
        self.replace(node, text if fits else f"({text})")

    def replace_span(self, span: Span, text: str) -> None:
        self.rescue_comments(span, quotations(text))
        self.edits.append(Edit(span, text))

    def rename(self, node: ast.AST, name: str) -> None:
        """Rename an attribute or a def."""
        self._span(node)
        self.edits.append(Edit(self.module.name_span(node), name))

    def set_arguments(self, call: ast.Call, arguments: Sequence[str]) -> None:
        after_function = self.module.text.code.index("(", self._span(call.func).end)
        self.replace_span(Span(after_function, self._span(call).end), f"({', '.join(arguments)})")

    def remove(self, statement: ast.stmt) -> None:
        self.rescue_comments(self._span(statement), [])
        self.removals.append(statement)

    def owns_line(self, statement: ast.stmt) -> bool:
        """Whether lines can be put in above a statement."""
        return self.module.text.indentation(statement) is not None

    def insert_before(self, statement: ast.stmt, *lines: str) -> None:
        """Put in lines at a statement's indentation, where a leading tab is one level more."""
        text = self.module.text
        start = text.first_line_start(statement)
        inserted = "".join(line + text.newline for line in self._indented(statement, lines))
        self.edits.append(Edit(Span(start, start), inserted))

    def insert_above_comments(self, statement: ast.stmt, line: str) -> None:
        """As `insert_before`, but leave the statement the comments and blank lines above it."""
        text = self.module.text
        start = text.first_line_start(statement)
        comments = {text.line_start(offset): offset for offset, _ in text.comments}
        while start:
            above = text.line_start(start - 1)
            if text.code[above : comments.get(above, start)].strip():
                break
            start = above
        (indented,) = self._indented(statement, [line])
        self.edits.append(Edit(Span(start, start), indented + text.newline))

    def replace_with_lines(self, statement: ast.stmt, *lines: str) -> None:
        """Replace a statement with lines, written as for `insert_before`."""
        text = self.module.text
        if lines[-1][0] == "\t" and text.rest_of_line(statement).lstrip().startswith(";"):
            raise CannotRewriteError(_SHARES_LINE)
        self.replace(statement, text.newline.join(self._indented(statement, lines)).lstrip())

    def helper(self, helper: Helper) -> str:
        """Have a helper added to the module, and return its name there."""
        tree = self.module.tree
        hidden = [name for name in helper.builtins if tree.defined_in(tree.root, name)]
        if hidden and not helper.is_shared_by(self.module):
            raise CannotRewriteError(f"The script hides Python's `{min(hidden)}`: rename it first.")
        for needed in helper.needs:
            self.helper(needed)
        self.helpers.append(helper)
        return helper.name_in(self.module)

    def library(self) -> str:
        """The name that trtcompat has here. It is imported if it has none."""
        definitions = self.module.tree.definitions("trtcompat", self.at)
        if not all(isinstance(definition, ast.alias) for definition in definitions):
            raise CannotRewriteError("The name `trtcompat` is taken.")
        self.needs_library = self.yields_to_shim = True
        return "trtcompat"

    def by_version(self, major: int, new: str, old: str) -> str:
        """An expression that gives `new` from a major version on, and `old` before it."""
        self._chooses_by_version = True
        dot = self.text_literal(".")
        return f"{new} if int({self.tensorrt()}.__version__.split({dot})[0]) >= {major} else {old}"

    def text_literal(self, text: str) -> str:
        """A string in the module's favourite quotes, or in those that an f-string allows."""
        module = self.module
        single = module.text.code.count("'") > module.text.code.count('"')
        for _, parent in module.tree.ancestors(self.at):
            if isinstance(parent, ast.JoinedStr):
                single = module.text.of(parent).endswith('"')
        return f"'{text}'" if single else f'"{text}"'

    def require_on_oldest(self) -> None:
        """Refuse a result that the oldest version to be kept could not run."""
        oldest = self.module.oldest
        if oldest is None or self._chooses_by_version:
            return
        if oldest < api.FIRST_SURVEYED:
            first = ".".join(map(str, api.FIRST_SURVEYED))
            raise CannotRewriteError(f"`port` knows the names of no TensorRT before {first}.")
        texts = [*(edit.text for edit in self.edits), *(helper.source for helper in self.helpers)]
        for name in re.findall(r"\w+", " ".join(texts)):
            if api.ARRIVAL_OF.get(name, oldest) > oldest:
                first = ".".join(map(str, api.ARRIVAL_OF[name]))
                raise CannotRewriteError(f"`{name}` needs TensorRT {first}, so this stays.")

    def hides(self, builtin: str) -> bool:
        """Whether the script has its own meaning for one of Python's names here."""
        return bool(self.module.tree.definitions(builtin, self.at))

    def fresh_name(self, *candidates: str) -> str:
        """A variable name that the module does not use."""
        names = [*candidates, *(candidates[0] + "_" * count for count in range(1, 100))]
        return next(name for name in names if name not in self.module.identifiers)

    def tensorrt(self) -> str:
        """The name that TensorRT has here. It is imported if it has none."""
        tree = self.module.tree
        name = self.module.tensorrt_name(self.at)
        if name:
            return name
        # The script says `trt` already, which a star import from another package must bring.
        is_unbound = "trt" in self.module.identifiers and "trt" not in tree.variables()
        if is_unbound and any(alias.name == "*" for alias in tree.all(ast.alias)):
            return "trt"
        name = self.fresh_name("trt", "tensorrt")
        line = "import tensorrt" if name == "tensorrt" else f"import tensorrt as {name}"
        statements = (tree.statement(alias) for alias in imports.aliases_under(tree, "tensorrt"))
        unconditional = [s for s in statements if tree.parent(s) is tree.root and self.owns_line(s)]
        self.insert_before(unconditional[0] if unconditional else self._first_in_scope(), line)
        return name

    def _indented(self, statement: ast.stmt, lines: Sequence[str]) -> list[str]:
        indentation = self.module.text.indentation(statement)
        if indentation is None:
            raise CannotRewriteError(_SHARES_LINE)
        unit = self.module.indent_unit
        return [indentation + (unit + line[1:] if line[0] == "\t" else line) for line in lines]

    def _first_in_scope(self) -> ast.stmt:
        # An import at the top could fail for users of the module who have no TensorRT.
        parents = (parent for _, parent in self.module.tree.ancestors(self.at))
        body = next(
            (p.body for p in parents if isinstance(p, FUNCTIONS)), self.module.tree.root.body
        )
        return next(statement for statement in body if not must_stay_first(statement))

    def _span(self, node: ast.AST) -> Span:
        span = self.module.span(node)
        if not self.module.text.is_located(node):
            raise CannotRewriteError("Move the expression out of the f-string first.")
        return span

    def rescue_comments(self, span: Span, kept: list[Span]) -> None:
        """Move the comments in text that is about to go to just above their statement."""
        if "#" not in self.module.text.code[span.start : span.end]:
            return
        for offset, comment in self.module.text.comments:
            if span.start <= offset < span.end and not any(a <= offset < b for a, b in kept):
                self.insert_before(self.module.tree.statement(self.at), comment)


def must_stay_first(statement: ast.stmt) -> bool:
    """Whether a statement is a docstring or a `__future__` import."""
    if isinstance(statement, ast.Expr):
        return isinstance(literal(statement.value), str)
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
