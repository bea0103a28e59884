"""The tape, on which operations note how to send a gradient back.

Each traced array points to its tape, so threads never share one. Entries are stored in the order they
ran, so a plain loop from last to first computes every gradient without recursion.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..tensor.device import Array
from ..tensor.errors import InputError
from ..tensor.traced import Gradient, Traced, value_of

# A rule gets what was saved for it, then each output's gradient (None if nothing used it), then a Gradient
# to contribute to for each input (None if it is not traced).
Rule = Callable[..., None]
# A rule, what was saved for it, its one output or several, and then its inputs. It is one flat tuple,
# because Python's garbage collector visits every object of a long tape many times.
Entry = tuple[Any, ...]


def record(
    inputs: Sequence[Any],
    outputs: Sequence[Array],
    rule: Rule,
    reads: Sequence[Any] | None = None,
    saved: tuple[Any, ...] = (),
) -> Sequence[Any]:
    """Note that `outputs` came from `inputs`; they come back traced if any input is.

    `reads` are the arrays whose values the rule needs, by default all of both. `vjp` returns only copies of
    them, and the pullback refuses to run if the caller has changed one.
    """
    tape = None
    sources: list[Gradient | None] = []
    for array in inputs:
        if type(array) is not Traced or array.tape.entries is None:
            sources.append(None)
        elif tape is None or array.tape is tape:
            tape = array.tape
            sources.append(array.gradient)
        else:
            raise InputError(
                "vjp: an operation got values from two different vjp calls. Gradients are first-order only."
            )
    if tape is None or tape.entries is None:
        return outputs
    if reads is None:
        reads = [*map(value_of, inputs), *outputs]
    tape.reads += reads
    if None in sources:
        for array in inputs:
            for read in reads:
                if read is array and hasattr(array, "strides"):  # a plain array, which its owner may change
                    tape.watch(array)
    if len(outputs) == 1:  # as for nearly every entry of a long tape
        result = Traced(outputs[0], tape)
        tape.entries.append((rule, saved, result.gradient, *sources))
        return [result]
    traced = [None if array is None else Traced(array, tape) for array in outputs]
    tape.entries.append(
        (rule, saved, [None if array is None else array.gradient for array in traced], *sources)
    )
    return traced


def walk_back(entries: list[Entry]) -> None:
    """Carry the gradients from the last entry to the first, freeing each once it has been used."""
    for rule, saved, outputs, *inputs in reversed(entries):
        if isinstance(outputs, Gradient):
            if (arrived := outputs.take()) is not None:
                rule(*saved, arrived, *inputs)
            continue
        several = [output and output.take() for output in outputs]
        if any(arrived is not None for arrived in several):
            rule(*saved, *several, *inputs)


def clear(entries: list[Entry]) -> None:
    """Drop the gradients that an interrupted walk left behind."""
    for _, _, outputs, *_ in entries:
        for output in [outputs] if isinstance(outputs, Gradient) else filter(None, outputs):
            output.take()
