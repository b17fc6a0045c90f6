"""Objects, flags and versions that come from another file."""

import pytest

from tests.port.projects import BUILDER
from tests.support import models

TRT = "import tensorrt as trt\n"
LOADS = (
    TRT + "def load(plan):\n    return trt.Runtime(trt.Logger()).deserialize_cuda_engine(plan)\n"
)
MODEL = LOADS + "class Model:\n    def __init__(self):\n        self.inner = load(b'')\n"
USE = [("main.py", "TRT104", "port")]


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": LOADS, "main.py": "from a import load\nload(p).max_batch_size"},
        {"a.py": LOADS, "main.py": "from a import *\nload(p).max_batch_size"},
        {"a.py": LOADS, "b.py": "from a import *", "main.py": "import b\nb.load(p).max_batch_size"},
        {"p/a.py": LOADS, "main.py": "import p.a\np.a.load(x).max_batch_size"},
        {"p/a.py": LOADS, "main.py": "from p import a as b\nb.load(x).max_batch_size"},
        {
            "src/p/__init__.py": "from .a import load as read",
            "src/p/a.py": LOADS,
            "main.py": "import p\np.read(x).max_batch_size",
        },
        {"a.py": MODEL, "main.py": "import a\nm = a.Model()\nm.inner.max_batch_size"},
        {"a.py": MODEL, "main.py": "import a\ndef f(m: a.Model):\n    m.inner.max_batch_size"},
        {
            "a.py": MODEL,
            "b.py": "from a import Model\nclass Middle(Model): pass",
            "main.py": "import b\nclass M(b.Middle):\n def f(self): self.inner.max_batch_size",
        },
        {
            "a.py": LOADS + "import main\nmain.first(load(b''))",
            "main.py": "def first(e): second(thing=e)\ndef second(thing): thing.max_batch_size",
        },
        {
            "a.py": LOADS + "import b\nb.Holder(load(b''))",
            "b.py": "import main\nclass Holder:\n def __init__(self, e): main.size(e)",
            "main.py": "def size(thing): return thing.max_batch_size",
        },
    ],
)
def test_engine_is_followed(project, files):
    assert project(files).findings("--target 10 .") == USE


def test_named_file_is_read_with_its_project_and_alone_is_written(project):
    files = {"a.py": LOADS + "load(b'').max_batch_size\n", "tools/main.py": "import a\n"}
    files["tools/main.py"] += "a.load(p).max_batch_size\n"
    made = project(files)
    assert made.port("tools/main.py") == 0
    assert made.code == {**files, "tools/main.py": "import a\n1\n"}


def test_cycle_of_imports_ends(project):
    files = {"a.py": TRT + "from b import *\nfrom b import x", "b.py": "from a import *\nx.stride"}
    assert project(files).findings() == []


def test_long_chain_of_imports_is_no_error(project):
    files = {f"m{n}.py": f"from m{n + 1} import load\nload().stride" for n in range(80)}
    assert project({**files, "m80.py": LOADS}).port() == 0


def test_tensorrt_through_a_star_import(project):
    main = "from build import *\nresult = build().binding_is_input(0), int(trt.ResizeMode.LINEAR)\n"
    made = project({"build.py": BUILDER, "model.onnx": models.linear(2), "main.py": main})
    assert made.keeps_result() == (True, 1)
    assert "import tensorrt" not in made["main.py"]


def test_all_of_tensorrt_through_a_star_import(project):
    made = project(
        {"a.py": "from tensorrt import *", "b.py": "from a import *\nResizeMode.LINEAR\n"}
    )
    made.port()
    assert made["b.py"].endswith("\nInterpolationMode.LINEAR\n")


WRAPPER = """
    class Engine:
        def __init__(self, real):
            self.num_bindings = real.num_io_tensors
        def get_binding_dtype(self, index): ...
"""
COUNTS = "def count(engine):\n    return engine.num_bindings, engine.get_binding_dtype(0)\n"


@pytest.mark.parametrize(
    ("calls", "remedies"),
    [
        ("use.count(wrap.Engine(real))", set()),
        ("use.count(wrap.Engine(real)); use.count(real)", {"shim"}),
        ("use.count(real)", {"port"}),
        ("apply(use.count, wrap.Engine(real))", {"person"}),
    ],
)
def test_own_wrapper_is_never_rewritten(project, calls, remedies):
    main = f"import a, use, wrap\nreal = a.load(plan)\n{calls}"
    made = project({"a.py": LOADS, "wrap.py": WRAPPER, "use.py": COUNTS, "main.py": main})
    assert {remedy for _, _, remedy in made.findings("--target 10 .")} == remedies


def test_own_class_without_the_name_is_no_reason_to_leave_it(project):
    main = "import a\nclass Net: ...\nmodel = a.load(p) if fast else Net()\nmodel.num_bindings"
    assert project({"a.py": LOADS, "main.py": main}).findings() == [("main.py", "TRT102", "port")]


COMPAT = """
    try:
        import tensorrt as trt
        VERSION = trt.__version__
    except ImportError:
        VERSION = None
    MAJOR, MINOR = map(int, VERSION.split(".")[:2])
    IS_NEW = MAJOR >= 10
    DEBUG = True
    def at_least(major, minor=0):
        return (MAJOR, MINOR) >= (major, minor)
    def is_after(text):
        return VERSION > text
    def has_names():
        if MAJOR != 8:
            return MAJOR > 8
        return MINOR >= 5
"""


@pytest.mark.parametrize(
    ("test", "is_guard"),
    [("IS_NEW", True), ("at_least(8, 5)", True), ("at_least(99)", False), ("DEBUG", False)],
)
def test_shared_version_flag(project, test, is_guard):
    main = f"from compat import *\nn = e.num_io_tensors if {test} else e.num_bindings"
    assert (project({"compat.py": COMPAT, "main.py": main}).findings() == []) == is_guard


@pytest.mark.parametrize(("also", "is_left"), [("", True), ("import deep", False)])
def test_module_that_only_old_versions_import(project, also, is_left):
    main = f"import compat\nif compat.IS_NEW:\n    import new\nelse:\n    import old\n{also}"
    files = {"compat.py": COMPAT, "main.py": main, "old.py": "import deep", "deep.py": COUNTS}
    assert (project(files).findings() == []) == is_left


@pytest.mark.parametrize(
    ("test", "remedies"),
    [
        ("VERSION >= '7.0'", ["port"]),
        ("MAJOR >= 8 and MINOR >= 5", ["port"]),
        ("not (MAJOR < 8 or MINOR < 5)", ["port"]),
        ("MINOR >= 5", ["person"]),
        ("is_after('7.0')", ["person"]),
        ("has_names()", []),
        ("MAJOR > 8 or (MAJOR == 8 and MINOR >= 5)", []),
        ("(MINOR >= 5 if MAJOR == 8 else True)", []),
    ],
)
def test_version_test_in_a_file_without_tensorrt(project, test, remedies):
    made = project({"compat.py": COMPAT, "main.py": f"from compat import *\nresult = {test}\n"})
    assert [remedy for _, _, remedy in made.findings()] == remedies
    if remedies != ["person"]:
        assert made.keeps_result(".", new="11.4") is True


@pytest.mark.parametrize(
    ("code", "is_found"),
    [
        ("getattr(trt.BuilderFlag, args.precision.upper())", True),
        ("trt.BuilderFlag.__members__[name]", True),
        ("for name in ('fp16', 'tf32'): getattr(trt.BuilderFlag, name.upper())", True),
        ("for name in ('REFIT', 'TF32'): getattr(trt.BuilderFlag, name)", False),
        ("getattr(trt.Builder(log), f'platform_has_fast_{kind}')", True),
        ("getattr(trt, dtype), getattr(trt.Logger, level)", False),
    ],
)
def test_name_built_for_getattr(project, code, is_found):
    assert bool(project({"main.py": TRT + code}).findings()) == is_found
