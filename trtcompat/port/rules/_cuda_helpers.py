"""What `--memory cuda-python` adds to a module, in place of pycuda's objects and functions."""

from __future__ import annotations

from trtcompat.port.writing.helpers import Helper

_CUDART = "from cuda.bindings import runtime as cudart"

CHECK = Helper(
    '''
    def _cuda_check(result):
        """Raise if a cuda-python call failed, and return the value that came with its status."""
        status, *values = result
        if status != cudart.cudaError_t.cudaSuccess:
            raise RuntimeError(f"CUDA call failed: {status!r}")
        return values[0] if values else None
    ''',
    imports=(_CUDART,),
)

DEVICE_BUFFER = Helper(
    '''
    class _DeviceBuffer:
        """Device memory that is freed with its last reference. `int()` gives its address."""

        def __init__(self, nbytes):
            self._address = int(_cuda_check(cudart.cudaMalloc(int(nbytes))))
            self.free = weakref.finalize(self, cudart.cudaFree, self._address)

        def __index__(self):
            return self._address
    ''',
    needs=(CHECK,),
    imports=("import weakref",),
)

STREAM = Helper(
    '''
    class _Stream:
        """A CUDA stream that is destroyed with its last reference."""

        def __init__(self, flags=0):
            self.handle = int(_cuda_check(cudart.cudaStreamCreateWithFlags(flags)))
            weakref.finalize(self, cudart.cudaStreamDestroy, self.handle)

        def synchronize(self):
            _cuda_check(cudart.cudaStreamSynchronize(self.handle))
    ''',
    needs=(CHECK,),
    imports=("import weakref",),
)

DEVICE = Helper(
    '''
    class _Device:
        """A GPU and its primary context, which the CUDA runtime creates and keeps current."""

        def __init__(self, index=0):
            self._index = index

        def make_context(self):
            self.push()
            return self

        def push(self):
            _cuda_check(cudart.cudaSetDevice(self._index))

        def pop(self):
            pass

        def synchronize(self):
            _cuda_check(cudart.cudaDeviceSynchronize())

        detach = pop
    ''',
    needs=(CHECK,),
)

PINNED_EMPTY = Helper(
    '''
    def _pinned_empty(shape, dtype):
        """Return an array in page-locked memory, which is freed with its last view."""
        count = int(numpy.prod(shape))
        nbytes = max(count * numpy.dtype(dtype).itemsize, 1)
        address = int(_cuda_check(cudart.cudaMallocHost(nbytes)))
        memory = (ctypes.c_byte * nbytes).from_address(address)
        weakref.finalize(memory, cudart.cudaFreeHost, address)
        return numpy.frombuffer(memory, dtype, count).reshape(shape)
    ''',
    needs=(CHECK,),
    imports=("import ctypes", "import numpy", "import weakref"),
)

PINNED_ZEROS = Helper(
    '''
    def _pinned_zeros(shape, dtype):
        """Return an array of zeros in page-locked memory."""
        array = _pinned_empty(shape, dtype)
        array.fill(0)
        return array
    ''',
    needs=(PINNED_EMPTY,),
)

COPY = Helper(
    '''
    def _cuda_copy(dest, src, size, kind, stream):
        """Copy between two addresses: on the stream if there is one, and otherwise at once."""
        if stream is None:
            _cuda_check(cudart.cudaMemcpy(int(dest), int(src), size, kind))
        else:
            _cuda_check(cudart.cudaMemcpyAsync(int(dest), int(src), size, kind, stream.handle))
    ''',
    needs=(CHECK,),
)

HOST_BYTES = Helper(
    '''
    def _host_bytes(buffer):
        """Return the address and the size of a contiguous array or other buffer."""
        array = buffer if isinstance(buffer, numpy.ndarray) else numpy.frombuffer(buffer, "B")
        if not array.flags.forc:
            raise ValueError("ndarray is not contiguous")
        return array.ctypes.data, array.nbytes
    ''',
    imports=("import numpy",),
)

UPLOAD = Helper(
    '''
    def _upload(dest, src, stream=None):
        """Copy a host array to the device."""
        address, size = _host_bytes(src)
        _cuda_copy(dest, address, size, cudart.cudaMemcpyKind.cudaMemcpyHostToDevice, stream)
    ''',
    needs=(COPY, HOST_BYTES),
)

DOWNLOAD = Helper(
    '''
    def _download(dest, src, stream=None):
        """Fill a host array from the device."""
        address, size = _host_bytes(dest)
        _cuda_copy(address, src, size, cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost, stream)
    ''',
    needs=(COPY, HOST_BYTES),
)

DEVICE_COPY = Helper(
    '''
    def _device_copy(dest, src, size, stream=None):
        """Copy within the device."""
        _cuda_copy(dest, src, size, cudart.cudaMemcpyKind.cudaMemcpyDeviceToDevice, stream)
    ''',
    needs=(COPY,),
)
