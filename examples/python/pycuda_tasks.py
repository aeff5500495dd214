"""A Celery task in plain PyCUDA, which knows nothing of forkgpu.

export CELERY_BROKER_URL=redis://localhost
celery --app pycuda_tasks worker                   # each task fails: CUDA does not survive the fork
forkgpu run -- celery --app pycuda_tasks worker    # it works
celery --app pycuda_tasks call pycuda_tasks.brighten --args '["photo.jpg", "brighter.png"]'
"""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from celery import Celery
from PIL import Image
from pycuda.compiler import SourceModule

app = Celery("pycuda_tasks")

look_up = SourceModule("""
__global__ void look_up(unsigned char* levels, const unsigned char* curve, unsigned int count) {
  const unsigned int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) levels[i] = curve[levels[i]];
}
""").get_function("look_up")

curve = cuda.to_device(np.rint(255 * np.sqrt(np.arange(256) / 255)).astype(np.uint8))


@app.task
def brighten(source: str, target: str) -> None:
    pixels = np.array(Image.open(source).convert("RGB"))
    on_device = cuda.mem_alloc(pixels.nbytes)
    cuda.memcpy_htod(on_device, pixels)
    look_up(on_device, curve, np.uint32(pixels.size), block=(256, 1, 1), grid=(pixels.size // 256 + 1, 1))
    cuda.memcpy_dtoh(pixels, on_device)
    Image.fromarray(pixels).save(target)
