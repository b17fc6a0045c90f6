"""The moment of building, when all that a script asked of an older TensorRT is acted on."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from trtcompat.builder.translation import Translation, build_network, is_quantized
from trtcompat.errors import BuildError, TrtCompatError
from trtcompat.shim import eras, messages
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import binding_order, plans
from trtcompat.shim.features.implicit_batch import marking
from trtcompat.shim.features.weak_typing import reparsing
from trtcompat.shim.records import Graph, config_record, graph_of

FP32_VARIABLE = "TRTCOMPAT_FORCE_FP32"

_REDUCED_PRECISIONS = frozenset({"FP16", "BF16", "INT8"})


def needs_translating(graph: Graph, config: Any) -> bool:
    """Code that is not covered is left alone, unless it used a name that the shim brought back."""
    if graph.era is not None or config_record(config).flags:
        return True
    return bool(graph.tensor_types and graph.assigned_io_types())


def build_plan(shim: Shim, builder: Any, network: Any, config: Any) -> Any:
    """The serialized plan. A failure gives None, as it always did, and is explained on stderr."""
    graph = graph_of(shim.library, network)
    _warn_unless_covered(graph, config)
    if not needs_translating(graph, config):
        return shim.library.own(builder).build_serialized_network(network, config)
    precisions = _precisions(config)
    try:
        plan = _translate_and_build(graph, builder, network, config, precisions)
    except TrtCompatError as error:
        messages.say_once(f"The build failed. {error}{_fp32_advice(precisions)}")
        return None
    if eras.has_bindings(graph.era):
        plans.remember(plan)
    return plan


def _warn_unless_covered(graph: Graph, config: Any) -> None:
    if (
        graph.era is None
        and config_record(config).used_by_old_code
        and not graph.library.can.bindings
    ):
        messages.say_once(
            "This build uses names that TensorRT 10 removed, but the code that created its "
            "network is not covered. The engine gets an explicit batch, and the model's own int64 "
            "types and output order. For the old ones, name that code with --package, or with "
            "packages= in install()."
        )


def _precisions(config: Any) -> frozenset[str]:
    """The precision flags that are the shim's to honour."""
    asked = _REDUCED_PRECISIONS & config_record(config).flags
    if asked and os.environ.get(FP32_VARIABLE) == "1":
        messages.say_once(f"Ignoring {' and '.join(sorted(asked))}, as {FP32_VARIABLE}=1 asks.")
        return frozenset()
    return asked


def _fp32_advice(precisions: frozenset[str]) -> str:
    if not precisions:
        return ""
    return (
        f"\nNo other precision than {' with '.join(sorted(precisions))} was tried. To ignore the "
        f"script's precision flags, set {FP32_VARIABLE}=1."
    )


def _translate_and_build(
    graph: Graph, builder: Any, network: Any, config: Any, precisions: frozenset[str]
) -> Any:
    library = graph.library
    if precisions == {"BF16"} and not _has_bf16(graph):
        raise BuildError(f"{library} has no BF16 flag. Set FP16, or export the model in bfloat16.")
    translation = _translation(graph, half="FP16" in precisions)
    calibrates = "INT8" in precisions and not is_quantized(library, network)
    reparsed = reparsing.reparse_if_needed(graph, builder, config, calibrates)
    target = network if reparsed is None else reparsed.network

    may_reorder = translation.old_output_order and (graph.late_inputs or graph.implicit)
    old_order = binding_order.as_created(graph) if may_reorder else None
    notes: list[str] = []
    with contextlib.ExitStack() as undo:
        undo.callback(_hide_layers_from, graph, graph.own.num_layers)
        if graph.implicit:
            config = undo.enter_context(marking.marked(graph, builder, target, config))
        if old_order is not None:
            binding_order.warn_unless_kept(graph, old_order)
        undo.enter_context(_strict_types(graph, config))
        plan = build_network(library, builder, target, config, translation, notes.append)
    for note in notes:  # from here, so that each carries the script's line
        messages.say_once(note)
    if plan is None:
        raise BuildError(_explain_refusal(graph, config, calibrates))
    return plan


def _translation(graph: Graph, half: bool) -> Translation:
    own = graph.library.own
    pinned = [layer for layer in graph.layers.values() if "precision" in layer.assigned]
    output_types = {
        own(layer.own.get_output(slot)).name: dtype
        for layer in graph.layers.values()
        for slot, dtype in layer.output_types.items()
    }
    return Translation(
        half=half,
        layer_precisions={layer.own.name: layer.assigned["precision"] for layer in pinned},
        output_types=output_types,
        io_types=graph.assigned_io_types(),
        int32_io=graph.narrows_int64,
        old_output_order=eras.has_bindings(graph.era) and not graph.library.can.bindings,
        relax_workspace=True,
    )


def _has_bf16(graph: Graph) -> bool:
    layers = map(graph.own_layer, range(graph.own.num_layers))
    tensors = (layer.get_output(0) for layer in layers if layer.num_outputs)
    return any(graph.library.own(tensor).dtype.name == "BF16" for tensor in tensors)


def _hide_layers_from(graph: Graph, first: int) -> None:
    """The layers that a build added stay in the network, unused."""
    graph.helpers = sorted({*graph.helpers, *range(first, graph.own.num_layers)})


def _strict_types(graph: Graph, config: Any) -> contextlib.ExitStack:
    """On TensorRT 10, which is still weakly typed, STRICT_TYPES lives on under another name."""
    library, undo = graph.library, contextlib.ExitStack()
    if "STRICT_TYPES" in config_record(config).flags and not library.can.strongly_typed:
        own = library.own(config)
        undo.callback(setattr, own, "flags", own.flags)
        own.set_flag(library.trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
    return undo


def _explain_refusal(graph: Graph, config: Any, calibrated: bool) -> str:
    library = graph.library
    if not graph.own.num_outputs:
        return "The network has no output. Check the parser's result, or call mark_output."
    dynamic = [tensor.name for tensor in graph.inputs() if -1 in tuple(tensor.shape)]
    if dynamic and not library.own(config).num_optimization_profiles:
        return f"The input {dynamic[0]!r} has a dynamic shape. Add an optimization profile for it."
    cause = ", and may lack INT8 kernels for one of its layers" if calibrated else ""
    return f"{library} refused the network{cause}. The script's logger was given the reason."
