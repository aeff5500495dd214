"""Getting pictures into pipelines and results out, users' kernels, and what is refused."""

import io
import os
import pickle
import warnings

import numpy as np
import pytest
from pictures import file_of, pixels_of
from PIL import Image, ImageOps
from programs import run_python

import forkgpu as fg
from forkgpu import image

KERNELS = fg.SourceModule(r"""
#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)
__global__ void invert(const uchar3* in, uchar3* out, int width, int height) {
  if (X >= width || Y >= height) return;
  const uchar3 was = in[Y * width + X];
  out[Y * width + X] = make_uchar3(255 - was.x, 255 - was.y, 255 - was.z);
}
__global__ void pick(const unsigned char* in, unsigned char* out, unsigned width, unsigned height,
                     int channel, const unsigned char* table, int* calls) {
  if (X >= width / 2 || Y >= height / 2) return;
  out[Y * (width / 2) + X] = table[in[(2 * Y * width + 2 * X) * 3 + channel]];
  if (X == 0 && Y == 0 && calls != nullptr) ++*calls;
}
__global__ void gain(const float* in, float* out, int width, int height, float by) {
  if (X < 3 * width * height) out[X] = by * in[X];
}
""")
invert, pick, gain = map(KERNELS.get_function, ["invert", "pick", "gain"])


@pytest.fixture
def pixels(chance):
    return chance.pixels("RGB", (83, 57))


def test_a_file_is_opened_from_bytes_a_path_or_a_file(shared_broker, pixels, tmp_path):
    file, path = file_of(pixels), tmp_path / "wrong.JPG"
    path.write_bytes(file)
    changing, read = bytearray(file), io.BytesIO(file)
    read.read()
    with path.open("rb") as opened:
        photos = [
            image.open(source) for source in (file, changing, memoryview(file), path, str(path), read, opened)
        ]
    changing[:] = bytes(len(file))
    path.unlink()
    for photo in photos:
        assert (photo.size, photo.mode, photo.format) == ((83, 57), "RGB", "PNG")
        np.testing.assert_array_equal(photo.to_array(), pixels)


def test_an_image_keeps_its_bytes_and_is_blind_to_later_changes(shared_broker, pixels):
    changing = pixels.copy()
    photo = image.from_array(changing).composite(image.open(file_of(pixels[:9])).crop())
    changing[:] = 0
    litter = [bytes([at]) * len(file_of(pixels[:9])) for at in range(50)]
    np.testing.assert_array_equal(photo.to_array(), pixels)
    del litter


def test_sizes_need_no_broker_and_bytes_need_no_numpy(shared_broker, pixels, tmp_path):
    (tmp_path / "in").write_bytes(file_of(pixels, "jpeg"))
    program = f"""
        import sys, forkgpu
        from forkgpu import image
        forkgpu.configure(dir={str(tmp_path / "nobody")!r}, connect_timeout=0)
        small = forkgpu.image.open({str(tmp_path / "in")!r}).thumbnail((40, 40)).convert("RGBA").pad((50, 40))
        print(small.size, small.mode)
        forkgpu.configure(dir=None)
        print(image.open(small.encode("webp")).size, len(small.mean()), "numpy" in sys.modules)
    """
    assert run_python(program).splitlines() == ["(50, 40) RGBA", "(50, 40) 4 False"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_upright_unless_told_not_to(shared_broker, pixels, orientation):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    file = file_of(pixels, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    np.testing.assert_array_equal(image.open(file).to_array(), np.asarray(upright))
    np.testing.assert_array_equal(image.open(file, orient=False).to_array(), pixels)

    def exif_after(photo, **options):
        return dict(Image.open(io.BytesIO(photo.brightness(2).encode("jpeg", **options))).getexif())

    assert exif_after(image.open(file)) == {}
    assert exif_after(image.open(file), keep_metadata=True) == {0x0112: 1, 0x010F: "Maker"}
    assert exif_after(image.open(file, orient=False), keep_metadata=True)[0x0112] == orientation


def test_alpha_is_flattened_on_white_for_jpeg_only(shared_broker, chance):
    ours, theirs = chance.pair("RGBA", (45, 33))
    flat = Image.new("RGB", theirs.size, "white")
    flat.paste(theirs, mask=theirs)
    assert ours.encode("jpeg") == image.from_array(np.asarray(flat)).encode("JPG")
    np.testing.assert_array_equal(pixels_of(ours.encode("png")), np.asarray(theirs))


def test_encoding_options_reach_the_file(shared_broker, pixels):
    photo = image.from_array(pixels)
    theirs = Image.open(io.BytesIO(file_of(pixels, "jpeg", quality=40, subsampling=1)))
    ours = Image.open(io.BytesIO(photo.encode("jpeg", quality=40, subsampling="4:2:2", progressive=True)))
    assert (ours.quantization, ours.layer, ours.info["progressive"]) == (theirs.quantization, theirs.layer, 1)
    assert len(photo.encode("jpeg", optimize=True)) < len(photo.encode("jpeg"))
    np.testing.assert_array_equal(pixels_of(photo.encode("webp", lossless=True)), pixels)
    flat = photo.brightness(0)
    assert len(flat.encode("png", compress_level=0)) > pixels.size > len(flat.encode("png"))


def test_saving_replaces_a_file_whole_or_not_at_all(shared_broker, pixels, tmp_path):
    path, link = tmp_path / "out.PNG", tmp_path / "link.png"
    path.write_bytes(b"old")
    path.chmod(0o640)
    link.symlink_to(path)
    with pytest.raises(fg.BadImage):
        image.open(file_of(pixels)[:5000]).save(path)
    with path.open("rb") as reader:
        image.from_array(pixels).save(link)
        assert reader.read() == b"old"
    np.testing.assert_array_equal(pixels_of(path.read_bytes()), pixels)
    assert path.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["link.png", "out.PNG"]
    with pytest.raises(fg.NotFound, match="missing/out.jpg"):
        image.from_array(pixels).save(tmp_path / "missing/out.jpg")
    image.from_array(pixels).save(opened := io.BytesIO(), "png")
    assert opened.getvalue() == path.read_bytes()


def test_several_outputs_take_one_trip_and_share_their_steps(shared_broker, pixels, tmp_path):
    calls, table = fg.to_device(np.zeros(1, np.int32)), fg.In(np.arange(256, dtype=np.uint8))
    green = image.open(file_of(pixels)).apply(pick, 1, table, calls, size=(41, 28), mode="L")
    expected = pixels[:-1:2, :-1:2, 1]
    outputs = [green.thumbnail((side, side)).as_bytes("png") for side in (8, 16)]
    outputs += green.as_array(), green.as_file(tmp_path / "g.png"), green.as_histogram(), green.as_mean()
    green.to_array()
    before = shared_broker.status()["jobs_done"]
    small, large, array, nothing, histogram, mean = image.run(*outputs)
    assert shared_broker.status()["jobs_done"] == before + 1
    assert calls.get().tolist() == [2]
    assert (pixels_of(small).shape, pixels_of(large).shape, nothing) == ((6, 8), (11, 16), None)
    for actual in array, pixels_of((tmp_path / "g.png").read_bytes()), green.to_device().get():
        np.testing.assert_array_equal(actual, expected)
    assert (histogram, mean) == (np.bincount(expected.ravel(), minlength=256).tolist(), (expected.mean(),))


@pytest.mark.settings("max_device_bytes=8MiB")
def test_a_long_chain_reuses_its_device_memory(broker):
    photo = image.from_array(np.zeros((1024, 1024), np.uint8))
    for _ in range(40):
        photo = photo.point(lambda level: level + 1)
    assert photo.mean() == (40,)


def test_kernels_as_steps(shared_broker, pixels):
    photo = image.from_array(pixels)
    np.testing.assert_array_equal(
        photo.apply(invert).transpose("transpose").to_array(), 255 - pixels.swapaxes(0, 1)
    )
    doubled = photo.apply(gain, 2, dtype=np.float32, block=256, grid=pixels.size // 256 + 1)
    np.testing.assert_array_equal(doubled.to_array(), np.minimum(2 * pixels.astype(int), 255))
    table = np.arange(256, dtype=np.uint8)
    picked = photo.apply(pick, 2, fg.In(table[::-1]), None, size=(41, 28), mode="L")
    table[:] = 0
    np.testing.assert_array_equal(picked.to_array(), 255 - pixels[:-1:2, :-1:2, 2])


def deepen(photo):
    for _ in range(1000):
        photo = photo.transpose("rotate_90")


def inside_a_job(photo):
    with fg.job():
        photo.mean()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: p.resize((0, 5)), "cannot be 0 by 5"),
        (lambda p: p.resize((2**32 + 5, 5)), "size takes whole numbers"),
        (lambda p: p.resize((5.0, 5)), "size takes whole numbers"),
        (lambda p: p.resize(5), "size must be 2 numbers"),
        (lambda p: p.resize((5, 5), "cubic"), "resample must be one of nearest, box"),
        (lambda p: p.resize((5, 5), box=(0, 0, 84, 5)), "does not lie within"),
        (lambda p: p.resize((5, 5), box=(0, 0, float("nan"), 5)), "box must be"),
        (lambda p: p.resize((20_000, 20_000)), "max_image_pixels"),
        (lambda p: p.thumbnail((0, 5)), "no thumbnail fits"),
        (lambda p: p.crop((5, 5, 2, 9)), "cannot be -3 by 4"),
        (lambda p: p.crop((0, 0, float("inf"), 9)), "box takes finite numbers"),
        (lambda p: p.pad((9, 9), color="mauve"), "color must be"),
        (lambda p: p.pad((9, 9), color=(1, 2, 256)), "color must be"),
        (lambda p: p.transpose(7), "method must be one of"),
        (lambda p: p.convert("CMYK"), "mode must be one of"),
        (lambda p: p.gaussian_blur(-1), "radius must be from 0"),
        (lambda p: p.unsharp_mask(percent=2**30), "percent must be"),
        (lambda p: p.convolve((2, 2), [1] * 4), "sides must be 1, 3, 5, 7 or 9"),
        (lambda p: p.convolve((3, 3), [1] * 8), "kernel must be 9 numbers"),
        (lambda p: p.convolve((3, 1), [1, 0, -1]), "scale cannot be 0"),
        (lambda p: p.point(range(256)), "768 levels"),
        (lambda p: p.brightness("2"), "factor takes numbers"),
        (lambda p: p.shift_lab(float("nan"), 0, 0), "a shift in"),
        (lambda p: p.composite(p, (2**31 - 1, 0)), "pixels from the image"),
        (lambda p: p.composite(np.zeros((4, 4))), "is of uint8"),
        (lambda p: image.from_array(np.zeros((4, 4, 2), np.uint8)), r"shape \(4, 4, 2\)"),
        (lambda p: image.open(5), "not from int"),
        (lambda p: p.encode("gif"), "format must be one of"),
        (lambda p: p.encode("jpeg", quality=101), "quality"),
        (lambda p: p.encode("jpeg", quality=-1), "quality"),
        (lambda p: p.encode("jpeg", timeout=0), "timeout"),
        (lambda p: p.save("photo.tiff"), "so name its format"),
        (lambda p: p.save(io.BytesIO()), "needs a format"),
        (lambda p: p.apply(gain).to_array(), "takes 5 arguments"),
        (lambda p: p.apply(gain, 1.0, 2.0), "2 more arguments"),
        (lambda p: p.apply(gain, 1.0).to_array(), "argument 1 is an array of uint8"),
        (lambda p: p.apply(invert, block=0), "block and grid"),
        (lambda p: p.apply(pick, 0, None, fg.InOut(np.zeros(1, np.int32))), "argument 7: .* host array"),
        (lambda p: image.run(p), "as_bytes"),
        (deepen, "at most 500"),
        (inside_a_job, "a job of its own"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(shared_broker, pixels, mistake, message):
    with pytest.raises(fg.InvalidArgument, match=message):
        mistake(image.from_array(pixels))


def test_max_image_pixels_bounds_files_arrays_and_steps(pixels):
    photo = image.from_array(pixels)
    fg.configure(max_image_pixels=83 * 57 - 1)
    try:
        with pytest.raises(fg.BadImage, match="max_image_pixels"):
            image.open(file_of(pixels))
        for too_large in lambda: image.from_array(pixels), lambda: photo.crop((0, 0, 83, 58)):
            with pytest.raises(fg.InvalidArgument, match="max_image_pixels"):
                too_large()
    finally:
        fg.configure(max_image_pixels=None)
    assert image.open(file_of(pixels)).size == (83, 57)


def test_an_image_does_not_pickle(pixels):
    with pytest.raises(TypeError, match="send its file's bytes"):
        pickle.dumps(image.from_array(pixels))


def test_a_step_whose_result_is_thrown_away_warns_at_its_line(pixels):
    photo = image.from_array(pixels)
    with pytest.warns(image.UnusedImageWarning) as caught:
        photo.thumbnail((9, 9))
        photo.crop().thumbnail((500, 500))
        unused = photo.convert("L")
        del unused
    assert [str(each.message).split()[3] for each in caught] == ["thumbnail()", "thumbnail()", "convert()"]
    assert {each.filename for each in caught} == {__file__}


def test_chains_errors_and_exits_do_not_warn(shared_broker, pixels):
    def fail_midway():
        small = photo.thumbnail((9, 9))
        raise KeyError(id(small))

    photo = image.from_array(pixels)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        image.from_array(pixels)
        photo.crop().composite(photo.convert("L")).encode("png")
        assert photo.convert("L").mode == "L"
        for mistake in fail_midway, lambda: photo.crop().resize(None), lambda: photo.crop().rotate(9):
            with pytest.raises((KeyError, AttributeError, fg.InvalidArgument)):
                mistake()
            try:
                mistake()
            except Exception as error:
                assert error.args
    assert caught == []
    program = """
        from forkgpu import image
        left = image.from_array(memoryview(bytes(4)).cast("B", (2, 2))).crop()
    """
    assert run_python(program) == ""
