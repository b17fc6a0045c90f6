from tests.port.support import (
    ANSWER,
    IMPORTS,
    PARSED,
    READY,
    assert_left_alone,
    port,
    reports,
    same_results,
)

BUILDER = IMPORTS + "builder = trt.Builder(logger)\n"


def test_old_network_without_flags_keeps_every_call_for_the_shim():
    code = """
        builder.max_batch_size = 4
        network = builder.create_network()
        result = network.has_implicit_batch_dimension
    """
    ported = port(code, BUILDER)
    assert "trtcompat.install(written_for=8)  # for implicit batch\n" in ported
    assert "builder.max_batch_size = 4" in ported
    assert same_results(code, BUILDER, shim=True) is True


def test_network_of_no_known_era_is_for_review():
    assert reports("network = builder.create_network()", BUILDER) == [("implicit-batch", "review")]


def test_new_script_may_pass_no_flags():
    assert_left_alone("trt.OnnxParser(builder.create_network(), logger)", BUILDER)
    assert_left_alone("builder.create_network().add_input('x', trt.int64, (1,))", BUILDER)
    assert_left_alone("builder.create_network(0)", BUILDER)


def test_batch_size_for_an_engine_from_elsewhere_needs_the_shim():
    code = "context.execute(2, bindings)\nresult = answer()"
    assert same_results(code, READY, shim=True) == ANSWER


def test_batch_size_for_an_explicit_engine_of_its_own_is_dropped():
    code = """
        engine = builder.build_engine(network, builder.create_builder_config())
        x, y = cuda.to_device(np.arange(6, dtype="f4")), cuda.mem_alloc(16)
        engine.create_execution_context().execute(128, [int(x), int(y)])
        result = cuda.from_device(y, (4,), "f4").tolist()
    """
    assert same_results(code, PARSED) == ANSWER


def test_flags_that_can_be_zero_are_for_review():
    code = """
        builder.max_batch_size = 4
        flags = 0
        if explicit:
            flags |= 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)
        network = builder.create_network(flags)
    """
    assert ("implicit-batch", "review") in reports(code, BUILDER)
    assert ("implicit-batch", "review") not in reports(
        code.replace("if explicit", "with a"), BUILDER
    )
    parsed = code + "    trt.OnnxParser(network, logger)\n"
    assert ("implicit-batch", "review") not in reports(parsed, BUILDER)


def test_batch_size_is_dropped_beside_a_dynamic_shape():
    code = "context.set_binding_shape(0, (2, 3))\ncontext.execute(2, bindings)\nresult = answer()"
    assert same_results(code, READY) == ANSWER


def test_no_shim_for_a_parser_that_it_lacks():
    assert "install" not in port("trt.CaffeParser()\n", PARSED.partition("parser =")[0], target=11)
