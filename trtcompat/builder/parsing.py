"""Parsing a model into a network, and explaining why that failed."""

from __future__ import annotations

import contextlib
import re
from typing import Any, NamedTuple

from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.typing_mode import has_choice, needs_strong_typing
from trtcompat.errors import BuildError, SetupError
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
_NO_OPERATOR = r"Plugin not found|Op type \S+ is not supported"


class Parsed(NamedTuple):
    network: Any
    parser: Any
    """Owns the network's weights, so it must outlive the build."""


def parse_model(library: Library, builder: Any, model: OnnxModel) -> Parsed:
    """On 10.x the network is weakly typed, unless the model calls for strong typing."""
    if not has_choice(library):
        return _parse(library, builder, model, strong=library.can.strongly_typed)
    with contextlib.suppress(BuildError):  # some operators parse only with strong typing
        parsed = _parse(library, builder, model, strong=False)
        if not needs_strong_typing(library, parsed.network):
            return parsed
        del parsed
    return _parse(library, builder, model, strong=True)


def _parse(library: Library, builder: Any, model: OnnxModel, strong: bool) -> Parsed:
    network = library.own(builder).create_network(_network_flags(library, strong))
    parser = library.trt.OnnxParser(network, library.log.logger)
    with library.log.capture() as logged:
        parsed = model.parse(library, parser)
    # TensorRT 8 takes some other files, and empty ones, for a model with nothing in it.
    if parsed and library.own(network).num_outputs:
        return Parsed(network, parser)
    raise BuildError(_explain_format(model) or _explain_errors(library, model, parser, logged))


def _network_flags(library: Library, strong: bool) -> int:
    """Where strong typing is implied, TensorRT-RTX 1.4 still warns unless it is said."""
    asked = {"EXPLICIT_BATCH": library.can.implicit_batch, "STRONGLY_TYPED": strong}
    flags = library.trt.NetworkDefinitionCreationFlag
    return sum(1 << int(getattr(flags, name)) for name, wanted in asked.items() if wanted)


def _explain_format(model: OnnxModel) -> str:
    explanation = _OTHER_FORMATS.get(kind_of(model.data))
    return f"Cannot build: {model} {explanation}." if explanation else ""


def _explain_errors(library: Library, model: OnnxModel, parser: Any, logged: list[str]) -> str:
    own = library.own(parser)
    errors = [own.get_error(index) for index in range(own.num_errors)]
    # The log repeats each node in full; keep the lines that add something.
    details = [line for line in logged if not re.search(r"--- (Begin|End) node|ERROR: ", line)]
    said = quote(*map(str, errors), *details)
    cure = _cure(model, _missing_plugins(library, model, errors), said)
    return f"{library} cannot parse {model}. {cure}{said}"


def _cure(model: OnnxModel, plugins: list[str], said: str) -> str:
    if plugins:
        return (
            f"It has neither an operator nor a plugin named {', '.join(plugins)}. Load the library "
            "that provides it with plugins=[...] or --plugin (it must be compiled for this "
            "TensorRT), or export the model without that operator."
        )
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
    missing = [library.own(error) for error in errors if re.search(_NO_OPERATOR, str(error))]
    if not missing or library.has("ParserError.node_operator"):
        return list(dict.fromkeys(error.node_operator() for error in missing))
    try:  # TensorRT 8 gives only the node's number
        nodes = model.decode("Naming the operator").graph.node
        return [nodes[error.node()].op_type for error in missing]
    except (SetupError, IndexError):
        return [f"like node {error.node()}" for error in missing]
