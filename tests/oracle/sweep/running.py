"""Building and running cases, through TensorRT 8's API."""

import contextlib
import io
import re

import numpy as np

from tests.oracle.sweep.sketch import BATCH, CASES, IMPLICIT, Sketch
from trtcompat.shim import state

#: A larger output is recorded at a few places only.
MOST_VALUES, SAMPLED_VALUES = 150, 40


class Refused(Exception):
    pass


def answers(trt, names):
    """The answer of each case. They share networks, so they must come from one of `batches`."""
    return dict(Bench(trt).answers(names))


def answers_of(trt, names):
    """The same for any cases."""
    bench = Bench(trt)
    return {name: found for batch in batches(names) for name, found in bench.answers(batch)}


def batches(names):
    """Cases that may share a network. That saves most of the time that building takes."""
    groups = {}
    for name in names:
        groups.setdefault((CASES[name].draw, CASES[name].mode), []).append(name)
    found = []
    for (draw, _), group in groups.items():
        size = 3 if draw.__name__ == "rnn" else 24  # many loops in one network build slowly
        found += [group[at : at + size] for at in range(0, len(group), size)]
    return found


class Bench:
    """A builder and a runtime for many builds: TensorRT 8 takes seconds to make a builder."""

    def __init__(self, trt, configure=lambda config: None):
        self.trt, self.configure = trt, configure
        said = self._said = io.StringIO()

        class Logger(trt.ILogger):
            def log(self, severity, message):
                if int(severity) <= int(trt.ILogger.Severity.ERROR):
                    print(message, file=said)

        self._logger = Logger()
        self.builder, self._runtime = trt.Builder(self._logger), trt.Runtime(self._logger)

    def answers(self, names):
        """Each name with its answer, as they come."""
        alone = [name for name in names if not self._can_be_drawn(name)]
        for batch in [[name for name in names if name not in alone], *([name] for name in alone)]:
            yield from self._bisecting(batch)

    def _listening(self):
        """Start to collect the errors that TensorRT and the shim report."""
        self._said.seek(0)
        self._said.truncate()
        state.current.said.clear()  # the shim says each thing once, and cases share layer names
        return contextlib.redirect_stderr(self._said)

    def _can_be_drawn(self, name):
        with self._listening(), contextlib.suppress(Exception):
            sketch = Sketch(self.trt, new_network(self.builder, name), name)  # owns the tensors
            return [list(tensor.shape) for tensor in sketch.draw()] and not self._said.getvalue()
        return False

    def _bisecting(self, names):
        if not names:
            return
        try:
            with self._listening():
                found = self._together(names)
        except Exception as error:
            found, why = None, f"{self._said.getvalue()}{type(error).__name__}: {error}"
        if found or len(names) == 1:
            yield from (found or {names[0]: {"refused": why}}).items()
            return
        blamed = {int(index) for index in re.findall(r"case(\d+)\.", why)}
        first = [names[min(blamed)]] if len(blamed) == 1 else names[: len(names) // 2]
        yield from self._bisecting(first)
        yield from self._bisecting([name for name in names if name not in first])

    def _together(self, names):
        plan, sketches, outputs = build(self.trt, self.builder, names, self.configure)
        feeds = {name: array for sketch in sketches for name, array in sketch.feeds.items()}
        engine = self._runtime.deserialize_cuda_engine(plan)
        arrays = _run(engine, feeds, sketches[0].case.mode == IMPLICIT)
        return {
            name: {"outputs": [_summary(arrays[tensor], shape) for tensor, shape in shapes.items()]}
            for name, shapes in zip(names, outputs)
        }


def new_network(builder, name):
    return builder.create_network(0 if CASES[name].mode == IMPLICIT else 1)


def build(trt, builder, names, configure=lambda config: None):
    """The plan, and each case's sketch with the names and declared shapes of its outputs."""
    network, config = new_network(builder, names[0]), builder.create_builder_config()
    sketches = [Sketch(trt, network, name, f"case{index}.") for index, name in enumerate(names)]
    outputs = []
    for sketch in sketches:
        outputs.append({})
        first = network.num_layers
        for index, tensor in enumerate(sketch.draw()):
            tensor.name = f"{sketch.prefix}out{index}"
            _ = tensor.dtype  # TensorRT 8 takes an output for float unless this was read
            network.mark_output(tensor)
            if tensor in sketch.output_types:
                tensor.dtype = sketch.output_types[tensor]
            outputs[-1][tensor.name] = list(tensor.shape)
        for index in range(first, network.num_layers):  # so that an error names its case
            network.get_layer(index).name = f"{sketch.prefix}layer{index}"
    builder.max_batch_size = BATCH + 1 if sketches[0].case.mode == IMPLICIT else 1
    if sketches[0].case.int8:
        config.set_flag(trt.BuilderFlag.INT8)
    _add_profile(builder, config, sketches)
    configure(config)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise Refused("the build failed")
    return plan, sketches, outputs


def _add_profile(builder, config, sketches):
    profile, is_needed = builder.create_optimization_profile(), False
    for sketch in sketches:
        for name, array in sketch.feeds.items():
            axes = sketch.dynamic_axes[name]
            if axes:
                largest = [size + 2 * (axis in axes) for axis, size in enumerate(array.shape)]
                profile.set_shape(name, array.shape, largest, largest)
            elif name in sketch.shape_inputs:
                profile.set_shape_input(name, *[array.tolist()] * 3)
            is_needed = is_needed or bool(axes) or name in sketch.shape_inputs
    if is_needed:
        config.add_optimization_profile(profile)


def _run(engine, feeds, is_implicit):
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    context = engine.create_execution_context()
    for index, name in enumerate(engine):
        if name in feeds and engine.is_shape_binding(index):
            context.set_shape_input(index, feeds[name].tolist())
        elif name in feeds and -1 in tuple(engine.get_binding_shape(index)):
            context.set_binding_shape(index, feeds[name].shape)
    arrays, buffers = {}, {}
    for index, name in enumerate(engine):
        shape = (*[BATCH] * is_implicit, *context.get_binding_shape(index))
        dtype = engine.get_binding_dtype(index).name.lower()
        blank = np.full(shape, 99, {"float": "float32", "half": "float16"}.get(dtype, dtype))
        arrays[name] = feeds.get(name, blank)
        assert arrays[name].dtype == blank.dtype, f"{name} has become {dtype}"
        buffers[name] = cuda.to_device(arrays[name].reshape(-1))
    bindings = [int(buffer) for buffer in buffers.values()]
    if not (context.execute(BATCH, bindings) if is_implicit else context.execute_v2(bindings)):
        raise Refused("the run failed")
    for name in arrays.keys() - feeds.keys():
        cuda.memcpy_dtoh(arrays[name].reshape(-1), buffers[name])
    return arrays


def _summary(array, declared):
    values = array.reshape(-1)
    if values.size > MOST_VALUES:
        places = np.random.RandomState(0).randint(0, values.size, SAMPLED_VALUES)
        values = values[[0, -1, *places]]
    plain = [float(f"{x:.4g}") if array.dtype.kind == "f" else int(x) for x in values]
    return {
        "dtype": array.dtype.name,
        "declared": declared,
        "shape": [*array.shape],
        "values": plain,
    }
