"""What is known of a program's engine calls, and its form as JSON."""

from __future__ import annotations

import hashlib
import math
from dataclasses import asdict, dataclass, field
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np

from trtcompat.dtypes import Array, ml_dtype


class Limits(NamedTuple):
    calls: int = 100
    nbytes: int = 256 << 20
    """Of arrays. One that occurs again counts once."""


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    digest: str | None
    """Of its bytes, which are stored under that name. None if they could not be read."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.numpy_dtype.itemsize

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        is_narrow = self.dtype.startswith(("bfloat", "float8"))
        return ml_dtype(self.dtype) if is_narrow else np.dtype(self.dtype)


@dataclass(frozen=True)
class Call:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    """In the order in which the program bound them."""
    succeeded: bool
    raw: bool
    """Whether the program handled addresses itself, so that order and types matter to it."""
    file: str
    line: int
    thread: str
    """Tells threads and processes apart."""
    tensorrt: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else "a worker thread"

    def stored(self) -> Iterator[Tensor]:
        return (tensor for tensor in self.inputs + self.outputs if tensor.digest is not None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Call:
        sides = {
            side: tuple(Tensor(**{**t, "shape": tuple(map(int, t["shape"]))}) for t in fields[side])
            for side in ("inputs", "outputs")
        }
        return cls(**{**fields, **sides})


@dataclass
class Recording:
    calls: list[Call]
    limits: Limits
    read: Callable[[str], bytes]
    """The bytes that have a digest."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How often each kind of thing was not recorded."""
    complete: bool = True
    """False once a limit was reached."""

    @property
    def concurrent(self) -> bool:
        return len({call.thread for call in self.calls}) > 1

    def values(self, tensor: Tensor) -> Array:
        assert tensor.digest is not None
        return np.frombuffer(self.read(tensor.digest), tensor.numpy_dtype).reshape(tensor.shape)

    def omissions(self) -> list[str]:
        return [f"{what}: {count}" for what, count in self.left_out.items()]


def digest_of(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
