"""What a call through the shim costs over hand-written named-tensor calls.

    python benchmarks/shim_overhead.py [--tensors 2 4 8] [--simulate 11.4]

Both sides bind every tensor and enqueue a tiny engine. The figure is host time for one call: the
median over rounds that alternate between the two, and are short enough never to fill the stream.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from onnx import TensorProto, helper

import trtcompat
from trtcompat.backends.library import find_tensorrt
from trtcompat.cli.options import add_simulate_option, simulation

BOUND_MICROSECONDS = 3
CALLS_A_ROUND = 100
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


def sum_of_inputs(tensors, input_type=FLOAT, output_type=FLOAT):
    names = [f"input_{index}" for index in range(tensors - 1)]
    nodes = [helper.make_node("Cast", [name], [f"{name}_float"], to=FLOAT) for name in names]
    nodes += [
        helper.make_node("Sum", [node.output[0] for node in nodes], ["sum"]),
        helper.make_node("Relu", ["sum"], ["positive"]),
        helper.make_node("Cast", ["positive"], ["output"], to=output_type),
    ]
    inputs = [helper.make_tensor_value_info(name, input_type, [1, 16]) for name in names]
    output = helper.make_tensor_value_info("output", output_type, [1, 16])
    graph = helper.make_graph(nodes, "sum", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString()


def load(trt, model):
    """A plan that was built without the shim, and so keeps the model's int64 tensors."""
    with tempfile.TemporaryDirectory() as folder, trtcompat.build(model, cache=True) as built:
        built.save(Path(folder, "plan"))
        plan = Path(folder, "plan").read_bytes()
    return trt.Runtime(trt.Logger(trt.Logger.ERROR)).deserialize_cuda_engine(plan)


def by_name(context, names, bindings, stream):
    pairs = list(zip(names, bindings))

    def calls():
        for _ in range(CALLS_A_ROUND):
            for name, address in pairs:
                context.set_tensor_address(name, address)
            succeeded = context.execute_async_v3(stream)
        return succeeded

    return calls


def by_index(context, names, bindings, stream):
    def calls():
        for _ in range(CALLS_A_ROUND):
            succeeded = context.execute_async_v2(bindings, stream)
        return succeeded

    return calls


class Unpatched:
    """TensorRT's own two methods, which the shim wraps once a plan needs converting."""

    def __init__(self, context):
        unpatched = find_tensorrt().unpatched(context)
        self.set_tensor_address = unpatched.set_tensor_address
        self.execute_async_v3 = unpatched.execute_async_v3


def measure(engine, through_shim, cuda, rounds):
    """Microseconds a call: by hand, through the shim, and the difference."""
    context, stream = engine.create_execution_context(), cuda.Stream()
    buffers = [cuda.to_device(bytes(128)) for _ in engine]
    arguments = list(engine), [int(buffer) for buffer in buffers], stream.handle
    sides = by_name(Unpatched(context), *arguments), through_shim(context, *arguments)

    def time_round(calls):
        stream.synchronize()
        start = time.perf_counter()
        if not calls():
            raise SystemExit("The engine did not run.")
        return (time.perf_counter() - start) / CALLS_A_ROUND * 1e6

    times = [tuple(map(time_round, sides)) for _ in range(rounds)]
    stream.synchronize()
    columns = (*zip(*times), [shim - hand for hand, shim in times])
    return [statistics.median(column) for column in columns]


def main(args):
    trtcompat.install(written_for=8)
    import pycuda.autoprimaryctx
    import pycuda.driver as cuda
    import tensorrt as trt

    library = find_tensorrt()
    if library.can.bindings:
        raise SystemExit(f"{library} has execute_async_v2 itself, so there is nothing to measure.")
    print(f"{library} on {pycuda.autoprimaryctx.device.name()}; microseconds a call")
    print(f"{'':43} by hand     shim    extra")

    def row(label, model, through_shim=by_index):
        hand, shim, extra = measure(load(trt, model), through_shim, cuda, args.rounds)
        print(f"{label:42} {hand:8.2f} {shim:8.2f} {extra:8.2f}", flush=True)
        return extra

    extras = [row(f"{count} float tensors", sum_of_inputs(count)) for count in args.tensors]
    row("int32 for an int64 input", sum_of_inputs(2, INT64))
    row("int32 for an int64 input and output", sum_of_inputs(2, INT64, INT64))
    extras.append(row("4 float tensors by name, after those plans", sum_of_inputs(4), by_name))
    if max(extras) > BOUND_MICROSECONDS:
        raise SystemExit(f"The shim is over its bound of {BOUND_MICROSECONDS} microseconds.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tensors", type=int, nargs="+", default=[2, 4, 16])
    parser.add_argument("--rounds", type=int, default=200)
    add_simulate_option(parser)
    arguments = parser.parse_args()
    with simulation(arguments):
        main(arguments)
