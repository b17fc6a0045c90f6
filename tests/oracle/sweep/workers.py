"""The sweep in worker processes, on the installed TensorRT as a script for 8 sees it."""

import importlib

import trtcompat
from tests.oracle.isolation import run_batches
from tests.oracle.sweep.running import Bench, batches
from trtcompat.backends.library import find_tensorrt


def sweep(names, report, processes):
    run_batches(_start, batches(names), report, processes)


def old_tensorrt():
    """TensorRT 8 itself, or a later one through the shim."""
    if not find_tensorrt().can.bindings:
        trtcompat.install(written_for=8)
    return importlib.import_module("tensorrt")


def _start():
    trt = old_tensorrt()
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    bench = Bench(trt)
    if find_tensorrt().can.bindings:
        cache = bench.builder.create_builder_config().create_timing_cache(b"")

        def exactly_and_quickly(config):
            config.clear_flag(trt.BuilderFlag.TF32)
            config.set_timing_cache(cache, True)

        bench.configure = exactly_and_quickly

    def answer(batch):
        found = dict(bench.answers(batch))
        cuda.Context.synchronize()  # an illegal access spoils the process, which this then ends
        return found

    return answer
