"""The sweep in worker processes, on the installed TensorRT as a script for 8 sees it."""

import functools
import importlib

import trtcompat
from tests.oracle.isolation import run_batches
from tests.oracle.sweep.running import answers, batches
from trtcompat.backends.library import find_tensorrt


def sweep(names, report, processes, size=24, half=False):
    run_batches(functools.partial(_start, half), batches(names, size), report, processes)


def old_tensorrt():
    """TensorRT 8 itself, or a later one through the shim."""
    if not find_tensorrt().can.bindings:
        trtcompat.install(written_for=8)
    return importlib.import_module("tensorrt")


def _start(half):
    trt = old_tensorrt()
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    # TensorRT 8 loads its kernels again for each builder, unless one lives.
    _start.builder = trt.Builder(trt.Logger(trt.Logger.INTERNAL_ERROR))
    ways = [lambda config: half and config.set_flag(trt.BuilderFlag.FP16)]
    if find_tensorrt().can.bindings and not half:
        ways = _time_savers(trt, _start.builder.create_builder_config())

    def answer(batch):
        found = answers(trt, batch, ways)
        cuda.Context.synchronize()  # an illegal access spoils the process, which this then ends
        return found

    return answer


def _time_savers(trt, first_config):
    """TensorRT 8 times each kernel in each format. Try it with one, then with all."""
    cache = first_config.create_timing_cache(b"")

    class OneKernel(trt.IAlgorithmSelector):
        def select_algorithms(self, context, choices):
            ports = range(context.num_inputs + context.num_outputs)
            for index, choice in enumerate(choices):
                formats = {choice.get_algorithm_io_info(port).tensor_format for port in ports}
                if formats == {trt.TensorFormat.LINEAR}:
                    return [index]
            return [0]

        def report_algorithms(self, contexts, choices):
            pass

    selector = OneKernel()

    def with_all(config):
        config.clear_flag(trt.BuilderFlag.TF32)
        config.set_timing_cache(cache, True)

    def with_one(config):
        with_all(config)
        config.algorithm_selector = selector

    return [with_one, with_all]
