"""The benchmarks in PyOpenCL. Usage: peer.py MODE DEVICE KERNELS STREAM_ELEMENTS"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl

REPEATS = 7
ONE = np.float32(1)

mode, wanted, kernels, stream = sys.argv[1:]
device = next(device for platform in cl.get_platforms() for device in platform.get_devices() if wanted in device.name)
context = cl.Context([device])
queue = cl.CommandQueue(context)
axpy = cl.Kernel(cl.Program(context, Path(kernels).read_text()).build(), "axpy")
# Its documentation's advice for fast launches.
axpy.set_scalar_arg_dtypes([None, None, np.float32])


class Work:
    def __init__(self, items: int) -> None:
        self.range = (items,)
        self.x, self.y = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * items) for _ in range(2))
        cl.enqueue_fill_buffer(queue, self.x, np.ones(1, np.float32), 0, 4 * items)
        cl.enqueue_fill_buffer(queue, self.y, np.zeros(1, np.float32), 0, 4 * items)
        self.first = np.empty(1, np.float32)

    def launch(self) -> None:
        axpy(queue, self.range, None, self.y, self.x, ONE)

    def round_trip(self) -> None:
        axpy(queue, self.range, None, self.y, self.x, ONE)
        cl.enqueue_copy(queue, self.first, self.y)


def measure(name: str, calls: int, items: int, body: Callable[[Work], None]) -> None:
    work = Work(items)
    for repeat in range(REPEATS + 1):
        start = time.perf_counter()
        for _ in range(calls):
            body(work)
        queue.finish()
        if repeat > 0:
            print(name, (time.perf_counter() - start) / calls)
    work.round_trip()
    assert work.first[0] == calls * (REPEATS + 1) + 1


if mode == "once":
    Work(256).round_trip()
else:
    measure("launch", 5000, 256, Work.launch)
    measure("round_trip", 1000, 256, Work.round_trip)
    measure("stream", 20, int(stream), Work.launch)
