"""An ONNX model as bytes. Only looking inside it needs the onnx package."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from trtcompat.backends.library import Library
from trtcompat.errors import BuildError, InputError
from trtcompat.extras import require

if TYPE_CHECKING:
    import onnx

    ModelSource = Union[str, os.PathLike[str], bytes, bytearray, memoryview]

# The entry {key: "location", value: ...} of a tensor's external data, up to the value's length.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


@dataclass(frozen=True)
class OnnxModel:
    data: bytes = field(repr=False)
    path: Path | None = None
    """Where the model came from, which locates its external data."""

    @classmethod
    def read(cls, source: ModelSource) -> OnnxModel:
        if isinstance(source, (str, os.PathLike)):
            try:
                return cls(Path(source).read_bytes(), Path(source))
            except OSError as error:
                raise BuildError(f"Cannot read the model: {error}. Check the path.") from error
        try:
            return cls(bytes(memoryview(source)))
        except TypeError:
            raise InputError(
                f"The model must be the path or the bytes of an ONNX file, not a "
                f"{type(source).__name__}. For an onnx.ModelProto, pass model.SerializeToString()."
            ) from None

    def __str__(self) -> str:
        return "the model" if self.path is None else repr(str(self.path))

    @property
    def folder(self) -> str:
        """What the locations of external data are relative to."""
        return os.getcwd() if self.path is None else os.path.dirname(os.path.abspath(self.path))

    def external_files(self) -> list[Path]:
        """The files that hold its weights, as far as they exist."""
        locations: dict[str, None] = {}
        for match in _LOCATION.finditer(self.data):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
            locations[os.fsdecode(self.data[match.end() : match.end() + length])] = None
        paths = (Path(self.folder, location) for location in locations)
        return [path for path in paths if os.path.isfile(path)]

    def digest(self) -> str:
        """The SHA-256 of the model and its external data."""
        digest = hashlib.sha256(self.data)
        for path in self.external_files():
            try:
                with path.open("rb") as file:
                    while block := file.read(1 << 20):
                        digest.update(block)
            except OSError as error:
                raise BuildError(f"Cannot read the weights of {self}: {error}.") from error
        return digest.hexdigest()

    def parse(self, library: Library, parser: Any) -> bool:
        """Fill the parser's network, through TensorRT's own method."""
        path = () if self.path is None else (os.path.abspath(self.path),)
        return bool(library.unpatched(parser).parse(self.data, *path))

    def decode(self, purpose: str) -> onnx.ModelProto:
        """A fresh copy to edit, without its external data. `purpose` starts an error's sentence."""
        proto: onnx.ModelProto = require("onnx", extra="onnx", purpose=purpose).ModelProto()
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

        try:
            proto.ParseFromString(self.data)
        except DecodeError as error:
            raise BuildError(f"Cannot read {self} as ONNX: {error}. Export it again.") from error
        return proto

    def edited(self, proto: onnx.ModelProto) -> OnnxModel:
        """The model that `proto` describes, with this one's external data."""
        return OnnxModel(proto.SerializeToString(), self.path)
