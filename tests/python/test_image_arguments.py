"""What people who come from Pillow and NumPy pass to a pipeline."""

import io
import tempfile

import numpy as np
import pytest
from PIL import Image, ImageFilter
from uploads import assert_close, photo

import forkgpu as fg
from forkgpu import image

pytestmark = pytest.mark.usefixtures("shared_broker")


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "HSV", "RGBX", "LA", "1", "F"])
def test_a_pillow_image_in_another_mode_is_refused(mode):
    other = photo().convert(mode)
    for take in image.from_array, image.from_array(photo()).composite:
        with pytest.raises(fg.InvalidArgument, match=rf'{mode}.*convert\("RGBA"\)'):
            take(other)
    assert_close(image.from_array(other.convert("RGBA")).to_array(), other.convert("RGBA"))


def test_a_mapped_array_is_taken_whatever_its_mode(tmp_path):
    mapped = np.memmap(tmp_path / "pixels", np.uint8, "w+", shape=np.shape(photo()))
    mapped[:] = photo()
    assert_close(image.from_array(mapped).to_array(), photo())


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_kernel_is_not_summed_in_its_own_type(dtype):
    ours = image.from_array(photo()).convolve((3, 3), np.full(9, 100, dtype))
    assert_close(ours.to_array(), photo().filter(ImageFilter.Kernel((3, 3), [100] * 9)))


def test_an_open_file_is_saved_in_the_format_of_its_name(tmp_path):
    picture = image.from_array(photo())
    for name, given, expected in ("a.JPG", None, "JPEG"), ("a.webp", None, "WEBP"), ("b.jpg", "png", "PNG"):
        with open(tmp_path / name, "wb") as file:
            picture.save(file, given)
        with Image.open(tmp_path / name) as written:
            assert written.format == expected
    with tempfile.TemporaryFile() as numbered, open(tmp_path / "a.gif", "wb") as gif:
        for file in io.BytesIO(), numbered, gif:
            with pytest.raises(fg.InvalidArgument, match="needs a format"):
                picture.save(file)


def test_an_unknown_option_is_named_with_those_that_there_are(tmp_path):
    picture = image.from_array(photo())
    for call in picture.encode, picture.submit, picture.as_bytes:
        with pytest.raises(fg.InvalidArgument, match=r"'dpi'.*quality.*keep_metadata"):
            call("jpeg", dpi=(72, 72))
    with pytest.raises(fg.InvalidArgument, match="'dpi'"):
        picture.save(tmp_path / "a.jpg", dpi=(72, 72))
    with pytest.raises(fg.InvalidArgument, match="needs a format"):
        picture.submit(quality=85)
