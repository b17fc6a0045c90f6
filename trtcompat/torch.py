"""An engine as a `torch.nn.Module`."""

from __future__ import annotations

from typing import Any, Hashable, Mapping, Sequence

from trtcompat.arrays.device_view import torch_stream_getter
from trtcompat.cuda.driver import LEGACY_STREAM
from trtcompat.engine import Engine, stream_calls_of
from trtcompat.errors import InputError, SetupError
from trtcompat.execution.call import Signature

try:
    import torch
except ImportError as error:
    raise SetupError(
        f"trtcompat.torch needs PyTorch, which cannot be imported ({error}). Install the build "
        "for your CUDA from pytorch.org."
    ) from error

__all__ = ["EngineModule"]

_KINDS_KEPT = 4096
_is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)


class EngineModule(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Runs an engine on torch's current stream, from CUDA tensors to new ones, without waiting.

    Give the inputs in the order of `engine.inputs`, or by name as keywords or in one dict. An only
    output is returned alone. Several come in a tuple, in the order of `engine.outputs`, or in a
    dict if the inputs were named. No gradient flows through it.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        if not isinstance(engine, Engine):
            raise InputError(
                f"EngineModule takes an engine from trtcompat.load or trtcompat.build, not a "
                f"{type(engine).__name__}."
            )
        self.engine = engine
        self._calls = stream_calls_of(engine)
        self._current_stream = torch_stream_getter(torch)
        self._device = torch.device("cuda", engine.device)
        self._names = [spec.name for spec in engine.inputs]
        self._output_types = [getattr(torch, spec.dtype.name) for spec in engine.outputs]
        self._known: dict[Hashable, tuple[Signature, list[tuple[Any, Any]]]] = {}

    def forward(self, /, *positional: Any, **named: Any) -> Any:
        if _is_compiling():  # torch.compile would try to trace trtcompat itself
            return torch.compiler.disable(self.forward)(*positional, **named)
        tensors: Sequence[Any] = positional
        if len(positional) == 1 and isinstance(positional[0], dict):
            named = {**positional[0], **named}
            positional = positional[1:]
        if named or len(positional) != len(self._names):
            tensors = self._in_order(positional, named)
        stream = self._current_stream(self.engine.device) or LEGACY_STREAM
        try:
            kind = tuple([(t.shape, t.dtype, t.get_device(), t.is_contiguous()) for t in tensors])
        except AttributeError:  # such as a list of a shape tensor's values
            kind = None
        known = self._known.get(kind)
        if known is None:
            outputs = self._check_and_run(tensors, stream, kind)
        else:
            signature, specs = known
            device = self._device
            outputs = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in specs]
            addresses = tuple([tensor.data_ptr() for tensor in (*tensors, *outputs)])
            self._calls.enqueue(signature, addresses, stream)
        if len(outputs) == 1:
            return outputs[0]
        if named:
            return {spec.name: output for spec, output in zip(self.engine.outputs, outputs)}
        return tuple(outputs)

    def _in_order(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        rest = self._names[len(positional) :]
        if len(positional) > len(self._names) or named.keys() != set(rest):
            raise InputError(
                f"The engine's inputs are {self._names}, but the call gives {len(positional)} by "
                f"position and {list(named)} by name. Give each once."
            )
        return [*positional, *(named[name] for name in rest)]

    def _check_and_run(self, tensors: Sequence[Any], stream: int, kind: Hashable) -> list[Any]:
        """For a kind of call that is new, or whose inputs need work each time."""
        feeds, as_given = {}, kind is not None
        for spec, given in zip(self._calls.inputs, tensors):
            if not isinstance(given, torch.Tensor):
                feeds[spec.name] = given
            elif spec.sets_shapes or spec.on_host:
                feeds[spec.name], as_given = given.detach().cpu().numpy(), False
            else:
                feeds[spec.name] = _fitted(spec.name, given, getattr(torch, spec.dtype.name))
                as_given &= feeds[spec.name].dtype == given.dtype and given.is_contiguous()
        signature = self._calls.read(feeds, None, stream).signature
        shapes = self._calls.output_shapes(signature)
        if shapes is None:
            return [self._shared(y) for y in self._calls.run(feeds, None, stream).values()]
        specs = list(zip(shapes, self._output_types))
        out = {
            output.name: torch.empty(shape, dtype=dtype, device=self._device)
            for output, (shape, dtype) in zip(self.engine.outputs, specs)
        }
        self._calls.run(feeds, out, stream)
        if as_given:
            if len(self._known) >= _KINDS_KEPT:
                self._known.clear()
            self._known[kind] = signature, specs
        return list(out.values())

    def _shared(self, array: Any) -> Any:
        try:
            return torch.from_dlpack(array)
        except BufferError:  # JetPack's NumPy is too old for DLPack
            return torch.as_tensor(array, device=self._device)

    def extra_repr(self) -> str:
        return repr(self.engine)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.engine,)


def _fitted(name: str, tensor: Any, dtype: Any) -> Any:
    """Contiguous, and widened if that changes no value. A check of values would have to wait."""
    if not tensor.is_cuda:
        raise InputError(f"Input {name!r} is on {tensor.device}. Move it to the GPU with .cuda().")
    same_kind = tensor.is_floating_point() == dtype.is_floating_point
    widens = same_kind and tensor.dtype != dtype == torch.promote_types(tensor.dtype, dtype)
    if tensor.dtype != dtype and not widens:
        raise InputError(
            f"Input {name!r} is {tensor.dtype}, but the engine takes {dtype}. If that holds your "
            f"values, convert it with .to({dtype})."
        )
    return tensor.detach().to(dtype).contiguous()
