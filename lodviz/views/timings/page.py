"""Timings: the batch to time. The measured times are drawn below it, by lodviz/ui/timings.py."""

from lodviz import kernels as K
from lodviz.views import Choice, Page, Real, Scenario, Switch, View, Whole
from lodviz.views.common.reshaping import MAX_TAPS
from lodviz.views.timings import runs

_MADE_UP = ("batch", "made_up")
_HAS_TAPS = ("op", "row_conv", "context_projection", "sequence_conv")
_RECURRENT = ("op", "rnn", "gru", "lstm", "dynamic_rnn")
_PASSES = {"forward": "Forward", "both": "Forward and backward"}
_DEFAULT = K.timing.Workload("row_conv")


def workload_of(scenario: Scenario) -> K.timing.Workload:
    sizes = {"taps": scenario["taps"], "hidden": scenario["hidden"] or None}
    if scenario["batch"] == "tensor":
        x = scenario.tensor
        return K.timing.Workload.of_lengths(scenario["op"], x.lod.lengths, width=x.shape[1], **sizes)
    shape = (scenario[name] for name in ("op", "sequences", "mean_length", "skew", "width"))
    return K.timing.Workload(*shape, **sizes)


def view(scenario: Scenario) -> View:
    workload = workload_of(scenario)
    runs.workloads(workload, scenario["every_op"])  # so that a batch too large is refused beside its field
    batch = K.timing.report.batch(K.timing.Trial("main", workload).empty_case())
    empty = scenario.tensor.lod.sequences - workload.sequences if scenario["batch"] == "tensor" else 0
    return View(f"This batch: {batch}." + f" Empty sequences are not timed: {empty:,}." * bool(empty))


PAGE = Page(
    "Timings",
    intro="A ragged batch has fewer rows than a padded one. Measure whether it is also faster.",
    settings=[
        Choice(
            "batch",
            "Batch",
            "made_up",
            {"made_up": "Made up", "tensor": "Yours"},
            help="Yours has the lengths and width of your tensor. Either way the values are random.",
        ),
        Choice("op", "Operator", "row_conv", {op: op for op in K.timing.OPERATORS}),
        Choice("direction", "Pass", "forward", _PASSES, menu=True),
        Real("skew", "Skew (0: equal lengths)", _DEFAULT.skew, 0, 2, slider=True, when=_MADE_UP),
        Whole("sequences", "Sequences", _DEFAULT.sequences, 1, 10_000, when=_MADE_UP),
        Whole("mean_length", "Mean length", _DEFAULT.mean_length, 1, 2_000, when=_MADE_UP),
        Whole("width", "Width", _DEFAULT.width, 1, 512, when=_MADE_UP),
        Whole("taps", "Taps", _DEFAULT.taps, 1, MAX_TAPS, when=_HAS_TAPS),
        Whole("hidden", "Hidden size (0: the width)", 0, 0, 512, when=_RECURRENT),
        Switch("every_op", "Time every operator", False),
        Switch("torch", "Server: time PyTorch too", False, help="If it is installed there."),
        Switch(
            "software_gpu",
            "Server: allow a software GPU",
            False,
            help="With no GPU, time the WebGPU kernels on a driver that imitates one. It runs on the CPU.",
        ),
    ],
    view=view,
    uses_tensor=("batch", "tensor"),
)
