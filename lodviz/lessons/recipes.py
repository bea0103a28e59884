"""Recipes make the numbers and the usual mistakes of our exercises. "Numbers: Two taps" calls one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Panel, sequence_label
from lodviz.inputs.sources import Source
from lodviz.lessons.numbers import Numbers, RandomNumbers
from lodviz.lessons.scene import Scene
from lodviz.mistakes import computations, packings
from lodviz.mistakes.computations import as_one_sequence, boot_unsorted, conv, unroll, with_padding
from lodviz.mistakes.overwriting import replay
from lodviz.views.gpu_threads.counts import OpSizes, count_layouts
from lodviz.views.gpu_threads.launch import LaunchWindow

RECIPES: dict[str, Callable[[RandomNumbers, Scene], Numbers]] = {}


def recipe(name: str) -> Callable[..., Any]:
    """The name is part of the seed. So a new name, or a new order of draws, changes the numbers in links."""
    return lambda function: RECIPES.setdefault(name, function)


def _about(x: K.LoDTensor, seq: int, **words: object) -> dict[str, Any]:
    """The `rows` and `words` of a question about one sequence, which the text calls {{seq}}."""
    return {"rows": range(*x.lod.offsets[seq : seq + 2]), "words": {"seq": sequence_label(seq), **words}}


def _of_length(x: K.LoDTensor, length: int) -> int:
    """The first sequence that is this long."""
    return x.lod.lengths.tolist().index(length)


def _gradient_of_sum(f: Callable[[Any], Any], argument: Any) -> Any:
    """The gradient of the sum of f's result."""
    out, pullback = K.vjp(f, argument)
    return pullback(np.ones(out.shape))[0]


# ---- Offsets, and the sparse matrix that has them too ----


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
    words = [("cat", "dog", "sat", "ran")[id] for id in random.shuffled(range(4))]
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


# ---- Windows: row convolution, a reset before it, and context projection ----


def _typed(taps: Sequence[int]) -> str:
    return "\n".join(map(str, taps))


def _grad_x(x: K.LoDTensor, taps: tuple[int, ...]) -> K.LoDTensor:
    return _gradient_of_sum(lambda x: conv(x, taps), x)


def _predict_out(scene: Scene, lists: list[list[int]], taps: tuple[int, ...], seq: int) -> Numbers:
    scene = scene.using(lists, filter=_typed(taps))
    x = scene.x
    mistakes = {
        "no_boundaries": conv(as_one_sequence(x), taps),
        "looks_back": K.sequence_reverse(conv(K.sequence_reverse(x), taps)),
        "taps_reversed": conv(x, taps[::-1]),
        "last_tap_missing": conv(x, taps[:-1]) if len(taps) > 2 else None,
    }
    return Numbers(scene, mistakes, **_about(x, seq))


@recipe("Two taps")
def two_taps(random: RandomNumbers, scene: Scene) -> Numbers:
    seq, last, taps = random.whole(0, 1), random.whole(2, 3), (random.whole(1, 5), 10)
    return _predict_out(scene, random.sequences(2 - seq, 1 + seq, last), taps, seq)


@recipe("Three taps")
def three_taps(random: RandomNumbers, scene: Scene) -> Numbers:
    taps = random.whole(1, 3), 10, 100
    return _predict_out(scene, random.sequences(1, 3, 2), taps, 1)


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
        "no_boundaries": _grad_x(as_one_sequence(x), taps),
        "forward_rule": conv(x.with_data(np.ones(x.shape)), taps),
        "out": conv(x, taps),
    }
    return Numbers(scene, mistakes, **_about(x, seq))


@recipe("The filter's gradient")
def gradient_of_the_filter(random: RandomNumbers, scene: Scene) -> Numbers:
    taps = random.whole(1, 5), 10
    scene = scene.using(random.batch(2, 3), filter=_typed(taps))
    x, filter = scene.x, np.array(taps, float)[:, None]

    def grad_filter(batch: K.LoDTensor) -> np.ndarray:
        return _gradient_of_sum(lambda filter: K.row_conv(batch, filter), filter)

    mistakes = {
        "no_boundaries": grad_filter(as_one_sequence(x)),
        "only_A": grad_filter(x[:1]),
        "only_B": grad_filter(x[1:]),
        "times_taps": grad_filter(x) * filter,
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
    x = scene.x
    mistakes = {"old_boundary": _grad_x(x, taps), "no_boundaries": _grad_x(as_one_sequence(x), taps)}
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


# ---- Recurrent networks ----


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
    return Numbers(scene, mistakes, **_about(x, 1))


@recipe("A final state")
def a_final_state(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, 2, 3))
    x, boot, seq = scene.x, scene.tensor("h0"), _of_length(scene.x, 2)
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
    return Numbers(scene, mistakes, **_about(x, _of_length(x, 3)))


@recipe("A gradient through time")
def through_time(random: RandomNumbers, scene: Scene) -> Numbers:
    w, seq = random.whole(3, 6), random.whole(0, 1)
    scene = scene.using(random.sequences(3 - seq, 2 + seq), w=float(w))

    def gradient(of: int, reverse: bool = False) -> K.LoDTensor:
        """For the sum of the outputs (0), or of the final states (1)."""
        return _gradient_of_sum(lambda x: unroll(x, reverse=reverse, w=w)[of], scene.x)

    mistakes = {"last_only": gradient(1), "own_only": np.ones(scene.x.shape), "reversed": gradient(0, True)}
    return Numbers(scene, mistakes, **_about(scene.x, seq, w=w))


# ---- Pooling and nesting ----


@recipe("A mean")
def a_mean(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.batch(1, 2, 3))
    x, seq = scene.x, _of_length(scene.x, 2)
    mistakes = {"padded": computations.mean_over_padding(x)["wrong"], "sum": K.sequence_pool(x, "sum")}
    return Numbers(scene, mistakes, rows=[seq], words={"seq": sequence_label(seq)})


@recipe("An empty sequence")
def an_empty_sequence(random: RandomNumbers, scene: Scene) -> Numbers:
    lengths = random.shuffled([2, 3])
    lengths.insert(random.whole(1, 2), 0)
    scene = scene.using(random.sequences(*lengths))
    row_before = computations.empty_sequence(scene.x)["wrong"]
    return Numbers(scene, {"row_before": row_before, "first": K.sequence_pool(scene.x, "first")})


@recipe("Two levels")
def two_levels(random: RandomNumbers, scene: Scene) -> Numbers:
    sentences, first = random.batch(1, 2, 3), 1 + random.whole(0, 1)
    scene = scene.using([sentences[:first], sentences[first:]])
    x = scene.x
    mistakes = {"level_0_as_rows": computations.outer_offsets(x)["wrong"], "once": K.sequence_pool(x, "sum")}
    return Numbers(scene, mistakes, words={"offsets": x.lod.tolist()})


@recipe("The gradient of a max")
def gradient_of_max(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using([random.batch(2, 3)])

    def gradient(inner: str, outer: str) -> K.LoDTensor:
        return _gradient_of_sum(lambda x: K.sequence_pool(K.sequence_pool(x, inner), outer), scene.x)

    value = gradient("max", "max") * scene.x
    return Numbers(scene, {"once": gradient("max", "sum"), "sum": gradient("sum", "sum"), "value": value})


# ---- The Jacobian, ADD_TO, and what faulty code gives ----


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


# ---- Attention and packing ----


def _means(x: K.LoDTensor, causal: bool) -> K.LoDTensor:
    return K.sequence_attention(x, x, x, causal, scale=0)


@recipe("Within a block")
def within_a_block(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(2, 2, 1))
    mistakes = {"no_boundaries": _means(as_one_sequence(scene.x), True), "not_causal": _means(scene.x, False)}
    return Numbers(scene, mistakes, **_about(scene.x, 1))


@recipe("The leak")
def the_leak(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(random.sequences(random.whole(1, 2), 2, 1))
    mistakes = {"correct": _means(scene.x, True), "not_causal": _means(as_one_sequence(scene.x), False)}
    return Numbers(scene, mistakes, **_about(scene.x, 1))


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


# ---- GPU threads ----


def _wide_batch(random: RandomNumbers, width: int) -> Source:
    lengths = random.shuffled([1, random.whole(2, 3), random.whole(4, 5)])
    rows = [[[random.whole(1, 9) for _ in range(width)] for _ in range(length)] for length in lengths]
    return Source.of("lists", lists=str(rows), innermost="rows")


@recipe("Count the idle threads")
def count_the_idle(random: RandomNumbers, scene: Scene) -> Numbers:
    scene = scene.using(_wide_batch(random, random.whole(2, 3)))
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
    scene = scene.using(_wide_batch(random, 2))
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
