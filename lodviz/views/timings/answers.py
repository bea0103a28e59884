"""What a timing record says of a GPU, in words. The record's own text never reaches this Markdown."""

from lodviz.kernels.timing import Record, targets
from lodviz.views import Prose, View
from lodviz.views.timings import charts

NOT_A_GPU = (
    ":orange-badge[Not a GPU] A software adapter ran these WebGPU kernels **on the CPU**, "
    "so their times say nothing of a real GPU."
)
UNTIMED = "This run has no such timing of `{}` there."


def _beats_the_cpu(record: Record, backend: str, op: str, direction: str) -> str:
    cases = record.select("size", op)
    cpu, resident = (charts.curve(cases, each, direction, lambda t: t.median) for each in ("cpu", backend))
    if not (shared := sorted(cpu.keys() & resident.keys())):
        return UNTIMED.format(op)
    carried = charts.curve(cases, backend, direction, charts.with_transfers)

    def verdict(times: charts.Curve) -> str:
        if (rows := charts.crossover(cpu, times)) is None:
            return f"at **no size** up to {shared[-1]:,} rows"
        return (
            "at **every size** timed" if rows <= shared[0] else f"from **about {charts.roughly(rows)} rows**"
        )

    if charts.crossover(cpu, resident) is None:
        lag = resident[shared[-1]] / cpu[shared[-1]]
        return f"It wins {verdict(resident)}, where it takes {lag:,.1f} times as long."
    there_and_back = f", and {verdict(carried)} if it is carried there and back" * bool(carried)
    return f"It wins {verdict(resident)} if the data stays on it{there_and_back}."


def _padding(record: Record, backend: str, op: str, direction: str) -> str:
    for case in record.select("main", op)[:1]:
        ragged, padded, loop = (
            case.timing(backend, each, direction) for each in ("ragged", "padded", "loop")
        )
        if ragged and padded:
            looped = f" One call a sequence takes {loop.median / ragged.median:,.1f} times." if loop else ""
            return (
                f"With {case.padding:.0%} padding it takes **{padded.median / ragged.median:,.1f} times** "
                f"as long as ragged.{looped}"
            )
    return UNTIMED.format(op)


def _bandwidth(record: Record, backend: str, op: str, direction: str) -> str:
    """Each operator on its largest batch, since a small one times the launch and not the memory."""
    shares = {}
    for case in sorted(record.cases, key=lambda case: case.forward_bytes or 0):
        if case.op in (op, "row_conv", "sequence_pool") and (
            share := targets.share_of_copy(record, case, backend)
        ):
            shares[case.op] = share
    if not shares:
        return UNTIMED.format(op)
    reached = ", ".join(f"`{name}` **{share:.1%}**" for name, share in sorted(shares.items()))
    needed = targets.SHARE_OF_COPY if backend == "gpu" else targets.WEBGPU_SHARE_OF_COPY
    rate = record.machine.copy_rates[backend] / 1e9
    return f"Of {rate:,.0f} GB/s, forward: {reached}. The target on a real GPU is {needed:.0%}."


def answers(record: Record, op: str, direction: str) -> View:
    """Three questions side by side, for each GPU backend that the run had."""
    blocks: list[Prose | list[Prose]] = []
    for backend in charts.gpus(record):
        software = backend == "webgpu" and record.machine.software_gpu
        subject = (
            "this adapter" if software else {"gpu": "this GPU (CUDA)", "webgpu": "this GPU (WebGPU)"}[backend]
        )
        questions = {
            f"From what size does {subject} beat this CPU?": _beats_the_cpu,
            "What does padding cost there?": _padding,
            "What share of its copy bandwidth is reached?": _bandwidth,
        }
        blocks += [Prose(NOT_A_GPU)] * software
        blocks.append(
            [Prose(f"**{ask}**  \n{tell(record, backend, op, direction)}") for ask, tell in questions.items()]
        )
    return View(*blocks)
