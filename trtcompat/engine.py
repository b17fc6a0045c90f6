"""A loaded plan, ready to run."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from trtcompat.arrays.device_view import stream_handle
from trtcompat.backends.loaded import LoadedEngine
from trtcompat.backends.protocol import Range
from trtcompat.cuda.blocks import pinned_empty
from trtcompat.dtypes import Array, DType
from trtcompat.errors import ExecutionError, InputError, PlanError
from trtcompat.execution import dispatch
from trtcompat.execution.call import CallReader
from trtcompat.execution.on_stream import StreamCalls
from trtcompat.execution.pool import RunnerPool
from trtcompat.execution.refitting import Rehearsals
from trtcompat.files import Source, write_atomically
from trtcompat.keywords import keywords_of
from trtcompat.loading import LoadOptions, deserialize, start
from trtcompat.plan import not_a_plan, read_plan

_PICKLE_FORMAT = 2  # it has more options than 1


class TensorSpec(NamedTuple):
    """An input or output. A size of -1 varies from call to call."""

    name: str
    dtype: DType
    shape: tuple[int, ...]


class Engine:
    """From `trtcompat.load` or `trtcompat.build`. Every method is safe from any thread."""

    def __init__(self, plan: Source, options: LoadOptions) -> None:
        source = read_plan(plan)
        if problem := not_a_plan(source.plan):
            raise PlanError(problem)
        library, provider = start(options)
        with provider.context.active():
            loaded = deserialize(library, provider, source.plan, options)
        adapter = loaded.adapter
        specs = [(t.is_input, TensorSpec(t.name, t.dtype, t.shape)) for t in adapter.tensors]
        self.inputs = tuple(spec for is_input, spec in specs if is_input)
        self.outputs = tuple(spec for is_input, spec in specs if not is_input)
        self.metadata = source.metadata
        """The plan's Ultralytics header; empty if it has none."""
        self.api = adapter.api
        self.memory = provider.name
        self.device = provider.device
        self._library = library
        self._provider = provider
        self._header = source.header
        self._options = options
        self._reader = CallReader(adapter, provider)
        self._pool = RunnerPool(
            loaded,
            provider,
            dynamic=self._reader.profiles.dynamic,
            limit=options.max_runners,
            cuda_graphs=not library.is_intercepted and options.cuda_graphs,
        )
        self._on_stream = StreamCalls(adapter.tensors, self._reader, self._pool, provider)
        self._rehearsals = Rehearsals(library)
        # Also runs at exit, while CUDA and TensorRT are still whole.
        weakref.finalize(self, self._pool.close)

    @property
    def profiles(self) -> tuple[dict[str, Range], ...]:
        """The (min, opt, max) of each varying input, as `build` takes them; () if none varies."""
        return tuple(dict(ranges) for ranges in self._reader.profiles.ranges if ranges)

    @property
    def native(self) -> Any:
        """TensorRT's own `ICudaEngine`, for what this class does not offer."""
        with self._pool.visit([threading.get_ident()]) as loaded:
            return loaded.native

    def __call__(self, x: Any, *, out: Any = None, **options: Any) -> Any:
        """As `run`, from the only input's array to the only output's."""
        if len(self.inputs) != 1 or len(self.outputs) != 1:
            raise InputError(
                f"engine(x) is for one input and one output, and this is {self!r}. Use run(), "
                "with a dict by name."
            )
        name = self.outputs[0].name
        targets = None if out is None else {name: out}
        return self.run({self.inputs[0].name: x}, out=targets, **options)[name]

    def run(
        self,
        feeds: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        on_device: bool = False,
        stream: Any = None,
    ) -> dict[str, Any]:
        """Run once, and return the outputs by name.

        An input is anything NumPy reads, or an array on the GPU. Outputs named in `out` are
        written into those arrays. The others are fresh: NumPy arrays, or `DeviceArray`s if
        `on_device`. They are finished on return, unless a CUDA `stream` is given: then all
        arrays are on the GPU, and the work is only queued on that stream.
        """
        if stream is not None:
            return self._on_stream.run(feeds, out, stream_handle(stream))
        outputs = None if on_device else self._pool.replay(feeds, out, None)
        return outputs or dispatch.run(self._pool, self._reader.read(feeds, out, on_device))

    async def run_async(
        self,
        feeds: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        on_device: bool = False,
    ) -> dict[str, Any]:
        """As `run`, without blocking the event loop."""
        import asyncio

        # Read here, since a device array's current stream belongs to this thread.
        call = self._reader.read(feeds, out, on_device)
        run = functools.partial(dispatch.run, self._pool, call)
        return await asyncio.get_running_loop().run_in_executor(None, run)

    def map(
        self, feeds: Iterable[Mapping[str, Any]], *, on_device: bool = False
    ) -> Iterator[dict[str, Any]]:
        """The outputs for each feed, in order, with up to `max_runners` calls overlapped.

        A feed's arrays may be overwritten as soon as the next feed is asked for.
        """
        calls = (self._reader.read(feed, None, on_device) for feed in feeds)
        return self._kept_open_for(dispatch.overlapped(self._pool, calls))

    def _kept_open_for(self, results: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        yield from results  # this generator holds the engine, which closes when it is dropped

    def runner(self) -> Runner:
        """One execution context, stream and buffer set, held until it is closed."""
        return Runner(self)

    def pinned_empty(self, shape: int | Sequence[int], dtype: Any) -> Array:
        """An uninitialised array in page-locked memory, which the GPU reads and writes directly."""
        return pinned_empty(self._provider, shape, dtype)

    def layer_times(self, feeds: Mapping[str, Any], *, runs: int = 10) -> dict[str, float]:
        """Mean milliseconds for each of TensorRT's fused layers, in the order they run."""
        if runs < 1:
            raise InputError(f"runs must be at least 1, not {runs}.")
        return dispatch.layer_times(self._pool, self._library, self._reader.read(feeds), runs)

    def refit(self, weights: Mapping[str, Any]) -> None:
        """Replace weights, by their names in the ONNX model. Build with `refittable=True`.

        Calls in flight finish on the old weights. Bad weights leave the engine as it was.
        """
        ticket = [threading.get_ident()]
        try:
            with self._pool.visit([*ticket]) as loaded, self._provider.context.active():
                refit = self._rehearsals.prepare(loaded.native, weights, self._load_copy)
                self._pool.while_idle(ticket, refit.apply)
        finally:
            self._pool.recover(ticket)

    def _load_copy(self) -> LoadedEngine:
        plan = memoryview(self._serialize())
        return deserialize(self._library, self._provider, plan, self._options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan, with any header it came with. An old file stays whole until then."""
        try:
            write_atomically(path, self._header, self._serialize())
        except OSError as error:
            raise PlanError(
                f"Cannot save the plan to {os.fspath(path)!r}: {error.strerror}. Choose a file "
                "in a folder that exists and can be written; the engine is still usable."
            ) from error

    def close(self) -> None:
        """Free the engine once calls in flight have finished. Arrays it returned stay valid."""
        self._pool.close()

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs, outputs = ([spec.name for spec in specs] for specs in (self.inputs, self.outputs))
        return (
            f"<Engine {inputs} -> {outputs} on {self._library}, api={self.api!r}, "
            f"memory={self.memory!r}, device={self.device}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        plan = b"".join((self._header, self._serialize()))
        return _unpickle, (_PICKLE_FORMAT, plan, vars(self._options))

    def _serialize(self) -> Any:
        with self._pool.visit([threading.get_ident()]) as loaded, self._provider.context.active():
            return loaded.serialize()


class Runner:
    """From `Engine.runner()`. Its calls never wait for the engine's other users."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine  # keeps it from being collected
        self._pool = pool = engine._pool
        self._read = engine._reader.read
        self._holder: weakref.ref[Any] | None = weakref.ref(self)
        ticket = [threading.get_ident()]
        try:
            pool.release(
                pool.take(ticket, range(len(engine._reader.profiles.ranges)), self._holder)
            )
        except BaseException:
            pool.recover(ticket)
            self.close()
            raise

    def run(
        self,
        feeds: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        on_device: bool = False,
        stream: Any = None,
    ) -> dict[str, Any]:
        """As `Engine.run`."""
        pool, holder = self._pool, self._holder
        if holder is None:
            raise ExecutionError("The runner is closed. Open another with engine.runner().")
        if stream is not None:
            return self._engine._on_stream.run(feeds, out, stream_handle(stream), holder)
        outputs = None if on_device else pool.replay(feeds, out, holder)
        return outputs or dispatch.run(pool, self._read(feeds, out, on_device), holder)

    def close(self) -> None:
        """Give the context back to the engine. Closing twice does no harm."""
        holder, self._holder = self._holder, None
        if holder is not None:
            self._pool.dismiss(holder)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def stream_calls_of(engine: Engine) -> StreamCalls:
    """For callers within trtcompat that check their arrays more quickly themselves."""
    return engine._on_stream


@keywords_of(LoadOptions)
def load(plan: Source, **options: Any) -> Engine:
    """Load a plan from a path or bytes. A plan is native code: trust it as you would a program."""
    return Engine(plan, LoadOptions(**options))


def _unpickle(version: int, plan: bytes, options: dict[str, Any]) -> Engine:
    """Stored pickles name this function, so it keeps its module, name and arguments."""
    if version > _PICKLE_FORMAT:
        raise PlanError(
            f"This engine was pickled in format {version} by a later trtcompat. Upgrade trtcompat."
        )
    return load(plan, **options)
