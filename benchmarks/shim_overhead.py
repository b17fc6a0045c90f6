"""What `execute_async_v2` through the shim costs over hand-written named-tensor calls.

    python benchmarks/shim_overhead.py [--tensors 2 4 8] [--simulate 11.4]

Both sides bind every tensor and enqueue a tiny engine. The figure is host time for one call: the
median over rounds that alternate between the two, and are short enough never to fill the stream.
"""

import argparse
import statistics
import time

from onnx import TensorProto, helper

import trtcompat
from trtcompat.backends.library import find_tensorrt
from trtcompat.cli.options import add_simulate_option, simulation

BOUND_MICROSECONDS = 3
CALLS_A_ROUND = 100


def sum_of_inputs(tensors):
    *inputs, output = (
        helper.make_tensor_value_info(f"tensor_{index}", TensorProto.FLOAT, [1, 16])
        for index in range(tensors)
    )
    names = [value.name for value in inputs]
    nodes = [
        helper.make_node("Sum", names, ["sum"]),
        helper.make_node("Relu", ["sum"], [output.name]),
    ]
    graph = helper.make_graph(nodes, "sum", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString()


def build(trt, model):
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model):
        raise SystemExit(parser.get_error(0))
    return builder.build_engine(network, builder.create_builder_config())


def measure(trt, cuda, tensors, rounds):
    """Microseconds a call: by hand, through the shim, and the difference."""
    engine = build(trt, sum_of_inputs(tensors))
    context = engine.create_execution_context()
    buffers = [cuda.mem_alloc(64) for _ in engine]
    bindings = [int(buffer) for buffer in buffers]
    pairs = list(zip(engine, bindings))
    stream = cuda.Stream()
    handle = stream.handle

    # The shim leaves these two methods as they are, so this is TensorRT's own speed.
    def by_hand():
        for _ in range(CALLS_A_ROUND):
            for name, address in pairs:
                context.set_tensor_address(name, address)
            succeeded = context.execute_async_v3(handle)
        return succeeded

    def through_shim():
        for _ in range(CALLS_A_ROUND):
            succeeded = context.execute_async_v2(bindings, handle)
        return succeeded

    def time_round(calls):
        stream.synchronize()
        start = time.perf_counter()
        if not calls():
            raise SystemExit("The engine did not run.")
        return (time.perf_counter() - start) / CALLS_A_ROUND * 1e6

    times = [(time_round(by_hand), time_round(through_shim)) for _ in range(rounds)]
    stream.synchronize()
    columns = (*zip(*times), [shim - hand for hand, shim in times])
    return [statistics.median(column) for column in columns]


def main(args):
    trtcompat.install(written_for=8)
    import pycuda.autoinit
    import pycuda.driver as cuda
    import tensorrt as trt

    library = find_tensorrt()
    if library.can.bindings:
        raise SystemExit(f"{library} has execute_async_v2 itself, so there is nothing to measure.")
    print(f"{library} on {pycuda.autoinit.device.name()}; microseconds a call")
    print("tensors  by hand     shim    extra")
    extras = []
    for tensors in args.tensors:
        hand, shim, extra = measure(trt, cuda, tensors, args.rounds)
        print(f"{tensors:7} {hand:8.2f} {shim:8.2f} {extra:8.2f}")
        extras.append(extra)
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
