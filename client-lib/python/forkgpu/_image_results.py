"""What an image is, and what can be made of it. Its steps are in image.py."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from ctypes import byref, c_int32
from functools import partial
from opcode import opname
from operator import attrgetter
from types import FrameType
from typing import IO, TYPE_CHECKING, Any, NoReturn

from . import _image_job as jobs
from . import _image_native as native
from ._device_array import DeviceArray
from ._errors import InvalidArgument
from ._future import Future
from ._image_job import Output
from ._image_values import encoding, format_of_file
from ._native import Handle, c_text, check

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class UnusedImageWarning(RuntimeWarning):
    """A step's result was thrown away, as if the step had changed its image in place."""


def _is_discarding(frame: FrameType) -> bool:
    """Whether it is at a `del`, or at the end of a statement that is only a call."""
    so_far = (opname[code] for code in frame.f_code.co_code[frame.f_lasti :: -2])
    current = next(so_far)
    before = next((name for name in so_far if name != "CACHE"), "")
    return current.startswith("DELETE_") or (current == "POP_TOP" and before.startswith("CALL"))


def _warn_if_discarded(step: str, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
    """An exception, or a branch that is not taken, also drops unused images, and those are no mistake."""
    frame = None if is_exiting() else sys._getframe().f_back
    if frame is not None and _is_discarding(frame):
        warnings.warn(
            f"the result of {step}() was never used; a step returns a new image and leaves its own as it "
            f"was, so write photo = photo.{step}(...)",
            UnusedImageWarning,
            stacklevel=2,
        )


class BaseImage:
    __slots__ = ("__weakref__", "_handle", "_on_drop")

    # As for a Handle, no Python code runs here, unless the image was never used.
    __del__ = property(attrgetter("_on_drop"))

    def __init__(self, handle: Handle, step: str | None = None) -> None:
        self._on_drop: Callable[[], object] = object if step is None else partial(_warn_if_discarded, step)
        self._handle = handle

    def _use(self) -> Handle:
        self._on_drop = object
        return self._handle

    def _shape(self) -> tuple[int, int, int]:
        found = (c_int32 * 3)()
        check(native.get_shape(self._use(), byref(found)))
        return found[0], found[1], found[2]

    def _array_shape(self) -> tuple[int, ...]:
        width, height, channels = self._shape()
        return (height, width) if channels == 1 else (height, width, channels)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self._shape()[:2]

    @property
    def width(self) -> int:
        return self._shape()[0]

    @property
    def height(self) -> int:
        return self._shape()[1]

    @property
    def mode(self) -> str:
        """One of "L", "RGB" and "RGBA"."""
        return {1: "L", 3: "RGB", 4: "RGBA"}[self._shape()[2]]

    @property
    def format(self) -> str | None:
        """That of the file that its chain of steps began with: "JPEG", "PNG" or "WEBP"."""
        return (None, "JPEG", "PNG", "WEBP")[int(native.source_format(self._use()))]

    def __repr__(self) -> str:
        return f"<forkgpu.image.Image {self.mode} {self.width}x{self.height}>"

    def __reduce__(self) -> NoReturn:
        self._use()
        raise TypeError("an image cannot be pickled, and never needs copying; send its file's bytes instead")

    def encode(self, format: str, *, timeout: float | None = None, **options: Any) -> bytes:
        """A "jpeg", "png" or "webp" file. A format ignores the options of the others.

        quality: 0 to 100; the default is 75 for JPEG and 80 for WebP
        subsampling, progressive, optimize: for JPEG, in which alpha is flattened on white
        compress_level: for PNG, 0 to 9
        lossless: for WebP
        keep_metadata: the source's EXIF and XMP data, and an ICC profile that was not applied
        """
        file: bytes = jobs.perform((self.as_bytes(format, **options),), timeout)
        return file

    def submit(self, format: str | None = None, *, timeout: float | None = None, **options: Any) -> Future:
        """Like encode(), or with no format to_array(), but returns once the job is queued."""
        if format is None and options:
            self._use()
            raise InvalidArgument(f'{next(iter(options))!r} needs a format, as in submit("jpeg", ...)')
        output = self.as_array() if format is None else self.as_bytes(format, **options)
        return jobs.start((output,), timeout)

    def save(
        self,
        file: Path | IO[bytes],
        format: str | None = None,
        *,
        timeout: float | None = None,
        **options: Any,
    ) -> None:
        """Writes to an open file, or replaces a path atomically, by default in its extension's format."""
        if isinstance(file, (str, bytes, os.PathLike)) or not hasattr(file, "write"):
            jobs.perform((self.as_file(file, format, **options),), timeout)  # type: ignore[arg-type]
        else:
            self._use()
            file.write(
                self.encode(format_of_file(file) if format is None else format, timeout=timeout, **options)
            )

    def to_array(self, *, timeout: float | None = None) -> NDArray[np.uint8]:
        """Its shape is (height, width) for "L", and otherwise (height, width, channels)."""
        pixels: NDArray[np.uint8] = jobs.perform((self.as_array(),), timeout)
        return pixels

    def to_device(self, *, timeout: float | None = None) -> DeviceArray:
        pixels: DeviceArray = jobs.perform((self.as_device_array(),), timeout)
        return pixels

    def histogram(self, *, timeout: float | None = None) -> list[int]:
        """256 counts for each channel in turn."""
        counts: list[int] = jobs.perform((self.as_histogram(),), timeout)
        return counts

    def mean(self, *, timeout: float | None = None) -> tuple[float, ...]:
        """The mean colour: a level for each channel."""
        levels: tuple[float, ...] = jobs.perform((self.as_mean(),), timeout)
        return levels

    # The same, as outputs for run() and submit().

    def as_bytes(self, format: str, **options: Any) -> Output:
        return Output(jobs.add_bytes, self._use(), encoding(format, **options))

    def as_file(self, path: Path, format: str | None = None, **options: Any) -> Output:
        return Output(jobs.add_file, self._use(), c_text(path, "the path"), encoding(format, **options))

    def as_array(self) -> Output:
        return Output(jobs.add_array, self._use(), self._array_shape())

    def as_device_array(self) -> Output:
        return Output(jobs.add_device_array, self._use(), self._array_shape())

    def as_histogram(self) -> Output:
        return Output(jobs.add_histogram, self._use())

    def as_mean(self) -> Output:
        return Output(jobs.add_mean, self._use())
