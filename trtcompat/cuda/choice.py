"""Choosing a memory provider. Each library and GPU has one, for the life of the process."""

from __future__ import annotations

import numbers

from trtcompat.cuda import cuda_python, pycuda
from trtcompat.cuda.provider import Provider
from trtcompat.errors import InputError, SetupError
from trtcompat.extras import install_command
from trtcompat.locks import Lock

PROVIDERS = {
    "cuda-python": (cuda_python.import_driver, cuda_python.CudaPythonProvider),
    "pycuda": (pycuda.import_driver, pycuda.PycudaProvider),
}
_CURES = {
    "cuda-python": f"{install_command('cuda13')} (or cuda12 or cuda11, to suit the driver)",
    "pycuda": f"{install_command('pycuda')} (needs a compiler)",
}

_providers: dict[tuple[object, int], Provider] = {}
_lock = Lock()


def find_provider(name: str = "auto", device: int = 0) -> Provider:
    """The named provider, or else the first that imports."""
    if name != "auto" and name not in PROVIDERS:
        raise InputError(f"Unknown memory provider {name!r}. Choose auto, {', '.join(PROVIDERS)}.")
    if not isinstance(device, numbers.Integral):
        raise InputError(f"device must be a GPU's number, such as 0, not {device!r}.")
    problems = []
    for candidate in PROVIDERS if name == "auto" else (name,):
        import_driver, provider_class = PROVIDERS[candidate]
        try:
            module = import_driver()
        except ImportError as error:
            problems.append(f"\n  {candidate}: {error}. {_cure(candidate, error)}")
            continue
        with _lock:
            if (module, device) not in _providers:
                _providers[module, device] = provider_class(module, int(device))
            return _providers[module, device]
    raise SetupError("No library for GPU memory can be imported:" + "".join(problems))


def current_device() -> int:
    """The GPU of this thread's CUDA context; 0 if it has none."""
    driver = find_provider().driver
    failed, device = (True, 0) if driver is None else driver.api.cuCtxGetDevice()
    return 0 if failed else int(device)


def _cure(name: str, error: ImportError) -> str:
    if "libcuda" in str(error):
        return "Install the NVIDIA driver."
    return f"Install it with: {_CURES[name]}"
