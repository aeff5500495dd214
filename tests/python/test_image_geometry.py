"""The steps that move pixels, byte for byte against Pillow."""

import numpy as np
import pytest
from pictures import FILTERS, MODES, assert_same
from PIL import Image, ImageOps

from forkgpu import image

pytestmark = pytest.mark.usefixtures("shared_broker")


def pillows(name):
    return Image.Resampling[name.upper()]


@pytest.fixture(autouse=True)
def one_axis_at_a_time(monkeypatch):
    """Pillow's versions differ in which axis they resize first. This has any of them do as 12.2 does."""
    resize = Image.Image.resize

    def in_order(self, size, resample, box=None, reducing_gap=None):
        assert reducing_gap is None
        left, top, right, bottom = box = box or (0, 0, *self.size)
        if (
            self.mode == "RGBA" or resample == Image.Resampling.NEAREST
        ):  # which comes back here, or has no axes
            return resize(self, size, resample, box)
        if self.height > 100 * self.width and size[1] < self.height:
            half_done = resize(self, (self.width, size[1]), resample, (0, top, self.width, bottom))
            return resize(half_done, size, resample, (left, 0, right, size[1]))
        half_done = resize(self, (size[0], self.height), resample, (left, 0, right, self.height))
        return resize(half_done, size, resample, (0, top, size[0], bottom))

    monkeypatch.setattr(Image.Image, "resize", in_order)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("mode", MODES)
def test_resize(chance, mode, name):
    sizes = [
        ((1, 1), (1, 1)),
        ((1, 1), (7, 5)),
        ((97, 61), (1, 1)),
        ((40, 30), (40, 11)),
        ((40, 30), (9, 30)),
    ]
    sizes += [((2, 901), (5, 40)), ((3001, 3), (35, 2))]
    for before, after in sizes + [(chance.size(), chance.size()) for _ in range(25)]:
        ours, theirs = chance.pair(mode, before)
        assert_same(ours.resize(after, name), theirs.resize(after, pillows(name)), before, after)


@pytest.mark.parametrize("name", FILTERS)
def test_resize_of_a_box(chance, name):
    for _ in range(30):
        ours, theirs = chance.pair(chance.choice(MODES))
        pick = chance.choice([chance.uniform, chance.randint])
        (left, right), (top, bottom) = (sorted([pick(0, side), pick(0, side)]) for side in theirs.size)
        box, size = (left, top, right, bottom), chance.size()
        if pick == chance.randint and left < right and top < bottom and chance.random() < 0.5:
            size = right - left, bottom - top
        expected = theirs.resize(size, pillows(name), box)
        assert_same(ours.resize(size, name, box), expected, theirs.size, size, box)


@pytest.mark.parametrize("size", [(1920, 1080), (3000, 4000)], ids=str)
def test_a_photos_thumbnail_is_that_of_any_version_of_pillow(chance, monkeypatch, size):
    monkeypatch.undo()
    ours, theirs = chance.pair("RGB", size)
    theirs.thumbnail((512, 512), Image.Resampling.LANCZOS, reducing_gap=None)
    assert_same(ours.thumbnail((512, 512), Image.Resampling.LANCZOS), theirs)


def test_thumbnail(chance):
    for _ in range(100):
        ours, theirs = chance.pair(chance.choice(MODES))
        before, size = theirs.size, (chance.side() + chance.random(), chance.side())
        theirs.thumbnail(size, reducing_gap=None)
        assert_same(ours.thumbnail(size), theirs, before, size)
        assert ours.size == before


def test_fit(chance):
    for _ in range(100):
        ours, theirs = chance.pair(chance.choice(MODES))
        options = {
            "bleed": chance.uniform(0.01, 0.49),
            "centering": (chance.uniform(-0.2, 1.2), chance.random()),
        }
        arguments = chance.size(), pillows(chance.choice(FILTERS))
        assert_same(ours.fit(*arguments, **options), ImageOps.fit(theirs, *arguments, **options), arguments)
    ours, theirs = chance.pair("RGB", (200, 100))
    assert_same(ours.fit((64, 64)), ImageOps.fit(theirs, (64, 64)))


@pytest.mark.parametrize("mode", MODES)
def test_pad(chance, mode):
    colours = [None, 77, "white", "#1a2b3c", "#f80", *([] if mode == "L" else [(1, 2, 3), (9, 8, 7, 6)])]
    for colour in colours * 5:
        ours, theirs = chance.pair(mode, (chance.randint(20, 200), chance.randint(20, 200)))
        size = chance.randint(20, 200), chance.randint(20, 200)
        options = {"color": colour, "centering": (chance.uniform(-0.2, 1.2), chance.choice([0, 0.5, 1]))}
        assert_same(ours.pad(size, **options), ImageOps.pad(theirs, size, **options), size, options)


def test_padding_a_sliver_leaves_only_the_colour():
    sliver = image.from_array(np.zeros((1, 500), np.uint8))
    assert (sliver.pad((10, 10), color=9).to_array() == 9).all()


@pytest.mark.parametrize("mode", MODES)
def test_crop_inside_and_outside(chance, mode):
    for _ in range(40):
        ours, theirs = chance.pair(mode)
        left, top = (chance.randint(-80, 2 * side) / 2 for side in theirs.size)
        box = left, top, left + chance.side() + 1, top + chance.side() + 1
        assert_same(ours.crop(box), theirs.crop(box), theirs.size, box)
    assert_same(ours.crop(), theirs)


@pytest.mark.parametrize("method", list(Image.Transpose), ids=lambda method: method.name)
def test_transpose(chance, method):
    for mode in MODES * 5:
        ours, theirs = chance.pair(mode)
        assert_same(ours.transpose(chance.choice([method, method.name.lower()])), theirs.transpose(method))
