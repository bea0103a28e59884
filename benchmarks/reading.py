"""The memory and time that `lodviz.read` takes for a million rows of JSON Lines.

    python benchmarks/reading.py

Each file is read in a new process. Memory is how far its peak rises above that after a two-line file.
Time is the best of three turns each, beside `pyarrow.json.read_json`, which only parses.
"""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
import psutil
import pyarrow.json

ROWS, LENGTH = 1_000_000, 50


def steps(values: np.ndarray) -> Iterator[Any]:
    for row, step in enumerate(values):
        yield {"id": f"s{row // LENGTH}", **{f"v{col}": value for col, value in enumerate(step.tolist())}}


def sequences(values: np.ndarray) -> Iterator[Any]:
    return ({"x": values[start : start + LENGTH].tolist()} for start in range(0, len(values), LENGTH))


def tokens(values: np.ndarray) -> Iterator[Any]:
    return sequences((abs(values[:, 0]) * 10_000).astype(int))


# What a line holds, the width of a row, and the id column.
LAYOUTS: dict[str, tuple[Callable[[np.ndarray], Iterator[Any]], int, str]] = {
    "a record a step, 1 wide": (steps, 1, "id"),
    "a record a step, 8 wide": (steps, 8, "id"),
    "a sequence a line, 8 wide": (sequences, 8, ""),
    "token ids": (tokens, 1, ""),
}


def measure(path: Path, by: str) -> None:
    import lodviz

    with path.open("rb") as file:
        path.with_stem("short").write_bytes(file.readline() + file.readline())
    lodviz.read(path.with_stem("short"), by or None)  # so that the libraries are loaded
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    x = lodviz.read(path, by or None)
    done.set()
    readers = partial(lodviz.read, path, by or None), partial(pyarrow.json.read_json, path)
    ours, arrow = np.min([[timeit(reader, number=1) for reader in readers] for _ in range(3)], axis=0)
    tensor, stored, peak = x.data.nbytes, path.stat().st_size, max(sizes) - sizes[0]
    figures = {"tensor": tensor, "file": stored, "3 × tensor + file": 3 * tensor + stored, "peak": peak}
    print(*(f"{name} {size / 1e6:.0f} MB," for name, size in figures.items()), end=" ")
    print(f"{ours:.2f} s, pyarrow {arrow:.2f} s, ratio {ours / arrow:.1f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.jsonl"
        for name, (lines, width, by) in LAYOUTS.items():
            values = np.random.default_rng(0).standard_normal((ROWS, width)).round(3)
            with path.open("w") as file:
                file.writelines(json.dumps(line) + "\n" for line in lines(values))
            print(f"{name:26}", end="", flush=True)
            subprocess.run([sys.executable, __file__, path, by], check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else main()
