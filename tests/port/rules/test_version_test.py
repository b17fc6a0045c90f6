import pytest

from tests.port.support import IMPORTS, assert_left_alone, port, reports, same_results

TRT = "import tensorrt as trt\n"


@pytest.mark.parametrize(
    "test",
    [
        "trt.__version__[0] >= '7'",
        "int(trt.__version__[0]) > 7",
        "trt.__version__[:1] > '6'",
        "trt.__version__ >= '7.0'",
        "trt.__version__ > '8.5'",
        "'8.0.0' <= trt.__version__",
        "not trt.__version__ < '8.0'",
        "'7' <= trt.__version__.split('.')[0]",
        "not version < '8'",
    ],
)
@pytest.mark.parametrize("target", [10, 11])
def test_new_versions_take_the_new_branch(test, target):
    assert same_results(f"version = trt.__version__\nresult = {test}", TRT, target=target) is True


def test_quotes_suit_an_f_string():
    code = 'result = f"{int(trt.__version__[0]) > 7}"'
    assert same_results(code, TRT) == "True"


def test_correct_tests_are_left_alone():
    code = """
        a = int(trt.__version__.split(".")[0]) >= 8
        b = Version(trt.__version__) >= Version("8.5")
        c = trt.__version__.startswith("8.") or trt.__version__ == "8.6.1"
        d = torch.__version__[0] < "2"
    """
    assert_left_alone(code, TRT)


def test_branch_for_older_versions_is_not_rewritten():
    code = """
        if trt.__version__[0] < "7":
            engine = builder.build_cuda_engine(network)
    """
    assert reports(code, TRT)[-1] == ("Builder.build_cuda_engine", "port")
    assert port(code, TRT).endswith("< 7:\n    engine = builder.build_cuda_engine(network)\n")


@pytest.mark.parametrize(
    ("test", "remedy"),
    [
        ("trt.__version__.split('.') >= ['7', '1']", "person"),
        ("tuple(trt.__version__.split('.')[:2]) > ('7', '0')", "person"),
        ("int(trt.__version__.replace('.', '')[:2]) > 70", "review"),
    ],
)
def test_other_misreadings_are_reported(test, remedy):
    assert reports(f"recent = {test}", IMPORTS) == [("version-test", remedy)]
