"""The steps that change levels, byte for byte against Pillow where it has them."""

import numpy as np
import pytest
from pictures import MODES, assert_same
from PIL import Image, ImageEnhance, ImageFilter, ImageStat
from servers.photos import shifted

import forkgpu as fg
from forkgpu import image

pytestmark = [pytest.mark.usefixtures("shared_broker"), pytest.mark.parametrize("mode", MODES)]


def test_gaussian_blur(chance, mode):
    # A GPU has one way up to a radius of about 20, one up to 60, and one beyond.
    radii = [0, 0.01, 0.5, 1, 2, 19.4, 19.9, 20.4, 20.9, 59.9, 60.4, 61, 500, 20_000, (0, 3), (70, 0.7)]
    for radius in radii + [chance.uniform(0, 12) for _ in range(25)]:
        for size in (1, 1), chance.size():
            ours, theirs = chance.pair(mode, size)
            assert_same(
                ours.gaussian_blur(radius), theirs.filter(ImageFilter.GaussianBlur(radius)), size, radius
            )


def test_unsharp_mask(chance, mode):
    for _ in range(25):
        ours, theirs = chance.pair(mode)
        options = chance.uniform(0, 6), chance.randint(-50, 400), chance.randint(0, 60)
        assert_same(ours.unsharp_mask(*options), theirs.filter(ImageFilter.UnsharpMask(*options)), options)
    assert_same(ours.unsharp_mask(), theirs.filter(ImageFilter.UnsharpMask()))


def test_convolve(chance, mode):
    for side in [3, 5] * 15:
        ours, theirs = chance.pair(mode)
        weights = [chance.randint(-8, 24) / 4 for _ in range(side * side)]
        # Exact in float32, so that it does not matter whether Pillow's compiler fused its products.
        options = (side, side), weights, 32, chance.randint(-40, 40)
        assert_same(ours.convolve(*options), theirs.filter(ImageFilter.Kernel(*options)), options)


def test_convolve_divides_by_the_weights_sum_and_takes_any_odd_size(chance, mode):
    pixels = chance.pixels(mode, (40, 9))
    expected = pixels.astype(float)
    expected[:, 3:-3] = sum((at + 1) * expected[:, at : at + 34] for at in range(7)) / 28
    actual = image.from_array(pixels).convolve((7, 1), range(1, 8)).to_array()
    assert np.abs(actual - expected).max() < 0.501


def test_convert(chance, mode):
    for wanted in MODES * 5:
        ours, theirs = chance.pair(mode)
        assert_same(ours.convert(wanted), theirs.convert(wanted))


def test_point(chance, mode):
    ours, theirs = chance.pair(mode, (61, 47))
    table = [chance.uniform(-20, 280) for _ in range(256 * len(mode))]
    for lut in table, lambda level: 300 - 1.5 * level:
        assert_same(ours.point(lut), theirs.point(lut))


@pytest.mark.parametrize(
    ("step", "enhancer"),
    [
        ("brightness", ImageEnhance.Brightness),
        ("contrast", ImageEnhance.Contrast),
        ("saturation", ImageEnhance.Color),
    ],
)
def test_enhancements(chance, mode, step, enhancer):
    for factor in [0, 1, 0.5, 2, -1] + [chance.randint(0, 768) / 256 for _ in range(10)]:
        ours, theirs = chance.pair(mode)
        ours, theirs = ours.point(lambda level: level // 2 + 9), theirs.point(lambda level: level // 2 + 9)
        assert_same(getattr(ours, step)(factor), enhancer(theirs).enhance(factor), factor)


def composited(base, overlay, position):
    result = base.copy()
    if base.mode == "RGBA":
        layer = Image.new("RGBA", base.size)
        layer.paste(overlay.convert("RGBA"), position)
        result.alpha_composite(layer)
    else:
        result.paste(overlay, position, overlay if overlay.mode == "RGBA" else None)
    return result


def test_composite(chance, mode):
    for overlay_mode in MODES * 8:
        (ours, theirs), (our_mark, their_mark) = chance.pair(mode), chance.pair(overlay_mode)
        position = tuple(chance.randint(-mark, side) for mark, side in zip(their_mark.size, theirs.size))
        assert_same(ours.composite(our_mark, position), composited(theirs, their_mark, position), position)


def test_a_watermark_may_be_a_published_buffer_or_any_array(chance, mode):
    ours, theirs = chance.pair(mode, (90, 70))
    mark = chance.pixels("RGBA", (21, 13))
    fg.publish("mark", mark)
    for overlay in fg.lookup("mark"), fg.to_device(mark), mark, np.asfortranarray(mark):
        assert_same(ours.composite(overlay, (60, 50)), composited(theirs, Image.fromarray(mark), (60, 50)))


def test_steps_read_a_device_array_that_starts_at_any_byte(chance, mode):
    pixels = chance.pixels(mode, (36, 21))
    for start in range(1, 4):
        flat = fg.to_device(np.concatenate([np.zeros(start, np.uint8), pixels.ravel()]))
        moved, plain = image.from_array(flat[start:].reshape(pixels.shape)), image.from_array(pixels)
        for step in (
            lambda each: each.resize((17, 21), "nearest"),
            lambda each: each.resize((36, 8), "nearest"),
            lambda each: each.gaussian_blur((2, 0)),
            lambda each: each.gaussian_blur((0, 2)),
            lambda each: each.transpose("rotate_90"),
            lambda each: each.brightness(0.7),
        ):
            np.testing.assert_array_equal(step(moved).to_array(), step(plain).to_array())
        assert moved.histogram() == plain.histogram()


def test_shift_lab_is_within_a_level_of_float64(chance, mode):
    for amounts in [
        (0, 0, 0),
        (-10, 0, 0),
        (200, 0, 0),
        *([chance.uniform(-60, 60) for _ in "lab"] for _ in range(8)),
    ]:
        ours, theirs = chance.pair(mode)
        actual = ours.shift_lab(*amounts).to_array()
        assert np.abs(actual[..., :3] - shifted(np.asarray(theirs.convert("RGB")), amounts)).max() < 0.6, (
            amounts
        )
        if mode == "RGBA":
            np.testing.assert_array_equal(actual[..., 3], np.asarray(theirs)[..., 3])


def test_histogram_and_mean(chance, mode):
    for size in (1, 1), (1501, 1003), *(chance.size() for _ in range(10)):
        ours, theirs = chance.pair(mode, size)
        assert ours.histogram() == theirs.histogram()
        assert ours.mean() == pytest.approx(ImageStat.Stat(theirs).mean, abs=1e-9)


def test_a_long_chain_and_its_branches(chance, mode):
    ours, theirs = chance.pair(mode, (120, 90))
    outputs, expected = [], []
    for _ in range(12):
        box, radius = (-2, 1, theirs.width + chance.randint(-5, 3), theirs.height), chance.random()
        ours = ours.crop(box).unsharp_mask(radius).transpose("rotate_90")
        theirs = theirs.crop(box).filter(ImageFilter.UnsharpMask(radius)).transpose(Image.Transpose.ROTATE_90)
        if chance.random() < 0.5:
            outputs.insert(0, ours.as_array())
            expected.insert(0, theirs)
    for actual, wanted in zip(image.run(*outputs, ours.as_array()), [*expected, theirs], strict=True):
        np.testing.assert_array_equal(actual, np.asarray(wanted))
