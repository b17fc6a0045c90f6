"""Loading plans: the arguments of each version, the stock plugins, and the engine's era."""

from __future__ import annotations

from typing import Any

from trtcompat import catalog, plan
from trtcompat.backends.library import Library
from trtcompat.backends.native import Engine
from trtcompat.backends.plugins import load_plugins
from trtcompat.builder import io_record
from trtcompat.shim import eras, report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.loaded import facts_of
from trtcompat.shim.features.loading import refused_plans
from trtcompat.shim.features.named_tensors import run_time
from trtcompat.shim.features.renames import refuse
from trtcompat.shim.messages import say_once
from trtcompat.written_for import Decision

_CHUNK_BYTES = 1 << 20
_LAST_WITH_PLUGIN_FACTORIES = 7
_READERS_WENT = 11


class IStreamReader:
    """The base class of TensorRT 10's readers. A subclass defines `read(size) -> bytes`."""


def apply(shim: Shim) -> None:
    library = shim.library
    deserialize = library.unpatched(library.trt.Runtime).deserialize_cuda_engine

    def deserialize_cuda_engine(self: object, *args: object, **kwargs: object) -> object:
        written_for = shim.state.scope.caller_written_for()
        if written_for is None:
            return _adopt(shim, deserialize(self, *args, **kwargs), None)
        source = _read_if_refused(shim, _source_of(written_for.major, *args, **kwargs))
        data = _as_bytes(source)
        if data is not None:
            return _adopt(shim, _load(library, self, data), written_for)
        if source is None:
            say_once("The plan is None: the build before this call failed, and logged why.")
        return _adopt(shim, deserialize(self, source), written_for)

    def name(self: Engine) -> str:
        return io_record.strip(shim.unpatched(self).name)

    shim.override_all("Runtime", deserialize_cuda_engine)
    shim.override("ICudaEngine", "name", property(name))
    if shim.installed >= _READERS_WENT:
        shim.restore(catalog.MODULE, "IStreamReader", IStreamReader)


def _source_of(
    era: int, serialized_engine: object = None, *more: object, **keywords: object
) -> object:
    """The plan, out of the arguments of any version. TensorRT 4 gave a size before the factory."""
    factory = keywords.pop("plugin_factory", None)
    readers = [
        keywords.pop(key) for key in ("stream_reader", "stream_reader_v2") if key in keywords
    ]
    if keywords or (more and era > _LAST_WITH_PLUGIN_FACTORIES):
        raise TypeError("deserialize_cuda_engine() takes one argument, the serialized engine")
    if more:
        report.hit("Runtime", "deserialize_cuda_engine")
    if any(not isinstance(extra, (int, type(None))) for extra in (*more, factory)):
        refuse(catalog.named("IPluginFactory")[0])
    return readers[0] if readers else serialized_engine


def _read_if_refused(shim: Shim, source: Any) -> object:
    """Only TensorRT 10 takes an `IStreamReader`, though RTX 1.4 has the class."""
    reader_class = vars(shim.patched).get("IStreamReader", ())
    if isinstance(source, reader_class) and shim.installed >= _READERS_WENT:
        return b"".join(iter(lambda: bytes(source.read(_CHUNK_BYTES)), b""))
    return source


def _as_bytes(source: Any) -> memoryview | None:
    """None for a reader of TensorRT's own, and for a mistake that TensorRT will name."""
    try:
        return memoryview(source).cast("B")
    except TypeError:
        return None


def _load(library: Library, runtime: Any, data: memoryview) -> Engine | None:
    deserialize = library.unpatched(runtime).deserialize_cuda_engine
    header, metadata, data = plan.split_header(data)
    if header:
        say_once(f"Skipped the Ultralytics metadata that precedes this plan: {metadata}")
    engine: Engine | None = deserialize(data)
    if engine is None and _register_stock_plugins(library):
        engine = deserialize(data)
        if engine is not None:
            say_once("The plan loaded at the second try, with TensorRT's stock plugins registered.")
    if engine is None:
        cause = refused_plans.explain(library, runtime, data)
        say_once(f"deserialize_cuda_engine returned None. {cause}")
    return engine


def _register_stock_plugins(library: Library) -> bool:
    """Whether that added any. It is a last resort, as a script's own may bear the same names."""
    before = _count_plugins(library)
    load_plugins(library)
    return _count_plugins(library) > before


def _count_plugins(library: Library) -> int:
    registry = library.unpatched(library.trt.get_plugin_registry())
    is_new = library.has("IPluginRegistry.all_creators")
    return len(registry.all_creators if is_new else registry.plugin_creator_list)


def _adopt(shim: Shim, engine: Engine | None, written_for: Decision | None) -> Engine | None:
    if engine is None:
        return None
    era = shim.records.engines.of(engine).era = None if written_for is None else written_for.major
    if not shim.library.can.bindings:
        facts_of(shim, engine, written_for)
    elif eras.lacks_bindings(era):
        run_time.warn_of_differences(shim, engine)
    return engine
