"""Building an emulated implicit-batch network: a profile for its batch axis, and the marker."""

from __future__ import annotations

import contextlib
import numbers
from typing import Iterator

from trtcompat.backends.native import Builder, Config, Layer, Member, Network, Profile
from trtcompat.builder import marker
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.io_types import replace_outputs
from trtcompat.errors import BuildError
from trtcompat.shim import messages
from trtcompat.shim.features.implicit_batch import batch_axis
from trtcompat.shim.records import NetworkRecord

_SETTINGS_BY_MEMBER = {"MemoryPoolType": "memory_pool_limit", "PreviewFeature": "preview_feature"}


@contextlib.contextmanager
def marked(
    net: NetworkRecord, builder: Builder, network: Network, config: Config
) -> Iterator[Config]:
    """Put the marker on the network, and yield a config with the profile for its batch axis."""
    library, size = net.library, builder.max_batch_size
    if not isinstance(size, numbers.Integral) or size < 1:
        raise BuildError(f"max_batch_size is {size!r}. Set it to a whole number from 1 up.")
    if net.parsed:
        _check_batch_axis(net, int(size))
    # A profile cannot be taken out of a config, which the script may use again.
    copy = _copy_config(net, builder, config)
    if size > 1 and _uses_dla(net, config):
        _give_up_dla(net, config)
    if any(tensor.shape[0] == -1 for tensor in net.inputs()):
        library.unpatched(copy).add_optimization_profile(batch_profile(net, builder, 1, int(size)))
        _set_calibration_profile(net, builder, copy)
    with NetworkEditor(library, network) as editor:
        if not net.parsed:
            _repeat_constant_outputs(net, editor)
        name = marker.write(marker.Marker(int(size), editor.network.name))
        editor.assign(editor.network, "name", name)
        yield copy


def _repeat_constant_outputs(net: NetworkRecord, editor: NetworkEditor) -> None:
    """Every output was written once for each item, also one that depends on no input."""
    pairs = ((tensor, batch_axis.repeated(net, tensor)) for tensor in editor.outputs())
    repeats = {tensor: repeat for tensor, repeat in pairs if repeat is not tensor}
    replace_outputs(editor, repeats)
    for tensor, repeat in repeats.items():
        editor.pass_name(tensor, repeat)


def _check_batch_axis(net: NetworkRecord, size: int) -> None:
    """An ONNX model may move its first axis, or fix its length, where no layer call can."""
    for tensor in net.inputs() + net.outputs():
        shape = tuple(tensor.shape)
        batched = shape[:1] == (-1,) or (size == 1 and shape[:1] == (1,))
        if not batched or -1 in shape[1:]:
            raise BuildError(
                f"Implicit batch needs each tensor to have the batch first and fixed sizes after "
                f"it, but {tensor.name!r} has the shape {shape}. Export the model with a dynamic "
                "first axis and no other, or create the network with EXPLICIT_BATCH."
            )


def batch_profile(net: NetworkRecord, builder: Builder, smallest: int, largest: int) -> Profile:
    profile = net.library.unpatched(builder).create_optimization_profile()
    for tensor in net.inputs():
        item = tuple(tensor.shape)[1:]
        # Implicit batch tuned for the largest batch.
        profile.set_shape(tensor.name, (smallest, *item), (largest, *item), (largest, *item))
    return profile


def _set_calibration_profile(net: NetworkRecord, builder: Builder, config: Config) -> None:
    """Where TensorRT itself calibrates, it takes the batch size from a profile."""
    unpatched = net.library.unpatched(config)
    calibrator = getattr(unpatched, "int8_calibrator", None)
    if calibrator is not None:
        size = calibrator.get_batch_size()
        unpatched.set_calibration_profile(batch_profile(net, builder, size, size))


def _placed_layers(net: NetworkRecord, config: Config) -> list[tuple[Layer, Member]]:
    """The layers that were given a device type."""
    if not net.library.has("IBuilderConfig.is_device_type_set"):
        return []
    unpatched = net.library.unpatched(config)
    layers = map(net.unpatched.get_layer, range(net.unpatched.num_layers))
    return [
        (layer, unpatched.get_device_type(layer))
        for layer in layers
        if unpatched.is_device_type_set(layer)
    ]


def _uses_dla(net: NetworkRecord, config: Config) -> bool:
    devices = [device for _, device in _placed_layers(net, config)]
    default = net.records.configs.of(config).assigned.get("default_device_type")
    return any(device is not None and device.name == "DLA" for device in (default, *devices))


def _give_up_dla(net: NetworkRecord, config: Config) -> None:
    problem = f"On {net.library} the DLA runs only one batch size, and max_batch_size asks for more"
    advice = "Set max_batch_size to 1, or create the network with EXPLICIT_BATCH and a fixed batch."
    if not net.library.unpatched(config).get_flag(net.library.trt.BuilderFlag.GPU_FALLBACK):
        raise BuildError(f"{problem}. {advice}")
    messages.say_once(f"{problem}, so the network falls back to the GPU. {advice}")


def _copy_config(net: NetworkRecord, builder: Builder, config: Config) -> Config:
    library = net.library
    copy = library.unpatched(builder).create_builder_config()
    record = net.records.configs.set(copy, net.records.configs.of(config))
    source, target = library.unpatched(config), library.unpatched(copy)
    for name, value in record.assigned.items():
        setattr(target, name, value)
    target.flags = source.flags
    target.set_tactic_sources(source.get_tactic_sources())
    for enum, setting in _SETTINGS_BY_MEMBER.items():
        members = getattr(library.trt, enum).__members__ if library.has(enum) else {}
        for member in (members[name] for name in members if library.has(f"{enum}.{name}")):
            value = getattr(source, f"get_{setting}")(member)
            if value != getattr(target, f"get_{setting}")(member):
                getattr(target, f"set_{setting}")(member, value)
    for layer, device in _placed_layers(net, config):
        target.set_device_type(layer, device)
    if record.timing_cache is not None:
        target.set_timing_cache(record.timing_cache, True)
    return copy
