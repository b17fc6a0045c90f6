"""The small functions that `port` adds where one expression will not do.

They stand in the project's module of helpers, or else in the one file that needs them.
"""

from __future__ import annotations

import ast
import builtins
import functools
import re
import textwrap
from dataclasses import dataclass
from typing import Callable, Iterable, Sequence

from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Text, parse
from trtcompat.port.reading.tree import last_name

MODULE_NAME = "trt_helpers"
#: Raise it when a helper changes its arguments or its meaning. `port` adds to no other format.
FORMAT = 1
#: By this first line, later runs know the module.
_HEAD = '"""Helpers for what TensorRT no longer does itself, from `trtcompat port` (format '


def format_of(code: str) -> int:
    """The format of a module of helpers, or 0 for any other code."""
    found = re.match(rf"{re.escape(_HEAD)}(\d{{1,4}})\)", code)
    return int(found[1]) if found else 0


@dataclass(frozen=True)
class Helper:
    """A def or a class. Its source calls TensorRT `trt` and is indented by four spaces."""

    source: str
    needs: tuple[Helper, ...] = ()
    #: The import statements that it relies on, other than TensorRT's.
    imports: tuple[str, ...] = ()
    #: Its name in the module of helpers, where one of TensorRT's would mislead.
    public: str = ""

    @functools.cached_property
    def _default_name(self) -> str:
        return re.split(r"\W+", self.source.strip())[1]

    @property
    def public_name(self) -> str:
        return self.public or self._default_name.lstrip("_")

    @functools.cached_property
    def builtins(self) -> frozenset[str]:
        """The names of Python's own that it relies on."""
        nodes = list(ast.walk(parse(textwrap.dedent(self.source))))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
        return frozenset((names - parameters).intersection(vars(builtins)))

    def is_shared_by(self, module: Module) -> bool:
        """Whether a module takes it from the module of helpers."""
        home = module.situation.helper_module
        if home is None or self.is_in(module):
            return False
        definitions = module.tree.defined_in(module.tree.root, home.name)
        is_imported = any(isinstance(definition, ast.alias) for definition in definitions)
        if is_imported or not home.way:
            return is_imported or home.name not in module.identifiers
        hiding = (
            d for name in ("os", "sys") for d in module.tree.defined_in(module.tree.root, name)
        )
        is_free = all(isinstance(d, ast.alias) and not d.asname for d in hiding)
        return is_free and home.name not in module.identifiers

    def name_in(self, module: Module) -> str:
        home = module.situation.helper_module
        if home and self.is_shared_by(module):
            return f"{home.name}.{self.public_name}"
        return self._private_name(module)

    def is_in(self, module: Module) -> bool:
        """Whether an earlier run has already added it."""
        return self._private_name(module) in module.identifiers

    def holds(self, module: Module, node: ast.AST) -> bool:
        """Whether a node is part of the copy that an earlier run added."""
        around = {getattr(parent, "name", None) for _, parent in module.tree.ancestors(node)}
        is_home = format_of(module.text.code)
        return (self.public_name if is_home else self._private_name(module)) in around

    def calls_in(self, module: Module) -> list[ast.Call]:
        """The calls of it that an earlier run wrote."""
        named = module.flow.calls_named(self._private_name(module))
        own = [call for call in named if isinstance(call.func, ast.Name)]
        shared = module.flow.calls_named(self.public_name)
        return own + [
            call
            for call in shared
            if last_name(getattr(call.func, "value", None)).rstrip("_") == MODULE_NAME
        ]

    def code(self, module: Module, tensorrt: str | None) -> str:
        """Its text for this module, which knows TensorRT by the given name, if at all."""
        code = self.spelled(lambda helper: helper.name_in(module), tensorrt)
        return re.sub(r"(?m)^(    )+", lambda m: module.indent_unit * (len(m.group()) // 4), code)

    def spelled(self, name_of: Callable[[Helper], str], tensorrt: str | None) -> str:
        code = textwrap.dedent(self.source).strip()
        for helper in (self, *self.needs):
            code = re.sub(rf"\b{helper._default_name}\b", name_of(helper), code)
        if tensorrt:
            return re.sub(r"\btrt\.", f"{tensorrt}.", code)
        if re.search(r"\btrt\.", code):
            return code.replace('"""\n', '"""\n    import tensorrt as trt\n\n', 1)
        return code

    def _private_name(self, module: Module) -> str:
        """Its usual name, unless the module uses that for something else."""
        name = self._default_name
        while name in module.identifiers and not self._is_defined_as(module, name):
            name += "_"
        return name

    def _is_defined_as(self, module: Module, name: str) -> bool:
        ours = parse(textwrap.dedent(self.source)).body[0]
        assert isinstance(ours, (ast.FunctionDef, ast.ClassDef))
        definitions = module.tree.defined_in(module.tree.root, name)
        return any(
            isinstance(node, (ast.FunctionDef, ast.ClassDef))
            and ast.get_docstring(node) == ast.get_docstring(ours)
            for node in definitions
        )


def import_lines(helpers: Iterable[Helper]) -> list[str]:
    lines = {line for helper in helpers for line in helper.imports}
    return sorted(lines, key=lambda line: (line.startswith("from"), line))


def module_with(wanted: Sequence[Helper], code: str) -> str:
    """The module of helpers, new if `code` is empty, with those added that it lacks."""
    newline = Text(code).newline
    first, _, rest = (code or f'{_HEAD}{FORMAT})."""').partition(newline)
    defined = re.findall(r"(?m)^(?:def|class) (\w+)", code)
    missing = sorted(
        {h for h in wanted if h.public_name not in defined}, key=lambda h: h.public_name
    )
    imports = "".join(
        f"\n{line}" for line in import_lines(missing) if line not in code.splitlines()
    )
    head = first + "\n" + (imports and imports + "\n")
    # TensorRT is imported only when it is needed, as some of the importers may do too.
    added = "".join(f"\n\n{h.spelled(lambda h: h.public_name, None)}\n" for h in missing)
    return head.replace("\n", newline) + rest + added.replace("\n", newline)
