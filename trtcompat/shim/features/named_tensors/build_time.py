"""The build-time names that a script for TensorRT 10 or 11 expects, on TensorRT 8."""

from __future__ import annotations

import contextlib
from typing import Any

from trtcompat.backends.native import Builder, Config, Layer, Member, Network, Tensor
from trtcompat.builder.profiles import add_profiles
from trtcompat.errors import InputError
from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import flags


def apply(shim: Shim) -> None:
    def build_engine_with_config(self: Builder, network: Network, config: Config) -> object:
        return self.build_engine(network, config)

    def add_cast(self: Network, input: Tensor, to_type: Member) -> Layer:
        layer = self.add_identity(input)
        layer.set_output_type(0, to_type)
        # The tensor takes that type only when types are inferred, and no longer once it is marked.
        layer.get_output(0).dtype  # noqa: B018
        return layer

    def get_creator(self: Any, name: str, version: str = "1", namespace: str = "") -> object:
        return self.get_plugin_creator(name, version, namespace)

    for owner, method in (
        ("Builder", build_engine_with_config),
        ("INetworkDefinition", add_cast),
        ("IPluginRegistry", get_creator),
    ):
        if shim.lacks(owner, method.__name__):
            shim.override(owner, method.__name__, method)

    for name in ("build_serialized_network", "build_engine_with_config"):
        _add_missing_profile(shim, name)

    # `create_network` drops this bit. Inputs and outputs keep their types, and the rest is FP32.
    owner = "NetworkDefinitionCreationFlag"
    if shim.lacks(owner, "STRONGLY_TYPED"):
        shim.add_member(owner, "STRONGLY_TYPED", flags.FIRST_SPARE_NUMBER)


def _add_missing_profile(shim: Shim, name: str) -> None:
    """For data-dependent shapes TensorRT 8.5 needs a profile, even if every input is static."""
    library, build = shim.library, shim.to_wrap("Builder", name)

    def method(self: Builder, network: Network, config: Config) -> object:
        has_profile = library.unpatched(config).num_optimization_profiles
        if not has_profile and eras.lacks_bindings(shim.state.scope.caller_era()):
            with contextlib.suppress(InputError):  # a dynamic input, which the build reports
                add_profiles(library, self, network, config, None)
        return build(self, network, config)

    method.__name__ = name
    shim.override("Builder", name, method)
