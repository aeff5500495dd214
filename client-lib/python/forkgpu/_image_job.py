"""Running a pipeline's outputs as one job."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from ctypes import byref, c_size_t, c_void_p, string_at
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
from ._waiting import as_milliseconds

_pack_array = struct.Struct(_native.ARRAY_FORMAT).pack

# Makes an output's value from the bytes of its result.
Reader = Callable[[bytes], Any]


class Output:
    """Something to make of an image, from its as_...() methods. Give any number to run() or submit()."""

    __slots__ = ("_add", "_arguments", "_image")

    def __init__(self, add: Callable[..., Reader], image: Handle, *arguments: object) -> None:
        self._add = add
        self._image = image
        self._arguments = arguments


def add_bytes(job: Job, image: Handle, encoding: bytes) -> Reader:
    check(native.job_encode(job.handle, image, encoding))
    return bytes


def add_file(job: Job, image: Handle, path: bytes, encoding: bytes) -> Reader:
    check(native.job_save(job.handle, image, path, encoding))
    return lambda _: None


def add_array(job: Job, image: Handle, shape: tuple[int, ...]) -> Reader:
    import numpy as np

    pixels = np.empty(shape, np.uint8)
    job.kept.append(pixels)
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


class _ImageJob(Job):
    _create = staticmethod(native.job_create)
    _release = staticmethod(native.job_release)
    _try_submit = staticmethod(native.job_try_submit)
    _wait = staticmethod(native.job_wait)
    _get_descriptor = staticmethod(native.job_descriptor)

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
