"""The ways to call one engine that the benchmarks compare. Each is a function of the feeds."""

import atexit
import importlib.util
import math

import numpy as np

from trtcompat.arrays.device_array import DeviceArray, loan_of
from trtcompat.backends.kernel_cache import KernelCache, KernelFile
from trtcompat.backends.library import find_tensorrt
from trtcompat.cuda import find_provider
from trtcompat.cuda.host import array_at, leak
from trtcompat.dtypes import numpy_dtype


def deserialize(plan):
    trt = find_tensorrt().module
    return trt.Runtime(trt.Logger(trt.Logger.ERROR)).deserialize_cuda_engine(plan)


def create_context(engine, plan):
    """On TensorRT-RTX, with the kernels that are on disk, which only shortens the set-up."""
    library = find_tensorrt()
    if not library.can.compiles_at_run_time:
        return engine.create_execution_context()
    file = KernelFile(True, library, find_provider().device_name(), memoryview(plan))
    kernels = KernelCache(library, engine, file, shared=True)
    leak(kernels)
    return engine.create_execution_context(kernels.new_config(lambda load: load()))


class SampleLoop:
    """The usual hand-written loop, on cuda-python, with buffers allocated once and no checks.

    It returns views of its pinned buffers, which the next call overwrites.
    """

    def __init__(self, plan, largest_feeds):
        provider = find_provider("cuda-python")
        self.driver = provider.driver
        self.cuda = provider.driver.api
        self.stream = provider.create_stream()
        self.engine = engine = deserialize(plan)
        self.context = create_context(engine, plan)
        self.dynamic = any(-1 in tuple(engine.get_tensor_shape(name)) for name in largest_feeds)
        for name, array in largest_feeds.items():
            self.context.set_input_shape(name, array.shape)
        self.inputs, self.outputs = [], []
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape = tuple(self.context.get_tensor_shape(name))
            dtype = numpy_dtype(engine.get_tensor_dtype(name))
            nbytes = math.prod(shape) * dtype.itemsize
            pinned = provider.allocate_pinned(nbytes)
            host = array_at(pinned, shape, dtype, owner=None)
            buffers = self.inputs if name in largest_feeds else self.outputs
            buffers.append((name, host, pinned, provider.allocate(nbytes)))

    def __call__(self, feeds):
        inputs, outputs = self.inputs, self.outputs
        if self.dynamic:
            for name, array in feeds.items():
                self.context.set_input_shape(name, array.shape)
            inputs, outputs = self.live(inputs), self.live(outputs)
        for name, host, _, _ in inputs:
            np.copyto(host, feeds[name])
        self.enqueue(inputs, outputs)
        self.cuda.cuStreamSynchronize(self.stream.raw)
        return {name: host for name, host, _, _ in outputs}

    def live(self, buffers):
        views = []
        for name, host, pinned, device in buffers:
            shape = tuple(self.context.get_tensor_shape(name))
            views.append((name, host.ravel()[: math.prod(shape)].reshape(shape), pinned, device))
        return views

    def enqueue(self, inputs, outputs):
        cuda, stream = self.cuda, self.stream
        for _, host, pinned, device in inputs:
            cuda.cuMemcpyHtoDAsync(device, pinned, host.nbytes, stream.raw)
        for name, _, _, device in inputs + outputs:
            self.context.set_tensor_address(name, device)
        self.context.execute_async_v3(stream.handle)
        for _, host, pinned, device in outputs:
            cuda.cuMemcpyDtoHAsync(pinned, device, host.nbytes, stream.raw)


def floor(plan, feeds):
    """One captured graph holding both copies, with the data already pinned."""
    loop = SampleLoop(plan, feeds)
    outputs = loop(feeds)
    stream = loop.stream.raw
    graph = loop.driver.capture(stream, lambda: loop.enqueue(loop.inputs, loop.outputs)).executable

    def replay(_):
        loop.cuda.cuGraphLaunch(graph, stream)
        loop.cuda.cuStreamSynchronize(stream)
        return outputs

    return replay


def peers(plan, plan_path):
    """The other libraries that are installed, with their checks off."""
    found = {}
    if importlib.util.find_spec("polygraphy"):
        from polygraphy.backend.trt import TrtRunner

        runner = TrtRunner(deserialize(plan))
        runner.activate()
        atexit.register(runner.deactivate)
        found["polygraphy"] = lambda feeds: runner.infer(feeds, check_inputs=False)
    if importlib.util.find_spec("trtutils") and not find_tensorrt().can.compiles_at_run_time:
        from trtutils import TRTEngine

        engine = TRTEngine(plan_path, warmup=False)
        engine._context.execute_async_v3(engine._stream)  # or its capture fails on 8.5.3
        found["trtutils"] = lambda feeds: {"y": engine.execute([feeds["x"]])[0]}
    return found


def without_copy_kernel(engine, feeds):
    engine.run(feeds)  # makes the runner, whose next call would load the kernel
    engine._pool._runners[0].graphs._tried_kernel = True
    return engine.run


def with_pinned_arrays(engine, feeds):
    def pinned_copies(arrays):
        copies = {name: engine.pinned_empty(a.shape, a.dtype) for name, a in arrays.items()}
        for name, array in arrays.items():
            copies[name][...] = array
        return copies

    inputs, out = pinned_copies(feeds), pinned_copies(engine.run(feeds))
    return lambda _: engine.run(inputs, out=out)


def with_device_arrays(engine, feeds):
    provider, inputs = engine._provider, {}
    with provider.context.active():
        stream = provider.create_stream()
        for name, host in feeds.items():
            array = DeviceArray(provider, engine._pool.blocks, host.shape, host.dtype)
            stream.upload(loan_of(array).address, host.ctypes.data, host.nbytes)
            stream.synchronize()
            inputs[name] = array
        stream.close()
    out = engine.run(feeds, on_device=True)
    return lambda _: engine.run(inputs, out=out)
