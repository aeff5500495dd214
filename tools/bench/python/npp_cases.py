"""NPP's nearest function to each of forkgpu's steps, and a plain copy. CuPy gives memory and streams."""

import statistics
from collections.abc import Callable
from ctypes import Structure, c_int, c_size_t, c_uint, c_void_p
from functools import partial

import cupy as cp
import numpy as np
from kernel_cases import BLUR_RADII, measure_step
from nvidia_calls import call, load_library
from photos import Levels, thumbnail_size
from worker import Message

# From nppdefs.h.
INTER_SUPER, INTER_LANCZOS = 8, 16
BORDER_REPLICATE = 2
STREAM_NON_BLOCKING = 1

CALLS = 32

# Keeps the stream busy while the calls are queued, so that Python's time does not count.
HOLD_CYCLES = 10_000_000
HOLD_SOURCE = """
extern "C" __global__ void hold(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {}
}
"""


class Pair(Structure):
    """NppiSize or NppiPoint."""

    _fields_ = (("x", c_int), ("y", c_int))


class Rectangle(Structure):
    _fields_ = (("x", c_int), ("y", c_int), ("width", c_int), ("height", c_int))


class StreamContext(Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("device", c_int),
        ("multiprocessors", c_int),
        ("threads_per_multiprocessor", c_int),
        ("threads_per_block", c_int),
        ("shared_bytes_per_block", c_size_t),
        ("major", c_int),
        ("minor", c_int),
        ("stream_flags", c_uint),
        ("reserved", c_int),
    )


# What queues the work once, and where its result will be.
Work = tuple[Callable[[], object], cp.ndarray]


def context_of(stream: cp.cuda.Stream) -> StreamContext:
    device = cp.cuda.Device().id
    properties = cp.cuda.runtime.getDeviceProperties(device)
    limits = ("multiProcessorCount", "maxThreadsPerMultiProcessor", "maxThreadsPerBlock", "sharedMemPerBlock")
    facts = (properties[name] for name in (*limits, "major", "minor"))
    return StreamContext(stream.ptr, device, *facts, STREAM_NON_BLOCKING, 0)


def rows(pixels: cp.ndarray) -> tuple[c_void_p, int]:
    return c_void_p(pixels.data.ptr), pixels.shape[1] * 3


def size(pixels: cp.ndarray) -> Pair:
    return Pair(pixels.shape[1], pixels.shape[0])


def whole(pixels: cp.ndarray) -> tuple[object, ...]:
    return *rows(pixels), size(pixels), Rectangle(0, 0, pixels.shape[1], pixels.shape[0])


def resize(interpolation: int, source: cp.ndarray, stream: cp.cuda.Stream) -> Work:
    width, height = thumbnail_size(source.shape[1], source.shape[0])
    result = cp.empty((height, width, 3), np.uint8)
    arguments = *whole(source), *whole(result), interpolation, context_of(stream)
    return partial(call, load_library("nppig"), "nppiResize_8u_C3R_Ctx", *arguments), result


def blur(radius: int, source: cp.ndarray, stream: cp.cuda.Stream) -> Work:
    bell = np.exp(-0.5 * (np.arange(-3 * radius, 3 * radius + 1) / radius) ** 2)
    weights, result = cp.asarray((bell / bell.sum()).astype(np.float32)), cp.empty_like(source)
    library, context = load_library("nppif"), context_of(stream)
    images = *rows(source), size(source), Pair(0, 0), *rows(result), size(result)

    def queue() -> None:
        taps = weights.size, c_void_p(weights.data.ptr)
        call(library, "nppiFilterGaussAdvancedBorder_8u_C3R_Ctx", *images, *taps, BORDER_REPLICATE, context)

    return queue, result


def to_lab_and_back(source: cp.ndarray, stream: cp.cuda.Stream) -> Work:
    lab, result = cp.empty_like(source), cp.empty_like(source)
    library, context = load_library("nppicc"), context_of(stream)

    def queue() -> None:
        call(library, "nppiBGRToLab_8u_C3R_Ctx", *rows(source), *rows(lab), size(source), context)
        call(library, "nppiLabToBGR_8u_C3R_Ctx", *rows(lab), *rows(result), size(source), context)

    return queue, result


def copy(source: cp.ndarray, stream: cp.cuda.Stream) -> Work:
    result = cp.empty_like(source)
    return partial(result.data.copy_from_device_async, source.data, source.nbytes, stream), result


# With the step whose result each should be near.
VARIANTS: dict[str, tuple[Callable[[cp.ndarray, cp.cuda.Stream], Work], str]] = {
    "lanczos": (partial(resize, INTER_LANCZOS), "resize"),
    "super": (partial(resize, INTER_SUPER), "resize"),
    **{step: (partial(blur, radius), step) for step, radius in BLUR_RADII.items()},
    "lab": (to_lab_and_back, "none"),
    "copy": (copy, "none"),
}


def npp_step(request: Message) -> Message:
    make_work, step = VARIANTS[request["variant"]]
    hold = cp.RawKernel(HOLD_SOURCE, "hold")
    stream = cp.cuda.Stream(non_blocking=True)

    def round_seconds(queue: Callable[[], object]) -> float:
        start, end = cp.cuda.Event(), cp.cuda.Event()
        with stream:
            hold((1,), (1,), (np.int64(HOLD_CYCLES),))
        start.record(stream)
        for _ in range(CALLS):
            queue()
        end.record(stream)
        end.synchronize()
        return float(cp.cuda.get_elapsed_time(start, end)) / 1e3

    def timer(pixels: Levels) -> tuple[float, Levels]:
        source = cp.asarray(pixels)
        queue, result = make_work(source, stream)
        cp.cuda.Device().synchronize()
        rounds = [round_seconds(queue) for _ in range(1 + request["repeat"])]
        return statistics.median(rounds[1:]) / CALLS, result.get()

    # These only resemble the steps, and a Lanczos filter that does not widen aliases.
    return measure_step(request, step, timer, least_psnr_db=15)
