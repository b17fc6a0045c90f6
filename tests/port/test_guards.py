"""Code that already handles several versions, and comments that turn findings off."""

import pytest

from tests.port.support import LOADED, assert_left_alone, port, reports, run_on, snippet

OLD, NEW = "result = engine.num_bindings", "result = engine.num_io_tensors"
COUNT = ("ICudaEngine.num_bindings", "port")


@pytest.mark.parametrize(
    "code",
    [
        f"if hasattr(engine, 'num_bindings'):\n    {OLD}\nelse:\n    {NEW}",
        f"new = hasattr(trt, 'TensorIOMode')\nif new:\n    {NEW}\nelse:\n    {OLD}",
        f"if int(trt.__version__.split('.')[0]) < 10:\n    {OLD}\nelse:\n    {NEW}",
        f"v = [int(p) for p in trt.__version__.split('.')]\n{NEW}\nif v < [9]:\n    {OLD}",
        f"from packaging.version import parse\n{NEW}\n"
        f"if parse(trt.__version__).major < 10:\n    {OLD}",
        f"def is_old():\n    return trt.__version__.startswith('8')\n"
        f"{NEW}\nif is_old():\n    {OLD}",
        f"try:\n    {OLD}\nexcept AttributeError:\n    {NEW}",
        f"try:\n    {NEW}\nexcept Exception:\n    {OLD}",
        f"{OLD} if hasattr(engine, 'num_bindings') else engine.num_io_tensors",
        "result = getattr(engine, 'num_bindings', None) or engine.num_io_tensors",
        """
        class Model:
            def __init__(self):
                self.is_trt10 = not hasattr(engine, "num_bindings")

            def count(self):
                if self.is_trt10:
                    return engine.num_io_tensors
                return self._count_bindings()

            def _count_bindings(self):
                return engine.num_bindings

        result = Model().count()
        """,
    ],
)
def test_code_for_both_versions_is_left_alone_and_works(code):
    assert_left_alone(code, LOADED)
    assert reports(code, LOADED, show_handled=True) == [("ICudaEngine.num_bindings", "handled")]
    assert run_on("10.16", snippet(code, LOADED)) == 2


@pytest.mark.parametrize(
    "code",
    [
        f"DEBUG = False\nif DEBUG:\n    {OLD}",
        f"if int(trt.__version__.split('.')[0]) >= 8:\n    {OLD}",
        f"try:\n    {OLD}\nexcept Exception as error:\n    print(error)",
        f"try:\n    {OLD}\nexcept AttributeError:\n    raise SystemExit",
        f"try:\n    {OLD}\nexcept AttributeError:\n    result = len(engine)",
        f"if trt.__version__[0] < '7':\n    raise SystemExit\n{OLD}",
    ],
)
def test_what_only_looks_like_a_guard(code):
    assert COUNT in reports(code, LOADED)


@pytest.mark.parametrize(
    "code",
    [
        f"if trt.__version__.startswith('8'):\n    {OLD}",
        f"{NEW}\nif int(trt.__version__.split('.')[0]) == 8:\n    context.execute_async_v2(b, s)",
        f"{NEW}\nif hasattr(context, 'set_binding_shape'):\n    context.set_binding_shape(0, s)",
        "try:\n    context.set_binding_shape(0, s)\nexcept AttributeError:\n    pass",
        "result = getattr(engine, 'num_bindings', 0)",
    ],
)
def test_skipped_call_with_nothing_in_its_place_is_for_review(code):
    assert [remedy for _, remedy in reports(code, LOADED)] == ["review"]


def test_skipped_call_whose_neighbour_is_ported_is_handled():
    code = """
        if int(trt.__version__.split(".")[0]) < 7:
            context.execute_async(1, b, s)
        else:
            context.execute_async_v2(b, s)
    """
    assert reports(code, LOADED) == [("IExecutionContext.execute_async_v2", "port")]
    assert_left_alone(port(code, LOADED))


def test_script_that_refuses_the_target_needs_a_person():
    code = f"if int(trt.__version__.split('.')[0]) < 10:\n    {OLD}\nelse:\n    raise SystemExit"
    assert reports(code, LOADED) == [("version-test", "person"), COUNT]


@pytest.mark.parametrize(
    "comment",
    [
        "trtcompat: ignore",
        "trtcompat: ignore[TRT102]",
        "trtcompat: ignore[a, binding-lookup]",
        "noqa: E501, TRT102",
    ],
)
def test_comment_turns_a_line_off(comment):
    assert_left_alone(f"{OLD}  # {comment}", LOADED)
    assert_left_alone(f"print(\n    engine.num_bindings,\n)  # {comment}", LOADED)


@pytest.mark.parametrize(
    "rest",
    ["# trtcompat: ignore[TRT101]", "# noqa", ", '# trtcompat: ignore'", "\n# trtcompat: ignore"],
)
def test_other_comments_do_not(rest):
    assert reports(f"{OLD}  {rest}", LOADED) == [COUNT]


def test_script_with_the_shim_is_still_ported_as_far_as_it_can_be():
    prelude = f"import trtcompat\ntrtcompat.install(written_for=8)\n{LOADED}"
    code = f"{OLD}\nflag = trt.BuilderFlag.FP16\n"
    assert reports(code, prelude, target=11) == [COUNT]
    assert port(code, prelude, target=11) == prelude + code.replace(OLD, NEW)
