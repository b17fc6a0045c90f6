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
    kept = [trt.Builder(trt.Logger(trt.Logger.INTERNAL_ERROR))]

    def configure(config):
        if half:
            config.set_flag(trt.BuilderFlag.FP16)
        if find_tensorrt().can.bindings:
            kept.append(_hasty_selector(trt))
            config.algorithm_selector = kept[-1]

    def answer(batch):
        found = answers(trt, batch, configure)
        for name in batch:
            if "refused" in found[name] and find_tensorrt().can.bindings:
                found.update(answers(trt, [name]))  # it may have been the selector's fault
        cuda.Context.synchronize()  # an illegal access spoils the process, which this then ends
        return found

    return answer


def _hasty_selector(trt):
    """Timing every kernel of a thousand layers would take an hour."""

    class Selector(trt.IAlgorithmSelector):
        def select_algorithms(self, context, choices):
            return list(range(len(choices)))[:2]

        def report_algorithms(self, contexts, choices):
            pass

    return Selector()
