"""Keeping a refittable engine's weights in FP32 and under their names, though it computes narrow.

A convolution's own kernel must have the type of its input. One that is read from a constant can
be cast on its way.
"""

from __future__ import annotations

from typing import Any

from trtcompat.backends.callbacks import error_recorder
from trtcompat.backends.loaded import create_runtime
from trtcompat.backends.log import quote
from trtcompat.builder.convolutions import add_twin, held_kernel
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.builder.half_choice import held_weights
from trtcompat.builder.io_types import replace_outputs
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError

MOVED_ROLES = ("KERNEL", "BIAS")
"""The members of `trt.WeightsRole` whose weights move to constants."""

_REFIT_FLAGS = ("REFIT", "REFIT_IDENTICAL", "REFIT_INDIVIDUAL", "STRIP_PLAN")


def is_refittable(editor: NetworkEditor, config: Any) -> bool:
    return any(editor.get_flag(config, name) for name in _REFIT_FLAGS)


def constant_name(layer: str, role: str) -> str:
    """Of the layer that gets a convolution's weights with that `trt.WeightsRole`."""
    return f"{layer} [{role}]"


def expose_weights(editor: NetworkEditor, config: Any) -> None:
    """In a refittable network, have the convolutions read their weights from constants."""
    layers = live_layers(editor) if is_refittable(editor, config) else []
    convolutions = [layer for layer in layers if layer.kind in ("CONVOLUTION", "DECONVOLUTION")]
    kernels = {layer: k for layer in convolutions if (k := held_kernel(editor, layer)) is not None}
    if not kernels:
        return
    sizes, twins = _named_weights(editor, config), {}
    moved: list[Array] = []
    for layer, kernel in kernels.items():
        bias = held_weights(editor, layer).get("bias")
        held = dict(zip(MOVED_ROLES, [kernel] if bias is None else [kernel, bias]))
        tensors = [editor.constant(a, constant_name(layer.name, role)) for role, a in held.items()]
        twins[layer.outputs[0]] = add_twin(editor, layer, layer.inputs[0], *tensors)
        moved += held.values()
    for layer in editor.layers():
        for index, tensor in enumerate(layer.inputs):
            if tensor in twins:
                editor.set_input(layer, index, twins[tensor])
    replace_outputs(editor, twins)
    _name_again(editor, moved, sizes)


def _named_weights(editor: NetworkEditor, config: Any) -> dict[str, int]:
    """The size of each, by its name. A network does not tell its names, but an engine does."""
    library = editor.library
    with library.log.capture() as errors:
        plan = editor.build(config)
        runtime = library.unpatched(create_runtime(library))
        runtime.engine_host_code_allowed = True  # the plan is our own
        engine = None if plan is None else runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise BuildError(
            "A refittable network is first built in FP32, to learn the names of its weights, and "
            f"{library} refused that.{quote(*errors)}"
        )
    refitter = library.unpatched(library.trt.Refitter(engine, library.log.logger))
    made_up = {f"{layer} {role.name}" for layer, role in zip(*refitter.get_all())}
    names = (name for name in refitter.get_all_weights() if name not in made_up)
    return {name: refitter.get_weights_prototype(name).size for name in names}


def _name_again(editor: NetworkEditor, moved: list[Array], sizes: dict[str, int]) -> None:
    """A name reaches only the layers that had the weights when it was given.

    TensorRT refuses it for any other weights, which shows whose it is.
    """
    network = editor.network
    before, network.error_recorder = network.error_recorder, error_recorder(editor.library, [])
    try:
        for array in moved:
            candidates = (name for name, size in sizes.items() if size == array.size)
            any(network.set_weights_name(array, name) for name in candidates)
    finally:
        network.error_recorder = before
