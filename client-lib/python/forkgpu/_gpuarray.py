"""PyCUDA's arrays, in a process under `forkgpu run`, where their memory is forkgpu's."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable
from ctypes import byref
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._device_array import adopt_buffer, device_empty
from ._errors import InvalidArgument, KernelFault, Lost, Timeout

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def telling_the_stand_in(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """So that one error for a lost engine is all that a PyCUDA program gets, whichever call reports it."""

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        try:
            return function(*arguments, **keywords)
        except (KernelFault, Lost, Timeout) as error:
            with contextlib.suppress(OSError, AttributeError):
                ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD).fgpu_stand_in_recover(str(error).encode())
            raise

    return call


def is_gpuarray(array: object) -> bool:
    module = sys.modules.get("pycuda.gpuarray")
    return module is not None and isinstance(array, module.GPUArray)


def is_transposed(array: Any) -> bool:
    """Whether it is a GPUArray that lies in Fortran order only."""
    return is_gpuarray(array) and bool(array.flags.f_contiguous and not array.flags.c_contiguous)


def view_of(array: Any, name: str) -> Any:
    """A GPUArray's memory as a DeviceArray, transposed if in Fortran order. Any other array as it is."""
    if not is_gpuarray(array):
        return array
    if not array.flags.forc:
        raise InvalidArgument(f"{name} is a GPUArray with gaps; pass a copy() of it")
    shape = tuple(map(int, reversed(array.shape) if is_transposed(array) else array.shape))
    if array.size == 0:
        return device_empty(shape, array.dtype)
    handle, found = _native.Handle(_native.buffer_release), _native.Array()
    try:
        _native.array_at(int(array.gpudata), byref(found))
    finally:
        handle.pointer.value = found.buffer
    if not found.buffer:
        raise InvalidArgument(
            f"{name} is a GPUArray whose memory is not in one of forkgpu's device allocations; "
            "start the program with: forkgpu run -- COMMAND"
        )
    handle.kept.append(array)
    return adopt_buffer(handle, shape, array.dtype, found.offset_bytes)


def empty_beside(array: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """A new GPUArray from the same allocator."""
    return sys.modules["pycuda.gpuarray"].GPUArray(shape, dtype, allocator=array.allocator)
