"""NVIDIA's real Python bindings, made importable without their libraries or a GPU.

    python -m tests.real_bindings.wheels FOLDER    # download them, about 1 MB each

The extension module calls about ten entry points of NVIDIA's libraries, and imports well enough
when they return NULL. Needs Linux, Python 3.11, cc and binutils.
"""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

REQUIREMENTS = {
    "8.6": "tensorrt_bindings==8.6.1",
    "10.0": "tensorrt_cu12_bindings==10.0.1",
    "10.16": "tensorrt_cu13_bindings==10.16.1.11",
    "11.4": "tensorrt_cu13_bindings==11.4.0.106",
    "lean": "tensorrt_lean_cu13_bindings==11.4.0.106",
}

_NVIDIA_LIBRARY = re.compile(r"lib(nv|tensorrt|cudnn|cublas|cudart|myelin)")
_ENTRY_POINT = re.compile(
    r"_INTERNAL$|^get\w*PluginRegistry$|^get(NvOnnx|InferLib)|^initLibNv|^_ZNK?\d+nv"
)


def download(folder):
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    for requirement in REQUIREMENTS.values():
        subprocess.run([*pip, "--dest", folder, requirement], check=True)


def find(folder, version):
    name, release = REQUIREMENTS[version].split("==")
    (wheel,) = Path(folder).glob(f"{name}-{release}-*.whl")
    return wheel


def unpack(wheel, folder):
    """Return the import name, and the environment in which a new process can import it."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not re.search(r"(^|/)lib[^/]*\.so", name)]
        archive.extractall(folder, names)
    (extension,) = folder.glob("*/tensorrt*.so")
    _compile_stand_ins(extension, folder)
    package = extension.parent.name
    name = re.sub("_bindings$", "", package)
    if name != package:  # NVIDIA ships this front package in another wheel
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text(
            f"from {package} import *\nfrom {package} import __version__\n"
        )
    return name, {**os.environ, "PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(folder)}


def _compile_stand_ins(extension, folder):
    symbols = [line.split()[-1] for line in _output("nm", "-D", "-u", extension).splitlines()]
    source = folder / "stand_in.c"
    entry_points = filter(_ENTRY_POINT.search, symbols)
    source.write_text("".join(f"void *{name}(void) {{ return 0; }}\n" for name in entry_points))
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", _output("readelf", "-d", extension))
    for library in filter(_NVIDIA_LIBRARY.match, needed):
        _output("cc", "-shared", "-fPIC", f"-Wl,-soname,{library}", "-o", folder / library, source)


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


if __name__ == "__main__":
    download(sys.argv[1])
