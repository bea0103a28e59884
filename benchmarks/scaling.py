"""Is every operator's cost linear? Time and memory at a usual size and at ten times that.

    python benchmarks/scaling.py [--trace-all] [OPERATOR ...]

Prints Markdown tables: a call on a toy tensor, then one table for each way a batch can grow.
In those, every call gets a new LoD, so sorting and index maps are counted. "Both" is forward and backward.
"Memory" is the peak that a call allocates, over the size of the arrays it returns: 1.00 is no waste.
The exit status is 1 if some cost grew faster than the batch.
"""

import argparse
import sys
import time
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import kernels as K
from kernels.timing import Workload
from kernels.timing.clock import on_host
from kernels.timing.implementations import make_inputs
from kernels.timing.layouts import pieces
from kernels.timing.workload import OPERATORS

WIDTH = 16
# The larger batch as (sequences, mean length, skew), and what the smaller one has a tenth of.
GROWTHS = {
    "100,000 rows to a million, in sequences of about 100": ((10_000, 100, 0.6), "sequences"),
    "10,000 sequences to 100,000, of about 3 rows": ((100_000, 3, 0.6), "sequences"),
    "One sequence, from 10,000 steps to 100,000": ((1, 100_000, 0.0), "length"),
}
# Linear is 10 and quadratic 100. Even a plain copy can take 50 times as long once it outgrows the cache.
MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = 60, 15
TOO_LITTLE_MEMORY_TO_JUDGE = 2**20
SECONDS = 0.1  # spent on repeating each measurement


class Job:
    """One operator on one batch."""

    def __init__(self, workload: Workload) -> None:
        self.problem, self.op = make_inputs(workload), OPERATORS[workload.op]
        [piece] = pieces(self.problem.lod, "ragged")
        self.call = self.op.build(piece, workload.sizes, "cpu")

    def prepare(self, both: bool) -> Callable[[], list[Any]]:
        """The call to measure, on a LoD that has cached nothing yet."""
        problem = self.problem
        x = K.LoDTensor(problem.x, list(problem.lod)) if self.op.reads == "rows" else problem.x

        def forward_and_backward() -> list[Any]:
            out, pullback = K.vjp(self.call, x, *problem.weights)
            return [out, *pullback(problem.grad_out)]

        return forward_and_backward if both else lambda: [self.call(x, *problem.weights)]

    def seconds(self, both: bool) -> float:
        """The fastest call, since noise only ever adds. A process's first large arrays are slow to touch."""
        times: list[float] = []
        until = time.perf_counter() + SECONDS
        while time.perf_counter() < until or (len(times) < 8 and sum(times) < 1):
            times.append(on_host(self.prepare(both)))
        return min(times)

    def memory(self, both: bool) -> tuple[int, int]:
        """Bytes at the peak, and in the results. Tracing slows Python, so this is a call of its own."""
        work = self.prepare(both)
        tracemalloc.start()  # it sees NumPy's arrays and Numba's, but not the buffers inside BLAS
        results = sum(K.data_of(result).nbytes for result in work())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak, results


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row("Operator", *columns)
    print_row("---", *["---:"] * len(columns))


def toy_table(names: list[str]) -> None:
    """This also compiles every kernel, so that no later timing does."""
    print_heading("One call on 3 sequences of 2 rows and 2 columns", "Forward, µs", "Both, µs")
    for name in names:
        job, cells = Job(Workload(name, sequences=3, mean_length=2, skew=0, width=2)), []
        for both in (False, True):
            work = job.prepare(both)
            work()
            cells.append(f"{min(timeit.repeat(work, number=20, repeat=30)) / 20 * 1e6:.0f}")
        print_row(name, *cells)
    print("\nunpack is timed with pack, sequence_pad with sequence_unpad, and dynamic_rnn takes two steps.")


def growth_table(title: str, names: list[str], trace_all: bool) -> list[str]:
    """Returns what was not linear."""
    (sequences, length, skew), grows = GROWTHS[title]
    smaller = (sequences // 10, length) if grows == "sequences" else (sequences, length // 10)
    print_heading(title, "Forward, ms", "Memory", "Both, ms", "Memory")
    faults = []
    for name in names:
        if name == "sequence_attention" and grows == "length":
            continue  # its time is quadratic in a sequence's length. benchmarks/attention.py has its memory
        jobs = [Job(Workload(name, *size, skew, WIDTH)) for size in (smaller, (sequences, length))]
        cells = []
        for both in (False, True):
            traced = (
                jobs if trace_all or not (OPERATORS[name].steps_in_python and sequences == 1) else jobs[:1]
            )
            memory = [job.memory(both) for job in traced]
            small, large = (job.seconds(both) for job in jobs)
            peak, results = memory[-1]
            cells.append(f"{small * 1e3:,.2f} → {large * 1e3:,.2f} ({large / small:.0f}×)")
            # Next to a result of a few bytes, a ratio would say nothing.
            ratio = f", {peak / results:.2f}" if results > TOO_LITTLE_MEMORY_TO_JUDGE // 10 else ""
            cells.append(f"{peak / 1e6:,.2f} MB{ratio}{'' if traced is jobs else ' (smaller batch)'}")
            most_bytes = max(MOST_MEMORY_GROWTH * memory[0][0], TOO_LITTLE_MEMORY_TO_JUDGE)
            if large > MOST_TIME_GROWTH * small or peak > most_bytes:
                faults.append(f"{name}, {'both' if both else 'forward'}: {title}")
        print_row(name, *cells)
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help=", ".join(OPERATORS))
    parser.add_argument(
        "--trace-all", action="store_true", help="also dynamic_rnn's memory at 100,000 steps: 2 more minutes"
    )
    options = parser.parse_args()
    names = options.operators or list(OPERATORS)
    if unknown := [name for name in names if name not in OPERATORS]:
        parser.error(f"there is no operator {unknown[0]!r}. These are: {', '.join(OPERATORS)}.")
    toy_table(names)
    faults = [fault for title in GROWTHS for fault in growth_table(title, names, options.trace_all)]
    print(f"\nFloat32, {WIDTH} columns. Memory is for the larger batch.")
    print("\n".join(f"Not linear: {fault}" for fault in faults) or "No cost grew faster than its batch.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
