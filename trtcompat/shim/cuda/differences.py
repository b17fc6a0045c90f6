"""Giving one of cuda-python's modules what the catalog says that other releases had."""

from __future__ import annotations

import contextlib
import functools
import re
from types import ModuleType
from typing import Callable, Sequence

from trtcompat.catalog.cuda_python import Entry, read_table
from trtcompat.shim.cuda.call_forms import Form, Translated
from trtcompat.shim.patching import Patcher

Expected = Callable[[], int]
"""The release that the caller was written for."""

#: Where a removed name went, if not to the same name without "_v2".
_SUCCESSORS = {
    "cuGraphInstantiateWithFlags": "cuGraphInstantiate",
    "cudaThreadExit": "cudaDeviceReset",
    "cudaThreadGetLimit": "cudaDeviceGetLimit",
    "cudaThreadSetLimit": "cudaDeviceSetLimit",
    "cudaThreadSynchronize": "cudaDeviceSynchronize",
}
#: The attributes that replace properties of a device, where their names differ.
_ATTRIBUTES = {
    "deviceOverlap": "GpuOverlap",
    "kernelExecTimeoutEnabled": "KernelExecTimeout",
    "maxTexture1DLinear": "MaxTexture1DLinearWidth",
}


class Adapter:
    def __init__(self, module: ModuleType, part: str, installed: int, patcher: Patcher) -> None:
        self._module = module
        self._table = read_table(part)
        self._installed = installed
        self._patcher = patcher

    def adapt(self, expected: Expected) -> None:
        fields = []
        for name, entry in self._table.items():
            owner, _, member = name.rpartition(".")
            latest = entry[max(entry)]
            if isinstance(latest, str):
                self._adapt_call(name, entry, expected)
            elif max(entry) >= self._installed:
                continue
            elif latest is not None:
                self._restore_number(owner, member, latest)
            elif owner == "cudaDeviceProp":
                fields.append(member)
            elif (successor := self._own(_successor(name))) is not None:
                self._patcher.set(self._module, name, successor)
        if fields and self._own("cudaDeviceProp"):
            self._restore_properties(fields)

    def _own(self, name: str) -> Callable[..., Sequence[object]] | None:
        found = vars(self._module).get(name)
        return found.__wrapped__ if isinstance(found, Translated) else found

    def _adapt_call(self, name: str, entry: Entry, expected: Expected) -> None:
        target = _successor(name) if max(entry) < self._installed else name
        function = self._own(target)
        if function is None:
            return
        forms = {release: Form.parse(str(text)) for release, text in entry.items()}
        text = self._table.get(target, {}).get(self._installed)
        installed = Form.parse(str(text)) if text else forms[max(forms)]

        @functools.lru_cache(maxsize=None)
        def nearest_first(meant: int) -> list[Form]:
            return [forms[n] for n in sorted(forms, key=lambda release: abs(release - meant))]

        if any(form != installed for form in forms.values()):
            function = Translated(
                self._module, function, installed, lambda: nearest_first(expected())
            )
        self._patcher.set(self._module, name, function)

    def _restore_number(self, enum: str, name: str, number: int) -> None:
        if not enum:
            self._patcher.set(self._module, name, number)
        elif (members := self._own(enum)) is not None and not hasattr(members, name):
            with contextlib.suppress(ValueError):  # the number went too, as for a retired GPU
                self._patcher.set(members, name, members(number))

    def _restore_properties(self, fields: list[str]) -> None:
        module, get = self._module, self._module.cudaGetDeviceProperties

        def attribute(field: str) -> property:
            name = f"cudaDevAttr{_ATTRIBUTES.get(field, field[0].upper() + field[1:])}"
            wanted = getattr(module.cudaDeviceAttr, name)
            return property(lambda self: module.cudaDeviceGetAttribute(wanted, self.device)[1] or 0)

        members = {field: attribute(field) for field in fields}
        with_fields = type("cudaDeviceProp", (module.cudaDeviceProp,), members)

        @functools.wraps(get)
        def get_properties(device: int) -> Sequence[object]:
            status, properties = get(device)
            if properties is None:
                return status, None
            view = with_fields(_ptr=properties.getPtr())
            view.device, view.storage = device, properties
            return status, view

        self._patcher.set(module, "cudaGetDeviceProperties", get_properties)


def _successor(name: str) -> str:
    return _SUCCESSORS.get(name) or re.sub(r"_v\d$", "", name)
