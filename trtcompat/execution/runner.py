"""One execution context, stream and buffer set. The pool gives it to one thread at a time."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Callable, NamedTuple

import numpy as np

from trtcompat.arrays.device_array import DeviceArray
from trtcompat.arrays.device_view import DeviceView, view_of
from trtcompat.backends.loaded import LoadedEngine
from trtcompat.backends.protocol import Shape
from trtcompat.cuda.blocks import BlockCache
from trtcompat.cuda.driver import CudaGraph, Event
from trtcompat.cuda.provider import Provider
from trtcompat.cuda.round_trip import RoundTrip
from trtcompat.errors import ExecutionError, TrtCompatError
from trtcompat.execution import teardown
from trtcompat.execution.call import Call, Signature, Value
from trtcompat.execution.execution_context import ExecutionContext
from trtcompat.execution.graphs import GraphCache, GraphPolicy, Recorder
from trtcompat.execution.ports import STAGED, InputPort, OutputPort, Route, Slot
from trtcompat.execution.replay import Replay

_FRAMES_KEPT = 1024


class Frame(NamedTuple):
    """The runner's ports at one signature."""

    inputs: list[InputPort]
    outputs: list[OutputPort]
    data_sized: list[Slot]
    """Outputs whose shape is known only after the run."""
    all_staged: tuple[Route, ...]
    has_large_output: bool
    largest: int
    """The most elements in any input or output of known size."""


class PooledRunner:
    """Create it, select its profile and close it with the CUDA context current."""

    def __init__(
        self, loaded: LoadedEngine, provider: Provider, blocks: BlockCache, cuda_graphs: GraphPolicy
    ) -> None:
        self.profile: int | None = None
        self.holder: weakref.ref[Any] | None = None
        """The `Runner` that a user holds it through."""
        self.pending: Call | None = None
        """A detached call in flight. Whoever takes the runner next settles it."""
        self.replay: Replay | None = None
        """A shortcut for a call like the last one."""
        self.last_stream = 0
        """A caller's stream on which the context may still be at work, until `finished`."""
        self.finished: Event | None = None
        self.is_enqueueing = False
        self.is_captured = False
        """A caller's CUDA graph holds the context, as it is now, for good."""
        self._provider = provider
        self._blocks = blocks
        self._context_has_threads = loaded.library.can.compiles_at_run_time
        if self._context_has_threads:
            teardown.destroy_postponed()
        self.activation = provider.context.activation()
        self.stream = stream = provider.create_stream()
        try:
            self.context = ExecutionContext(loaded, stream.handle, provider.context)
        except BaseException:
            stream.close()
            raise
        tensors = loaded.adapter.tensors
        slots = [Slot(provider, stream, index, tensor) for index, tensor in enumerate(tensors)]
        self._input_slots = [slot for slot in slots if slot.tensor.is_input]
        self._output_slots = [slot for slot in slots if not slot.tensor.is_input]
        self._share_buffers()
        self._frames: dict[Signature, Frame] = {}
        self._last_graph: CudaGraph | None = None
        self._deliveries: list[tuple[OutputPort, Value | None, Route]] | None = None
        # A graph would skip the host code that writes an output on the host.
        replayable = not any(slot.tensor.on_host for slot in self._output_slots)
        self.graphs = GraphCache(provider, stream, loaded, replayable and cuda_graphs)
        self._graphs_outlive_shapes = loaded.library.can.keep_graphs_across_shapes

    def _share_buffers(self) -> None:
        inputs = {slot.tensor.name: slot for slot in self._input_slots}
        for slot in self._output_slots:
            if slot.tensor.partner is not None:
                slot.device = inputs[slot.tensor.partner].device

    def is_free_for(self, stream: int) -> bool:
        """Whether a call on that stream, or with 0 on its own, would overtake no other work."""
        return self.pending is None and (not stream or self.last_stream in (0, stream))

    def select_profile(self, profile: int) -> None:
        self.catch_up()
        self._drop_frames()
        self.context.select_profile(profile)
        self.stream.synchronize()  # the next call may be on another stream
        self.profile = profile

    def run(self, call: Call) -> dict[str, Any]:
        self.activation.enter()
        frame = self._submit(call)
        self.stream.synchronize()
        self.activation.leave()
        results = self._results(frame)
        self._deliveries = None
        return results

    def run_with(self, call: Call, execute: Callable[[], None]) -> None:
        """Run through `execute`, on an idle stream and never from a graph."""
        self.activation.enter()
        self.catch_up()
        frame = self.frame_for(call.signature)
        routes = tuple(
            port.feed(value, False, False) for port, value in zip(frame.inputs, call.inputs)
        )
        self.prepare(call.signature, frame, routes + frame.all_staged)
        self._upload(frame, routes)
        self.stream.synchronize()
        execute()
        self.context.check_room(frame.data_sized)
        self.stream.synchronize()
        self.activation.leave()

    def start(self, call: Call) -> None:
        call.detached = True
        self.activation.enter()
        self._pending_frame = self._submit(call)
        self.pending = call
        self.activation.leave()

    def settle(self) -> None:
        """Finish the pending call, leaving its outputs or its error in it."""
        if self.pending is None:
            return
        try:
            self.activation.enter()
            self.stream.synchronize()
            self.pending.outcome = self._results(self._pending_frame)
        except Exception as error:
            self.pending.outcome = error
        self.pending = self._deliveries = None  # only now, so that Ctrl-C above can be retried
        del self._pending_frame
        self.activation.leave()

    def drain(self) -> None:
        """Finish all work, and drop the graphs, which may hold what the engine held until now."""
        self.settle()
        self.catch_up()
        self._drop_graphs()

    def catch_up(self) -> None:
        """Wait for the work that was left on a caller's stream."""
        if self.last_stream and self.finished is not None:
            self.finished.synchronize()
            self.last_stream = 0

    def frame_for(self, signature: Signature) -> Frame:
        return self._frames.get(signature) or self._add_frame(signature)

    def recover(self) -> None:
        """After any exception: let queued work end, and leave the caller's context as it was."""
        self.activation.leave()
        self.context.forget()
        if self.pending is None:
            self._deliveries = None
        try:
            with self._provider.context.active():
                if self.is_enqueueing and self.finished is not None:
                    self.is_enqueueing = False
                    self.finished.record(self.last_stream)
                self.stream.synchronize()
        except TrtCompatError as error:
            if self.pending is not None:  # a second wait might not report it again
                self.pending.outcome, self.pending, self._deliveries = error, None, None

    def close(self) -> None:
        self.settle()
        with contextlib.suppress(ExecutionError):  # once CUDA is broken, free what still can be
            self.catch_up()
            self._drop_frames()
            self.graphs.close()
        if self._context_has_threads:
            teardown.destroy_outside_captures(self._provider, self.context.close)
        else:
            self.context.close()
        self._input_slots = self._output_slots = []
        self.finished = None
        with contextlib.suppress(ExecutionError):
            self.stream.close()

    def _submit(self, call: Call) -> Frame:
        signature = call.signature
        if self.last_stream:
            self.catch_up()
        frame = self.frame_for(signature)
        routes: tuple[Route, ...] = ()
        for port, value in zip(frame.inputs, call.inputs):
            may_bind = port.tensor.partner is None or _is_in_place(call, frame, port, value)
            routes += (port.feed(value, call.detached, may_bind),)
        if frame.data_sized:
            self._launch_data_sized(call, frame, routes)
        elif call.targets or call.on_device or frame.has_large_output:
            self._deliveries = deliveries = []
            for output in frame.outputs:
                deliveries.append(delivery := self._route(call, frame, output))
                routes += (delivery[2],)
            self._launch(signature, frame, routes)
            for output, target, route in deliveries:
                if target is not None and route is not None:
                    output.send(target, route)
        else:
            self._launch(signature, frame, routes + frame.all_staged)
        return frame

    def _results(self, frame: Frame) -> dict[str, Any]:
        deliveries = self._deliveries
        if deliveries is None:
            return {port.name: port.host.copy() for port in frame.outputs}
        return {port.name: port.result(target, route) for port, target, route in deliveries}

    def _route(
        self, call: Call, frame: Frame, port: OutputPort
    ) -> tuple[OutputPort, Value | None, Route]:
        target, may_bind = call.targets.get(port.name), False
        if target is None and call.on_device:
            array = DeviceArray(self._provider, self._blocks, port.host.shape, port.host.dtype)
            target = view_of(array)  # not bound: a copy costs less than a graph for each address
        elif target is None and port.large and not call.detached:  # that download would block
            target = np.empty_like(port.host)
        elif port.tensor.partner is not None:
            may_bind = any(
                _is_in_place(call, frame, *fed)
                for fed in zip(frame.inputs, call.inputs)
                if fed[0].name == port.tensor.partner
            )
        elif isinstance(target, DeviceView) and not frame.data_sized:
            # TensorRT may write an output before it has read every input.
            may_bind = not any(target.overlaps(value) for value in call.inputs)
        return port, target, port.route(target, may_bind)

    def _launch(self, signature: Signature, frame: Frame, routes: tuple[Route, ...]) -> None:
        graph = self.graphs.get((signature, routes))
        if graph is not None:
            graph.launch()
            if graph is self._last_graph and self.replay is None:
                self.replay = self._make_replay(graph, frame, routes)
            elif graph is not self._last_graph:
                self._last_graph, self.replay = graph, None
            return
        self.forget_replay()

        def enqueue(recorder: Recorder | None = None) -> None:
            self._upload(frame, routes, recorder)
            self.context.enqueue(recorder.stream if recorder else 0)
            for port, route in zip(frame.outputs, routes[len(frame.inputs) :]):
                if route is STAGED:
                    port.download_staged(recorder)

        self.prepare(signature, frame, routes)
        enqueue()
        self.graphs.consider((signature, routes), enqueue, with_kernel=True)

    def _make_replay(
        self, graph: CudaGraph, frame: Frame, routes: tuple[Route, ...]
    ) -> Replay | None:
        if any(port.tensor.sets_shapes for port in frame.inputs):  # their values choose the graph
            return None
        inputs = list(zip(frame.inputs, routes))
        outputs = list(zip(frame.outputs, routes[len(inputs) :]))
        return Replay(self.activation, RoundTrip(graph, self.stream), inputs, outputs)

    def _launch_data_sized(self, call: Call, frame: Frame, routes: tuple[Route, ...]) -> None:
        self.prepare(call.signature, frame, routes + frame.all_staged)
        self._upload(frame, routes)
        self.context.enqueue()
        self.context.check_room(frame.data_sized)
        self.stream.synchronize()
        sized = [OutputPort(slot, self.context.reported_shape(slot)) for slot in frame.data_sized]
        ports = sorted(frame.outputs + sized, key=lambda port: port.index)
        self._deliveries = [self._route(call, frame, port) for port in ports]
        for port, target, route in self._deliveries:
            if target is None or route is None:
                port.download_staged()
            else:
                port.send(target, route)

    def prepare(self, signature: Signature, frame: Frame, routes: tuple[Route, ...]) -> None:
        self._set_signature(signature, frame.inputs)
        self.context.bind([*frame.inputs, *frame.outputs], routes)
        for slot in frame.data_sized:
            self.context.let_data_size(slot, frame.largest)

    def _upload(
        self, frame: Frame, routes: tuple[Route, ...], recorder: Recorder | None = None
    ) -> None:
        for port, route in zip(frame.inputs, routes):
            if route is STAGED:
                port.upload_staged(recorder)

    def _set_signature(self, signature: Signature, inputs: list[InputPort]) -> None:
        if self.context.signature is not signature:
            if not self._graphs_outlive_shapes:
                self._drop_graphs()
            self.context.set_signature(signature, inputs)

    def _add_frame(self, signature: Signature) -> Frame:
        if len(self._frames) >= _FRAMES_KEPT:
            self._drop_frames()
        input_shapes = [(slot, signature.shapes[slot.tensor.name]) for slot in self._input_slots]
        self._drop_frames_if_growing(input_shapes)
        inputs = [InputPort(slot, shape) for slot, shape in input_shapes]
        self.context.forget()
        self._set_signature(signature, inputs)
        shapes = list(zip(self._output_slots, self.context.output_shapes(signature)))
        signature.outputs = [shape for _, shape in shapes]
        known = [(slot, shape) for slot, shape in shapes if -1 not in shape]
        self._drop_frames_if_growing(known)
        outputs = [OutputPort(slot, shape) for slot, shape in known]
        frame = self._frames[signature] = Frame(
            inputs=inputs,
            outputs=outputs,
            data_sized=[slot for slot, shape in shapes if -1 in shape],
            all_staged=(STAGED,) * len(known),
            largest=max((port.host.size for port in (*inputs, *outputs)), default=0),
            has_large_output=any(port.large for port in outputs),
        )
        return frame

    def _drop_frames_if_growing(self, shapes: list[tuple[Slot, Shape]]) -> None:
        if not all(slot.holds(shape) for slot, shape in shapes):
            self._drop_frames()

    def _drop_frames(self) -> None:
        self._drop_graphs()
        self._frames.clear()

    def forget_replay(self) -> None:
        self._last_graph = self.replay = None

    def _drop_graphs(self) -> None:
        self.forget_replay()
        self.graphs.clear()


def _is_in_place(call: Call, frame: Frame, port: InputPort, value: Value) -> bool:
    """Whether the caller asks for TensorRT's update of this input in its own array."""
    target = call.targets.get(port.tensor.partner or "")
    if not (isinstance(value, DeviceView) and isinstance(target, DeviceView)):
        return False
    return value.address == target.address and not frame.data_sized
