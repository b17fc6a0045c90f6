from tests.port.support import IMPORTS, LOADED, port, reports, same_results


def test_enums_and_their_members():
    code = """
        from tensorrt import ResizeMode

        result = [
            int(member)
            for member in (ResizeMode.LINEAR, trt.SliceMode.DEFAULT, trt.ProfilingVerbosity.VERBOSE)
        ]
    """
    assert same_results(code, IMPORTS) == [1, 0, 2]


def test_names_that_11_renamed():
    code = "result = engine.device_memory_size >= 0, int(trt.BuilderFlag.WEIGHTLESS) > 0"
    assert same_results(code, LOADED, old="10.16", target=11) == (True, True)


def test_only_tensorrts_layers_have_their_stride_renamed():
    code = """
        def convert(ctx, module):
            layer = ctx.network.add_convolution(x, 8, module.kernel_size, weights)
            layer.stride = module.stride
    """
    assert port(code, IMPORTS).splitlines()[-2:] == [
        "    layer = ctx.network.add_convolution_nd(x, 8, module.kernel_size, weights)",
        "    layer.stride_nd = module.stride",
    ]


def test_accessor_that_the_new_object_lacks_becomes_an_index():
    code = "dims = trt.DimsCHW(1, 2, 3)\nresult = dims.c, dims.w"
    assert same_results(code, IMPORTS, written_for=7) == (1, 3)
    either = "dims = trt.DimsCHW(1, 2, 3) if flat else other\nprint(dims.h)"
    assert reports(either, IMPORTS) == [("trt.DimsCHW", "shim")]


def test_override_is_renamed_with_its_base():
    code = """
        class Pool(trt.IGpuAllocator):
            def free(self, memory): ...
    """
    assert "def deallocate(self, memory)" in port(code, IMPORTS)
