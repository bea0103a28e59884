"""Exercises on blocks and threads."""

from lodviz.figure import Panel
from lodviz.inputs.sources import Source
from lodviz.lessons.recipes.base import Numbers, RandomNumbers, recipe
from lodviz.lessons.scene import Scene
from lodviz.views.gpu_threads.counts import OpSizes, count_layouts
from lodviz.views.gpu_threads.launch import LaunchWindow


def _batch(random: RandomNumbers, width: int) -> Source:
    lengths = random.shuffled([1, random.whole(2, 3), random.whole(4, 5)])
    rows = [[[random.whole(1, 9) for _ in range(width)] for _ in range(length)] for length in lengths]
    return Source.of("lists", lists=str(rows), innermost="rows")


@recipe("Count the idle threads")
def count_the_idle(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(_batch(random, random.whole(2, 3)))
    x, (rows, width) = scene.x, scene.x.shape
    counts = count_layouts(OpSizes("row_conv", width, 2, 1), x.lod.lengths)
    threads, idle = counts["Ragged"].threads, counts["Ragged"].idle
    mistakes = {
        "working": threads - idle,
        "one_a_row": threads - rows,
        "padded": counts["Padded"].idle,
        "looped": counts["Looped"].idle,
    }
    words = {"rows": rows, "width": width, "working": threads - idle}
    return Numbers(scene, mistakes, words=words, answer=idle, picture=Panel("x", x, layout="nested"))


@recipe("Count the wasted threads")
def count_the_wasted(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(_batch(random, 2))
    _, kinds = LaunchWindow(scene.x, OpSizes("row_conv", 2, 2, 1), 0, padded=True).count_threads()
    wasted = kinds["wasted"]
    mistakes = {"rows": wasted // 2, "with_work": wasted + kinds["working"], "idle": kinds["idle"]}
    return Numbers(scene, mistakes, answer=wasted, picture=Panel("x", scene.x, layout="nested"))


@recipe("One call a sequence")
def count_the_loop(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(*[1, 2, 1, 3, 2][: random.whole(2, 5)]))
    counts = count_layouts(OpSizes("sequence_pool", 1, 1, 1), scene.x.lod.lengths)
    loop, picture = counts["Looped"], Panel("x", scene.x, layout="nested")
    mistakes = {"one_call": counts["Ragged"].threads, "working": loop.threads - loop.idle, "idle": loop.idle}
    return Numbers(scene, mistakes, words={"calls": loop.launches}, answer=loop.threads, picture=picture)
