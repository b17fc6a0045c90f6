"""The time that a plan takes on the GPU alone, as back-to-back replays of a CUDA graph."""

import contextlib
import statistics
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from trtcompat.backends.kernel_cache import KernelCache, KernelFile
from trtcompat.backends.library import find_tensorrt
from trtcompat.cuda import find_provider
from trtcompat.dtypes import numpy_dtype
from trtcompat.extras import require_onnxruntime


class Captured(NamedTuple):
    """One call of an engine whose output is y."""

    graph: Any
    stream: Any
    y: np.ndarray
    address: int

    def microseconds(self, rounds, replays):
        times = []
        for _ in range(rounds):
            self.stream.synchronize()
            start = time.perf_counter()
            for _ in range(replays):
                self.graph.launch()
            self.stream.synchronize()
            times.append((time.perf_counter() - start) / replays * 1e6)
        return statistics.median(times)

    def output(self):
        self.stream.download(self.y.ctypes.data, self.address, self.y.nbytes)
        self.stream.synchronize()
        return self.y


class Bench:
    """Builds and measures. Plans and references are kept in a folder, and reused from there."""

    def __init__(self, folder):
        self.library = find_tensorrt()
        self.provider = find_provider()
        self.folder = folder

    def plan(self, name, build):
        path = self.folder / f"{name}.engine"
        if not path.exists():
            path.write_bytes(build())
        return path.read_bytes()

    def reference(self, name, make_model, feeds):
        path = self.folder / f"{name}.npy"
        if not path.exists():
            onnxruntime = require_onnxruntime("The reference")
            session = onnxruntime.InferenceSession(make_model(), providers=["CPUExecutionProvider"])
            np.save(path, session.run(["y"], feeds)[0])
        return np.load(path)

    @contextlib.contextmanager
    def on_device(self, array):
        array = np.ascontiguousarray(array)
        address = self.provider.allocate(array.nbytes)
        try:
            with contextlib.closing(self.provider.create_stream()) as stream:
                stream.upload(address, array.ctypes.data, array.nbytes)
                stream.synchronize()
            yield address
        finally:
            self.provider.free(address)

    def measure(self, plan, feeds, rounds=9, replays=20):
        """The output y, and the median microseconds of a call."""
        with self.captured(plan, feeds) as call:
            microseconds = call.microseconds(rounds, replays)
            return call.output(), microseconds

    @contextlib.contextmanager
    def captured(self, plan, feeds):
        runtime = self.library.trt.Runtime(self.library.log.logger)
        engine = runtime.deserialize_cuda_engine(plan)
        with contextlib.ExitStack() as stack:
            if self.library.can.compiles_at_run_time:
                file = KernelFile(True, self.library, self.provider.device_name(), memoryview(plan))
                kernels = KernelCache(self.library, engine, file, shared=True)
                stack.callback(kernels.save)
                context = engine.create_execution_context(kernels.new_config(lambda load: load()))
            else:
                context = engine.create_execution_context()
            for name, array in feeds.items():
                context.set_input_shape(name, array.shape)
            arrays = {}
            for name in engine:
                shape = tuple(context.get_tensor_shape(name))
                dtype = numpy_dtype(engine.get_tensor_dtype(name))
                arrays[name] = feeds.get(name, np.zeros(shape, dtype)).astype(dtype)
                context.set_tensor_address(name, stack.enter_context(self.on_device(arrays[name])))
            stream = stack.enter_context(contextlib.closing(self.provider.create_stream()))
            enqueue = partial(context.execute_async_v3, stream.handle)
            if not enqueue():
                raise RuntimeError(self.library.log.take_error())
            graph = self.provider.driver.capture(stream.raw, enqueue)
            stack.callback(graph.close)
            yield Captured(graph, stream, arrays["y"], context.get_tensor_address("y"))


def relative_error(actual, expected):
    return np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected)
