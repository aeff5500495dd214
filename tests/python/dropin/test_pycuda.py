"""Real PyCUDA on the stand-in. Its SourceModule makes machine code, so these need a GPU."""

import importlib.util

import numpy as np
import pytest

from .driver import counting, equal, in_child, kill_engine

HAS_PYCUDA = importlib.util.find_spec("pycuda") is not None
pytestmark = pytest.mark.skipif(not HAS_PYCUDA, reason="needs the Python package pycuda")


@pytest.fixture
def needs_gpu(device):
    if device == "cpu":
        pytest.skip("needs a GPU")


@pytest.mark.settings("standby=true")
@pytest.mark.usefixtures("needs_gpu")
def test_import_time_objects_work_in_children_and_after_a_fault(cu):
    import pycuda.autoinit  # noqa: F401
    import pycuda.driver as cuda
    from pycuda import gpuarray
    from pycuda.compiler import SourceModule

    fault = SourceModule("__global__ void fault(int* a) { *(volatile int*)8 = *a; }").get_function("fault")
    table = gpuarray.to_gpu(counting(1000)) * 2

    def task():
        equal((gpuarray.to_gpu(counting(990)) + table[10:]).get(), 3 * counting(990) + 20)
        assert gpuarray.sum(table).get() == 999_000

    def work():
        task()
        with pytest.raises(cuda.LaunchError, match='"fault"'):
            fault(table, block=(1, 1, 1))
            cuda.Context.synchronize()
        task()
        kill_engine()
        task()

    in_child(work)


@pytest.mark.settings("standby=true")
def test_a_lost_engine_costs_one_error_when_matmul_reports_it(cu):
    import pycuda.autoinit  # noqa: F401
    from pycuda import gpuarray

    import forkgpu as fg

    tables = [gpuarray.to_gpu(np.ones((600, 600))) for _ in range(2)]

    def task():
        for table in tables:
            fg.gemm("n", "n", 1, 1, 1, 0, np.ones(1), 1, np.ones(1), 1, 1, table, 1)
            equal(fg.matmul(table, np.ones(600)).get(), np.full(600, 600))

    def work():
        task()
        kill_engine()
        with pytest.raises(fg.Lost):
            task()
        task()

    in_child(work)


def test_gemm_and_matmul_take_gpuarrays(cu):
    import pycuda.autoinit  # noqa: F401
    from pycuda import gpuarray

    import forkgpu as fg

    random = np.random.default_rng(0)
    a, b = random.normal(size=(30, 20)), random.normal(size=(20, 10))
    in_c, in_fortran = ([gpuarray.to_gpu(np.array(x, order=order)) for x in (a, b)] for order in "CF")

    def work():
        c = gpuarray.to_gpu(np.ones((30, 10), order="F"))
        fg.gemm("n", "n", 30, 10, 20, 2, in_fortran[0], 30, in_fortran[1], 20, 1, c, 30)
        np.testing.assert_allclose(c.get(), 2 * a @ b + 1)
        for left in (in_c[0], in_fortran[0], a):
            for right in (in_c[1], in_fortran[1]):
                product = fg.matmul(left, right)
                assert isinstance(product, gpuarray.GPUArray)
                np.testing.assert_allclose(product.get(), a @ b)
        out = gpuarray.to_gpu(np.zeros((2, 25)))
        fg.matmul(in_c[0][5:], b[:, 0], out=out[1])
        np.testing.assert_allclose(out.get(), [np.zeros(25), a[5:] @ b[:, 0]])
        np.testing.assert_allclose(fg.matmul(in_c[0].T, in_c[0]).get(), a.T @ a)
        with pytest.raises(fg.InvalidArgument, match="gaps"):
            fg.matmul(in_c[0][:, :10], b.T)

    work()
    in_child(work)
