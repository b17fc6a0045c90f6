import pytest

from tests.port.support import IMPORTS, LOADED, assert_left_alone, port, reports, run_on, snippet

RUNS = LOADED + "context.execute_v2(bindings)\n"


@pytest.mark.parametrize(
    "code",
    [
        "dtype = trt.nptype(trt.int32)\nhost = cuda.pagelocked_empty(size, dtype=dtype)",
        "ids = tokens.astype(np.int32)\ncuda.memcpy_htod(device, ids)",
        "address = torch.empty(shape, dtype=torch.int32).data_ptr()",
        "given = []\ngiven.append(ids.int())\naddresses = [t.data_ptr() for t in given]",
        "def run(ids):\n    feed(ids.to(torch.int32))\n    context.execute_v2(addresses)",
        "types = {trt.float32: np.float32, trt.int32: np.int32}",
    ],
)
def test_int32_is_reported(code):
    assert reports(code, RUNS) == [("int32-io", "review")]


def test_int32_that_never_meets_a_tensor_is_left_alone():
    assert_left_alone("boxes = output.astype(np.int32)", RUNS)
    assert_left_alone("cuda.memcpy_htod(device, pixels.astype(np.int32).astype('f4'))", RUNS)
    assert_left_alone("types = {trt.int32: np.int32, trt.int64: np.int64}", RUNS)


def test_port_says_so_when_the_buffer_really_is_too_small():
    code = """
        engine = trt.Runtime(logger).deserialize_cuda_engine(make_plan(models.lookup(), ()))
        ids = cuda.pagelocked_empty(3, np.int32)
        result = ids.dtype == trt.nptype(engine.get_binding_dtype(0))
    """
    assert run_on("8.6", snippet(code, IMPORTS))
    assert not run_on("10.16", port(code, IMPORTS))
    assert "# TODO(trtcompat) TRT204: A buffer is int32" in port(code, IMPORTS)


def test_shape_layer_asks_for_a_version_that_nothing_shows():
    code = "network.add_shape(x)"
    assert reports(code, IMPORTS) == [("int32-io", "review")]
    assert reports(code, IMPORTS, written_for="8") == [("int32-io", "port")]
    assert_left_alone(code, IMPORTS, written_for="10")


@pytest.mark.parametrize(
    "other",
    [
        "def read(): return np.frombuffer(host, dtype=np.int32)",
        "def read(): return cuda.from_device(y, (3,), np.uint32)",
        "def pin(ids): return cuda.register_host_memory(ids.astype(np.int32))",
        "y = gpuarray.empty(3, np.int32)",
    ],
)
def test_int32_memory_away_from_the_run(other):
    code = f"{other}\ndef run(): context.execute_async_v2([int(x), y.ptr], 0)\n"
    assert ("int32-io", "review") in reports(code, LOADED)
