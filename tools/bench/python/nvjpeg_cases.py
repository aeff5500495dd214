"""Bare nvJPEG in one process: batched hardware decoding, and encoding. CuPy gives memory and streams."""

import itertools
from ctypes import Structure, byref, c_size_t, c_void_p
from functools import cache

import cupy as cp
import cupyx
import numpy as np
from jpeg_cases import describe_outputs
from lane import WrongOutput
from nvidia_calls import call, load_library
from photos import QUALITY, Levels, Photo, decode, load_set, psnr_db
from threads import median_pace
from worker import Absent, Message

# From nvjpeg.h.
BACKEND_HARDWARE = 3
UPSAMPLING_WITH_INTERPOLATION = 1 << 5
STATUS_ARCH_MISMATCH = 7
INTERLEAVED_RGB = 5
CSS_420 = 2

# Threads, and the files in a batch of each.
SETTINGS = ((2, 7), (2, 14), (2, 28), (3, 7), (4, 7))
ENCODING_THREADS = 8

nvjpeg = load_library("nvjpeg")


class Planes(Structure):
    """nvjpegImage_t."""

    _fields_ = (("channels", c_void_p * 4), ("pitches_bytes", c_size_t * 4))


def interleaved(pixels: cp.ndarray, width: int) -> Planes:
    return Planes((c_void_p * 4)(pixels.data.ptr), (c_size_t * 4)(width * 3))


def pinned_copy(data: bytes) -> Levels:
    copy: Levels = cupyx.empty_pinned((len(data),), np.uint8)
    copy[:] = np.frombuffer(data, np.uint8)
    return copy


@cache
def hardware_handle() -> c_void_p:
    cp.cuda.Device().synchronize()
    handle = c_void_p()
    status = nvjpeg.nvjpegCreateEx(BACKEND_HARDWARE, None, None, UPSAMPLING_WITH_INTERPOLATION, byref(handle))
    if status == STATUS_ARCH_MISMATCH:
        raise Absent("this GPU has no hardware JPEG decoder")
    if status != 0:
        raise RuntimeError(f"nvjpegCreateEx returned the status {status}")
    return handle


class Decoder:
    """One thread's. A call decodes the next batch, and waits."""

    def __init__(self, photos: list[Photo], files: list[Levels], batch_size: int, first: int) -> None:
        self._handle, self._state = hardware_handle(), c_void_p()
        self._stream = cp.cuda.Stream(non_blocking=True)
        call(nvjpeg, "nvjpegJpegStateCreate", self._handle, byref(self._state))
        call(
            nvjpeg, "nvjpegDecodeBatchedInitialize", self._handle, self._state, batch_size, 1, INTERLEAVED_RGB
        )
        most_bytes = max(photo.size[0] * photo.size[1] * 3 for photo in photos)
        self._places = [cp.empty(most_bytes, np.uint8) for _ in range(batch_size)]
        batches = []
        for turn in range(len(photos)):
            chosen = [(first + turn * batch_size + slot) % len(photos) for slot in range(batch_size)]
            planes = (interleaved(place, photos[i].size[0]) for place, i in zip(self._places, chosen))
            arguments = (
                (c_void_p * batch_size)(*(files[i].ctypes.data for i in chosen)),
                (c_size_t * batch_size)(*(files[i].size for i in chosen)),
                (Planes * batch_size)(*planes),
                c_void_p(self._stream.ptr),
            )
            batches.append((photos[chosen[-1]], arguments))
        self._batches = itertools.cycle(batches)

    def __call__(self) -> None:
        self._last_photo, arguments = next(self._batches)
        call(nvjpeg, "nvjpegDecodeBatched", self._handle, self._state, *arguments)
        self._stream.synchronize()

    def check_last(self) -> None:
        expected = decode(self._last_photo.jpeg)
        actual = self._places[-1][: expected.size].get().reshape(expected.shape)
        if (found_db := psnr_db(actual[::7], expected[::7])) < 30:
            raise WrongOutput(f"a decoded picture has a PSNR of only {found_db:.1f} dB")

    def close(self) -> None:
        call(nvjpeg, "nvjpegJpegStateDestroy", self._state)


def decode_limit(request: Message) -> Message:
    photos = load_set(request["dir"], request["sets"][0])
    files = [pinned_copy(photo.jpeg) for photo in photos]

    def rate(threads: int, batch_size: int, seconds: float, rounds: int) -> float:
        decoders = [Decoder(photos, files, batch_size, thread * batch_size) for thread in range(threads)]
        for decoder in decoders * min(len(photos), 8):  # Batches allocate until the largest has come.
            decoder()
        per_second = median_pace(decoders, seconds, rounds).per_second * batch_size
        decoders[-1].check_last()
        for decoder in decoders:
            decoder.close()
        return per_second

    def try_setting(threads: int, batch_size: int) -> float:
        try:
            return rate(threads, batch_size, request["seconds"] / 2, 1)
        except RuntimeError:  # nvJPEG can run out of buffers of its own. The report shows a rate of 0.
            return 0

    trials = {setting: try_setting(*setting) for setting in SETTINGS}
    threads, batch_size = max(trials, key=trials.__getitem__)
    best = rate(threads, batch_size, request["seconds"], request["repeat"])
    tried = ", ".join("{}x{} {:.0f}".format(*setting, found) for setting, found in trials.items())
    return {
        "jobs_per_second": best,
        "threads": threads,
        "batch_size": batch_size,
        "summary": f"{best:.0f} a second with {threads} threads x {batch_size} files (trials: {tried})",
    }


class Encoder:
    """One thread's. A call encodes the next picture, and returns the file."""

    def __init__(self, handle: c_void_p, pictures: list[cp.ndarray]) -> None:
        self._stream = cp.cuda.Stream(non_blocking=True)
        self._handle, self._state, self._options = handle, c_void_p(), c_void_p()
        stream = c_void_p(self._stream.ptr)
        call(nvjpeg, "nvjpegEncoderStateCreate", handle, byref(self._state), stream)
        call(nvjpeg, "nvjpegEncoderParamsCreate", handle, byref(self._options), stream)
        call(nvjpeg, "nvjpegEncoderParamsSetQuality", self._options, QUALITY, stream)
        call(nvjpeg, "nvjpegEncoderParamsSetSamplingFactors", self._options, CSS_420, stream)
        self._file = pinned_copy(bytes(2 * pictures[0].size))
        self._file_address = c_void_p(self._file.ctypes.data)
        height, width, _ = pictures[0].shape
        self._sources = itertools.cycle(
            [(byref(interleaved(each, width)), INTERLEAVED_RGB, width, height, stream) for each in pictures]
        )

    def __call__(self) -> bytes:
        source, size_bytes = next(self._sources), c_size_t(self._file.size)
        call(nvjpeg, "nvjpegEncodeImage", self._handle, self._state, self._options, *source)
        self._stream.synchronize()
        target = self._file_address, byref(size_bytes), source[-1]
        call(nvjpeg, "nvjpegEncodeRetrieveBitstream", self._handle, self._state, *target)
        self._stream.synchronize()
        return self._file[: size_bytes.value].tobytes()


def encode(request: Message) -> Message:
    photos = load_set(request["dir"], "1080p")
    pictures = [cp.asarray(photo.exact_thumbnail()) for photo in photos]
    cp.cuda.Device().synchronize()
    handle = c_void_p()
    call(nvjpeg, "nvjpegCreateSimple", byref(handle))
    encoders = [Encoder(handle, pictures) for _ in range(ENCODING_THREADS)]
    outputs = describe_outputs(photos, [encoders[0]() for _ in photos])
    one, many = (
        median_pace(some, request["seconds"], request["repeat"]) for some in (encoders[:1], encoders)
    )
    return {
        "latency_us": 1e6 / one.per_second,
        "cpu_us": one.cpu_us_each,
        "threaded_per_second": many.per_second,
        "threaded_cpu_us": many.cpu_us_each,
        "summary": f"1 thread: {1e6 / one.per_second:.0f} us, {one.cpu_us_each:.0f} us of CPU; {outputs}; "
        f"{len(encoders)} threads: {many.per_second:.0f} a second, {many.cpu_us_each:.0f} us of CPU each",
    }
