"""A pipeline typed as text, one stage a line. docs/formulas.md is the manual."""

import math
from dataclasses import dataclass

from lodviz import kernels as K
from lodviz.inputs import limits, typed
from lodviz.inputs.formulas.syntax import refusal
from lodviz.inputs.settings import quoted

MAX_STAGES = 8  # one digit, which ends the names of a stage's weights
MAX_SIZE = 64  # of a filter, a window or a layer

# Each stage: an example, then what it does.
STAGES = {
    "row_conv": ("row_conv 1 10", "Looks ahead, with these taps"),
    "lod_reset": ("lod_reset 0 4 6", "New offsets. `lod_reset every 3` cuts any tensor into threes"),
    "context": ("context 3 -1", "A window of 3 rows side by side, starting 1 back"),
    "rnn": ("rnn 2", "A recurrent layer 2 wide. Add `reverse` to walk backward"),
    "gru": ("gru 2", "The same, with a GRU"),
    "lstm": ("lstm 2", "The same, with an LSTM"),
    "pool": ("pool sum", f"One row a sequence: {', '.join(K.POOL_MODES)}. It removes a level"),
    "expand": ("expand", "Repeats each row over the sequence that the last pool took it from"),
    "softmax": ("softmax", "Softmax down each sequence"),
    "reverse": ("reverse", "Reverses each sequence"),
    "linear": ("linear 2", "Multiplies each row by a matrix, to make it 2 wide"),
    "tanh": ("tanh", "Cell by cell. So are `sigmoid` and `relu`"),
    "sigmoid": ("sigmoid", ""),
    "relu": ("relu", ""),
}
_LIBRARY_NAMES = {"context_projection": "context", "mul": "linear"}


@dataclass(frozen=True)
class Stage:
    """One checked line. `word` is a pool's mode, "every", "reverse" or ""."""

    line: int
    name: str
    numbers: tuple[float, ...] = ()
    word: str = ""

    @property
    def integers(self) -> list[int]:
        return [int(number) for number in self.numbers]


def parse(text: str) -> list[Stage]:
    """Check every line. Raises ValueError, naming the one at fault.

    >>> parse("GRU 2 reverse  # a comment")
    [Stage(line=1, name='gru', numbers=(2.0,), word='reverse')]
    """
    stages = []
    for line, written in enumerate(text.lower().splitlines(), start=1):
        if words := written.partition("#")[0].split():
            try:
                stages.append(_checked(_read(line, *words)))
            except ValueError as error:
                raise refusal(line, str(error)) from error
    if not stages:
        raise K.InputError("The pipeline has no stages. Try row_conv 1 10.")
    limits.check("stages", len(stages), MAX_STAGES, "Remove some lines.")
    return stages


def _read(line: int, written: str, *rest: str) -> Stage:
    name = _LIBRARY_NAMES.get(written, written.removeprefix("sequence_"))
    if name not in STAGES:
        raise K.InputError(f"there is no stage {quoted(written)}. The stages are: {', '.join(STAGES)}.")
    words = [word for word in rest if word.isalpha()]
    numbers = " ".join(word for word in rest if not word.isalpha())
    return Stage(line, name, tuple(typed.numbers(numbers)) if numbers else (), " ".join(words))


def _checked(stage: Stage) -> Stage:
    def whole(*ranges: tuple[int, int]) -> bool:
        """Whether the stage has a whole number in each range, and no other number."""
        inside = (n.is_integer() and low <= n <= high for n, (low, high) in zip(stage.numbers, ranges))
        return len(stage.numbers) == len(ranges) and all(inside)

    word, given, size = stage.word, len(stage.numbers), f"from 1 to {MAX_SIZE}"
    match stage.name:
        case "row_conv":
            fits = not word and 0 < given <= MAX_SIZE and all(map(math.isfinite, stage.numbers))
            rule = f"{size} taps"
        case "lod_reset":
            ranges = [(1, limits.ROWS)] if word else [(0, limits.ROWS)] * max(given, 1)
            fits, rule = word in ("", "every") and whole(*ranges), "offsets, or every and a length"
        case "context":
            fits = not word and whole((1, MAX_SIZE), (-MAX_SIZE, MAX_SIZE))
            rule = f"a length {size} and a start from -{MAX_SIZE} to {MAX_SIZE}"
        case "rnn" | "gru" | "lstm" | "linear":
            fits = word in ("", "reverse" if stage.name != "linear" else "") and whole((1, MAX_SIZE))
            rule = f"a width {size}"
        case "pool":
            fits, rule = word in K.POOL_MODES and not given, f"one of {', '.join(K.POOL_MODES)}"
        case _:
            fits, rule = not word and not given, "nothing after its name"
    if not fits:
        raise K.InputError(f"{stage.name} takes {rule}, as in: {STAGES[stage.name][0]}.")
    return stage
