"""What Python's own overhead costs: `dynamic_rnn` beside a loop in PyTorch.

usage: python benchmarks/steps.py

The floor is the same loop in bare NumPy, three times over with the backward pass.
Each library runs in a process of its own, since their thread pools spin against each other.
"""

import multiprocessing
import sys
import timeit
from collections.abc import Callable
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import kernels as K

# Sequences, the mean and the spread of the logarithm of their lengths, and the width.
BATCHES = {"scan-text": (128, 3.2, 0.7, 64), "scan-long": (4, 7.0, 0.3, 16)}


def best(run: Callable[[], Any]) -> float:
    run()
    return min(timeit.repeat(run, "import gc; gc.enable()", number=1, repeat=20))


def unroll(library: str, batch: str, both: bool) -> float:
    """The seconds that h = tanh(x @ w + h @ u) takes along every sequence."""
    count, mean, spread, width = BATCHES[batch]
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(mean, spread, count).astype(int) + 1
    x = K.LoDTensor.from_lengths(rng.standard_normal((lengths.sum(), width), np.float32), [lengths])
    w, u = rng.standard_normal((2, width, width), np.float32) / width
    boot = np.zeros((count, width), np.float32)

    def ours(x: K.LoDTensor, w: Any, u: Any) -> Any:
        return K.dynamic_rnn(lambda x_t, h: (K.tanh(x_t @ w + h @ u),) * 2, x, boot)[0]

    if library == "kernels":
        return best(lambda: K.vjp(ours, x, w, u)[1](x) if both else ours(x, w, u))

    sizes = x.lod.batch_sizes.tolist()
    if library == "numpy":  # the floor: the steps alone, with no packing, checks or tape
        steps = np.split(K.unpack(x).data, np.cumsum(sizes[:-1]))
        return best(lambda: reduce(lambda h, x_t: np.tanh(x_t @ w + h[: len(x_t)] @ u), steps, boot))

    import torch

    rows, W, U = leaves = [torch.from_numpy(a).requires_grad_(both) for a in (K.unpack(x).data, w, u)]

    def theirs() -> Any:
        h, outputs = torch.from_numpy(boot), []
        for x_t in rows.split(sizes):
            outputs.append(h := torch.tanh(x_t @ W + h[: len(x_t)] @ U))
        out = torch.cat(outputs)
        return torch.autograd.grad(out, leaves, out.detach()) if both else out

    return best(theirs)


def main() -> None:
    def apart(*arguments: Any) -> float:
        with multiprocessing.get_context("spawn").Pool(1) as process:
            return process.apply(unroll, arguments)

    for batch in BATCHES:
        for both in False, True:
            ours = apart("kernels", batch, both)
            line = f"{batch}, {'both' if both else 'forward'}: {ours * 1e3:.1f} ms"
            line += f", floor {apart('numpy', batch, False) * (3 if both else 1) * 1e3:.1f} ms"
            if find_spec("torch"):
                theirs = apart("torch", batch, both)
                line += f", PyTorch {theirs * 1e3:.1f} ms, {theirs / ours:.2f}×"
            print(line, flush=True)


if __name__ == "__main__":
    main()
