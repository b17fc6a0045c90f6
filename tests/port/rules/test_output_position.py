import pytest

from tests.port.support import IMPORTS, LOADED, assert_left_alone, port, reports, run_on, snippet


@pytest.mark.parametrize(
    "code",
    [
        "shape = engine.get_binding_shape(2)",
        "context.execute_v2([image, boxes, scores])",
        "context.execute_v2(bindings)\nscores = self.outputs[1]",
        "context.execute_v2(bindings)\nboxes, scores = [out.host for out in outputs]",
    ],
)
def test_positions_are_reported(code):
    assert ("output-position", "review") in reports(code, LOADED)


def test_one_input_and_one_output_cannot_swap():
    assert_left_alone("context.execute_v2([x, y])\nprint(outputs[0])", LOADED)


def test_port_says_so_when_the_answer_really_changes():
    code = """
        engine = trt.Runtime(logger).deserialize_cuda_engine(make_plan(models.subtract(), ()))
        result = engine.get_binding_name(2)
    """
    assert run_on("8.5", snippet(code, IMPORTS)) == "difference"
    assert run_on("10.16", port(code, IMPORTS)) == "positive"
    assert "# TODO(trtcompat) TRT203" in port(code, IMPORTS)


@pytest.mark.parametrize(
    ("returned", "is_reported"), [("[o.host for o in found]", True), ("found, seconds", False)]
)
def test_unpacking_what_the_scripts_own_runner_returns(returned, is_reported):
    code = f"def run():\n    context.execute_async_v2(b, s)\n    return {returned}\nx, y = run()"
    assert (("output-position", "review") in reports(code, LOADED)) == is_reported


@pytest.mark.parametrize(("index", "is_reported"), [(1, False), (2, True)])
def test_index_of_the_only_output_is_safe(index, is_reported):
    code = f"context.get_binding_shape({index})\ncontext.execute_async_v2([int(x), int(y)], s)"
    assert (("output-position", "review") in reports(code, LOADED)) == is_reported


BY_NAME = """
    table = {}
    for name in engine:
        table[name] = allocate(engine.get_binding_shape(name))
    context.execute_v2(list(table.values()))
"""


@pytest.mark.parametrize(
    "use",
    [
        "x, boxes, scores = table.values()",
        "result = list(table.values())[1:]",
        "result = tuple(buffer.get() for buffer in table.values())",
        "result = [buffer for name, buffer in table.items() if name != 'x']",
        "other = {name: 1 for name in engine}; x, boxes, scores = other",
        "x, boxes, scores = engine",
        "names = list(engine); scores = table[names[2]]",
        "for name in engine: results += [table[name]]",
        "def results():\n    for name in engine: yield table[name]",
    ],
)
def test_engines_order_shows_through(use):
    assert ("output-position", "review") in reports(snippet(BY_NAME) + use, LOADED)


@pytest.mark.parametrize(
    "use",
    [
        "result = table['y']",
        "result = [table[name] for name in sorted(table)]",
        "[copy(buffer) for buffer in table.values()]",
    ],
)
def test_table_that_is_read_by_name(use):
    assert ("output-position", "review") not in reports(snippet(BY_NAME) + use, LOADED)
