"""What a parent made works in each child, which has its own copy."""

import os
import struct
import threading

import numpy as np
import pytest

from . import driver as d
from .driver import counting, equal, in_child, refused, start_child


def test_children_use_the_context_module_table_and_their_own_scratch(cu):
    table, scratch = cu.start().upload(counting(1000) ** 2), cu.alloc(4000)
    stream, event, pinned = cu.get("StreamCreate", 0), cu.get("EventCreate", 0), cu.pinned(1000)
    cu.MemcpyHtoD_v2(cu.variable("weights")[0] + 4, np.int32([77]), 4)
    cu.add(table, 1, 1000, stream=stream)
    cu.EventRecord(event, stream)

    def work(number):
        cu.EventSynchronize(event)
        for turn in range(30):
            values = (counting(1000) * number + turn) % 1000
            cu.MemcpyHtoD_v2(scratch, values, 4000)
            cu.launch("look_up", scratch, table, np.int32(1000), threads=1000, stream=stream)
            cu.MemcpyDtoHAsync_v2(pinned, scratch, 4000, stream)
            cu.StreamSynchronize(stream)
            equal(pinned, values**2 + 1)
        cu.launch("weigh", scratch, threads=4)
        equal(cu.download(scratch, 4), [1, 77, 3, 4])
        assert cu.download(cu.variable("calls")[0], 1)[0] == 4
        cu.add(table, number, 1000)
        in_child(lambda: equal(cu.download(table, 1000), counting(1000) ** 2 + 1 + number))
        cu.MemFree_v2(table)

    for join in [start_child(lambda number=number: work(number)) for number in range(1, 5)]:
        join()
    equal(cu.download(table, 1000), counting(1000) ** 2 + 1)
    assert not pinned.any()


def test_addresses_within_structs_within_and_just_past_an_allocation_are_translated(cu):
    values, count = cu.start().upload(counting(100)), cu.alloc(4)
    cu.function("add")

    def work():
        cu.launch_packed("add_to_span", struct.pack("iPi", 10, values + 40, 1000), threads=10)
        equal(cu.download(values, 100), counting(100) + 1000 * (counting(100) // 10 == 1))
        cu.launch("count_between", values + 8, values + 400, count)
        assert cu.download(count, 1)[0] == 98

    in_child(work)
    equal(cu.download(values, 100), counting(100))


def test_a_child_has_what_a_kernel_wrote_through_a_stored_address(cu):
    cell = cu.start().upload(counting(1))
    table = cu.upload(np.array([cell], np.uint64))
    for value in (5, 6):
        cu.launch("store_through", table, np.int32(value))
        in_child(lambda value=value: equal(cu.download(cell, 1), [value]))


def test_no_new_address_overlaps_an_inherited_one_that_the_engine_reuses(cu):
    sizes = [400, 400, 40_000, 4 << 20]
    inherited = {cu.start().upload(counting(size // 4)): size for size in sizes}
    calls, _ = cu.variable("calls")
    freed, tell = os.pipe()

    def work():
        os.read(freed, 1)
        made = {cu.upload(-counting(size // 4)): size for size in sizes * 2}
        cu.module = cu.get("ModuleLoadData", d.SOURCE.encode())
        made[cu.variable("calls")[0]] = 4
        ranges = sorted([*inherited.items(), (calls, 4), *made.items()])
        assert all(start + size <= after for (start, size), (after, _) in zip(ranges, ranges[1:]))
        seen = cu.alloc(8)
        for address in list(made)[:-1]:
            cu.launch("address_of", address, seen)
            assert cu.download(seen, 1, np.uint64)[0] == address
        cu.launch("weigh", seen, threads=2)
        assert (cu.download(cu.variable("calls")[0], 1)[0], cu.download(calls, 1)[0]) == (2, 0)
        for address, size in inherited.items():
            equal(cu.download(address, size // 4), counting(size // 4))

    join = start_child(work)
    for address in inherited:
        cu.MemFree_v2(address)
    cu.ModuleUnload(cu.module)
    # The engine's pool hands the same blocks to whoever asks next.
    assert (again := cu.alloc(400)) in inherited
    cu.MemFree_v2(again)
    cu.get("MemGetInfo_v2", None)
    os.write(tell, b"x")
    join()


@pytest.mark.run_with("--set", "inherit_bytes=100000")
def test_a_table_too_large_to_inherit_is_refused_with_the_setting_to_raise(cu):
    small, large = cu.start().upload(counting(100)), cu.upload(counting(100_000))
    scratch = cu.alloc(400_000)
    cu.add(small, 0, 1)

    def work():
        cu.add(scratch, 1, 10)
        equal(cu.download(small, 100), counting(100))
        with refused(d.INVALID_VALUE, "inherit_bytes"):
            cu.add(large, 1, 10)

    in_child(work)


def test_a_fork_may_come_while_other_threads_work(cu):
    table = cu.start().upload(counting(500))
    cu.function("add")
    stop, turns = threading.Event(), []

    def work():
        cu.CtxPushCurrent_v2(cu.context)
        stream = cu.get("StreamCreate", 0)
        while not stop.is_set():
            address = cu.upload(counting(500))
            cu.add(address, 2, 500, stream=stream)
            turns.append((cu.download(address, 500) == counting(500) + 2).all())
            cu.MemFree_v2(address)

    def use_table():
        cu.add(table, 1, 500)
        equal(cu.download(table, 500), counting(500) + 1)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(15):
            in_child(use_table)
    finally:
        stop.set()
    for thread in threads:
        thread.join()
    assert turns and all(turns)
