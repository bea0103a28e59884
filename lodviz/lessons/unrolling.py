"""Lesson: unrolling a recurrent network over a ragged batch."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel, sequence_label
from lodviz.lessons.questions import Question, named
from lodviz.lessons.random_numbers import RandomNumbers, of_length, rows_of
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.mistakes.computations import as_one_sequence, boot_unsorted, unroll, with_padding
from lodviz.views.recurrent.picture import Picture

PAGE = "Recurrent_unrolling"


def predict(
    text: str, scene: Scene, *, asked: str, rows: Iterable[int], slips: Mapping[str, Any], why: str
) -> Question:
    """Ask for some rows of out, h_n or grad_x. Each slip is that whole tensor, computed wrongly.

    The picture is the lanes, without the numbers that the pass in question computes.
    """
    picture, rows = scene.figure(), list(rows)
    assert isinstance(picture, Picture)
    right, wrong = np.asarray(picture.tensors[asked])[rows], {}
    for hint, tensor in slips.items():
        wrong[hint] = np.asarray(tensor)[rows]
    # The lanes show an output as the state that it is.
    states = {cell.vectors["x"].row: ("h", (cell.place, 0)) for cell in picture.network.cells}
    cells = [states[row] if asked == "out" else (asked, (row, 0)) for row in rows]
    unknown = ["grad_x", "grad_h.prev", "grad_h0"] if asked == "grad_x" else ["h", "h_n"]
    # Afterwards, point at a cell that the first mistake gets wrong.
    answered = scene.pointing(*cells[np.argmax(next(iter(wrong.values())) != right)])
    return Question(text, answered, picture.veiled(unknown, cells), right, wrong, why)


def batch_sizes(random: RandomNumbers) -> Question:
    scene = Scene(
        PAGE, random.batch(random.whole(1, 2), random.whole(1, 3), random.whole(3, 4)), boot="zeros"
    )
    x = scene.x
    lengths, advice = x.lod.lengths.tolist(), "Count down each column, not along each line."
    orders = {
        tuple(sorted(lengths)): "Those are the lengths, shortest first.",
        tuple(lengths): "Those are the lengths.",
        tuple(sorted(lengths, reverse=True)): "Those are the lengths, sorted.",
    }
    return Question(
        "Each step runs every sequence that has not yet ended. What is the batch size at each step?",
        scene,
        Figure([[Panel("x", x, layout="steps")]]),
        K.unpack(x).batch_sizes,
        {
            "That is the padded batch. Here a sequence drops out once it has ended.": (
                K.unpack(with_padding(x)).batch_sizes
            ),
            **{f"{hint} {advice}": np.array(order) for order, hint in orders.items()},
        },
        "They add up to the number of rows, so no work is wasted. The longest sequence sets the number of "
        "steps.",
    )


def the_states(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, str(random.sequences([random.whole(1, 2), 3, 1])), boot="zeros")
    x = scene.x
    return predict(
        "The cell is $h_t = 2h_{t-1} + x_t$, and the boot states are 0. Predict B's three outputs.",
        scene,
        asked="out",
        rows=rows_of(x, 1),
        slips={
            named("state_carries", "B starts from its own boot state, not from where A ended."): (
                unroll(as_one_sequence(x))[0]
            ),
            "You doubled after adding. Only the old state is doubled.": unroll(2 * x)[0],
            "You doubled the previous *input*. It is the previous *state* that comes back.": (
                K.sequence_conv(x, np.array([[2.0], [1.0]]), 2, -1)
            ),
        },
        why="Each state carries all the earlier rows of its own sequence, and nothing else.",
    )


def a_final_state(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, random.batch(1, 2, 3))
    x, boot, seq = scene.x, scene.figure().tensors["h0"], of_length(scene.x, 2)
    return predict(
        "The cell is still $h_t = 2h_{t-1} + x_t$, but each sequence has a boot state of its own. "
        f"Predict the final state of {sequence_label(seq)}.",
        scene,
        asked="h_n",
        rows=[seq],
        slips={
            named("boot_not_reordered", "That starts from another sequence's boot state."): (
                unroll(x, boot_unsorted(x, boot))[1]
            ),
            named("last_column", "That takes one more step, through padding."): unroll(with_padding(x), boot)[
                1
            ],
            "You started from 0. Start from `h0`, at the left of its lane.": unroll(x)[1],
        },
        why="A boot state goes through the sort with its sequence, and the final state is unsorted.",
    )


def in_reverse(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, random.batch(1, 2, 3), boot="zeros", reverse=True)
    x, seq = scene.x, of_length(scene.x, 3)
    return predict(
        "In reverse, a sequence starts from its own last row: $h_t = 2h_{t+1} + x_t$. Each output stays with "
        f"its input. Predict the outputs of {sequence_label(seq)}, from left to right.",
        scene,
        asked="out",
        rows=rows_of(x, seq),
        slips={
            "That is the forward direction. Start from the right.": unroll(x)[0],
            "The right numbers, in the order they were made. Put each back beside its input.": (
                unroll(K.sequence_reverse(x))[0]
            ),
        },
        why="No padding comes first, so a short sequence starts from its boot state too.",
    )


def through_time(random: RandomNumbers) -> Question:
    w, seq = random.whole(3, 6), random.whole(0, 1)
    scene = Scene(PAGE, str(random.sequences([2, 3] if seq else [3, 2])), boot="zeros", w=float(w))
    x = scene.x

    def gradient(of: int, reverse: bool = False) -> K.LoDTensor:
        """For the sum of the outputs (0), or of the final states (1)."""
        result, pullback = K.vjp(lambda x: unroll(x, reverse=reverse, w=w)[of], x)
        return pullback(np.ones(result.shape))[0]

    return predict(
        f"Now $h_t = {w}h_{{t-1}} + x_t$, and the loss is the sum of all outputs. Predict `grad_x` "
        f"(framed) for {sequence_label(seq)}, from left to right. Work from the right.",
        scene,
        asked="grad_x",
        rows=rows_of(x, seq),
        slips={
            named(
                "assign_not_add", "A state's gradient is its own output's *plus* the next step's."
            ): gradient(1),
            "That is each row's own output only. A row also reaches every later state.": np.ones(x.shape),
            "The wrong way round. The *first* row reaches the most outputs.": gradient(0, reverse=True),
        },
        why=f"Each step back multiplies by {w}. Over many steps that explodes, or below 1 vanishes.",
    )


LESSON = Lesson(
    "Recurrent unrolling",
    "Sort by length, step through a shrinking batch, and send the gradient back through time.",
    [
        Look(
            "A state walks along a sequence",
            "A recurrent cell makes a new **state** from the old one and the next row, here "
            "$h_t = 2h_{t-1} + x_t$. Each sequence has a lane, and each step a cell. Click a number in "
            "the sum below to follow it back.",
            Scene(PAGE, point=("h", (3, 0)), boot="zeros"),
        ),
        Look(
            "Sort, and the batch only shrinks",
            "Steps must run in turn, but the same step of every sequence can run at once. With the longest "
            "first, those still running are always the top lanes. Press **play** to watch.",
            Scene(PAGE, boot="zeros"),
        ),
        Exercise("The batch sizes", batch_sizes),
        Exercise("The states", the_states),
        Look(
            "Boot states are sorted too",
            "A **boot state** is what a sequence starts from. `h0` has to go through the same sort as the "
            "rows, and the results have to be unsorted afterwards. Forget either, and nothing fails.",
            Scene(PAGE, point=("h0", (1, 0))),
        ),
        Exercise("A final state", a_final_state),
        Exercise("In reverse", in_reverse),
        Look(
            "Back through time",
            "A state is used twice, as an output and by the next step, so its gradient is a sum: "
            r"$\text{grad\_h}_t = \text{grad\_out}_t + w \cdot \text{grad\_h}_{t+1}$. Follow the red "
            "arrows from the right. Each is as wide as its gradient is large.",
            Scene(PAGE, point=("grad_x", (2, 0)), boot="zeros"),
        ),
        Exercise("A gradient through time", through_time),
        Look(
            "Any cell unrolls the same way",
            "A GRU adds gates that choose how much of the old state to keep. The sort and the shrinking "
            "batch are unchanged. Under *Cell*, try an LSTM, or type formulas of your own.",
            Scene(PAGE, point=("z", (0, 0)), cell="gru"),
        ),
    ],
)
