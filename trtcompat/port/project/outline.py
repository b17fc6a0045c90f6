"""A quick look at a file's words, which costs a small part of what parsing it does."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from trtcompat import catalog
from trtcompat.port.loading import load
from trtcompat.port.reading import api
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.text import UnreadableError
from trtcompat.port.writing.helpers import format_of

_ONLY_WORDS = bytes(byte if chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))
_SIGNS = frozenset(name.encode() for name in (*api.SIGNS, *api.LIKELY))
_CLUES = frozenset(
    name.encode()
    for name in ("int32", "trt", "trtcompat", *(change.name for change in catalog.CHANGES))
)
_BORROWABLE = frozenset(name.encode() for name in (*api.TELLING, *api.NEED_A_NAME))
_HINTS = {
    **dict.fromkeys(
        (b"build_engine", b"build_cuda_engine", b"build_serialized_network"), Fact.BUILDS
    ),
    b"create_network": Fact.MAKES_NETWORK,
    b"EXPLICIT_BATCH": Fact.MAKES_EXPLICIT_BATCH,
    b"OnnxParser": Fact.PARSES_ONNX,
}
_LIBRARIES = frozenset({*api.MODULES, "cuda", "pycuda", "trtcompat"})
_ALWAYS_ON_THE_GPU = ("cupy", "cudf", "torch2trt", "torch_tensorrt")
#: These count only in a file that asks for the GPU.
_MAYBE_ON_THE_GPU = ("torch", "torchvision", "onnxruntime", "numba", "ultralytics")
_ASKS_FOR_GPU = re.compile(
    rb"""cuda(?:(?<=["']cuda)["':]|(?<=\.cuda)\(|(?<=torch\.cuda)|(?<=numba\.cuda))"""
    rb"|ExecutionProvider(?:(?<=CUDAExecutionProvider)|(?<=TensorrtExecutionProvider))"
)
_AS_ATTRIBUTE = {
    name: re.compile(rf"\.{name}(?<!Flag\.{name})\b(?![\"'])".encode()) for name in api.LENDABLE
}

# Each starts with a literal, which `re` finds many times faster than anything else.
_IMPORT = re.compile(rb"import\b[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\r\n;#])*)")
_BEFORE_IMPORT = re.compile(rb"(?:^|[;:])(?:\xef\xbb\xbf)?[ \t]*(?:from[ \t]*([.\w]+)[ \t\\]*)?$")
_DYNAMIC_IMPORT = re.compile(rb"import\w*\(\s*[\"']tensorrt")
_ACTION = re.compile(rb"\n(?:for |while |with |[\w.]+\(|\w+ = \w+\.parse_args)")
_MEMBER = re.compile(rb"def (\w+)\(\s*self|self\.(\w+) *(?::[^=\n]+)?=(?!=)")
_FILE_NAME = re.compile(
    rb"""["'](?![-_])([^"'\s{}%*]*[^"'\s{}%*/.]\.(?:onnx|engine|plan|trt))["']"""
)


class Outline(NamedTuple):
    #: Such as `a.b` for `import a.b` and for `from a import b`, and `..a` for `from .. import a`.
    imports: tuple[str, ...] = ()
    #: Those of them that run whenever the file does.
    top_imports: tuple[str, ...] = ()
    #: It imports TensorRT or a CUDA library, or has a name that only TensorRT has.
    shows_tensorrt: bool = False
    #: It has a word that would be a finding if it were TensorRT's.
    has_clues: bool = False
    tests_version: bool = False
    is_script: bool = False
    #: It does work as it is imported, and so may be a script without the usual test for that.
    acts_at_once: bool = False
    changes_path: bool = False
    imports_by_name: bool = False
    #: What it is likely to tell. A right guess spares the other files a second reading.
    hints: frozenset[Fact] = frozenset()
    writes_files: bool = False
    runs_trtexec: bool = False
    #: The format, if it is a module that `port` made for its helpers.
    holds_helpers: int = 0
    borrowed: frozenset[str] = frozenset()
    #: The models and plans that it names.
    file_names: tuple[str, ...] = ()
    #: A library with which it works in CUDA's primary context.
    gpu_library: str = ""
    #: Those of `api.LENDABLE` that it may take from another file.
    takes: frozenset[str] = frozenset()


def outline_of(path: str) -> Outline:
    """Empty for a file that cannot be read. Whoever goes on to read it says why."""
    try:
        code = load(path).code.encode(errors="replace")
    except (OSError, UnreadableError):
        return Outline()
    words = set(code.translate(_ONLY_WORDS).split())
    imports = list(_imports(code))
    packages = {spelling.partition(".")[0] for spelling, _ in imports}
    shows = bool(packages & _LIBRARIES or words & _SIGNS or _DYNAMIC_IMPORT.search(code))
    borrowable = words & _BORROWABLE
    members = {a or b for a, b in _MEMBER.findall(code)} if borrowable and b"class" in words else ()
    names_files = any(suffix in code for suffix in (b".onnx", b".engine", b".plan", b".trt"))
    file_names = _FILE_NAME.findall(code) if names_files else ()
    return Outline(
        imports=tuple(dict.fromkeys(spelling for spelling, _ in imports)),
        top_imports=tuple(spelling for spelling, is_at_top in imports if is_at_top),
        shows_tensorrt=shows,
        has_clues=bool(words & _CLUES) or b"version" in code.lower(),
        tests_version=shows and any(word.encode() in code for word in api.ASKING),
        is_script=b"__main__" in words,
        acts_at_once=shows and _ACTION.search(code) is not None,
        changes_path=b"sys.path" in code,
        imports_by_name=bool(words & {b"import_module", b"__import__"}),
        hints=frozenset(_HINTS[word] for word in words.intersection(_HINTS)),
        writes_files=bool(words & {b"write", b"write_bytes"}),
        runs_trtexec=b"saveEngine" in words,
        holds_helpers=format_of(code[:200].decode("latin-1")),
        borrowed=frozenset(name.decode() for name in borrowable.intersection(members)),
        file_names=tuple(dict.fromkeys(name.decode() for name in file_names)),
        gpu_library=_gpu_library(code, packages),
        takes=frozenset(
            name for name in api.LENDABLE if name.encode() in words and _takes(code, imports, name)
        ),
    )


def _gpu_library(code: bytes, packages: set[str]) -> str:
    found = next((n for n in (*_ALWAYS_ON_THE_GPU, *_MAYBE_ON_THE_GPU) if n in packages), "")
    is_idle = found in _MAYBE_ON_THE_GPU and not _ASKS_FOR_GPU.search(re.sub(rb"#.*", b"", code))
    return "" if is_idle else found


def _takes(code: bytes, imports: list[tuple[str, bool]], name: str) -> bool:
    if _AS_ATTRIBUTE[name].search(code) or any(s.endswith(f".{name}") for s, _ in imports):
        return True
    has_own = re.search(rf"(?:import|as) {name}\b|{name} *=[^=]".encode(), code)
    return not has_own and any(spelling.endswith("*") for spelling, _ in imports)


def _imports(code: bytes) -> Iterator[tuple[str, bool]]:
    for found in _IMPORT.finditer(code):
        start = found.start()
        line_start = max(code.rfind(end, max(0, start - 300), start) for end in (b"\n", b"\r")) + 1
        before = code[max(line_start, start - 300) : start]
        statement = _BEFORE_IMPORT.search(before)
        if statement is None or b"#" in before:
            continue
        holder = (statement[1] or b"").decode()
        holder += "." * bool(holder.strip("."))
        is_at_top = statement.start() == 0 and not before[:1].isspace()
        for item in re.sub(rb"#.*|[()\\]", b" ", found[1]).split(b","):
            for name in item.split()[:1]:
                yield holder + name.decode(), is_at_top
