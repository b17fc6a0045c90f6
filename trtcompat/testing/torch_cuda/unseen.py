"""The parts of torch that have to do with devices, and that no function mode sees."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from trtcompat.shim.patching import Patcher
from trtcompat.testing.torch_cuda.namespace import Cuda, torch_is_asking
from trtcompat.testing.torch_cuda.tensors import CPU, Tensors
from trtcompat.testing.unsimulated import excuse


def patch_unseen(torch: Any, cuda: Cuda, tensors: Tensors, patcher: Patcher) -> None:
    for owner in (torch, torch.utils.dlpack):
        patcher.set(owner, "from_dlpack", tensors.sharing(owner.from_dlpack))
        patcher.set(owner, "to_dlpack", tensors.exporting(owner.to_dlpack))
    _describe_a_cuda_build(torch, cuda, patcher)
    _describe_storages(torch, tensors, patcher)
    _follow_torchscript(torch, tensors, patcher)
    _excuse_autocast(torch.autocast, patcher)
    _keep_devices_in_checkpoints(torch.serialization, tensors, patcher)


def _describe_a_cuda_build(torch: Any, cuda: Cuda, patcher: Patcher) -> None:
    def release(version: ModuleType) -> Any:
        if vars(version)["cuda"] or torch_is_asking():
            return vars(version)["cuda"]
        return f"{cuda.version // 1000}.{cuda.version % 1000 // 10}"

    is_built = torch.backends.cuda.is_built()
    patcher.set(torch.backends.cuda, "is_built", lambda: is_built or not torch_is_asking())
    members = {"cuda": property(release, lambda version, it: vars(version).update(cuda=it))}
    patcher.on_undo(setattr, torch.version, "__class__", type(torch.version))
    torch.version.__class__ = type("module", (ModuleType,), members)


def _describe_storages(torch: Any, tensors: Tensors, patcher: Patcher) -> None:
    answers: dict[str, Any] = {
        "data_ptr": tensors.start_of,
        "device": lambda storage: torch.device(tensors.location_of(storage)),
        "is_cuda": lambda storage: True,
    }

    def ask(name: str, original: Any) -> Any:
        def answer(storage: Any) -> Any:
            untyped = getattr(storage, "_untyped_storage", storage)
            if tensors.location_of(untyped) and not torch_is_asking():
                return answers[name](untyped)
            return original(storage) if callable(original) else original.__get__(storage)

        return answer if callable(original) else property(answer)

    for kind in (torch.UntypedStorage, torch.TypedStorage):
        for name in answers:
            patcher.set(kind, name, ask(name, getattr(kind, name)))


def _follow_torchscript(torch: Any, tensors: Tensors, patcher: Patcher) -> None:
    """A call counts as one operation, whose results are where its arguments were."""
    load = torch.jit.load

    def as_one_operation(run: Any) -> Any:
        return lambda *args, **kwargs: tensors.call(functools.partial(run), args, kwargs)

    def load_and_move(f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        if tensors.index_of(map_location) in (None, CPU):
            return load(f, map_location, *args, **kwargs)
        return load(f, "cpu", *args, **kwargs).to(map_location)

    for kind in (torch._C.ScriptFunction, torch._C.ScriptMethod):
        patcher.set(kind, "__call__", as_one_operation(kind.__call__))
    patcher.set(torch.jit, "load", load_and_move)


def _excuse_autocast(autocast: Any, patcher: Patcher) -> None:
    create = autocast.__init__

    @functools.wraps(create)
    def __init__(
        self: Any,
        device_type: str,
        dtype: Any = None,
        enabled: bool = True,
        *rest: Any,
        **more: Any,
    ) -> None:
        if device_type == "cuda" and enabled:
            excuse("torch's autocast is not simulated.", r"(?i)half|float16")
        create(self, device_type, dtype, enabled, *rest, **more)

    patcher.set(autocast, "__init__", __init__)


def _keep_devices_in_checkpoints(serialization: Any, tensors: Tensors, patcher: Patcher) -> None:
    restore, tag = serialization.default_restore_location, serialization.location_tag

    def restore_location(storage: Any, location: str) -> Any:
        if not location.startswith("cuda"):
            return restore(storage, location)
        tensors.place(storage, tensors.index_of(location))
        return storage

    patcher.set(serialization, "default_restore_location", restore_location)
    patcher.set(serialization, "location_tag", lambda it: tensors.location_of(it) or tag(it))
