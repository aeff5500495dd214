"""Ways to wait that let signal handlers, greenlets and asyncio's tasks run."""

from __future__ import annotations

import _thread
import importlib
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from ._errors import InvalidArgument
from ._native import OK, PENDING, check

# The longest that a signal handler waits for its turn.
SLICE_MS = 20
# A job is looked at this often, whatever its descriptor says.
LONGEST_SLEEP_S = 1.0
_LONGEST_TIMEOUT_MS = 2**32 - 1


def as_milliseconds(seconds: Any, name: str) -> int:
    """A deadline, rounded up."""
    try:
        if not isinstance(seconds, bool) and 0 < seconds * 1000.0 <= _LONGEST_TIMEOUT_MS:
            return int(math.ceil(seconds * 1000.0))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidArgument(f"{name} must be a number of seconds, above 0 and under 49 days, not {seconds!r}")


def gevent_hub() -> Any:
    """The hub to yield to, or None if no other greenlet of gevent's could run on this thread."""
    find_hub = getattr(sys.modules.get("gevent._hub_local"), "get_hub_if_exists", None)
    hub = find_hub() if find_hub else None
    return hub if hub is not None and hub is not sys.modules["greenlet"].getcurrent() else None


def threads_are_greenlets() -> bool:
    """Whether gevent has patched `threading`, so that an executor's work stays on this thread."""
    monkey = sys.modules.get("gevent.monkey")
    return monkey is not None and bool(monkey.is_module_patched("threading"))


class _LookAgain(Exception):
    """Unlike TimeoutError, no signal handler raises it."""


def gevent_wait_readable(descriptor: int, seconds: float) -> None:
    """Closes the descriptor."""
    try:
        importlib.import_module("gevent.socket").wait_read(descriptor, seconds, _LookAgain())
    except _LookAgain:
        pass
    finally:
        os.close(descriptor)


async def asyncio_wait_readable(descriptor: int) -> None:
    """Closes the descriptor."""
    import asyncio

    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    timer = loop.call_later(LONGEST_SLEEP_S, woken.set)
    try:
        loop.add_reader(descriptor, woken.set)
        await woken.wait()
    finally:
        timer.cancel()
        loop.remove_reader(descriptor)
        os.close(descriptor)


def keep_trying(attempt: Callable[[int], int], seconds: float = math.inf) -> bool:
    """Calls `attempt(wait_ms)` while it is pending, and returns whether it ended. It needs no descriptor."""
    yields = gevent_hub() is not None
    started = time.monotonic()
    while (status := attempt(0 if yields else SLICE_MS)) == PENDING:
        spent_s = time.monotonic() - started
        if spent_s >= seconds:
            return False
        if yields:
            sys.modules["gevent"].sleep(min(max(spent_s / 8, 1e-4), SLICE_MS / 1000))
    check(status)
    return True


def _unpatched(name: str) -> Any:
    """Something from `_thread`, as it was before gevent made it a matter of greenlets."""
    monkey = sys.modules.get("gevent.monkey")
    return getattr(_thread, name) if monkey is None else monkey.get_original("_thread", name)


def call_aside(function: Callable[[], None]) -> None:
    """Makes a long call that cannot be cut into slices on a thread of its own, which ends with the call.

    If the wait is interrupted, the call finishes unheeded.
    """
    errors: list[Exception] = []
    thread_ids: list[int] = []
    running = _unpatched("allocate_lock")()
    running.acquire()

    def call() -> None:
        try:
            thread_ids.append(_thread.get_native_id())
            function()
        except Exception as error:
            errors.append(error)
        finally:
            running.release()

    try:
        _unpatched("start_new_thread")(call, ())
    except RuntimeError:  # at the limit on threads, or while Python exits
        function()
        return
    keep_trying(lambda wait_ms: OK if running.acquire(timeout=wait_ms / 1000) else PENDING)
    # A fork may come next, and Python warns of one that finds a second thread.
    give_up = time.monotonic() + SLICE_MS / 1000
    while os.path.exists(f"/proc/self/task/{thread_ids[0]}") and time.monotonic() < give_up:
        os.sched_yield()
    if errors:
        raise errors.pop()
