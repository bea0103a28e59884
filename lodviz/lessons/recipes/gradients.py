"""Exercises on the Jacobian and on ADD_TO, and those that ask what faulty code gives."""

from functools import partial

import numpy as np

from lodviz.lessons.recipes.base import Numbers, RandomNumbers, recipe
from lodviz.lessons.scene import Scene
from lodviz.mistakes.overwriting import replay


@recipe("A row of the Jacobian")
def a_jacobian_row(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(random.whole(2, 3), 2, 1))
    row = int(scene.x.lod.offsets[random.whole(1, 2)]) - 1
    mistakes = {
        "no_boundaries": scene.using(operator="leaky").tensor("jacobian"),
        "column": scene.tensor("jacobian").T,
    }
    return Numbers(scene, mistakes, rows=[row], words={"row": row, "rows": scene.x.lod.rows})


@recipe("The buffer")
def the_buffer(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, 2, 3))
    shares = replay(scene.x, scene.tensor("U"), add=False)["buffer"]
    return Numbers(scene, {"overwritten": shares, "from_step_0": np.cumsum(shares[::-1], axis=0)[::-1]})


@recipe("What is left")
def what_is_left(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(random.whole(1, 2), random.whole(1, 3), 3))
    return Numbers(scene, {"correct": scene.tensor("right"), "first_share": scene.tensor("shares")})


def _faulty_code(lengths: tuple[int, int], random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(*lengths))
    return Numbers(scene, {"correct": scene.tensor("right")})


recipe("Padding stops being zero")(partial(_faulty_code, (3, 2)))
recipe("The last column")(partial(_faulty_code, (3, 2)))
recipe("The state carries over")(partial(_faulty_code, (2, 2)))
recipe("Which mean?")(partial(_faulty_code, (1, 3)))
