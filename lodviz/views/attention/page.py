"""The Attention page's settings and words."""

from dataclasses import replace

from lodviz.figure.style.text import count
from lodviz.mistakes import MISTAKES, packings
from lodviz.views import Choice, Page, Prose, Real, Run, Scenario, Switch, View, Whole
from lodviz.views.attention.model import HEAD_WIDTH, one_head, pack_for, right_and_wrong
from lodviz.views.attention.picture import PackPanels, draw
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.reshaping import one_level, part_of
from lodviz.views.common.upstream import UPSTREAM, upstream

KEY = "Queries run down and keys across, under their position ids."
FORWARD = Prose(
    "**Forward.** Each row is a query, and takes a weighted mean of the values that it may see. The offsets, "
    "which FlashAttention calls `cu_seqlens`, leave one block for each sequence, and the kernel never "
    r"computes a score outside the blocks. Here the values are `x`, and $q = k = x + \sin(\text{position})$."
)
BACKWARD = Prose(
    "**Backward.** `grad_out` flows back along the weights, so it reaches whatever a query could see. `x` "
    "served as query, key and value, so `grad_x` is the sum of three gradients. Choose *One row only* to see "
    "which rows one output trains."
)


def _verdict(scenario: Scenario, wrong: PackPanels) -> str:
    result = "grad_x" if scenario["show"] == "backward" else "out"
    weights, cells = (int(wrong.marks(name).sum()) for name in ("weights", result))
    title = MISTAKES[scenario["beside"]].title
    if not weights and not cells:
        return f"**{title}:** nothing changes with these sequences and settings."
    return f"**{title}:** {count(weights, 'weight')} and {count(cells, 'cell')} of `{result}` change."


def view(scenario: Scenario) -> Viewer:
    backward = scenario["show"] == "backward"
    settings = {
        "causal": scenario["causal"],
        "window": scenario["window"] if scenario["windowed"] else None,
        "scale": scenario["scale"],
    }

    def at(seq: int | None) -> View:
        excerpt, pack = pack_for(scenario, seq), packings.WRONG.get(scenario["beside"])
        batch = part_of(scenario.batch, excerpt)
        x = one_level(batch.tensor)
        arguments = {"x": x, "pack": pack, "grad_out": None, "wrong_grad_out": None}
        for name, way in (("grad_out", packings.with_offsets), ("wrong_grad_out", pack)):
            if backward and way:
                out = one_head(packing := way(x), None, **settings)["out"]
                arguments[name] = upstream(scenario, x.with_data(out.data[packing.real]))
        run = Run(right_and_wrong, arguments | settings)
        figure, wrong = draw(batch, excerpt, run, seq)
        heading = " ".join([_verdict(scenario, wrong) if wrong else "", KEY])
        mistake = MISTAKES.get(scenario["beside"])
        return View(
            Prose(heading),
            figure,
            f"This pack holds {excerpt.note}." if excerpt.note else None,
            mistake and [Prose(f"**The cause.** {mistake.cause}"), Prose(f"**The fix.** {mistake.fix}")],
            BACKWARD if backward else FORWARD,
            run=run,
        )

    return at


PAGE = Page(
    "Attention",
    intro="Each row attends to its own sequence, and to no other in the pack.",
    formula=r"\text{out}_i = \sum_j \operatorname{softmax}_j(\text{scale} \cdot q_i \cdot k_j)\, v_j",
    settings=[
        Choice(
            "beside",
            "Wrong packing",
            "causal_only",
            {
                "causal_only": "Causal mask only",
                "positions_restarted": "Position ids only",
                "separator_token": "Separator token",
                "left_padding": "Left padding",
                "nothing": "None",
            },
        ),
        Choice("show", "Pass", "forward", {"forward": "Forward", "backward": "Backward"}, menu=True),
        replace(UPSTREAM[0], when=("show", "backward")),
        *UPSTREAM[1:],
        Switch("causal", "Causal", True, help="A query sees no key that comes after it."),
        Switch("windowed", "Window", False, help="A query sees only the keys near it."),
        Whole("window", "Rows each side", 1, 0, 10**6, when=("windowed", True)),
        Real("scale", "Scale", packings.SCALE, 0, 10, step=0.05, help="At 0, attention is a plain mean."),
        Whole(
            "head", "Head", 0, 0, 10**6, help=f"Each has {HEAD_WIDTH} columns of x. Past the end, the last."
        ),
    ],
    view=by_sequence(view),
    functions=["sequence_attention"],
    wide=True,
    by_sequence=True,
)
