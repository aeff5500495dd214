"""Random pictures for the image tests, and comparing with Pillow."""

import io
import random

import numpy as np
from PIL import Image

from forkgpu import image

MODES = ["L", "RGB", "RGBA"]
FILTERS = ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
# On each side of the devices' tiles and vectors.
AWKWARD_SIDES = [1, 2, 3, 5, 31, 32, 33, 63, 64, 65, 129, 257]


class Chance(random.Random):
    def side(self, most=300):
        return self.choice(AWKWARD_SIDES) if self.random() < 0.4 else self.randint(1, most)

    def size(self, most=300):
        return self.side(most), self.side(most)

    def pixels(self, mode, size=None):
        """Noise. A third of its alpha is 0 or 255."""
        width, height = size or self.size()
        generator = np.random.default_rng(self.getrandbits(32))
        levels = generator.integers(0, 256, (height, width, len(mode)), np.uint8)
        if mode == "RGBA":
            levels[..., 3] = np.clip(generator.integers(-64, 320, (height, width)), 0, 255)
        return levels[..., 0] if mode == "L" else levels

    def pair(self, mode, size=None):
        """The same picture for forkgpu and for Pillow."""
        pixels = self.pixels(mode, size)
        return image.from_array(pixels), Image.fromarray(pixels)


def assert_same(ours, theirs, *case):
    assert (ours.size, ours.mode) == (theirs.size, theirs.mode), case
    np.testing.assert_array_equal(ours.to_array(), np.asarray(theirs), err_msg=repr(case))


def file_of(pixels, format="png", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def pixels_of(file):
    return np.asarray(Image.open(io.BytesIO(file)))
