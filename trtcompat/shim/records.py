"""What the shim notes about TensorRT's objects.

A layer or a tensor can have several Python objects, each dying when the script drops it. So the
notes belong to the network, and each object is tagged as it is handed to the script. Notes refer
to layers by index, since holding one could keep its network alive for ever.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from trtcompat.backends.library import Library
from trtcompat.backends.native import Engine, Layer, Member, Network, Profile, Tensor
from trtcompat.catalog.releases import FIRST_WITH_INT64
from trtcompat.errors import BuildError
from trtcompat.shim import eras
from trtcompat.shim.side_table import SideTable

if TYPE_CHECKING:
    from trtcompat.builder.model import OnnxModel
    from trtcompat.shim.features.bindings.context_state import ContextState
    from trtcompat.shim.features.bindings.int32 import Int32Buffers
    from trtcompat.shim.features.bindings.numbering import Bindings
    from trtcompat.shim.features.bindings.plan_facts import PlanFacts
    from trtcompat.shim.features.implicit_batch.marked_plans import BatchLimits

Tagged = TypeVar("Tagged")


@dataclass
class BuilderRecord:
    """The settings that lived on the builder up to TensorRT 7, or 9 for the batch size."""

    max_batch_size: int = 1
    max_workspace_size: int = 0
    fp16_mode: bool = False
    int8_mode: bool = False
    int8_calibrator: Any = None
    strict_type_constraints: bool = False
    refittable: bool = False
    debug_sync: bool = False
    average_find_iterations: int = 1
    min_find_iterations: int = 2


@dataclass
class ConfigRecord:
    """The settings that the installed TensorRT has no place for, or does not give back."""

    #: Names of `BuilderFlag` members.
    flags: set[str] = field(default_factory=set)
    #: Numbers of restored `PreviewFeature` members that are on.
    preview_features: set[int] = field(default_factory=set)
    #: The bits of restored `TacticSource` members.
    tactic_sources: int = 0
    int8_calibrator: Any = None
    calibration_profile: Profile | None = None
    profiles: list[Profile] = field(default_factory=list)
    timing_cache: object = None
    #: TensorRT's own properties that the script assigned, for making a copy.
    assigned: dict[str, Any] = field(default_factory=dict)
    quantization_flags: int = 0
    min_timing_iterations: int = 1
    #: Whether it went through a name that TensorRT 10 removed.
    used_by_old_code: bool = False


@dataclass
class LayerRecord:
    net: NetworkRecord
    index: int
    #: For an input that passes through helpers, the index of the first.
    detours: dict[int, int] = field(default_factory=dict)
    #: The index of the helper whose output the script takes for this layer's.
    stand_in: int | None = None
    #: Properties as the script assigned them, where TensorRT holds something else.
    assigned: dict[str, Any] = field(default_factory=dict)
    output_types: dict[int, Member] = field(default_factory=dict)
    fully_connected: bool = False

    @property
    def unpatched(self) -> Layer:
        """The layer with only TensorRT's own attributes, and only those of `ILayer`."""
        return self.net.own_layer(self.index)

    def input(self, slot: int) -> Tensor:
        """The tensor that the script connected."""
        if slot in self.detours:
            return self.net.own_layer(self.detours[slot]).get_input(0)
        return self.unpatched.get_input(slot)


class NetworkRecord:
    """The notes on one network."""

    def __init__(self, records: Records, network: Network, era: int | None = None) -> None:
        self.records = records
        self.library = records.library
        self._network = weakref.ref(network)
        self.era = era
        #: Whether axis 0 of every tensor is a batch axis that the script does not see.
        self.implicit = False
        #: Whether the script may mix half and float, which the installed TensorRT forbids.
        self.mixes_types = False
        #: The model that the network came from, until the script edits the network.
        self.model: OnnxModel | None = None
        self.parsed = False
        #: The indices, ascending, of layers that the script did not ask for and does not see.
        self.helpers: list[int] = []
        #: For each input that was added after a layer, by its index, the index of the next layer.
        self.late_inputs: dict[int, int] = {}
        self.layers: dict[int, LayerRecord] = {}
        #: Assigned types, formats and dynamic ranges, by tensor name.
        self.tensor_types: dict[str, Member] = {}
        self.tensor_formats: dict[str, int] = {}
        self.dynamic_ranges: dict[str, tuple[float, float]] = {}
        #: For how many layers TensorRT 8 would have inferred the types by now.
        self.inferred_layers = 0
        self._producers: dict[str, int] = {}
        self._layers_in_producers = 0
        #: TensorRT does not copy weights, so they must live as long as the network.
        self.weights: list[object] = []

    @property
    def network(self) -> Network:
        return cast(Network, self._network())

    @property
    def unpatched(self) -> Network:
        """The network with only TensorRT's own attributes."""
        return self.library.unpatched(self.network)

    @property
    def narrows_int64(self) -> bool:
        return self.library.can.int64 and self.era is not None and self.era < FIRST_WITH_INT64

    def own_layer(self, index: int) -> Layer:
        return self.library.unpatched(self.unpatched.get_layer(index))

    def inputs(self) -> list[Tensor]:
        """Unpatched views of the network's inputs."""
        return [
            self.library.unpatched(self.unpatched.get_input(i))
            for i in range(self.unpatched.num_inputs)
        ]

    def outputs(self) -> list[Tensor]:
        """Unpatched views of the network's outputs."""
        return [
            self.library.unpatched(self.unpatched.get_output(i))
            for i in range(self.unpatched.num_outputs)
        ]

    def shape_of(self, tensor: Tensor) -> tuple[int, ...]:
        """The real shape, with the batch axis."""
        return tuple(self.library.unpatched(tensor).shape)

    def assigned_io_types(self) -> dict[str, Member]:
        names = (tensor.name for tensor in self.inputs() + self.outputs())
        return {name: self.tensor_types[name] for name in names if name in self.tensor_types}

    def note_edit(self) -> None:
        self.model = None

    def outdate_types(self, first_layer: int = 0) -> None:
        """TensorRT 8 inferred again from a changed layer on, or after rewiring from the start."""
        self.inferred_layers = min(self.inferred_layers, first_layer)

    def producer_of(self, name: str) -> int:
        """The index of the layer that computes a tensor, or -1 for an input."""
        for index in range(self._layers_in_producers, self.unpatched.num_layers):
            self._producers.update(dict.fromkeys(self.output_names(index), index))
            self._layers_in_producers = index + 1
        return self._producers.get(name, -1)

    def output_names(self, index: int) -> list[str]:
        layer = self.own_layer(index)
        outputs = map(layer.get_output, range(layer.num_outputs))
        return [self.library.unpatched(tensor).name for tensor in outputs if tensor is not None]

    def follow_renaming(self, before: str, after: str) -> None:
        tables: list[dict[str, Any]] = [self.tensor_types, self.tensor_formats, self.dynamic_ranges]
        for table in (*tables, self._producers):
            if before in table:
                table[after] = table.pop(before)

    def add_helper(self, method: str, *args: object) -> Layer:
        """Add a layer that the script does not see, and return its unpatched view."""
        layer: Layer = getattr(self.unpatched, method)(*args)
        self.helpers.append(self.unpatched.num_layers - 1)
        return self.library.unpatched(layer)

    def tag_layer(self, layer: Layer, index: int) -> LayerRecord:
        return self.records.layers.set(
            layer, self.layers.setdefault(index, LayerRecord(self, index))
        )

    def tag(self, member: Tagged) -> Tagged:
        """Note that a tensor, a loop, a conditional or a parser belongs here, and return it."""
        if member is not None:
            self.records.homes.set(member, self)
        return member


@dataclass
class EngineRecord:
    #: The handle of the CUDA context that it was loaded under, or 0 if that is not known.
    cuda_context: int = 0
    #: Of the code that loaded or built it. None if that was not covered.
    era: int | None = None
    facts: PlanFacts | None = None
    bindings: Bindings | None = None


@dataclass
class ContextRecord:
    #: Set once TensorRT 8's calls are used on it, where they are missing.
    by_binding: ContextState | None = None
    #: By tensor name, where TensorRT has no named tensors.
    addresses: dict[str, int] = field(default_factory=dict)
    implicit_batch: BatchLimits | None = None
    int32: Int32Buffers | None = None


class Records:
    """All that one installation notes about the objects of one TensorRT."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.builders = SideTable(lambda _: BuilderRecord())
        self.configs = SideTable(lambda _: ConfigRecord())
        self.engines = SideTable(lambda _: EngineRecord())
        self.contexts = SideTable(lambda _: ContextRecord())
        #: A network from before `install` gets a record without an era.
        self.networks = SideTable(lambda network: NetworkRecord(self, network))
        #: The network of each tensor, loop, conditional and parser.
        self.homes: SideTable[NetworkRecord] = SideTable(_refuse_stranger)
        self.layers: SideTable[LayerRecord] = SideTable(_refuse_stranger)
        #: The logger that TensorRT shares, held for each builder, runtime and refitter.
        self.shared_loggers: SideTable[object] = SideTable(lambda _: None)

    def add_network(self, network: Network, era: int | None) -> NetworkRecord:
        return self.networks.set(network, NetworkRecord(self, network, era))

    def is_old(self, engine: Engine) -> bool:
        """Whether code that thinks in bindings created this engine."""
        return eras.has_bindings(self.engines.of(engine).era)

    def is_new(self, engine: Engine) -> bool:
        return eras.lacks_bindings(self.engines.of(engine).era)


def _refuse_stranger(member: Layer | Tensor) -> NoReturn:
    raise BuildError(
        f"trtcompat does not know which network {member.name!r} belongs to. Get it from the "
        "network again, after trtcompat.install()."
    )
