"""The arguments of image steps, as the library takes them. ctypes itself would wrap a large int quietly."""

from __future__ import annotations

import operator
import os
import re
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from . import _image_native as native
from ._errors import InvalidArgument

_Value = TypeVar("_Value")
_pack_encoding = struct.Struct(native.ENCODING_FORMAT).pack
_COLOUR_NAMES = {"black": "#000", "white": "#fff"}
_EXTENSIONS = {".png": "png", ".webp": "webp", **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "jpeg")}
# Pillow numbers them too.
_SUBSAMPLINGS = {None: native.DEFAULT, "4:4:4": 444, "4:2:2": 422, "4:2:0": 420, 0: 444, 1: 422, 2: 420}


def whole(value: Any, name: str) -> int:
    try:
        if -(2**31) <= (checked := operator.index(value)) < 2**31:
            return checked
    except TypeError:
        pass
    raise InvalidArgument(f"{name} takes whole numbers of up to 31 bits, not {value!r}")


def number(value: Any, name: str) -> float:
    try:
        return float(struct.unpack("d", struct.pack("d", value))[0])
    except (struct.error, OverflowError):
        raise InvalidArgument(f"{name} takes numbers, not {value!r}") from None


def rounded(value: Any, name: str, to_int: Callable[[float], int] = round) -> int:
    try:
        return whole(value if type(value) is int else to_int(number(value, name)), name)
    except (ValueError, OverflowError):
        raise InvalidArgument(f"{name} takes finite numbers, not {value!r}") from None


def several(values: Any, count: int, name: str, each: Callable[[Any, str], _Value]) -> list[_Value]:
    try:
        if len(values) == count:
            return [each(value, name) for value in values]
    except TypeError:
        pass
    raise InvalidArgument(f"{name} must be {count} numbers, not {values!r}")


def doubles(values: Any, count: int, name: str) -> bytes:
    return struct.pack(f"{count}d", *several(values, count, name, number))


def choice(value: Any, options: Mapping[str, int], name: str, numbered: bool = False) -> int:
    """By its name in any case, or if they are `numbered`, as Pillow's constant."""
    if isinstance(value, str) and value.lower() in options:
        return options[value.lower()]
    if numbered and isinstance(value, int) and value in options.values():
        return int(value)
    raise InvalidArgument(f"{name} must be one of {', '.join(options)}, not {value!r}")


def resampling(value: Any) -> int:
    return choice("bicubic" if value is None else value, native.FILTERS, "resample", numbered=True)


def colour(value: Any, channels: int) -> bytes:
    """A byte for each channel, as Pillow reads a colour."""
    if value is None:
        return bytes(channels)
    if isinstance(value, str):
        digits = _COLOUR_NAMES.get(value.lower(), value)
        if re.fullmatch(r"#([0-9a-fA-F]{3,4}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8})", digits):
            rgba = bytes.fromhex(digits[1:] if len(digits) > 5 else "".join(2 * each for each in digits[1:]))
            grey = (19595 * rgba[0] + 38470 * rgba[1] + 7471 * rgba[2] + 32768) >> 16
            return bytes([grey]) if channels == 1 else (rgba + b"\xff")[:channels]
    else:
        try:
            if not hasattr(value, "__len__"):
                return operator.index(value).to_bytes(channels, "little")
            if len(value) in ((1,) if channels == 1 else (3, 4)):
                return bytes([*value, 255][:channels])
        except (TypeError, ValueError, OverflowError):
            pass
    raise InvalidArgument(
        f'color must be a level from 0 to 255 for each of {channels} channels, "#rrggbb", "#rrggbbaa", '
        f'"black" or "white", not {value!r}'
    )


def _option(value: Any, name: str) -> int:
    if value is not None and whole(value, name) < 0:
        raise InvalidArgument(f"{name} cannot be {value}")
    return native.DEFAULT if value is None else int(value)


def format_of_file(file: object) -> str:
    """By the extension of an open file's name."""
    name = getattr(file, "name", None)
    path = os.fsdecode(name) if isinstance(name, (str, bytes, os.PathLike)) else ""
    if (format := _EXTENSIONS.get(os.path.splitext(path)[1].lower())) is None:
        raise InvalidArgument(
            'saving to an open file needs a format, as in save(file, "jpeg"), unless its name ends in .jpg, '
            ".jpeg, .png or .webp"
        )
    return format


def encoding(
    format: str | None,
    *,
    quality: int | None = None,
    subsampling: str | int | None = None,
    progressive: bool = False,
    optimize: bool = False,
    compress_level: int | None = None,
    lossless: bool = False,
    keep_metadata: bool = False,
    **unknown: object,
) -> bytes:
    """An fgpu_image_encoding."""
    if unknown:
        options = ", ".join(encoding.__kwdefaults__ or ())
        raise InvalidArgument(f"there is no option {next(iter(unknown))!r}; the options are {options}")
    if not isinstance(subsampling, (str, int, type(None))) or subsampling not in _SUBSAMPLINGS:
        raise InvalidArgument(f'subsampling must be "4:4:4", "4:2:2" or "4:2:0", not {subsampling!r}')
    return _pack_encoding(
        0 if format is None else choice(format, native.FORMATS, "format"),
        _option(quality, "quality"),
        _SUBSAMPLINGS[subsampling],
        _option(compress_level, "compress_level"),
        (native.PROGRESSIVE if progressive else 0)
        | (native.OPTIMIZE if optimize else 0)
        | (native.LOSSLESS if lossless else 0)
        | (native.KEEP_METADATA if keep_metadata else 0),
    )
