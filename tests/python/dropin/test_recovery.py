"""A lost engine costs the task in flight one error, and the next task nothing."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import forkgpu as fg

from . import driver as d
from .driver import counting, equal, in_child, kill_engine, refused

pytestmark = pytest.mark.settings("standby=true")

SMALL, LARGE = 1000, 1 << 20


class Worker:
    """As a module that makes two tables and a scratch buffer when it is imported."""

    def __init__(self, cu, count):
        self.cu = cu.start()
        self.tables = [cu.upload(counting(count)[::-1].copy()) for _ in range(2)]
        self.scratch = cu.alloc(4 * count)
        cu.MemcpyHtoD_v2(cu.variable("weights")[0] + 8, np.int32([9]), 4)

    def task(self, midway=None, scratch=False):
        cu, values = self.cu, counting(500)
        address = self.scratch if scratch else cu.alloc(2000)
        try:
            cu.MemcpyHtoD_v2(address, values, 2000)
            for table in self.tables:
                cu.launch("look_up", address, table, np.int32(500), threads=500)
            if midway:
                midway(address)
            cu.launch("weigh", address, threads=4)
            equal(cu.download(address, 500), np.r_[1, 2, 9, 4, values[4:]])
        finally:
            if not scratch:
                cu.MemFree_v2(address)

    def survive_faults(self, scratch):
        for _ in range(2):
            with refused(d.LAUNCH_FAILED, '"fault"'):
                self.task(lambda address: self.cu.launch("fault", address), scratch)
            self.task(scratch=scratch)
            self.cu.CtxSynchronize()
        with refused(d.CONTEXT_IS_DESTROYED):
            self.task(lambda _: (self.cu.CtxSynchronize(), kill_engine()))
        self.task(scratch=scratch)


def test_a_forked_worker_goes_on_with_its_large_tables_and_scratch(cu):
    worker = Worker(cu, LARGE)
    in_child(lambda: worker.survive_faults(scratch=True))


def test_a_worker_that_imported_after_the_fork_goes_on_with_its_tables(cu):
    worker = Worker(cu, LARGE)
    with refused(d.LAUNCH_FAILED):
        worker.task(lambda address: cu.launch("fault", address))
    worker.task()
    worker.survive_faults(scratch=False)


def test_tables_that_were_computed_written_in_parts_or_made_late_and_scratch_outlive_the_engine(cu):
    computed, in_parts, scratch = cu.start().upload(counting(LARGE)), cu.alloc(4 * LARGE), cu.alloc(4 * LARGE)
    for half in (0, LARGE // 2):
        cu.MemcpyHtoD_v2(in_parts + 4 * half, counting(LARGE)[half:], 2 * LARGE)
    cu.add(computed, 9, LARGE)
    cu.CtxSynchronize()
    late = cu.upload(counting(SMALL) * 2)

    def task():
        cu.MemcpyDtoD_v2(scratch, in_parts, 40)
        for table in (late, computed):
            cu.launch("look_up", scratch, table, np.int32(10), threads=10)
        equal(cu.download(scratch, 10), counting(10) * 2 + 9)

    for _ in range(3):
        task()
    kill_engine()
    with refused(d.CONTEXT_IS_DESTROYED):
        task()
    task()


def test_what_a_kernel_wrote_through_a_stored_address_or_to_a_variable_is_kept_or_refused(cu):
    small, large = cu.start().upload(counting(1)), cu.upload(counting(LARGE))
    table, (calls, _) = cu.upload(np.array([small, large], np.uint64)), cu.variable("calls")
    for value in (5, 7):
        cu.launch("store_through", table, np.int32(value), threads=2)
        cu.launch("weigh", cu.alloc(4))
        cu.CtxSynchronize()
    kill_engine()
    equal(cu.download(small, 1), [7])
    for address in (large, large, calls):
        with refused(d.CONTEXT_IS_DESTROYED):
            cu.download(address, 1)
    equal(cu.download(calls, 1), [0])


def test_a_thread_that_only_reads_a_result_hears_that_it_was_lost(cu):
    result = cu.start().upload(counting(LARGE))

    def read():
        cu.CtxPushCurrent_v2(cu.context)
        with refused(d.CONTEXT_IS_DESTROYED):
            cu.download(result, 4)
        equal(cu.download(result, 4), counting(4))

    def work():
        cu.add(result, 1, 4)
        cu.CtxSynchronize()
        kill_engine()
        read()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(read).result()

    in_child(work)


def test_a_worker_forked_after_the_loss_starts_as_its_siblings_did(cu):
    calls, _ = cu.start().variable("calls")
    cu.launch("weigh", cu.alloc(16), threads=4)
    cu.CtxSynchronize()
    table = cu.upload(counting(LARGE))

    def work():
        assert cu.download(calls, 1)[0] == 4
        equal(cu.download(table, LARGE), counting(LARGE))

    in_child(work)
    kill_engine()
    in_child(work)


def test_an_idle_worker_with_small_tables_gets_no_error_and_keeps_what_kernels_wrote(cu):
    worker = Worker(cu, SMALL)
    total = cu.upload(counting(4))

    def work():
        for turn in range(1, 3):
            cu.add(total, 1, 4)
            worker.task(scratch=True)
            kill_engine()
            worker.task(scratch=True)
            equal(cu.download(total, 4), counting(4) + turn)

    in_child(work)
    work()


def test_an_idle_worker_gets_no_error_from_an_engine_that_died_looking_awake(cu):
    worker = Worker(cu, SMALL)
    worker.task(scratch=True)
    # The upload wakes the engine, which then never goes back to sleep.
    os.kill(fg.info()["engine_pid"], signal.SIGSTOP)
    cu.MemcpyHtoD_v2(worker.scratch, counting(SMALL), 4 * SMALL)
    kill_engine()
    worker.task(scratch=True)


def test_an_idle_worker_with_large_tables_gets_one_error(cu):
    worker = Worker(cu, LARGE)

    def work():
        kill_engine()
        worker.task()  # Nothing can have changed them yet.
        kill_engine()
        with refused(d.CONTEXT_IS_DESTROYED, "lost its contents"):
            worker.task()
        worker.task()

    in_child(work)


def test_a_lost_allocation_is_refused_until_it_is_overwritten_and_no_other_takes_its_address(cu):
    cu.start().add(cu.upload(counting(1)), 1, 1)
    cu.CtxSynchronize()
    lost = {cu.upload(counting(count)): count for count in (SMALL, LARGE)}
    cu.CtxSynchronize()
    kill_engine()
    for address, count in lost.items():
        for _ in range(2):
            with refused(d.CONTEXT_IS_DESTROYED, "lost its contents"):
                cu.download(address + 4, 1)
            with refused(d.CONTEXT_IS_DESTROYED, "lost its contents"):
                cu.add(address + 8, 1, 1)
        assert not address - 4 * count < cu.alloc(4 * count) < address + 4 * count
        cu.MemcpyHtoD_v2(address, -counting(count), 4 * count)
        cu.add(address, 1, count)
        equal(cu.download(address, count), 1 - counting(count))


def test_a_lost_result_is_never_read_as_its_input(cu):
    address = cu.start().upload(counting(LARGE))
    for _ in range(2):
        cu.add(address, 1, LARGE)
        cu.CtxSynchronize()
    kill_engine()
    for _ in range(3):
        with refused(d.CONTEXT_IS_DESTROYED):
            cu.download(address, LARGE)


def test_a_fault_on_a_stream_is_reported_once_by_whichever_wait_comes_first(cu):
    worker = Worker(cu, SMALL)
    stream, event = cu.get("StreamCreate", 0), cu.get("EventCreate", 0)
    for wait in (cu.CtxSynchronize, lambda: cu.StreamSynchronize(stream), lambda: cu.EventSynchronize(event)):
        with refused(d.LAUNCH_FAILED, '"fault"'):
            cu.launch("fault", worker.tables[0], stream=stream)
            cu.add(worker.tables[1], 0, 1, stream=stream)
            cu.EventRecord(event, stream)
            wait()
        cu.StreamSynchronize(stream)
        worker.task()


@pytest.mark.run_with("--set", "timeout_ms=300")
def test_a_kernel_past_its_deadline_is_stopped(cu):
    worker = Worker(cu, SMALL)
    with refused(d.LAUNCH_TIMEOUT, '"wait_for"'):
        cu.launch("wait_for", cu.upload(np.int32([0, 0])))
        cu.CtxSynchronize()
    worker.task()


def test_each_thread_whose_work_was_lost_gets_an_error_and_no_other_does(cu):
    worker = Worker(cu, SMALL)
    worker.task()
    result, launched, told = cu.pinned(2), threading.Event(), threading.Event()

    def in_flight():
        cu.launch("wait_for", cu.get("MemHostGetDevicePointer_v2", result, 0))
        launched.set()
        told.wait()
        with refused(d.CONTEXT_IS_DESTROYED):
            cu.CtxSynchronize()
        worker.task()

    with (
        ThreadPoolExecutor(1, initializer=cu.CtxPushCurrent_v2, initargs=[cu.context]) as busy,
        ThreadPoolExecutor(1, initializer=cu.CtxPushCurrent_v2, initargs=[cu.context]) as idle,
    ):
        idle.submit(worker.task).result()
        outcome = busy.submit(in_flight)
        launched.wait()
        try:
            kill_engine()
            with refused(d.CONTEXT_IS_DESTROYED):
                cu.CtxSynchronize()
        finally:
            told.set()
        outcome.result()
        idle.submit(worker.task).result()
