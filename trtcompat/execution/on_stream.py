"""Calls that are queued on the caller's stream, and return without waiting.

A context's scratch memory serves one call at a time. So each call ends with an event, which a
later call on another stream waits for, and each capture into a caller's graph gets a context of
its own, since we never see when that graph runs.
"""

from __future__ import annotations

import functools
import weakref
from typing import Any, Sequence

from trtcompat.arrays.device_array import DeviceArray
from trtcompat.arrays.device_view import DeviceView, view_of
from trtcompat.backends.protocol import Shape, Tensor
from trtcompat.cuda.driver import PER_THREAD_STREAM, Driver, Event
from trtcompat.cuda.provider import Provider
from trtcompat.errors import ExecutionError, InputError
from trtcompat.execution import dispatch
from trtcompat.execution.call import Call, CallReader, Signature, check_target
from trtcompat.execution.pool import Holder, RunnerPool
from trtcompat.execution.runner import Frame, PooledRunner


class _Capture:
    """Holds a runner on behalf of a caller's graph, for as long as the engine lives."""


class StreamCalls:
    def __init__(
        self, tensors: Sequence[Tensor], reader: CallReader, pool: RunnerPool, provider: Provider
    ) -> None:
        self.inputs = [tensor for tensor in tensors if tensor.is_input]
        self._outputs = [tensor for tensor in tensors if not tensor.is_input]
        self._reader = reader
        self._pool = pool
        self._provider = provider
        self._host_takes_part = any(tensor.on_host and not tensor.sets_shapes for tensor in tensors)
        self._captures: dict[tuple[int, int, Signature], _Capture] = {}

    def read(self, feeds: Any, out: Any, stream: int) -> Call:
        call = self._reader.read(feeds, out, True, stream)
        for tensor, value in zip(self.inputs, call.inputs):
            if not (isinstance(value, DeviceView) or tensor.on_host or tensor.sets_shapes):
                raise _on_host(f"Input {tensor.name!r}")
        for name, target in call.targets.items():
            if not isinstance(target, DeviceView):
                raise _on_host(f"out[{name!r}]")
        return call

    def output_shapes(self, signature: Signature, holder: Holder = None) -> list[Shape] | None:
        """None if the host has to wait for the GPU in the course of a call."""
        if signature.outputs is None:
            dispatch.on_a_runner(self._pool, functools.partial(_meet, signature), signature, holder)
        shapes = signature.outputs or []
        waits = self._host_takes_part or any(-1 in shape for shape in shapes)
        return None if waits or self._provider.driver is None else shapes

    def run(self, feeds: Any, out: Any, stream: int, holder: Holder = None) -> dict[str, Any]:
        call, driver = self.read(feeds, out, stream), self._provider.driver
        shapes = self.output_shapes(call.signature, holder)
        capturing = driver is not None and driver.capture_on(stream) is not None
        if shapes is None:
            return self._run_and_wait(call, stream, holder, capturing)
        with self._provider.context.active():
            targets = {
                tensor.name: self._target(call, tensor, shape, capturing)
                for tensor, shape in zip(self._outputs, shapes)
            }
            values = [*call.inputs, *targets.values()]
            views = [value for value in values if isinstance(value, DeviceView)]
            for view in views:
                view.wait_on_callers(self._provider, stream, capturing)
        addresses = tuple(value.address if isinstance(value, DeviceView) else 0 for value in values)
        finished = self.enqueue(call.signature, addresses, stream, holder)
        for view in views:
            if view.pending is not None and finished is not None:
                view.pending.add(finished)
        return {name: view.array for name, view in targets.items()}

    def enqueue(
        self, signature: Signature, addresses: tuple[int, ...], stream: int, holder: Holder = None
    ) -> Event | None:
        """The addresses of the inputs, then of the outputs. No event marks a captured call."""
        driver = self._provider.driver
        assert driver is not None
        capture = driver.capture_on(stream)
        if capture is None:
            enqueue = functools.partial(_enqueue, driver, signature, addresses, stream)
            return dispatch.on_a_runner(self._pool, enqueue, signature, holder, stream)
        key = capture, stream, signature
        if key not in self._captures:
            # A warm context, whatever its stream: TensorRT-RTX's threads allocate for a new one
            # and for a new shape, which spoils a capture in CUDA's default mode.
            self._captures[key] = _Capture()
            self._pool.hand_over(holder, weakref.ref(self._captures[key]), signature)
        record = functools.partial(_record, driver, signature, addresses, stream)
        return dispatch.on_a_runner(self._pool, record, signature, weakref.ref(self._captures[key]))

    def _target(self, call: Call, tensor: Tensor, shape: Shape, capturing: bool) -> DeviceView:
        target = call.targets.get(tensor.name)
        if isinstance(target, DeviceView):
            check_target(tensor.name, target, shape)
            return target
        if capturing:
            raise InputError(
                f"A graph is being captured, and will write {tensor.name!r} each time it runs. "
                "Give an array for every output in out=, and keep it as long as the graph."
            )
        return view_of(DeviceArray(self._provider, self._pool.blocks, shape, tensor.dtype))

    def _run_and_wait(
        self, call: Call, stream: int, holder: Holder, capturing: bool
    ) -> dict[str, Any]:
        if capturing:
            raise InputError(
                "This engine cannot be captured in a graph: the host has to read an output, or "
                "its size, during the call. Call it outside the capture."
            )
        driver = self._provider.driver

        def run(runner: PooledRunner) -> dict[str, Any]:
            with self._provider.context.active():
                if driver is None:
                    self._provider.synchronize()
                else:
                    driver.wait_for_stream(runner.stream.raw, stream)
            return runner.run(call)

        return dispatch.on_a_runner(self._pool, run, call.signature, holder)


def _on_host(subject: str) -> InputError:
    return InputError(
        f"{subject} is on the host, but a call with stream= does not wait, so its arrays must be "
        "on the GPU. Move it there, or leave stream out."
    )


def _meet(signature: Signature, runner: PooledRunner) -> None:
    runner.activation.enter()
    if signature.values:
        runner.catch_up()
    runner.frame_for(signature)
    runner.activation.leave()


def _enqueue(
    driver: Driver,
    signature: Signature,
    addresses: tuple[int, ...],
    stream: int,
    runner: PooledRunner,
) -> Event:
    runner.activation.enter()
    finished = runner.finished
    if finished is None:
        runner.graphs.prepare()
        finished = runner.finished = Event(driver)
    if runner.last_stream != stream or stream == PER_THREAD_STREAM:
        finished.hold_back(stream)
        runner.forget_replay()
    graph = runner.graphs.get((signature, addresses, None))
    if graph is None and signature.values and signature is not runner.context.signature:
        runner.catch_up()  # the values are about to change in memory that the GPU may read
    runner.last_stream, runner.is_enqueueing = stream, True
    if graph is not None:
        graph.launch(stream)
    else:
        work, own = _Work(driver, runner, signature, addresses), runner.stream.handle
        if stream > PER_THREAD_STREAM:
            work.enqueue(stream)
        else:  # on a default stream, TensorRT would make the host wait
            driver.order(own, after=stream, event=finished)
            work.enqueue(own)
            driver.order(stream, after=own, event=finished)
        runner.graphs.consider((signature, addresses, None), lambda to: work.enqueue(to.stream))
    finished.record(stream)
    runner.is_enqueueing = False
    runner.activation.leave()
    return finished


def _record(
    driver: Driver,
    signature: Signature,
    addresses: tuple[int, ...],
    stream: int,
    runner: PooledRunner,
) -> None:
    runner.activation.enter()
    if not runner.is_captured:
        runner.drain()
        _warm_up(runner, signature)
        runner.is_captured = True
    try:
        _Work(driver, runner, signature, addresses).enqueue(stream)
    except ExecutionError as error:
        if not driver.is_capture_spoilt(stream):
            raise
        raise ExecutionError(
            "CUDA has given up the graph that is being captured. TensorRT-RTX causes that when it "
            "compiles kernels. Call the engine with these shapes before the capture, or capture "
            'in thread-local mode: torch.cuda.graph(graph, capture_error_mode="thread_local").'
        ) from error
    runner.activation.leave()


def _warm_up(runner: PooledRunner, signature: Signature) -> None:
    """A context's first run at a shape does set-up that cannot be captured. It runs on zeros."""
    frame = runner.frame_for(signature)
    runner.prepare(signature, frame, (None,) * len(frame.inputs) + frame.all_staged)
    for port in frame.inputs:
        if not port.tensor.sets_shapes:
            port.host[...] = 0
        port.upload_staged()
    runner.context.enqueue()
    runner.stream.synchronize()


class _Work:
    """One call's work. An array that TensorRT cannot use in place is copied before or after."""

    def __init__(
        self, driver: Driver, runner: PooledRunner, signature: Signature, addresses: tuple[int, ...]
    ) -> None:
        self._driver = driver
        self._context = runner.context
        frame = runner.frame_for(signature)
        ports = [*frame.inputs, *frame.outputs]
        routes = _routes(frame, addresses)
        runner.prepare(signature, frame, routes)
        self._copies = [
            (port, address)
            for port, address, route in zip(ports, addresses, routes)
            if route is None and port.nbytes and not port.tensor.on_host
        ]

    def enqueue(self, stream: int) -> None:
        for port, address in self._copies:
            if port.tensor.sets_shapes:
                self._driver.copy(port.device, port.pinned, port.nbytes, stream)
            elif port.tensor.is_input:
                self._driver.copy(port.device, address, port.nbytes, stream)
        self._context.enqueue(stream)
        for port, address in self._copies:
            if not port.tensor.is_input:
                self._driver.copy(address, port.device, port.nbytes, stream)


def _routes(frame: Frame, addresses: tuple[int, ...]) -> tuple[int | None, ...]:
    placed = list(zip([*frame.inputs, *frame.outputs], addresses))
    read = [(start, start + port.nbytes) for port, start in placed[: len(frame.inputs)]]
    routes = []
    for port, address in placed:
        if port.tensor.partner is not None:  # only if the caller asks for the update in place
            binds = any(other.name == port.tensor.partner and at == address for other, at in placed)
        else:  # TensorRT may write an output before it has read every input
            end = address + port.nbytes
            binds = port.tensor.is_input or not any(a < end and address < b for a, b in read)
        routes.append(address if address and binds and port.can_bind(address) else None)
    return tuple(routes)
