from tests.port.support import LOADED, PARSED, port, reports, same_results


def test_engine_maximum_is_one():
    code = """
        size = trt.volume((2, 3)) * engine.max_batch_size
        result = size, (1 + 2) * engine.max_batch_size * 2, engine.max_batch_size.real
    """
    assert "size = trt.volume((2, 3))\n" in port(code, LOADED)
    assert same_results(code, LOADED) == (6, 6, 1)


def test_builder_setting_goes_but_not_its_side_effects():
    code = """
        sizes = [4, 8]
        if sizes:
            builder.max_batch_size = 128
        builder.max_batch_size = sizes.pop()
        result = sizes, tuple(network.get_input(0).shape)
    """
    assert same_results(code, PARSED) == ([4], (2, 3))


def test_value_that_is_read_back_needs_the_shim():
    code = """
        builder.max_batch_size = 8
        result = builder.max_batch_size
    """
    assert reports(code, PARSED) == [("Builder.max_batch_size", "shim")] * 2
    assert same_results(code, PARSED, shim=True) == 8
