import signal
import sys
import threading

import pytest

from trtcompat.locks import Lock

pytestmark = [
    pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers"),
    pytest.mark.skipif(sys.version_info < (3, 10), reason="a signal can come between any opcodes"),
]


@pytest.fixture
def interrupt_soon():
    """By CPU time, since pytest-timeout has the other timer."""
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 1e-4)
    signal.signal(signal.SIGVTALRM, before)


def is_free(lock):
    answers = []
    other = threading.Thread(target=lambda: answers.append(lock.acquire(blocking=False)))
    other.start()
    other.join()
    return answers == [True]


def test_ctrl_c_never_leaves_it_held(interrupt_soon):
    def spin(lock):
        try:
            while True:  # Python may overlook a signal that reaches another thread
                interrupt_soon()
                for _ in range(100_000):
                    with lock:
                        assert lock
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    for lock in [Lock() for _ in range(50)]:
        with pytest.raises(KeyboardInterrupt):
            spin(lock)
        assert is_free(lock)
