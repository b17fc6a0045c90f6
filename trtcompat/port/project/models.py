"""Read a project's ONNX models for what TensorRT 10 does differently with them."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from trtcompat.errors import BuildError
from trtcompat.port import discovery, loading
from trtcompat.port.reading.situation import Models

_FOR_TESTS = frozenset({"test", "tests", "testdata", "test_data", "third_party"})
_MAY_HOLD_COMMANDS = (".sh", ".bat", ".ps1", ".md", ".rst", "Makefile", "Dockerfile")


class ModelFiles:
    def __init__(self, root: str, spoken_for: Iterable[str]) -> None:
        """`spoken_for` are the names of models that any of the project's code gives."""
        self._root = root
        self._spoken_for = set(map(os.path.basename, spoken_for))
        self._read: dict[str, Models] = {}

    def named(self, names: Iterable[tuple[str, str]]) -> Models:
        """The models that code names, each given with its file. If none, the spare ones."""
        paths: list[str] = []
        missing = []
        for source, name in names:
            found = self._find(source, name)
            paths += found
            missing += [name] if name.endswith(".onnx") and not found else []
        if not paths and not missing:
            return self._spare
        unknown = [Models(f"{missing[0]} is not in the project")] if missing else []
        return _combined([*unknown, *map(self._effect, dict.fromkeys(paths))])

    def _find(self, source: str, name: str) -> list[str]:
        model = os.path.splitext(name)[0] + ".onnx"
        beside = (os.path.join(folder, model) for folder in (os.path.dirname(source), self._root))
        exact = next(filter(os.path.isfile, beside), None)
        return [os.path.normpath(exact)] if exact else self._by_name.get(Path(model).name, [])

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._files:
            if path.endswith(".onnx"):
                found[os.path.basename(path)].append(path)
        return found

    @functools.cached_property
    def trtexec_user(self) -> str:
        """A script or a page by which plans are built with `trtexec`, if there is one."""
        for path in self._files:
            if path.endswith(_MAY_HOLD_COMMANDS) and os.path.isfile(path):
                with contextlib.suppress(OSError):
                    if b"--saveEngine" in loading.read_bytes(path):
                        return path
        return ""

    @functools.cached_property
    def _files(self) -> list[str]:
        return list(discovery.any_files(self._root, (".onnx", *_MAY_HOLD_COMMANDS)))

    @functools.cached_property
    def _spare(self) -> Models:
        """A model that is there for other code says nothing about the one that this code loads."""
        paths = [
            path
            for name, namesakes in self._by_name.items()
            for path in namesakes
            if name not in self._spoken_for
            if _FOR_TESTS.isdisjoint(Path(path).relative_to(self._root).parts)
        ]
        return _combined(list(map(self._effect, paths))) if paths else Models()

    def _effect(self, path: str) -> Models:
        if path not in self._read:
            with _without_own_modules():
                self._read[path] = _read(path)
        return self._read[path]


@contextlib.contextmanager
def _without_own_modules() -> Iterator[None]:
    """`python -m` searches the working folder first, where an `onnx.py` would be run."""
    before = sys.path[:]
    sys.path[:] = [entry for entry in before if os.path.abspath(entry) != os.getcwd()]
    try:
        yield
    finally:
        sys.path[:] = before


def _combined(several: Sequence[Models]) -> Models:
    return Models(
        unknown=next(filter(None, (models.unknown for models in several)), ""),
        reordered=max(models.reordered for models in several),
        old_orders=tuple(dict.fromkeys(order for m in several for order in m.old_orders)),
        widened=max(models.widened for models in several),
        has_dynamic_int64_input=any(models.has_dynamic_int64_input for models in several),
    )


def _read(path: str) -> Models:
    name = os.path.basename(path)
    if importlib.util.find_spec("onnx") is None:
        return Models(f"reading {name} needs `pip install trtcompat[onnx]`")
    import onnx

    from trtcompat.builder.model import OnnxModel
    from trtcompat.builder.output_order import onnx_outputs_in_old_order

    try:
        model = OnnxModel.read(path).decode("Reading a model")
    except BuildError:
        model = onnx.ModelProto()
    graph = model.graph
    if not graph.output:
        return Models(f"{name} cannot be read as a model")
    declared = tuple(output.name for output in graph.output)
    old_order = tuple(onnx_outputs_in_old_order(model))
    weights = {initializer.name for initializer in graph.initializer}
    inputs, outputs = (
        [
            value.type.tensor_type
            for value in values
            if value.type.tensor_type.elem_type == onnx.TensorProto.INT64
            and value.name not in weights
        ]
        for values in (graph.input, graph.output)
    )
    return Models(
        unknown="",
        reordered=name if old_order != declared else "",
        old_orders=(old_order,) if old_order != declared else (),
        widened=name if inputs or outputs else "",
        has_dynamic_int64_input=any(d.dim_value <= 0 for t in inputs for d in t.shape.dim),
    )
