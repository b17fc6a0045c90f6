"""A replacement inside a model: types, opsets, neighbours, and what is said when it cannot be."""

import sys

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import trtcompat
from tests.plugins import calling
from tests.plugins.cases import CASES, Case, batched, crowd, efficient, flat, noise
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.stock_plugins import with_standard_nodes
from trtcompat.errors import BuildError, SetupError

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("without_plugins")]
SMALL = batched(crowd(1, 20), topK=10, keepTopK=5)


def run(model, case, **options):
    with trtcompat.build(model.SerializeToString(), **options) as engine:
        return calling.run(engine, case)


def insert_before(model, node, **weights):
    """Feed the plugin's first input through another node."""
    model.graph.node[0].input[0] = node.output[0]
    model.graph.node.insert(0, node)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


@pytest.mark.simulated
@pytest.mark.parametrize("opset", [11, 18])
def test_every_opset_gives_the_same(opset):
    for ours, usual in zip(run(calling.as_onnx(SMALL, opset), SMALL), calling.through_onnx(SMALL)):
        np.testing.assert_array_equal(ours, usual)


def test_a_plugin_inside_a_local_function_is_replaced():
    model = calling.as_onnx(SMALL)
    node = model.graph.node.pop()
    ends = list(node.input), list(node.output)
    model.functions.append(helper.make_function("own", "Head", *ends, [node], model.opset_import))
    model.opset_import.append(helper.make_opsetid("own", 1))
    model.graph.node.append(helper.make_node("Head", *ends, domain="own"))
    for ours, usual in zip(run(model, SMALL), calling.through_onnx(SMALL)):
        np.testing.assert_array_equal(ours, usual)


def test_areas_do_not_overflow_in_fp16():
    boxes = np.float32([[[0, 0, 600, 600], [8, 8, 600, 600], [0, 0, 300, 100]]])
    case = efficient([boxes, np.float32([[[0.9], [0.8], [0.7]]])], max_output_boxes=3)
    product = helper.make_node("MatMul", ["in0", "same"], ["boxes"])
    model = insert_before(calling.as_onnx(case), product, same=np.eye(4, dtype=np.float32))
    count, kept, *_ = run(model, case, precision="fp16")
    assert (count.item(), kept[0, :2].tolist()) == (2, boxes[0, ::2].tolist())


def test_a_model_in_half_gets_halves_back():
    case = efficient([array.astype(np.float16) for array in flat(crowd(1, 20, size=600.0))])
    model = calling.as_onnx(case, types=["int32", "float16", "float16", "int32"])
    insert_before(model, helper.make_node("Relu", ["in0"], ["boxes"]))
    model.graph.node[1].output[1] = "kept"
    model.graph.node.append(helper.make_node("Add", ["kept", "kept"], ["out1"]))
    types = [array.dtype.name for array in run(model, case, precision="fp16")]
    assert types == ["int32", "float16", "float16", "int32"]


@pytest.mark.simulated
def test_classes_that_the_model_declares_as_integers_are_integers():
    model = calling.as_onnx(SMALL, types=["int32", "float32", "float32", "int32"])
    classes = run(model, SMALL)[3]
    assert classes.dtype == np.int32
    assert classes.tolist() == calling.through_onnx(SMALL)[3].tolist()


def test_a_model_without_plugins_is_not_even_decoded(monkeypatch):
    model = OnnxModel(calling.as_onnx(Case("Relu", [noise(2)])).SerializeToString())
    needy = OnnxModel(calling.as_onnx(SMALL).SerializeToString())
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert with_standard_nodes(model, find_tensorrt()) is model
    with pytest.raises(SetupError, match=r"BatchedNMSDynamic_TRT.*trtcompat\[onnx\]"):
        with_standard_nodes(needy, find_tensorrt())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (calling.as_onnx(SMALL, keepTopK=11), r"keepTopK \(11\) exceeds topK"),
        (calling.as_onnx(SMALL, topK="many"), "'topK' .* is 'many'"),
        (calling.as_onnx(SMALL._replace(fields={})), "needs the field 'shareLocation'"),
        (calling.as_onnx(SMALL._replace(inputs=SMALL.inputs[:1])), "cannot take 1 inputs"),
        (calling.as_onnx(SMALL, opset=10), "opset 10. Export it with 11"),
        (calling.as_onnx(SMALL, plugin_version="7"), "only as version 1"),
        (
            calling.as_onnx(Case("RPROI_TRT", [noise(2)])),
            "RPROI_TRT is not part of .* no replacement",
        ),
        (calling.as_onnx(CASES["group norm"], num_groups=8), "another plugin of that name"),
    ],
    ids=range(8),
)
def test_what_cannot_be_built_is_explained(model, message):
    with pytest.raises(BuildError, match=message):
        trtcompat.build(model.SerializeToString())


def test_the_number_of_boxes_can_be_dynamic():
    model = calling.as_onnx(SMALL)
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[1].dim_param = "boxes"
    ranges = {
        n: [(1, k, *a.shape[2:]) for k in (1, 20, 900)] for n, a in calling.feed(SMALL).items()
    }
    with trtcompat.build(model.SerializeToString(), profiles=ranges) as engine:
        assert [spec.shape for spec in engine.outputs] == [(1, 1), (1, 5, 4), (1, 5), (1, 5)]
        for count, found in ((1, 3), (800, 5)):
            inputs = crowd(1, count)
            assert calling.run(engine, batched([inputs[0], inputs[1] + 1]))[0].item() == found


@pytest.mark.simulated
def test_an_endless_region_is_not_sampled():
    image, regions, images = CASES["roi"].inputs
    case = CASES["roi, adaptive"]._replace(inputs=[image, regions * np.float32(1e30), images])
    assert not calling.through_onnx(case)[0].any()


@pytest.mark.parametrize(
    ("opset", "attributes"),
    [(11, {"sampling_ratio": 2}), (16, {}), (16, {"mode": "max", "sampling_ratio": 1})],
)
def test_roi_align_is_built_where_its_plugin_is_missing(monkeypatch, opset, attributes):
    monkeypatch.setattr("trtcompat.builder.stock_plugins.is_registered", lambda *_: False)
    image, regions, images = CASES["roi"].inputs
    case = Case("RoiAlign", [image, regions, images.astype(np.int64)])
    model = calling.as_onnx(case, opset)
    node = helper.make_node("RoiAlign", calling.feed(case), ["out0"], output_width=2, **attributes)
    model.graph.node[0].CopyFrom(node)
    data = model.SerializeToString()
    assert b'"\x08RoiAlign' not in with_standard_nodes(OnnxModel(data), find_tensorrt()).data
    expected = onnxruntime.InferenceSession(data).run(None, calling.feed(case))
    np.testing.assert_allclose(run(model, case), expected, atol=1e-5)
