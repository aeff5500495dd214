"""Devices, contexts, streams and events."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_float, c_int, c_uint

import pytest

from . import driver as d
from .driver import counting, equal, refused

pytestmark = pytest.mark.as_cuda


def test_nothing_works_before_init_nor_without_a_context(cu):
    with refused(d.NOT_INITIALIZED):
        cu.get("DeviceGetCount")
    cu.Init(0)
    assert cu.get("CtxGetCurrent") == 0
    with refused(d.INVALID_CONTEXT):
        cu.alloc(16)
    with refused(d.INVALID_DEVICE):
        cu.get("DeviceGet", 99)


def test_the_device_describes_itself(cu):
    cu.Init(0)
    name, bus = ctypes.create_string_buffer(256), ctypes.create_string_buffer(32)
    cu.DeviceGetName(name, 256, 0)
    cu.DeviceGetPCIBusId(bus, 32, 0)
    assert name.value and cu.get("DeviceGetByPCIBusId", bus.value.lower()) == 0
    attributes = {which: cu.get("DeviceGetAttribute", which, 0, kind=c_int) for which in range(1, 98)}
    assert (attributes[1], attributes[5], attributes[10]) == (1024, 2**31 - 1, 32)
    major, minor = c_int(), c_int()
    cu.DeviceComputeCapability(byref(major), byref(minor), 0)
    assert (major.value, minor.value) == (attributes[75], attributes[76]) >= (7, 5)
    assert cu.get("DriverGetVersion", kind=c_int) >= 12040
    with refused(d.INVALID_VALUE):
        cu.get("DeviceGetAttribute", 100_000, 0)
    if not cu.is_real:
        import forkgpu

        info = forkgpu.info()
        assert (name.value.decode(), attributes[16]) == (info["name"], info["multiprocessors"])
        assert cu.get("DeviceTotalMem_v2", 0) == info["memory_bytes"]
        assert attributes[83] == 0, "managed memory must not be offered"


def test_results_have_their_names_and_texts(cu):
    names = {1: "INVALID_VALUE", 2: "OUT_OF_MEMORY", 201: "INVALID_CONTEXT", 801: "NOT_SUPPORTED"}
    for result, name in names.items():
        text = c_char_p()
        cu.GetErrorName(result, byref(text))
        assert text.value.decode() == f"CUDA_ERROR_{name}"
    cu.GetErrorString(2, byref(text))
    assert text.value == b"out of memory"


def test_contexts_form_a_stack_on_each_thread(cu):
    first = cu.start().context
    second = cu.get("CtxCreate_v2", 0, 0)
    assert cu.get("CtxPopCurrent_v2") == second != first == cu.get("CtxGetCurrent")
    address = cu.upload(counting(100))
    cu.function("add")

    def elsewhere(amount):
        assert cu.get("CtxGetCurrent") == 0
        cu.CtxPushCurrent_v2(first)
        own = cu.upload(counting(100))
        for _ in range(20):
            cu.add(own, amount, 100)
        equal(cu.download(own, 100), counting(100) + 20 * amount)
        equal(cu.download(address, 100), counting(100))
        assert cu.get("CtxPopCurrent_v2") == first

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(elsewhere, range(12)))
    cu.CtxSetCurrent(second)
    cu.CtxDestroy_v2(second)
    assert cu.get("CtxGetCurrent") == 0


def test_the_primary_context_lasts_until_its_last_release(cu):
    def is_active():
        active = c_int()
        cu.DevicePrimaryCtxGetState(0, byref(c_uint()), byref(active))
        return active.value

    cu.Init(0)
    assert not is_active()
    primary = cu.get("DevicePrimaryCtxRetain", 0)
    assert cu.get("DevicePrimaryCtxRetain", 0) == primary and cu.get("CtxGetCurrent") == 0
    cu.CtxPushCurrent_v2(primary)
    address = cu.upload(counting(4))
    cu.DevicePrimaryCtxRelease_v2(0)
    equal(cu.download(address, 4), counting(4))
    cu.DevicePrimaryCtxRelease_v2(0)
    assert not is_active()


def test_a_stream_and_an_event_are_done_only_once_their_work_is(cu):
    cu.start()
    busy, idle, follower = (cu.get("StreamCreate", 1) for _ in range(3))
    event = cu.get("EventCreate", 0)
    assert cu.status("EventQuery", event) == 0
    address, result = cu.upload(counting(50)), cu.pinned(50)
    cu.add(address, 1, 50, stream=idle)
    cu.StreamSynchronize(idle)
    with cu.held_queue(busy):
        cu.add(address, 2, 50, stream=busy)
        cu.EventRecord(event, busy)
        cu.StreamWaitEvent(follower, event, 0)
        cu.MemcpyDtoHAsync_v2(result, address, result.nbytes, follower)
        assert [cu.status("StreamQuery", each) for each in (busy, follower, idle)] == [d.NOT_READY] * 2 + [0]
        assert cu.status("EventQuery", event) == d.NOT_READY
        assert not result.any()
    assert cu.status("StreamQuery", follower) == cu.status("EventQuery", event) == 0
    equal(result, counting(50) + 3)
    cu.EventDestroy_v2(event)
    cu.StreamDestroy_v2(busy)


def test_events_time_the_work_between_them(cu):
    cu.start()
    start, end, never = (cu.get("EventCreate", 0) for _ in range(3))
    began = time.monotonic()
    cu.EventRecord(start, 0)
    cu.EventSynchronize(start)
    with cu.held_queue():
        held_from = time.monotonic()
        cu.EventRecord(end, 0)
        assert cu.status("EventElapsedTime", byref(c_float()), start, end) == d.NOT_READY
        time.sleep(0.05)  # The interval to be measured.
        held_ms = 1000 * (time.monotonic() - held_from)
    elapsed_ms = cu.get("EventElapsedTime", start, end, kind=c_float)
    assert 0.99 * held_ms <= elapsed_ms <= 1010 * (time.monotonic() - began)
    untimed = cu.get("EventCreate", 2)
    cu.EventRecord(untimed, 0)
    cu.EventSynchronize(untimed)
    for event in (never, untimed):
        with refused(d.INVALID_HANDLE):
            cu.get("EventElapsedTime", start, event)


def test_a_stream_takes_any_number_of_launches_between_waits(cu):
    stream = cu.start().get("StreamCreate", 0)
    address = cu.upload(counting(10))
    for _ in range(1000):
        cu.add(address, 1, 10, stream=stream)
    cu.StreamSynchronize(stream)
    equal(cu.download(address, 10), counting(10) + 1000)
