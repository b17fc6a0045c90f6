import pytest

from tests.port.support import ANSWER, READY, assert_left_alone, notes, port, reports, same_results


def test_execute_v2_is_left_alone():
    assert_left_alone("context.execute_v2(bindings)", READY)


@pytest.mark.parametrize(
    "statement",
    [
        "context.execute_async_v2(bindings, stream.handle)",
        "context.execute_async_v2(stream_handle=stream.handle, bindings=[int(x), int(y)])",
        "context.execute_async(bindings=bindings, stream_handle=stream.handle)",
        "context.execute_async(1, bindings, stream.handle, None)",
        "context.execute(1, bindings)",
        "context.execute(bindings=bindings)",
        "assert context.execute_async_v2(bindings, stream.handle)",
        "if bindings: context.execute_async_v2(bindings, stream.handle)",
        "context.execute_async_v2(bindings, stream.handle); pass",
        "[context.execute_async_v2(bindings, stream.handle) for _ in range(2)]",
        "context.execute_async_v2(*[bindings], **{'stream_handle': stream.handle})",
        "launch = context.execute_async_v2; launch(bindings, stream_handle=stream.handle)",
    ],
)
def test_every_spelling_runs(statement):
    assert same_results(f"{statement}\nresult = answer()", READY) == ANSWER


def test_statement_becomes_a_plain_loop():
    code = """
        def infer(context, bindings, stream):
            context.execute_async_v2(bindings=bindings, stream_handle=stream.handle)  # go
    """
    assert port(code).splitlines()[1:] == [
        "    for name, address in zip(context.engine, bindings):",
        "        context.set_tensor_address(name, address)",
        "    context.execute_async_v3(stream_handle=stream.handle)  # go",
    ]


def test_addresses_are_set_on_every_call_and_no_variable_is_overwritten():
    code = """
        name, address, spare = "mine", "too", cuda.mem_alloc(16)
        for output in (spare, y):
            context.execute_async_v2([int(x), int(output)], stream.handle)
        result = answer(), name, address
    """
    assert same_results(code, READY) == (ANSWER, "mine", "too")


def test_batch_size_is_never_dropped_in_silence():
    code = """
        def infer(batch_size=1):
            context.execute(batch_size, bindings)
    """
    assert "batch size is no longer passed" in notes(code, READY)[0]


def test_shape_input_keeps_the_whole_file_on_the_shim():
    code = """
        context.set_shape_input(0, [2, 3])
        context.execute_async_v2(bindings, stream.handle)
    """
    assert {remedy for _, remedy in reports(code, READY)} == {"shim"}


def test_local_variable_named_zip():
    code = """
        def run(zip):
            context.execute_async_v2(bindings, stream.handle)

        run("photos.zip")
        result = answer()
    """
    assert same_results(code, READY) == ANSWER
