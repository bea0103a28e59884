"""Unrolling any step function over a ragged batch.

Sort, step through a batch that only ever shrinks, restore the order. Each piece is itself
differentiable, so back-propagation through time needs no code of its own.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from ..dispatch.declaration import Cases, Draw, Piece, Run, Sizes, Timed, declare
from ..tensor.arrays import as_array, as_flag
from ..tensor.device import Array, common_device, memory_of, reports_gpu_errors, to_device
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoD, LoDTensor, wrap
from ..tensor.operands import data_of, floats, require_lod
from ..tensor.traced import OUTDATED, Traced, value_of
from .arithmetic import concatenate, sigmoid, split, tanh
from .gather.op import gather
from .mul.op import mul
from .unpack import schedule


@reports_gpu_errors
def dynamic_rnn(
    step: Callable[[Any, Any], Any], inputs: Any, boot: Any, reverse: bool = False
) -> tuple[Any, Any]:
    """Run `step(x_t, state) -> (y_t, new_state)` along every sequence; return (outputs, final).

    inputs, boot, y_t and new_state are each one tensor or a tuple. boot and final have one row
    for each sequence, in the caller's order. An empty sequence's final state is its boot state.
    The outputs keep the inputs' LoD, with reverse too. If no sequence has a row, step is called once
    with no rows, to learn the outputs' width.

    >>> def step(x, h):
    ...     h = 2 * h + x
    ...     return h, h
    >>> outputs, final = dynamic_rnn(step, LoDTensor([1.0, 2, 3, 4, 5], [[0, 3, 5]]), [0, 0])
    >>> outputs.tolist(), final.tolist()
    ([[1.0, 4.0, 11.0], [4.0, 13.0]], [11.0, 13.0])
    """
    if not callable(step):
        raise InputTypeError(f"dynamic_rnn: step must be a function, got {type(step).__name__}.")
    inputs = tuple(inputs) if isinstance(inputs, list) else inputs
    lod = _shared_lod(_several(inputs))
    moves = schedule(lod, as_flag("dynamic_rnn", "reverse", reverse))
    sizes = lod.batch_sizes.tolist() or [0]
    steps = [split(gather(x.data, moves.to_steps), [0, *accumulate(sizes)]) for x in _several(inputs)]
    states = [gather(state, moves.sort) for state in _boot_states(_several(boot), _several(inputs)[0])]
    state, running = _as_given(states, boot), lod.sequences

    outputs: list[Any] = []
    finished: list[list[Array]] = []
    outdated: list[Array] = []
    checked = None  # the shapes of the last result that was checked in full
    token = OUTDATED.set(outdated)
    try:
        for size, x_t in zip(sizes, zip(*steps) if isinstance(inputs, tuple) else steps[0]):
            if size < running:
                # The shortest sequences are at the bottom, so those that have ended are cut off there.
                cuts = [split(array, (0, size, running)) for array in _several(state)]
                finished.append([ended for _, ended in cuts])
                state, running, checked = _as_given([going_on for going_on, _ in cuts], boot), size, None
            result = step(x_t, state)
            if not isinstance(result, (tuple, list)) or len(result) != 2:
                raise InputTypeError("dynamic_rnn: the step function must return a pair, (y_t, new_state).")
            if outdated:
                _refuse_outdated(result, outdated)
            (y, y_shape), (state, state_shape) = _kept(result[0]), _kept(result[1])
            outputs.append(y)
            if (y_shape, state_shape) != checked:
                _check_shapes("state", _several(state), states, len(outputs) - 1, size)
                _check_shapes("output", _several(y), _several(outputs[0]), len(outputs) - 1, size)
                state, state_shape = _kept(_as_given(_several(state), boot))
                checked = y_shape, state_shape
    finally:
        OUTDATED.reset(token)

    out = [wrap(gather(concatenate(rows), moves.from_steps), lod) for rows in zip(*map(_several, outputs))]
    ends = zip(_several(state), *finished[::-1])
    final = [wrap(gather(concatenate(rows), moves.unsort), lod.outer) for rows in ends]
    return _as_given(out, y), _as_given(final, boot)


def _several(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _as_given(tensors: Sequence[Any], given: Any) -> Any:
    return tuple(tensors) if isinstance(given, tuple) else tensors[0]


def _shared_lod(inputs: tuple[Any, ...]) -> LoD:
    if not inputs:
        raise InputError("dynamic_rnn: inputs is empty. It needs at least one LoDTensor.")
    first, *others = (require_lod("dynamic_rnn", "each input", x).lod for x in inputs)
    for position, lod in enumerate(others, 1):
        if lod != first:
            raise InputError(
                f"dynamic_rnn: input {position} has the LoD {lod}, but input 0 has {first}. "
                "Inputs are stepped together, so they must share one LoD."
            )
    common_device("dynamic_rnn", {f"input {i}": value_of(x.data) for i, x in enumerate(inputs)})
    return first


def _boot_states(boot: tuple[Any, ...], x: LoDTensor) -> list[Array]:
    states = []
    for state in boot:
        if state is None:
            raise InputTypeError(
                "dynamic_rnn: boot is None. Give one row of zeros a sequence, or () for no state."
            )
        # No rows of x: only its dtype and device are wanted, for a boot state given as a list.
        state = data_of(floats("dynamic_rnn", inputs=value_of(x.data)[:0], boot=state)[1])
        if state.shape[:1] != (x.lod.sequences,):
            raise InputError(
                f"dynamic_rnn: boot has shape {state.shape}, but there are {x.lod.sequences} sequences. "
                "It needs one row for each, empty ones included."
            )
        states.append(state)
    return states


def _kept(result: Any) -> tuple[Any, Any]:
    """What a step returned, with its shape or shapes. Plain arrays are copied: a step may say `h += x`."""
    if type(result) is Traced:
        return result, result.gradient.shape
    if type(result) is not np.ndarray or result.dtype.kind != "f":
        if isinstance(result, tuple):
            pairs = [*map(_kept, result)]
            return tuple([array for array, _ in pairs]), [shape for _, shape in pairs]
        result = as_array("dynamic_rnn", "the step function's result", result)
    return result.copy(), result.shape


def _check_shapes(what: str, new: Sequence[Array], old: Sequence[Array], index: int, size: int) -> None:
    for array in new:
        if isinstance(array, tuple):
            raise InputTypeError(f"dynamic_rnn: the {what} must be an array or one flat tuple of arrays.")
        if array.shape[:1] != (size,):
            rows = f"{len(array)} rows" if array.ndim else "a single number"
            raise InputError(
                f"dynamic_rnn: at step {index}, the step function returned {rows}, "
                f"but {size} sequences are still running."
            )
    now, before = ([array.shape[1:] for array in arrays] for arrays in (new, old))
    if now != before:
        raise InputError(
            f"dynamic_rnn: at step {index}, the rows of each {what} have the shapes {now}, "
            f"but before they had {before}. They must be the same at every step."
        )


def _refuse_outdated(result: Any, outdated: list[Array]) -> None:
    returned = {memory_of(array) for part in result for array in _several(part)}
    if not returned.isdisjoint(map(memory_of, outdated)):
        raise InputTypeError(
            "dynamic_rnn: inside vjp, `h += x` makes a new array, but the step function returned the old one "
            "under another name. Write h = h + x, and return that."
        )
    outdated.clear()


def _cases(draw: Draw) -> Cases:
    def unroll(x: LoDTensor, W: Array, U: Array, boot: Array, reverse: bool) -> Any:
        return dynamic_rnn(lambda x_t, h: (sigmoid(x_t @ W + h @ U),) * 2, x, boot, reverse)

    W, U = draw.weight(draw.width, draw.hidden), draw.weight(draw.hidden, draw.hidden)
    case = partial(unroll, x=draw.x, W=W, U=U, boot=draw.normal(draw.lod.sequences, draw.hidden))
    return {
        "dynamic_rnn-forward": partial(case, reverse=False),
        "dynamic_rnn-reverse": partial(case, reverse=True),
    }


def _tanh_cell(piece: Piece, sizes: Sizes, device: str) -> Run:
    count = len(piece.sequences)
    boot = to_device(np.zeros((count, sizes.hidden), np.float32), device)

    def run(x: Any, w_x: Array, w_h: Array) -> Any:
        def step(x_t: Array, h: Array) -> tuple[Array, Array]:
            h = tanh(mul(x_t, w_x) + mul(h, w_h))
            return h, h

        if not piece.padded:
            return dynamic_rnn(step, x, boot)[0]
        states = [boot]
        for start in range(0, len(x), count):
            states.append(step(x[start : start + count], states[-1])[0])
        return concatenate(states[1:])

    return run


_TIMED = Timed(
    "A tanh cell written in Python. The padded form is a plain loop over steps, with no sorting.",
    "gather",
    _tanh_cell,
    weights=lambda s: [(s.width, s.hidden), (s.hidden, s.hidden)],
    out_width=lambda s: s.hidden,
    steps_in_python=True,
)
declare(
    dynamic_rnn,
    per_sequence=("boot", "final"),
    results=("out", "final"),
    cases=_cases,
    timed={"dynamic_rnn": _TIMED},
)
