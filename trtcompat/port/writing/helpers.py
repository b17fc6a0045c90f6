"""The small functions that `port` adds to a module where one expression will not do."""

from __future__ import annotations

import ast
import builtins
import functools
import re
import textwrap
from dataclasses import dataclass

from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import parse


@dataclass(frozen=True)
class Helper:
    """A def or a class. Its source calls TensorRT `trt` and is indented by four spaces."""

    source: str
    needs: tuple[Helper, ...] = ()
    #: The import statements that it relies on, other than TensorRT's.
    imports: tuple[str, ...] = ()

    @property
    def _default_name(self) -> str:
        return re.split(r"\W+", self.source.strip())[1]

    @functools.cached_property
    def builtins(self) -> frozenset[str]:
        """The names of Python's own that it relies on."""
        nodes = list(ast.walk(parse(textwrap.dedent(self.source))))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
        return frozenset((names - parameters).intersection(vars(builtins)))

    def name_in(self, module: Module) -> str:
        """Its usual name, unless the module uses that for something else."""
        name = self._default_name
        while name in module.identifiers and not self._is_defined_as(module, name):
            name += "_"
        return name

    def is_in(self, module: Module) -> bool:
        """Whether an earlier run has already added it."""
        return self.name_in(module) in module.identifiers

    def holds(self, module: Module, node: ast.AST) -> bool:
        """Whether a node is part of the copy that an earlier run added."""
        return getattr(module.tree.scope(node), "name", None) == self.name_in(module)

    def code(self, module: Module, tensorrt: str | None) -> str:
        """Its text for this module, which knows TensorRT by the given name, if at all."""
        code = textwrap.dedent(self.source).strip()
        for helper in (self, *self.needs):
            code = re.sub(rf"\b{helper._default_name}\b", helper.name_in(module), code)
        if tensorrt:
            code = re.sub(r"\btrt\.", f"{tensorrt}.", code)
        elif re.search(r"\btrt\.", code):
            code = code.replace('"""\n', '"""\n    import tensorrt as trt\n\n', 1)
        return re.sub(r"(?m)^(    )+", lambda m: module.indent_unit * (len(m.group()) // 4), code)

    def _is_defined_as(self, module: Module, name: str) -> bool:
        ours = parse(textwrap.dedent(self.source)).body[0]
        assert isinstance(ours, (ast.FunctionDef, ast.ClassDef))
        definitions = module.tree.defined_in(module.tree.root, name)
        return any(
            isinstance(node, (ast.FunctionDef, ast.ClassDef))
            and ast.get_docstring(node) == ast.get_docstring(ours)
            for node in definitions
        )
