"""The Python cases of `forkgpu bench`, and the checks that its workers make."""

import importlib.util
import json
import runpy
import subprocess
import sys
import time
import venv
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

CUPY_WAYS = ["cupy-user", "cupy-best", "cupy-pinned"]


@pytest.fixture
def bench(prefix, device, tmp_path):
    def run(*arguments, python=sys.executable, status=0):
        command = [prefix / "bin/forkgpu", "bench", "--json", tmp_path / "report.json", "--python", python]
        command += ["--device", device.split(":")[0], "--workers=2", "--seconds=0.02", "--repeat=1"]
        finished = subprocess.run([*command, "--timeout=90", *arguments], capture_output=True, text=True)
        assert finished.returncode == status, finished.stdout + finished.stderr
        report = json.loads((tmp_path / "report.json").read_text())
        return report, {row["contender"]: row for row in report["results"]}, finished.stdout

    return run


@pytest.fixture(scope="module")
def lane(prefix):
    return SimpleNamespace(**runpy.run_path(str(prefix / "libexec/forkgpu/forkgpu-bench-python/lane.py")))


def test_a_short_run_reports_checked_rates_and_what_each_contender_does(bench, device):
    report, results, table = bench("--only=python-small")
    with_cupy = device != "cpu" and importlib.util.find_spec("cupy") is not None
    for name in ["forkgpu", "forkgpu-shared", *(CUPY_WAYS if with_cupy else [])]:
        row = results[name]
        assert (row["state"], row["checked"], row["workers"]) == ("ok", True, 2)
        assert row["size_bytes"] == 320 * 256 * 3
        assert row["jobs"] >= 2
        assert row["method"] in table

    (target,) = (row for row in report["targets"] if row["case"] == "python-small")
    if with_cupy:
        rates = {name: row["jobs_per_second"] for name, row in results.items()}
        assert target["value"] == pytest.approx(rates["forkgpu"] / rates["cupy-user"])
        assert [row["value"] for row in report["comparisons"]] == pytest.approx(
            [rates["forkgpu"] / rates["cupy-best"], rates["forkgpu-shared"] / rates["cupy-pinned"]]
        )
    else:
        assert {results[name]["state"] for name in CUPY_WAYS} == {"skipped"}
        assert target["verdict"] == "not measured"
        assert report["comparisons"] == []


def test_a_missing_interpreter_is_a_skip_that_names_it(bench, tmp_path):
    _, results, _ = bench("--only=python-large", "--no-peers", python=tmp_path / "no-python")
    for name in ["forkgpu", "forkgpu-shared"]:
        assert results[name]["state"] == "skipped"
        assert "no-python" in results[name]["reason"]


def test_missing_numpy_is_a_skip_but_broken_numpy_is_a_failure(bench, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    python = tmp_path / "bare/bin/python"
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    _, results, _ = bench("--only=python-small", "--no-peers", python=python)
    assert results["forkgpu"]["state"] == "skipped"
    assert "has no numpy package" in results["forkgpu"]["reason"]

    (tmp_path / "numpy.py").write_text("import its_missing_part\n")
    _, results, _ = bench("--only=python-small", "--no-peers", python=python, status=1)
    assert results["forkgpu"]["state"] == "failed"
    assert "its_missing_part" in results["forkgpu"]["reason"]


def test_the_reference_turns_one_published_lab_colour_into_another(lane):
    red, blue = np.array([53.2408, 80.0925, 67.2032]), np.array([32.2970, 79.1875, -107.8602])
    assert lane.reference(np.uint8([255, 0, 0]), blue - red) == pytest.approx([0, 0, 255], abs=0.05)


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ([np.s_[:]], None),
        ([], r"\(job, noted pixel, channel\) = \(1, "),
        ([np.s_[:], np.s_[:]], r"\(job, noted pixel, channel\) = \(1, "),
        ([np.s_[:70], np.s_[71:]], r"\(row, column, channel\) = \(70, "),
    ],
    ids=["right", "skipped", "repeated", "one row missed"],
)
def test_the_check_catches_one_wrong_job_in_the_middle_of_a_round(lane, monkeypatch, parts, complaint):
    pixels = np.empty((72, 320, 3), np.uint8)
    done = []

    def run(shift):
        # The first job is the lane's own check, so this is the second of the round.
        for part in parts if len(done) == 2 else [np.s_[:]]:
            pixels[part] = np.rint(lane.reference(pixels[part], np.array(shift)))
        done.append(shift)

    monkeypatch.setattr(time, "monotonic_ns", lambda: len(done))
    loop = lane.Lane(lane.Trip(pixels, run), seed=1)
    if complaint is None:
        assert loop.run_between(0, 5) == ([1, 1, 1, 1], 5)
    else:
        with pytest.raises(lane.WrongOutput, match=complaint):
            loop.run_between(0, 5)


def make_photo(path, size, seed=0):
    colours = np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(colours).resize(size, Image.Resampling.BICUBIC).save(path, quality=95)


def test_image_cases_need_photos(bench):
    report, _, table = bench("--only=image-1,jpeg-accuracy")
    assert {row["case"] for row in report["results"]} == {"image-1", "image-1-12mp", "jpeg-accuracy"}
    assert all(row["state"] == "skipped" and "--photos" in row["reason"] for row in report["results"])
    assert "no slower than Pillow" in table
    assert "gemm" not in table


def test_thumbnails_of_a_photo_are_timed_and_checked(bench, device, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/notes.txt").write_text("not a picture")
    make_photo(tmp_path / "photos/one.jpg", (2000, 1200))
    report, _, table = bench("--only=image-1,jpeg-accuracy", "--photos", tmp_path / "photos")
    results = {(row["case"], row["contender"]): row for row in report["results"]}
    ours, pillow = results["image-1", "forkgpu"], results["image-1", "pillow"]
    for row in (ours, pillow):
        assert (row["state"], row["checked"], row["workers"], row["files"]) == ("ok", True, 1, 1)
        assert row["least_psnr_db"] > 25
        assert row["method"] in table
    assert "4000x3000" in results["image-1-12mp", "forkgpu"]["reason"]
    assert list(results["jpeg-accuracy", "forkgpu"]["levels"]) == ["4:2:0", "4:2:2", "4:4:4", "grey"]

    (target,) = (row for row in report["targets"] if row["case"] == "image-1" and "Pillow" in row["what"])
    assert target["value"] == pytest.approx(ours["jobs_per_second"] / pillow["jobs_per_second"])
    assert (target["verdict"] == "not judged") == (device != "cpu")


def test_the_check_catches_the_thumbnail_of_another_photo(prefix, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(prefix / "libexec/forkgpu/forkgpu-bench-python")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    photos, ways = map(importlib.import_module, ["photos", "thumbnail_ways"])
    for seed in range(2):
        make_photo(tmp_path / f"{seed}.jpg", (640, 480), seed)
    photos.make_sets(tmp_path, tmp_path, ["mixed"])
    first, second = photos.load_set(tmp_path, "mixed")
    thumbnail = ways.through_pillow()(first.jpeg)
    assert first.check_thumbnail(thumbnail) > 20
    with pytest.raises(photos.WrongOutput, match="PSNR"):
        ways.ThumbnailLane(lambda _: thumbnail, [first, second])
