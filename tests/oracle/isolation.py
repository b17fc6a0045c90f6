"""Running batches of probes in worker processes, so that a crash loses no other probe's answer."""

import multiprocessing
import queue
from concurrent.futures import ThreadPoolExecutor

SECONDS_A_BATCH = 300


def run_batches(start, batches, report, processes):
    """Each worker calls `start()` for a function from a batch to a dict, which `report` is given.

    A batch that kills its worker, or hangs, is split until the probe that does so is alone.
    """
    pending = queue.SimpleQueue()
    for batch in batches:
        pending.put(batch)
    with ThreadPoolExecutor(processes) as threads:
        list(threads.map(lambda _: _serve(_Worker(start), pending, report), range(processes)))


def _serve(worker, pending, report):
    def attempt(batch):
        found = worker.ask(batch)
        if found is not None or len(batch) == 1:
            report({batch[0]: {"refused": "the process died"}} if found is None else found)
        else:
            attempt(batch[: len(batch) // 2])
            attempt(batch[len(batch) // 2 :])

    try:
        while True:
            attempt(pending.get_nowait())
    except queue.Empty:
        pass
    finally:
        worker.stop()


class _Worker:
    def __init__(self, start):
        self._start, self._process, self._pipe = start, None, None

    def ask(self, batch):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_work, args=(self._start, far_end), daemon=True)
            self._process.start()
            far_end.close()
        try:
            self._pipe.send(batch)
            if self._pipe.poll(SECONDS_A_BATCH):
                return self._pipe.recv()
        except (EOFError, ConnectionError):
            pass
        self.stop()
        return None

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None


def _work(start, pipe):
    answer = start()
    while True:
        pipe.send(answer(pipe.recv()))
