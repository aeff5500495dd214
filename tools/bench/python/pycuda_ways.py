"""The colour-shift task as a PyCUDA program, which does not know whose driver it has."""

import functools
import importlib
import os
from typing import Any

import numpy as np
import pycuda.driver as cuda
from lane import BLOCK_THREADS, Shape, Shift, Trip, TripFactory, blocks_for
from pycuda.compiler import SourceModule


def load(source: str, broker_folder: str) -> dict[str, TripFactory]:
    os.environ["FORKGPU_DIR"] = broker_folder

    @functools.cache
    def kernel() -> Any:
        # Not before it is needed, because the broker starts after the workers.
        importlib.import_module("pycuda.autoinit")
        exported = source.replace("__global__", 'extern "C" __global__')
        return SourceModule(exported, no_extern_c=True).get_function("shift_lab")

    def trip(shape: Shape) -> Trip:
        shift_lab = kernel()
        pixels = np.empty(shape, np.float32)
        count = np.uint32(pixels.size // 3)
        block, grid = (BLOCK_THREADS, 1, 1), (blocks_for(int(count)), 1)

        def run(shift: Shift) -> None:
            on_device = cuda.mem_alloc(pixels.nbytes)
            cuda.memcpy_htod(on_device, pixels)
            shift_lab(on_device, count, *shift, block=block, grid=grid)
            cuda.memcpy_dtoh(pixels, on_device)
            on_device.free()

        return Trip(pixels, run)

    return {"pycuda": trip, "forkgpu-run": trip}
