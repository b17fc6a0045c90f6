"""A loaded plan, ready to run."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from trtcompat.backends.protocol import Range
from trtcompat.cuda.blocks import pinned_empty
from trtcompat.dtypes import Array, DType
from trtcompat.errors import ExecutionError, InputError, PlanError
from trtcompat.execution import dispatch
from trtcompat.execution.call import CallReader
from trtcompat.execution.dispatch import on_a_runner
from trtcompat.execution.pool import RunnerPool
from trtcompat.execution.runner import PooledRunner
from trtcompat.files import Source, write_atomically
from trtcompat.keywords import keywords_of
from trtcompat.loading import LoadOptions, deserialize, start
from trtcompat.plan import not_a_plan, read_plan

_PICKLE_FORMAT = 1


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
            loaded = deserialize(library, source.plan, options)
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
            cuda_graphs=options.cuda_graphs and not loaded.library.is_intercepted,
        )
        # Also runs at exit, while CUDA and TensorRT are still whole.
        weakref.finalize(self, self._pool.close)

    @property
    def profiles(self) -> tuple[dict[str, Range], ...]:
        """The (min, opt, max) of each varying input, as `build` takes them; () if none varies."""
        return tuple(dict(ranges) for ranges in self._reader.profiles.ranges if ranges)

    def run(
        self,
        feeds: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        on_device: bool = False,
    ) -> dict[str, Any]:
        """Run once, and return the finished outputs by name.

        An input is anything NumPy reads, or an array on the GPU. Outputs named in `out` are
        written into those arrays. The others are fresh: NumPy arrays, or `DeviceArray`s if
        `on_device`.
        """
        outputs = None if on_device else self._pool.replay(feeds, out, None)
        return outputs or on_a_runner(
            self._pool, PooledRunner.run, self._reader.read(feeds, out, on_device)
        )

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
        run = functools.partial(on_a_runner, self._pool, PooledRunner.run, call)
        return await asyncio.get_running_loop().run_in_executor(None, run)

    def map(
        self, feeds: Iterable[Mapping[str, Any]], *, on_device: bool = False
    ) -> Iterator[dict[str, Any]]:
        """The outputs for each feed, in order, with up to `max_runners` calls overlapped.

        A feed's arrays may be overwritten as soon as the next feed is asked for.
        """
        read = self._reader.read
        return dispatch.overlapped(self._pool, (read(feed, None, on_device) for feed in feeds))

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
    ) -> dict[str, Any]:
        """As `Engine.run`."""
        pool, holder = self._pool, self._holder
        if holder is None:
            raise ExecutionError("The runner is closed. Open another with engine.runner().")
        outputs = None if on_device else pool.replay(feeds, out, holder)
        return outputs or on_a_runner(
            pool, PooledRunner.run, self._read(feeds, out, on_device), holder
        )

    def close(self) -> None:
        """Give the context back to the engine. Closing twice does no harm."""
        holder, self._holder = self._holder, None
        if holder is not None:
            self._pool.dismiss(holder)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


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
