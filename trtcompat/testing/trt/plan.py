"""What a simulated plan holds, how it is stored, and running it through onnxruntime."""

from __future__ import annotations

import dataclasses
import functools
import json
import struct
from types import SimpleNamespace
from typing import Any, Mapping, NamedTuple

import numpy as np

from trtcompat.dtypes import Array, DType, numpy_dtype
from trtcompat.testing.trt.graphs import open_session
from trtcompat.testing.trt.world import Shape, World
from trtcompat.testing.unsimulated import note

# TensorRT's magic, then the simulator's own mark and format, the plan's size and the JSON's.
HEADER = struct.Struct("<4s4sQQQ")
MARK, FORMAT = b"\0sim", 2  # 2 added fields that have defaults
REAL_MAGICS = (b"ptrt", b"ftrt", b"vtrt")
REAL_PLAN = (
    "The simulator loads only plans that it built. Let the ONNX model stand in for a real one: "
    "plans={PLAN: MODEL} in nox_matrix, --trtcompat-plan PLAN=MODEL for pytest, or --plan for run."
)
SCRATCH_BYTES = 1024
RUNTIME_TYPES = {"float": "float32", "double": "float64"}

# The assertions that fail in TensorRT 8.5.3 and in TensorRT-RTX 1.4, and the text after each.
OLD_BAD_MAGIC = "magicTagRead == kMAGIC_TAG", "Magic tag does not match"
OLD_BAD_SIZE = "sizeRead == mEnd - mCurrent", "Size specified in header does not match archive size"
BAD_MAGIC = (
    "header.magicTag == kEXPECTED_MAGIC_TAG",
    "Trying to load an engine created with incompatible serialization version.",
)
BAD_SIZE = "plan.header.size == blobSize", ""


class BadPlanError(Exception):
    """Its arguments are those of `Log.error` after the place."""


class ModelError(Exception):
    """onnxruntime refused the model, or these inputs."""


@dataclasses.dataclass
class Tensor:
    name: str
    key: str  # its name in the ONNX graph
    dtype: str
    shape: Shape
    is_input: bool
    is_shape: bool = False
    data_dependent_axes: Shape = ()
    holds_indices: bool = False  # written by the very layer that finds its size
    aliased_input: str | None = None  # whose buffer an output must share
    is_broadcast: bool = False  # one input for all items of an implicit batch
    int8_step: float = 1.0  # what 1 stands for, in an INT8 output of a network that computes floats
    profile_shapes: list[Shape] = dataclasses.field(default_factory=list)
    ranges: list[list[Shape]] = dataclasses.field(default_factory=list)  # min, opt, max by profile

    @property
    def numpy_dtype(self) -> DType:
        return numpy_dtype(SimpleNamespace(name=self.dtype))

    def stored(self, result: Array) -> Array:
        if self.dtype == "INT8" and result.dtype.kind == "f":
            result = np.clip(np.round(result / self.int8_step), -128, 127)
        return result.astype(self.numpy_dtype)


class Refittable(NamedTuple):
    key: str  # of its Constant node
    layer: str
    role: str
    name: str | None
    dtype: str
    size: int


@dataclasses.dataclass
class Plan:
    version: str
    name: str
    tensors: list[Tensor]
    layers: list[str]
    profiles: int
    shares_profiles: bool
    data_dependent: bool  # some tensor's shape is, even if no output's
    model: bytes
    max_batch_size: int = 0  # with implicit batch, where the model is that of one item
    refittable: list[Refittable] | None = None
    version_compatible: bool = False
    has_host_code: bool = False
    verbosity: str = "LAYER_NAMES_ONLY"
    scratch_bytes: int = SCRATCH_BYTES

    @property
    def inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.is_input]

    @property
    def outputs(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if not tensor.is_input]

    @functools.cached_property
    def session(self) -> Any:
        return open_session(self.model)

    def replace_model(self, model: bytes) -> None:
        self.model = model
        vars(self).pop("session", None)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Arrays go in and out by tensor name, in the engine's types and not the graph's."""
        try:
            types = {
                value.name: value.type[len("tensor(") : -1] for value in self.session.get_inputs()
            }
            arrays = {
                t.key: feeds[t.name].astype(RUNTIME_TYPES.get(types[t.key], types[t.key]))
                for t in self.inputs
            }
            results = self.session.run([tensor.key for tensor in self.outputs], arrays)
        except Exception as error:  # onnxruntime's exceptions share no base
            raise ModelError(str(error)) from None
        with np.errstate(all="ignore"):
            return {t.name: t.stored(np.asarray(r)) for t, r in zip(self.outputs, results)}

    def output_shapes(self, settings: Mapping[str, Shape]) -> dict[str, Shape]:
        """By a trial run. `settings` holds each input's shape, or a shape tensor's values."""
        feeds = {
            t.name: np.reshape(settings[t.name], t.shape)
            if t.is_shape
            else np.zeros(settings[t.name], bool)
            for t in self.inputs
        }
        try:
            results = self.run(feeds)
        except ModelError:  # an integer divisor, say
            results = self.run({name: a if a.dtype != bool else ~a for name, a in feeds.items()})
        return {name: array.shape for name, array in results.items()}

    def serialize(self, world: World) -> bytes:
        fields = json.dumps({**dataclasses.asdict(self), "model": None}).encode()
        size = HEADER.size + len(fields) + len(self.model)
        return HEADER.pack(_magic(world), MARK, FORMAT, size, len(fields)) + fields + self.model


def deserialize(data: bytes, world: World) -> Plan:
    magic, mark, plan_format, size, length = HEADER.unpack(data[: HEADER.size].ljust(HEADER.size))
    old = world.release < (8, 6)
    if not data:
        raise BadPlanError("Cannot deserialize with an empty memory buffer.")
    if magic in REAL_MAGICS and len(data) >= HEADER.size and mark != MARK:
        raise BadPlanError(note(REAL_PLAN), 1, "Serialization")
    if magic != _magic(world):
        raise _assertion(*(OLD_BAD_MAGIC if old else BAD_MAGIC))
    if len(data) >= HEADER.size and not 1 <= plan_format <= FORMAT:
        raise BadPlanError("A later trtcompat wrote this simulated plan.", 1, "Serialization")
    if size != len(data):
        raise _assertion(*(OLD_BAD_SIZE if old else BAD_SIZE))
    try:
        fields = json.loads(data[HEADER.size :][:length])
        fields["tensors"] = [_tensor(**tensor) for tensor in fields["tensors"]]
        if fields.get("refittable"):
            fields["refittable"] = [Refittable(*weights) for weights in fields["refittable"]]
        plan = Plan(**{**fields, "model": data[HEADER.size + length :]})
        plan.session  # noqa: B018
    except Exception:
        raise _assertion("crc32Read == crc32", "CRC-32 checksum does not match") from None
    built_by = tuple(int(part) for part in plan.version.split(".")[:2])
    is_later = built_by[0] == world.major and built_by <= world.release
    if plan.version == world.version or (plan.version_compatible and is_later):
        return plan
    if world.major < 10:
        both = f"Current Version: {world.version}, Serialized Engine Version: {plan.version}"
        raise _assertion("stdVersionRead == version", f"Version tag does not match. Note: {both}")
    raise BadPlanError(
        "The engine plan file is not compatible with this version of TensorRT, expecting library "
        f"version {world.version} got {plan.version}, please rebuild.",
        6,
    )


def _tensor(shape: Any, profile_shapes: Any, ranges: Any, **fields: Any) -> Tensor:
    """JSON has made lists of the shapes."""
    return Tensor(
        shape=tuple(shape),
        profile_shapes=list(map(tuple, profile_shapes)),
        ranges=[list(map(tuple, bounds)) for bounds in ranges],
        **fields,
    )


def _magic(world: World) -> bytes:
    return b"ptrt" if world.release < (8, 6) else b"ftrt"


def _assertion(condition: str, text: str) -> BadPlanError:
    return BadPlanError(f"Serialization assertion {condition} failed.{text}", 1, "Serialization")
