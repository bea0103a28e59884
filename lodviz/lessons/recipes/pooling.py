"""Exercises on pooling and nesting."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import sequence_label
from lodviz.lessons.recipes.base import Numbers, RandomNumbers, of_length, recipe
from lodviz.lessons.scene import Scene
from lodviz.mistakes.computations import empty_sequence, mean_over_padding, outer_offsets


@recipe("A mean")
def a_mean(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, 2, 3))
    x, seq = scene.x, of_length(scene.x, 2)
    mistakes = {"padded": mean_over_padding(x)["wrong"], "sum": K.sequence_pool(x, "sum")}
    return Numbers(scene, mistakes, rows=[seq], words={"seq": sequence_label(seq)})


@recipe("An empty sequence")
def an_empty_sequence(random: RandomNumbers, scene: Scene) -> Numbers:
    lengths = random.shuffled([2, 3])
    lengths.insert(random.whole(1, 2), 0)
    scene = scene.using(random.sequences(*lengths))
    mistakes = {"row_before": empty_sequence(scene.x)["wrong"], "first": K.sequence_pool(scene.x, "first")}
    return Numbers(scene, mistakes)


@recipe("Two levels")
def two_levels(random: RandomNumbers, scene: Scene) -> Numbers:
    sentences, first = random.batch(1, 2, 3), 1 + random.whole(0, 1)
    scene = scene.using([sentences[:first], sentences[first:]])
    mistakes = {"level_0_as_rows": outer_offsets(scene.x)["wrong"], "once": K.sequence_pool(scene.x, "sum")}
    return Numbers(scene, mistakes, words={"offsets": scene.x.lod.tolist()})


@recipe("The gradient of a max")
def gradient_of_max(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using([random.batch(2, 3)])

    def gradient(inner: str, outer: str) -> K.LoDTensor:
        out, pullback = K.vjp(lambda x: K.sequence_pool(K.sequence_pool(x, inner), outer), scene.x)
        return pullback(np.ones(out.shape))[0]

    value = gradient("max", "max") * scene.x
    return Numbers(scene, {"once": gradient("max", "sum"), "sum": gradient("sum", "sum"), "value": value})
