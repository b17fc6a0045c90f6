"""An output's type depends on the order of a script's steps. The answers are real 8.5.3's."""

import numpy as np
import pytest

from tests.shim.building.old_style import noise, parse, perceptron, relative_error, run
from tests.support import models
from tests.support.models import T, node, onnx_model
from trtcompat.backends.library import library_of

pytestmark = pytest.mark.versions("8.5", "11.4")

X = np.array([[1.5, 2.25, 3, 0]], np.float32)
HALF_IO = [("x", T.FLOAT16, [1, 4])], [("y", T.FLOAT16, [1, 4])]
BASE = onnx_model([node("Neg", ["x"], ["z"])], [("x", T.FLOAT, [1, 4])], [("z", T.FLOAT, [1, 4])])


class Script:
    """The steps, on an added identity layer and its output."""

    def __init__(self, trt, flags=1):
        self.trt = trt
        self.builder, self.network, self.config = parse(trt, BASE, flags)
        self.config.set_flag(trt.BuilderFlag.FP16)
        self.x = self.network.get_input(0)
        self.earlier = self.network.add_identity(self.x).get_output(0)
        self.layer = self.network.add_identity(self.x)
        self.other = self.network.add_identity(self.x).get_output(0)

    def follow(self, steps):
        trt, network, y = self.trt, self.network, self.layer.get_output(0)
        actions = {
            "half": lambda: setattr(y, "dtype", trt.float16),
            "int32": lambda: setattr(y, "dtype", trt.int32),
            "convert": lambda: self.layer.set_output_type(0, trt.float16),
            "mark": lambda: network.mark_output(y),
            "unmark": lambda: network.unmark_output(y),
            "mark_other": lambda: network.mark_output(self.other),
            "extend": lambda: network.add_identity(y),
            "rename": lambda: setattr(y, "name", "renamed"),
            "name_layer": lambda: setattr(self.layer, "name", "renamed"),
            "shape": lambda: y.shape,
            "dtype": lambda: y.dtype,
            "unmark_other": lambda: network.unmark_output(self.other),
            "reconnect": lambda: self.layer.set_input(0, self.x),
            "reshape_input": lambda: [setattr(self.x, "shape", (n, 4)) for n in (2, 1)],
            "earlier_shape": lambda: self.earlier.shape,
            "other_shape": lambda: self.other.shape,
            "input_shape": lambda: self.x.shape,
        }
        for step in steps.split():
            actions[step]()
        y.name = "y"


@pytest.mark.parametrize(
    ("steps", "dtype"),
    [
        ("mark", "float32"),
        ("mark half", "float16"),
        ("half mark", "float16"),
        ("int32 mark", "int32"),
        ("half rename mark", "float16"),
        ("half extend mark", "float32"),
        ("half shape mark", "float32"),
        ("half dtype mark", "float32"),
        ("half input_shape mark", "float16"),
        ("half other_shape mark", "float32"),
        ("other_shape half shape mark", "float16"),
        ("half name_layer shape mark", "float32"),
        ("mark half name_layer", "float16"),
        ("shape mark half unmark shape mark", "float32"),
        ("half earlier_shape mark", "float16"),
        ("shape half mark_other unmark_other shape mark", "float32"),
        ("shape half reshape_input shape mark", "float32"),
        ("shape half reconnect shape mark", "float32"),
        ("half mark extend shape", "float16"),
        ("shape half dtype mark", "float16"),
        ("shape half rename dtype mark", "float16"),
        ("shape half name_layer dtype mark", "float16"),
        ("shape half extend shape mark", "float16"),
        ("shape half mark_other shape mark", "float16"),
        ("mark half unmark mark", "float16"),
        ("mark half unmark shape mark", "float32"),
        ("convert mark", "float32"),
        ("mark convert", "float32"),
        ("mark convert dtype", "float32"),
        ("shape convert mark", "float32"),
        ("convert shape mark", "float16"),
        ("shape convert shape mark", "float16"),
        ("convert half mark", "float16"),
        ("half convert mark", "float16"),
        ("convert mark half", "float16"),
    ],
)
def test_the_order_of_the_steps_decides_as_on_tensorrt_8(trt8, steps, dtype):
    script = Script(trt8)
    script.follow(steps)
    y = run(script.builder.build_engine(script.network, script.config), {"x": X})["y"]
    assert (y.dtype, y.tolist()) == (dtype, X.astype(dtype).tolist())


@pytest.mark.versions("10.16", "11.4")
@pytest.mark.usefixtures("without_bindings")
def test_for_tensorrt_10_an_assignment_lasts_but_shows_only_on_an_output(trt, written_for):
    """By the description of setType in the headers of 10.16."""
    trt = written_for(10)
    script = Script(trt, flags=0)
    script.follow("half extend shape")
    assert script.layer.get_output(0).dtype == trt.float32
    script.follow("mark")
    engine = script.builder.build_engine_with_config(script.network, script.config)
    assert script.layer.get_output(0).dtype == engine.get_tensor_dtype("y") == trt.float16


def test_a_parsed_tensor_takes_a_type_before_it_is_marked(trt8):
    builder, network, config = parse(trt8, perceptron())
    hidden, feeds = network[-1].get_input(0), {"x": noise(8, 64)}
    hidden.dtype = trt8.float16
    assert hidden.dtype == trt8.float16
    network.mark_output(hidden)
    arrays = run(builder.build_engine(network, config), feeds)
    assert (arrays["hidden"].dtype, arrays["y"].dtype) == ("float16", "float32")
    assert relative_error(arrays["y"], models.reference(perceptron(), feeds)["y"]) < 5e-3


@pytest.mark.parametrize("inferred", [False, True])
@pytest.mark.parametrize(
    "change", ["input", "output_type", pytest.param("shuffle", marks=pytest.mark.gpu)]
)
def test_of_the_changes_to_a_later_layer_only_rewiring_undoes_an_assignment(trt8, change, inferred):
    script = Script(trt8)
    script.follow("shape half")
    add = script.network.add_shuffle if change == "shuffle" else script.network.add_identity
    later = add(script.x)
    if inferred:
        assert later.get_output(0).shape == X.shape
    if change == "input":
        later.set_input(0, script.network.get_output(0))
    elif change == "output_type":
        later.set_output_type(0, trt8.float16)
    else:
        later.reshape_dims = (4,)
    script.follow("shape mark")
    assert script.layer.get_output(0).dtype == (trt8.float32 if change == "input" else trt8.float16)


@pytest.mark.gpu
def test_neither_half_weights_nor_a_pin_make_a_half_output(trt8):
    network = Script(trt8).network
    pinned = network.add_unary(network.get_input(0), trt8.UnaryOperation.NEG)
    pinned.set_output_type(0, trt8.float16)
    constant = network.add_constant(X.shape, half := X.astype(np.float16))
    for layer in (constant, pinned):
        assert layer.get_output(0).shape == half.shape
        network.mark_output(layer.get_output(0))
        assert layer.get_output(0).dtype == trt8.float32


@pytest.mark.parametrize(("reads", "dtype"), [(False, "float16"), (True, "float32")])
def test_inner_tensors_of_a_half_model_are_float_unless_cast(trt8, reads, dtype):
    nodes = [
        node("Neg", ["x"], ["negated"]),
        node("Cast", ["negated"], ["wide"], to=T.FLOAT),
        node("Cast", ["wide"], ["narrow"], to=T.FLOAT16),
        node("Abs", ["narrow"], ["y"]),
    ]
    builder, network, config = parse(trt8, onnx_model(nodes, *HALF_IO))
    config.set_flag(trt8.BuilderFlag.FP16)
    tensors = {layer.get_output(0).name: layer.get_output(0) for layer in network}
    assert (tensors["negated"].dtype, tensors["narrow"].dtype) == (trt8.float32, trt8.float16)
    network.unmark_output(tensors["y"])
    if reads:
        assert tensors["y"].dtype == trt8.float32
    for name in ("negated", "narrow", "y"):
        network.mark_output(tensors[name])
    arrays = run(builder.build_engine(network, config), {"x": X.astype(np.float16)})
    assert {name: (a.dtype, a.tolist()) for name, a in arrays.items() if name != "x"} == {
        "negated": ("float32", (-X).tolist()),
        "narrow": ("float16", (-X).tolist()),
        "y": (dtype, X.tolist()),
    }


def test_pinning_the_last_layer_of_a_half_model_keeps_its_output_half(trt8):
    nodes = [node("Neg", ["x"], ["negated"]), node("Identity", ["negated"], ["y"])]
    builder, network, config = parse(trt8, onnx_model(nodes, *HALF_IO))
    config.set_flag(trt8.BuilderFlag.FP16)
    for layer in network:
        layer.set_output_type(0, trt8.float32)
    y = run(builder.build_engine(network, config), {"x": X.astype(np.float16)})["y"]
    assert (y.dtype, y.tolist()) == (np.float16, (-X).tolist())


@pytest.mark.versions("8.4", "8.5")
@pytest.mark.parametrize("dtype", ["float16", "int32", "bool"])
def test_a_cast_in_a_script_for_10_gives_the_output_its_type(trt, written_for, dtype):
    if library_of(trt).has("INetworkDefinition.add_cast"):
        pytest.skip("this TensorRT has a cast layer of its own")
    trt = written_for(10)
    builder, network, config = parse(trt, BASE, flags=0)
    config.set_flag(trt.BuilderFlag.FP16)
    cast = network.add_cast(network.get_input(0), getattr(trt, dtype))
    cast.get_output(0).name = "y"
    network.mark_output(cast.get_output(0))
    y = run(builder.build_engine_with_config(network, config), {"x": X})["y"]
    assert (y.dtype, y.tolist()) == (dtype, X.astype(dtype).tolist())
