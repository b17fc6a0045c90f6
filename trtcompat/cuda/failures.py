"""The errors that both providers raise, so that they read the same."""

from __future__ import annotations

from trtcompat.errors import ExecutionError, InputError, OutOfMemoryError, SetupError


def no_driver(cause: object) -> SetupError:
    return SetupError(
        f"CUDA cannot start ({cause}). Install the NVIDIA driver and check that nvidia-smi lists "
        "a GPU; a container needs --gpus all, and a process made by fork cannot use its "
        "parent's CUDA. Without a GPU, try --simulate 11.4 or trtcompat.testing.simulate('11.4')."
    )


def check_device(device: int, count: int) -> None:
    if not 0 <= device < count:
        raise InputError(
            f"There is no GPU {device}: CUDA sees {count}, numbered from 0. Choose one of those, "
            "or check CUDA_VISIBLE_DEVICES."
        )


def out_of_memory(doing: str, details: str = "") -> OutOfMemoryError:
    return OutOfMemoryError(
        f"Out of memory while {doing}. Close other engines, free the GPU of other programs, "
        f"or use smaller inputs or a lower max_runners.{details}"
    )


def cuda_failed(doing: str, cause: object) -> ExecutionError:
    return ExecutionError(
        f"CUDA failed while {doing}: {cause}. If later calls fail too, the fault has broken CUDA "
        "for this process: restart it."
    )


def says_out_of_memory(*messages: str) -> bool:
    """TensorRT spells it both "OutOfMemory" and "out of memory"."""
    return any("outofmemory" in message.lower().replace(" ", "") for message in messages)


def allocating(nbytes: int, where: str) -> str:
    return f"allocating {nbytes:,} bytes {where}"


ON_DEVICE = "on the GPU"
PINNED = "of page-locked host memory"
