"""Lesson: what a LoD is."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel
from lodviz.inputs.sources import example
from lodviz.lessons.questions import Question, named
from lodviz.lessons.random_numbers import RandomNumbers
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.mistakes.computations import with_padding


def write_the_offsets(random: RandomNumbers) -> Question:
    scene = Scene("Start", random.batch(random.whole(1, 2), random.whole(2, 3), random.whole(3, 4)))
    offsets, lengths = scene.x.lod.offsets, scene.x.lod.lengths
    running = "An offset is a running total: all the rows that come before it."
    return Question(
        "These three sequences are to be laid end to end, with no padding. What are their offsets?",
        scene,
        Figure([[Panel("x", scene.x, layout="padded")]]),
        offsets,
        {
            named("lengths_as_offsets", running): lengths,
            named("lengths_as_offsets", f"The 0 is right. {running}"): [0, *lengths],
            "Those are the starts. One more offset says where the last sequence ends.": offsets[:-1],
            "Those are the ends. The list begins where the first sequence does.": offsets[1:],
            "An end is the first row *after* a sequence, not its last row.": [0, *(offsets[1:] - 1)],
            "You counted the padding, which a LoD tensor does not store.": with_padding(scene.x).lod.offsets,
        },
        "Three sequences need four offsets: 0, then the running total of the lengths.",
    )


def read_a_sequence(random: RandomNumbers) -> Question:
    scene = Scene("Start", str(random.sequences([random.whole(2, 3), random.whole(1, 3), 2])))
    x, offsets = scene.x, scene.x.lod.offsets.tolist()
    start, end = offsets[1:3]
    return Question(
        f"This is all a kernel gets: the rows, and the offsets `{offsets}`. "
        "Which values make up B, the second sequence?",
        scene,
        Figure([[Panel("rows", x.data, role="weight")]]),
        np.asarray(x[1]),
        {
            "One row too many. The row at the end offset is the first of the next sequence.": x.data[
                start : end + 1
            ],
            "Rows are counted from 0, so you are one row early.": x.data[start - 1 : end - 1],
            "You took the second offset for a length. It is where the sequence ends.": x.data[
                start : start + end
            ],
        },
        f"B is `rows[{start}:{end}]`: from its own offset up to the next, which is left out.",
    )


def count_the_padding(random: RandomNumbers) -> Question:
    scene = Scene("Build", random.batch(1, random.whole(1, 2), random.whole(3, 4)))
    x = scene.x
    padded_rows = int(np.prod(K.sequence_pad(x)[0].shape[:2]))
    return Question(
        "Pad every sequence to the length of the longest. How many rows of padding does that add?",
        scene,
        Figure([[Panel("x", x)]]),
        padded_rows - x.lod.rows,
        {
            "That is the whole padded batch. Take away the real rows.": padded_rows,
            "That fills up the shortest sequence only. The other one needs padding too.": np.ptp(
                x.lod.lengths
            ),
        },
        "One long sequence makes every other one pay for its length.",
    )


LESSON = Lesson(
    "What a LoD is",
    "Rows laid end to end, and the offsets that cut them into sequences.",
    [
        Look(
            "Sequences differ in length",
            "A, B and C could be three sentences, with a row for each word. An array must be a rectangle, so "
            "the usual way is to **pad** the short ones. The hatched cells cost memory and time, and mean "
            "nothing.",
            Scene("Start"),
        ),
        Look(
            "Keep the real rows, and their offsets",
            "A **LoD tensor** lays the real rows end to end. The circled numbers are its **offsets**: "
            r"$o_0 = 0$ and $o_{i+1} = o_i + \text{length}_i$. So B is `rows[2:5]`.",
            Scene("Start", point=("x", (2, 0))),
        ),
        Exercise("Write the offsets", write_the_offsets),
        Exercise("Read a sequence", read_a_sequence),
        Exercise("Count the padding", count_the_padding),
        Look(
            "A sequence may be empty",
            "Two equal offsets in a row mean a sequence with no rows, like B here. It still counts as a "
            "sequence. Edit the lists, and watch the offsets follow.",
            Scene("Start", example("empty")),
        ),
        Look(
            "Levels of detail",
            "Offsets can nest, which is where the name *LoD* comes from. Level 1 cuts words into sentences. "
            "Level 0 cuts *sentences* into paragraphs, so its offsets count sentences, not rows.",
            Scene("Build", example("text")),
        ),
    ],
)
