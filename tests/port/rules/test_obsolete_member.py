from tests.port.support import ANSWER, LOADED, PARSED, READY, port, reports, run_on, same_results


def test_fixed_answers():
    code = "result = engine.has_implicit_batch_dimension, context.all_shape_inputs_specified"
    assert same_results(code, READY, target=11) == (False, True)


def test_context_without_memory():
    code = """
        del context
        context = engine.create_execution_context_without_device_memory()
        scratch = cuda.mem_alloc(engine.device_memory_size + 1)
        context.device_memory = int(scratch)
        context.set_input_shape("x", (2, 3))
        context.execute_v2(bindings)
        result = answer()
    """
    assert same_results(code, READY, target=11) == ANSWER


def test_profile_setter():
    code = "context.active_optimization_profile = 0\nresult = context.active_optimization_profile"
    assert same_results(code, LOADED) == 0


def test_minimum_timing_iterations():
    code = """
        config = builder.create_builder_config()
        config.min_timing_iterations = 2
        result = builder.build_serialized_network(network, config) is not None
    """
    assert same_results(code, PARSED) is True


def test_destroy_and_an_absent_plugin_factory():
    code = """
        other = trt.Runtime(logger).deserialize_cuda_engine(make_plan(), None)
        result = list(other)
        other.destroy()
    """
    assert same_results(code, LOADED, written_for=7) == ["x", "y"]


def test_real_plugin_factory_needs_a_person():
    code = "runtime.deserialize_cuda_engine(plan, factory)"
    assert reports(code) == [("obsolete-member", "person")]


def test_quantize_needs_its_type_on_11():
    code = "network.add_quantize(x, scale)\nnetwork.add_quantize(x, scale, trt.int8)"
    assert ("obsolete-member", "shim") not in reports(code, PARSED)
    assert reports(code, PARSED, target=11).count(("obsolete-member", "port")) == 1


def test_align_corners_becomes_a_coordinate_transformation():
    code = """
        result = []
        for wanted in (True, False):
            layer = network.add_resize(network.get_input(0))
            layer.align_corners = wanted
            result.append(layer.coordinate_transformation.name)
    """
    assert same_results(code, PARSED, written_for=7) == ["ALIGN_CORNERS", "ASYMMETRIC"]


def test_networks_implicit_batch_is_false():
    code = "result = network.has_implicit_batch_dimension"
    assert port(code, PARSED, target=11, written_for="8").endswith("result = False")
    assert same_results(code, PARSED, target=11) is False


def test_fill_gets_its_type_on_11():
    code = "layer = network.add_fill((2,), trt.FillOperation.LINSPACE)\n"
    ported = port(
        code + "result = layer.get_output(0).dtype.name", PARSED, target=11, written_for="8"
    )
    assert "LINSPACE, trt.float32)" in ported
    assert run_on("11.4", ported) == "FLOAT"
    assert port(code, PARSED, written_for="8").endswith(code)
