"""Find what differs between NVIDIA's cuda-python releases. It needs no GPU.

pip install --target 11 cuda-python==11.8.3
pip install --target 12 "cuda-bindings==12.9.*"
pip install --target 13 "cuda-bindings==13.*"
python compare_releases.py 11 12 13 > trtcompat/catalog/cuda_python.json
"""

import importlib
import json
import os
import re
import subprocess
import sys
import textwrap

MODULES = {"driver": "cuda", "runtime": "cudart", "nvrtc": "nvrtc"}


def form_of(function):
    """Such as "hGraph numEdges=0 -> from to numEdges", from the docstring that Cython writes."""
    text = function.__doc__
    signature = re.search(r"\w+\((.*)\)", text)[1]
    while "[" in signature:
        signature = re.sub(r"\[[^][]*\]", "", signature)
    parameters = []
    for parameter in filter(str.strip, signature.split(",")):
        declared, _, default = parameter.partition("=")
        name = re.findall(r"\w+", declared.partition(":")[0].replace("not None", ""))[-1]
        parameters.append(f"{name}={default.strip()}" if default else name)
    section = re.search(r"Returns\n\s*-+\n(.*?)(\n\s*\n\s*(See Also|Notes)|\Z)", text, re.DOTALL)
    results = re.findall(r"^(\w+) :", textwrap.dedent(section[1]), re.MULTILINE) if section else []
    return " ".join([*parameters, "->", *(name for name in results if name != "None")])


def describe(module):
    """Each public name: a call's form, a constant's or a member's number, or None."""
    names = {}
    for name, value in vars(module).items():
        if not re.match("(?i)cu|nvrtc", name):
            continue
        if isinstance(value, int):
            names[name] = value
        elif hasattr(value, "__members__"):
            names.update({f"{name}.{k}": int(v.value) for k, v in value.__members__.items()})
        elif isinstance(value, type) and not name.endswith("_st"):
            fields = (field for field in dir(value) if not re.match("_|reserved|padding", field))
            names.update(dict.fromkeys([name, *(f"{name}.{field}" for field in fields)]))
        elif callable(value) and not isinstance(value, type):
            names[name] = form_of(value)
    return names


def installed(name):
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError:
        return importlib.import_module(f"cuda.{MODULES[name]}")


def differences(releases):
    """By release, each name that a later one lacks, or that takes or returns something else."""
    table = {}
    for name in sorted({name for names in releases.values() for name in names}):
        found = {release: names[name] for release, names in releases.items() if name in names}
        removed = max(found) != max(releases)
        forms = {frozenset(form.split()) for form in found.values() if isinstance(form, str)}
        owner_removed = "." in name and name.partition(".")[0] in table
        if (removed and not owner_removed) or len(forms) > 1:
            table[name] = found
    return table


def main(folders):
    described = {}
    for folder in folders:
        environment = {**os.environ, "PYTHONPATH": folder}
        names = json.loads(subprocess.check_output([sys.executable, __file__], env=environment))
        described[names["driver"]["CUDA_VERSION"] // 1000] = names
    blocks = []
    for module in MODULES:
        table = differences({release: names[module] for release, names in described.items()})
        rows = ",\n".join(f'  "{name}": {json.dumps(found)}' for name, found in table.items())
        blocks.append(f' "{module}": {{\n{rows}\n }}')
    print("{\n" + ",\n".join(blocks) + "\n}")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1:])
    else:
        print(json.dumps({name: describe(installed(name)) for name in MODULES}))
