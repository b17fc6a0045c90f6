"""What each build setting of TensorRT 8 changes for the program, on the network y = -(x * x).

python -m tests.testing.settings_probe OUT.json    # adds the cases that it lacks
"""

import json
import sys
from pathlib import Path

import numpy as np

from tests.testing.workbench import errors_of, infer, load
from trtcompat.backends.library import library_of
from trtcompat.dtypes import numpy_dtype

#: Squared, the first rounds in 16 bits and the second overflows.
X = np.array([45.5, 300], np.float32).reshape(1, 2, 1, 1)
HALF, INT8 = "square.precision = trt.float16", "square.precision = trt.int8"
HALF_RESULT = "square.set_output_type(0, trt.float16)"
TO_HALF = """
cast = network.add_identity(x)
cast.set_output_type(0, trt.float16)
square.set_input(0, cast.get_output(0))
"""
RANGES = "for t in (x, square.get_output(0), y): t.dynamic_range = (-127, 127)"
#: The flags, and what else is done before the build.
CASES = {
    "nothing": ("", ""),
    "a half layer without FP16": ("", HALF),
    "a half result without FP16": ("", HALF_RESULT),
    "an int8 layer without INT8": ("", INT8),
    "an int8 input without INT8": ("", f"x.dtype = trt.int8\n{RANGES}"),
    "an identity to half without FP16": ("", TO_HALF),
    "a half layer that must be": ("FP16 OBEY_PRECISION_CONSTRAINTS", HALF),
    "INT8 with a calibrator that has no batch": ("INT8", "config.int8_calibrator = Empty()"),
    "INT8 with no ranges": ("INT8", ""),
    "both constraints": ("OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS", ""),
    "flags that only steer": ("DEBUG GPU_FALLBACK SPARSE_WEIGHTS DIRECT_IO", ""),
    "no verbosity": ("", "config.profiling_verbosity = trt.ProfilingVerbosity.NONE"),
    "a half layer that should be": ("FP16 PREFER_PRECISION_CONSTRAINTS", HALF),
    "a half result with strict types": ("FP16 STRICT_TYPES", HALF_RESULT),
    "half at both ends without FP16": ("", "x.dtype = y.dtype = trt.float16"),
}


def answer(trt, cuda, name):
    class Empty(trt.IInt8EntropyCalibrator2):
        def get_batch_size(self):
            return 1

        def get_batch(self, names):
            return None

        def read_calibration_cache(self):
            return None

        def write_calibration_cache(self, cache):
            pass

    builder = trt.Builder(library_of(trt).log.logger)
    network, config = builder.create_network(1), builder.create_builder_config()
    x = network.add_input("x", trt.float32, X.shape)
    square = network.add_elementwise(x, x, trt.ElementWiseOperation.PROD)
    y = network.add_unary(square.get_output(0), trt.UnaryOperation.NEG).get_output(0)
    y.name = "y"
    network.mark_output(y)
    flags, code = CASES[name]
    for flag in flags.split():
        config.set_flag(getattr(trt.BuilderFlag, flag))
    exec(code, dict(locals()))
    with errors_of(trt) as errors:
        plan = builder.build_serialized_network(network, config)
    if plan is None:
        return {"refused": errors[0]}
    engine = load(trt, plan)
    given = X.astype(numpy_dtype(engine.get_tensor_dtype("x")))
    text = engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON)
    return {
        "y": [f"{value:.6g}" for value in infer(cuda, engine, x=given)["y"].ravel()],
        "refittable": engine.refittable,
        "max_batch_size": engine.max_batch_size,
        "verbosity": engine.profiling_verbosity.name,
        "lists layers": text.startswith("{") and any(json.loads(text).get("Layers", ())),
        "debug_sync": engine.create_execution_context().debug_sync,
    }


if __name__ == "__main__":
    import pycuda.autoprimaryctx
    import pycuda.driver
    import tensorrt

    # TensorRT 8 loads its kernels again for each builder, unless one lives.
    kept, path = tensorrt.Builder(library_of(tensorrt).log.logger), Path(sys.argv[1])
    found = json.loads(path.read_text()) if path.exists() else {}
    for case in [case for case in CASES if case not in found]:
        found[case] = answer(tensorrt, pycuda.driver, case)
        rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in found.items())
        path.write_text("{\n" + ",\n".join(rows) + "\n}\n")
