from tests.port.support import PARSED, same_results


def test_result_is_an_engine():
    code = """
        with builder.build_engine(network, config=builder.create_builder_config()) as engine:
            result = isinstance(engine, trt.ICudaEngine), list(engine)
    """
    assert same_results(code, PARSED) == (True, ["x", "y"])


def test_failed_build_is_still_none():
    code = """
        network.get_input(0).shape = (-1, 3)
        result = builder.build_engine(network, builder.create_builder_config())
    """
    assert same_results(code, PARSED) is None


def test_helper_does_not_take_a_name_that_the_script_uses():
    code = """
        def _build_engine():
            return [builder.build_engine(network, builder.create_builder_config())][0]

        result = list(_build_engine())
    """
    assert same_results(code, PARSED) == ["x", "y"]
