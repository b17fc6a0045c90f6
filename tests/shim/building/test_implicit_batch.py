import numpy as np
import pytest

from tests.shim.building import lenet
from tests.shim.building.layer_cases import CASES
from tests.shim.building.old_style import run, start
from trtcompat.errors import BuildError

BATCH = 3
CASES_PER_BUILD = 14  # most of a small build is a fixed cost


def define(trt, names):
    """One network for these cases, with feeds for a batch and NumPy's answers, by name."""
    builder, network, config = start(trt, flags=0)
    builder.max_batch_size = BATCH + 1
    feeds, expected = {}, {}
    for name in names:
        function, specs = CASES[name]
        arrays = {f"{name}:{i}": batch_of(*spec, seed=i) for i, spec in enumerate(specs)}
        inputs = [
            network.add_input(key, getattr(trt, array.dtype.name), array.shape[1:])
            for key, array in arrays.items()
        ]
        layer, reference = function(trt, network, *inputs)
        output = layer.get_output(0)
        output.name = name
        if not output.is_network_output:
            network.mark_output(output)
        feeds.update(arrays)
        expected[name] = np.stack([reference(*item) for item in zip(*arrays.values())])
        assert tuple(output.shape) == expected[name].shape[1:]
    return builder, network, config, feeds, expected


def batch_of(shape, dtype, seed):
    low, high, step = (0, 3, 1) if dtype == "int32" else (-16, 17, 1 / 8)
    return (np.random.default_rng(seed).integers(low, high, (BATCH, *shape)) * step).astype(dtype)


@pytest.mark.real_builder
@pytest.mark.parametrize("name", CASES)
def test_each_layer_has_its_old_shape_and_builds(written_for, name):
    builder, network, config, _, _ = define(written_for(8), [name])
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.versions("11.4")
@pytest.mark.parametrize("first", range(0, len(CASES), CASES_PER_BUILD))
def test_each_layer_computes_each_item(without_bindings, trt8, first):
    builder, network, config, feeds, expected = define(trt8, list(CASES)[first:][:CASES_PER_BUILD])
    arrays = run(builder.build_engine(network, config), feeds, BATCH)
    wrong = {
        name: (arrays[name].dtype, arrays[name].ravel().tolist())
        for name, array in expected.items()
        if arrays[name].dtype != array.dtype or not np.allclose(arrays[name], array, atol=2e-3)
    }
    assert not wrong


@pytest.mark.real_builder
def test_a_build_marks_the_plan_and_leaves_the_network_and_config_alone(written_for):
    trt = written_for(8)
    builder, network, config = start(trt, flags=0)
    lenet.populate(trt, network)
    network.name, builder.max_batch_size = "lenet", 8
    full = bytes(builder.build_serialized_network(network, config))
    assert b"trtcompat/1;max_batch_size=8;lenet" in full
    assert (network.name, network.num_layers, config.num_optimization_profiles) == ("lenet", 8, 0)
    config.set_flag(trt.BuilderFlag.FP16)
    assert builder.build_serialized_network(network, config).nbytes < 0.75 * len(full)


@pytest.mark.real_builder
@pytest.mark.parametrize(
    "add",
    [
        lambda trt, network, x: network.add_shape(x),
        lambda trt, network, x: network.add_loop(),
        lambda trt, network, x: network.add_einsum([x], "ab->a"),
        lambda trt, network, x: network.add_gather_v2(x, x, trt.GatherMode.ND),
        lambda trt, network, x: network.add_input("dynamic", trt.float32, (-1, 3)),
    ],
)
def test_what_needs_explicit_batch_gives_none_and_a_reason(written_for, capfd, add):
    trt = written_for(8)
    _, network, _ = start(trt, flags=0)
    assert add(trt, network, network.add_input("x", trt.float32, (2, 3))) is None
    assert "EXPLICIT_BATCH" in capfd.readouterr().err


@pytest.mark.real_builder
def test_what_cannot_be_shifted_raises(written_for):
    trt = written_for(8)
    _, network, _ = start(trt, flags=0)
    x = network.add_input("x", trt.float32, (2, 3))
    with pytest.raises(BuildError, match="needs explicit batch"):
        network.add_shuffle(x).set_input(1, x)
    with pytest.raises(BuildError, match="cannot share the input 'x'"):
        x.broadcast_across_batch = True


@pytest.mark.real_builder
def test_repeating_a_constant_output_is_undone_after_the_build(written_for):
    builder, network, config, _, _ = define(written_for(8), ["constant_output"])
    for _ in range(2):
        assert builder.build_serialized_network(network, config) is not None
        assert (network.num_layers, network.num_outputs) == (3, 2)
        assert network.get_output(1) is network[-1].get_output(0)
        assert network.get_output(1).name == "constant_output"


@pytest.mark.real_builder
def test_a_batch_size_below_one_is_refused(written_for, capfd):
    builder, network, config, _, _ = define(written_for(8), ["flatten"])
    builder.max_batch_size = 0
    assert builder.build_serialized_network(network, config) is None
    assert "max_batch_size is 0" in capfd.readouterr().err
