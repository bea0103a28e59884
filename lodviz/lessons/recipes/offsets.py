"""Exercises on offsets, and on the sparse matrix that has them too."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Panel
from lodviz.lessons.recipes.base import Numbers, RandomNumbers, recipe
from lodviz.lessons.scene import Scene
from lodviz.mistakes.computations import with_padding

WORDS = ("cat", "dog", "sat", "ran")


@recipe("Write the offsets")
def write_the_offsets(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(random.whole(1, 2), random.whole(2, 3), random.whole(3, 4)))
    offsets, lengths = scene.x.lod.offsets, scene.x.lod.lengths
    mistakes = {
        "lengths": lengths,
        "zero_and_lengths": [0, *lengths],
        "starts": offsets[:-1],
        "ends": offsets[1:],
        "last_rows": [0, *(offsets[1:] - 1)],
        "padded": with_padding(scene.x).lod.offsets,
    }
    return Numbers(scene, mistakes, answer=offsets, picture=Panel("x", scene.x, layout="padded"))


@recipe("Read a sequence")
def read_a_sequence(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(random.whole(2, 3), random.whole(1, 3), 2))
    rows, offsets = scene.x.data, scene.x.lod.offsets.tolist()
    start, end = offsets[1:3]
    mistakes = {
        "with_end": rows[start : end + 1],
        "from_one": rows[start - 1 : end - 1],
        "end_as_length": rows[start : start + end],
    }
    words = {"offsets": offsets, "start": start, "end": end}
    return Numbers(
        scene, mistakes, words=words, answer=rows[start:end], picture=Panel("rows", rows, role="weight")
    )


@recipe("Count the padding")
def count_the_padding(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, random.whole(1, 2), random.whole(3, 4)))
    x, padded = scene.x, with_padding(scene.x).lod.rows
    mistakes = {"all_rows": padded, "shortest_only": np.ptp(x.lod.lengths)}
    return Numbers(scene, mistakes, answer=padded - x.lod.rows, picture=Panel("x", x))


def _texts(random: RandomNumbers) -> str:
    """Three short texts. The second says one of its two words twice."""
    words = [WORDS[id] for id in random.shuffled(range(4))]
    first, again = words[: random.whole(1, 3)], words[random.whole(0, 2)]
    return "\n".join(map(" ".join, [first, [again, words[3], again], words[random.whole(1, 3) :]]))


@recipe("A row pointer")
def a_row_pointer(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(texts=_texts(random))
    panel = scene.figure_with("counts").panels[0]
    offsets, dense = panel.tensor.indptr, panel.tensor.toarray()
    mistakes = {
        "lengths": np.diff(offsets),
        "words": [0, *dense.sum(axis=1).cumsum()],
        "with_zeros": np.arange(0, dense.size + 1, dense.shape[1]),
        "starts": offsets[:-1],
    }
    picture = Panel("counts", dense, role="weight", col_labels=panel.col_labels)
    return Numbers(scene, mistakes, answer=offsets, picture=picture)


@recipe("An embedding")
def an_embedding(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(texts=_texts(random))
    return Numbers(scene, {"each_once": K.mul(scene.tensor("counts").sign(), scene.tensor("table"))})
