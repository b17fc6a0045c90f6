"""A CUDA graph capture of the caller's own."""

import contextlib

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
