"""What a rule reports, and how rules are declared."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from enum import Enum
from typing import Callable, Iterable

from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing.fix import CannotRewriteError, Fix


class Remedy(Enum):
    PORT = "port"
    SHIM = "shim"
    #: The code runs, but may give other answers than it did.
    REVIEW = "review"
    PERSON = "person"
    #: The script's own version test, or the shim that it installs, already sees to it.
    HANDLED = "handled"


@dataclass
class Finding:
    rule: Rule
    node: ast.AST
    message: str
    help: str
    remedy: Remedy
    fix: Fix | None = None
    #: The catalog name that the finding is about, if any.
    subject: str = ""
    #: For the shim to keep the behaviour, none of the file's TensorRT calls may be rewritten.
    holds_file: bool = False
    #: It has a fix, which another finding's need for the shim rules out.
    is_held: bool = False
    #: The script's own test keeps the target away from it.
    is_guarded: bool = False
    #: The ported code would no longer show it, so `port` writes it into the code as a marker.
    is_marked: bool = False
    #: It is for review only where the shim does not keep the old behaviour.
    is_kept_by_shim: bool = False
    #: It can be settled only once the user says which version the project is for.
    needs_version: bool = False
    #: The output orders that the shim has to be given.
    binding_orders: tuple[tuple[str, ...], ...] = ()
    #: Where it is, if it is about a comment and not about the node.
    span: Span | None = None


Rewriter = Callable[[Use, Fix], None]
Inspector = Callable[[Module], Iterable[Finding]]
Teller = Callable[[Module], None]


class Rule:
    """One kind of change. It rewrites uses of catalog names, inspects whole modules, or both."""

    def __init__(self, code: str, name: str, summary: str, *, about_api: bool = True) -> None:
        self.code = code
        self.name = name
        self.labels = frozenset({code, name})
        self.summary = summary
        #: False for a rule whose fixes are right whatever the shim does to TensorRT.
        self.about_api = about_api
        self.rewriters: dict[str, Rewriter] = {}
        self.inspectors: list[Inspector] = []
        self.tellers: list[Teller] = []

    def rewrites(self, *names: str) -> Callable[[Rewriter], Rewriter]:
        """Register a function that fills in the fix for a use, or raises CannotRewriteError."""

        def register(rewriter: Rewriter) -> Rewriter:
            self.rewriters.update(dict.fromkeys(names, rewriter))
            return rewriter

        return register

    def inspects(self, inspector: Inspector) -> Inspector:
        self.inspectors.append(inspector)
        return inspector

    def tells(self, teller: Teller) -> Teller:
        """Register a function that tells a module's facts, before any rule asks for them."""
        self.tellers.append(teller)
        return teller

    def found(
        self, node: ast.AST, message: str, help: str, remedy: Remedy, *, holds_file: bool = False
    ) -> Finding:
        return Finding(self, node, message, help, remedy, holds_file=holds_file)

    def asks_version(self, module: Module, node: ast.AST, message: str) -> Finding:
        """A finding that holds for some of the versions that the project may be for."""
        question = module.written_for.question
        return Finding(self, node, message, question, Remedy.REVIEW, needs_version=True)

    def fixable(
        self,
        module: Module,
        node: ast.AST,
        message: str,
        help: str,
        write: Callable[[Fix], None],
        otherwise: Remedy = Remedy.PERSON,
    ) -> Finding:
        """A finding whose fix `write` fills in. If that cannot, the remedy is `otherwise`."""
        fix = Fix(module, node)
        try:
            write(fix)
            if self.about_api:
                fix.require_on_oldest()
        except CannotRewriteError as reason:
            help = f"{help} {reason}".strip()
            return self.found(node, message, help, otherwise, holds_file=reason.holds_file)
        return Finding(self, node, message, help, Remedy.PORT, fix)
