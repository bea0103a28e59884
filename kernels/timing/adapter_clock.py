"""Timing the "webgpu" backend, by the wall clock: timestamp queries give ticks, or on some systems zeros.

A public call copies its arrays to the GPU and back. To time the GPU without those copies, the call's
launches are recorded once, and then repeated on buffers that stay on the GPU.
"""

import statistics
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from ..backends.webgpu.adapter import require_device, webgpu_status
from ..backends.webgpu.launch import CELL_BYTES, Launches, Scratch, copy, identity
from ..backends.webgpu.launcher import Resident, recording
from ..tensor.operands import data_of
from . import clock
from .clock import on_host, rounded, sample
from .implementations import Results

# Waiting for the GPU can take a millisecond itself, so short work is repeated up to this long.
LONG_ENOUGH, MOST_LAUNCHES = 0.01, 256


class AdapterClock:
    def __init__(self, seconds: float) -> None:
        self.device, self.software = require_device(), webgpu_status().software
        self.copy_rate = self._copy_rate(seconds)

    def _copy_rate(self, seconds: float) -> float:
        """Bytes read and written a second, by the driver's own copy or by a kernel: whichever is faster."""
        size = clock.COPY_BYTES // 2
        source, target = Scratch(size // CELL_BYTES), Scratch(size // CELL_BYTES)
        by_kernel = Launches([copy(source, target)])
        resident, repeats = Resident(by_kernel), 8

        def by_driver() -> list[Any]:
            encoder = self.device.create_command_encoder()
            read, written = resident.buffers[identity(source)], resident.buffers[identity(target)]
            for _ in range(repeats):
                encoder.copy_buffer_to_buffer(read, 0, written, 0, size)
            return [encoder.finish()]

        def time_of(commands: Callable[[], Iterable[Any]]) -> float:
            return sample(lambda: resident.run(commands())[1], seconds).median

        fastest = min(time_of(by_driver), time_of(lambda: resident.encode(by_kernel * repeats)))
        return 2 * size * repeats / fastest

    def time(self, work: Callable[[], Results], seconds: float) -> tuple[Any, ...]:
        """The fields of a Timing from `median` on."""
        with recording(dry=False) as calls:
            outs, grads = work()
        launches = Launches.joined(calls)
        resident = Resident(launches)
        parts: list[tuple[float, float]] = []

        def call() -> float:
            parts.append(resident.run(chain.from_iterable(map(resident.encode, calls))))
            return sum(parts[-1])

        quartiles = sample(call, seconds)
        launch, kernel = map(statistics.median, zip(*parts[-quartiles.samples :]))

        def repeated() -> float:
            return resident.run(resident.encode(launches * repeats))[1]

        repeats, elapsed = 1, kernel
        while elapsed < LONG_ENOUGH and 2 * repeats * len(launches) <= MOST_LAUNCHES:
            repeats *= 2
            elapsed = min(repeated(), repeated())  # twice, in case one is held up
        if repeats > 1:
            kernel = sample(repeated, seconds).median / repeats

        returned = {identity(data_of(result)) for result in (*outs, *grads)}

        def round_trip() -> None:
            resident.upload()
            resident.download(array for array in resident.results if identity(array) in returned)

        transfer = sample(lambda: on_host(round_trip), seconds / 2).median
        return *quartiles, rounded(kernel), rounded(launch), transfer
