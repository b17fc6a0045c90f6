"""What a rule reports, and how rules are declared."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from enum import Enum
from typing import Callable, Iterable

from trtcompat.port.reading.module import Module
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


Rewriter = Callable[[Use, Fix], None]
Inspector = Callable[[Module], Iterable[Finding]]


class Rule:
    """One kind of change. It rewrites uses of catalog names, inspects whole modules, or both."""

    def __init__(self, code: str, name: str, summary: str, *, about_api: bool = True) -> None:
        self.code = code
        self.name = name
        self.summary = summary
        #: False for a rule whose fixes are right whatever the shim does to TensorRT.
        self.about_api = about_api
        self.rewriters: dict[str, Rewriter] = {}
        self.inspectors: list[Inspector] = []

    def rewrites(self, *names: str) -> Callable[[Rewriter], Rewriter]:
        """Register a function that fills in the fix for a use, or raises CannotRewriteError."""

        def register(rewriter: Rewriter) -> Rewriter:
            self.rewriters.update(dict.fromkeys(names, rewriter))
            return rewriter

        return register

    def inspects(self, inspector: Inspector) -> Inspector:
        self.inspectors.append(inspector)
        return inspector

    def found(
        self, node: ast.AST, message: str, help: str, remedy: Remedy, *, holds_file: bool = False
    ) -> Finding:
        return Finding(self, node, message, help, remedy, holds_file=holds_file)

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
        except CannotRewriteError as reason:
            help = f"{help} {reason}".strip()
            return self.found(node, message, help, otherwise, holds_file=reason.holds_file)
        return Finding(self, node, message, help, Remedy.PORT, fix)
