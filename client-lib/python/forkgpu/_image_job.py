"""Running a pipeline's outputs as one job."""

from __future__ import annotations

import os
import struct
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_int32, c_size_t, c_void_p, string_at
from typing import Any

from . import _image_native as native
from . import _native
from ._device_array import DeviceArray, device_empty
from ._dtypes import UINT8
from ._errors import Error, InvalidArgument
from ._future import Future, track
from ._job import Job
from ._job_block import open_batch
from ._native import Handle, check
from ._waiting import as_milliseconds, asyncio_wait_readable, threads_are_greenlets

_pack_array = struct.Struct(_native.ARRAY_FORMAT).pack
_unpack_encoding = struct.Struct(native.ENCODING_FORMAT).unpack

# The most that `await` copies or encodes as JPEG on the loop's thread. A pixel of PNG or WebP counts as many.
_SMALL_PIXELS = 512 * 512
_SLOW_FORMAT_WEIGHT = 16

# Makes an output's value from the bytes of its result.
Reader = Callable[[bytes], Any]


class Output:
    """Something to make of an image, from its as_...() methods. Give any number to run() or submit()."""

    __slots__ = ("_add", "_arguments", "_image")

    def __init__(self, add: Callable[..., Reader], image: Handle, *arguments: object) -> None:
        self._add = add
        self._image = image
        self._arguments = arguments


def add_bytes(job: _ImageJob, image: Handle, encoding: bytes) -> Reader:
    check(native.job_encode(job.handle, image, encoding))
    shape = (c_int32 * 3)()
    check(native.get_shape(image, byref(shape)))
    is_jpeg = _unpack_encoding(encoding)[0] == native.FORMATS["jpeg"]
    job.finishing_pixels += shape[0] * shape[1] * (1 if is_jpeg else _SLOW_FORMAT_WEIGHT)
    return bytes


def add_file(job: _ImageJob, image: Handle, path: bytes, encoding: bytes) -> Reader:
    check(native.job_save(job.handle, image, path, encoding))
    job.saves = True
    return lambda _: None


def add_array(job: _ImageJob, image: Handle, shape: tuple[int, ...]) -> Reader:
    import numpy as np

    pixels = np.empty(shape, np.uint8)
    job.kept.append(pixels)
    job.finishing_pixels += shape[0] * shape[1]
    check(native.job_copy(job.handle, image, _pack_array(pixels.ctypes.data, 0, 0, pixels.size, UINT8)))
    return lambda _: pixels


def add_device_array(job: Job, image: Handle, shape: tuple[int, ...]) -> Reader:
    pixels: DeviceArray = device_empty(shape, "uint8")
    check(native.job_copy(job.handle, image, _pack_array(0, *pixels._locate(job), pixels.size, UINT8)))
    return lambda _: pixels


def add_histogram(job: Job, image: Handle) -> Reader:
    check(native.job_histogram(job.handle, image))
    return lambda counts: memoryview(counts).cast("Q").tolist()


def add_mean(job: Job, image: Handle) -> Reader:
    check(native.job_mean(job.handle, image))
    return lambda means: tuple(memoryview(means).cast("d"))


class _Descriptor:
    """Closes when dropped, as it is if the task that asked for it has been cancelled."""

    def __init__(self, number: int) -> None:
        self.number = number
        weakref.finalize(self, os.close, number)


class _ImageJob(Job):
    _create = staticmethod(native.job_create)
    _release = staticmethod(native.job_release)
    _try_submit = staticmethod(native.job_try_submit)
    _wait = staticmethod(native.job_wait)
    _get_descriptor = staticmethod(native.job_descriptor)

    # The work of the wait that sees it end.
    finishing_pixels = 0
    saves = False

    def start(self, outputs: Sequence[Output], timeout: float | None, is_list: bool) -> None:
        if open_batch() is not None:
            raise InvalidArgument("an image pipeline is a job of its own, so run it outside `with job():`")
        if timeout is not None:
            check(native.job_set_timeout(self.handle, as_milliseconds(timeout, "timeout")))
        self._is_list = is_list
        self._readers: list[Reader] = []
        for output in outputs:
            if not isinstance(output, Output):
                raise InvalidArgument(
                    f'an output is made as in photo.as_bytes("jpeg"), and is not a {type(output).__name__}'
                )
            self.kept.append(output._image)
            self._readers.append(output._add(self, output._image, *output._arguments))
        self.submit()

    async def wait_in_asyncio(self) -> None:
        """Any poll may be the one that encodes and saves, so unless that is quick it is left to a thread."""
        if (self.finishing_pixels <= _SMALL_PIXELS and not self.saves) or threads_are_greenlets():
            return await super().wait_in_asyncio()
        import asyncio

        while not self.has_ended:
            try:
                polled = asyncio.get_running_loop().run_in_executor(None, self._poll_for_descriptor)
            except RuntimeError:  # at the limit on threads, or while the loop or Python shuts down
                return await super().wait_in_asyncio()
            if (descriptor := await polled) is not None:
                await asyncio_wait_readable(os.dup(descriptor.number))

    def _poll_for_descriptor(self) -> _Descriptor | None:
        """Asking for the descriptor, too, waits for any other thread that is encoding."""
        number = None if self.poll() else self._descriptor()
        return None if number is None else _Descriptor(number)

    def end(self, error: Error | None) -> None:
        if error is None and not self.has_ended:
            self._read_results(self.handle)
        super().end(error)

    def _read_results(self, handle: Handle | None) -> None:
        """The argument keeps the results, should another thread end the job meanwhile."""
        if handle is None:
            return
        data, size_bytes, values = c_void_p(), c_size_t(), []
        for index, read in enumerate(self._readers):
            check(native.job_result(handle, index, byref(data), byref(size_bytes)))
            values.append(read(string_at(data, size_bytes.value)))
        self.value = values if self._is_list else values[0]


def perform(outputs: Sequence[Output], timeout: float | None, is_list: bool = False) -> Any:
    job = _ImageJob()
    try:
        job.start(outputs, timeout, is_list)
        job.wait()
        job.raise_error()
        return job.value
    finally:
        job.handle = None


def start(outputs: Sequence[Output], timeout: float | None, is_list: bool = False) -> Future:
    job = _ImageJob()
    try:
        job.start(outputs, timeout, is_list)
        return track(Future(job))
    except BaseException:
        job.handle = None
        raise
