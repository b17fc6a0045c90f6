"""Running a live network on the GPU, to read the tensors inside it."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Iterator, Mapping

from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.builder.editor import NetworkEditor, spare_name
from trtcompat.builder.flow import inner_tensors, live_layers, varying_tensors
from trtcompat.builder.io_types import allow_linear, set_outputs
from trtcompat.builder.profiles import Profiles, add_profiles
from trtcompat.cuda import current_device
from trtcompat.dtypes import Array
from trtcompat.engine import Engine, load
from trtcompat.errors import BuildError

FLOAT_TYPES = ("FLOAT", "HALF", "BF16")


class Probe:
    """An engine whose outputs are copies of some tensors of a network."""

    def __init__(self, engine: Engine, output_names: Mapping[Any, str]) -> None:
        self._engine = engine
        self._output_names = output_names
        self.inputs = engine.inputs
        self.profiles = engine.profiles

    def run(self, feeds: Mapping[str, Any]) -> dict[Any, Array]:
        """The values of each tensor, as float32."""
        outputs = self._engine.run(feeds)
        return {tensor: outputs[name] for tensor, name in self._output_names.items()}


@contextlib.contextmanager
def probing(
    library: Library, builder: Any, network: Any, config: Any, tensors: Iterable[Any]
) -> Iterator[Probe]:
    """Build as much of the network, as it is now, as these tensors need.

    Only floating-point data is read: not constants, shapes, or what is inside a loop or a branch.
    """
    with NetworkEditor(library, network) as editor:
        copies = {tensor: _copy(editor, tensor) for tensor in _readable(editor, list(tensors))}
        names = {tensor: editor.unpatched(copy).name for tensor, copy in copies.items()}
        if copies:  # a network needs an output
            set_outputs(editor, list(copies.values()))
        for view in map(editor.unpatched, editor.inputs()):
            allow_linear(editor, view)
        with library.log.capture() as errors:
            plan = library.unpatched(builder).build_serialized_network(network, config)
    if plan is None:
        raise BuildError(
            f"{library} cannot build the network to measure its tensors. Check that it builds in "
            f"FP32, and that the GPU has memory to spare.{quote(*errors)}"
        )
    with running(library, plan) as engine:
        del plan
        yield Probe(engine, names)


def running(library: Library, plan: Any) -> Engine:
    """A plan on the current GPU, for a few runs."""
    return load(
        plan, tensorrt=library.name, device=current_device(), max_runners=1, cuda_graphs=False
    )


def quick_config(
    library: Library, builder: Any, network: Any = None, profiles: Profiles | None = None
) -> Any:
    """A config that builds soon rather than well. With a network, it has these profiles for it."""
    config = library.unpatched(builder).create_builder_config()
    if library.has("IBuilderConfig.builder_optimization_level"):
        library.unpatched(config).builder_optimization_level = 0
    if network is not None:
        add_profiles(library, builder, network, config, profiles)
    return config


def _readable(editor: NetworkEditor, tensors: list[Any]) -> list[Any]:
    layers = live_layers(editor, tensors)
    data = varying_tensors(editor.inputs(), layers) - inner_tensors(layers)
    tensors = [tensor for tensor in dict.fromkeys(tensors) if tensor in data]
    return [tensor for tensor in tensors if editor.unpatched(tensor).dtype.name in FLOAT_TYPES]


def _copy(editor: NetworkEditor, tensor: Any) -> Any:
    """Marking the tensor itself would fix its type, and an input cannot be marked."""
    if editor.strongly_typed:
        copy = editor.cast(tensor, editor.types.FLOAT)
    else:
        copy = editor.unpatched(editor.network.add_identity(tensor)).get_output(0)
    editor.unpatched(copy).name = spare_name("probe")
    return copy
