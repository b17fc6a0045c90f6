import numpy as np
import pytest

from tests.shim.building.old_style import add_profile, noise, parse, perceptron, run, start
from tests.support import models

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")


def test_build_engine_gives_a_real_engine(trt8):
    model, feeds = models.linear(), {"x": noise(3, 3)}
    builder, network, config = parse(trt8, model)
    builder.max_batch_size = 128
    add_profile(builder, config, x=[(1, 3), (2, 3), (4, 3)])
    engine = builder.build_engine(network, config)
    assert isinstance(engine, trt8.ICudaEngine)
    expected = models.reference(model, feeds)["y"]
    np.testing.assert_allclose(run(engine, feeds)["y"], expected, atol=5e-3)


def test_a_failed_build_gives_none(trt8, capfd):
    builder, network, config = parse(trt8, models.linear())
    assert builder.build_engine(network, config) is None
    assert "profile" in "".join(capfd.readouterr())  # TensorRT's own logger prints on stdout


def test_the_settings_of_tensorrt_7_live_on_the_builder(trt, written_for):
    trt = written_for(7)
    builder, network, _ = parse(trt, models.relu((1, 3)))
    assert (builder.max_workspace_size, builder.fp16_mode, builder.int8_mode) == (0, False, False)
    builder.max_workspace_size = 256 << 20
    builder.strict_type_constraints = True
    builder.average_find_iterations = builder.min_find_iterations = 2
    assert builder.max_workspace_size == 256 << 20
    assert builder.platform_has_fast_fp16
    feeds = {"x": np.array([[-1, 0, 2]], np.float32)}
    assert run(builder.build_cuda_engine(network), feeds)["y"].tolist() == [[0, 0, 2]]


@pytest.mark.parametrize(
    ("members", "implicit"),
    [((), True), (("EXPLICIT_BATCH",), False), (("EXPLICIT_BATCH", "EXPLICIT_PRECISION"), False)],
)
def test_network_flags_keep_their_meaning(trt8, members, implicit):
    enum = trt8.NetworkDefinitionCreationFlag
    _, network, _ = start(trt8, sum(1 << int(getattr(enum, name)) for name in members))
    assert network.has_implicit_batch_dimension == implicit


@pytest.mark.simulated
@pytest.mark.versions("10.16")
def test_the_bit_of_explicit_precision_does_not_become_strong_typing(trt8):
    _, network, _ = start(trt8, 0b11)
    assert not network.get_flag(trt8.NetworkDefinitionCreationFlag.STRONGLY_TYPED)


@pytest.mark.versions("8.4", "8.6", "10.16", "11.4")
@pytest.mark.parametrize("strongly_typed", [False, True])
def test_a_script_for_10_gets_explicit_batch(trt, written_for, strongly_typed):
    trt = written_for(10)
    flags = strongly_typed << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    builder, network, config = parse(trt, models.linear(2), flags)
    engine = builder.build_engine_with_config(network, config)
    assert tuple(engine.get_tensor_shape("y")) == (2, 2)


@pytest.mark.simulated
@pytest.mark.versions("10.16", "11.4")
def test_code_that_is_not_covered_keeps_the_new_meanings(trt8):
    modern = {"__name__": "modern", "__file__": "/site-packages/modern.py", "trt": trt8}
    exec("builder = trt.Builder(trt.Logger()); network = builder.create_network()", modern)
    builder, network = modern["builder"], modern["network"]
    assert trt8.OnnxParser(network, builder.logger).parse(models.lookup())
    assert not network.has_implicit_batch_dimension
    assert network.get_input(0).dtype == trt8.int64


@pytest.mark.versions("10.16", "11.4")
@pytest.mark.usefixtures("without_bindings")
@pytest.mark.parametrize(
    ("line", "is_old"),
    [
        ("builder.build_engine(network, config)", True),
        ("config.max_workspace_size = 1 << 28", True),
        ("pass", False),
    ],
)
def test_old_build_code_that_is_not_covered_is_pointed_out(trt8, said, line, is_old):
    other = {"__name__": "other", "__file__": "/site-packages/other.py", "trt": trt8}
    exec("builder = trt.Builder(trt.Logger()); network = builder.create_network()", other)
    parser = trt8.OnnxParser(other["network"], other["builder"].logger)
    assert parser.parse(models.lookup())
    exec(f"config = builder.create_builder_config(); {line}", other)
    assert eval("builder.build_serialized_network(network, config)", other) is not None
    assert ("--package" in said()) == is_old


@pytest.mark.simulated
@pytest.mark.versions("8.6", "10.16")
def test_nothing_changes_on_the_tensorrt_of_the_script(trt, written_for):
    classes = (trt.Builder, trt.IBuilderConfig, trt.INetworkDefinition, trt.ILayer, trt.ITensor)
    before = [dict(vars(cls)) for cls in classes]
    written_for(trt.__version__)
    assert [dict(vars(cls)) for cls in classes] == before


@pytest.mark.real_builder
def test_a_workspace_that_is_too_small_does_not_fail_the_build(written_for, capfd):
    trt = written_for(8)
    builder, network, config = start(trt)
    x = network.add_input("x", trt.float32, (8, 16, 64, 64))
    network.mark_output(network.add_convolution(x, 16, (3, 3), noise(16, 16, 3, 3)).get_output(0))
    config.max_workspace_size = 1 << 10
    assert builder.build_serialized_network(network, config) is not None
    assert config.max_workspace_size == 1 << 10
    assert "workspace limit of 1024 bytes is too small" in capfd.readouterr().err


@pytest.mark.real_builder
def test_a_plan_written_to_a_stream_is_translated_too(written_for):
    trt = written_for(10)
    chunks = []

    class Writer(trt.IStreamWriter):
        def write(self, data):
            chunks.append(data)
            return len(data)

    builder, network, config = parse(trt, perceptron(width=512))
    full_size = builder.build_serialized_network(network, config).nbytes
    config.set_flag(trt.BuilderFlag.FP16)
    assert builder.build_serialized_network_to_stream(network, config, Writer())
    assert 0 < sum(map(len, chunks)) < 0.65 * full_size
