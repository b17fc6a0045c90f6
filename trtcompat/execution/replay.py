"""Repeating a lane's last call, for arguments that are just like it.

For a small model the general path costs more than the GPU does. A replay only compares each
argument with what its graph was captured for, and leaves any other call to that path.
"""

from __future__ import annotations

from typing import Any, Sequence

from numpy import ndarray

from trtcompat.arrays.device_array import DeviceArray
from trtcompat.execution.ports import STAGED, InputPort, OutputPort, Port, Route
from trtcompat.memory.context import Activation
from trtcompat.memory.driver import Graph
from trtcompat.memory.protocol import Stream


class Replay:
    __slots__ = ("_activation", "_inputs", "_outputs", "_staged", "_stream", "graph")

    def __init__(
        self,
        activation: Activation,
        stream: Stream,
        graph: Graph,
        inputs: Sequence[tuple[InputPort, Route]],
        outputs: Sequence[tuple[OutputPort, Route]],
    ) -> None:
        self.graph = graph
        self._activation = activation
        self._stream = stream
        self._inputs = [(p, p.name, p.host.dtype, p.host.shape, route) for p, route in inputs]
        self._outputs = [(p, p.name, p.host.dtype, p.host.shape, route) for p, route in outputs]
        self._staged = [(port.name, port.host) for port, route in outputs if route is STAGED]

    def run(self, feeds: Any, out: Any) -> dict[str, Any] | None:
        """None if the call differs. Nothing has been queued or overwritten for the caller then."""
        if type(feeds) is not dict or len(feeds) != len(self._inputs):
            return None
        uploads: tuple[tuple[InputPort, Any], ...] = ()
        for port, name, dtype, shape, route in self._inputs:
            array = feeds.get(name)
            if type(array) is not ndarray:
                if not _is_at(array, port, route):
                    return None
            elif array.dtype is not dtype or array.shape != shape:
                return None
            elif route is STAGED and port.always_staged:
                port.host[...] = array
            elif route == port.device and array.flags.c_contiguous and not port.always_staged:
                uploads += ((port, array),)
            else:
                return None
        return self._run_into(out, uploads) if out is not None else self._run_fresh(uploads)

    def _run_fresh(self, uploads: Sequence[tuple[InputPort, Any]]) -> dict[str, Any] | None:
        if len(self._staged) != len(self._outputs):
            return None
        self._launch(uploads, ())
        results = {}
        for name, host in self._staged:
            results[name] = host.copy()
        return results

    def _run_into(self, out: Any, uploads: Sequence[tuple[InputPort, Any]]) -> Any:
        if type(out) is not dict or len(out) != len(self._outputs):
            return None
        downloads: tuple[tuple[OutputPort, Any], ...] = ()
        results = {}
        for port, name, dtype, shape, route in self._outputs:
            array = results[name] = out.get(name)
            if type(array) is not ndarray:
                if not _is_at(array, port, route):
                    return None
            elif array.dtype is not dtype or array.shape != shape or not array.flags.writeable:
                return None
            elif route is not STAGED:
                if route != port.device or not array.flags.c_contiguous:
                    return None
                downloads += ((port, array),)
        self._launch(uploads, downloads)
        for name, host in self._staged:
            out[name][...] = host
        return results

    def _launch(
        self, uploads: Sequence[tuple[InputPort, Any]], downloads: Sequence[tuple[OutputPort, Any]]
    ) -> None:
        self._activation.enter()
        for source, array in uploads:
            source.feed(array, False)
        self.graph.launch()
        for target, array in downloads:
            target.send(array, target.device)
        self._stream.synchronize()
        self._activation.leave()


def _is_at(array: Any, port: Port, route: Route) -> bool:
    """Whether it is our own array at the graph's address, with no other library's work on it."""
    return (
        type(array) is DeviceArray
        and array._loan.address == route
        and not array._loan.shared
        and array._dtype is port.host.dtype
        and array._shape == port.host.shape
    )
