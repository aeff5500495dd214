"""`forkgpu run`, and who does and does not get the stand-in."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

INIT = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"


@pytest.fixture
def tool(prefix):
    def run(*words, **environment):
        command = [prefix / "bin/forkgpu", *words]
        return subprocess.run(
            command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=60
        )

    return run


@pytest.fixture
def stand_in(prefix):
    return prefix / "libexec/forkgpu/dropin"


def test_the_command_gets_its_words_as_they_are_and_gives_its_status(tool, stand_in):
    words = ["--set", "--", "a b", "$HOME", "", "--help"]
    program = (
        "import json, os, sys; print(json.dumps([os.environ['LD_LIBRARY_PATH'], *sys.argv[1:]])); exit(7)"
    )
    for separator in (["--"], []):
        finished = tool(
            "run", *separator, sys.executable, "-c", program, *words, LD_LIBRARY_PATH=f"/x:{stand_in}"
        )
        assert (finished.returncode, json.loads(finished.stdout)) == (7, [f"{stand_in}:/x", *words])


def test_wrong_usage_names_its_cause(tool):
    for words, status, text in [
        ([], 2, "a command or --print-env"),
        (["--print-env", "--", "true"], 2, "a command or --print-env"),
        (["--set", "timeout_ms=soon", "--", "true"], 2, "timeout_ms must be"),
        (["--set", "colour", "--", "true"], 2, "NAME=VALUE"),
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--", "/etc/passwd"], 126, "/etc/passwd"),
    ]:
        finished = tool("run", *words)
        assert finished.returncode == status and text in finished.stderr, finished


def test_a_shell_reads_the_printed_variables_back_unchanged(tool, stand_in):
    folder = """/tmp/a b"c'$(d)`e`\\"""
    words = ["--dir", folder, "run", "--set", "priority=batch", "--set", "timeout_ms=5", "--print-env"]
    plain, exported = (tool(*words, *more, LD_LIBRARY_PATH="").stdout for more in ([], ["--export"]))
    assert plain.startswith("LD_LIBRARY_PATH=") and exported.replace("export ", "") == plain
    script = exported + "printenv LD_LIBRARY_PATH FORKGPU_DIR FORKGPU_CONFIGURE"
    read = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert read.splitlines() == [str(stand_in), folder, "priority=batch,timeout_ms=5"]


def test_with_no_broker_init_says_there_is_no_device(tool, tmp_path):
    finished = tool("--dir", tmp_path, "run", "--set", "connect_timeout_ms=1", sys.executable, "-c", INIT)
    assert finished.stdout == "100\n"


def test_a_private_broker_and_its_engine_never_see_the_stand_in(tool, stand_in, device):
    with tempfile.TemporaryDirectory() as folder:
        options = ["--dir", folder, "--set", "autostart=true", "--set", f"device={device}"]
        try:
            assert tool("run", *options, sys.executable, "-c", INIT).stdout == "0\n"
            status = json.loads(tool("--dir", folder, "status", "--json").stdout)
            (engine,) = status["engines"]
            assert engine["device"].startswith(device)
            assert str(stand_in) not in Path(f"/proc/{engine['pid']}/environ").read_text(errors="replace")
            for pid in (status["pid"], engine["pid"]):
                assert str(stand_in) not in Path(f"/proc/{pid}/maps").read_text()
        finally:
            tool("--dir", folder, "stop")


def toolkit_file(name):
    nvcc = shutil.which("nvcc")
    path = Path(nvcc).resolve().parents[1] / "lib64" / name if nvcc else None
    if path is None or not path.exists():
        pytest.skip(f"needs the CUDA Toolkit's {name}")
    return path


def test_it_exports_every_function_of_the_driver_and_nothing_else(stand_in):
    def exports(path):
        listing = subprocess.run(
            ["nm", "-D", "--defined-only", path], capture_output=True, text=True, check=True
        )
        return {line.split()[-1] for line in listing.stdout.splitlines()}

    own = exports(stand_in / "libcuda.so.1")
    assert {name for name in own if not name.startswith("cu")} == {
        "fgpu_is_stand_in",
        "fgpu_stand_in_recover",
    }
    real = exports(toolkit_file("stubs/libcuda.so"))
    # Those that begin with cudbg are a debugger's way in.
    assert " ".join(name for name in real - own if name.startswith("cu") and name[:5] != "cudbg") == ""


def test_the_cuda_runtime_gets_an_error_and_a_message(tool, shared_broker):
    runtime = toolkit_file("libcudart.so")
    program = f"import ctypes as c; print(c.CDLL('{runtime}').cudaMalloc(c.byref(c.c_void_p()), 16))"
    finished = tool("run", sys.executable, "-c", program)
    assert finished.returncode == 0 and int(finished.stdout) != 0
    assert finished.stderr.count("\n") == 1 and "needs the real driver" in finished.stderr
