"""Reaches a child process through PYTHONPATH, whatever Python that is, and then steps aside."""

import os
import sys


def _start():  # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    try:
        from trtcompat import startup
    except (ImportError, SyntaxError):  # another environment, with a TensorRT of its own
        pass
    else:
        startup.arm()
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the environment's own
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


_start()
