"""A test that takes `cu` runs in a process of its own, under `forkgpu run`, where `cu` is the driver.

Mark it `as_cuda` if NVIDIA's driver must pass it too: on a GPU it then runs against both, so the real one is
the reference. Mark it `run_with("--set", ...)` to give `forkgpu run` options.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import forkgpu as fg


def pytest_configure(config):
    config.addinivalue_line("markers", "as_cuda: the real driver must pass it too")
    config.addinivalue_line("markers", "run_with(*options): options for forkgpu run")
    config.addinivalue_line("markers", "stderr(text): all that the test's process may write there")


def pytest_generate_tests(metafunc):
    if "cu" in metafunc.fixturenames:
        has_gpu = os.path.exists("/dev/nvidiactl") and os.environ.get("FORKGPU_TEST_DEVICE") != "cpu"
        both = has_gpu and metafunc.definition.get_closest_marker("as_cuda")
        metafunc.parametrize("cu", ["stand-in", "real"] if both else ["stand-in"], indirect=True)


@pytest.fixture
def cu(request, prefix):
    """The start of the command line. The test gets the driver in its place."""
    if request.param == "real":
        return []
    request.getfixturevalue("broker" if request.node.get_closest_marker("settings") else "shared_broker")
    options = [word for mark in request.node.iter_markers("run_with") for word in mark.args]
    return [prefix / "bin/forkgpu", "run", *options, "--"]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "cu" not in pyfuncitem.funcargs:
        return None
    program = (
        f"from {__package__}.driver import Driver; import {pyfuncitem.module.__name__} as tests;"
        f"tests.{pyfuncitem.originalname}(Driver())"
    )
    path = [Path(fg.__file__).parents[1], Path(__file__).parents[1], *sys.path]
    finished = subprocess.run(
        [
            *pyfuncitem.funcargs["cu"],
            sys.executable,
            "-X",
            "faulthandler",
            "-W",
            "ignore:This process",
            "-c",
            program,
        ],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path)), "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=100,
    )
    expected = "".join(mark.args[0] for mark in pyfuncitem.iter_markers("stderr"))
    if (finished.returncode, finished.stderr) != (0, expected):
        pytest.fail(f"status {finished.returncode}\n{finished.stdout}{finished.stderr}", pytrace=False)
    return True
