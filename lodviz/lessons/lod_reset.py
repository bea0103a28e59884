"""Lesson: lod_reset."""

from lodviz import kernels as K
from lodviz.lessons.questions import CONVOLUTION, Question, named, predict
from lodviz.lessons.random_numbers import RandomNumbers, as_typed
from lodviz.lessons.scene import Scene
from lodviz.lessons.steps import Exercise, Lesson, Look
from lodviz.mistakes.computations import as_one_sequence, conv, conv_gradients

PAGE = "LoD_reset"
OLD = "Those are the old boundaries. An operator after the reset sees only the new ones."


def _recut(random: RandomNumbers, show: str) -> tuple[Scene, tuple[int, int], int]:
    """Six rows in two sequences, with the boundary moved by one row. Returns the new boundary last."""
    taps, old = random.taps(), random.whole(2, 3)
    lists, new = str(random.sequences([old, 6 - old])), old + 1
    return Scene(PAGE, lists, filter=as_typed(taps), target_lod=f"0 {new} 6", show=show), taps, new


def convolve_after(random: RandomNumbers) -> Question:
    scene, taps, new = _recut(random, "forward")
    x = scene.x
    both = K.lod_reset(x, target_lod=[0, new - 1, new, 6])
    return predict(
        f"`x` is reset to the offsets `[0, {new}, 6]`, and then convolved: {CONVOLUTION}. "
        "Predict the two marked rows.",
        scene,
        given=["x", "filter"],
        asked="conv_after",
        rows=[new - 2, new - 1],
        slips={
            OLD: conv(x, taps),
            named("window_crosses", "The old boundary is gone, but the new one stops the window."): (
                conv(as_one_sequence(x), taps)
            ),
            "You kept both boundaries. The new offsets *replace* the old.": conv(both, taps),
        },
        why="The window now passes the old boundary, and stops at the new one.",
    )


def gradient_after(random: RandomNumbers) -> Question:
    scene, taps, new = _recut(random, "backward")
    x = scene.x
    return predict(
        f"`x` is reset to the offsets `[0, {new}, 6]`, and then convolved: {CONVOLUTION}. "
        "`grad_out` is all ones. Predict the two marked rows of `grad_x`.",
        scene,
        given=["x", "filter", "grad_out"],
        asked="grad_x",
        rows=[new - 1, new],
        slips={
            "`grad_x` is drawn with the old offsets, but the window stopped at the new.": conv_gradients(
                x, taps
            )[0],
            named("window_crosses", "One of these rows starts a new sequence."): (
                conv_gradients(as_one_sequence(x), taps)[0]
            ),
        },
        why="The numbers follow the new boundaries. Only the offsets are x's own.",
    )


LESSON = Lesson(
    "LoD reset",
    "Cut the same rows at other places, and see what that does to the next operator.",
    [
        Look(
            "The same rows, cut elsewhere",
            "`lod_reset` gives the rows of `x` new offsets, here `[0, 4, 6]`. Nothing is copied, so it costs "
            "the same for six rows as for a million. Use it to split recordings into chunks, or to join "
            "sentences.",
            Scene(PAGE, point=("reset", (2, 0)), target_lod="0 4 6"),
        ),
        Look(
            "Boundaries are meaning",
            "The same convolution now gives other numbers in the marked cells. Row 1 used to end a sequence, "
            "and now reads row 2. Type other offsets; try the lengths `4 2` too, to see them "
            "refused.",
            Scene(PAGE, point=("conv_after", (1, 0)), target_lod="0 4 6"),
        ),
        Exercise("Convolve after a reset", convolve_after),
        Look(
            "Borrow the offsets",
            "The target can also be another tensor, `y`, whose values are never read. That is how a result "
            "gets its LoD back after a step that knows nothing of sequences.",
            Scene(PAGE, way="y", y_lengths="1 5"),
        ),
        Exercise("The gradient through a reset", gradient_after),
    ],
)
