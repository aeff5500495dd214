"""A job, from its first command to the delivery of its outputs.

The library stages and orders the arrays that it can use as they lie. Any other (strided, Fortran-order,
big-endian) has a stand-in, filled at submission and written back at the end, and is kept in order here.
"""

from __future__ import annotations

import os
import time
from _thread import RLock
from collections.abc import Callable
from ctypes import byref, c_int, c_uint64
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from . import _native
from ._errors import Error, InvalidArgument, Lost
from ._host_array import HostArray
from ._native import OK, PENDING, Handle, check
from ._waiting import (
    LONGEST_SLEEP_S,
    SLICE_MS,
    as_milliseconds,
    asyncio_wait_readable,
    gevent_hub,
    gevent_wait_readable,
    keep_trying,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    # The array, its stand-in, whether it is read and whether it is written.
    HostUse = tuple[HostArray, NDArray[Any] | None, bool, bool]


class JobTimes(NamedTuple):
    """In seconds. `queue` is from the job's submission to its start on the device."""

    queue: float
    upload: float
    run: float
    download: float


class Job:
    """Setting `handle` to None abandons it: it still runs, but writes to no ordinary memory.

    So the handle is never put in a local variable, where a traceback would keep it.
    """

    # The id() of the last job submitted, until it is seen to succeed.
    last_in_queue: ClassVar[list[int | None]] = [None]

    # The library's functions for this kind of job.
    _create = staticmethod(_native.job_create)
    _release = staticmethod(_native.job_release)
    _try_submit = staticmethod(_native.job_try_submit)
    _wait = staticmethod(_native.job_wait)
    _get_descriptor = staticmethod(_native.job_descriptor)

    handle: Handle | None
    # What its future gives.
    value: Any = None
    error: Error | None = None
    has_ended = False
    has_stand_ins = False
    timeout_ms = 0
    is_timed = False
    times: JobTimes | None = None
    # How many of `uses` belong to commands before the one being added.
    earlier_uses = 0
    on_submission: tuple[Callable[[], None], ...] = ()

    def __init__(self) -> None:
        self.uses: list[HostUse] = []
        self.handle = Handle(self._release)
        self.kept = self.handle.kept
        check(self._create(byref(self.handle.pointer)))

    @property
    def is_abandoned(self) -> bool:
        return self.handle is None and not self.has_ended

    def limit_time(self, seconds: float) -> None:
        """The shortest of a job's timeouts holds."""
        timeout_ms = as_milliseconds(seconds, "timeout")
        self.timeout_ms = min(timeout_ms, self.timeout_ms or timeout_ms)
        check(_native.job_set_timeout(self.handle, self.timeout_ms))

    def request_times(self) -> None:
        check(_native.job_request_times(self.handle))
        self.is_timed = True

    def use(self, host: HostArray, reads: bool, writes: bool) -> int:
        """The address to give the library for the array."""
        address, stand_in = host.address, None
        if address is None or self.has_stand_ins:
            stand_in = self._choose_stand_in(host, reads)
        if stand_in is not None:
            address = stand_in.ctypes.data
            if not self.has_stand_ins:
                self._pid, self._writing_back = os.getpid(), RLock()
                self.has_stand_ins = True
        use = (host, stand_in, reads, writes)
        self.kept.append(use)
        self.uses.append(use)
        return address or 0

    def _choose_stand_in(self, host: HostArray, reads: bool) -> NDArray[Any] | None:
        written = [
            (other, stand_in)
            for other, stand_in, _, writes in self.uses[: self.earlier_uses]
            if writes and host.overlaps(other)
        ]
        if host.address is not None and all(stand_in is None for _, stand_in in written):
            return None
        if written and written[-1][1] is not None and host.is_same_view(written[-1][0]):
            return written[-1][1]
        if written and reads:
            raise InvalidArgument(
                "an earlier call in this job writes the same memory through another view, and one of the two "
                "is strided, in Fortran order or big-endian; pass both the same view, or end the job first"
            )
        return host.new_stand_in()

    def depends_on(self, earlier: Job) -> tuple[bool, bool]:
        """Whether a stand-in makes this job wait for `earlier`, and whether it reads that job's output."""
        waits = needs_output = False
        for theirs, their_stand_in, _, they_write in earlier.uses:
            for mine, my_stand_in, i_read, i_write in self.uses:
                if they_write:
                    matters = their_stand_in is not None or my_stand_in is not None
                else:
                    matters = i_write and my_stand_in is not None and their_stand_in is None
                if matters and mine.overlaps(theirs):
                    waits = True
                    needs_output |= they_write and i_read
        return waits, needs_output

    def writes_to(self, host: HostArray, use_count: int | None = None) -> bool:
        """Whether one of its first `use_count` uses of host memory, or of all, writes the array."""
        return any(writes and host.overlaps(other) for other, _, _, writes in self.uses[:use_count])

    def fill_stand_ins(self) -> None:
        for host, stand_in, reads, _ in self.uses:
            if reads and stand_in is not None:
                stand_in[...] = host.array

    def submit(self) -> None:
        self.last_in_queue[0] = id(self)
        status = self._try_submit(self.handle, 0)
        if status == PENDING:
            keep_trying(lambda wait_ms: self._try_submit(self.handle, wait_ms))
        elif status != OK:
            raise _native.error_for(status)
        for action in self.on_submission:
            action()

    def poll(self, wait_ms: int = 0) -> bool:
        """Whether the job has ended. If so its outputs are written, or `error` is set."""
        if self.has_ended:
            return True
        status = self._wait(self.handle, wait_ms)
        if status == PENDING:
            return False
        if status == OK and self.last_in_queue[0] == id(self):
            self.last_in_queue[0] = None
        if (
            status == OK
            and self.is_timed
            and _native.job_get_times(self.handle, times_ns := (c_uint64 * 4)()) == OK
        ):
            self.times = JobTimes(*(time_ns / 1e9 for time_ns in times_ns))
        if self.is_abandoned:  # by another thread, meanwhile
            self.end(None)
        elif status != OK:
            self.end(_native.error_for(status))
        elif not self.has_stand_ins:
            self.end(None)
        elif self._pid != os.getpid():  # and the lock may be held by a thread that the fork left behind
            self.end(Lost("the job was submitted before a fork, so its result goes to the parent"))
        else:
            with self._writing_back:
                for host, stand_in, _, writes in self.uses:
                    if writes and stand_in is not None:
                        host.as_ndarray()[...] = stand_in
                self.end(None)
        return True

    def end(self, error: Error | None) -> None:
        """The first ending counts."""
        if not self.has_ended:
            self.error, self.has_ended = error, True
        self.handle = None
        self.uses, self.kept = [], []

    def wait(self, seconds: float | None = None) -> bool:
        """Whether the job ended in time."""
        yields = gevent_hub() is not None
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            left_s = LONGEST_SLEEP_S if deadline is None else max(deadline - time.monotonic(), 0)
            if self.poll(0 if yields else SLICE_MS if left_s > SLICE_MS / 1000 else int(left_s * 1000)):
                return True
            if left_s == 0:
                return False
            if yields and (descriptor := self._descriptor()) is not None:
                gevent_wait_readable(descriptor, min(left_s, LONGEST_SLEEP_S))

    async def wait_in_asyncio(self) -> None:
        while not self.poll():
            if (descriptor := self._descriptor()) is not None:
                await asyncio_wait_readable(descriptor)

    def _descriptor(self) -> int | None:
        """A copy for the caller to close: the original goes when anyone sees the job end."""
        handle, descriptor = self.handle, c_int()
        try:
            if handle is None:
                return None
            check(self._get_descriptor(handle, byref(descriptor)))
            return os.dup(descriptor.value)
        finally:
            del handle

    def raise_error(self) -> None:
        if self.error is not None:
            # A new one each time, as an exception gathers the frames that it passes through.
            raise type(self.error)(*self.error.args)


def wait_for_turn() -> None:
    """Waits until the engine has taken every job so far. For before a call that cannot be interrupted."""
    if Job.last_in_queue[0] is not None:
        empty = Job()
        empty.submit()
        empty.wait()
