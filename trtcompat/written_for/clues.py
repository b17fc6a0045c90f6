"""What the names in one file show of the TensorRT that it was written for.

This reads names and not types, so that a whole project is read before a script starts. A name
that may be the program's own, or that stands behind a version test, is a clue that is not firm.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Iterator, NamedTuple

from trtcompat import catalog
from trtcompat.catalog import releases
from trtcompat.written_for import files
from trtcompat.written_for.guards import Guards, last_name, probed_name

_MODULE = re.compile(r"tensorrt(_(bindings|dispatch|lean|rtx))?")
_DISTINCTIVE = re.compile(
    r"(get|set|is|num)_\w*bindings?(_\w+)?|binding_is_input|execute_async_v\d|num_io_tensors"
    r"|[gs]et_tensor_(address|mode)|build_(cuda_engine|serialized_network)|add_fully_connected"
)
_WORTH_READING = re.compile(
    rb"tensorrt|trt\.|trtcompat|[gs]et_binding_|num_bindings|binding_is_|execute_async|_io_tensors"
)
#: For each class, the calls that return one, and the words that its variables customarily end in.
_CLASSES = {
    "ICudaEngine": ("deserialize_cuda_engine build_engine build_cuda_engine", "engine"),
    "IExecutionContext": ("create_execution_context", "context ctx"),
    "Builder": ("Builder create_infer_builder", "builder"),
    "IBuilderConfig": ("create_builder_config", "builder_config trt_config"),
    "INetworkDefinition": ("create_network", "network"),
    "IPluginRegistry": ("get_plugin_registry", "plugin_registry"),
    "OnnxParser": ("OnnxParser", "onnx_parser"),
    "Runtime": ("Runtime", "runtime"),
}
_MADE_BY = {call: owner for owner, (calls, _) in _CLASSES.items() for call in calls.split()}
_CUSTOMARY = {word: owner for owner, (_, words) in _CLASSES.items() for word in words.split()}
_ARRIVED = {
    # The catalog's arrivals start with 8. These few keep a stray script for 4 or 5 from deciding.
    (catalog.MODULE, "Runtime"): 5,
    ("ICudaEngine", "num_bindings"): 5,
    ("Builder", "create_builder_config"): 6,
    ("IExecutionContext", "execute_v2"): 6,
    ("IExecutionContext", "execute_async_v2"): 6,
    ("NetworkDefinitionCreationFlag", "EXPLICIT_BATCH"): 6,
    **{(arrival.owner, arrival.name): arrival.first[0] for arrival in catalog.ARRIVALS},
}
_NEW_NAMES = {name: owner for owner, name in _ARRIVED}
_TELLING = {
    name.encode() for name in (*_NEW_NAMES, *(c.name for c in catalog.CHANGES), "written_for")
}
_ONLY_WORDS = bytes(byte if chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))
# The bindings lost it in 5, but scripts for 5 to 7 still carry the call.
_LAST_WITH_DESTROY = 7
# TensorRT 8 removed it, and 10 gave the name to another method.
_USED_AGAIN = {"add_plugin"}
_NEED_EXPLICIT_BATCH = {"OnnxParser", "add_optimization_profile", "execute_async_v3", "execute_v2"}


class Clue(NamedTuple):
    """A name, and the first and last major version that have it."""

    name: str
    path: Path
    line: int
    first: int
    last: int
    is_firm: bool


class Reading(NamedTuple):
    clues: tuple[Clue, ...] = ()
    #: As in `Guards`.
    tests_for: int = 0
    probes_for: int = 0
    #: The methods and attributes of the file's own classes.
    defines: frozenset[str] = frozenset()
    #: What the file gives `trtcompat.install` as `written_for`.
    states: frozenset[str] = frozenset()


def is_worth_reading(data: bytes) -> bool:
    return _WORTH_READING.search(data) is not None


def source_of(path: Path) -> bytes:
    """The text of a file that has to do with TensorRT. Nothing for any other."""
    data = files.read_bytes(path)
    return data if is_worth_reading(data) else b""


def names_mentioned(data: bytes) -> set[bytes]:
    """The words of a file that could be clues. It is far quicker than reading the file."""
    return _TELLING.intersection(data.translate(_ONLY_WORDS).split())


def parse(path: Path, data: bytes) -> ast.Module:
    """A script, or the cells of a notebook. What does not parse is left out."""
    parts = _cells(data) if path.suffix == ".ipynb" else [data]
    return ast.Module([statement for part in parts for statement in _statements(part)], [])


def _cells(notebook: bytes) -> list[bytes]:
    try:
        cells = [cell for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
        sources = ["".join(cell["source"]).encode(errors="replace") for cell in cells]
    except (ValueError, KeyError, TypeError):
        return []
    return [re.sub(rb"(?m)^([ \t]*)[%!].*", rb"\1pass", source) for source in sources]


def _statements(code: bytes) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def read(path: Path, tree: ast.Module) -> Reading:
    reader = _Reader(path, tree)
    guards, clues, stated = reader.guards, tuple(reader.clues()), frozenset(reader.stated())
    return Reading(clues, guards.tests_for, guards.probes_for, reader.defines, stated)


class _Reader:
    def __init__(self, path: Path, tree: ast.Module) -> None:
        self._path = path
        self._nodes = list(ast.walk(tree))
        self.guards = Guards(self._nodes)
        self.defines = frozenset(self._defined())
        #: What each variable stands for: a path within `tensorrt`, or else an object's class.
        self._paths = dict(self._imported())
        self._classes = dict(self._assigned())

    def clues(self) -> Iterator[Clue]:
        for node in self._nodes:
            if isinstance(node, ast.Attribute):
                yield from self._of_attribute(node, node.value, node.attr)
            elif isinstance(node, ast.Call):
                yield from self._of_call(node)
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                if "tensorrt_rtx" in {getattr(node, "module", ""), *(a.name for a in node.names)}:
                    yield self._modern(node, "tensorrt_rtx")
                for _, path in _tensorrt_imports(node):
                    owner, _, name = path.rpartition(".")
                    yield from self._clue(node, owner, name, is_sure=True)

    def stated(self) -> Iterator[str]:
        for node in self._nodes:
            if isinstance(node, ast.Call) and last_name(node.func) == "install":
                given = [item.value for item in node.keywords if item.arg == "written_for"]
                if last_name(getattr(node.func, "value", None)) == "trtcompat":
                    given += node.args[:1]
                yield from (str(item.value) for item in given if isinstance(item, ast.Constant))

    def _defined(self) -> Iterator[str]:
        for node in self._nodes:
            if isinstance(node, ast.ClassDef):
                yield from (item.name for item in node.body if isinstance(item, ast.FunctionDef))
            elif isinstance(node, ast.Attribute) and last_name(node.value) == "self":
                yield node.attr

    def _imported(self) -> Iterator[tuple[str, str]]:
        yield "trt", catalog.MODULE  # also where it comes from a star import or a lazy one
        for node in self._nodes:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                bound = {alias.asname or alias.name for alias in node.names}
                found = dict(_tensorrt_imports(node))
                if "trt" in bound and "trt" not in found and "tensorflow" in ast.dump(node):
                    yield "trt", "tensorflow"
                for name, path in found.items():
                    top = name.partition(".")[0]
                    yield top, path if top == name else catalog.MODULE

    def _assigned(self) -> Iterator[tuple[str, str]]:
        for node in self._nodes:
            pairs: list[tuple[ast.expr, ast.expr]] = []
            if isinstance(node, ast.Assign):
                for target in node.targets:
                    values = getattr(node.value, "elts", [node.value])
                    pairs += zip(getattr(target, "elts", [target]), values)
            elif isinstance(node, ast.withitem) and node.optional_vars:
                pairs = [(node.optional_vars, node.context_expr)]
            for target, value in pairs:
                owner = self._made_by(value)
                if owner and last_name(target):
                    yield last_name(target), owner

    def _made_by(self, value: ast.expr) -> str | None:
        if not isinstance(value, ast.Call):
            return None
        # A function of the program's own, or of another library, may bear the same name.
        is_method = isinstance(value.func, ast.Attribute) and last_name(value.func.value) != "self"
        name = last_name(value.func)
        is_ours = self._path_of(value.func) is not None if name[:1].isupper() else is_method
        return _MADE_BY.get(name) if is_ours else None

    def _path_of(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Name):
            return self._paths.get(node.id)
        holder = self._path_of(node.value) if isinstance(node, ast.Attribute) else None
        return None if holder is None else _join(holder, last_name(node))

    def _of_attribute(self, node: ast.expr, holder: ast.expr, name: str) -> Iterator[Clue]:
        changes = catalog.named(name)
        if not changes and name not in _NEW_NAMES:
            return
        variable = last_name(holder)
        owner = self._path_of(holder)
        if owner is None:
            owner = self._made_by(holder) or self._classes.get(variable)
        if owner is not None:
            yield from self._clue(node, owner, name, is_sure=True)
        elif _DISTINCTIVE.fullmatch(name) and variable != "self":
            owner = changes[0].owner if changes else _NEW_NAMES[name]
            yield from self._clue(node, owner, name, is_sure=False)
        else:
            for word, owner in _CUSTOMARY.items():
                if f"_{variable.lower()}".endswith(f"_{word}"):
                    yield from self._clue(node, owner, name, is_sure=False)

    def _clue(self, node: ast.AST, owner: str, name: str, *, is_sure: bool) -> Iterator[Clue]:
        always = min(releases.MAJORS), releases.NEWEST
        first, last = _ARRIVED.get((owner, name), always[0]), always[1]
        change = catalog.find(owner, name)
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        removed = (catalog.Kind.REMOVED, catalog.Kind.READ_ONLY if is_stored else None)
        if change is not None and change.kind in removed and name not in _USED_AGAIN:
            last = _LAST_WITH_DESTROY if name == "destroy" else change.last[0]
        if (first, last) != always and (is_sure or name != "destroy"):
            label = name if is_sure else f".{name}"
            yield Clue(label, self._path, _line(node), first, last, node not in self.guards)

    def _of_call(self, call: ast.Call) -> Iterator[Clue]:
        if last_name(call.func) == "getattr" and len(call.args) == 2 and probed_name(call):
            yield from self._of_attribute(call, call.args[0], probed_name(call))
        if self._made_by(call) != "INetworkDefinition" or call in self.guards:
            return
        flags = [*call.args, *(keyword.value for keyword in call.keywords)]
        is_flagless = all(isinstance(flag, ast.Constant) and not flag.value for flag in flags)
        if is_flagless and self._needs_explicit_batch and self._calls_with_flags <= {call}:
            yield self._modern(call, "create_network()")

    @cached_property
    def _needs_explicit_batch(self) -> bool:
        """7 and 8 refused all of these for a network without flags, and 6 had no such build."""
        names = set(map(last_name, self._nodes))
        return bool(names & _NEED_EXPLICIT_BATCH) and "build_serialized_network" in names

    @cached_property
    def _calls_with_flags(self) -> set[ast.Call]:
        calls = (n for n in self._nodes if isinstance(n, ast.Call) and (n.args or n.keywords))
        return {call for call in calls if self._made_by(call) == "INetworkDefinition"}

    def _modern(self, node: ast.AST, name: str) -> Clue:
        first, last = releases.FIRST_WITHOUT_BINDINGS, releases.NEWEST
        return Clue(name, self._path, _line(node), first, last, node not in self.guards)


def _tensorrt_imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """The names that an import binds, with their paths within `tensorrt`."""
    package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names if not getattr(node, "level", 0) else ():
        top, *inner = (package + alias.name).split(".")
        if _MODULE.fullmatch(top):
            yield alias.asname or alias.name, _join(*inner)


def _join(*parts: str) -> str:
    """`tensorrt.tensorrt` holds the same names as `tensorrt`."""
    return ".".join(part for part in parts if part and part != "tensorrt")


def _line(node: ast.AST) -> int:
    return int(getattr(node, "lineno", 0))
