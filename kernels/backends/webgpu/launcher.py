"""Running WGSL kernels: copy their arrays to the GPU, queue the launches, and copy the results back."""

import functools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any

import numpy as np

from ...dispatch.registry import LAUNCHERS
from ...tensor.device import GpuError
from .adapter import require_device
from .launch import BLOCK, CELL_BYTES, Kernel, Launch, Launches, identity

# A turn is one iteration of a loop. Mesa's software driver silently ends a thread's loops after 65,535.
MOST_TURNS = 60_000
# macOS may end a batch of commands after about half a second, and other systems after two. So a batch holds
# at most this many turns of all its threads, where a launch too small to fill a GPU counts as filling it.
BATCH_TURNS, FULL_GPU = 2**26, 4096
# Metal fails when about 1,400 compute passes are waiting. A batch is one pass, and we wait after this many.
MOST_PASSES = 256
_SLOT = 256  # bytes from one launch's sizes to the next: the widest alignment that a GPU may ask for

_COUNT = Kernel(__file__, "count", "count.wgsl")

_lock = threading.Lock()  # one call at a time has its arrays on the GPU


class PastLimit(GpuError):
    """A launch is more than the adapter can take, and was refused before anything ran."""


def check_limits(launch: Launch, limit: int) -> None:
    """`limit` is the most bytes that the adapter takes in one array."""
    for name, array in launch.arrays.items():
        if CELL_BYTES * array.size > limit:
            raise PastLimit(
                f"{launch.name}: {name} {array.shape} needs {CELL_BYTES * array.size:,} bytes, "
                f"but this adapter's limit for one array is {limit:,}. Use a smaller batch."
            )
    if launch.threads >= 2**31:
        raise PastLimit(
            f"{launch.name}: 32 bits cannot number {launch.threads:,} threads. Use a smaller batch."
        )
    if launch.turns > MOST_TURNS:
        raise PastLimit(
            f"{launch.name}: one thread would loop {launch.turns:,} times, and the limit on webgpu is "
            f'{MOST_TURNS:,}. Use smaller weights, or the "cpu" backend.'
        )


def batches(launches: Iterable[Launch], most_blocks: int) -> Iterator[list[tuple[Launch, int, int]]]:
    """Cut the work into batches that are submitted one by one. An item is (launch, first block, blocks)."""
    batch: list[tuple[Launch, int, int]] = []
    room = BATCH_TURNS
    for launch in launches:
        turns = max(1, launch.turns)
        most = min(most_blocks, BATCH_TURNS // (BLOCK * turns))
        for first in range(0, launch.blocks, most):
            blocks = min(most, launch.blocks - first)
            cost = max(blocks * BLOCK, FULL_GPU) * turns
            if batch and cost > room:
                yield batch
                batch, room = [], BATCH_TURNS
            batch.append((launch, first, blocks))
            room -= cost
    if batch:
        yield batch


@functools.cache
def _pipeline(device: Any, kernel: Kernel) -> tuple[Any, Any]:
    """The compiled kernel, and the layout of its arguments."""
    compute = {"module": device.create_shader_module(code=kernel.source), "entry_point": kernel.name}
    pipeline = device.create_compute_pipeline(layout="auto", compute=compute)
    return pipeline, pipeline.get_bind_group_layout(0)


class Resident:
    """The arrays of some launches, on the GPU. One that is read before it is written is copied there."""

    def __init__(self, launches: Launches) -> None:
        self.device = require_device()
        limits = self.device.limits
        for launch in launches:
            check_limits(launch, min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"]))
        self._finished = self.device.create_buffer(size=CELL_BYTES, usage="STORAGE|COPY_SRC")
        self._batches = 0
        arrays, usage = launches.arrays(), "STORAGE|COPY_SRC|COPY_DST"
        self.buffers = {  # an empty buffer is not allowed
            key: self.device.create_buffer(size=max(16, CELL_BYTES * array.size), usage=usage)
            for key, (array, _) in arrays.items()
        }
        self.inputs: list[np.ndarray] = []
        self.results: list[np.ndarray] = []
        for array, is_input in arrays.values():
            if isinstance(array, np.ndarray) and array.size:
                (self.inputs if is_input else self.results).append(array)
        self.upload()

    def upload(self) -> None:
        for array in self.inputs:
            narrow = array.astype(f"{array.dtype.kind}{CELL_BYTES}", copy=False)  # offsets are int64
            self.device.queue.write_buffer(self.buffers[identity(array)], 0, narrow)

    def encode(self, launches: Iterable[Launch]) -> Iterator[Any]:
        """The launches as batches of commands, each to be submitted by itself."""
        most_blocks = self.device.limits["max-compute-workgroups-per-dimension"]
        return map(self._commands, batches(launches, most_blocks))

    def _commands(self, batch: list[tuple[Launch, int, int]]) -> Any:
        device, slots = self.device, np.zeros((len(batch), _SLOT), np.uint8)
        uniforms = device.create_buffer(size=slots.nbytes, usage="UNIFORM|COPY_DST")
        encoder = device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        for slot, (launch, first, blocks) in enumerate(batch):
            kernel = launch.kernel
            slots[slot, : kernel.sizes.itemsize] = launch.sizes(first).view(np.uint8)
            bound = {0: {"buffer": uniforms, "offset": slot * _SLOT, "size": _SLOT}}
            for name, array in launch.arrays.items():
                bound[kernel.bindings[name].number] = self.buffers[identity(array)]
            self._dispatch(commands, kernel, bound, blocks)
        self._dispatch(commands, _COUNT, {0: self._finished}, 1)
        self._batches += 1
        commands.end()
        device.queue.write_buffer(uniforms, 0, slots)
        return encoder.finish()

    def _dispatch(self, commands: Any, kernel: Kernel, bound: dict[int, Any], blocks: int) -> None:
        entries = [{"binding": number, "resource": resource} for number, resource in bound.items()]
        pipeline, layout = _pipeline(self.device, kernel)
        commands.set_pipeline(pipeline)
        commands.set_bind_group(0, self.device.create_bind_group(layout=layout, entries=entries))
        commands.dispatch_workgroups(blocks)

    def run(self, batches: Iterable[Any]) -> tuple[float, float]:
        """Have the GPU carry out these batches in order, and make sure that it finished every one.

        Returns the seconds that the host took to write the commands, and those that it then waited.
        """
        batches, writing, waiting = iter(batches), 0.0, 0.0
        while True:
            start = time.perf_counter()
            if not (group := list(islice(batches, MOST_PASSES))):
                return writing, waiting
            written = time.perf_counter()
            for batch in group:
                self.device.queue.submit([batch])
            [finished] = np.frombuffer(self.device.queue.read_buffer(self._finished), np.uint32)
            writing, waiting = writing + written - start, waiting + time.perf_counter() - written
            if finished != self._batches:
                raise GpuError(
                    "The system ended the GPU's work before it was done, so there is no result. "
                    'Try again with a smaller batch, or use the "cpu" backend.'
                )

    def download(self, results: Iterable[np.ndarray]) -> None:
        """Fill these NumPy arrays with what the launches wrote."""
        for array in results:
            data = self.device.queue.read_buffer(self.buffers[identity(array)], size=array.nbytes)
            array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)


def execute(launches: Launches) -> None:
    require_device()
    import wgpu

    try:
        with _lock:
            resident = Resident(launches)
            resident.run(resident.encode(launches))
            resident.download(resident.results)
    except wgpu.GPUError as error:  # such as a GPU out of memory
        raise GpuError(f"The WebGPU adapter failed: {' '.join(str(error).split()):.400}") from error


_RUN: ContextVar[Callable[[Launches], None]] = ContextVar("run", default=execute)


def run(launches: Iterable[Launch]) -> None:
    """Run the launches of one Function call."""
    _RUN.get()(Launches(launch for launch in launches if launch.blocks))


LAUNCHERS["webgpu"] = run


@contextmanager
def recording(dry: bool) -> Iterator[list[Launches]]:
    """Collect the launches of this thread's calls. If `dry`, none runs, and outputs are left unwritten."""
    calls: list[Launches] = []

    def note(launches: Launches) -> None:
        calls.append(launches)
        if not dry:
            execute(launches)

    token = _RUN.set(note)
    try:
        yield calls
    finally:
        _RUN.reset(token)
