"""An execution context, stream and buffer set that one caller has to itself."""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING, Any, Mapping

from trtcompat.errors import ExecutionError
from trtcompat.execution.dispatch import on_a_lane
from trtcompat.execution.lane import Lane

if TYPE_CHECKING:
    from trtcompat.engine import Engine


class Runner:
    """From `Engine.runner()`. Its calls never wait for the engine's other users."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine  # keeps it from being collected
        self._pool = pool = engine._pool
        self._read = engine._reader.read
        self._holder: weakref.ref[Any] | None = weakref.ref(self)
        ticket = [threading.get_ident()]
        try:
            pool.release(
                pool.take(ticket, range(len(engine._reader.profiles.ranges)), self._holder)
            )
        except BaseException:
            pool.recover(ticket)
            self.close()
            raise

    def run(
        self,
        feeds: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        on_device: bool = False,
    ) -> dict[str, Any]:
        """As `Engine.run`."""
        pool, holder = self._pool, self._holder
        if holder is None:
            raise ExecutionError("The runner is closed. Open another with engine.runner().")
        outputs = None if on_device else pool.replay(feeds, out, holder)
        return outputs or on_a_lane(pool, Lane.run, self._read(feeds, out, on_device), holder)

    def close(self) -> None:
        """Give the context back to the engine. Closing twice does no harm."""
        holder, self._holder = self._holder, None
        if holder is not None:
            self._pool.dismiss(holder)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
