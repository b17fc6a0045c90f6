"""Keeping layers of an FP16 or BF16 build in FP32: those that are named, or that data asks for."""

from __future__ import annotations

import collections
import dataclasses
import difflib
import fnmatch
import logging
from typing import Any, Callable, Iterable, Sequence

from trtcompat.backends.library import Library
from trtcompat.builder.batches import Batches, read_batches
from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.builder.half import forbid_tf32, narrowable_layers
from trtcompat.builder.half_formats import finite_peak
from trtcompat.builder.half_roles import HEAVY
from trtcompat.builder.tensor_probe import probing, running
from trtcompat.builder.translation import Translation, build_network
from trtcompat.comparison import compare
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError, InputError

_FIRST_SUSPECTS = 4
_MOST_TRIALS = 32

_log = logging.getLogger("trtcompat")


def build_as_asked(
    library: Library,
    builder: Any,
    network: Any,
    config: Any,
    translation: Translation,
    keep_fp32: Sequence[str],
    calibration: Batches | None,
    tolerance: float | None,
) -> Any:
    """As `build_network`, with the options that keep layers of a narrow build in FP32."""
    translation = _keeping_fp32(library, network, translation, keep_fp32)
    if translation.half_format is None or calibration is None:
        return build_network(library, builder, network, config, translation)
    search = _Search(library, builder, network, config, translation)
    return search.build(calibration, tolerance)


def _keeping_fp32(
    library: Library, network: Any, translation: Translation, patterns: Sequence[str]
) -> Translation:
    """With the layers pinned whose name, or whose output's name, matches one of the patterns."""
    editor, kept = NetworkEditor(library, network), []
    layers: dict[str, list[Layer]] = collections.defaultdict(list)
    for layer in live_layers(editor) if patterns else ():
        for name in (layer.name, *(editor.unpatched(tensor).name for tensor in layer.outputs)):
            layers[name].append(layer)
    for pattern in patterns:
        # TensorRT's own names have brackets, which must not be read as a set of characters.
        names = fnmatch.filter(layers, pattern.replace("[", "[[]"))
        if not names:
            nearest = difflib.get_close_matches(pattern, layers, cutoff=0)
            raise InputError(
                f"keep_fp32 has {pattern!r}, which matches no layer or tensor. A pattern must "
                f"match a whole name, with * for any text. The nearest names are {nearest}."
            )
        kept += [layer for name in names for layer in layers[name]]
    return _pinning(library, translation, kept)


def _pinning(library: Library, translation: Translation, layers: Iterable[Layer]) -> Translation:
    pins = {layer.name: library.trt.DataType.FLOAT for layer in layers}
    return dataclasses.replace(
        translation, layer_precisions={**translation.layer_precisions, **pins}
    )


class _Search:
    """Finds few layers that must stay FP32 for the outputs to match FP32's on typical inputs."""

    def __init__(
        self, library: Library, builder: Any, network: Any, config: Any, translation: Translation
    ) -> None:
        assert translation.half_format is not None
        self._library = library
        self._build_arguments = (library, builder, network, config)
        self._editor = NetworkEditor(library, network)
        self._translation = translation
        self._half = translation.half_format
        self._samples: list[tuple[dict[str, Array], dict[str, Array]]] = []
        self._tolerance = self._half.tolerance
        self._plan: Any = None
        """Of the last trial that passed."""
        self._problem = ""
        """Of the last trial that failed."""

    def build(self, batches: Batches, tolerance: float | None) -> Any:
        """The plan, or None if TensorRT refused the network and told its logger why."""
        if tolerance is not None:
            self._tolerance = tolerance
        first = build_network(*self._build_arguments, self._translation)
        if first is None or not self._run_reference(batches):
            return None
        if self._accepts(first):
            _log.info("%s is within %g of FP32 as it is.", self._half.name, self._tolerance)
            return first
        first_problem = self._problem
        layers = narrowable_layers(self._editor, self._translation.layer_precisions, self._half)
        strain = self._strain(layers)
        overflowing = [layer for layer in layers if strain[layer] > self._half.largest]
        others = sorted((x for x in layers if x not in overflowing), key=lambda x: -strain[x])
        kept = self._needed(overflowing, others)
        heavy = {layer for layer in layers if layer.kind in HEAVY}
        if kept is None or (heavy and heavy.issubset(kept)):
            raise BuildError(
                f"{self._half.name} cannot reach the tolerance on the calibration data, "
                f"whichever layers stay FP32. With none, {first_problem}. Raise the tolerance, "
                "or build in FP32."
            )
        _log.warning(
            "In %s, %s. It is within the tolerance with %d of %d layers kept in FP32, of which %d "
            "would overflow. To build the same without calibration, pass keep_fp32=%r",
            *(self._half.name, first_problem, len(kept), len(layers), len(overflowing)),
            [layer.name for layer in layers if layer in kept],
        )
        return self._plan

    def _run_reference(self, batches: Batches) -> bool:
        with self._editor:
            forbid_tf32(self._editor, self._build_arguments[-1])
            plan = build_network(*self._build_arguments, Translation())
        if plan is not None:
            with running(self._library, plan) as engine:
                for batch in read_batches(batches, engine.inputs, engine.profiles):
                    feeds = {name: array.copy() for name, array in batch.items()}
                    self._samples.append((feeds, engine.run(feeds)))
        return plan is not None

    def _needed(self, overflowing: list[Layer], others: list[Layer]) -> list[Layer] | None:
        """Takes ever more of the others, from the front, and then gives up what it can."""
        if overflowing and self._passes(overflowing):
            return overflowing
        count = 0
        while count < len(others):
            count = 2 * count or _FIRST_SUSPECTS
            if self._passes(overflowing + others[:count]):
                more = _fewest(others[:count], lambda some: self._passes(overflowing + some))
                return overflowing + more
        return None

    def _passes(self, kept: list[Layer]) -> bool:
        translation = _pinning(self._library, self._translation, kept)
        plan = build_network(*self._build_arguments, translation, _log.debug)
        return plan is not None and self._accepts(plan)

    def _accepts(self, plan: Any) -> bool:
        with running(self._library, plan) as engine:
            for feeds, expected in self._samples:
                for name, array in engine.run(feeds).items():
                    problem = compare(array, expected[name], self._tolerance).problem
                    if problem:
                        self._problem = f"output {name!r} differs from FP32's: {problem}"
                        return False
        self._plan = plan
        return True

    def _strain(self, layers: list[Layer]) -> dict[Layer, float]:
        """How large each layer's data gets, or how many times smaller than the type can hold.

        Rounding grows with the values, so this one run of the FP32 network saves many builds.
        """
        tensors = {layer: _data_of(layer) for layer in layers}
        peaks: dict[Any, float] = collections.defaultdict(float)
        with probing(*self._build_arguments, (t for ts in tensors.values() for t in ts)) as probe:
            for feeds, _ in self._samples:
                for tensor, values in probe.run(feeds).items():
                    peaks[tensor] = max(peaks[tensor], finite_peak(values))
        smallest, largest = self._half.smallest, self._half.largest
        strains = {t: max(p, min(smallest / p, largest)) for t, p in peaks.items() if p}
        return {x: max((strains.get(t, 0) for t in tensors[x]), default=0) for x in layers}


def _data_of(layer: Layer) -> list[Any]:
    """Without an attention's mask, or the tensor that only joins its two layers."""
    ends = {"ATTENTION_INPUT": layer.inputs[:3], "ATTENTION_OUTPUT": layer.outputs}
    return [t for t in ends.get(layer.kind, layer.inputs + layer.outputs) if t is not None]


def _fewest(layers: Sequence[Layer], suffice: Callable[[list[Layer]], bool]) -> list[Layer]:
    """Starts from all the layers, and gives up ever shorter runs of them while the rest suffice."""
    kept = list(layers)
    runs = collections.deque(_halves(layers))
    for _ in range(_MOST_TRIALS):
        if not runs:
            break
        run = runs.popleft()
        given_up = set(run)
        rest = [layer for layer in kept if layer not in given_up]
        if rest and suffice(rest):
            kept = rest
        else:
            runs.extend(_halves(run))
    return kept


def _halves(layers: Sequence[Layer]) -> list[Sequence[Layer]]:
    middle = len(layers) // 2
    return [layers[:middle], layers[middle:]] if middle else []
