"""A program's own CUDA work that must get on with ours: captures, and waits for the device."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

GLOBAL, THREAD_LOCAL = range(2)


@contextlib.contextmanager
def capture(stack, stream, mode=GLOBAL):
    """Records as torch does, and gives a list that then holds the way to run the graph."""
    api, check, replay = stack.provider.driver.api, stack.provider.driver.check, []
    with stack.provider.context.active():
        check(api.cuStreamBeginCapture(stream, api.CUstreamCaptureMode(mode)), "capturing")
    try:
        yield replay
    finally:
        with stack.provider.context.active():
            recording = check(api.cuStreamEndCapture(stream), "capturing")
    instantiate = getattr(api, "cuGraphInstantiateWithFlags", None) or api.cuGraphInstantiate
    with stack.provider.context.active():
        graph = check(instantiate(recording, 0), "capturing")

    def launch():
        with stack.provider.context.active():
            check(api.cuGraphLaunch(graph, stream), "replaying")
            stack.provider.synchronize()

    replay.append(launch)


@contextlib.contextmanager
def waits_for_the_device(stack):
    """Again and again in another thread. Gives the set of their statuses."""
    statuses, stop = set(), threading.Event()

    def wait():
        with stack.provider.context.active():
            while not stop.wait(0.0001):
                statuses.add(int(stack.provider.driver.api.cuCtxSynchronize()[0]))

    with ThreadPoolExecutor(1) as thread:
        thread.submit(wait)
        try:
            yield statuses
        finally:
            stop.set()


def can_capture_beside_threads(stack):
    return stack.provider.context.green_stream and stack.library.has("ICudaEngine.num_aux_streams")
