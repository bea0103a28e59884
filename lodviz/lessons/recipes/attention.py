"""Exercises on attention and packing."""

from lodviz import kernels as K
from lodviz.figure import Panel
from lodviz.lessons.recipes.base import Numbers, RandomNumbers, about, recipe
from lodviz.lessons.scene import Scene
from lodviz.mistakes import packings
from lodviz.mistakes.computations import as_one_sequence


def _means(x: K.LoDTensor, causal: bool) -> K.LoDTensor:
    return K.sequence_attention(x, x, x, causal, scale=0)


@recipe("Within a block")
def within_a_block(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(2, 2, 1))
    mistakes = {"no_boundaries": _means(as_one_sequence(scene.x), True), "not_causal": _means(scene.x, False)}
    return Numbers(scene, mistakes, **about(scene.x, 1))


@recipe("The leak")
def the_leak(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(random.whole(1, 2), 2, 1))
    mistakes = {"correct": _means(scene.x, True), "not_causal": _means(as_one_sequence(scene.x), False)}
    return Numbers(scene, mistakes, **about(scene.x, 1))


@recipe("The position ids")
def position_ids(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(random.whole(1, 2), 2, 3))
    x = scene.x
    mistakes = {
        "no_boundaries": range(x.lod.rows),
        "left_padding": packings.left_padding(x).positions,
        "offsets": x.lod.offsets,
    }
    return Numbers(scene, mistakes, words={"rows": x.lod.rows}, answer=x.lod.positions, picture=Panel("x", x))


@recipe("Count the waste")
def count_the_waste(random: RandomNumbers, scene: Scene) -> Numbers:
    slots = 4
    scene = scene.using(random.batch(3, *(random.whole(1, 2) for _ in range(3))), capacity=str(slots))
    x, packs = scene.x, len(K.pack_documents(scene.x, slots)[0])
    mistakes = {"no_sharing": [len(x), len(x) * slots - x.lod.rows], "all_slots": [packs, packs * slots]}
    answer = [packs, packs * slots - x.lod.rows]
    return Numbers(
        scene, mistakes, words={"slots": slots}, answer=answer, picture=Panel("x", x, layout="steps")
    )
