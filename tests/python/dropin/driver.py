"""CUDA's driver API through ctypes, for whichever libcuda.so.1 the loader finds."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
import tempfile
import time
import traceback
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np

SOURCE = r"""
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
struct Span { int count; int* values; };
__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int calls;

extern "C" {
__global__ void add(int* values, int amount, int count) { if (INDEX < count) values[INDEX] += amount; }
__global__ void look_up(int* values, const int* table, int count) {
  if (INDEX < count) values[INDEX] = table[values[INDEX]];
}
__global__ void mixed(char a, double b, short c, double* to) { to[0] = a; to[1] = b; to[2] = c; }
__global__ void add_to_span(Span span, int amount) { if (INDEX < span.count) span.values[INDEX] += amount; }
__global__ void count_between(const int* first, const int* end, int* count) { *count = end - first; }
__global__ void store_through(int* const* table, int value) { *table[threadIdx.x] = value + threadIdx.x; }
__global__ void address_of(const void* pointer, unsigned long long* to) { *to = (unsigned long long)pointer; }
__global__ void weigh(int* to) { to[threadIdx.x] = weights[threadIdx.x]; atomicAdd(&calls, 1); }
__global__ void reverse(int* values) {
  __shared__ int fixed[64];
  extern __shared__ int given[];
  fixed[threadIdx.x] = given[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = (fixed[63 - threadIdx.x] + given[63 - threadIdx.x]) / 2;
}
// Holds the queue until the host opens the gate, or for about five seconds.
__global__ void wait_for(volatile int* gate) {
  for (int i = 0; i < 10000 && gate[0] == 0; ++i) __nanosleep(500000);
  gate[1] = gate[0];
}
__global__ void fault(int* values) { *reinterpret_cast<volatile int*>(8) = values[0]; }
}
"""

INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED = 1, 2, 3
INVALID_DEVICE, INVALID_IMAGE, INVALID_CONTEXT, FILE_NOT_FOUND = 101, 200, 201, 301
INVALID_HANDLE, NOT_FOUND, NOT_READY, LAUNCH_TIMEOUT = 400, 500, 600, 702
CONTEXT_IS_DESTROYED, LAUNCH_FAILED, NOT_PERMITTED, NOT_SUPPORTED = 709, 719, 800, 801
HOST, DEVICE, ARRAY, UNIFIED = 1, 2, 3, 4


class DriverError(Exception):
    def __init__(self, result, text):
        super().__init__(f"{result}: {text}")
        self.result = result


@contextlib.contextmanager
def refused(result, *words):
    try:
        yield
    except DriverError as error:
        assert error.result == result and all(word in str(error) for word in words), error
    else:
        raise AssertionError(f"it was not refused with {result}")


def as_argument(value):
    if isinstance(value, np.ndarray):
        return c_void_p(value.ctypes.data)
    return c_uint64(int(value) % 2**64) if isinstance(value, (int, np.integer)) else value


def equal(actual, expected):
    np.testing.assert_array_equal(actual, expected)


class Driver:
    """`cu.MemAlloc_v2(...)` calls cuMemAlloc_v2 and raises its error."""

    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.is_real = not hasattr(self.library, "fgpu_is_stand_in")

    def status(self, name, *arguments):
        return getattr(self.library, f"cu{name}")(*map(as_argument, arguments))

    def __getattr__(self, name):
        def call(*arguments):
            if result := self.status(name, *arguments):
                text = c_char_p()
                self.library.cuGetErrorString(result, byref(text))
                raise DriverError(result, text.value.decode())

        return call

    def get(self, name, *arguments, kind=c_uint64):
        """For a function whose first argument is its result."""
        result = kind()
        getattr(self, name)(byref(result), *arguments)
        return result.value

    def start(self):
        self.Init(0)
        self.context = self.get("CtxCreate_v2", 0, 0)
        return self

    def compile(self, source, *options):
        major, minor = (self.get("DeviceGetAttribute", which, 0, kind=c_int) for which in (75, 76))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cu").write_text(source)
            command = ["nvcc", *options, f"-arch=sm_{major}{minor}", "-o", "image", "k.cu"]
            subprocess.run(command, cwd=folder, check=True)
            return Path(folder, "image").read_bytes()

    @functools.cached_property
    def module(self):
        return self.get("ModuleLoadData", self.compile(SOURCE, "-cubin") if self.is_real else SOURCE.encode())

    def function(self, name):
        return self.get("ModuleGetFunction", self.module, name.encode())

    def variable(self, name):
        size = c_size_t()
        return self.get("ModuleGetGlobal_v2", byref(size), self.module, name.encode()), size.value

    def alloc(self, size_bytes):
        return self.get("MemAlloc_v2", size_bytes)

    def upload(self, array):
        address = self.alloc(array.nbytes)
        self.MemcpyHtoD_v2(address, array, array.nbytes)
        return address

    def download(self, address, shape, dtype=np.int32):
        array = np.empty(shape, dtype)
        self.MemcpyDtoH_v2(array, address, array.nbytes)
        return array

    def pinned(self, shape, dtype=np.int32):
        size_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = (ctypes.c_char * size_bytes).from_address(self.get("MemHostAlloc", size_bytes, 2))
        array = np.frombuffer(memory, dtype).reshape(shape)
        array[...] = 0
        return array

    def launch(self, name, *arguments, threads=1, shared=0, stream=0):
        """With a pointer to each argument. A Python int is an address."""
        values = [np.array(each, np.uint64 if isinstance(each, int) else None) for each in arguments]
        pointers = (c_void_p * len(values))(*(value.ctypes.data for value in values))
        self._launch(name, threads, shared, stream, pointers, None)

    def launch_packed(self, name, packed, threads=1):
        size = c_size_t(len(packed))
        extra = (c_void_p * 5)(1, ctypes.cast(packed, c_void_p), 2, ctypes.addressof(size), 0)
        self._launch(name, threads, 0, 0, None, extra)

    def _launch(self, name, threads, shared, stream, pointers, extra):
        block = min(threads, 256)
        shape = (-(-threads // block), 1, 1, block, 1, 1, shared)
        self.LaunchKernel(self.function(name), *shape, stream, pointers, extra)

    def add(self, address, amount, count, stream=0):
        self.launch("add", address, np.int32(amount), np.int32(count), threads=count, stream=stream)

    @contextlib.contextmanager
    def held_queue(self, stream=0):
        """Nothing queued in the block can run before its end, so whatever returns in it did not wait."""
        gate = self.pinned(2)
        self.launch("wait_for", self.get("MemHostGetDevicePointer_v2", gate, 0), stream=stream)
        yield
        gate[0] = 1
        self.CtxSynchronize()
        assert gate[1] == 1, "something in the block waited for the kernel"


def counting(count):
    return np.arange(count, dtype=np.int32)


def start_child(function):
    """Runs it in a forked child. Returns a function that waits for its success."""
    pid = os.fork()
    if pid == 0:
        try:
            function()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def join():
        assert os.waitpid(pid, 0)[1] == 0, "the child failed"

    return join


def in_child(function):
    start_child(function)()


def kill_engine():
    """Returns once it has gone, unnoticed by this process."""
    import forkgpu

    pid = forkgpu.info()["engine_pid"]
    os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while os.path.exists(f"/proc/{pid}"):
        assert time.monotonic() < deadline
        time.sleep(0.002)
