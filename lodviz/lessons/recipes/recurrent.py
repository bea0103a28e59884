"""Exercises on unrolling a recurrent network."""

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Panel, sequence_label
from lodviz.lessons.recipes.base import Numbers, RandomNumbers, about, of_length, recipe
from lodviz.lessons.scene import Scene
from lodviz.mistakes.computations import as_one_sequence, boot_unsorted, unroll, with_padding


@recipe("The batch sizes")
def batch_sizes(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(random.whole(1, 2), random.whole(1, 3), random.whole(3, 4)))
    x, lengths = scene.x, scene.x.lod.lengths.tolist()
    rising, falling = sorted(lengths), sorted(lengths, reverse=True)
    mistakes = {
        "padded": with_padding(x).lod.batch_sizes,
        "lengths": lengths,
        "shortest_first": None if rising == lengths else rising,
        "longest_first": None if falling in (lengths, rising) else falling,
    }
    return Numbers(scene, mistakes, answer=x.lod.batch_sizes, picture=Panel("x", x, layout="steps"))


@recipe("The states")
def the_states(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(random.whole(1, 2), 3, 1))
    x = scene.x
    mistakes = {
        "no_boundaries": unroll(as_one_sequence(x))[0],
        "sum_doubled": unroll(2 * x)[0],
        "input_doubled": K.sequence_conv(x, np.array([[2.0], [1.0]]), 2, -1),
    }
    return Numbers(scene, mistakes, **about(x, 1))


@recipe("A final state")
def a_final_state(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, 2, 3))
    x, boot, seq = scene.x, scene.tensor("h0"), of_length(scene.x, 2)
    mistakes = {
        "boot_not_sorted": unroll(x, boot_unsorted(x, boot))[1],
        "padded": unroll(with_padding(x), boot)[1],
        "from_zero": unroll(x)[1],
    }
    return Numbers(scene, mistakes, rows=[seq], words={"seq": sequence_label(seq)})


@recipe("In reverse")
def in_reverse(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, 2, 3))
    x = scene.x
    mistakes = {"forward": unroll(x)[0], "not_put_back": unroll(K.sequence_reverse(x))[0]}
    return Numbers(scene, mistakes, **about(x, of_length(x, 3)))


@recipe("A gradient through time")
def through_time(random: RandomNumbers, scene: Scene) -> Numbers:
    w, seq = random.whole(3, 6), random.whole(0, 1)
    scene = scene.using(random.sequences(3 - seq, 2 + seq), w=float(w))

    def gradient(of: int, reverse: bool = False) -> K.LoDTensor:
        """For the sum of the outputs (0), or of the final states (1)."""
        result, pullback = K.vjp(lambda x: unroll(x, reverse=reverse, w=w)[of], scene.x)
        return pullback(np.ones(result.shape))[0]

    mistakes = {"last_only": gradient(1), "own_only": np.ones(scene.x.shape), "reversed": gradient(0, True)}
    return Numbers(scene, mistakes, **about(scene.x, seq, w=w))
