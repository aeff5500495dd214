"""Pipelines as jobs: futures, deadlines, rights, threads, forks and new engines."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernels import counting, fault, linger
from pictures import file_of, pixels_of
from PIL import Image
from programs import run_python, stop_process

import forkgpu as fg
from forkgpu import image

KERNELS = fg.SourceModule(r"""
__global__ void dawdle(const unsigned char* in, unsigned char* out, int width, int height) {
  for (int i = 0; i < 40000; ++i) __nanosleep(500000);
}
__global__ void stray(const unsigned char* in, unsigned char* out, int width, int height) {
  *reinterpret_cast<volatile int*>(8) = in[0];
}
""")


class Order:
    """A pipeline, and what Pillow makes of the same."""

    def __init__(self, chance):
        pixels, size = chance.pixels("RGB", (150, 100)), (chance.randint(10, 99), 90)
        self.file = file_of(pixels)
        self.photo = image.open(self.file).resize(size, "lanczos")
        self.expected = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS))

    def check(self, png):
        np.testing.assert_array_equal(pixels_of(png), self.expected)


def test_futures_give_their_results_to_every_kind_of_wait(shared_broker, chance):
    async def gather(futures):
        return await asyncio.gather(*futures)

    orders = [Order(chance) for _ in range(6)]
    futures = [order.photo.submit("png") for order in orders]
    for order, png in zip(orders, asyncio.run(gather(futures))):
        order.check(png)
    assert futures[0].done() and futures[0].result() is futures[0].result()
    np.testing.assert_array_equal(orders[0].photo.submit().result(), orders[0].expected)
    png, mean = image.submit(orders[1].photo.as_bytes("png"), orders[1].photo.as_mean()).result()
    orders[1].check(png)
    assert mean == pytest.approx(orders[1].expected.mean((0, 1)))


def test_await_leaves_the_loop_free_while_outputs_are_finished(shared_broker, tmp_path):
    # The save cannot end until the loop has emptied the pipe.
    program = f"""
        import asyncio, os, signal
        from forkgpu import image
        signal.alarm(60)
        os.mkfifo(path := {str(tmp_path / "pipe.png")!r})
        photo = image.from_array(memoryview(os.urandom(600 * 600)).cast("B", (600, 600)))
        async def main():
            loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
            pipe = open(path, "r+b", buffering=0)
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
            expected = photo.encode("png")
            future = image.submit(photo.as_file(path), photo.as_bytes("png"))
            cut, kept = asyncio.ensure_future(future), asyncio.ensure_future(future)
            first = await reader.readexactly(1)
            cut.cancel()
            late = asyncio.ensure_future(future)
            rest = await reader.readexactly(len(expected) - 1)
            print(first + rest == expected, await kept == await late == [None, expected], cut.cancelled())
        asyncio.run(main())
    """
    assert run_python(program) == "True True True"


@pytest.mark.parametrize(
    ("format", "side", "is_small"),
    [("jpeg", 512, True), ("jpeg", 513, False), ("png", 128, True), ("webp", 129, False), (None, 513, False)],
)
def test_await_uses_a_thread_only_for_large_outputs(shared_broker, chance, format, side, is_small):
    photo = Order(chance).photo.resize((side, side))

    async def main():
        before = set(threading.enumerate())
        result = await photo.submit(format)
        assert (set(threading.enumerate()) <= before) == is_small
        return result

    assert bytes(asyncio.run(main())) == bytes(photo.submit(format).result())


def test_await_uses_no_executor_when_threads_are_greenlets(shared_broker):
    pytest.importorskip("gevent")
    program = """
        from gevent import monkey
        monkey.patch_all()
        import asyncio, threading
        from forkgpu import image
        photo = image.from_array(memoryview(bytes(600 * 600)).cast("B", (600, 600)))
        async def main():
            print(await photo.submit("png") == photo.encode("png"), threading.active_count())
        asyncio.run(main())
    """
    assert run_python(program) == "True 1"


def test_submit_returns_while_the_device_is_busy(shared_broker, chance):
    order = Order(chance)
    order.photo.encode("png")
    engine = fg.info()["engine_pid"]
    stop_process(engine)
    try:
        future = order.photo.submit("png")
        assert not future.done()
        with pytest.raises(TimeoutError):
            future.result(0.01)
    finally:
        os.kill(engine, signal.SIGCONT)
    order.check(future.result())


def test_synchronize_saves_for_a_dropped_future(shared_broker, chance, tmp_path):
    order = Order(chance)
    image.submit(order.photo.as_file(tmp_path / "late.png"))
    fg.synchronize()
    order.check((tmp_path / "late.png").read_bytes())


def test_a_kernel_step_that_is_late_or_faults_is_named(broker, chance):
    order = Order(chance)
    with pytest.raises(fg.Timeout, match="dawdle"):
        order.photo.apply(KERNELS.get_function("dawdle"), block=1, grid=1).encode("png", timeout=0.2)
    with pytest.raises(fg.KernelFault, match="stray"):
        order.photo.apply(KERNELS.get_function("stray"), block=1, grid=1).submit("png").result()
    order.check(order.photo.encode("png"))


@pytest.mark.parametrize("end", ["killed", "another job faults"])
def test_a_pipeline_with_a_published_watermark_outlives_its_engine(broker, chance, end):
    order = Order(chance)
    fg.publish("mark", np.zeros((5, 5, 4), np.uint8))
    marked = order.photo.composite(fg.lookup("mark"))
    order.check(marked.encode("png"))
    linger(fg.InOut(counting(1)), 0, block=1)
    engine = fg.info()["engine_pid"]
    stop_process(engine)
    guilty = fault.submit(fg.InOut(counting(1)), block=1) if end != "killed" else None
    future = marked.submit("png")
    os.kill(engine, signal.SIGCONT if guilty else signal.SIGKILL)
    order.check(future.result())
    assert fg.info()["engine_pid"] != engine


def test_threads_share_images_and_futures(shared_broker, chance):
    orders = [Order(chance) for _ in range(8)]
    futures = [order.photo.submit("png") for order in orders]

    def work(_):
        for order, future in zip(orders, futures):
            order.check(future.result())
            order.check(order.photo.crop().encode("png"))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))


def test_images_work_in_children_that_are_forked_while_threads_use_them(shared_broker):
    program = """
        import os, threading, warnings
        import forkgpu as fg
        from forkgpu import image
        warnings.simplefilter("ignore", DeprecationWarning)
        source = image.from_array(memoryview(bytes(range(256)) * 300).cast("B", (160, 160, 3)))
        photo = image.open(source.encode("jpeg"))
        expected = photo.thumbnail((50, 50)).encode("png")
        stop = threading.Event()
        def keep_working(width):
            while not stop.is_set():
                photo.resize((width := width % 300 + 1, 20)).encode("jpeg")
        threads = [threading.Thread(target=keep_working, args=(start,)) for start in (1, 150)]
        for thread in threads:
            thread.start()
        codes = set()
        for _ in range(15):
            parents = photo.thumbnail((50, 50)).submit("png")
            if (child := os.fork()) == 0:
                try:
                    is_right = parents.result() == expected
                except fg.Lost:
                    is_right = True
                os._exit(0 if is_right and photo.thumbnail((50, 50)).encode("png") == expected else 1)
            codes.add(os.waitpid(child, 0)[1])
            assert parents.result() == expected
        stop.set()
        print(codes)
    """
    assert run_python(program) == "{0}"


def test_pipelines_give_their_memory_back(broker, chance, eventually):
    def held():
        status = broker.status()
        return status["shared_bytes"], status["device_bytes"]

    order = Order(chance)
    order.photo.encode("png")
    before = held()[0]
    for _ in range(100):
        order.photo.encode("png")
        with pytest.raises(fg.BadImage):
            image.open(order.file[:20_000]).encode("png")
    eventually(lambda: held() == (before, 0))
