"""What a script asked about precision, handed to the code behind `trtcompat.precision`."""

from __future__ import annotations

from typing import AbstractSet

from trtcompat.backends.native import Builder, Config, Network, Profile
from trtcompat.builder.editor import original_name
from trtcompat.builder.request import NetworkRequests, Precision, translate
from trtcompat.builder.tensor_probe import quick_config
from trtcompat.builder.translation import Translation
from trtcompat.errors import BuildError
from trtcompat.shim import eras, messages
from trtcompat.shim.features.implicit_batch import marking
from trtcompat.shim.records import NetworkRecord


def translation_of(
    net: NetworkRecord, builder: Builder, network: Network, config: Config, flags: AbstractSet[str]
) -> Translation:
    """For `network`, which is the script's or a new parse of its model. Calibrates if it must."""
    library, record = net.library, net.records.configs.of(config)
    precision = Precision("FP16" in flags, "BF16" in flags, "INT8" in flags, record.int8_calibrator)

    def calibration_config() -> Config:
        quick: Config = quick_config(library, builder)
        profile = _calibration_profile(net, builder, config)
        if profile is not None:
            library.unpatched(quick).add_optimization_profile(profile)
        return quick

    requests, say = _requests(net), messages.say_once
    return translate(library, builder, network, precision, requests, calibration_config, say)


def _requests(net: NetworkRecord) -> NetworkRequests:
    pinned = [layer for layer in net.layers.values() if "precision" in layer.assigned]
    return NetworkRequests(
        layer_precisions={
            original_name(layer.unpatched.name): layer.assigned["precision"] for layer in pinned
        },
        output_types={
            original_name(net.library.unpatched(layer.unpatched.get_output(slot)).name): dtype
            for layer in net.layers.values()
            for slot, dtype in layer.output_types.items()
        },
        io_types=net.assigned_io_types(),
        dynamic_ranges=net.dynamic_ranges,
        int32_io=net.narrows_int64,
        old_output_order=eras.has_bindings(net.era) and net.library.can.keep_output_order,
        fp32_batches=eras.lacks_bindings(net.era),
    )


def _calibration_profile(net: NetworkRecord, builder: Builder, config: Config) -> Profile | None:
    record = net.records.configs.of(config)
    dynamic = [tensor.name for tensor in net.inputs() if -1 in tuple(tensor.shape)]
    if net.implicit:
        size = record.int8_calibrator.get_batch_size()
        return marking.batch_profile(net, builder, size, size) if dynamic else None
    profile = record.calibration_profile or next(iter(record.profiles), None)
    if dynamic and profile is None:
        raise BuildError(
            f"The input {dynamic[0]!r} has a dynamic shape, and no profile says in which shape to "
            "calibrate it. Add an optimization profile for it."
        )
    return profile
