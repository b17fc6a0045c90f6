"""Small look-ups in an ONNX graph, shared by the passes that rewrite one."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Iterator

if TYPE_CHECKING:
    import onnx


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The inputs that a caller feeds. Older exporters list the weights as inputs too."""
    weights = {initializer.name for initializer in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def opset_of(model: onnx.ModelProto) -> int:
    """The version of its standard operators; 0 if it names none."""
    versions = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    return max(versions, default=0)


def subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The bodies of the graph's own If, Loop and Scan nodes."""
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield attribute.g


def defined_names(graph: onnx.GraphProto) -> set[str]:
    names = {value.name for value in graph.input}
    names.update(initializer.name for initializer in graph.initializer)
    names.update(name for node in graph.node for name in node.output)
    return names


class FreshNames:
    """Hands out tensor names that neither the graph nor its subgraphs use."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._taken: set[str] = set()
        self._reserve(graph)

    def _reserve(self, graph: onnx.GraphProto) -> None:
        self._taken |= defined_names(graph)
        for body in subgraphs(graph):
            self._reserve(body)

    def like(self, wanted: str) -> str:
        candidates = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name
