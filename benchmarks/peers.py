"""The CPU kernels against PyTorch, JAX, SciPy and NumPy, in one run.

    python benchmarks/peers.py [WORKLOAD ...]

Prints a Markdown table. Every peer's results and gradients are first checked against ours. A peer gets
its input already padded, sorted or packed, and only the call is timed. Ours and each peer take turns, since
a shared machine's speed drifts. A ratio is the peer's time over ours, so one below 1 is a loss. PyTorch and
JAX are left out if they are not installed. The dense PyTorch forms are those of kernels/timing/pytorch.py.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import kernels as K
from kernels.timing import BUCKET, Workload
from kernels.timing.bench import Mismatch, compare
from kernels.timing.clock import Work, host_copy_rate, on_host, sample
from kernels.timing.implementations import (
    Direction,
    Implementation,
    Inputs,
    Results,
    by_name,
    make_inputs,
    ours,
)
from kernels.timing.machine import describe

# Workload(op, sequences, mean length, skew, width, taps). A recurrent layer's hidden size is its width.
WORKLOADS = {
    "conv-speech": Workload("row_conv", 16, 250, 0.6, 2560, 20),
    "conv-text": Workload("row_conv", 2048, 20, 0.6, 128, 3),
    "sequence-conv": Workload("sequence_conv", 512, 20, 0.6, 128, 3),
    "gru-text": Workload("gru", 128, 30, 0.7, 256),
    "lstm-text": Workload("lstm", 128, 30, 0.7, 256),
    "gru-small": Workload("gru", 256, 16, 0.25, 64),
    "lstm-small": Workload("lstm", 256, 16, 0.25, 64),
    "pool-text": Workload("sequence_pool", 8192, 20, 0.6, 128),
    "pool-small": Workload("sequence_pool", 256, 20, 0.6, 128),
    "softmax-scores": Workload("sequence_softmax", 8192, 20, 0.6, 1),
    "mul-csr": Workload("mul_csr", 20_000, 35, 0.6, 64),
    "mul-vector": Workload("mul_csr", 20_000, 35, 0.6, 1),
    "attn-text": Workload("sequence_attention", 256, 47, 0.7, 512),
    "attn-docs": Workload("sequence_attention", 12, 515, 0.7, 512),
}
VOCABULARY = 50_000  # the columns of mul-csr's matrix
ATTENTION_BUCKET = 16  # the sequences that PyTorch's attention pads together
RAGGED_FORMS = {"row_conv": "with gaps", "sequence_conv": "with gaps", "sequence_pool": "embedding_bag"}
SECONDS = 0.3  # for each timing, after half as long of warm-up
TURNS = 5
FAR_BEHIND = 5  # a peer that stays this many times slower than an earlier one gets no further turns
HAS = {name: find_spec(name) is not None for name in ("torch", "jax")}

Entry = tuple[str, Implementation, tuple[Direction, ...]]
FORWARD: tuple[Direction, ...] = ("forward",)
BOTH: tuple[Direction, ...] = ("forward", "both")


def read(results: Results) -> dict[str, np.ndarray]:
    """For an implementation that works on the ragged rows as they are."""
    return by_name(results, np.asarray)


def forward_only(name: str, call: Callable[[], Any]) -> Entry:
    return name, Implementation(lambda direction: Results([call()]), read), FORWARD


def in_jax(inputs: Inputs) -> Implementation:
    """On the ragged rows, compiled by XLA: masks for the convolution, segment reductions for the others."""
    import jax
    import jax.numpy as jnp

    lod = inputs.lod
    segments = {"num_segments": lod.sequences, "indices_are_sorted": True}

    def row_conv(ids: Any, x: Any, filter: Any) -> Any:
        rows, extra = len(x), len(filter) - 1
        later_ids, later = jnp.pad(ids, (0, extra), constant_values=-1), jnp.pad(x, ((0, extra), (0, 0)))
        inside = [(later_ids[tap : tap + rows] == ids)[:, None] for tap in range(len(filter))]
        return sum(
            jnp.where(mask, filter[tap] * later[tap : tap + rows], 0) for tap, mask in enumerate(inside)
        )

    def pool(ids: Any, x: Any) -> Any:
        return jax.ops.segment_sum(x, ids, **segments)

    def softmax(ids: Any, x: Any) -> Any:
        powers = jnp.exp(x - jax.ops.segment_max(jax.lax.stop_gradient(x), ids, **segments)[ids])
        return powers / pool(ids, powers)[ids]

    forms: dict[str, Any] = {"row_conv": row_conv, "sequence_pool": pool, "sequence_softmax": softmax}

    def compute(direction: Direction, grad_out: Any, ids: Any, *args: Any) -> Results:
        out, pullback = jax.vjp(partial(forms[inputs.workload.op], ids), *args)
        return Results([out], pullback(grad_out) if direction == "both" else ())

    compiled = jax.jit(compute, static_argnums=0)
    given = [
        jnp.asarray(a) for a in (inputs.grad_out, lod.row_ids.astype(np.int32), inputs.x, *inputs.weights)
    ]
    return Implementation(lambda direction: jax.block_until_ready(compiled(direction, *given)), read)


def ragged_entries(workload: Workload) -> Iterator[Entry]:
    """Ours, then each peer. They are made one at a time, since a padded batch is large."""
    inputs, op = make_inputs(workload), workload.op
    yield "ours", ours(inputs, "cpu", "ragged"), BOTH
    if op == "sequence_pool":
        yield forward_only("NumPy reduceat", partial(np.add.reduceat, inputs.x, inputs.lod.offsets[:-1]))
    if HAS["torch"]:
        from kernels.timing import pytorch

        bucket = ATTENTION_BUCKET if op == "sequence_attention" else BUCKET
        for layout in pytorch.layouts(op):
            for implementation in pytorch.implementations(inputs, "cpu", layout, bucket):
                name = RAGGED_FORMS.get(op, "packed") if layout == "ragged" else layout
                yield f"PyTorch {name}", implementation, BOTH
                if workload.width > 1024:
                    break  # the later forms are channels-first, and take many seconds on rows this wide
    if HAS["jax"] and op in ("row_conv", "sequence_pool", "sequence_softmax"):
        yield "JAX", in_jax(inputs), BOTH


def sparse_entries(workload: Workload) -> Iterator[Entry]:
    rng, starts = np.random.default_rng(0), np.r_[0, workload.lengths.cumsum()].astype(np.int32)
    words = rng.integers(VOCABULARY, size=workload.rows, dtype=np.int32)
    counts = rng.standard_normal(workload.rows, np.float32)
    bags = scipy.sparse.csr_array((counts, words, starts), (workload.sequences, VOCABULARY))
    bags.sum_duplicates()
    table = rng.standard_normal((VOCABULARY, workload.width), np.float32)
    yield forward_only("ours", lambda: K.mul(bags, table))
    yield forward_only("SciPy", lambda: bags @ table)
    if HAS["torch"]:
        import torch

        with warnings.catch_warnings(action="ignore"):  # that its CSR is in beta
            matrix = torch.sparse_csr_tensor(bags.indptr, bags.indices, bags.data, bags.shape)
        yield forward_only("PyTorch CSR", partial(torch.matmul, matrix, torch.from_numpy(table)))


class Comparison(NamedTuple):
    """Ours against one peer: the median seconds of each, turn by turn."""

    peer: str
    own: np.ndarray
    theirs: np.ndarray

    @property
    def ratio(self) -> float:
        return float(np.median(self.theirs / self.own))


def take_turns(peer: str, own: Work, theirs: Work, best_ratio: float) -> Comparison:
    turns = []
    for _ in range(TURNS):
        turns.append([sample(partial(on_host, work), SECONDS).median for work in (own, theirs)])
        comparison = Comparison(peer, *np.transpose(turns))
        if comparison.ratio > FAR_BEHIND * best_ratio:
            break
    return comparison


def measure(workload: Workload) -> dict[Direction, list[Comparison]]:
    """By direction, with the fastest peer first."""
    entries = sparse_entries(workload) if workload.op == "mul_csr" else ragged_entries(workload)
    _, own, all_directions = next(entries)
    expected = own.read(own.run(all_directions[-1]))
    comparisons: dict[Direction, list[Comparison]] = {}
    for name, implementation, directions in entries:
        for direction in directions:
            work = partial(implementation.run, direction)
            try:
                compare(implementation.read(work()), expected, direction)
            except Mismatch as mismatch:
                sys.exit(f"{workload.op}: {name} disagrees with ours: {mismatch}.")
            found = comparisons.setdefault(direction, [])
            best_ratio = found[0].ratio if found else np.inf
            found.append(take_turns(name, partial(own.run, direction), work, best_ratio))
            found.sort(key=lambda comparison: comparison.ratio)
    return comparisons


def floor(workload: Workload, direction: Direction) -> float:
    """The seconds for the same arithmetic as one matrix product, or else for the same bytes as one copy."""
    rows, width, both = workload.rows, workload.width, direction == "both"
    earlier_rows = int((workload.lengths * (workload.lengths + 1) // 2).sum())
    products = {  # the rows, the inner size and the columns
        "sequence_conv": (rows, workload.taps * width, width),
        "gru": (rows, 2 * width, 3 * width),
        "lstm": (rows, 2 * width, 4 * width),
        "sequence_attention": (2 * earlier_rows // width, width, width),
    }
    if workload.op in products:
        m, k, n = products[workload.op]
        a, b, out = (np.ones(shape, np.float32) for shape in ((m, k), (k, n), (m, n)))
        return (3 if both else 1) * sample(lambda: on_host(lambda: np.matmul(a, b, out=out)), SECONDS).median
    cells = {
        "sequence_pool": (rows + workload.sequences) * width * (2 if both else 1),
        "mul_csr": 2 * rows + (VOCABULARY + workload.sequences) * width,
    }.get(workload.op, rows * width * (5 if both else 2))  # x and out, then x, grad_out and grad_x
    return 4 * cells / host_copy_rate(SECONDS, 2 * cells)


def table_row(name: str, direction: Direction, comparisons: list[Comparison]) -> str:
    workload, best = WORKLOADS[name], comparisons[0]
    ratios = best.theirs / best.own
    others: dict[str, float] = {}
    for comparison in comparisons:
        others.setdefault(comparison.peer, comparison.ratio)  # of two forms under one name, the faster counts
    cells = (
        name,
        f"{workload.rows:,} × {workload.width:,} in {workload.sequences:,}",
        direction,
        f"{floor(workload, direction) * 1e3:,.2f}",
        f"{np.median(best.own) * 1e3:,.2f}",
        f"{best.peer} {np.median(best.theirs) * 1e3:,.2f}",
        f"{best.ratio:.2f}×{' (a loss)' * (best.ratio < 1)}",
        f"{ratios.min():.1f} to {ratios.max():.1f}",
        ", ".join(f"{peer} {ratio:.1f}×" for peer, ratio in others.items() if peer != best.peer),
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    names = parser.parse_args().workloads or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]!r}. These are: {', '.join(WORKLOADS)}.")
    if not HAS["torch"]:
        print("PyTorch is not installed, so most workloads have no peer and are left out.", file=sys.stderr)
    print("| Workload | Size | Pass | Floor, ms | Ours, ms | Fastest peer, ms | Ratio | Range | Others |")
    print("| --- | --- | --- | ---: | ---: | --- | ---: | --- | --- |")
    for name in names:
        for direction, comparisons in measure(WORKLOADS[name]).items():
            print(table_row(name, direction, comparisons), flush=True)
    machine = describe(None, None, HAS["torch"], SECONDS)
    versions = machine.versions | ({"jax": __import__("jax").__version__} if HAS["jax"] else {})
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    print(f'\nFloat32; "both" is forward and backward. {machine.cpu}, {machine.threads} threads; {listed}.')


if __name__ == "__main__":
    main()
