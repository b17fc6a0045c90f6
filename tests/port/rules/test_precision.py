import pytest

from tests.port.projects import command
from tests.port.support import IMPORTS, PARSED, check, port, reports, run_on, same_results, snippet
from tests.support import models
from trtcompat.builder.int8.cache import read_cache

CONFIG = PARSED + "config = builder.create_builder_config()\n"
LAYERS = """
plan = builder.build_serialized_network(network, config)
engine = trt.Runtime(logger).deserialize_cuda_engine(plan)
result = [engine.get_binding_dtype(name).name for name in ("x", "y")]
"""


@pytest.mark.parametrize(
    "code",
    [
        "config.set_flag(trt.BuilderFlag.FP16)",
        "config.flags |= 1 << int(trt.BuilderFlag.FP16)",
        "config.flags = config.flags | (1 << int(trt.BuilderFlag.FP16))",
        "if builder.platform_has_fast_fp16:\n    config.set_flag(trt.BuilderFlag.FP16)",
    ],
)
def test_fp16_needs_no_shim(code):
    ported = port(code + LAYERS, CONFIG, target=11)
    assert ported.splitlines()[-4:-2] == [
        "trtcompat.precision.of(config).fp16 = True",
        "plan = trtcompat.precision.build_serialized_network(builder, network, config)",
    ]
    assert same_results(code + LAYERS, CONFIG, target=11) == ["FLOAT", "FLOAT"]


def test_table_of_flags_and_a_build_that_is_kept_in_a_variable():
    code = """
        flags = {1: trt.BuilderFlag.FP16, 2: trt.BuilderFlag.STRICT_TYPES, 3: trt.BuilderFlag.REFIT}
        for name in flags:
            config.set_flag(flags[name])
        build = builder.build_serialized_network
        result = build(network, config) is not None, config.get_flag(trt.BuilderFlag.FP16)
    """
    assert same_results(code, CONFIG, target=11) == (True, True)
    assert "build = lambda network, config: trtcompat.precision." in port(code, CONFIG, target=11)


def test_types_of_layers_and_tensors():
    code = """
        config.set_flag(trt.BuilderFlag.FP16)
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        layer = network.get_layer(network.num_layers - 1)
        layer.precision = trt.float32
        layer.set_output_type(0, trt.float32)
        network.get_input(0).dtype = trt.float16
    """
    assert same_results(snippet(code) + LAYERS, CONFIG, target=11) == ["HALF", "FLOAT"]


def test_identity_with_an_output_type_becomes_a_cast():
    code = "layer = network.add_identity(x)\nlayer.set_output_type(0, trt.int32)\n"
    assert port(code, PARSED, target=11).endswith("layer = network.add_cast(x, trt.int32)\n")


def test_calibrator_is_used():
    code = """
        class Calibrator(trt.IInt8EntropyCalibrator2):
            def __init__(self):
                trt.IInt8EntropyCalibrator2.__init__(self)
                self.left, self.device = 2, cuda.to_device(np.ones((2, 3), "f4"))
            def get_batch_size(self): return 2
            def get_batch(self, names):
                self.left -= 1
                return [int(self.device)] if self.left >= 0 else None
            def read_calibration_cache(self): return None
            def write_calibration_cache(self, cache): pass

        config.set_flag(trt.BuilderFlag.INT8)
        config.int8_calibrator = Calibrator()
        result = builder.build_engine(network, config).num_bindings, config.int8_calibrator.left
    """
    ported = port(code, CONFIG, target=11)
    assert "install" not in ported
    assert "fp32_batches" not in ported
    assert run_on("11.4", ported) == (2, -1)


def test_a_calibrator_for_10_still_gives_fp32_for_a_half_input():
    code = """
        class Calibrator(trt.IInt8MinMaxCalibrator):
            batches = [cuda.to_device(np.float32([[1, 1, 1], [1, 1, 31]]))]
            given = iter([[int(batches[0])], None])
            def get_batch(self, names): return next(self.given)
            def write_calibration_cache(self, cache): self.cache = bytes(cache)

        builder = trt.Builder(logger)
        network, config = builder.create_network(0), builder.create_builder_config()
        x = network.add_input("x", trt.float16, (2, 3))
        network.mark_output(network.add_cast(x, trt.float32).get_output(0))
        config.set_flag(trt.BuilderFlag.INT8)
        config.int8_calibrator = calibrator = Calibrator()
        builder.build_serialized_network(network, config)
        result = calibrator.cache
    """
    ported = port(code, IMPORTS, target=11, written_for="10")
    assert read_cache(run_on("11.4", ported))["x"] == pytest.approx(31 / 127)


@pytest.mark.parametrize(
    "code",
    [
        "config.set_flag(trt.BuilderFlag.FP16)\n",
        "mask = 1 << int(trt.BuilderFlag.FP16)\nconfig.flags = mask" + LAYERS,
        "config.set_flag(trt.BuilderFlag.FP16)\nconfig.flags = 0" + LAYERS,
        "import polygraphy\nconfig.set_flag(trt.BuilderFlag.FP16)\npolygraphy.f(config)" + LAYERS,
    ],
    ids=["no-build", "variable", "cleared", "other-library"],
)
def test_request_that_a_build_might_miss_is_left_to_the_shim(code):
    assert ("BuilderFlag.FP16", "shim") in reports(code, CONFIG, target=11, written_for="8")
    assert "precision" not in port(code, CONFIG, target=11, written_for="8")


def test_request_and_build_in_different_files(project):
    options = IMPORTS + "def configure(c):\n    c.set_flag(trt.BuilderFlag.FP16)\n"
    main = "from options import configure\nMODEL = open('m.onnx', 'rb').read()\n" + CONFIG
    main += "configure(config)" + LAYERS
    made = project({"options.py": options, "main.py": main, "m.onnx": models.linear(2)})
    assert made.findings("options.py") == [("options.py", "TRT100", "port")]
    assert command("port options.py")[0] == 1
    assert made.findings("options.py") == [("options.py", "TRT207", "review")]
    assert made.port("main.py") == made.port() == 0
    assert "trtcompat.precision.build_serialized_network" in made["main.py"]
    assert made.run("11.4") == ["FLOAT", "FLOAT"]


def test_a_precision_that_polygraphy_would_set_is_reported():
    code = "from polygraphy.backend.trt import CreateConfig\nCreateConfig(fp16=half, int8=False)\n"
    assert [found.code for found in check(code, IMPORTS, target=11)] == ["TRT207"]
    assert not check(code, IMPORTS, target=10)
