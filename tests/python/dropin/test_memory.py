"""Allocation, copies and memsets, against NumPy."""

import ctypes
import itertools
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np
import pytest

from . import driver as d
from .driver import counting, equal, refused

as_cuda = pytest.mark.as_cuda
KINDS = ("ordinary", "pinned", "device")


def box_struct(dimensions):
    """CUDA_MEMCPY2D or CUDA_MEMCPY3D."""
    place = [("type", c_int), ("host", c_void_p), ("device", c_uint64), ("array", c_void_p)]
    before, after = (
        (["x", "y"], ["pitch"]) if dimensions == 2 else (["x", "y", "z", "level"], ["_", "pitch", "rows"])
    )
    side = [(name, c_size_t) for name in before] + place + [(name, c_size_t) for name in after]
    fields = [(f"{which}_{name}", kind) for which in ("from", "to") for name, kind in side]
    fields += [(name, c_size_t) for name in ("width", "height", "depth")[:dimensions]]
    return type("Box", (ctypes.Structure,), {"_fields_": fields})


class Block:
    """Noise in one kind of memory, and a copy of what it should hold."""

    def __init__(self, cu, kind, shape, random):
        self.cu, self.kind = cu, kind
        self.expected = random.integers(0, 256, shape, np.uint8)
        if kind == "device":
            self.address = cu.upload(self.expected)
        else:
            self.array = cu.pinned(shape, np.uint8) if kind == "pinned" else np.empty(shape, np.uint8)
            self.array[...] = self.expected
            self.address = self.array.ctypes.data

    def side(self, which, **fields):
        place = {"type": d.DEVICE, "device": self.address}
        place = place if self.kind == "device" else {"type": d.HOST, "host": self.address}
        return {f"{which}_{name}": int(value) for name, value in {**place, **fields}.items()}

    def check_and_free(self):
        self.cu.CtxSynchronize()
        on_device = self.kind == "device"
        equal(
            self.cu.download(self.address, self.expected.shape, np.uint8) if on_device else self.array,
            self.expected,
        )
        if self.kind != "ordinary":
            (self.cu.MemFree_v2 if on_device else self.cu.MemFreeHost)(self.address)


@as_cuda
def test_allocations_are_apart_and_know_their_extent(cu):
    cu.start()
    sizes = [1, 100, 4096, 3 << 20]
    addresses = [cu.alloc(size) for size in sizes]
    for address, size in zip(addresses, sizes):
        found = c_size_t()
        assert (
            address % 256 == 0
            and cu.get("MemGetAddressRange_v2", byref(found), address + size - 1) == address
        )
        assert found.value == size
    ranges = sorted(zip(addresses, sizes))
    assert all(start + size <= after for (start, size), (after, _) in zip(ranges, ranges[1:]))
    pitch = c_size_t()
    cu.get("MemAllocPitch_v2", byref(pitch), 700, 9, 4)
    assert pitch.value == 1024
    total = c_size_t()
    assert 0 < cu.get("MemGetInfo_v2", byref(total)) < total.value


@as_cuda
def test_wrong_sizes_and_addresses_are_refused_and_harm_nothing(cu):
    address = cu.start().upload(counting(64))
    with refused(d.INVALID_VALUE):
        cu.alloc(0)
    for size in (1 << 45, 1 << 62):
        with refused(d.OUT_OF_MEMORY):
            cu.alloc(size)
    with refused(d.INVALID_VALUE):
        cu.MemcpyHtoD_v2(address + 4, counting(64), 256)
    with refused(d.INVALID_VALUE):
        cu.MemFree_v2(address + 4)
    with refused(d.INVALID_VALUE):
        cu.MemsetD32_v2(address + 2, 0, 4)
    cu.MemcpyHtoD_v2(address, counting(1), 0)
    equal(cu.download(address, 64), counting(64))
    cu.MemFree_v2(address)
    with refused(d.INVALID_VALUE):
        cu.download(address, 64)


@as_cuda
def test_linear_copies_move_just_their_bytes(cu):
    stream, random = cu.start().get("StreamCreate", 0), np.random.default_rng(1)
    sizes = [1, 1000, (1 << 20) + 1, (5 << 20) + 77]
    for to_kind, from_kind, size in itertools.product(KINDS, KINDS, sizes):
        to, source = (Block(cu, kind, size + 64, random) for kind in (to_kind, from_kind))
        typed = "Memcpy{}to{}".format(*("D" if kind == "device" else "H" for kind in (from_kind, to_kind)))
        name, suffix = ("Memcpy", "") if typed == "MemcpyHtoH" or size == 1000 else (typed, "_v2")
        at, start = random.integers(0, 64, 2)
        if random.random() < 0.5:
            getattr(cu, name + suffix)(to.address + at, source.address + start, size)
        else:
            getattr(cu, f"{name}Async{suffix}")(to.address + at, source.address + start, size, stream)
        to.expected[at : at + size] = source.expected[start : start + size]
        to.check_and_free()
        source.check_and_free()


@as_cuda
def test_boxes_move_just_their_rows(cu):
    stream, random = cu.start().get("StreamCreate", 0), np.random.default_rng(2)
    boxes = [(1, 7, 5), (1, 30, 64), (1, 1500, 1001), (3, 4, 6), (5, 9, 32), (40, 60, 700), (2, 1200, 1000)]
    for to_kind, from_kind, (depth, height, width) in itertools.product(KINDS, KINDS, boxes):
        step = 8 if width % 8 == 0 else 1
        fields = {"width": width, "height": height, **({"depth": depth} if depth > 1 else {})}
        blocks, parts = [], []
        for which, kind in (("to", to_kind), ("from", from_kind)):
            z, y, x = random.integers(0, 3, 3) * (depth > 1, 1, step)
            shape = (z + depth, y + height + 1, x + width + step * random.integers(0, 3))
            blocks.append(Block(cu, kind, shape, random))
            parts.append(np.s_[z : z + depth, y : y + height, x : x + width])
            more = {"z": z, "rows": shape[1]} if depth > 1 else {}
            fields.update(blocks[-1].side(which, x=x, y=y, pitch=shape[2], **more))
        box = byref(box_struct(3 if depth > 1 else 2)(**fields))
        if depth == 1:
            cu.Memcpy2DUnaligned_v2(box) if step == 1 else cu.Memcpy2DAsync_v2(box, stream)
        else:
            cu.Memcpy3D_v2(box) if step == 1 else cu.Memcpy3DAsync_v2(box, stream)
        blocks[0].expected[parts[0]] = blocks[1].expected[parts[1]]
        for block in blocks:
            block.check_and_free()


def test_a_box_that_does_not_fit_is_refused(cu):
    address, host = cu.start().alloc(1000), np.zeros(4000, np.uint8)
    sides = {"to_type": d.DEVICE, "to_device": address, "from_type": d.HOST, "from_host": host.ctypes.data}
    for pitch, height in [(100, 11), (10, 2), (2**63, 3)]:
        box = box_struct(2)(**sides, to_pitch=pitch, from_pitch=100, width=50, height=height)
        with refused(d.INVALID_VALUE):
            cu.Memcpy2DUnaligned_v2(byref(box))


@as_cuda
def test_memsets_fill_just_their_elements(cu):
    stream, random = cu.start().get("StreamCreate", 0), np.random.default_rng(3)
    for bits, waits in itertools.product((8, 16, 32), (True, False)):
        block, size = Block(cu, "device", (40, 512), random), bits // 8
        elements, value = block.expected.view(f"u{size}"), int(random.integers(2**bits))
        suffix, more = ("_v2", ()) if waits else ("Async", (stream,))
        getattr(cu, f"MemsetD{bits}{suffix}")(block.address + 3 * size, value, 101, *more)
        elements.reshape(-1)[3:104] = value
        getattr(cu, f"MemsetD2D{bits}{suffix}")(block.address + 5 * 512 + size, 512, value, 33, 30, *more)
        elements[5:35, 1:34] = value
        block.check_and_free()


@as_cuda
def test_kernels_reach_page_locked_memory_in_place(cu):
    values = cu.start().pinned(500)
    values[:] = counting(500)
    mapped = cu.get("MemHostGetDevicePointer_v2", values[100:], 0)
    cu.add(mapped, 5, 200)
    cu.add(values.ctypes.data, 1, 500)
    cu.MemsetD32_v2(mapped - 400, 9, 2)
    cu.CtxSynchronize()
    equal(values, np.r_[9, 9, counting(500)[2:] + 1] + 5 * (abs(counting(500) - 199.5) < 100))
    assert cu.get("MemHostGetFlags", values, kind=c_uint) == 2
    with refused(d.INVALID_VALUE):
        cu.get("MemHostGetDevicePointer_v2", counting(4), 0)


@as_cuda
def test_registered_memory_is_copied(cu):
    cu.start()
    values, address = counting(1 << 16), cu.alloc(4 << 16)
    cu.MemHostRegister_v2(values, values.nbytes, 0)
    with refused(712):
        cu.MemHostRegister_v2(values, values.nbytes, 0)
    cu.MemcpyHtoDAsync_v2(address, values, values.nbytes, 0)
    equal(cu.download(address, values.size), values)
    cu.MemHostUnregister(values)
    with refused(713):
        cu.MemHostUnregister(values)


def test_launches_memsets_uploads_and_frees_do_not_wait(cu):
    cu.start()
    large, pinned = counting(3 << 20), cu.pinned(100)
    pinned[:] = 7
    spare = cu.upload(counting(5))
    with cu.held_queue():
        address = cu.upload(large)
        large[:] = 0  # It has been read.
        cu.MemsetD32_v2(address, 5, 10)
        cu.MemcpyHtoDAsync_v2(address + 40, pinned, 400, 0)
        cu.add(address, 1, large.size)
        cu.MemFree_v2(spare)
    equal(cu.download(address, large.size), np.r_[[5] * 10, [7] * 100, counting(large.size)[110:]] + 1)


def test_a_synchronous_upload_has_read_page_locked_memory_when_it_returns(cu):
    pinned = cu.start().pinned(4 << 20)
    pinned[:] = 3
    address = cu.upload(pinned)
    pinned[::-1] = 0
    assert (cu.download(address, pinned.size) == 3).all()


@pytest.mark.settings("max_client_device_bytes=10MiB")
def test_the_quota_is_what_is_free_and_a_destroyed_context_gives_it_back(cu):
    def free_bytes():
        return cu.get("MemGetInfo_v2", byref(c_size_t()))

    cu.start()
    assert free_bytes() == 10 << 20
    inner = cu.get("CtxCreate_v2", 0, 0)
    address = cu.alloc(8 << 20)
    assert free_bytes() == 2 << 20
    with refused(d.OUT_OF_MEMORY, "max_client_device_bytes"):
        cu.alloc(3 << 20)
    cu.CtxDetach(inner)
    cu.CtxSynchronize()
    cu.alloc(3 << 20)
    with refused(d.INVALID_VALUE):
        cu.download(address + (7 << 20), 1)
    with refused(d.INVALID_CONTEXT):
        cu.CtxPushCurrent_v2(inner)
