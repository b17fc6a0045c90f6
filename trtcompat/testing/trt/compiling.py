"""From a network and its settings to a plan."""

from __future__ import annotations

import math
import re

from onnx import NodeProto, ValueInfoProto, helper

from trtcompat.testing.trt import graphs
from trtcompat.testing.trt.checking import BuildFailure, checked_layers, is_constrained
from trtcompat.testing.trt.config import IBuilderConfig, IOptimizationProfile
from trtcompat.testing.trt.layers import ILayer, ITensor, in_order, nodes_of
from trtcompat.testing.trt.network import INetworkDefinition
from trtcompat.testing.trt.operators import DATA_DEPENDENT, ELEMENT_TYPES
from trtcompat.testing.trt.plan import SCRATCH_BYTES, ModelError, Plan, Refittable, Tensor
from trtcompat.testing.trt.world import Shape
from trtcompat.testing.unsimulated import refuse

INPUT_LENGTH = "length of "
# It lacks a kernel, the opset or a layout. That says nothing of TensorRT.
_BEYOND_ONNXRUNTIME = re.compile(r"NOT_IMPLEMENTED|ValidateOpsetForDomain|\(layout == 1\)")


def compile_plan(network: INetworkDefinition, config: IBuilderConfig, batch: int) -> Plan:
    layers = checked_layers(network, config)
    world, nodes = config.world, nodes_of(layers)
    shape_tensors = network.shape_tensors(layers)
    inputs = [_input(tensor, config, shape_tensors) for tensor in network.inputs]
    declared = _declare(network, [tensor.shape for tensor in inputs])
    outputs = [
        Tensor(t.name, t.key, t.dtype, t.shape or (-1,), is_input=False, int8_step=t.int8_step)
        for t in network.outputs
    ]
    model = graphs.assemble(network.header, nodes, declared, [tensor.key for tensor in outputs])
    if is_constrained(config):
        graphs.round_to(model.graph, _held_to_halves(layers, config.get_flag("STRICT_TYPES")))
    graphs.round_halves(model.graph, graphs.infer(network.header, nodes, declared))
    graphs.widen_floats(model.graph)
    dependent = graphs.data_dependent_tensors(nodes)
    sized_by_data = any(t.key in dependent and -1 in (t.shape or ()) for t in network.outputs)
    if sized_by_data and world.release == (8, 5) and not config.profiles:
        raise BuildFailure("Profile kOPT values are not self-consistent.")
    indices = {key for node in nodes if node.op_type in DATA_DEPENDENT for key in node.output}
    caches = {node.output[0]: node.input[0] for node in nodes if node.op_type == "TensorScatter"}
    portable = config.get_flag("VERSION_COMPATIBLE")
    plan = Plan(
        version=world.version,
        name=network.name,
        tensors=_ordered(network, inputs + outputs),
        layers=[layer.name for layer in network.layers if layer.type != "CONSTANT"],
        profiles=len(config.profiles) or 1,
        shares_profiles=world.major >= 10 or "PROFILE_SHARING_0806" in config.previews,
        data_dependent=bool(dependent),
        model=model.SerializeToString(),
        max_batch_size=batch if network.implicit_batch else 0,
        refittable=_refittable(network, layers, config),
        verbosity=config.profiling_verbosity,
        version_compatible=portable,
        has_host_code=portable and not config.get_flag("EXCLUDE_LEAN_RUNTIME"),
        scratch_bytes=_scratch_bytes(network, nodes, inputs),
    )
    try:
        plan.session  # noqa: B018
        for profile in range(plan.profiles):
            _find_output_shapes(plan, network, nodes, profile, dependent)
    except Exception as error:  # onnxruntime's exceptions share no base
        if _BEYOND_ONNXRUNTIME.search(str(error)):
            raise refuse(f"onnxruntime cannot simulate this model: {error}") from None
        raise BuildFailure(str(error)) from None
    for tensor in outputs:
        tensor.shape = _common_shape(tensor.profile_shapes)
        tensor.holds_indices = tensor.key in indices
        tensor.aliased_input = next(
            (t.name for t in inputs if caches.get(tensor.key) == t.key), None
        )
    return plan


def _held_to_halves(layers: list[ILayer], strict_types: bool) -> dict[str, int]:
    """The float32 results of layers that ask for a 16-bit type, and that type.

    With STRICT_TYPES, 8.5.3 did not round a result for which only the output type was set.
    """
    return {
        tensor.key: ELEMENT_TYPES[dtype]
        for layer in layers
        if layer.precision_is_set or not strict_types
        for dtype in layer.requested_types & {"HALF", "BF16"}
        for tensor in layer.outputs
        if tensor.inferred.element_type == ELEMENT_TYPES["FLOAT"]
    }


def _scratch_bytes(
    network: INetworkDefinition, nodes: list[NodeProto], inputs: list[Tensor]
) -> int:
    """TensorRT keeps the input of a NonZero in the context's memory."""
    masks = [node.input[0] for node in nodes if node.op_type == "NonZero"]
    sizes = [SCRATCH_BYTES]
    for profile in range(len(inputs[0].ranges) if masks and inputs else 0):
        largest = [t.shape if t.is_shape else t.ranges[profile][2] for t in inputs]
        inferred = graphs.infer(network.header, nodes, _declare(network, largest))
        sizes += [math.prod(inferred.get(key, graphs.UNKNOWN).shape or ()) for key in masks]
    return max(sizes)


def _refittable(
    network: INetworkDefinition, layers: list[ILayer], config: IBuilderConfig
) -> list[Refittable] | None:
    everything = config.get_flag("REFIT") or config.get_flag("REFIT_IDENTICAL")
    if not (everything or config.get_flag("REFIT_INDIVIDUAL")):
        return None
    live = set(in_order(layers, lambda layer: layer.sources()))
    held = [
        (layer, each) for layer in network.layers if layer in live for each in layer.lowered.weights
    ]
    constants = {node.output[0]: node for node in nodes_of(live) if node.op_type == "Constant"}
    taken = {each.key for _, each in held if each.role != "CONSTANT"}
    found = []
    for layer, (key, role, array) in held:
        if role == "POWER" or (role == "CONSTANT" and key in taken):
            continue
        name = key if array is None else network.name_of(array, layer) or _default_name(layer, role)
        value = graphs.constant_value(constants[key]) if array is None else array
        if everything or name in network.marked_refittable:
            found.append(Refittable(key, layer.name, role, name, value.dtype.name, value.size))
    return found


def _default_name(layer: ILayer, role: str) -> str | None:
    return f"{layer.name} {role}" if layer.network.world.major >= 10 else None


def _ordered(network: INetworkDefinition, tensors: list[Tensor]) -> list[Tensor]:
    """TensorRT 8 lists inputs and outputs in the order in which they were made."""
    serials = {tensor.key: tensor.serial for tensor in (*network.inputs, *network.outputs)}
    return tensors if network.world.major >= 10 else sorted(tensors, key=lambda t: serials[t.key])


def _input(tensor: ITensor, config: IBuilderConfig, shape_tensors: set[str]) -> Tensor:
    if tensor.shape is None:
        raise BuildFailure(f"Input {tensor.name} has no rank")
    is_shape = (
        tensor.dtype in ("INT32", "INT64") and len(tensor.shape) < 2 and tensor.key in shape_tensors
    )
    if not config.profiles and (is_shape or -1 in tensor.shape):
        raise BuildFailure(
            "Network has dynamic or shape inputs, but no optimization profile has been defined."
        )
    profiles = config.profiles or [IOptimizationProfile(config.log)]
    ranges = [_range(tensor, p, index, is_shape=is_shape) for index, p in enumerate(profiles)]
    shapes = [tensor.shape if is_shape else _common_shape(bounds) for bounds in ranges]
    return Tensor(
        tensor.name,
        tensor.key,
        tensor.dtype,
        _common_shape(shapes),
        is_input=True,
        is_shape=is_shape,
        is_broadcast=tensor.broadcast_across_batch,
        profile_shapes=shapes,
        ranges=ranges,
    )


def _range(
    tensor: ITensor, profile: IOptimizationProfile, index: int, *, is_shape: bool
) -> list[Shape]:
    shape, name = tensor.shape or (), tensor.name
    bounds = (profile.values if is_shape else profile.shapes).get(name)
    if bounds is None and (is_shape or -1 in shape):
        what = "values" if is_shape else "dimensions"
        raise BuildFailure(f"{name}: dynamic input is missing {what} in profile {index}.")
    for bound in () if is_shape else bounds or ():
        if len(bound) != len(shape) or any(n not in (-1, b) for n, b in zip(shape, bound)):
            raise BuildFailure(
                f"{name}: profile {index} has dimensions {list(bound)} but the tensor has "
                f"{list(shape)}."
            )
    return bounds or [shape] * 3


def _common_shape(shapes: list[Shape]) -> Shape:
    """With -1 where they differ."""
    return tuple(lengths[0] if len(set(lengths)) == 1 else -1 for lengths in zip(*shapes))


def _declare(network: INetworkDefinition, shapes: list[Shape]) -> list[ValueInfoProto]:
    """The network's inputs with these shapes, and a name for each length that is not fixed."""
    return [
        helper.make_tensor_value_info(
            tensor.key,
            tensor.info.element_type,
            [n if n >= 0 else f"{INPUT_LENGTH}{tensor.key}[{i}]" for i, n in enumerate(shape)],
        )
        for tensor, shape in zip(network.inputs, shapes)
    ]


def _find_output_shapes(
    plan: Plan,
    network: INetworkDefinition,
    nodes: list[NodeProto],
    profile: int,
    dependent: set[str],
) -> None:
    """By inference where it is conclusive, and otherwise by running at the profile's bounds."""
    declared = _declare(network, [tensor.profile_shapes[profile] for tensor in plan.inputs])
    inferred = graphs.infer(network.header, nodes, declared)
    trials: list[dict[str, Shape]] = []
    for tensor in plan.outputs:
        info = inferred.get(tensor.key, graphs.UNKNOWN)
        if -1 not in tensor.shape or (tensor.key in dependent and info.dims is None):
            info = next(t.info for t in network.outputs if t.key == tensor.key)
        shape, dims = info.shape, enumerate(info.dims or ())
        unknown = [i for i, n in dims if isinstance(n, str) and not n.startswith(INPUT_LENGTH)]
        if shape is None or (unknown and tensor.key not in dependent):
            trials = trials or _trials(plan, profile)
            shape = _common_shape([trial[tensor.name] for trial in trials])
            unknown = list(range(len(shape)))
        if tensor.key in dependent:
            tensor.data_dependent_axes = tuple(unknown)
            shape = tuple(-1 if axis in unknown else n for axis, n in enumerate(shape))
        tensor.profile_shapes.append(shape)


def _trials(plan: Plan, profile: int) -> list[dict[str, Shape]]:
    """At the profile's bounds. TensorRT asks only that its usual shapes fit, so either may not."""
    low, usual, high = ({t.name: t.ranges[profile][n] for t in plan.inputs} for n in range(3))
    try:
        return [plan.output_shapes(corner) for corner in ([low] if low == high else [low, high])]
    except ModelError:
        found = plan.output_shapes(usual)
        declared = {t.name: t.shape for t in plan.outputs if len(t.shape) == len(found[t.name])}
        return [found, {**found, **declared}]
