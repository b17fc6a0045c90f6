"""A lock that Ctrl-C cannot leave held, from Python 3.10 on."""

from __future__ import annotations

import contextlib
from _thread import RLock


class Lock(RLock):  # type: ignore[misc]
    """Reentrant, since only such a lock knows whether this thread has it.

    Python 3.14 handles a signal between a built-in `__enter__` and the `with` block, and then
    skips `__exit__`. It handles none on the way out of a Python function. `__exit__` stays built
    in, since a signal is handled on the way into one.
    """

    def __enter__(self, *_: object) -> bool:
        try:
            return self.acquire()
        except BaseException:
            with contextlib.suppress(RuntimeError):  # it was still waiting
                self.release()
            raise
