"""The moment of building, when all that a script asked of an older TensorRT is acted on."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from typing import Sequence

from trtcompat.backends.native import Builder, Config, Network
from trtcompat.builder.translation import build_network
from trtcompat.errors import BuildError, TrtCompatError
from trtcompat.shim import messages
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import binding_order, open_version
from trtcompat.shim.features.implicit_batch import marking
from trtcompat.shim.features.layers import old_meaning
from trtcompat.shim.features.weak_typing import calibration, reparsing
from trtcompat.shim.records import NetworkRecord

FP32_VARIABLE = "TRTCOMPAT_FORCE_FP32"

_REDUCED_PRECISIONS = frozenset({"FP16", "BF16", "INT8"})


def needs_translating(net: NetworkRecord, config: Config) -> bool:
    """Code that is not covered is left alone, unless it used a name that the shim brought back."""
    if net.era is not None or net.records.configs.of(config).flags:
        return True
    return bool(net.tensor_types and net.assigned_io_types())


def build_plan(
    shim: Shim, builder: Builder, network: Network, config: Config, *more: object
) -> memoryview | None:
    """The serialized plan. A failure gives None, as it always did, and is explained on stderr."""
    net = shim.records.networks.of(network)
    _warn_unless_covered(net, config)
    if not needs_translating(net, config):
        return shim.unpatched(builder).build_serialized_network(network, config, *more)
    open_version.check_build(shim, network)
    precisions = _precisions(net, config)
    try:
        plan = _translate_and_build(net, builder, network, config, precisions, more)
    except TrtCompatError as error:
        messages.say_once(f"The build failed. {error}{_fp32_advice(precisions)}")
        return None
    return plan


def _warn_unless_covered(net: NetworkRecord, config: Config) -> None:
    if (
        net.era is None
        and net.records.configs.of(config).used_by_old_code
        and not net.library.has("Builder.build_engine")
    ):
        messages.say_once(
            "This build uses names that TensorRT 10 removed, but the code that created its "
            "network is not covered. The engine gets an explicit batch, and the model's own int64 "
            "types and output order. For the old ones, name that code with --package, or with "
            "packages= in install()."
        )


def _precisions(net: NetworkRecord, config: Config) -> frozenset[str]:
    """The precision flags that are the shim's to honour."""
    asked = _REDUCED_PRECISIONS & net.records.configs.of(config).flags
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
    net: NetworkRecord,
    builder: Builder,
    network: Network,
    config: Config,
    precisions: frozenset[str],
    more: Sequence[object],
) -> memoryview:
    library = net.library
    reparsed = reparsing.reparse_if_needed(net, builder)
    target = network if reparsed is None else reparsed.network
    old_order = binding_order.as_created(net) if net.late_inputs or net.implicit else ()
    with contextlib.ExitStack() as undo:
        undo.callback(_hide_layers_from, net, net.unpatched.num_layers)
        undo.enter_context(old_meaning.applied(net))
        translation = calibration.translation_of(net, builder, target, config, precisions)
        if old_order and translation.old_output_order:
            translation = dataclasses.replace(translation, binding_order=old_order)
        if net.implicit:
            config = undo.enter_context(marking.marked(net, builder, target, config))
        undo.enter_context(_strict_types(net, config))
        plan: memoryview | None = build_network(
            library, builder, target, config, translation, messages.say_once, more
        )
    if plan is None:
        raise BuildError(_explain_refusal(net, config, translation.int8))
    return plan


def _hide_layers_from(net: NetworkRecord, first: int) -> None:
    """The layers that a build added stay in the network, unused."""
    net.helpers = sorted({*net.helpers, *range(first, net.unpatched.num_layers)})


def _strict_types(net: NetworkRecord, config: Config) -> contextlib.ExitStack:
    """On TensorRT 10, which is still weakly typed, STRICT_TYPES lives on under another name."""
    library, undo = net.library, contextlib.ExitStack()
    if "STRICT_TYPES" in net.records.configs.of(config).flags and not library.can.strongly_typed:
        unpatched = library.unpatched(config)
        undo.callback(setattr, unpatched, "flags", unpatched.flags)
        unpatched.set_flag(library.trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
    return undo


def _explain_refusal(net: NetworkRecord, config: Config, calibrated: bool) -> str:
    library = net.library
    if not net.unpatched.num_outputs:
        return "The network has no output. Check the parser's result, or call mark_output."
    dynamic = [tensor.name for tensor in net.inputs() if -1 in tuple(tensor.shape)]
    if dynamic and not library.unpatched(config).num_optimization_profiles:
        return f"The input {dynamic[0]!r} has a dynamic shape. Add an optimization profile for it."
    cause = ", and may lack INT8 kernels for one of its layers" if calibrated else ""
    return f"{library} refused the network{cause}. The script's logger was given the reason."
