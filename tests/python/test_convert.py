"""`forkgpu convert`, run as a user runs it."""

import contextlib
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import icc_profiles
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps, ImageStat
from uploads import ORIENTATION, assert_close, exif, opened, photo, saved

import forkgpu as fg
from forkgpu import image

JPEG, PNG = saved(photo(), "JPEG"), saved(photo(), "PNG")
LOGO = photo((20, 10), "RGBA", seed=1)


@pytest.fixture
def command(shared_broker, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [prefix / "bin/forkgpu", "convert"]


@pytest.fixture
def convert(command):
    def run(words, status=0):
        words = words.split() if isinstance(words, str) else words
        finished = subprocess.run([*command, *words], capture_output=True, text=True, timeout=120)
        assert finished.returncode == status, finished.stderr
        return finished

    return run


def write(files):
    for name, contents in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(contents)


def read(name):
    return opened(Path(name).read_bytes())


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def thumbnail(picture, size, resample):
    picture.thumbnail(size, resample, reducing_gap=None)
    return picture


def pasted(picture, position):
    picture.paste(LOGO, position, LOGO)
    return picture


STEPS = {
    "--resize 30x50": lambda p: p.resize((30, 50)),
    "--resize 30,NEAREST": lambda p: p.resize((30, 30), Image.NEAREST),
    "--thumbnail 32x32,lanczos": lambda p: thumbnail(p, (32, 32), Image.LANCZOS),
    "--fit 20x20,box,0,1": lambda p: ImageOps.fit(p, (20, 20), Image.BOX, centering=(0, 1)),
    "--pad 40x40": lambda p: ImageOps.pad(p, (40, 40)),
    "--pad 40x40,hamming,#ff8000,0,1": lambda p: ImageOps.pad(p, (40, 40), Image.HAMMING, "#ff8000", (0, 1)),
    "--crop -2,3,40,30": lambda p: p.crop((-2, 3, 40, 30)),
    "--transpose rotate-90": lambda p: p.transpose(Image.ROTATE_90),
    "--convert L": lambda p: p.convert("L"),
    "--gaussian-blur 1.5": lambda p: p.filter(ImageFilter.GaussianBlur(1.5)),
    "--gaussian-blur 1,3": lambda p: p.filter(ImageFilter.GaussianBlur((1, 3))),
    "--unsharp-mask 4": lambda p: p.filter(ImageFilter.UnsharpMask(4)),
    "--unsharp-mask 3,90,1": lambda p: p.filter(ImageFilter.UnsharpMask(3, 90, 1)),
    "--convolve 3x3,1,0,0,0,2,0,0,0,1": lambda p: p.filter(
        ImageFilter.Kernel((3, 3), [1, 0, 0, 0, 2, 0, 0, 0, 1])
    ),
    "--convolve 3,-1,0,0,0,1,0,0,0,0,2,128": lambda p: p.filter(
        ImageFilter.Kernel((3, 3), [-1, 0, 0, 0, 1, 0, 0, 0, 0], 2, 128)
    ),
    "--point " + ",".join(map(str, range(255, -1, -1))): ImageOps.invert,
    "--brightness 1.2": lambda p: ImageEnhance.Brightness(p).enhance(1.2),
    "--contrast 0.7": lambda p: ImageEnhance.Contrast(p).enhance(0.7),
    "--saturation 1.5": lambda p: ImageEnhance.Color(p).enhance(1.5),
    "--composite logo.png,5,7": lambda p: pasted(p, (5, 7)),
    "--shift-lab -10,5,0": lambda p: image.from_array(np.asarray(p)).shift_lab(-10, 5, 0).to_array(),
    "--crop 0,0,40,30 --transpose transverse --crop 1,2,9,35 --resize 5x6": lambda p: (
        p.crop((0, 0, 40, 30)).transpose(Image.TRANSVERSE).crop((1, 2, 9, 35)).resize((5, 6))
    ),
}


@pytest.mark.parametrize("words", STEPS, ids=lambda words: words[:40])
def test_steps_run_in_the_order_given(convert, words):
    write({"a.png": PNG, "logo.png": saved(LOGO, "PNG")})
    convert(f"{words} a.png -o b.png")
    assert_close(read("b.png"), STEPS[words](photo()))


def test_a_watermark_may_be_a_published_buffer(convert):
    write({"a.png": PNG})
    fg.publish("logo", np.asarray(LOGO))
    convert("a.png -o b.png --composite published:logo,-3,2")
    assert_close(read("b.png"), pasted(photo(), (-3, 2)))


def test_a_kernel_of_the_users_is_a_step(convert):
    source = b"""
    __global__ void scale(const float* in, float* out, int width, int height, float by, int plus) {
      const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
      if (x < width && y < height) out[y * width + x] = in[y * width + x] * by + plus;
    }"""
    write({"a.png": PNG, "scale.cu": source})
    convert("a.png -o b.png --convert L --apply scale.cu,scale,-1.0,255")
    assert_close(read("b.png"), ImageOps.invert(photo().convert("L")))
    assert "too few values" in convert("a.png -o c.png --apply scale.cu,scale,1", 2).stderr


def test_options_for_reading_and_writing(convert):
    write({"a.png": saved(photo(), "PNG", exif=exif(6), icc_profile=icc_profiles.DISPLAY_P3)})
    convert("a.png -o plain.JPG")
    assert (read("plain.JPG").format, read("plain.JPG").size) == ("JPEG", (45, 67))
    assert not read("plain.JPG").getexif()

    as_stored = "a.png --ignore-orientation --ignore-profile"
    convert(
        f"{as_stored} -o b.dat --format jpeg --quality 93 --subsampling 444 --progressive --keep-metadata"
    )
    assert_close(read("b.dat"), opened(saved(photo(), "JPEG", quality=93, subsampling=0)))
    assert read("b.dat").info["progressive"] and read("b.dat").getexif()[ORIENTATION] == 6
    convert(f"{as_stored} -o c.webp --lossless")
    assert_close(read("c.webp"), photo())
    assert "max_image_pixels allows 99" in convert("a.png -o d.png --max-image-pixels 99", 1).stderr


def test_a_srcset_and_statistics(convert):
    write({"a.png": PNG})
    convert("--srcset 16,40,999 a.png -o out")
    assert listing("out") == ["a-16w.png", "a-40w.png", "a-999w.png"]
    for width in 16, 40, 999:
        assert_close(read(f"out/a-{width}w.png"), thumbnail(photo(), (width, 999), Image.LANCZOS))
    assert json.loads(convert("a.png --mean --histogram").stdout) == {
        "file": "a.png",
        "width": 67,
        "height": 45,
        "mean": pytest.approx(ImageStat.Stat(photo()).mean),
        "histogram": photo().histogram(),
    }


def test_folders_keep_their_structure_and_names(convert):
    write(
        {"in/A.JPG": JPEG, "in/x/y/b c.png": PNG, "in/wrong.jpg": PNG, "in/scan.2024": PNG, "in/d.HEIC": JPEG}
    )
    write({"in/notes.txt": b"text", "in/._A.JPG": b"junk", "in/.cache/e.jpg": JPEG, "single.jpeg": JPEG})
    os.symlink("..", "in/x/loop")
    os.mkfifo("in/pipe.jpg")
    finished = convert("in single.jpeg ./single.jpeg -o out --jobs 3")
    formats = {name: read(f"out/{name}").format for name in listing("out")}
    assert formats == {
        **dict.fromkeys(["A.JPG", "wrong.jpg", "d.jpg", "single.jpeg"], "JPEG"),
        **dict.fromkeys(["x/y/b c.png", "scan.2024.png"], "PNG"),
    }
    assert "Converted 6 of 6" in finished.stderr and "skipped 2 " in finished.stderr
    assert "\r" not in finished.stderr and finished.stdout == ""

    assert convert("in/ -o webp --format webp --quiet").stderr == ""
    assert listing("webp") == ["A.webp", "d.webp", "scan.2024.webp", "wrong.webp", "x/y/b c.webp"]


def test_many_files_at_once_each_get_their_own_picture(convert):
    pictures = {f"{seed}.png": photo((40 + seed, 30), seed=seed) for seed in range(60)}
    write({f"in/{name}": saved(picture, "PNG") for name, picture in pictures.items()})
    convert("in -o out --jobs 16 --resize 20x20")
    for name, picture in pictures.items():
        assert_close(read(f"out/{name}"), picture.resize((20, 20)))


def test_an_output_folder_within_the_input_is_not_read(convert):
    write({"in/a.jpg": JPEG})
    convert("in -o in/small")
    convert("in -o in/small --overwrite-inputs")
    assert listing("in") == ["a.jpg", "small/a.jpg"]


@pytest.mark.parametrize("out", ["in/sub", "in/.hidden/sub", "link/sub", "in/away"])
def test_a_file_within_an_input_folder_is_replaced_only_when_asked(convert, out):
    write({"in/a.png": PNG, "away/notes.txt": b""})
    os.symlink("in", "link")
    os.symlink("../away", "in/away")
    write({f"{out}/a.png": b"an original"})
    assert "--overwrite-inputs" in convert(f"in -o {out} --resize 5", 2).stderr
    assert Path(out, "a.png").read_bytes() == b"an original"
    convert(f"in -o {out} --resize 5 --overwrite-inputs")
    assert read(f"{out}/a.png").size == (5, 5)


def test_standard_output_is_written_in_place(command):
    write({"a.png": PNG})
    for name, mode in ("/dev/stdout", "ab"), ("/dev/fd/1", "r+b"):
        write({"log": b"before"})
        with open("log", mode, buffering=0) as log:
            log.seek(0, os.SEEK_END)
            subprocess.run([*command, "a.png", "-o", name, "--format", "png"], stdout=log, check=True)
            log.write(b"after")
        held = Path("log").read_bytes()
        assert held.startswith(b"before") and held.endswith(b"after")
        assert_close(opened(held[6:-5]), photo())


def test_a_link_to_no_file_is_followed(convert):
    write({"in/a.png": PNG, "in/b.png": PNG, "out/notes.txt": b""})
    os.symlink("b.png", "out/a.png")
    assert "would both be written" in convert("in -o out", 2).stderr
    convert("in/a.png -o out")
    assert os.readlink("out/a.png") == "b.png"
    assert_close(read("out/b.png"), photo())
    os.symlink("loop.png", "loop.png")
    assert "symbolic links" in convert("in/a.png -o loop.png", 1).stderr


def test_bad_files_are_named_and_the_rest_are_converted(convert):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"
    write(
        {
            "in/a.jpg": JPEG,
            "in/a.heic": heic,
            "in/x/cut\x1b.jpg": JPEG[:-50],
            "in/y/b.png": PNG,
            "in/z.png": PNG,
        }
    )
    write({"out/y": b"a file in a folder's way"})
    errors = convert("in absent.jpg -o out", 1).stderr
    assert listing("out") == ["a.jpg", "y", "z.png"]
    assert "in/a.heic: the file is HEIC" in errors
    assert r"in/x/cut\x1b.jpg: the JPEG is truncated" in errors
    assert "absent.jpg: No such file" in errors
    assert 'in/y/b.png: cannot make the folder "out/y"' in errors
    assert "Converted 2 of 6" in errors and "4 failed" in errors


def test_an_input_is_replaced_only_when_asked(convert):
    write({"in/a.png": PNG})
    os.symlink("in", "link")
    for words in "in -o in", "in/a.png -o in/../in/a.png", "in/a.png -o link", "link -o in":
        assert "--overwrite-inputs" in convert(f"{words} --resize 5", 2).stderr
    assert Path("in/a.png").read_bytes() == PNG
    convert("in -o in --resize 5 --overwrite-inputs")
    assert read("in/a.png").size == (5, 5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in -o out --format webp", '"in/a.jpg" and "in/a.png" would both be written to "out/a.webp"'),
        ("in/a.jpg other/a.jpg -o out", "would both be written"),
        ("in other/a.jpg -o other --overwrite-inputs", "would replace another input"),
        ("in/a.jpg -o in --format png --composite in/a.png,1,1", "which a step reads"),
        ("in/a.jpg -o other --apply other/a.jpg,kernel --overwrite-inputs", "which a step reads"),
        ("in/a.jpg -o -", "/dev/stdout"),
        ("in", "needs -o"),
        ("in -o out.jpg", "need a folder"),
        ("in/a.jpg -o out.gif", "give --format"),
        ("in -o out --format gif", "not jpeg, png or webp"),
        ("in -o out --quality 101", "--quality"),
        ("in -o out --jobs 0", "--jobs"),
        ("in -o out --resize 0x5", '--resize WxH[,FILTER]: "0x5" is not a size'),
        ("in -o out --resize 5,sharp", "not one of nearest, lanczos"),
        ("in -o out --crop 1,2,3", "too few values"),
        ("in -o out --brightness 1,2", "too many values"),
        ("in -o out --brightness nan", "not a number"),
        ("in -o out --gaussian-blur -1", "--gaussian-blur: radius"),
        ("in -o out --pad 5,box,red", "not a colour"),
        ("in -o out --point 1,2", "not 256"),
        ("in -o out --composite absent.png", "absent.png"),
        ("in -o out --sharpen", "--sharpen"),
    ],
)
def test_a_wrong_command_writes_nothing(convert, words, message):
    write({"in/a.jpg": JPEG, "in/a.png": PNG, "other/a.jpg": JPEG})
    assert message in convert(words, 2).stderr
    assert listing(".") == ["in/a.jpg", "in/a.png", "other/a.jpg"]
    assert Path("other/a.jpg").read_bytes() == JPEG


def test_no_images_and_no_broker_are_each_one_error(convert, tmp_path):
    write({"empty/notes.txt": b"", "in/a.jpg": JPEG, "in/b.jpg": JPEG})
    assert "no JPEG, PNG or WebP file in empty" in convert("empty -o out", 1).stderr
    (error,) = convert(["in", "-o", "out", "--dir", tmp_path / "none"], 1).stderr.splitlines()
    assert "broker" in error


def test_it_works_in_a_pipe(command):
    words = ["/dev/stdin", "-o", "/dev/stdout", "--format", "png", "--convert", "L"]
    finished = subprocess.run([*command, *words], input=PNG, capture_output=True, check=True, timeout=120)
    assert_close(opened(finished.stdout), photo().convert("L"))


def test_a_terminal_gets_a_progress_bar(command):
    write({f"in/{number}.jpg": JPEG for number in range(3)})
    ours, theirs = pty.openpty()
    with (
        subprocess.Popen([*command, "in", "-o", "out"], stderr=theirs) as process,
        open(ours, "rb", 0) as terminal,
    ):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # the terminal's end
            while part := terminal.read(4096):
                shown += part
    assert process.returncode == 0
    assert b"/3 [" in shown and b"\r\x1b[KConverted 3 of 3" in shown


def write_copies(count):
    write({"large.png": saved(photo((1500, 1000)), "PNG", compress_level=1)})
    os.mkdir("in")
    for index in range(count):
        os.symlink("../large.png", f"in/{index}.png")


def test_files_that_fit_the_quota_only_one_at_a_time_are_all_converted(convert, start_broker):
    start_broker("max_client_shared_bytes=12MiB")
    write_copies(12)
    convert("in -o out --jobs 6 --thumbnail 50")
    assert len(listing("out")) == 12


def test_it_stops_when_its_broker_has_gone(command, start_broker, eventually):
    broker = start_broker()
    write_copies(2000)
    words = ["in", "-o", "out", "--thumbnail", "50", "--jobs", "2"]
    with subprocess.Popen([*command, *words], stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: os.path.isdir("out"))
        broker.stop()
        *errors, summary = process.stderr.read().splitlines()
    assert process.returncode == 1
    assert 1 <= len(errors) <= 2 and "broker" in errors[0]
    assert " of 2000" in summary


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_only_whole_files(command, eventually, number):
    write_copies(2000)
    # A shell starts its background jobs with SIGINT ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([*command, "in", "-o", "out", "--compress-level", "0", "--jobs", "4"]) as process:
        signal.signal(signal.SIGINT, usual)
        try:
            eventually(lambda: os.path.isdir("out") and len(os.listdir("out")) > 2)
        finally:
            process.send_signal(number)
    assert process.returncode == -number
    assert 0 < len(listing("out")) < 2000
    for name in listing("out"):
        assert Path("in", name).exists()
        read(f"out/{name}").load()


def test_the_manual_and_the_help_have_the_same_options(convert):
    manual = Path(__file__).parents[2] / "docs/image-files.md"
    if not manual.exists():
        pytest.skip("needs the source tree")
    lines = [line.split()[0] for line in convert("--help").stdout.splitlines() if line.startswith("  -")]
    options = {line.split(",")[-1] for line in lines} - {"--help"}
    assert len(options) > 30
    assert [option for option in options if option not in manual.read_text()] == []
