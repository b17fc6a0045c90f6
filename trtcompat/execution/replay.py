"""Repeating a runner's last call, for arguments that are just like it.

For a small model the general path costs more than the GPU does. A replay only compares each
argument with what its graph was captured for, and leaves any other call to that path.
"""

from __future__ import annotations

from typing import Any, Sequence, Tuple

from numpy import empty, ndarray

from trtcompat.arrays.device_array import is_at
from trtcompat.cuda.primary_context import Activation
from trtcompat.cuda.round_trip import RoundTrip
from trtcompat.execution.ports import STAGED, InputPort, OutputPort, Route

Uploads = Tuple[Tuple[InputPort, Any], ...]
Downloads = Tuple[Tuple[OutputPort, Any], ...]


class Replay:
    def __init__(
        self,
        activation: Activation,
        trip: RoundTrip,
        inputs: Sequence[tuple[InputPort, Route]],
        outputs: Sequence[tuple[OutputPort, Route]],
    ) -> None:
        self._activation = activation
        self._trip = trip
        self._inputs = [(p, p.name, p.host.dtype, p.host.shape, route) for p, route in inputs]
        self._direct = {p for p, route in inputs if route == p.device and not p.always_staged}
        self._outputs = [(p, p.name, p.host.dtype, p.host.shape, route) for p, route in outputs]
        self._staged = [(port.name, port.host) for port, route in outputs if route is STAGED]
        self._fresh_downloads: Downloads | None = () if len(self._staged) == len(outputs) else None

    def run(self, feeds: Any, out: Any) -> dict[str, Any] | None:
        """None if the call differs. Nothing has been queued or overwritten for the caller then."""
        if type(feeds) is not dict or len(feeds) != len(self._inputs):
            return None
        uploads: Uploads = ()
        for port, name, dtype, shape, route in self._inputs:
            array = feeds.get(name)
            if type(array) is not ndarray:
                if not is_at(array, route, port.host):
                    return None
            elif array.dtype is not dtype or array.shape != shape:
                return None
            elif route is STAGED and port.always_staged:
                port.host[...] = array
            elif port in self._direct and array.flags.c_contiguous:
                uploads += ((port, array),)
            else:
                return None
        downloads = self._fresh_downloads if out is None else self._downloads_into(out)
        if downloads is None:
            return None
        self._activation.enter()
        for port, array in uploads:
            port.feed(array, False)
        self._trip.launch()
        return self._finish(out, downloads)

    def _downloads_into(self, out: Any) -> Downloads | None:
        if type(out) is not dict or len(out) != len(self._outputs):
            return None
        downloads: Downloads = ()
        for port, name, dtype, shape, route in self._outputs:
            array = out.get(name)
            if type(array) is not ndarray:
                if not is_at(array, route, port.host):
                    return None
            elif array.dtype is not dtype or array.shape != shape or not array.flags.writeable:
                return None
            elif route is not STAGED:
                if route != port.device or not array.flags.c_contiguous:
                    return None
                downloads += ((port, array),)
        return downloads

    def _finish(self, out: Any, downloads: Downloads) -> dict[str, Any]:
        """The GPU is at work, so all that comes before the wait is free."""
        for port, array in downloads:
            port.send(array, port.device)
        if out is None:
            results = {name: empty(shape, dtype) for _, name, dtype, shape, _ in self._outputs}
        else:
            results = {name: out[name] for _, name, _, _, _ in self._outputs}
        self._trip.wait()
        self._activation.leave()
        for name, host in self._staged:
            results[name][...] = host
        return results
