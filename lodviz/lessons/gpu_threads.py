"""Lesson: blocks and threads."""

from lodviz import kernels as K
from lodviz.figure import Figure, Panel
from lodviz.inputs.sources import Source, example
from lodviz.lessons.questions import Question
from lodviz.lessons.random_numbers import RandomNumbers
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.views.gpu_threads.counts import Call, count_layouts
from lodviz.views.gpu_threads.launch import Side

PAGE = "GPU_threads"


def _batch(random: RandomNumbers, width: int, **settings: object) -> Scene:
    lengths = random.shuffled([1, random.whole(2, 3), random.whole(4, 5)])
    rows = [[[random.whole(1, 9) for _ in range(width)] for _ in range(length)] for length in lengths]
    return Scene(PAGE, Source.of("lists", lists=str(rows), innermost="rows"), None, **settings)


def count_the_idle(random: RandomNumbers) -> Question:
    scene = _batch(random, random.whole(2, 3))
    (rows, width), lengths = scene.x.shape, scene.x.lod.lengths
    counts = count_layouts(Call("row_conv", width, 2, 1), lengths)
    idle = counts["Ragged"].idle
    return Question(
        f"Row convolution runs on this batch, with one thread for each number, in blocks of {K.BLOCK} "
        "threads. How many threads are idle?",
        scene,
        Figure([[Panel("x", scene.x, layout="nested")]]),
        idle,
        {
            "Those threads work. The rest of the block is idle.": counts["Ragged"].threads - idle,
            "That is one thread a row. There is one for each column too.": K.BLOCK - rows,
            "You counted padding, and a ragged batch has none.": counts["Padded"].idle,
            "That is a block for each sequence. Here sequences share a block.": counts["Looped"].idle,
        },
        f"{rows} rows of {width} numbers keep {rows * width} threads busy, and a block is never cut short.",
    )


def count_the_wasted(random: RandomNumbers) -> Question:
    scene = _batch(random, 2)
    _, kinds = Side(scene.x, Call("row_conv", 2, 2, 1), 0, padded=True).census()
    wasted = kinds["wasted"]
    return Question(
        "Pad this batch to its longest sequence, and run row convolution, with one thread for each number. "
        "How many threads are wasted on padding?",
        scene,
        Figure([[Panel("x", scene.x, layout="nested")]]),
        wasted,
        {
            "Those are the rows of padding. Each has a thread for every column.": wasted // 2,
            "That is every thread with work. Take away those on real rows.": wasted + kinds["working"],
            "Those are idle: they do nothing. A wasted thread works, on padding.": kinds["idle"],
        },
        "A wasted thread reads and writes memory like any other, and its result is thrown away.",
    )


def count_the_loop(random: RandomNumbers) -> Question:
    scene = Scene(PAGE, random.batch(*[1, 2, 1, 3, 2][: random.whole(2, 5)]), op="sequence_pool")
    counts = count_layouts(Call("sequence_pool", 1, 1, 1), scene.x.lod.lengths)
    looped = counts["Looped"]
    return Question(
        "A Python loop pools these sequences one call at a time, and a call launches whole blocks of "
        f"{K.BLOCK} threads. How many threads does the loop launch in all?",
        scene,
        Figure([[Panel("x", scene.x, layout="nested")]]),
        looped.threads,
        {
            "That is one call in all. Each call starts blocks of its own.": counts["Ragged"].threads,
            "Those threads work. Each launch starts a whole block.": looped.threads - looped.idle,
            "Those are the idle ones. Add those that work.": looped.idle,
        },
        f"{looped.launches} launches of a block each, where offsets need one. See *Looped* in the table.",
    )


LESSON = Lesson(
    "What a GPU does with a batch",
    "Blocks and threads, and which of them padding wastes.",
    [
        Look(
            "One thread, one number",
            "Each circle is a **thread**: one run of a small function. They all run at once. This one reads "
            "two rows of `x` and writes one number of `out`. Point at the other coloured threads.",
            Scene(PAGE, point=("ragged", (0, 2))),
        ),
        Look(
            "Threads come in blocks",
            f"A **launch** starts threads in whole **blocks** of {K.BLOCK}. Six numbers need only six, so "
            "the rest are **idle**: they find that they have no row, and stop.",
            Scene(PAGE, point=("ragged", (0, 6))),
        ),
        Exercise("Count the idle threads", count_the_idle),
        Look(
            "Padding wastes threads",
            "On the right, every sequence is padded to the longest. A thread cannot tell padding from data, "
            "so the hatched ones do all the work, for results that nobody wants. They are **wasted**.",
            Scene(PAGE, point=("padded", (0, 7))),
        ),
        Exercise("Count the wasted threads", count_the_wasted),
        Look(
            "A thread can walk",
            "In pooling, a thread adds up a whole column of one sequence. Padding adds no threads here, but "
            "C's thread must now walk as far as B's.",
            Scene(PAGE, point=("padded", (0, 2)), op="sequence_pool"),
        ),
        Exercise("One call a sequence", count_the_loop),
        Look(
            "Steps cannot run at once",
            "A recurrent layer gives each sequence a block, and each hidden unit a thread that walks "
            "through the steps. Raise **Hidden units** and watch the blocks fill.",
            Scene(PAGE, point=("ragged", (0, 0)), op="gru"),
        ),
        Look(
            "A real batch",
            "With 270 recordings, only the last block has idle threads, but padding wastes thousands. The "
            "tables below turn bytes into the least time that a card could take: a bound, not a timing.",
            Scene(PAGE, example("recordings")),
        ),
    ],
)
