"""Why TensorRT's parser refused a model, and what to do about it."""

from __future__ import annotations

import re
from typing import Any, Sequence

from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.stock_plugins.advice import advice_for
from trtcompat.errors import SetupError
from trtcompat.files import kind_of

_A_PLAN = (
    "is a TensorRT plan, not an ONNX model. Load it with trtcompat.load, or build from the ONNX "
    "file that it was made from"
)
_OTHER_FORMATS = {
    "empty": "is empty. Export or download it again",
    "Git LFS pointer": "is a Git LFS pointer, not the file itself. Fetch it with: git lfs pull",
    "plan": _A_PLAN,
    "Ultralytics plan": _A_PLAN,
    "checkpoint": "is a zip archive or a pickle, such as a PyTorch checkpoint. Export it to ONNX",
    "web page": "is a web page. Download the file that the page offers",
}
_TAKES_NO_PLUGINS = r"Op type \S+ is not supported"  # as TensorRT-RTX 1.4 does not even look
_NO_OPERATOR = f"Plugin not found|{_TAKES_NO_PLUGINS}"


def explain_failed_parse(
    library: Library, model: OnnxModel, parser: Any, how_to_load: str, logged: Sequence[str] = ()
) -> str:
    """`how_to_load` says how the caller's interface takes a plugin library."""
    other_format = _OTHER_FORMATS.get(kind_of(model.data))
    if other_format:
        return f"Cannot build: {model} {other_format}."
    unpatched = library.unpatched(parser)
    errors = [unpatched.get_error(index) for index in range(unpatched.num_errors)]
    # The log repeats each node in full; keep the lines that add something.
    details = [line for line in logged if not re.search(r"--- (Begin|End) node|ERROR: ", line)]
    said = quote(*map(str, errors), *details)
    plugins = _missing_plugins(library, model, errors)
    loading = None if re.search(_TAKES_NO_PLUGINS, said) else how_to_load
    cure = _about_plugins(library, plugins, loading) if plugins else _cure(model, said)
    return f"{library} cannot parse {model}. {cure}{said}"


def _about_plugins(library: Library, names: list[str], how_to_load: str | None) -> str:
    advice = dict.fromkeys(advice_for(library, name, how_to_load) for name in names)
    return f"It has neither an operator nor a plugin named {', '.join(names)}. {' '.join(advice)}"


def _cure(model: OnnxModel, said: str) -> str:
    if re.search(
        r"Failed to open file|external (weights|data)|Failed to import initializer.*stored in",
        said,
        re.IGNORECASE,
    ):
        if model.path is None:
            return "Its weights are in other files, so pass its path rather than its bytes."
        return f"Its weights are in other files, which must be complete and in {model.folder!r}."
    if not said or "MODEL_DESERIALIZE_FAILED" in said:
        return "It is cut off, has no outputs, or is not an ONNX file. Export or download it again."
    return "Change the nodes named below, or export the model with another opset."


def _missing_plugins(library: Library, model: OnnxModel, errors: list[Any]) -> list[str]:
    missing = [library.unpatched(error) for error in errors if re.search(_NO_OPERATOR, str(error))]
    if not missing or library.has("ParserError.node_operator"):
        return list(dict.fromkeys(error.node_operator() for error in missing))
    try:  # TensorRT 8 gives only the node's number
        nodes = model.decode("Naming the operator").graph.node
        return [nodes[error.node()].op_type for error in missing]
    except (SetupError, IndexError):
        return [f"like node {error.node()}" for error in missing]
