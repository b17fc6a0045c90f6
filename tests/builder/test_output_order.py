"""TensorRT 8's order of outputs. With --gpu on 8.5, this tests the rule itself."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto as T

import trtcompat
from tests.builder.workbench import Workbench
from tests.support.models import node, onnx_model
from trtcompat.builder import io_record
from trtcompat.builder.output_order import onnx_outputs_in_old_order

DECLARED = ["right", "copy", "index", "shallow", "flat", "deep", "left", "top", "shape"]
OLD_ORDER = ["shallow", "deep", "left", "right", "top", "index", "shape", "copy", "flat"]
MODEL = onnx_model(
    [
        node("Neg", ["x"], ["negated"]),
        node("Relu", ["x"], ["shallow"]),
        node("Tanh", ["negated"], ["deep"]),
        node("Split", ["x"], ["left", "right"], axis=1),
        node("TopK", ["x", "k"], ["top", "index"]),
        node("Shape", ["x"], ["shape"]),
        node("Identity", ["negated"], ["copy"]),
        node("Flatten", ["negated"], ["flat"]),
    ],
    [("x", T.FLOAT, [2, 4])],
    [(name, T.INT64 if name in ("index", "shape") else T.FLOAT, None) for name in DECLARED],
    k=np.int64([2]),
)


@pytest.mark.versions("8.5", "10.16", "11.4")
def test_an_engine_lists_outputs_as_their_layers_were_added(library):
    newer = not library.can.bindings
    plan = Workbench(library, MODEL).build(old_output_order=newer, int32_io=newer)
    with trtcompat.load(plan) as engine:
        assert [output.name for output in engine.outputs] == OLD_ORDER
        outputs = engine.run({"x": np.float32([[1, 4, 3, 2], [8, 5, 6, 7]])})
    assert outputs["index"].dtype == np.int32
    assert outputs["index"].tolist() == [[1, 2], [0, 3]]
    assert outputs["shape"].tolist() == [2, 4]
    assert outputs["right"].tolist() == [[3, 2], [6, 7]]


@pytest.mark.real_builder
def test_the_real_parser_gives_the_same_order(rtx):
    bench = Workbench(rtx, MODEL)
    assert bench.build(old_output_order=True, int32_io=True) is not None
    assert [name for name, _ in bench.built_io[1:]] == OLD_ORDER


def test_the_model_alone_gives_the_same_order():
    assert onnx_outputs_in_old_order(onnx.load_from_string(MODEL)) == OLD_ORDER


@pytest.mark.versions("8.5", "10.16", "11.4")
def test_a_plan_records_the_old_order(library):
    plan = Workbench(library, MODEL).build()
    engine = library.trt.Runtime(library.log.logger).deserialize_cuda_engine(plan)
    record = io_record.read(engine.name, ["x", *DECLARED])
    assert record.old == ("x", *OLD_ORDER)
    assert record.narrowed == ()
