"""Modules, their variables, and launches."""

import ctypes
import shutil
import struct
import tempfile
from ctypes import c_int, c_void_p

import numpy as np
import pytest

from . import driver as d
from .driver import counting, equal, refused

as_cuda = pytest.mark.as_cuda


@as_cuda
def test_both_forms_of_arguments_reach_the_kernel(cu):
    to = cu.start().alloc(24)
    cu.launch("mixed", np.int8(3), np.float64(0.25), np.int16(-9), to)
    equal(cu.download(to, 3, np.float64), [3, 0.25, -9])
    cu.launch_packed("mixed", struct.pack("bdhP", 4, 1.5, 11, to))
    equal(cu.download(to, 3, np.float64), [4, 1.5, 11])


@as_cuda
def test_addresses_are_the_devices_own(cu):
    cu.start()
    cells = [cu.alloc(4) for _ in range(3)]
    seen = cu.alloc(8)
    for address in (cells[0], cells[1] + 2, cu.variable("calls")[0], 12345):
        cu.launch("address_of", address, seen)
        assert cu.download(seen, 1, np.uint64)[0] == address
    # No argument names the cells, and nothing has touched them.
    cu.launch("store_through", cu.upload(np.array(cells, np.uint64)), np.int32(40), threads=3)
    assert [cu.download(cell, 1)[0] for cell in cells] == [40, 41, 42]


def test_memory_that_a_kernel_reaches_by_a_stored_address_is_not_reused_under_it(cu):
    cell = cu.start().upload(counting(1))
    table = cu.upload(np.array([cell], np.uint64))
    with cu.held_queue():
        cu.launch("store_through", table, np.int32(1))
        cu.MemFree_v2(cell)
        assert cell not in [cu.alloc(4) for _ in range(5)]


@as_cuda
def test_variables_are_memory_like_any_other(cu):
    (weights, size), (calls, _) = cu.start().variable("weights"), cu.variable("calls")
    assert size == 16 and cu.variable("weights")[0] == weights
    to = cu.alloc(16)
    cu.MemcpyHtoD_v2(weights + 4, np.int32([20]), 4)
    cu.MemsetD32_v2(weights + 8, 30, 1)
    cu.MemcpyDtoD_v2(weights + 12, cu.upload(np.int32([40])), 4)
    cu.launch("weigh", to, threads=4)
    equal(cu.download(to, 4), [1, 20, 30, 40])
    cu.add(calls, 100, 1)
    assert cu.download(calls, 1)[0] == 104
    for find in (cu.variable, cu.function):
        with refused(d.NOT_FOUND):
            find("absent")


@as_cuda
def test_functions_have_attributes_and_shared_memory(cu):
    def attribute(which):
        return cu.get("FuncGetAttribute", which, function, kind=c_int)

    function = cu.start().function("reverse")
    assert function == cu.function("reverse")
    assert (attribute(0), attribute(1), attribute(9)) == (1024, 256, -1)
    most = cu.get("DeviceGetAttribute", 97, 0, kind=c_int) - 256
    cu.FuncSetAttribute(function, 8, most)
    assert attribute(8) == most
    with refused(d.INVALID_VALUE):
        cu.FuncSetAttribute(function, 8, most + 1)
    cu.FuncSetCacheConfig(function, 1)
    address = cu.upload(counting(64))
    cu.launch("reverse", address, threads=64, shared=most)
    equal(cu.download(address, 64), counting(64)[::-1])


def test_a_wrong_launch_is_refused_at_once_with_its_cause(cu):
    address = cu.start().upload(counting(4))
    with refused(d.INVALID_VALUE, '"add"', "8 bytes", "3 parameters"):
        cu.launch_packed("add", struct.pack("P", address))
    with refused(d.INVALID_VALUE, "block"):
        cu.LaunchKernel(cu.function("fault"), 1, 1, 1, 2000, 1, 1, 0, 0, (c_void_p * 1)(id(cu)), None)
    with refused(d.INVALID_HANDLE, "stream"):
        cu.add(address, 1, 4, stream=cu.module)
    function = cu.function("add")
    cu.ModuleUnload(cu.module)
    with refused(d.INVALID_HANDLE, "function"):
        cu.get("FuncGetAttribute", 0, function)
    equal(cu.download(address, 4), counting(4))


def test_source_that_does_not_compile_gives_its_log(cu):
    log = ctypes.create_string_buffer(2000)
    values = (c_void_p * 2)(ctypes.addressof(log), len(log))
    with refused(d.INVALID_IMAGE, "undeclared_name"):
        cu.start().get(
            "ModuleLoadDataEx", b"__global__ void k() { undeclared_name(); }", 2, (c_int * 2)(5, 6), values
        )
    assert b"undeclared_name" in log.value and values[1] == len(log.value)
    with refused(d.FILE_NOT_FOUND, "/no/such.cubin"):
        cu.get("ModuleLoad", b"/no/such.cubin")


@pytest.fixture
def needs_nvcc_and_gpu(device):
    if device == "cpu" or not shutil.which("nvcc"):
        pytest.skip("needs a GPU and nvcc")


@as_cuda
@pytest.mark.usefixtures("needs_nvcc_and_gpu")
def test_each_kind_of_image_loads_from_memory_and_from_a_file(cu):
    address = cu.start().upload(counting(4))
    for kind in ("-cubin", "-ptx", "-fatbin"):
        image = cu.compile(d.SOURCE, kind)
        with tempfile.NamedTemporaryFile() as file:
            file.write(image)
            file.flush()
            for module in (cu.get("ModuleLoadData", image), cu.get("ModuleLoad", file.name.encode())):
                cu.module = module
                cu.add(address, 1, 4)
    equal(cu.download(address, 4), counting(4) + 6)


@pytest.mark.stderr(
    "forkgpu: cuMemAllocManaged is not supported under `forkgpu run`\n"
    "forkgpu: cuLinkCreate_v2 is not supported under `forkgpu run`\n"
    "forkgpu: cuGetProcAddress_v2 is not supported under `forkgpu run`: a library here, such as the CUDA "
    "runtime, PyTorch or CuPy, needs the real driver\n"
)
def test_any_other_call_is_refused_and_named_once(cu):
    cu.start()
    log = ctypes.create_string_buffer(b"stale", 100)
    values = (c_void_p * 2)(ctypes.addressof(log), len(log))
    calls = [("MemAllocManaged", None, 16, 1)] * 2 + [("LinkCreate_v2", 2, (c_int * 2)(5, 6), values, None)]
    for name, *arguments in [*calls, ("GetProcAddress_v2", b"cuInit", None)]:
        with refused(d.NOT_SUPPORTED, f"cu{name}"):
            getattr(cu, name)(*arguments)
    assert (log.value, values[1]) == (b"", None)


@pytest.mark.settings("kernel_stack_bytes=16KiB", "kernel_heap_bytes=64MiB")
@pytest.mark.usefixtures("needs_nvcc_and_gpu")
def test_the_brokers_settings_give_kernels_a_deep_stack_and_a_large_heap(cu):
    source = """
    __device__ __noinline__ int depth(int n) {
      volatile int pad[32];
      pad[n % 32] = 1;
      return n ? depth(n - 1) + pad[n % 32] : 0;
    }
    extern "C" __global__ void work(int* to, int n) {
      to[0] = depth(n);
      to[1] = malloc(32 << 20) != nullptr;
    }"""
    cu.module = cu.start().get("ModuleLoadData", cu.compile(source, "-cubin"))
    assert [cu.get("CtxGetLimit", limit) for limit in (0, 2)] == [16 << 10, 64 << 20]
    cu.CtxSetLimit(2, 48 << 20)
    with refused(d.NOT_PERMITTED, "kernel_heap_bytes"):
        cu.CtxSetLimit(2, 65 << 20)
    to = cu.alloc(8)
    cu.launch("work", to, np.int32(60))
    equal(cu.download(to, 2), [60, 1])
