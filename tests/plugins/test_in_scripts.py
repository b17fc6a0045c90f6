"""Stock plugins as a script sees them through the shim."""

import gc

import numpy as np
import pytest

from tests.plugins import calling
from tests.plugins.cases import Case, batched, crowd, noise
from tests.shim.building.old_style import run, start
from trtcompat.errors import TrtCompatError

pytestmark = pytest.mark.versions("11.4")
SMALL = batched(crowd(2, 20), topK=10, keepTopK=5)
CLIP = Case("Clip_TRT", [noise(1, 3)], {"clipMin": -0.5, "clipMax": 0.75})


@pytest.fixture
def trt8(without_plugins, trt8):
    return trt8


@pytest.mark.slow
def test_a_parsed_detector_binds_its_outputs_in_the_plugins_order(trt8, tmp_path):
    model = calling.as_onnx(SMALL)
    model.graph.output.reverse()
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    builder, network, config = start(trt8)
    parser = trt8.OnnxParser(network, builder.logger)
    assert parser.parse_from_file(str(tmp_path / "model.onnx"))
    config.set_flag(trt8.BuilderFlag.FP16)
    engine = builder.build_engine(network, config)
    assert list(engine) == ["in0", "in1", "out0", "out1", "out2", "out3"]
    outputs = run(engine, calling.feed(SMALL))
    for index, expected in enumerate(calling.through_onnx(SMALL)):
        np.testing.assert_array_equal(outputs[f"out{index}"], expected)


def test_the_network_lists_one_plugin_layer(trt8):
    builder, network, config = start(trt8)
    x, other = (network.add_input(name, trt8.float32, (1, 3)) for name in ("x", "other"))
    layer = network.add_plugin_v2(inputs=[x], plugin=calling.create_plugin(trt8, CLIP))
    layer.name = "clip"
    layer.set_input(0, other)
    added = network.add_elementwise(layer.get_output(0), x, trt8.ElementWiseOperation.SUM)
    assert [each.type.name for each in network] == ["PLUGIN_V2", "ELEMENTWISE"]
    listed = network.get_layer(0)
    assert isinstance(listed, trt8.IPluginV2Layer)
    assert (listed.name, listed.get_input(0).name) == ("clip", "other")
    assert (listed.plugin.plugin_type, tuple(listed.get_output(0).shape)) == ("Clip_TRT", (1, 3))
    added.get_output(0).name = "y"
    network.mark_output(added.get_output(0))
    feed = {"x": np.float32([[10, 20, 30]]), "other": np.float32([[-2, 0, 2]])}
    assert run(builder.build_engine(network, config), feed)["y"].tolist() == [[9.5, 20, 30.75]]


@pytest.mark.slow
def test_a_plugin_in_an_implicit_batch_network_sees_one_item(trt8):
    builder, network, config = start(trt8, flags=0)
    builder.max_batch_size = 3
    case, feed = SMALL._replace(plugin="BatchedNMS_TRT"), calling.feed(SMALL)
    inputs = [network.add_input(name, trt8.float32, a.shape[1:]) for name, a in feed.items()]
    layer = network.add_plugin_v2(inputs, calling.create_plugin(trt8, case))
    assert [tuple(layer.get_output(i).shape) for i in range(4)] == [(), (5, 4), (5,), (5,)]
    layer.get_output(2).name = "scores"
    network.mark_output(layer.get_output(2))
    scores = run(builder.build_engine(network, config), feed, 2)["scores"]
    np.testing.assert_array_equal(scores, calling.through_onnx(SMALL)[2])


def test_a_creator_is_found_in_the_list_and_keeps_temporary_fields(trt8):
    creators = trt8.get_plugin_registry().plugin_creator_list
    (creator,) = (creator for creator in creators if creator.name == "LReLU_TRT")
    assert [(f.name, f.type.name) for f in creator.field_names] == [("negSlope", "FLOAT32")]
    fields = trt8.PluginFieldCollection()
    fields.append(trt8.PluginField("negSlope", np.float32([0.5]), trt8.PluginFieldType.FLOAT32))
    gc.collect()
    overwriting = [np.float32([7]) for _ in range(100)]
    plugin = creator.create_plugin(name="leaky", field_collection=fields)
    assert (plugin.fields, len(overwriting)) == ({"negSlope": 0.5}, 100)


def test_bad_fields_give_none_and_a_reason(trt8, said):
    assert calling.create_plugin(trt8, CLIP._replace(fields={"clipMin": 0.0})) is None
    assert "needs the field 'clipMax'" in said()


@pytest.mark.parametrize(
    ("name", "advice"), [("RPROI_TRT", "is not part of"), ("MadeUp", "standard operators")]
)
def test_advice_about_a_missing_plugin_is_not_to_initialize_them(trt8, said, name, advice):
    assert trt8.get_plugin_registry().get_plugin_creator(name, "1") is None
    builder, network, _ = start(trt8)
    parser = trt8.OnnxParser(network, builder.logger)
    assert not parser.parse(calling.as_onnx(Case(name, [noise(2)])).SerializeToString())
    text = said()
    assert (text.count(advice), "init_libnvinfer_plugins" in text) == (2, False)


def test_a_node_that_cannot_be_replaced_leaves_errors_to_read(trt8, said):
    builder, network, _ = start(trt8)
    parser = trt8.OnnxParser(network, builder.logger)
    assert not parser.parse(calling.as_onnx(SMALL, keepTopK=11).SerializeToString())
    assert parser.num_errors
    assert "Raise topK" in said()


@pytest.mark.real_builder
@pytest.mark.parametrize("method", ["add_plugin_v2", "add_plugin_v3"])
def test_on_rtx_neither_way_to_add_a_plugin_points_to_the_other(written_for, method):
    trt = written_for(10)
    _, network, _ = start(trt, flags=0)
    with pytest.raises(TrtCompatError, match="neither `add_plugin_v2` nor `add_plugin_v3`"):
        getattr(network, method)([network.add_input("x", trt.float32, (1, 3))], None)


@pytest.mark.slow
@pytest.mark.real_builder
@pytest.mark.parametrize("version", [8, 11])
def test_the_real_builder_takes_both_routes(written_for, version):
    trt = written_for(version)
    builder, network, config = start(trt, flags=0 if version > 8 else 1)
    parser = trt.OnnxParser(network, builder.logger)
    assert parser.parse(calling.as_onnx(SMALL).SerializeToString())
    creator = trt.get_plugin_registry().get_creator("SpecialSlice_TRT", "1")
    plugin = creator.create_plugin("slice", trt.PluginFieldCollection([]))
    layer = network.add_plugin_v2([network.get_output(1)], plugin)
    network.mark_output(layer.get_output(0))
    assert builder.build_serialized_network(network, config) is not None
