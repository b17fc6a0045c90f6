"""Building the ONNX model that stands in for a real plan, as this version's trtexec would."""

from __future__ import annotations

from trtcompat.errors import InputError
from trtcompat.testing.plans import StandIn
from trtcompat.testing.trt.checking import BuildFailure
from trtcompat.testing.trt.compiling import compile_plan
from trtcompat.testing.trt.config import IBuilderConfig, IOptimizationProfile
from trtcompat.testing.trt.network import INetworkDefinition
from trtcompat.testing.trt.parser import OnnxParser
from trtcompat.testing.trt.plan import Plan
from trtcompat.testing.trt.world import HasLog


def plan_for(stand_in: StandIn, runtime: HasLog) -> Plan:
    log, world = runtime.log, runtime.log.world
    network = INetworkDefinition(
        runtime, world.mask("NetworkDefinitionCreationFlag", "EXPLICIT_BATCH")
    )
    parser, config = OnnxParser(world, network, log.logger), IBuilderConfig(log)
    subject = f"{stand_in.model.name} cannot stand in for {stand_in.plan.name}"
    if not parser.parse_from_file(str(stand_in.model)):
        raise InputError(f"{subject}: {parser.errors[0].desc()}")
    inputs = {tensor.name: tensor.shape or () for tensor in network.inputs}
    for name in stand_in.shapes.keys() - inputs.keys():
        raise InputError(f"{subject}: it has no input {name!r}, but {', '.join(inputs)}.")
    for name, shape in inputs.items():
        if -1 in shape and name not in stand_in.shapes:
            example = ":".join("x".join(str(n if n >= 0 else m) for n in shape) for m in (1, 4, 8))
            raise InputError(
                f"{subject}: its input {name!r} is dynamic. Add the plan's smallest, usual and "
                f"largest shape, as in '{stand_in.model.name} {name}={example}'."
            )
    profile = IOptimizationProfile(log)
    profile.shapes = {name: list(bounds) for name, bounds in stand_in.shapes.items()}
    config.profiles.append(profile)
    if not network.strongly_typed and any(layer.kind == "DEQUANTIZE" for layer in network.layers):
        config.set_flag("INT8")
    try:
        return compile_plan(network, config, 1)
    except BuildFailure as failure:
        raise InputError(f"{subject}: {failure}") from None
