"""Futures, and the submitted jobs that nobody is waiting for."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

from ._errors import Error, InvalidArgument
from ._host_array import HostArray
from ._job import Job


class Future:
    """A submitted job. Its outputs are written by the time `result()`, `await` or `synchronize()` returns.

    It keeps its arrays alive. If it is dropped they are still written, unless a wait for it was cut short.
    """

    __slots__ = ("__weakref__", "_entry", "_is_submitted", "_job", "_on_drop")

    # As for a Handle, no Python code runs here.
    __del__ = property(attrgetter("_on_drop"))

    def __init__(self, job: Job, is_submitted: bool = False) -> None:
        self._on_drop: Callable[[], object] = object
        self._job = job
        self._is_submitted = is_submitted
        self._entry: _Entry | None = None

    def done(self) -> bool:
        """Whether the job has ended, well or badly. It does not wait for the device.

        But once the device has finished an image pipeline, it encodes and saves the outputs, as any wait
        does, or waits for the thread that is doing so.
        """
        return self._job.poll() if self._is_submitted else self._job.has_ended

    def result(self, timeout: float | None = None) -> Any:
        """Waits for the job and raises its error, if any. Returns an image pipeline's result.

        After `timeout` seconds it raises the built-in TimeoutError, and the job goes on.
        """
        try:
            if timeout is not None and not timeout >= 0:
                raise InvalidArgument(f"timeout must be None or a number of seconds, not {timeout!r}")
            self._begin_wait()
            if not self._job.wait(timeout):
                raise TimeoutError(f"the job has not ended after {timeout} s")
            return self._end_wait()
        finally:
            del self  # or the traceback would keep the job from being abandoned

    def __await__(self) -> Generator[Any, None, Any]:
        """Cancelling the task that awaits abandons the job's outputs, if it has any."""
        self._begin_wait()
        try:
            yield from self._job.wait_in_asyncio().__await__()
        except BaseException:
            if any(writes for *_, writes in self._job.uses):
                self._job.end(Error("the job's outputs were abandoned when a wait for it was cancelled"))
            raise
        return self._end_wait()

    def _begin_wait(self) -> None:
        if self._entry is not None:
            self._entry.kept_job = None
            self._on_drop = partial(setattr, self._job, "handle", None)
        if not self._is_submitted and not self._job.has_ended:
            raise InvalidArgument("the job is submitted when its `with job():` block ends; wait after that")

    def _end_wait(self) -> Any:
        if self._entry is not None:
            _forget(self._entry)
        self._job.raise_error()
        return self._job.value


class _Entry:
    """A future's job, until its result has been seen."""

    __slots__ = ("future", "job", "kept_job", "pid")

    def __init__(self, future: Future, job: Job) -> None:
        self.future = weakref.ref(future)
        self.job = weakref.ref(job)
        # Until someone waits for the job, it outlives its future.
        self.kept_job: Job | None = job
        self.pid = os.getpid()


# Oldest first. Each use of these is one step under the GIL, so there is no lock for a fork to copy.
_entries: dict[_Entry, None] = {}
_entries_with_stand_ins: dict[_Entry, None] = {}
_unseen_errors: dict[int, Error] = {}  # the first, by process id
_sweep_at = 1


def _forget(entry: _Entry) -> None:
    _entries.pop(entry, None)
    _entries_with_stand_ins.pop(entry, None)


def _live(entries: dict[_Entry, None]) -> Iterator[tuple[_Entry, Job]]:
    pid = os.getpid()
    for entry in entries.copy():
        job = entry.job()
        if job is None or job.is_abandoned or entry.pid != pid:
            _forget(entry)
        else:
            yield entry, job


def _forget_if_ended(entry: _Entry, job: Job) -> None:
    if job.has_ended and (job.error is None or entry.future() is None):
        _forget(entry)
        if job.error is not None and entry.kept_job is not None:
            note_unseen_error(job.error)


def _sweep() -> None:
    """Finishes the ended jobs of dropped futures, so that their memory comes back."""
    global _sweep_at
    for entry, job in _live(_entries):
        if entry.future() is None:
            job.poll()
        _forget_if_ended(entry, job)
    _sweep_at = 2 * len(_entries) + 1


def prerequisites(job: Job) -> Iterator[Job]:
    """Yields each earlier job that must end before this one is submitted, for the caller to wait for."""
    for entry, earlier in _live(_entries if job.has_stand_ins else _entries_with_stand_ins):
        waits, needs_output = job.depends_on(earlier)
        if waits:
            yield earlier
            if needs_output and earlier.error is not None:
                _forget(entry)
                earlier.raise_error()


def read_value(job: Job, host: HostArray) -> bytes:
    """The bytes of an array that `job` takes by value, once earlier jobs have written them."""
    if job.writes_to(host, job.earlier_uses):
        raise InvalidArgument(
            "the value is read now, but an earlier call in this job() block writes it only when the block "
            "ends; end the block first, or have the kernel take a pointer"
        )
    await_writers(host)
    return host.to_bytes()


def await_writers(host: HostArray) -> None:
    """Waits for the futures' jobs that write the array, and raises their errors."""
    for entry, earlier in _live(_entries):
        if earlier.writes_to(host):
            earlier.wait()
            if earlier.error is not None:
                _forget(entry)
                earlier.raise_error()


def submit_in_order(job: Job) -> None:
    if job.has_stand_ins or _entries_with_stand_ins:
        for earlier in prerequisites(job):
            earlier.wait()
    if job.has_stand_ins:
        job.fill_stand_ins()
    job.submit()


def track(future: Future) -> Future:
    """For a future whose job has just been submitted."""
    global _sweep_at
    _sweep_at = min(_sweep_at, 2 * len(_entries) + 1)
    future._is_submitted = True
    future._entry = _Entry(future, future._job)
    _entries[future._entry] = None
    if future._job.has_stand_ins:
        _entries_with_stand_ins[future._entry] = None
    if len(_entries) >= _sweep_at:
        _sweep()
    return future


def finish_all() -> None:
    """Waits for the job of every future so far."""
    for entry, job in _live(_entries):
        job.wait()
        _forget_if_ended(entry, job)


def note_unseen_error(error: Error) -> None:
    _unseen_errors.setdefault(os.getpid(), error)


def take_unseen_error() -> Error | None:
    """The first error of a job whose future was dropped."""
    return _unseen_errors.pop(os.getpid(), None)
