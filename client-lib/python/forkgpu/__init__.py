"""Run CUDA kernels from forked workers, through a broker that owns the GPU.

    shift = fg.SourceModule(source).get_function("shift")   # before or after a fork
    shift(fg.InOut(pixels, dtype=np.float32), -10.0, pixels.size, block=256, grid=blocks)

Importing this package connects to nothing, and imports neither NumPy, asyncio nor gevent.
"""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from ._arguments import In, InOut, Out
from ._client import Info, configure, info, synchronize
from ._device_array import DeviceArray, device_empty, to_device
from ._errors import (
    BadImage,
    CompileError,
    Error,
    InvalidArgument,
    KernelFault,
    Lost,
    NotFound,
    OutOfMemory,
    PermissionDenied,
    Retryable,
    Timeout,
    Unavailable,
)
from ._function import Function
from ._future import Future
from ._job import JobTimes
from ._job_block import job
from ._maths import gemm, matmul
from ._module import Module, SourceModule, load_module
from ._native import version as _version
from ._published import lookup, publish, unpublish
from ._shared_array import shared_empty

__version__: str = _version().decode()

__all__ = [
    "BadImage",
    "CompileError",
    "DeviceArray",
    "Error",
    "Function",
    "Future",
    "In",
    "InOut",
    "Info",
    "InvalidArgument",
    "JobTimes",
    "KernelFault",
    "Lost",
    "Module",
    "NotFound",
    "Out",
    "OutOfMemory",
    "PermissionDenied",
    "Retryable",
    "SourceModule",
    "Timeout",
    "Unavailable",
    "configure",
    "device_empty",
    "gemm",
    "info",
    "job",
    "load_module",
    "lookup",
    "matmul",
    "publish",
    "shared_empty",
    "synchronize",
    "to_device",
    "unpublish",
]

# Tracebacks, pickles and Celery's stored results then name the public path.
for _name in __all__:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """`fg.image` is loaded on first use, with its codecs."""
    if name != "image":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _import_module(f"{__name__}.image")
