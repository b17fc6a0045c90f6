from tests.port.support import assert_left_alone, port, run_on, snippet

CUDART = "from cuda.bindings import runtime as cudart\n"


def test_status_is_taken_out_of_its_tuple():
    code = """
        err, stream = cudart.cudaStreamCreate()
        created = err == cudart.cudaError_t.cudaSuccess
        err = cudart.cudaStreamSynchronize(stream)
        result = created, err == cudart.cudaError_t.cudaSuccess
    """
    assert run_on("10.16", snippet(code, CUDART)) == (True, False)
    assert run_on("10.16", port(code, CUDART)) == (True, True)


def test_unpacked_status_is_left_alone():
    code = """
        (err,) = cudart.cudaDeviceSynchronize()
        assert err == cudart.cudaError_t.cudaSuccess
        assert cudart.cudaDeviceSynchronize()[0] == 0
    """
    assert_left_alone(code, CUDART)
