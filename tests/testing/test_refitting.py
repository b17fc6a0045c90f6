"""Refitting, in the calls that every version has."""

import numpy as np
import pytest

from tests.support import models
from tests.testing.workbench import errors_of, finish, infer, load, parse
from trtcompat.backends.library import library_of

X = np.arange(4, dtype=np.float32).reshape(1, 1, 2, 2)


def number(value):
    return np.array([value], np.float32)


def convolution(trt, *, refit=True):
    """y = 2x + 1, whose kernel is named"""
    builder = trt.Builder(library_of(trt).log.logger)
    network, config = builder.create_network(1), builder.create_builder_config()
    kernel, bias = number(2), number(1)
    x = network.add_input("x", trt.float32, X.shape)
    layer = network.add_convolution_nd(x, 1, (1, 1), kernel, bias)
    layer.name, layer.get_output(0).name = "conv", "y"
    network.mark_output(layer.get_output(0))
    assert network.set_weights_name(kernel, "gain")
    if refit:
        config.set_flag(trt.BuilderFlag.REFIT)
    return load(trt, finish(builder, network, config=config))


def refitter_of(trt, engine):
    return trt.Refitter(engine, library_of(trt).log.logger)


def has_bindings(trt):
    return library_of(trt).can.bindings


def test_only_an_engine_built_for_it_can_be_refitted(trt):
    engine = convolution(trt, refit=False)
    assert not engine.refittable
    with pytest.raises(TypeError, match="nullptr"):
        refitter_of(trt, engine)


def test_new_weights_count_from_the_refit_on_and_are_saved(trt, cuda):
    engine, kernel, bias = convolution(trt), number(3), number(-1)
    refitter = refitter_of(trt, engine)
    assert engine.refittable
    assert set(refitter.get_all_weights()) == {"gain", None if has_bindings(trt) else "conv BIAS"}
    assert refitter.set_named_weights("gain", kernel)
    assert refitter.set_weights("conv", trt.WeightsRole.BIAS, bias)
    assert infer(cuda, engine, x=X)["y"].tolist() == (2 * X + 1).tolist()
    assert refitter.refit_cuda_engine()
    for each in (engine, load(trt, engine.serialize())):
        assert infer(cuda, each, x=X)["y"].tolist() == (3 * X - 1).tolist()


def test_on_tensorrt_8_a_kernel_needs_its_bias(trt):
    engine, kernel = convolution(trt), number(3)
    refitter = refitter_of(trt, engine)
    assert refitter.get_missing() == ([], [])
    assert refitter.set_weights("conv", trt.WeightsRole.KERNEL, kernel)
    assert refitter.get_missing() == (
        (["conv"], [trt.WeightsRole.BIAS]) if has_bindings(trt) else ([], [])
    )
    assert refitter.refit_cuda_engine() != has_bindings(trt)


def test_weights_of_another_name_or_count_are_refused(trt):
    refitter = refitter_of(trt, convolution(trt))
    bias = number(1)
    assert refitter.set_weights("conv", trt.WeightsRole.BIAS, bias)
    for name, weights in (("loss", number(3)), ("gain", np.ones(2, np.float32))):
        with errors_of(trt) as errors:
            taken = refitter.set_named_weights(name, weights)
            assert taken == (name == "gain" and has_bindings(trt))
            assert not (taken and refitter.refit_cuda_engine())
        assert errors


def test_a_parsed_models_weights_go_by_their_initializers(trt, cuda):
    shape = [1, 1, 2, 2]
    model = models.onnx_model(
        [models.node("Conv", ["x", "w"], ["y"], name="conv")],
        [("x", models.T.FLOAT, shape)],
        [("y", models.T.FLOAT, shape)],
        w=number(2).reshape(1, 1, 1, 1),
    )
    builder, network, _parser = parse(trt, model)
    config, kernel = builder.create_builder_config(), number(5)
    config.set_flag(trt.BuilderFlag.REFIT)
    engine = load(trt, finish(builder, network, config=config))
    refitter = refitter_of(trt, engine)
    assert refitter.get_all_weights() == ["w"]
    assert refitter.set_named_weights("w", kernel)
    assert refitter.refit_cuda_engine()
    assert infer(cuda, engine, x=X)["y"].tolist() == (5 * X).tolist()
