"""Which objects count as TensorRT's."""

import pytest

from tests.port.support import LOADED, assert_left_alone, port, reports, same_results, snippet

TRT = "import tensorrt as trt\n"
LOAD = "trt.Runtime(logger).deserialize_cuda_engine(plan)"


@pytest.mark.parametrize(
    "code",
    [
        f"a = {LOAD}\nb = c = a\nb.max_batch_size",
        f"with {LOAD} as a:\n    a.max_batch_size",
        f"a, b = 1, {LOAD}\nb.max_batch_size",
        f"if (a := {LOAD}):\n    a.max_batch_size",
        f"def load():\n    return 1, {LOAD}\n_, a = load()\na.max_batch_size",
        f"def size(a):\n    return a.max_batch_size\nsize(a={LOAD})",
        f"a = None\ndef load():\n    global a\n    a = {LOAD}\ndef size():\n    a.max_batch_size",
        f"all = [{LOAD} for plan in plans]\nall[0].max_batch_size",
        f"a = stack.enter_context({LOAD})\na.max_batch_size",
        "def size(a: trt.ICudaEngine):\n    a.max_batch_size",
        "def size(a: 'Optional[trt.ICudaEngine]'):\n    a.max_batch_size",
        "def size(a):\n    a.create_execution_context()\n    a.max_batch_size",
        "def size(c):\n    c.execute_v2(b)\n    c.engine.max_batch_size",
        f"""
        class Base:
            def __init__(self):
                self.model = {LOAD}

        class Derived(Base):
            @property
            def inner(self):
                return self.model

            def size(this):
                return this.inner.max_batch_size
        """,
        f"""
        class Holder:
            def __init__(self, model):
                self.model = model

        holder = Holder({LOAD})
        holder.model.max_batch_size
        """,
    ],
)
def test_engine_is_followed(code):
    assert reports(code, TRT) == [("ICudaEngine.max_batch_size", "port")]


@pytest.mark.parametrize(
    "imports",
    [
        "import tensorrt as nv",
        "import tensorrt_rtx as nv",
        "from tensorrt import tensorrt as nv",
        "nv = importlib.import_module('tensorrt')",
        "try:\n    import tensorrt as nv\nexcept ImportError:\n    nv = None",
    ],
)
def test_module_is_followed(imports):
    assert reports(f"{imports}\nnv.ResizeMode") == [("trt.ResizeMode", "port")]


def test_star_import_is_followed():
    assert reports("from tensorrt import *\nUffParser()") == [("trt.UffParser", "person")]


@pytest.mark.parametrize(
    "code",
    [
        "args.max_batch_size, config.max_workspace_size, self.max_batch_size",
        "cursor.execute(query, bindings), ctx.destroy()",
        "if hasattr(pattern, 'flags'):\n    raise TypeError",
        "session.execute(query, bindings=bindings)",
        "import sqlalchemy\nengine = sqlalchemy.Engine()\nengine.max_batch_size",
        "conv = torch.nn.Conv2d(1, 1, 1)\nconv.stride = conv.padding",
        "profile.set_shape_input('x', a, b, c), trt.Logger.VERBOSE",
        "def size(engine: LlmEngine):\n    return engine.max_batch_size",
        f"a = {LOAD}\na = load_settings()\na.max_batch_size",
        f"a = {LOAD}\ndef size(a):\n    return a.max_batch_size",
        f"if x:\n    model = {LOAD}\nelse:\n    model = load()\n    len(model)",
        """
        class Wrapper:
            max_batch_size = 8

            def get_binding_shape(self, index): ...

            def shape(self):
                return self.get_binding_shape(0)

        engine = Wrapper()
        engine.get_binding_shape(0), engine.max_batch_size
        """,
    ],
)
def test_namesakes_are_left_alone(code):
    assert_left_alone(code, TRT)


def test_variable_name_alone_is_reported_but_never_rewritten():
    code = "def size(engine):\n    return engine.max_batch_size\n"
    assert reports(code, TRT) == [("ICudaEngine.max_batch_size", "person")]
    assert port(code, TRT) == TRT + code
    assert_left_alone(code, "import torch.cuda\n")


def test_object_that_is_only_sometimes_an_engine_is_not_rewritten():
    code = f"class Fake: ...\nengine = Fake() if testing else {LOAD}\nengine.max_batch_size\n"
    assert reports(code, TRT) == [("ICudaEngine.max_batch_size", "shim")]


def test_module_that_never_imports_tensorrt_imports_it_only_where_needed():
    code = """
        def inputs(engine):
            '''Names.'''
            return [n for n in engine if engine.binding_is_input(n)]
    """
    assert port(code) == snippet("""
        def inputs(engine):
            '''Names.'''
            import tensorrt as trt
            return [n for n in engine if engine.get_tensor_mode(n) == trt.TensorIOMode.INPUT]
    """)


@pytest.mark.parametrize(
    "code",
    [
        "state = {'a': engine, 'b': 5}\nresult = state['a'].max_batch_size",
        "by_id = {}\nby_id[len('k')] = engine\nresult = by_id[1].max_batch_size",
        "loaded = []\nloaded.append(engine)\nresult = loaded[0].max_batch_size",
        "def position(engine, key):\n    return engine[key]\nresult = position(engine, 'y')",
    ],
)
def test_engine_is_followed_through_containers(code):
    assert same_results(code, LOADED) == 1


def test_other_entries_of_a_dict_are_left_alone():
    assert_left_alone("state = {'a': engine, 'b': args}\nstate['b'].max_batch_size", LOADED)


def test_wrapper_that_forwards_to_the_engine_gets_the_shim():
    code = """
        class Wrapper:
            def __getattr__(self, name):
                return getattr(engine, name)

        wrapped = Wrapper()
        result = wrapped.get_binding_name(1)
    """
    assert same_results(code, LOADED, shim=True) == "y"


def test_file_that_only_counts_an_engines_bindings():
    code = "def count(engine):\n    return engine.num_bindings\n"
    assert reports(code) == [("ICudaEngine.num_bindings", "port")]
    assert_left_alone(code.replace("engine", "layout"))
