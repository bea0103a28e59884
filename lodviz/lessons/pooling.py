"""Lesson: pooling and nesting."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import sequence_label
from lodviz.lessons.questions import Question, named, predict
from lodviz.lessons.random_numbers import RandomNumbers, of_length
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.mistakes import computations as wrongly

PAGE = "Pooling_and_nesting"
NESTED = "[[[1, 2], [3]], [[4, 5, 6]]]"


def _nested(random: RandomNumbers) -> str:
    first, second, third = random.sequences(random.shuffled([1, 2, 3]))
    return str([[first, second], [third]] if random.whole(0, 1) else [[first], [second, third]])


def a_mean(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, random.batch(1, 2, 3), mode="mean")
    x, seq = scene.x, of_length(scene.x, 2)
    return predict(
        f"Each sentence is pooled by its mean. Predict the row of sentence {sequence_label(seq)}.",
        scene,
        given=["x"],
        asked="sentences",
        rows=[seq],
        slips={
            named("mean_over_padding", "You divided by the longest length, not by this one's own."): (
                wrongly.mean_over_padding(x)["wrong"]
            ),
            "That is the sum. Now divide by the length.": K.sequence_pool(x, "sum"),
        },
        why="The offsets give each sequence its own length to divide by.",
    )


def an_empty_sequence(random: RandomNumbers) -> Question:
    lengths = random.shuffled([2, 3])
    lengths.insert(random.whole(1, 2), 0)
    scene = Scene(PAGE, str(random.sequences(lengths)), mode="last")
    return predict(
        "Each sentence is pooled by its *last* row, and one of them is empty. Predict all three rows.",
        scene,
        given=["x"],
        asked="sentences",
        rows=range(3),
        slips={
            named("empty_sequence", "The row before its end is a neighbour's. It has none, so it gives 0."): (
                wrongly.empty_sequence(scene.x)["wrong"]
            ),
            "Those are the first rows.": K.sequence_pool(scene.x, "first"),
        },
        why="An empty sequence keeps its place in the result, with zeros.",
    )


def two_levels(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, _nested(random))
    return predict(
        f"The offsets are `{scene.x.lod.tolist()}`. Words are summed into sentences, and sentences into "
        "paragraphs. Predict both paragraphs.",
        scene,
        given=["x"],
        asked="paragraphs",
        rows=range(2),
        slips={
            named("outer_offsets", "Level 0 counts sentences. Look its offsets up in level 1."): (
                wrongly.outer_offsets(scene.x)["wrong"]
            ),
            "Those are the first two sentences. Pool once more.": np.asarray(K.sequence_pool(scene.x, "sum")),
        },
        why="Level 0 picks the sentences, and level 1 picks their rows.",
    )


def gradient_of_max(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, str([random.sequences(random.shuffled([2, 3]))]), mode="max", show="backward")

    def gradient(inner: str, outer: str) -> K.LoDTensor:
        out, pullback = K.vjp(lambda x: K.sequence_pool(K.sequence_pool(x, inner), outer), scene.x)
        return pullback(np.ones(out.shape))[0]

    return predict(
        "One paragraph is pooled by *max*, twice, and its gradient is 1. Predict all five rows of `grad_x`. "
        "Ask of each word: would the result move if this word moved a little?",
        scene,
        given=["x", "grad_out"],
        asked="grad_x",
        rows=range(5),
        slips={
            "That is one pooling. The second keeps only the larger of the two sentences.": gradient(
                "max", "sum"
            ),
            "That is a sum's gradient. A max uses only one row.": gradient("sum", "sum"),
            "The right row, but a gradient is a rate of change, not the value.": gradient("max", "max")
            * scene.x,
        },
        why="Only the largest word reached the result, so only it gets a gradient.",
    )


LESSON = Lesson(
    "Pooling and nesting",
    "Words to sentences to paragraphs, and back down.",
    [
        Look(
            "One row for each sequence",
            r"**Pooling** turns a sequence of any length into one row, here by $\sum_{t \in i} x_t$. That is "
            "how a classifier gets an input of fixed size. Try the other ways under *Pool by*.",
            Scene(PAGE, NESTED, point=("sentences", (2, 0))),
        ),
        Exercise("A mean", a_mean),
        Exercise("An empty sequence", an_empty_sequence),
        Look(
            "Each pooling uses up a level",
            "`x` has two levels. Pooling uses up level 1, and `sentences` keeps level 0 unchanged, since it "
            "counted sentences all along. Pool again, and a plain array is left.",
            Scene(PAGE, NESTED, point=("paragraphs", (0, 0))),
        ),
        Exercise("Two levels", two_levels),
        Exercise("The gradient of a max", gradient_of_max),
        Look(
            "And back down",
            "`sequence_expand` is the way back. It repeats each row as often as a level says, so that every "
            "word can see a summary of its paragraph.",
            Scene(PAGE, NESTED, point=("paragraphs", (0, 0)), op="expand"),
        ),
        Look(
            "Softmax, one sequence at a time",
            "Attention weighs the words of a sentence against each other, and no others. Each sequence's "
            "weights add up to 1, with no mask, because the sum stops at the offsets.",
            Scene(PAGE, point=("weights", (0, 0)), op="softmax"),
        ),
    ],
)
