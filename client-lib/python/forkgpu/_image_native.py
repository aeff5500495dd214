"""libforkgpu-image's C API (image.h)."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from ._native import load_beside

_library = load_beside("libforkgpu-image.so.0")


def _waiting(name: str, *parameters: Any, result: Any = c_int) -> Callable[..., Any]:
    """A function that may wait or work for long, and so lets go of the GIL."""
    return ctypes.CFUNCTYPE(result, *parameters)((f"fgpu_image_{name}", _library))


def _instant(name: str, *parameters: Any, result: Any = c_int) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *parameters)((f"fgpu_image_{name}", _library))


def _step(name: str, *parameters: Any) -> Callable[..., Any]:
    return _instant(name, c_void_p, *parameters, c_void_p)


open_bytes = _waiting("open", c_char_p, c_size_t, c_uint32, c_void_p)
open_file = _waiting("open_file", c_char_p, c_uint32, c_void_p)
from_array = _waiting("from_array", c_char_p, c_char_p, c_void_p)
get_shape = _instant("get_shape", c_void_p, c_void_p)
source_format = _instant("source_format", c_void_p)
release = _waiting("release", c_void_p, result=None)

resize = _step("resize", c_int32, c_int32, c_int, c_char_p)
thumbnail = _step("thumbnail", c_int32, c_int32, c_int)
fit = _step("fit", c_int32, c_int32, c_int, c_double, c_char_p)
pad = _step("pad", c_int32, c_int32, c_int, c_char_p, c_char_p)
crop = _step("crop", c_int32, c_int32, c_int32, c_int32)
transpose = _step("transpose", c_int)
convert = _step("convert", c_int)
gaussian_blur = _step("gaussian_blur", c_double, c_double)
unsharp_mask = _step("unsharp_mask", c_double, c_int32, c_int32)
convolve = _step("convolve", c_int32, c_int32, c_char_p, c_double, c_double)
point = _step("point", c_char_p, c_size_t)
brightness = _step("brightness", c_double)
contrast = _step("contrast", c_double)
saturation = _step("saturation", c_double)
composite = _step("composite", c_void_p, c_int32, c_int32)
shift_lab = _step("shift_lab", c_double, c_double, c_double)
apply = _waiting("apply", c_void_p, c_char_p, c_void_p)

job_create = _instant("job_create", c_void_p)
job_set_timeout = _instant("job_set_timeout", c_void_p, c_uint32)
job_encode = _instant("job_encode", c_void_p, c_void_p, c_char_p)
job_save = _instant("job_save", c_void_p, c_void_p, c_char_p, c_char_p)
job_copy = _waiting("job_copy", c_void_p, c_void_p, c_char_p)
job_histogram = _instant("job_histogram", c_void_p, c_void_p)
job_mean = _instant("job_mean", c_void_p, c_void_p)
job_try_submit = _waiting("job_try_submit", c_void_p, c_int64)
job_wait = _waiting("job_wait", c_void_p, c_int64)
job_descriptor = _waiting("job_descriptor", c_void_p, c_void_p)
job_result = _instant("job_result", c_void_p, c_size_t, c_void_p, c_void_p)
job_release = _waiting("job_release", c_void_p, result=None)

SHAPE_FORMAT = "iiI"  # width, height, mode
ENCODING_FORMAT = "IiiiI"  # format, quality, subsampling, compress_level, flags
# function, arguments, argument_count, result, kernel_dtype, grid, block, shared_bytes
KERNEL_FORMAT = "QQQ" + SHAPE_FORMAT + "I7I4x"

IGNORE_ORIENTATION, IGNORE_PROFILE, BORROW = 1, 2, 4
PROGRESSIVE, OPTIMIZE, LOSSLESS, KEEP_METADATA = 1, 2, 4, 8
DEFAULT = -1

MODES = {"l": 1, "rgb": 3, "rgba": 4}
FORMATS = {"jpeg": 1, "jpg": 1, "png": 2, "webp": 3}
FILTERS = {"nearest": 0, "box": 4, "bilinear": 2, "hamming": 5, "bicubic": 3, "lanczos": 1}
TURNS = {
    "flip_left_right": 0,
    "flip_top_bottom": 1,
    "rotate_90": 2,
    "rotate_180": 3,
    "rotate_270": 4,
    "transpose": 5,
    "transverse": 6,
}
