"""Image pipelines: a file in, steps on the device, a file out, in one trip.

    jpeg = image.open(upload).thumbnail((512, 512), "lanczos").encode("jpeg", quality=85)

Steps are named as Pillow's, and give its bytes. Only arrays need NumPy.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from ctypes import byref
from typing import IO, TYPE_CHECKING, Any, SupportsIndex

from . import _image_job as jobs
from . import _image_native as native
from ._errors import InvalidArgument
from ._function import Dimensions, Function
from ._future import Future
from ._image_inputs import describe_kernel, describe_pixels
from ._image_job import Output
from ._image_results import BaseImage, Path, UnusedImageWarning
from ._image_values import choice, colour, doubles, number, resampling, rounded, several, whole
from ._job import Job
from ._native import Handle, c_text, check

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = ["Image", "Output", "UnusedImageWarning", "from_array", "open", "run", "submit"]


class Image(BaseImage):
    """A recipe for pixels, from open() or from_array(). It never changes: each step returns a new one.

    Nothing runs until a result is asked for. It may be used from any thread and after any fork.
    `resample` is "nearest", "box", "bilinear", "hamming", "bicubic", "lanczos", or Pillow's constant.
    """

    __slots__ = ()

    def _step(self, name: str, *arguments: object) -> Image:
        made = Handle(native.release)
        # The bytes that open() lent to the library.
        made.kept = self._handle.kept
        check(getattr(native, name)(self._use(), *arguments, byref(made.pointer)))
        return Image(made, name)

    def resize(
        self, size: Sequence[int], resample: str | int | None = "bicubic", box: Sequence[float] | None = None
    ) -> Image:
        """`box` is the left, top, right and bottom of the part to resize."""
        edges = None if box is None else doubles(box, 4, "box")
        return self._step("resize", *several(size, 2, "size", whole), resampling(resample), edges)

    def thumbnail(self, size: Sequence[float], resample: str | int = "bicubic") -> Image:
        """Shrinks it to fit within `size`, keeping its proportions, as Pillow does with reducing_gap=None."""
        return self._step("thumbnail", *several(size, 2, "size", _floor), resampling(resample))

    def fit(
        self,
        size: Sequence[int],
        method: str | int = "bicubic",
        bleed: float = 0.0,
        centering: Sequence[float] = (0.5, 0.5),
    ) -> Image:
        """Resizes and crops it to fill `size`, as ImageOps.fit does."""
        placing = number(bleed, "bleed"), doubles(centering, 2, "centering")
        return self._step("fit", *several(size, 2, "size", whole), resampling(method), *placing)

    def pad(
        self,
        size: Sequence[int],
        method: str | int = "bicubic",
        color: str | int | Sequence[int] | None = None,
        centering: Sequence[float] = (0.5, 0.5),
    ) -> Image:
        """Resizes it to fit within `size` and fills the rest, as ImageOps.pad does."""
        filling = colour(color, self._shape()[2]), doubles(centering, 2, "centering")
        return self._step("pad", *several(size, 2, "size", whole), resampling(method), *filling)

    def crop(self, box: Sequence[float] | None = None) -> Image:
        """`box` is left, top, right and bottom. What lies outside the image is 0."""
        return self._step("crop", *several((0, 0, *self.size) if box is None else box, 4, "box", rounded))

    def transpose(self, method: str | int) -> Image:
        """One of Pillow's constants, or its name: "flip_left_right", "rotate_90" and so on."""
        return self._step("transpose", choice(method, native.TURNS, "method", numbered=True))

    def convert(self, mode: str) -> Image:
        """To "L", "RGB" or "RGBA". Alpha is dropped, not flattened."""
        return self._step("convert", choice(mode, native.MODES, "mode"))

    def gaussian_blur(self, radius: float | Sequence[float] = 2) -> Image:
        """`radius` is the standard deviation, or one for x and one for y."""
        radii = radius if isinstance(radius, Sequence) else (radius, radius)
        return self._step("gaussian_blur", *several(radii, 2, "radius", number))

    def unsharp_mask(self, radius: float = 2, percent: int = 150, threshold: int = 3) -> Image:
        strength = whole(percent, "percent"), whole(threshold, "threshold")
        return self._step("unsharp_mask", number(radius, "radius"), *strength)

    def convolve(
        self, size: Sequence[int], kernel: Sequence[float], scale: float | None = None, offset: float = 0
    ) -> Image:
        """As ImageFilter.Kernel, with odd sides of up to 9. `scale` is by default the sum of the weights."""
        width, height = several(size, 2, "size", whole)
        weights = doubles(kernel, width * height, "kernel")
        divisor = number(sum(memoryview(weights).cast("d")) if scale is None else scale, "scale")
        return self._step("convolve", width, height, weights, divisor, number(offset, "offset"))

    def point(self, lut: Sequence[float] | Callable[[int], float]) -> Image:
        """Looks each level up in a table that has 256 for each channel in turn, or in a function's."""
        channels = self._shape()[2]
        table = [lut(level) for level in range(256)] * channels if callable(lut) else lut
        if not hasattr(table, "__len__") or len(table) != 256 * channels:
            raise InvalidArgument(f"lut must be a function, or {256 * channels} levels: 256 for each channel")
        levels = bytes(min(max(rounded(level, "lut"), 0), 255) for level in table)
        return self._step("point", levels, len(levels))

    def brightness(self, factor: float) -> Image:
        """As ImageEnhance.Brightness: 0 gives black, and 1 changes nothing."""
        return self._step("brightness", number(factor, "factor"))

    def contrast(self, factor: float) -> Image:
        """As ImageEnhance.Contrast: 0 gives plain grey."""
        return self._step("contrast", number(factor, "factor"))

    def saturation(self, factor: float) -> Image:
        """As ImageEnhance.Color: 0 gives black and white."""
        return self._step("saturation", number(factor, "factor"))

    def composite(self, overlay: object, position: Sequence[int] = (0, 0)) -> Image:
        """Lays an image, or any array that from_array() takes, over this one, by the overlay's alpha.

        It is Pillow's alpha_composite() on an "RGBA" image, and paste() on others.
        """
        over = (overlay if isinstance(overlay, Image) else from_array(overlay))._use()
        made = self._step("composite", over, *several(position, 2, "position", whole))
        made._handle.kept = [made._handle.kept, over.kept]
        return made

    def shift_lab(self, l: float, a: float, b: float) -> Image:  # noqa: E741
        """Adds to CIE L*, a* and b* (sRGB, D65). "L" becomes "RGB"."""
        return self._step("shift_lab", *several((l, a, b), 3, "shift_lab", number))

    def apply(
        self,
        kernel: Function,
        *arguments: object,
        size: Sequence[int] | None = None,
        mode: str | None = None,
        dtype: DTypeLike | None = None,
        block: Dimensions | None = None,
        grid: Dimensions | None = None,
        shared: SupportsIndex = 0,
    ) -> Image:
        """Runs kernel(const unsigned char* in, unsigned char* out, int width, int height, *arguments).

        size, mode: those of `out`, if they are not this image's, whose size the kernel gets
        dtype: the type in which the kernel sees both images' levels
        block, grid: by default (32, 8), and a thread for each pixel of `out`
        """
        width, height = self.size if size is None else several(size, 2, "size", whole)
        if 0 in (width, height):
            raise InvalidArgument(f"an image cannot be {width} by {height}")
        result = width, height, choice(self.mode if mode is None else mode, native.MODES, "mode")
        holder = Job()
        return self._step(
            "apply", describe_kernel(holder, kernel, arguments, result, dtype, block, grid, shared)
        )


def _floor(value: Any, name: str) -> int:
    return rounded(value, name, math.floor)


def open(
    source: bytes | bytearray | memoryview | Path | IO[bytes], *, orient: bool = True, srgb: bool = True
) -> Image:
    """A JPEG, PNG or WebP file, from its bytes, its path or an open file. Only its header is looked at now.

    orient: turn it upright, as its EXIF data says
    srgb: convert from its ICC profile
    """
    flags = (0 if orient else native.IGNORE_ORIENTATION) | (0 if srgb else native.IGNORE_PROFILE)
    made = Handle(native.release)
    if isinstance(source, (str, os.PathLike)):
        check(native.open_file(c_text(source, "the path"), flags, byref(made.pointer)))
        return Image(made)
    file = _bytes_of(source)
    made.kept.append(file)
    check(native.open_bytes(file, len(file), flags | native.BORROW, byref(made.pointer)))
    return Image(made)


def _bytes_of(source: Any) -> bytes:
    if getattr(source, "seekable", bool)():
        source.seek(0)  # as Pillow does
    contents = source.read() if hasattr(source, "read") else source
    try:
        return contents if type(contents) is bytes else memoryview(contents).tobytes()
    except TypeError:
        raise InvalidArgument(
            f"an image is opened from bytes, a path or a binary file, not from {type(contents).__name__}"
        ) from None


def from_array(array: object) -> Image:
    """An array of uint8 with the shape (height, width) or (height, width, channels).

    A host array is copied now. A DeviceArray, which may be a published one, is read when the pipeline runs.
    """
    holder, made = Job(), Handle(native.release)
    check(native.from_array(*describe_pixels(holder, array), byref(made.pointer)))
    return Image(made)


def run(*outputs: Output, timeout: float | None = None) -> list[Any]:
    """Makes all the outputs in one trip. A decode or a step that several of them need is done once."""
    values: list[Any] = jobs.perform(outputs, timeout, is_list=True)
    return values


def submit(*outputs: Output, timeout: float | None = None) -> Future:
    """Like run(), but returns once the job is queued."""
    return jobs.start(outputs, timeout, is_list=True)


Output.__module__ = UnusedImageWarning.__module__ = __name__
