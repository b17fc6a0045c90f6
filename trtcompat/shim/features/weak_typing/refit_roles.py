"""Refitting a convolution by its name and a role, though an FP16 build moved its weights."""

from __future__ import annotations

from typing import Callable, Sequence

from trtcompat.backends.native import Member
from trtcompat.builder.half_refit import MOVED_ROLES, constant_name
from trtcompat.shim.core import Shim

_OWNER = "Refitter"


def apply(shim: Shim) -> None:
    native, roles = shim.unpatched(shim.library.trt.Refitter), shim.library.trt.WeightsRole

    def set_weights(self: object, layer_name: str, role: Member, weights: object) -> bool:
        constant = constant_name(layer_name, role.name)
        if constant in native.get_all(self)[0]:
            layer_name, role = constant, roles.CONSTANT
        return bool(native.set_weights(self, layer_name, role, weights))

    def as_created(name: str, role: Member) -> tuple[str, Member]:
        for moved in MOVED_ROLES:
            if name.endswith(suffix := constant_name("", moved)):
                return name[: -len(suffix)], getattr(roles, moved)
        return name, role

    def listing(method: str) -> Callable[[object], tuple[Sequence[object], ...]]:
        def list_weights(self: object) -> tuple[Sequence[object], ...]:
            pairs = list(map(as_created, *getattr(native, method)(self)))
            return [name for name, _ in pairs], [role for _, role in pairs]

        return list_weights

    shim.override_all(_OWNER, set_weights)
    for method in ("get_all", "get_missing"):
        shim.override(_OWNER, method, listing(method))
