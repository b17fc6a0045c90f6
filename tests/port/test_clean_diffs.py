"""What a maintainer would not merge is not written, and the patch is one that git takes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.port.projects import command
from tests.port.support import LOADED, port, snippet

EXPLICIT = "1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)"
PRELUDE = LOADED + "builder = trt.Builder(logger)\n"
OLD = "import tensorrt as trt  # é\ndef f(engine):\n    return engine.get_binding_index('x')"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"flags = ({EXPLICIT})\n", "flags = 0\n"),
        (f"flags |= {EXPLICIT}\nflags = flags | {EXPLICIT}\n", ""),
        (
            f"EXPLICIT_BATCH = {EXPLICIT}\nbuilder.create_network(EXPLICIT_BATCH)\n",
            "builder.create_network(0)\n",
        ),
        (f"f = [{EXPLICIT}]\nbuilder.create_network(*f)\n", "builder.create_network(0)\n"),
        (f"builder.create_network(\n    {EXPLICIT}\n)\n", "builder.create_network(0)\n"),
        (
            f"f = {EXPLICIT}\nbuilder.create_network(f)\nprint(f)\n",
            "f = 0\nbuilder.create_network(f)\nprint(f)\n",
        ),
        (f"flags = {EXPLICIT} | {EXPLICIT} | {EXPLICIT}\n", "flags = 0\n"),
        ("size = size * engine.max_batch_size\nsize *= engine.max_batch_size\n", ""),
        (
            "mine = mine\nif False:\n    engine.num_bindings\n",
            "mine = mine\nif False:\n    engine.num_io_tensors\n",
        ),
        ("unused = int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)\n", ""),
        ("f([x] * engine.max_batch_size)\n", "f([x])\n"),
        ("f(engine.max_workspace_size)\n", "f(engine.device_memory_size_v2)\n"),
        (
            "def f(i):\n    g(engine.get_binding_name(i), engine.get_location(i))\n",
            "def f(i):\n    g(engine.get_tensor_name(i), "
            "engine.get_tensor_location(engine.get_tensor_name(i)))\n",
        ),
        ("if fast:\n    engine.destroy()\n", ""),
        ("if f():\n    engine.destroy()\n", "if f():\n    pass\n"),
        ("if fast:\n    a()\nelse:\n    engine.destroy()\n", "if fast:\n    a()\n"),
        (
            "if new:  # why\n    context.execute_v2(b)\nelse:\n    context.execute(1, b)\n",
            "# why\ncontext.execute_v2(b)\n",
        ),
        (
            "if engine.has_implicit_batch_dimension:\n    a()\nelif x:\n    b()\nelse:\n    c()\n",
            "if x:\n    b()\nelse:\n    c()\n",
        ),
        ("half = half and builder.platform_has_fast_fp16 and x\n", "half = half and x\n"),
        ("if half and not builder.platform_has_fast_fp16:\n    warn()\n", ""),
        ("assert builder.platform_has_fast_int8 == True, 'slow'\n", ""),
        (
            "i = engine.get_binding_index(name)\nshape = engine.get_binding_shape(i)\n",
            "shape = engine.get_tensor_shape(name)\n",
        ),
        (
            "for b in engine:\n    i = engine.get_binding_index(str(b))\n"
            "    g(engine.get_binding_name(i), engine.get_binding_shape(i))\n",
            "for b in engine:\n    g(b, engine.get_tensor_shape(b))\n",
        ),
        (
            "for b in engine:\n    i = engine.get_binding_index(b)\n"
            "    b = engine.get_binding_name(i)\n    g(b)\n",
            "for b in engine:\n    g(b)\n",
        ),
        (
            "def f(i):\n    n = engine.get_binding_name(i)\n    g(engine.get_binding_index(n))\n",
            "def f(i):\n    n = engine.get_tensor_name(i)\n    g(i)\n",
        ),
    ],
)
def test_nothing_idle_is_left(old, new):
    assert port(old, PRELUDE, target=11) == PRELUDE + new


def test_mask_that_others_may_import_stays(project):
    common = f"import tensorrt as trt\nEXPLICIT_BATCH = {EXPLICIT}\n"
    common += "def f(b):\n    return b.create_network(EXPLICIT_BATCH)\n"
    made = project({"common.py": common, "main.py": "import common\ncommon.EXPLICIT_BATCH\n"})
    assert made.port() == 0
    assert made["common.py"].startswith("EXPLICIT_BATCH = 0  # no flag is needed from TensorRT 10")


@pytest.mark.parametrize(
    ("main", "left"),
    [
        ("import common", []),
        ("from common import *\nimport tensorrt as trt\ntrt.Logger()", []),
        ("from common import *\ntrt.Logger()", ["import tensorrt"]),
        ("import common\ncommon.trt.Logger()", ["import tensorrt"]),
        ("from common import EXPLICIT_BATCH, trt", ["import tensorrt", "EXPLICIT_BATCH"]),
        ("from common import *\nprint(EXPLICIT_BATCH)", ["EXPLICIT_BATCH"]),
    ],
)
def test_names_that_lost_their_use_stay_only_for_other_files(project, main, left):
    common = f"import tensorrt as trt\nEXPLICIT_BATCH = {EXPLICIT}\nVALUE = 3\n"
    made = project({"common.py": common, "main.py": f"{main}\nresult = 1"})
    assert made.keeps_result("--target 11 .", new="11.4") == 1
    assert [
        text for text in ("import tensorrt", "EXPLICIT_BATCH") if text in made["common.py"]
    ] == left


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import tensorrt as trt\n", "import trtcompat\n"),
        ("import os, tensorrt as trt\n", "import os\nimport trtcompat\n"),
        ("import tensorrt as trt, os\n", "import os\nimport trtcompat\n"),
        (
            "import tensorrt as trt  # first\n",
            "import tensorrt as trt  # first\nimport trtcompat\n",
        ),
        (
            "import tensorrt as trt\nCDLL(x)\n",
            "import tensorrt as trt\nimport trtcompat\nCDLL(x)\n",
        ),
    ],
)
def test_import_goes_with_its_last_use(old, new):
    ported = port(old + "class C(trt.IInt8Calibrator): ...\n", target=11)
    assert ported == new + "class C(trtcompat.precision.Calibrator): ...\n"


def test_test_for_tensorrt_stays_one():
    code = (
        "try:\n    from tensorrt import IInt8Calibrator as C\nexcept ImportError:\n    C = None\n"
    )
    assert port(code, target=11).startswith(
        "try:\n    import tensorrt  # noqa: F401\n    from trtc"
    )


def test_arguments_keep_their_lines():
    ported = port("layer = network.add_fully_connected(\n    x,  # input\n    3, w)\n", PRELUDE)
    assert ported.endswith("layer = _add_fully_connected(network,\n    x,  # input\n    3, w)\n")


def test_index_is_kept_where_the_name_has_changed():
    code = "i = engine.get_binding_index(name)\nname = 'y'\nshape = engine.get_binding_shape(i)\n"
    assert port(code, LOADED).endswith("engine.get_tensor_shape(engine.get_tensor_name(i))\n")


@pytest.mark.parametrize(
    ("handler", "added"),
    [
        ("trt = None", "else:\n    import trtcompat\n"),
        ("raise SystemExit('no TensorRT')", "import trtcompat\n"),
        ("install()\n    import tensorrt as trt", "import trtcompat\n"),
        ("if install():\n        import tensorrt as trt", "import trtcompat\n"),
    ],
)
def test_import_stays_out_of_the_scripts_own_try(handler, added):
    attempt = f"try:\n    import tensorrt as trt\nexcept ImportError:\n    {handler}\n"
    ported = port(attempt + "def f():\n    class C(trt.IInt8Calibrator): ...\n", target=11)
    assert ported.startswith(attempt + added + "def f")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("folder", ["", "sub/"])
def test_git_applies_the_patch(project, folder):
    notebook = {"cells": [{"cell_type": "code", "source": snippet(OLD).splitlines(True)}]}
    files = {
        "bom.py": OLD.encode("utf-8-sig"),
        "latin 1.py": f"# coding: latin-1\n{OLD}".encode("latin-1"),
        "deep/crlf.py": OLD.replace("\n", "\r\n").encode(),
        'odd\n"é.py': OLD.encode(),
        "n.ipynb": json.dumps(notebook, indent=1).encode(),
    }
    files = {folder + name: data for name, data in files.items()}
    project(files)
    subprocess.run(["git", "init", "-q"], check=True)
    diff = [sys.executable, "-m", "trtcompat", "port", "--diff", "."]
    patch = subprocess.run(diff, capture_output=True, check=True).stdout
    subprocess.run(["git", "apply"], input=patch, capture_output=True, check=True)
    names = [*files, f"{folder}trt_helpers.py"]
    patched = [Path(name).read_bytes() for name in names]
    Path(names[-1]).unlink()
    project(files)
    assert command("port .")[0] == 0
    assert [Path(name).read_bytes() for name in names] == patched


def test_line_break_in_a_name_stays_on_one_line(project):
    project({"a\nb.py": OLD})
    assert "\na\\nb.py: portable" in command("check .")[1]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root")
def test_files_keep_their_owner(project):
    project({"a.py": OLD, "b.py": OLD})
    for name in (".", "a.py"):
        os.chown(name, 1234, 1234)
    command("port .")
    assert os.stat("a.py").st_uid == os.stat("trt_helpers.py").st_uid == 1234
