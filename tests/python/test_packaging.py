"""The package, built from a copy of the source tree and installed far from it. Needs a package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

import forkgpu as fg

ROOT = Path(__file__).resolve().parents[2]
if not (ROOT / ".git").exists():
    pytest.skip("needs a git checkout of the source tree", allow_module_level=True)

MAIN_JOB = """
import multiprocessing, sys
import numpy as np, zmq
import forkgpu as fg
from forkgpu import image

shift = fg.SourceModule('''__global__ void shift(float* x, float by, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] += by;
}''').get_function("shift")

def task(seed):
    px = np.random.default_rng(seed).integers(0, 256, (64, 80, 3), np.uint8)
    expected = np.maximum(px, 10) - 10
    shift(fg.InOut(px, dtype=np.float32), np.float32(-10), np.int32(px.size), block=256, grid=px.size // 256)
    for format in "png", "webp":
        assert np.array_equal(image.open(image.from_array(px).encode(format, lossless=True)).to_array(), px)
    assert image.open(image.from_array(px).encode("jpeg")).thumbnail((40, 40)).to_array().shape == (32, 40, 3)
    return np.array_equal(px, expected)

with zmq.Context():
    assert task(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert all(pool.map(task, range(8)))
for pid in "self", fg.info()["broker_pid"], fg.info()["engine_pid"]:
    print(open(f"/proc/{pid}/maps").read())
"""
SYSTEM_LIBRARY = r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|stdc\+\+|gcc_s))\.so"


def run(*command, cwd="/", **changes):
    ours = ("FORKGPU_", "PYTHONPATH", "LD_LIBRARY_PATH", "GIT_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    finished = subprocess.run(
        command, cwd=cwd, env={**environment, **changes}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaging")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def building(work):
    """Gives the compiler the command lines of tools/test.sh's build, for which ccache has the answers."""
    return {
        "TMPDIR": str(work),
        "CCACHE_BASEDIR": str(work),
        "SKBUILD_BUILD_DIR": "build",
        "CC": os.environ.get("CC", "cc"),
        "CXX": os.environ.get("CXX", "c++"),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0))),
    }


@pytest.fixture(scope="module")
def repository(work):
    """The working tree, committed."""
    copy = work / "repository"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in ["init"], ["add", "."], ["commit", "--message", "All"]:
        run(*git, *words, cwd=copy, GIT_CONFIG_GLOBAL=os.devnull)
    return copy


@pytest.fixture(scope="module")
def dist(work, repository, building):
    """An sdist, and the wheel that is built from it."""
    run(sys.executable, "-m", "build", "--outdir", work / "dist", repository, **building)
    return work / "dist"


def install(requirement, venv, **environment):
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-compile", requirement, "pyzmq", **environment)
    return venv


def check_main_job(venv, device):
    if os.path.exists("/run/forkgpu"):
        pytest.skip("this machine's own broker would be used in place of a private one")
    with tempfile.TemporaryDirectory(prefix="fgpu-test-") as home:
        private = {"XDG_RUNTIME_DIR": home, "HOME": home, "FORKGPU_DEVICE": device}
        try:
            maps = run(venv / "bin/python", "-c", MAIN_JOB, **private)
            status = json.loads(run(venv / "bin/forkgpu", "status", "--json", **private))
        finally:
            subprocess.run([venv / "bin/forkgpu", "stop"], env=private, capture_output=True)
    assert status["engines"][0]["device"].startswith(device)
    loaded = set(
        re.findall(r"/\S*(?:lib(?:zmq|fmt|jpeg|png|webp|lcms|forkgpu)|forkgpud|forkgpu-engine-)\S*", maps)
    )
    assert all(path.startswith(str(venv)) for path in loaded), loaded
    assert len([path for path in loaded if "libzmq" in path]) == 2, "pyzmq's and forkgpu's"
    assert "--device" in run(venv / "bin/forkgpud", "--help")
    assert "--thumbnail" in run(venv / "bin/forkgpu", "convert", "--help")


def test_the_sdist_and_the_wheel_hold_what_they_should(dist):
    with tarfile.open(dist / f"forkgpu-{fg.__version__}.tar.gz") as sdist:
        assert not [name for name in sdist.getnames() if re.search(r"/(build[^/.]*|\.git)/", name)]
    (wheel,) = dist.glob(f"forkgpu-{fg.__version__}-py3-none-linux_*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    for name in "py.typed", "bin/forkgpud", "libexec/forkgpu/forkgpu-engine-cpu", "lib/libforkgpu.so.0":
        assert f"forkgpu/{name}" in names
    for library in "libforkgpu.so", "libforkgpu-image.so":
        assert len([name for name in names if library in name]) == 1


def test_the_wheel_runs_the_main_job_on_its_own_libraries(dist, work, device):
    venv = install(next(dist.glob("*.whl")), work / "from-wheel")
    (package,) = venv.glob("lib/*/site-packages/forkgpu")
    binaries = [path for part in ("bin/*", "lib/*.so*", "libexec/*/*") for path in package.glob(part)]
    for name, place in re.findall(r"(\S+) => (\S+)", run("ldd", *filter(Path.is_file, binaries))):
        assert re.match(SYSTEM_LIBRARY, name) or place.startswith(str(package)), (name, place)
    check_main_job(venv, device)


def test_a_git_url_installs_and_runs_the_main_job(repository, building, work, device):
    check_main_job(install(f"git+{repository.as_uri()}", work / "from-git", **building), device)


@pytest.mark.parametrize(
    ("options", "environment", "missing"),
    [
        (["-DCMAKE_DISABLE_FIND_PACKAGE_spdlog=ON"], {"PKG_CONFIG_LIBDIR": "/none"}, "spdlog, libzmq"),
        ([], {"CXX": "no-such-compiler -pthread"}, "a C++ compiler"),
    ],
)
def test_a_missing_dependency_comes_with_its_command(tmp_path, options, environment, missing):
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-GNinja", "-DFORKGPU_TESTS=OFF", "-DFORKGPU_CUDA=OFF"]
    command += options
    finished = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    assert finished.returncode != 0
    assert f"cannot be built without: {missing}" in finished.stderr
    assert re.search(r"sudo apt-get install g\+\+ .*libzmq3-dev .*libspdlog-dev", finished.stderr)
