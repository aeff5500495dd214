"""What `cmake --install` gives, after its folder has been moved."""

import os
import shlex
import subprocess

import pytest

import forkgpu as fg

PROGRAM = r"""
#include <forkgpu/forkgpu.h>
#include <forkgpu/image.h>
#include <stdio.h>
#ifdef EMBEDDED
#include "nothing.cu.h"
#endif

int main(void) {
  fgpu_device_info info;
  fgpu_image* image;
  if (fgpu_info(&info) || fgpu_image_open("text", 4, 0, &image) != FGPU_BAD_IMAGE) return 1;
#ifdef EMBEDDED
  fgpu_module* module;
  if (fgpu_module_from_source(&nothing_cu, &module) || fgpu_module_compile(module)) return 2;
#endif
  printf("%d\n", (int)info.broker_pid);
  return 0;
}
"""

PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(forkgpu 0.1 REQUIRED)
add_executable(user main.c)
target_compile_definitions(user PRIVATE EMBEDDED)
target_link_libraries(user PRIVATE forkgpu::image)
forkgpu_add_kernels(user nothing.cu)
"""


def run(*command, **variables):
    env = {**os.environ, **variables}
    finished = subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def installed(prefix, tmp_path_factory):
    if not (prefix / "cmake_install.cmake").exists():
        pytest.skip("it needs a build folder")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", prefix, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_a_c_program_builds_with_pkg_config(installed, broker, tmp_path):
    path = {"PKG_CONFIG_PATH": str(installed / "lib/pkgconfig")}
    assert run("pkg-config", "--modversion", "forkgpu", **path).strip() == fg.__version__
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "forkgpu-image", **path))
    (tmp_path / "main.c").write_text(PROGRAM)
    run(
        "cc",
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Werror",
        tmp_path / "main.c",
        *flags,
        "-o",
        tmp_path / "user",
    )
    assert int(run(tmp_path / "user", LD_LIBRARY_PATH=str(installed / "lib"))) == broker.process.pid


def test_a_c_program_builds_with_cmake(installed, broker, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "nothing.cu").write_text('extern "C" __global__ void nothing() {}')
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={installed}")
    run("cmake", "--build", tmp_path / "build")
    assert int(run(tmp_path / "build/user")) == broker.process.pid
    assert broker.status()["compilations"] == 1


def test_the_installed_broker_runs_a_kernel(installed, device, tmp_path):
    report = run(installed / "bin/forkgpu", "--dir", tmp_path, "doctor", FORKGPU_DEVICE=device)
    assert ["ok", "kernel"] in [line.split()[:2] for line in report.splitlines()]


@pytest.mark.parametrize("name", ["libforkgpu", "libforkgpu-image"])
def test_a_library_has_a_versioned_soname_and_exports_only_its_own_names(installed, name):
    library = installed / f"lib/{name}.so"
    assert f"soname: [{name}.so.0]" in run("readelf", "--dynamic", library, LC_ALL="C")
    rows = [line.split() for line in run("nm", "--dynamic", "--defined-only", library).splitlines()]
    # Kind A is the name of a symbol version.
    symbols = [symbol for _, kind, symbol in rows if kind != "A"]
    assert symbols
    assert [symbol for symbol in symbols if not symbol.startswith("fgpu_")] == []
