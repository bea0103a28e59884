"""Lesson: attention over a packed batch, the ways to pack it wrongly, and what packing saves."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel
from lodviz.lessons.questions import Question, named, predict
from lodviz.lessons.random_numbers import RandomNumbers, rows_of
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.mistakes import packings

PAGE = "Attention"
MEAN = "With a scale of 0 all scores are equal, so a query gives the plain mean of the rows that it sees."


def _means(x: K.LoDTensor, causal: bool) -> K.LoDTensor:
    return K.sequence_attention(x, x, x, causal, scale=0)


def within_a_block(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, str(random.sequences([2, 2, 1])), beside="nothing", scale=0.0)
    x = scene.x
    return predict(
        f"{MEAN} Attention is causal, and has the offsets. Predict B's two rows of `out`.",
        scene,
        given=["x"],
        asked="out",
        rows=rows_of(x, 1),
        slips={
            named("causal_only", "B's queries must not see the rows of A."): (
                _means(packings.causal_only(x).tokens, causal=True)
            ),
            "That lets B's first row see its second. A causal query sees no later row.": _means(x, False),
        },
        why="B's first row sees only itself, wherever in the pack it lies.",
    )


def be_the_leak(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, str(random.sequences([random.whole(1, 2), 2, 1])), scale=0.0)
    x = scene.x
    return predict(
        f"{MEAN} This **faulty** code has a causal mask, but no offsets. Predict what it gives for B.",
        scene,
        given=["x"],
        asked="wrong_out",
        rows=rows_of(x, 1),
        slips={
            "That is what correct code gives. Without offsets, nothing hides A from B.": _means(x, True),
            "That sees the whole pack. The causal mask still hides later rows.": (
                _means(packings.causal_only(x).tokens, causal=False)
            ),
        },
        why="B's result now depends on A, which it only happened to be packed with.",
    )


def position_ids(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, random.batch(random.whole(1, 2), 2, 3), beside="nothing")
    x = scene.x
    return Question(
        "These sequences are packed end to end. Each must get the same result as it would alone. What are "
        f"the position ids of the {x.lod.rows} rows, counting from 0?",
        scene,
        Figure([[Panel("x", x)]]),
        packings.with_offsets(x).positions,
        {
            named("causal_only", "Those run on through the pack."): packings.causal_only(x).positions,
            named("left_padding", "Those count padding that is not there."): (
                packings.left_padding(x).positions
            ),
            "Those are the offsets. A position id belongs to one row.": x.lod.offsets,
        },
        "They restart at every offset. They stand above the columns of the matrices.",
    )


def count_the_waste(random: RandomNumbers) -> Question:
    capacity = 4
    scene = Scene("Packing", random.batch(3, *(random.whole(1, 2) for _ in range(3))), capacity=str(capacity))
    x = scene.x
    packs = len(K.pack_documents(x, capacity)[0])
    return Question(
        f"Longest first, put each sequence whole into the fullest pack of {capacity} slots that has room, or "
        "else into a new one. Predict the number of packs, then the slots left empty in all.",
        scene,
        Figure([[Panel("x", x, layout="steps")]]),
        np.array([packs, packs * capacity - x.lod.rows]),
        {
            "That is one pack a sequence. Short sequences share.": [len(x), len(x) * capacity - x.lod.rows],
            "Those are all the slots. Take away the filled ones.": [packs, packs * capacity],
        },
        "The short sequences come last, so they fill the gaps that the long ones leave.",
    )


LESSON = Lesson(
    "Attention in a packed batch",
    "Offsets as a block mask, four ways to pack wrongly, and what packing saves.",
    [
        Look(
            "One block for each sequence",
            "Each row is a **query**. It scores the **keys** that it may see, a softmax makes the scores "
            "into weights, and `out` is the weighted mean of the values. The offsets leave one block "
            "for each sequence.",
            Scene(PAGE, point=("out", (4, 0)), beside="nothing", causal=False),
        ),
        Look(
            "A causal mask halves each block",
            "A language model must not read ahead, so a query sees no later key. Point at an empty cell to "
            "learn what hides it, then switch **Window** on.",
            Scene(PAGE, point=("weights", (3, 2)), beside="nothing"),
        ),
        Exercise("Within a block", within_a_block),
        Look(
            "A causal mask is not enough",
            "On the right, the same rows go in with a causal mask and no offsets. The blocks become one "
            "triangle: B reads A, and C reads both. Nothing fails, and the loss still falls.",
            Scene(PAGE, point=("wrong_out", (2, 0))),
        ),
        Exercise("The leak", be_the_leak),
        Look(
            "Position ids are no mask",
            "Here the position ids above the columns restart, as they should, and the triangle is still "
            "there. A separator token does not remove it either: choose that mistake from the list.",
            Scene(PAGE, point=("wrong_out", (2, 0)), beside="positions_restarted"),
        ),
        Look(
            "A mask is no position id",
            "Left padding has the right blocks. But its position ids count the padding, so A starts at 1, "
            "and its weights move. A batch needs both: a mask, and positions that start at 0.",
            Scene(PAGE, point=("wrong_weights", (1, 0)), beside="left_padding"),
        ),
        Exercise("The position ids", position_ids),
        Look(
            "Why pack at all",
            "Hatched slots are computed and thrown away. Packing wastes the fewest here. The model is then "
            "given a pack's offsets as `cu_seqlens`, its position ids, and labels masked at each boundary.",
            Scene("Packing", "[[1, 2], [3, 4, 5, 6, 7], [8], [9, 10, 11], [12, 13, 14, 15]]"),
        ),
        Exercise("Count the waste", count_the_waste),
    ],
)
