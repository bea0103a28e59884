"""Exercises on windows: row convolution, its gradients, a reset before it, and context projection."""

from collections.abc import Sequence

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Panel
from lodviz.lessons.recipes.base import Numbers, RandomNumbers, about, recipe
from lodviz.lessons.scene import Scene
from lodviz.mistakes.computations import as_one_sequence, conv, conv_backwards, conv_gradients


def _typed(taps: Sequence[int]) -> str:
    return "\n".join(map(str, taps))


def _forward(scene: Scene, lists: list[list[int]], taps: tuple[int, ...], seq: int) -> Numbers:
    scene = scene.using(lists, filter=_typed(taps))
    x = scene.x
    mistakes = {
        "no_boundaries": conv(as_one_sequence(x), taps),
        "looks_back": conv_backwards(x, taps),
        "taps_reversed": conv(x, taps[::-1]),
        "last_tap_missing": conv(x, taps[:-1]) if len(taps) > 2 else None,
    }
    return Numbers(scene, mistakes, **about(x, seq))


@recipe("Two taps")
def two_taps(random: RandomNumbers, scene: Scene) -> Numbers:
    seq, last, taps = random.whole(0, 1), random.whole(2, 3), (random.whole(1, 5), 10)
    return _forward(scene, random.sequences(2 - seq, 1 + seq, last), taps, seq)


@recipe("Three taps")
def three_taps(random: RandomNumbers, scene: Scene) -> Numbers:
    taps = random.whole(1, 3), 10, 100
    return _forward(scene, random.sequences(1, 3, 2), taps, 1)


@recipe("Streaming")
def streaming(random: RandomNumbers, scene: Scene) -> Numbers:
    taps, length = (1, 10, 100, 1000)[: random.whole(2, 4)], random.whole(5, 6)
    scene = scene.using(random.sequences(length), filter=_typed(taps))
    tail, new_rows = None, []
    for row in scene.x.data:
        out, tail = K.row_conv_stream([row], scene.tensor("filter"), tail)
        new_rows.append(len(out))
    ready, delay = np.cumsum(new_rows), len(taps) - 1
    mistakes = {"no_delay": np.arange(1, length + 1), "one_late": [0, *ready[:-1]], "new_rows": new_rows}
    words = {"taps": len(taps), "rows": length, "delay": delay}
    return Numbers(scene, mistakes, words=words, answer=ready, picture=Panel("x", scene.x, layout="steps"))


@recipe("The input's gradient")
def gradient_of_x(random: RandomNumbers, scene: Scene) -> Numbers:
    taps, seq = (random.whole(1, 5), 10), random.whole(1, 2)
    scene = scene.using(random.batch(2, 2, random.whole(2, 3)), filter=_typed(taps))
    x = scene.x
    mistakes = {
        "no_boundaries": conv_gradients(as_one_sequence(x), taps)[0],
        "forward_rule": conv(x.with_data(np.ones(x.shape)), taps),
        "out": conv(x, taps),
    }
    return Numbers(scene, mistakes, **about(x, seq))


@recipe("The filter's gradient")
def gradient_of_the_filter(random: RandomNumbers, scene: Scene) -> Numbers:
    taps = random.whole(1, 5), 10
    scene = scene.using(random.batch(2, 3), filter=_typed(taps))
    x = scene.x
    mistakes = {
        "no_boundaries": conv_gradients(as_one_sequence(x), taps)[1],
        "only_A": conv_gradients(x[:1], taps)[1],
        "only_B": conv_gradients(x[1:], taps)[1],
        "times_taps": conv_gradients(x, taps)[1] * np.array(taps)[:, None],
    }
    return Numbers(scene, mistakes)


def _recut(random: RandomNumbers, scene: Scene) -> tuple[Scene, tuple[int, int], int]:
    """Six rows in two sequences, with the boundary moved by one row. Returns the new boundary last."""
    taps, old = (random.whole(1, 5), 10), random.whole(2, 3)
    lists, new = random.sequences(old, 6 - old), old + 1
    return scene.using(lists, filter=_typed(taps), target_lod=f"0 {new} 6"), taps, new


@recipe("Convolve after a reset")
def convolve_after(random: RandomNumbers, scene: Scene) -> Numbers:
    scene, taps, new = _recut(random, scene)
    mistakes = {
        "old_boundary": conv(scene.x, taps),
        "no_boundaries": conv(as_one_sequence(scene.x), taps),
        "both_boundaries": conv(K.lod_reset(scene.x, target_lod=[0, new - 1, new, 6]), taps),
    }
    return Numbers(scene, mistakes, rows=[new - 2, new - 1], words={"new": new})


@recipe("The gradient through a reset")
def gradient_after(random: RandomNumbers, scene: Scene) -> Numbers:
    scene, taps, new = _recut(random, scene)
    mistakes = {
        "old_boundary": conv_gradients(scene.x, taps)[0],
        "no_boundaries": conv_gradients(as_one_sequence(scene.x), taps)[0],
    }
    return Numbers(scene, mistakes, rows=[new - 1, new], words={"new": new})


@recipe("A window")
def a_window(random: RandomNumbers, scene: Scene) -> Numbers:
    scene, row = scene.using(random.batch(2, 2, 2)), random.whole(1, 4)
    x, padding = scene.x, scene.tensor("padding")
    mistakes = {
        "no_boundaries": K.context_projection(as_one_sequence(x), 3, -1, padding),
        "zeros": K.context_projection(x, 3, -1),
        "other_end": K.context_projection(x, 3, -1, padding[::-1]),
    }
    return Numbers(scene, mistakes, rows=[row], words={"row": row})
