"""Lesson: context windows, and the sparse product."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel
from lodviz.lessons.questions import Question, named, predict
from lodviz.lessons.random_numbers import RandomNumbers
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.mistakes.computations import as_one_sequence

WINDOWS, SPARSE = "Context_projection", "Sparse_multiply"
WORDS = ("cat", "dog", "sat", "ran")


def a_window(random: RandomNumbers) -> Question:
    scene = Scene(WINDOWS, random.batch(2, 2, 2))
    x, row, padding = scene.x, random.whole(1, 4), scene.figure().tensors["padding"]
    return predict(
        f"Predict row {row} of `windows`, from left to right: the rows $t-1$, $t$ and $t+1$.",
        scene,
        given=["x", "padding"],
        asked="windows",
        rows=[row],
        slips={
            named("window_crosses", "One of those rows is another sequence's."): (
                K.context_projection(as_one_sequence(x), 3, -1, padding)
            ),
            "Outside its sequence this window sees a padding row, not zero.": K.context_projection(x, 3, -1),
            "That is the padding row for the other end.": K.context_projection(x, 3, -1, padding[::-1]),
        },
        why="Where the window leaves its sequence, the padding row for that end stands in.",
    )


def _texts(random: RandomNumbers) -> str:
    """Three short texts. The second says one of its two words twice."""
    words = [WORDS[id] for id in random.shuffled(range(4))]
    first, again = words[: random.whole(1, 3)], words[random.whole(0, 2)]
    return "\n".join(map(" ".join, [first, [again, words[3], again], words[random.whole(1, 3) :]]))


def a_row_pointer(random: RandomNumbers) -> Question:
    scene = Scene(SPARSE, texts=_texts(random))
    panel = scene.figure().panels[0]
    counts, dense = panel.tensor, panel.tensor.toarray()
    return Question(
        "CSR stores only the counts that are not zero, row after row. What are its offsets, `indptr`?",
        scene,
        Figure([[Panel("counts", dense, role="weight", col_labels=panel.col_labels)]]),
        counts.indptr,
        {
            named("lengths_as_offsets", "Take the running total, from 0."): np.diff(counts.indptr),
            "You counted words. A word said twice is one stored number, a 2.": [
                0,
                *dense.sum(axis=1).cumsum(),
            ],
            "You counted the zeros, which are not stored.": np.arange(0, dense.size + 1, dense.shape[1]),
            "Those are the starts. One more offset says where the last row ends.": counts.indptr[:-1],
        },
        "Each row's stored numbers are a sequence, and `indptr` is their LoD.",
    )


def an_embedding(random: RandomNumbers) -> Question:
    scene = Scene(SPARSE, texts=_texts(random))
    tensors = scene.figure().tensors
    counts, table = tensors["counts"], tensors["table"]
    return predict(
        r"Predict row 1 of $\text{out} = \text{counts} \times \text{table}$, both columns.",
        scene,
        given=["counts", "table"],
        asked="out",
        rows=[1],
        slips={
            "You took each word once. Multiply its row of the table by its count.": K.mul(
                counts.sign(), table
            )
        },
        why="Look up each stored word's row, weigh it by its count, and sum: a pooling.",
    )


LESSON = Lesson(
    "Windows and sparse products",
    "Turn a convolution into one matrix product, and find a LoD inside a sparse matrix.",
    [
        Look(
            "Neighbours, side by side",
            "**Context projection** only copies. Row $t$ of `windows` is the rows $t-1$, $t$ and $t+1$ of "
            "`x`. Before or after its sequence it takes a **padding row**: a weight that the model learns.",
            Scene(WINDOWS, point=("windows", (2, 0))),
        ),
        Exercise("A window", a_window),
        Look(
            "A convolution is one product",
            "The boundaries are now built into the windows, so "
            r"$\text{out} = \text{windows} \times \text{filter}$ "
            "needs no offsets, and any fast matrix product can do it.",
            Scene(WINDOWS, point=("out", (3, 0)), op="conv", padding="zeros", filter="100\n10\n1"),
        ),
        Look(
            "A sparse matrix is ragged too",
            "Each row of `counts` says how often one text uses each word. The CSR format stores only what is "
            "not zero, end to end, and `indptr` says where each row starts. Those are offsets.",
            Scene(SPARSE, point=("stored", (2, 0))),
        ),
        Exercise("A row pointer", a_row_pointer),
        Exercise("An embedding", an_embedding),
        Look(
            "Keep what was there",
            "`mul` can keep some of the old result, `c`. With `scale_t` at 1 it adds to it, and at 0 it "
            "overwrites it. Drag both scales. The next lesson shows why a kernel needs both ways.",
            Scene(SPARSE, point=("out", (1, 0)), scale_t=1.0),
        ),
    ],
)
